"""The transforms, as the adapter calls them and as a report's script shows them.

They may use nothing but the framework, each other and builtins. None stands for zeros.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from ..adapter import Function, Pullback, Tensor, Tensors


def jvp(f: Function, xs: Tensors, tangents: Tensors) -> tuple[Tensors, Tensors]:
    # A weakly typed value may have changed its dtype on the way through an outer transform.
    tangents = [t if t.dtype == x.dtype else t.astype(x.dtype) for t, x in zip(tangents, xs)]
    return jax.jvp(f, (xs,), (tangents,))  # type: ignore[no-any-return]


def vjp(f: Function, xs: Tensors, reused: bool) -> tuple[Tensors, Pullback]:
    ys, pullback = jax.vjp(f, xs)
    return ys, lambda directions: list(pullback(directions)[0])


def vmap(f: Function, axes: Sequence[int | None]) -> Function:
    return jax.vmap(f, in_axes=(list(axes),))  # type: ignore[no-any-return]


def as_real(y: Tensor) -> Tensor:
    return jnp.stack([y.real, y.imag], -1)


def as_complex(x: Tensor) -> Tensor:
    return jax.lax.complex(x[..., 0], x[..., 1])


def as_sparse(x: Tensor, indices: Any) -> Tensor:
    from jax.experimental.sparse import BCOO

    at = jnp.asarray(indices, "int32")
    return BCOO((x[tuple(at)], at.T), shape=x.shape, indices_sorted=True, unique_indices=True)
