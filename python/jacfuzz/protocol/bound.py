"""A case that is bound to a framework, and whoever supplies its function."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _tree
from .._cases import DTYPE_NAMES, FLOATS, Doubles, Json, tensor_data
from ..frameworks.adapter import Form, Framework, Function, Tensor, Tensors, Unsupported
from ..frameworks.refusals import Failure
from . import roles
from .roles import PLAIN, Role

# Gives the function of a case's inputs, with every float dtype as f64 if asked.
Program = Callable[[bool], Callable[..., Any]]

# NumPy refuses to concatenate an empty list.
NOTHING: Doubles = np.empty(0)


class Plain(NamedTuple):
    """What gives a case's values, if that is not what gives its derivatives."""

    program: Program
    can_be_staged: bool


class Owner:
    """Whoever supplies the cases' functions. By default they are the framework's own ops."""

    needs_values = False  # `prepare` has to come before any other query.
    keeps_primal = True  # The values that a derivative computes on its way are the plain ones.

    def __init__(
        self,
        program: Callable[[Json], Program],
        script: Callable[[Json, Json], str] = lambda case, request: "",
    ) -> None:
        self.program = program
        self.script = script
        # Finding out that a traced function lacks forward mode can take seconds each time.
        self.refusals: dict[Hashable, BaseException] = {}

    def prepare(self, case: BoundCase) -> Json:
        """Finds out how to call the function, and gives further fields to answer `values` with."""
        return {}

    def after_a_derivative(self, case: BoundCase, mode: str) -> Json:
        """Gives further fields to answer with. The derivative has been taken, so a crash or a hang
        in it has already been blamed on its mode."""
        return {}

    def plain(self, case: Json, unoptimised: bool) -> Plain | None:
        return None

    def is_wide(self, framework: Framework, request: Json) -> bool:
        wide: bool = request.get("wide", False)
        return wide

    def admit(self, case: BoundCase, form: Form, wide: bool) -> Form:
        """Raises Unsupported if a query of this form is not to be tried."""
        return form

    def declines(self, framework: Framework, failure: Failure) -> bool:
        """Whether an exception says that something is not offered, and not that it broke."""
        error: Any = failure.error
        return framework.parts.refusals.declines(error, transformed=bool(failure.form.modes))

    def keeping_state(self) -> contextlib.AbstractContextManager[object]:
        """Inside it, a call starts from the state that the last one has left."""
        return contextlib.nullcontext()

    def stop_optimising(self, framework: Framework) -> None:
        """Cases may run unoptimised from now on."""
        framework.parts.compilers.stop_optimising()


class User(Owner):
    """An owner whose functions are a user's. No wording of an exception excuses a mode."""

    needs_values = True

    def prepare(self, case: BoundCase) -> Json:
        case.constant = case.marked_as_constant() if case.float_results > 1 else []
        return {"constant": case.constant, "left_out": case.results_left_out()}

    def admit(self, case: BoundCase, form: Form, wide: bool) -> Form:
        return form._replace(users=True)

    def declines(self, framework: Framework, failure: Failure) -> bool:
        return bool(failure.form.modes or failure.form.mapped) and framework.parts.refusals.lacks(
            failure
        )


