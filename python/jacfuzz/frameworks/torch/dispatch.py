"""Modes that watch or change what PyTorch's ops return, in the forward and the backward pass."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode

from ... import _tree
from ..noise import PRIMITIVES, Noise, Rounding, perturbed
from ..work import work_of
from .compilation import eagerly

_UNINITIALISED = re.compile(r"(new_)?empty")


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point() and value.numel() > 0


def _is_dense_float(value: Any) -> bool:
    if not _is_float(value) or value.is_meta:
        return False
    return value.layout == torch.strided and not value._is_zerotensor()


class _Mode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """These run eagerly anyway, and shielding them would import Dynamo, which takes seconds."""
        return False


class Perturbing(_Mode):
    """Perturbs the result of every inexact primitive."""

    def __init__(self, noise: Noise) -> None:
        super().__init__()
        self.noise = noise
        self.random = torch.Generator().manual_seed(noise.seed)
        self.peak = 0.0
        self._decomposing: set[Any] = set()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = op.overloadpacket.__name__, kwargs or {}
        rounding = PRIMITIVES.get(name, Rounding.RELATIVE)
        operands = [x for _, x in _tree.leaves(args, _is_float)]
        makes_a_tensor = not operands or name.startswith("new_") or name.endswith("_like")
        if makes_a_tensor or op.is_view or op._schema.is_mutable or rounding is Rounding.EXACT:
            return op(*args, **kwargs)
        if name not in PRIMITIVES and self._can_decompose(op, operands):
            # A composite op may cancel terms that are neither its operands nor its results.
            self._decomposing.add(op)
            try:
                with self:
                    steps = decomposition_table[op](*args, **kwargs)
            finally:
                self._decomposing.remove(op)
            if steps is not NotImplemented:
                return steps
        results = op(*args, **kwargs)
        moved = [self._perturbed(y, rounding) for _, y in _tree.leaves(results, _is_float)]
        return _tree.replace(results, _is_float, iter(moved))

    def _can_decompose(self, op: Any, operands: list[Any]) -> bool:
        """The steps of a random op would draw other numbers, and a step may call the op again."""
        return (
            op in decomposition_table
            and op not in self._decomposing
            and torch.Tag.nondeterministic_seeded not in op.tags
            and all(map(_is_dense_float, operands))
        )

    def _perturbed(self, y: Any, rounding: Rounding) -> Any:
        if not _is_dense_float(y):
            return y
        self.peak = max(self.peak, y.abs().nan_to_num_(0, 0, 0).max().item())
        own = torch.empty(y.numel() + 1, device="cpu").uniform_(-1, 1, generator=self.random)
        moved = perturbed(
            torch, self.noise, y, own[1:].view(y.shape).to(y), own[0].item(), rounding
        )
        # Autograd may rely on the strides that the op chose.
        return moved if moved.stride() == y.stride() else torch.empty_like(y).copy_(moved)


class OverflowWatch(_Mode):
    """Notes an op that makes an infinity of finite numbers. At a zero, that is a pole."""

    overflowed = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def numbers(values: Any) -> list[Any]:
            found = _tree.leaves(values, lambda x: _is_dense_float(x) or isinstance(x, float))
            return [torch.as_tensor(x, dtype=torch.float64) for _, x in found]

        results = op(*args, **kwargs or {})
        if not _UNINITIALISED.match(op.overloadpacket.__name__):
            infinite = sum(int(y.isinf().sum()) for y in numbers(results))
            causes = (int((x.isinf() | (x == 0)).sum()) for x in numbers(args))
            self.overflowed = self.overflowed or (infinite > 0 and not any(causes))
        return results


class _Zeroing(_Mode):
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **kwargs or {})
        return result.zero_() if _UNINITIALISED.match(op.overloadpacket.__name__) else result


@contextlib.contextmanager
def filling(fill: str) -> Iterator[None]:
    """Deterministic mode fills new memory with NaN. Its public switch would import the compiler."""
    was = torch.are_deterministic_algorithms_enabled()
    warned = torch.is_deterministic_algorithms_warn_only_enabled()
    if fill == "nan":
        torch._C._set_deterministic_algorithms(True, warn_only=True)
    try:
        with eagerly(), _Zeroing() if fill == "zero" else contextlib.nullcontext():
            yield
    finally:
        torch._C._set_deterministic_algorithms(was, warn_only=warned)


class Counting(_Mode):
    ops = elements = 0.0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        results = op(*args, **kwargs or {})
        tensors = [x for _, x in _tree.leaves([args, results], torch.is_tensor) if not x.is_nested]
        # In f64, a convolution is a loop over its groups.
        self.ops += 5 * args[8] if op is torch.ops.aten.convolution.default else 1
        self.elements += 0 if op.is_view else work_of(op.__name__, [x.shape for x in tensors])
        return results
