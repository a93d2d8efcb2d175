"""The arguments of one call, in which a case replaces the tensors."""

from __future__ import annotations

import contextlib
import inspect
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _ambient, _fold, _tree
from ._cases import DTYPE_NAMES, FLOATS, Doubles, Json, case_dtype, pack
from ._identity import name_of
from ._marks import OneOf, is_mark
from .frameworks.adapter import Framework, Tensor
from .frameworks.source import Names

_PARTS = {"complex64": "f32", "complex128": "f64"}
_MOST_FOLDED_ELEMENTS = 4096


class Slot(NamedTuple):
    name: str
    argument: int | str  # The position or the keyword that it stands in.
    tensor: Tensor
    aliases: tuple[str, ...] = ()  # The names by which `ignore` knows it.


class Described(NamedTuple):
    """A tensor as the input of a case."""

    fields: Json
    data: Doubles

    def to_json(self) -> Json:
        return {**self.fields, "shape": self.data.shape, "base64": pack(self.data)}


def dtype_of(framework: Framework, tensor: Tensor) -> str | None:
    """That of a case's input, which for a complex tensor is that of its parts."""
    name = framework.dtype(tensor)
    return _PARTS.get(name) or case_dtype(name)


def elements_of(framework: Framework, tensor: Tensor) -> int:
    return int(math.prod(tensor.shape)) * (1 + (framework.dtype(tensor) in _PARTS))


def describe(framework: Framework, name: str, tensor: Tensor) -> Described:
    algebra, fields = framework.parts.algebra, {"name": name, "dtype": dtype_of(framework, tensor)}
    if algebra.is_sparse(tensor):
        return Described({**fields, "set": "sparse"}, framework.numbers(algebra.dense(tensor)))
    if framework.dtype(tensor) in _PARTS:
        return Described({**fields, "complex": True}, framework.numbers(algebra.as_real(tensor)))
    layout = framework.parts.memory.layout(tensor)
    return Described({**fields, "layout": layout}, framework.numbers(tensor))


def fits_a_case(framework: Framework, value: Any) -> bool:
    if framework.parts.algebra.is_sparse(value):
        return case_dtype(framework.dtype(value)) in FLOATS
    if not framework.is_tensor(value) or framework.parts.memory.layout(value) is None:
        return False
    dtype = framework.dtype(value)
    if dtype == "int64":
        return bool(np.all(np.abs(framework.numbers(value)) < 2.0**53))
    return dtype in DTYPE_NAMES.values() or dtype in _PARTS


def adopted(f: Any, framework: Framework, args: Any, kwargs: Any, numbers: bool = True) -> Any:
    """With tensors for the NumPy arrays and the Python floats that the framework differentiates.

    A float stays as it is if it is a keyword argument, or if the function takes no tensor for it.
    """
    algebra = framework.parts.algebra

    def is_inexact(x: Any) -> bool:
        return isinstance(x, np.ndarray) and x.dtype.kind in "fc"

    def is_number(x: Any) -> bool:
        return isinstance(x, (float, complex, np.inexact))

    def takes(position: int, x: Tensor) -> bool:
        def call(xs: list[Tensor]) -> list[Tensor]:
            values = (xs[0] if k == position else own for k, own in enumerate(floats))
            given = [_tree.replace(args, is_number, values), kwargs]
            positional, named = _tree.mapped(given, is_mark, lambda mark: mark.value)
            module.bound(None, {})(*positional, **named)
            return []

        module = framework.parts.inspection.module(f, None)
        with contextlib.suppress(Exception), _ambient.quiet():
            return bool(framework.vjp(call, [x], False))
        return False

    args, kwargs = _tree.mapped([list(args), dict(kwargs)], is_inexact, algebra.adopted)
    floats = [x for _, x in _tree.leaves(args, is_number)] if numbers else []
    dtypes = {framework.dtype(x) for _, x in _tree.leaves(args, framework.is_tensor)}
    dtype = max(dtypes & {DTYPE_NAMES[name] for name in FLOATS}, default=None)
    tensors = floats[:]
    with framework.parts.precision.allowing(dtype == "float64"):
        for k, x in enumerate(map(algebra.adopted, floats)):
            if framework.is_tensor(x):
                x = algebra.cast(x, dtype) if dtype and "float" in framework.dtype(x) else x
                tensors[k] = x if framework.parts.rules or takes(k, x) else floats[k]
    return (_tree.replace(args, is_number, iter(tensors)) if floats else args), kwargs