class BoundCase:
    def __init__(
        self, framework: Framework, case: Json, owner: Owner, unoptimised: bool = False
    ) -> None:
        self.unoptimised = unoptimised
        self.framework = framework
        self.owner = owner
        self.program = owner.program(case)
        self.plain = owner.plain(case, unoptimised)
        self.constant: list[int] = []  # The results that are not differentiated.
        self.float_results = 0
        self.prepared: Json | None = None
        self.inputs: list[Json] = case["inputs"]
        names = [tensor["name"] for tensor in self.inputs]
        self.wrt = [names.index(name) for name in case["wrt"]]
        self.data = [tensor_data(tensor) for tensor in self.inputs]
        self.layouts = [tensor.get("layout", "contiguous") for tensor in self.inputs]
        self.roles = tuple(map(Role.of, self.inputs))
        if self.roles.count(PLAIN) == len(names):
            self.roles = ()
        self.seed_layout: str = case.get("seed_layout", "contiguous")
        self.axes = tuple(map(case["vmap"].get, names)) if case.get("vmap") else None
        self.compiler: str | bool = case.get("compiled", False)
        self.compiled = self.compiler is not False
        self.has_64_bits = any(tensor["dtype"] in ("f64", "i64") for tensor in self.inputs)
        self.dtypes = [DTYPE_NAMES[tensor["dtype"]] for tensor in self.inputs]
        # A step of a program may have only constants, and is still asked for its values.
        self.point: Doubles = np.concatenate([self.data[i] for i in self.wrt] + [NOTHING], None)
        self.all_vary = self.wrt == list(range(len(names)))
        self.point_shapes = [self.data[i].shape for i in self.wrt]
        self._functions: dict[tuple[object, ...], Function] = {}
        # Results that have a history, from `try_out` or from a plain query in reverse mode.
        self.recorded: Tensors | None = None
        # The float results at the point and their shapes, by `wide`.
        self.centres: dict[bool, tuple[Doubles, list[Any]]] = {}

    def function(
        self,
        framework: Framework,
        wide: bool,
        compiled: bool,
        plain: bool = False,
        past_the_edge: bool = False,
    ) -> Function:
        """From all inputs to all results. It is kept, since a framework may have traced it."""
        key = wide, compiled, framework, plain, past_the_edge
        if key not in self._functions:
            make = _shared_function if self.unoptimised else _function
            program = self.plain.program if plain and self.plain else self.program
            self._functions[key] = make(
                framework,
                program(wide),
                compiled and (self.compiler or True),
                self.axes,
                self.roles,
                past_the_edge,
            )
        return self._functions[key]

    def constants(self) -> list[int]:
        return [k for k in range(len(self.inputs)) if k not in self.wrt]

    def marked_as_constant(self) -> list[int]:
        """The results that the function marks as not differentiable."""

        def run(change: Callable[[Tensor], Tensor]) -> Tensors:
            floats = [tensor["dtype"] in FLOATS for tensor in self.inputs]
            args = [change(x) if varies else x for x, varies in zip(self.arguments(), floats)]
            return results_of(self.framework, self.program(False)(*self.in_roles(args)))

        try:
            return self.framework.parts.inspection.constant_results(run)
        except Exception:
            return []  # Reverse mode will show whose fault that is.

    def results_left_out(self) -> dict[str, str]:
        return {f"result {k}": "the function marks it as not differentiable" for k in self.constant}

    def in_roles(self, inputs: Tensors) -> Tensors:
        return roles.arguments(self.framework, self.roles, inputs) if self.roles else inputs

    def try_out(self, change: Callable[[Tensor], Tensor]) -> Tensors:
        """See Form. The results are kept, so `change` must be the same each time."""
        if self.recorded is None:
            self.recorded = results_of(self.framework, self.call_once(change))
        return self.recorded

    def arguments(self, wide: bool = False) -> Tensors:
        """Those of the first item, if the case is mapped."""
        args = []
        for i, (data, tensor) in enumerate(zip(self.data, self.inputs)):
            axis = self.axes[i] if self.axes else None
            first = data if axis is None else np.asarray(data.take(0, axis))
            widened = wide and tensor["dtype"] in FLOATS
            args.append(
                self.framework.tensor(first, DTYPE_NAMES["f64" if widened else tensor["dtype"]])
            )
        return args

    def call_once(self, change: Callable[[Tensor], Tensor] = lambda x: x) -> Any:
        """What the function returns, with the differentiated inputs passed through a change."""
        args = [change(x) if i in self.wrt else x for i, x in enumerate(self.arguments())]
        return self.program(False)(*self.in_roles(args))


def _function(
    framework: Framework,
    program: Callable[..., Any],
    compiler: str | bool,
    axes: tuple[int | None, ...] | None,
    of_inputs: tuple[Role, ...],
    past_the_edge: bool,
) -> Function:
    if compiler:
        program = framework.parts.compilers.compiled(
            program, compiler, framework.parts.spelling.imports
        )

    def f(args: Tensors) -> Tensors:
        given = roles.arguments(framework, of_inputs, args) if of_inputs else args
        return results_of(framework, program(*given))

    def carried_on(args: Tensors) -> Tensors:
        on_the_edge, mirrored = map(f, roles.mirrored(framework, of_inputs, args))
        return [
            y + (y - image) if "float" in framework.dtype(y) else y
            for y, image in zip(on_the_edge, mirrored)
        ]

    whole = carried_on if past_the_edge else f
    return whole if axes is None else vmap(framework, whole, axes)


def vmap(framework: Framework, f: Function, axes: Sequence[int | None]) -> Function:
    if framework.parts.algebra.vmap is None:
        raise Unsupported(f"this {framework.name} has no vmap")
    return framework.parts.algebra.vmap(f, axes)


# Unoptimised cases that differ only in their values share what the framework has traced.
_shared_function = functools.lru_cache(maxsize=32)(_function)


def results_of(framework: Framework, returned: Any) -> Tensors:
    """The tensors in what a function has returned, as real and dense ones on the case's device."""
    algebra, process = framework.parts.algebra, framework.parts.process
    if framework.is_tensor(returned) and "complex" not in framework.dtype(returned):
        algebra.result_paths = algebra.complex_results = ()
        return [process.moved(algebra.dense(returned))]
    leaves = list(_tree.leaves(returned, lambda y: framework.is_tensor(y) or algebra.is_sparse(y)))
    algebra.result_paths = [path for path, _ in leaves]
    found = [process.moved(algebra.dense(y)) for _, y in leaves]
    if not found:
        kind = type(returned).__name__
        raise Unsupported(f"the function returned a {kind}, and no {framework.name} tensor")
    algebra.complex_results = [k for k, y in enumerate(found) if "complex" in framework.dtype(y)]
    for k in algebra.complex_results:
        found[k] = algebra.as_real(found[k])
    return found
