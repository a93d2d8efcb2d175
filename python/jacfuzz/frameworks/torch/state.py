"""What a call of a PyTorch module changes in it, such as the vectors of a spectral norm."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import torch

from .compilation import eagerly

_MODE = getattr(torch.overrides, "TorchFunctionMode", contextlib.suppress)  # PyTorch 1 has none.
_WEIGHTS = ("_parameters", "_flat_weights")


class State:
    """Every call starts from the attributes and the buffers that the module's parts have now."""

    def __init__(self, parts: list[dict[str, Any]]) -> None:
        self._all = [part for part in parts if isinstance(part.get("_buffers"), dict)]
        self._attributes = [(part, dict(part)) for part in self._all]
        self._buffers = [
            (part["_buffers"], key, x.clone())
            for part in self._all
            for key, x in part["_buffers"].items()
            if x is not None and x.layout == torch.strided and not torch.nn.parameter.is_lazy(x)
        ]
        self._is_known = self.drops_writes = False

    def call(self, f: Callable[[], Any], keeps_state: bool) -> Any:
        for part, saved in () if keeps_state else self._attributes:
            for key in _changes(part, saved):
                part.update({key: saved[key]}) if key in saved else part.pop(key)
        for holder, key, saved in () if keeps_state else self._buffers:
            holder[key] = saved.clone()
        if self._is_known and not self.drops_writes:
            return f()
        owned = (
            x for p in self._all for x in [*p["_buffers"].values(), *p["_parameters"].values()]
        )
        with eagerly(), _HeldConstant(owned) as mode:
            result = f()
        if not self._is_known:
            # What the first call leaves alone is not put back, so most modules cost nothing here.
            self._is_known, self.drops_writes = True, mode.has_dropped
            self._attributes = [each for each in self._attributes if _changes(*each)]
            self._buffers = [(h, k, x) for h, k, x in self._buffers if not _same(h.get(k), x)]
        return result


def _same(x: Any, saved: Any) -> bool:
    return x is not None and torch.equal(x.detach().to(saved), saved)


def _changes(part: dict[str, Any], saved: dict[str, Any]) -> list[str]:
    return [key for key, x in part.items() if saved.get(key, part) is not x and key not in _WEIGHTS]


class _HeldConstant(_MODE):  # type: ignore[misc,valid-type]
    """Drops what is written to these tensors under no_grad. The gradient takes them for constants,
    so finite differences have to as well. A custom Function answers for its own writes."""

    def __init__(self, tensors: Iterable[Any]) -> None:
        super().__init__()
        self._held = {id(x): x for x in tensors if x is not None and x.is_floating_point()}
        self.has_dropped = False

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(op, "__name__", ""), kwargs or {}
        in_place = name.endswith("_") and not name.endswith(("__", "requires_grad_"))
        target = kwargs.get("out", args[0] if in_place and args else None)
        if id(target) in self._held and not torch.is_grad_enabled():
            if torch._C._is_fwd_grad_enabled():  # Inside a custom Function it is not.
                self.has_dropped = True
                return target
        result = op(*args, **kwargs)
        if op == torch.Tensor.data.__get__ and id(args[0]) in self._held:
            self._held[id(result)] = result
        return result
