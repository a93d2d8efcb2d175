"""Hand-written derivatives as modes. At the first order reverse mode is `jac`, and forward mode
is an operator's `matvec`. At the second they are `hess` and `hessp`."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ..._cases import Doubles
from .. import parts
from ..adapter import Form, Framework, Function, Pullback, Tensor, Tensors, Unsupported
from ..refusals import Refusals
from .derivatives import Call, HandWritten, is_an_operator, is_array, product, pulled_back


class Adapter(Framework):
    name = "numpy"
    version = np.__version__

    def __init__(self) -> None:
        self.jvp, self.vjp = _jvp, _vjp
        optional = parts.Spelling(), _Memory(), parts.Compilers(), _Precision(), _Inspection()
        rules = ("jac", "the matvec of jac"), ("hess", "hessp")
        self.parts = parts.Parts(Refusals("jacfuzz"), _Algebra(), *optional, rules=rules)

    def for_query(self, form: Form) -> Framework:
        if len(form.modes) < 2:
            return self
        if form.modes[:-1] != ["reverse"]:
            raise Unsupported("only the gradient has derivatives of its own")
        variant = copy.copy(self)
        second = _SecondOrder()
        variant.jvp, variant.vjp = second.jvp, second.vjp
        return variant

    def is_tensor(self, value: object) -> bool:
        return is_array(value)

    def tensor(self, data: Doubles, dtype: str) -> Tensor:
        if dtype == "bfloat16":
            raise Unsupported("NumPy has no bf16")
        return np.array(data, dtype)

    def numbers(self, tensor: Tensor) -> Doubles:
        return np.asarray(tensor, np.float64)

    def dtype(self, tensor: Tensor) -> str:
        return str(tensor.dtype.name)


def _recorded(f: Function, xs: Tensors) -> tuple[Tensors, Call]:
    HandWritten.latest = None
    ys, call = f(xs), HandWritten.latest
    if call is None or len(xs) != 1 or call.x is not xs[0]:
        raise Unsupported("jac is a derivative in the first argument, as a plain array of floats")
    return ys, call


def _vjp(f: Function, xs: Tensors, reused: bool) -> tuple[Tensors, Pullback]:
    ys, call = _recorded(f, xs)
    return ys, lambda seeds: [pulled_back(call.jacobian, seeds[0]).reshape(call.x.shape)]


def _jvp(f: Function, xs: Tensors, tangents: Tensors) -> tuple[Tensors, Tensors]:
    ys, call = _recorded(f, xs)
    if not is_an_operator(call.jacobian):
        raise Unsupported("reverse mode checks all of a matrix")
    return ys, [product(call.jacobian.matvec, tangents[0]).reshape(call.value.shape)]


class _SecondOrder:
    """The inner level gives the gradient times a number, and the outer one differentiates that."""

    def __init__(self) -> None:
        self._is_inside = False
        self._factor = 0.0

    def _gradient(self, f: Function, xs: Tensors) -> tuple[Tensors, Call]:
        self._is_inside = True
        try:
            return _recorded(f, xs)
        finally:
            self._is_inside = False

    def vjp(self, f: Function, xs: Tensors, reused: bool) -> tuple[Tensors, Pullback]:
        if self._is_inside:
            ys, pullback = _vjp(f, xs, reused)

            def noting_the_factor(seeds: Tensors) -> Tensors:
                self._factor = seeds[0].sum()
                return pullback(seeds)

            return ys, noting_the_factor
        gradient, call = self._gradient(f, xs)
        hessian, factor = call.hessian, self._factor

        def by_the_hessian(seeds: Tensors) -> Tensors:
            # A Hessian is symmetric, and as an operator it often has no rmatvec.
            is_free = is_an_operator(hessian)
            row = product(hessian.matvec, seeds[0]) if is_free else pulled_back(hessian, seeds[0])
            return [factor * row.reshape(call.x.shape)]

        return gradient, by_the_hessian

    def jvp(self, f: Function, xs: Tensors, tangents: Tensors) -> tuple[Tensors, Tensors]:
        gradient, call = self._gradient(f, xs)
        return gradient, [self._factor * call.hessp(tangents[0])]


class _Algebra(parts.Algebra):
    integer_dtype = "i64"

    def __init__(self) -> None:
        self.as_real = lambda z: np.stack([z.real, z.imag], -1)
        self.as_complex = lambda x: x @ np.array([1, 1j])

    def adopted(self, value: Any) -> Any:
        return np.array(value) if isinstance(value, float) else value


class _Memory(parts.Memory):
    def misuse(self, f: Function, args: Tensors, other_args: Tensors) -> str:
        return next(_recorded(f, args)[1].misuses(_recorded(f, other_args)[1]), "")


class _Precision(parts.Precision):
    def unavailable_dtypes(self) -> dict[str, str]:
        return dict.fromkeys(("f32", "bf16"), "SciPy passes f64")


class _Inspection(parts.Inspection):
    def work(self, f: Function, args: Tensors) -> tuple[float, float]:
        """As if the derivatives were dense."""
        rows = sum(y.size for y in f(args))
        has_hessian = HandWritten.latest is not None and "hess" in HandWritten.latest.rules
        return 1, args[0].size * (rows + has_hessian * args[0].size)
