"""The arguments of one call, in which a case replaces the tensors."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _tree
from ._cases import DTYPE_NAMES, FLOATS, Doubles, Json, case_dtype, pack
from ._identity import name_of
from .frameworks.adapter import Framework, Tensor
from .frameworks.source import Names

_PARTS = {"complex64": "f32", "complex128": "f64"}


class Slot(NamedTuple):
    name: str
    argument: int | str  # The position or the keyword that it stands in.
    tensor: Tensor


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


def describe(framework: Framework, name: str, tensor: Tensor) -> Described:
    fields: Json = {"name": name, "dtype": dtype_of(framework, tensor)}
    if framework.is_sparse(tensor):
        return Described({**fields, "set": "sparse"}, framework.numbers(framework.dense(tensor)))
    if framework.dtype(tensor) in _PARTS:
        return Described({**fields, "complex": True}, framework.numbers(framework.as_real(tensor)))
    return Described({**fields, "layout": framework.layout(tensor)}, framework.numbers(tensor))


def fits_a_case(framework: Framework, value: Any) -> bool:
    if framework.is_sparse(value):
        return case_dtype(framework.dtype(value)) in FLOATS
    if not framework.is_tensor(value) or framework.layout(value) is None:
        return False
    dtype = framework.dtype(value)
    if dtype == "int64":
        return bool(np.all(np.abs(framework.numbers(value)) < 2.0**53))
    return dtype in DTYPE_NAMES.values() or dtype in _PARTS


class Arguments:
    def __init__(
        self, f: Any, framework: Framework, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        self.framework = framework
        self.args, self.kwargs = list(args), dict(kwargs)
        self.slots: list[Slot] = []
        self.left_out: dict[str, str] = {}
        names, self.parameters = Names(["out", "f", "jacfuzz", name_of(f)]), parameter_names(f)
        for (_, argument, *keys), value in _tree.leaves([self.args, self.kwargs], self._is_array):
            name = names.fresh("_".join([self.parameter_of(argument), *map(str, keys)]))
            if fits_a_case(framework, value):
                self.slots.append(Slot(name, argument, value))
            elif any(kind in str(value.dtype) for kind in ("float", "complex")):
                self.left_out[f"input {name}"] = "a case cannot hold its type, dtype or layout"
        self.is_flat = not kwargs and [id(s.tensor) for s in self.slots] == list(map(id, args))

    def parameter_of(self, argument: int | str) -> str:
        if isinstance(argument, str):
            return argument
        return self.parameters[argument] if argument < len(self.parameters) else f"x{argument}"

    def hold(self, slot: Slot, why: str) -> None:
        """From now on its tensor is passed on as it is."""
        self.slots = [other for other in self.slots if other.tensor is not slot.tensor]
        self.is_flat = False
        if dtype_of(self.framework, slot.tensor) in FLOATS:
            self.left_out[f"input {slot.name}"] = why

    def with_values(self, values: Sequence[Any]) -> tuple[Sequence[Any], Mapping[str, Any]]:
        if self.is_flat:
            return values, {}
        replaced = {id(slot.tensor) for slot in self.slots}
        args, kwargs = _tree.replace(
            [self.args, self.kwargs], lambda x: id(x) in replaced, iter(values)
        )
        return args, kwargs

    def with_tensors(self, tensors: Sequence[Tensor]) -> tuple[Sequence[Any], Mapping[str, Any]]:
        """A bool may stand for a float that is a mask."""
        dtype = self.framework.dtype
        tensors = list(tensors)
        for k, (x, slot) in enumerate(zip(tensors, self.slots)):
            if dtype(x) == "bool" != dtype(slot.tensor):
                own = dtype(slot.tensor)
                peers = (y for y, s in zip(tensors, self.slots) if dtype(s.tensor) == own)
                now = next((dtype(y) for y in peers if dtype(y) != "bool"), own)
                tensors[k] = self.framework.cast(x, now)
        return self.with_values(tensors)

    def _is_array(self, value: Any) -> bool:
        is_tensor = self.framework.is_tensor(value) or self.framework.is_sparse(value)
        return is_tensor or isinstance(value, np.ndarray)


def main_function(f: Any) -> Any:
    """What a module, or a class with a custom derivative, calls."""
    owner = getattr(f, "__self__", None)
    f = owner if isinstance(owner, type) else f
    return getattr(f, "forward", None) or getattr(f, "call", f)


def parameter_names(f: Any) -> list[str]:
    try:
        parameters = inspect.signature(main_function(f)).parameters.values()
    except (TypeError, ValueError):
        return []
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return [p.name for p in parameters if p.kind in positional and p.name != "ctx"]