class Arguments:
    def __init__(
        self, f: Any, framework: Framework, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        self.framework = framework
        self.args, self.kwargs = list(args), dict(kwargs)
        self.slots: list[Slot] = []
        self.unfit: list[Slot] = []  # They are differentiable, and no case can hold them.
        self.left_out: dict[str, str] = {}
        self._folds: dict[int, _fold.Folded] = {}
        names, self.parameters = Names(["out", "f", "jacfuzz", name_of(f)]), parameter_names(f)
        for (_, argument, *keys), value in _tree.leaves([self.args, self.kwargs], self._is_array):
            path = [self.parameter_of(argument), *map(str, keys)]
            name = names.fresh("_".join(path))
            slot = Slot(name, argument, value, (name, path[0], ".".join(path)))
            if fits_a_case(framework, value):
                self.slots.append(slot)
            elif any(kind in str(value.dtype) for kind in ("float", "complex")):
                self.left_out[f"input {name}"] = "a case cannot hold its type, dtype or layout"
                if not isinstance(value, np.ndarray) and self.requires_gradient(slot) is not False:
                    self.unfit.append(slot)
        self.one_ofs: list[tuple[str, OneOf]] = []
        for (_, argument, *keys), mark in _tree.leaves([self.args, self.kwargs], is_mark):
            name = ".".join([self.parameter_of(argument), *map(str, keys)])
            self.one_ofs += [(name, mark)] * isinstance(mark, OneOf)
            held = _tree.leaves(getattr(mark, "values", mark.value), framework.is_tensor)
            if any(dtype_of(framework, x) in FLOATS for _, x in held):
                self.left_out[f"input {name}"] = "it is passed as it is"
        self.is_flat = not kwargs and [id(s.tensor) for s in self.slots] == list(map(id, args))

    def parameter_of(self, argument: int | str) -> str:
        if isinstance(argument, str):
            return argument
        return self.parameters[argument] if argument < len(self.parameters) else f"x{argument}"

    def outside_a_case(self) -> list[str]:
        """The names of the arguments that a case does not store, such as a Python float."""
        stored = {slot.argument for slot in self.slots}
        given = [*range(len(self.args)), *self.kwargs]
        return [self.parameter_of(argument) for argument in given if argument not in stored]

    def requires_gradient(self, slot: Slot) -> bool | None:
        return self.framework.parts.inspection.requires_gradient(slot.tensor)

    def hold(self, slot: Slot, why: str = "") -> None:
        """From now on its tensor is passed on as it is."""
        self.slots = [other for other in self.slots if other.tensor is not slot.tensor]
        self.is_flat = False
        if why and dtype_of(self.framework, slot.tensor) in FLOATS:
            self.left_out[f"input {slot.name}"] = why

    def described(self, most_elements: int) -> list[Described]:
        """The largest tensors are folded, until all have at most so many elements together."""
        sizes = [elements_of(self.framework, slot.tensor) for slot in self.slots]
        inputs = {}
        for k in sorted(range(len(sizes)), key=sizes.__getitem__):
            name, _, tensor, _ = self.slots[k]
            most_elements -= sizes[k]
            if most_elements >= 0:
                inputs[k] = describe(self.framework, name, tensor)
                continue
            fields = {"name": name + _fold.SUFFIX, "dtype": dtype_of(self.framework, tensor)}
            varies = fields["dtype"] in FLOATS
            data = self._fold(k).numbers(_MOST_FOLDED_ELEMENTS) if varies else np.zeros(0)
            inputs[k] = Described(fields, data)
        return [inputs[k] for k in range(len(sizes))]

    def _fold(self, k: int) -> _fold.Folded:
        if k not in self._folds:
            self._folds[k] = _fold.Folded(self.framework, self.slots[k].tensor)
        return self._folds[k]

    def with_values(
        self, values: Sequence[Any], options: Mapping[str, Any] | None = None
    ) -> tuple[Sequence[Any], Mapping[str, Any]]:
        """An option that is no `one_of` is a further keyword argument."""
        further = dict(options or {})
        if self.is_flat:
            return values, further
        tensors, replaced = iter(values), {id(slot.tensor) for slot in self.slots}
        names = (name for name, _ in self.one_ofs)

        def value_for(x: Any) -> Any:
            if isinstance(x, OneOf):
                return further.pop(next(names), x.value)
            return x.value if is_mark(x) else next(tensors)

        args, kwargs = _tree.mapped(
            [self.args, self.kwargs], lambda x: id(x) in replaced or is_mark(x), value_for
        )
        return args, {**kwargs, **further}

    def with_tensors(
        self,
        tensors: Sequence[Tensor],
        folded: Sequence[int] = (),
        options: Mapping[str, Any] | None = None,
    ) -> tuple[Sequence[Any], Mapping[str, Any]]:
        """A bool may stand for a float that is a mask."""
        dtype, parts = self.framework.dtype, self.framework.parts
        tensors = list(tensors)
        for k, (x, slot) in enumerate(zip(tensors, self.slots)):
            if k in folded:
                x = self._fold(k).unfolded(x) if "float" in dtype(x) else slot.tensor
            elif dtype(x) == "bool" != dtype(slot.tensor):
                own = dtype(slot.tensor)
                peers = (y for y, s in zip(tensors, self.slots) if dtype(s.tensor) == own)
                x = parts.algebra.cast(
                    x, next((dtype(y) for y in peers if dtype(y) != "bool"), own)
                )
            tensors[k] = parts.process.moved(x, slot.tensor)
        return self.with_values(tensors, options)

    def _is_array(self, value: Any) -> bool:
        is_tensor = self.framework.is_tensor(value) or self.framework.parts.algebra.is_sparse(value)
        return is_tensor or isinstance(value, np.ndarray)


def main_function(f: Any) -> Any:
    """What a module, or a class with a custom derivative, calls."""
    owner = getattr(f, "__self__", None)
    f = owner if isinstance(owner, type) else f
    return getattr(f, "forward", None) or getattr(f, "call", f)


def call_parameters(f: Any) -> list[inspect.Parameter]:
    """The parameters that a caller passes, which excludes the `ctx` of an `autograd.Function`."""
    parameters = list(inspect.signature(main_function(f)).parameters.values())
    owner = getattr(f, "__self__", f)
    if not isinstance(owner, type) or not hasattr(owner, "save_for_backward"):
        return parameters
    overrides_setup = sum("setup_context" in vars(base) for base in owner.__mro__) > 1
    return parameters if overrides_setup else parameters[1:]


def parameter_names(f: Any) -> list[str]:
    try:
        parameters = call_parameters(f)
    except (TypeError, ValueError):
        return []
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return [p.name for p in parameters if p.kind in positional]
