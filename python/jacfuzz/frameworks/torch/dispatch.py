"""Modes that change what PyTorch's ops return, in the forward and the backward pass."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.utils._python_dispatch import TorchDispatchMode

from ... import _tree
from ..noise import Noise, of_cancelling, shaken
from .lift import eagerly

# These only move or choose numbers.
_EXACT = re.compile(
    r"clone|_?copy|_to_copy|cat|stack|where|masked_|tri[lu]|a?max|a?min|neg|abs|sgn|sign|flip|roll|"
    r"gather|index$|index_select|embedding$|constant_pad|(select|slice)_backward|_unsafe_view|new_|"
    r".*_like|relu|threshold|clamp|sort|topk|repeat|floor|ceil|round|trunc|lift|detach"
)
# The usual formulas of these take a difference, such as 1 + erf(x) or exp(x) - 1. Its terms are as
# large as the first operand, or as 1.
_CANCELS_ITS_OPERAND = re.compile(r"(gelu|mish)(_backward)?$")
_CANCELS_ONE = re.compile(r"(softplus|log_sigmoid_forward|elu|celu|log1p|expm1|erfc)$")
# These cancel terms that are neither operands nor results, so each of their steps is shaken.
_STEPS_OF = get_decompositions(
    [
        torch.ops.aten.binary_cross_entropy_with_logits,
        torch.ops.aten.glu_backward,
        torch.ops.aten.native_group_norm,
        torch.ops.aten.native_group_norm_backward,
        torch.ops.aten.native_layer_norm,
        torch.ops.aten.native_layer_norm_backward,
    ]
)
_UNINITIALISED = re.compile(r"(new_)?empty")


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point() and value.numel() > 0


class Shaking(TorchDispatchMode):  # type: ignore[misc]
    """Moves the result of every inexact op."""

    def __init__(self, noise: Noise) -> None:
        super().__init__()
        self.noise = noise
        self.random = torch.Generator().manual_seed(noise.seed)
        self.peak = 0.0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op in _STEPS_OF:
            with self:
                return _STEPS_OF[op](*args, **kwargs or {})
        results = op(*args, **kwargs or {})
        name = op.overloadpacket.__name__
        made = not any(True for _ in _tree.leaves(args, _is_float))
        if made or op.is_view or op._schema.is_mutable or _EXACT.match(name):
            return results
        moved = [self._shaken(y, name, args[0]) for _, y in _tree.leaves(results, _is_float)]
        return _tree.replace(results, _is_float, iter(moved))

    def _further_reach(self, y: Any, name: str, operand: Any) -> Any:
        if _CANCELS_ITS_OPERAND.match(name):
            return of_cancelling(torch, self.noise, y, operand.abs().nan_to_num(0, 0, 0))
        if _CANCELS_ONE.match(name):
            return of_cancelling(torch, self.noise, y, 1.0)
        # A probability's relative error is an absolute one in its logarithm.
        return self.noise.unit * (name == "_log_softmax")

    def _shaken(self, y: Any, name: str, operand: Any) -> Any:
        if y.layout != torch.strided or y._is_zerotensor():
            return y
        self.peak = max(self.peak, y.abs().nan_to_num_(0, 0, 0).max().item())
        own = torch.empty(y.numel() + 1, device="cpu").uniform_(-1, 1, generator=self.random)
        further = self._further_reach(y, name, operand)
        moved = shaken(torch, self.noise, y, own[1:].view(y.shape).to(y), own[0].item(), further)
        # Autograd may rely on the strides that the op chose.
        return moved if moved.stride() == y.stride() else torch.empty_like(y).copy_(moved)


class _Zeroing(TorchDispatchMode):  # type: ignore[misc]
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **kwargs or {})
        return result.zero_() if _UNINITIALISED.match(op.overloadpacket.__name__) else result


@contextlib.contextmanager
def zeroing() -> Iterator[None]:
    with eagerly(), _Zeroing():
        yield
