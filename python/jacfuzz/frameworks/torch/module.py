"""A torch.nn.Module, or the modules behind a function.

The user's own objects are called, with their hooks and their compiled code. For the length of a
run, each has the state of a copy in place of its own.
"""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from ... import _tree
from ..._ambient import ONE_AT_A_TIME
from ..._reach import reached_by
from ..module import Module, Weights

_COMPILED = "_compiled_call_impl"  # From Module.compile. A copy of the module lacks it.


def module_of(f: Any, device: Any) -> Module:
    if isinstance(f, torch.autograd.function.FunctionMeta):
        return Module(f.apply)
    root = getattr(f, "__self__", f)
    if not isinstance(root, torch.nn.Module):
        root = torch.nn.Module()
        root._modules.update(reached_by(f, lambda value: isinstance(value, torch.nn.Module)))
        if not root._modules:
            return Module(f)
    with ONE_AT_A_TIME:  # Another thread's check may have its copy in place.
        return _Module(f, root, device)


def _path(name: str) -> str:
    return name.replace("_orig_mod.", "")  # From torch.compile.


class _State(NamedTuple):
    kind: type  # A lazy module changes its class, and the copy of a traced one has another.
    attributes: dict[str, Any]


def _states_of(root: Any) -> list[_State]:
    return [_State(type(part), vars(part)) for part in root.modules()]


class _Module(Module):
    has_parts = True

    def __init__(self, f: Any, root: Any, device: Any) -> None:
        super().__init__(f)
        self._root, self._device = root, device
        self._parts, self._own = list(root.modules()), _states_of(root)
        self._weights = {_path(name): weight for name, weight in root.named_parameters()}
        self._copies: dict[str | None, _Copy] = {}
        if any(isinstance(x, torch.nn.parallel.DistributedDataParallel) for x in self._parts):
            raise ValueError(
                "DistributedDataParallel reduces gradients between ranks, which jacfuzz does not "
                "run. To check the model itself, pass its `.module`."
            )

    def weights(self) -> Weights:
        left_out = self.left_out()
        return {name: weight for name, weight in self._weights.items() if name not in left_out}

    def left_out(self) -> dict[str, str]:
        reasons = {}
        for name, weight in self._weights.items():
            if torch.nn.parameter.is_lazy(weight):
                reasons[name] = "it is made at the module's first call; call that first"
            elif not weight.requires_grad:
                reasons[name] = "it does not require a gradient"
        return reasons

    def bound(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        if dtype not in self._copies:
            self._put_in_place(self._own)
            with torch._C.DisableTorchFunction():  # A mode that lifts casts would mix up tensors.
                self._copies[dtype] = _Copy(self._root, self._device, dtype)
        hooked = {name: _hooked_like(self._weights[name], w) for name, w in weights.items()}
        self._put_in_place(self._copies[dtype].holding(hooked))
        return self.f  # type: ignore[no-any-return]

    def standalone(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        return self.bound(dtype, {name: torch.nn.Parameter(w) for name, w in weights.items()})

    def parts(self, standalone: Any) -> Iterator[tuple[str, Any]]:
        named = self._root.named_modules()
        return ((_path(name), part) for name, part in named if name not in ("", "_orig_mod"))

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        with ONE_AT_A_TIME:
            try:
                yield
            finally:
                self._put_in_place(self._own)

    def _put_in_place(self, states: Sequence[_State]) -> None:
        for part, (kind, attributes) in zip(self._parts, states):
            if vars(part) is not attributes:
                object.__setattr__(part, "__dict__", attributes)
                object.__setattr__(part, "__class__", kind)


class _Copy:
    def __init__(self, root: Any, device: Any, dtype: str | None) -> None:
        module = _copied(root).to(device)
        if dtype is not None:
            _recast(module, getattr(torch, dtype))
        names = {id(weight): _path(name) for name, weight in module.named_parameters()}
        self._places = [
            (part._parameters, key, names[id(weight)], weight)
            for part in module.modules()
            for key, weight in part._parameters.items()
            if weight is not None
        ]
        self._recurrent = [p for p in module.modules() if isinstance(p, torch.nn.RNNBase)]
        self._states = _states_of(module)
        for part, state in zip(root.modules(), self._states):
            if _COMPILED in vars(part):
                state.attributes[_COMPILED] = vars(part)[_COMPILED]

    def holding(self, weights: Weights) -> list[_State]:
        """The state of each part. Unlike with functional_call the weights stay, since a checkpoint
        reads them again later."""
        for holder, key, name, own in self._places:
            holder[key] = weights.get(name, own)
        for part in self._recurrent:
            vars(part)["_flat_weights"] = [getattr(part, name) for name in part._flat_weights_names]
        return self._states


def _copied(root: Any) -> Any:
    parts = {id(part): part for part in root.modules()}
    states = [vars(part) for part in parts.values()]
    # deepcopy refuses a tensor with a history, such as weight normalisation keeps.
    tensors = (x for _, x in _tree.leaves(states, torch.is_tensor))
    kept = {id(x): x.detach().clone() for x in tensors if not x.is_leaf}
    try:
        return copy.deepcopy(root, dict(kept))
    except TypeError:
        # An object such as a lock or an open file is shared with the copy.
        for _, value in _tree.leaves(states, lambda x: not _tree.children(x)):
            try:
                copy.deepcopy(value, {**parts, **kept})
            except TypeError:
                if torch.is_tensor(value):
                    raise
                kept[id(value)] = value
        return copy.deepcopy(root, kept)


def _hooked_like(own: Any, weight: Any) -> Any:
    """The weight of a case, with the hooks that the user has put on the module's own."""
    if not own._backward_hooks or not weight.requires_grad:
        return weight
    # The hooks of a view go away with the call.
    weight = weight if isinstance(weight, torch.nn.Parameter) else weight.view_as(weight)
    for hook in own._backward_hooks.values():
        weight.register_hook(functools.partial(_in_its_dtype, hook))
    return weight


def _in_its_dtype(hook: Callable[[Any], Any], gradient: Any) -> Any:
    changed = hook(gradient)
    return None if changed is None else changed.to(gradient.dtype)


def _recast(module: Any, dtype: Any) -> None:
    """As Module.to, which would drop the imaginary part of a complex weight."""
    for tensor in [*module.parameters(), *module.buffers()]:
        if tensor.is_complex():
            tensor.data = tensor.data.to(torch.promote_types(dtype, torch.complex64))
    casts = {torch.float64: "double", torch.float32: "float", torch.float16: "half"}
    getattr(module, casts.get(dtype, "bfloat16"))()
