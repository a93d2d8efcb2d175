"""A function with its derivatives, under the names that scipy.optimize gives them."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ... import _tree
from ..._cases import Doubles
from ..adapter import Unsupported


def is_array(value: object) -> bool:
    return type(value) is np.ndarray and value.dtype.kind in "biufc"


def as_floats(value: Any) -> Doubles:
    """A copy. As in SciPy, a list or an array of integers will do."""
    array = np.array(value)
    return array if array.dtype.kind in "fc" else array.astype(float)


class HandWritten:
    """Calling it gives the value, and leaves the call in `latest` for the adapter."""

    latest: Call | None = None

    def __init__(self, fun: Any, jac: Any, hess: Any = None, hessp: Any = None) -> None:
        given = {"jac": jac, "hess": hess, "hessp": hessp}
        self.derivatives = {name: rule for name, rule in given.items() if rule is not None}
        for name, rule in {"the function": fun, "jac": jac, **self.derivatives}.items():
            if not callable(rule) and (name, rule) != ("jac", True):
                raise TypeError(f"{name} must be a function, not {rule!r}")
        self.__wrapped__, self.__name__ = fun, getattr(fun, "__name__", type(fun).__name__)
        # An option that is left at its default must stay there, since `jac` may not have it.
        with contextlib.suppress(ValueError):
            parameters = inspect.signature(fun).parameters.values()
            required = [p.replace(default=p.empty) for p in parameters]
            self.__signature__ = inspect.Signature(required)

    def __call__(self, *args: Any, **kwargs: Any) -> Doubles:
        HandWritten.latest = call = Call(self, args, kwargs)
        return call.value


class Call:
    # Once the gradient has been taken, the next mode differentiates this times the gradient.
    cotangent: Any = None

    def __init__(self, f: HandWritten, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.x, self.rules, self._fun = args[0], f.derivatives, f.__wrapped__
        self._arguments = [list(args), dict(kwargs)]
        value = self._run("the function")
        if self.rules["jac"] is True:
            if not isinstance(value, (tuple, list)) or len(value) != 2:
                raise TypeError("with jac=True the function must return its value and its gradient")
            self._returned_jacobian, value = _kept(value[1]), value[0]
        self.value = as_floats(value)

    def _copies(self) -> Any:
        """A number is passed as a float, and not as an array without axes."""
        return _tree.mapped(self._arguments, is_array, lambda x: x.copy() if x.ndim else x[()])

    def _run(self, name: str, copies: Any = None, direction: Doubles | None = None) -> Any:
        (x, *args), kwargs = copies or self._copies()
        if name == "hessp":
            direction = np.ones_like(self.x) if direction is None else direction.copy()
            args = [direction, *args]
        return self.rules.get(name, self._fun)(x, *args, **kwargs)

    @functools.cached_property
    def jacobian(self) -> Any:
        """It is taken late, so that another call of the function can come in between."""
        given = self._returned_jacobian if self.rules["jac"] is True else _kept(self._run("jac"))
        return _as_a_matrix("jac", given, self.value.shape, self.x.shape)

    @functools.cached_property
    def hessian(self) -> Any:
        self._require("hess")
        return _as_a_matrix("hess", _kept(self._run("hess")), self.x.shape, self.x.shape)

    def hessp(self, direction: Doubles) -> Doubles:
        self._require("hessp")
        return as_floats(self._run("hessp", direction=direction))

    def _require(self, name: str) -> None:
        if name not in self.rules:
            raise Unsupported(f"no {name} was given")
        if self.value.size != 1:
            raise Unsupported(f"{name} is for a function that returns one number")

    def run_the_derivatives(self) -> None:
        """Raises if one of them does, or if the Jacobian has the wrong shape."""
        _ = self.jacobian
        for name in self.rules.keys() - {"jac"}:
            self._run(name)

    def misuses(self, other: Call) -> Iterator[str]:
        """How the functions treat memory that is their caller's."""
        for name in "the function", *(name for name, rule in self.rules.items() if callable(rule)):
            copies = self._copies()
            first = self._run(name, copies)
            before = _numbers_in(first)
            if _differ(_numbers_in(copies[0][0]), _numbers_in(self.x)):
                yield f"{name} writes to x, which belongs to its caller"
            other._run(name)
            if _differ(_numbers_in(first), before):
                yield f"{name} returns the same array each time, so a call changes earlier results"
            # An argument may be scratch space, if what is left in it does no harm.
            if _differ(_numbers_in(copies), _numbers_in(self._arguments)):
                again, afresh = (_numbers_in(self._run(name, x)) for x in (copies, None))
                if _differ(again, before) and not _differ(afresh, before):
                    yield f"{name} writes to one of its arguments, and so spoils the next call"


def is_an_operator(matrix: Any) -> bool:
    return hasattr(matrix, "matvec")


def _is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocsr")


def _kept(matrix: Any) -> Any:
    if is_an_operator(matrix):
        return matrix
    return matrix.tocsr(copy=True) if _is_sparse(matrix) else as_floats(matrix)


def _as_a_matrix(name: str, given: Any, rows: tuple[int, ...], columns: tuple[int, ...]) -> Any:
    """Axes of length 1 may be there or not."""
    shape = int(np.prod(rows)), int(np.prod(columns))
    lengths, *fitting = ([n for n in s if n != 1] for s in (given.shape, rows + columns, shape))
    if lengths not in fitting:
        hint = ", so it may be transposed" * (lengths[::-1] in fitting)
        raise ValueError(f"{name} gives the shape {given.shape} instead of {rows + columns}{hint}")
    return given if is_an_operator(given) else given.reshape(shape)


def product(times: Callable[[Doubles], Any], direction: Doubles) -> Doubles:
    try:
        return as_floats(times(direction.flatten()))
    except NotImplementedError as error:
        raise Unsupported(f"the operator lacks this product: {error}") from None


def pulled_back(matrix: Any, direction: Doubles, method: str) -> Doubles:
    if is_an_operator(matrix):
        return product(getattr(matrix, method), direction)
    rows = np.flatnonzero(direction)  # A NaN in another row must not spread.
    return as_floats(matrix[rows].T @ direction.ravel()[rows])


def _numbers_in(value: Any) -> list[Doubles]:
    found = _tree.leaves(value, lambda x: isinstance(x, (np.ndarray, np.generic, float)))
    return [value.toarray()] if _is_sparse(value) else [np.array(x) for _, x in found]


def _differ(a: list[Doubles], b: list[Doubles]) -> bool:
    return [x.tobytes() for x in a] != [x.tobytes() for x in b]
