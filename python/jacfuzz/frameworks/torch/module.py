"""A torch.nn.Module. Only copies of it are called."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..module import Module, Weights


def module_of(f: Any, device: Any) -> Module:
    if isinstance(f, torch.autograd.function.FunctionMeta):
        return Module(f.apply)
    owner = getattr(f, "__self__", f)
    return _Module(f, owner, device) if isinstance(owner, torch.nn.Module) else Module(f)


def _path(name: str) -> str:
    return name.replace("_orig_mod.", "")  # From torch.compile.


class _Module(Module):
    has_parts = True

    def __init__(self, f: Any, module: Any, device: Any) -> None:
        super().__init__(f)
        self._module, self._device = module, device
        self._twins: dict[str | None, _Twin] = {}

    def weights(self) -> Weights:
        left_out = self.left_out()
        named = {_path(name): weight for name, weight in self._module.named_parameters()}
        return {name: weight for name, weight in named.items() if name not in left_out}

    def left_out(self) -> dict[str, str]:
        reasons = {}
        for name, weight in self._module.named_parameters():
            if torch.nn.parameter.is_lazy(weight):
                reasons[_path(name)] = "it is made at the module's first call; call that first"
            elif not weight.requires_grad:
                reasons[_path(name)] = "it does not require a gradient"
        return reasons

    def bound(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        if dtype not in self._twins:
            self._twins[dtype] = _Twin(self._module, self._device, dtype)
        twin = self._twins[dtype].holding(weights)
        f: Callable[..., Any] = twin if self.f is self._module else getattr(twin, self.f.__name__)
        return f

    def standalone(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        return self.bound(dtype, {name: torch.nn.Parameter(w) for name, w in weights.items()})

    def parts(self, standalone: Any) -> Iterator[tuple[str, Any]]:
        named = getattr(standalone, "__self__", standalone).named_modules()
        return ((_path(name), part) for name, part in named if name not in ("", "_orig_mod"))


class _Twin:
    def __init__(self, module: Any, device: Any, dtype: str | None) -> None:
        # Weight normalisation keeps a tensor with a history, which deepcopy refuses.
        derived = {
            id(value): value.detach().clone()
            for part in module.modules()
            for value in vars(part).values()
            if isinstance(value, torch.Tensor) and not value.is_leaf
        }
        self._module = copy.deepcopy(module, derived).to(device)
        if dtype is not None:
            _recast(self._module, getattr(torch, dtype))
        names = {id(weight): _path(name) for name, weight in self._module.named_parameters()}
        self._places = [
            (part._parameters, key, names[id(weight)], weight)
            for part in self._module.modules()
            for key, weight in part._parameters.items()
            if weight is not None
        ]
        self._recurrent = [p for p in self._module.modules() if isinstance(p, torch.nn.RNNBase)]

    def holding(self, weights: Weights) -> Any:
        """Unlike with functional_call they stay, since a checkpoint reads them again later."""
        for holder, key, name, own in self._places:
            holder[key] = weights.get(name, own)
        for part in self._recurrent:
            vars(part)["_flat_weights"] = [getattr(part, name) for name in part._flat_weights_names]
        return self._module


def _recast(module: Any, dtype: Any) -> None:
    """As Module.to, which would drop the imaginary part of a complex weight."""
    for tensor in [*module.parameters(), *module.buffers()]:
        if tensor.is_complex():
            tensor.data = tensor.data.to(torch.promote_types(dtype, torch.complex64))
    casts = {torch.float64: "double", torch.float32: "float", torch.float16: "half"}
    getattr(module, casts.get(dtype, "bfloat16"))()
