"""The transforms, as the adapter calls them and as a report's script shows them.

They may use nothing but the framework, each other and builtins. None stands for zeros.
"""

from __future__ import annotations

from collections.abc import Sequence

import mlx.core as mx

from ..adapter import Function, Pullback, Tensor, Tensors


def apart(ys: Tensors) -> Tensors:
    # An outer mx.vjp drops a cotangent if two derivatives happen to be the same array.
    return [y * 1 for y in ys]


def jvp(f: Function, xs: Tensors, tangents: Tensors) -> tuple[Tensors, Tensors]:
    ys, derivatives = mx.jvp(lambda *xs: f(list(xs)), xs, tangents)
    return ys, apart(derivatives)


def vjp(f: Function, xs: Tensors, reused: bool) -> tuple[Tensors, Pullback]:
    return f(xs), lambda directions: apart(mx.vjp(lambda *xs: f(list(xs)), xs, directions)[1])


def vmap(f: Function, axes: Sequence[int | None]) -> Function:
    return lambda xs: list(mx.vmap(lambda *xs: f(list(xs)), tuple(axes))(*xs))


def as_real(y: Tensor) -> Tensor:
    return mx.stack([mx.real(y), mx.imag(y)], -1)


def as_complex(x: Tensor) -> Tensor:
    if x.dtype != mx.float32:
        raise NotImplementedError("MLX has only complex64")
    return x[..., 0] + 1j * x[..., 1]
