"""The transforms, as the adapter calls them and as a report's script shows them.

They may use nothing but the framework, each other and builtins. None stands for zeros.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..adapter import Function, Pullback, Tensor, Tensors


def jvp(f: Function, xs: Tensors, tangents: Tensors) -> tuple[Tensors, Tensors]:
    with (ad := torch.autograd.forward_ad).dual_level():
        pairs = [ad.unpack_dual(y) for y in f(list(map(ad.make_dual, xs, tangents)))]
        return [y for y, _ in pairs], [t if t is None else t.clone() for _, t in pairs]


def vjp(
    f: Function, xs: Tensors, reused: bool, grad: Callable[..., Any] = torch.autograd.grad
) -> tuple[Tensors, Pullback]:
    # At the outermost level the arguments are leaves. Below it they must stay connected.
    inner = any(x.requires_grad for x in xs) or torch.autograd.forward_ad._current_level >= 0
    ys = f(xs := [x.clone() if x.requires_grad else x.requires_grad_() for x in xs])

    def pullback(directions: Tensors) -> Tensors:
        if not (
            pairs := [(y, g) for y, g in zip(ys, directions) if y.requires_grad and g is not None]
        ):
            return [None] * len(xs)
        outputs, cotangents = zip(*pairs)
        return list(grad(outputs, xs, cotangents, reused or inner, inner, allow_unused=True))

    return ys, pullback


def func_jvp(f: Function, xs: Tensors, tangents: Tensors) -> tuple[Tensors, Tensors]:
    return torch.func.jvp(f, (xs,), (tangents,))[:2]  # type: ignore[no-any-return]


def func_vjp(f: Function, xs: Tensors, reused: bool) -> tuple[Tensors, Pullback]:
    ys, pullback = torch.func.vjp(f, xs)
    return ys, lambda directions: list(pullback(directions)[0])


def vmap(f: Function, axes: Sequence[int | None]) -> Function:
    return lambda xs: list(torch.func.vmap(lambda *xs: f(list(xs)), tuple(axes))(*xs))


def lay_out(x: Tensor, layout: str) -> Tensor:
    if layout == "transposed":
        return x.permute(axes := tuple(reversed(range(x.dim())))).contiguous().permute(axes)
    return torch.stack([torch.zeros_like(x), x], -1)[..., 1] if layout == "strided" else x


def as_real(y: Tensor) -> Tensor:
    # The backward of view_as_real alone raises on the strides of some empty cotangents.
    return torch.stack([y.real, y.imag], -1)


def as_complex(x: Tensor) -> Tensor:
    return torch.complex(x[..., 0], x[..., 1])


def as_sparse(x: Tensor, indices: Any) -> Tensor:
    at = torch.as_tensor(indices, dtype=torch.int64, device=x.device)
    return torch.sparse_coo_tensor(at, x[tuple(at)], x.shape).coalesce()
