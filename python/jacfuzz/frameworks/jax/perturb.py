"""Runs a JAX function in f64, with noise on the result of every inexact primitive."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ..noise import PRIMITIVES, Noise, Rounding, perturbed
from .lift import lifted


def _uniform(seed: Any, place: int, shape: tuple[int, ...]) -> Any:
    """In (-1, 1). A hash, since JAX's own generator takes far longer to compile."""
    count = jnp.zeros(shape, bool).size
    bits = jnp.arange(count + 1, dtype="uint32") + seed + jnp.uint32(place * 0x9E3779B9 % 2**32)
    for factor in (0x7FEB352D, 0x846CA68B):
        bits = (bits ^ (bits >> 16)) * jnp.uint32(factor)
    return (bits ^ (bits >> 16)).astype("float64") / 2**31 - 1


def run(f: Callable[..., Any], noise: Noise, *args: Any) -> tuple[Any, Any]:
    """The results and the largest number. The noise may be traced, so one program serves all."""
    peaks = [jnp.zeros(())]

    def after(name: str, y: Any) -> Any:
        rounding = PRIMITIVES.get(name, Rounding.RELATIVE)
        if rounding is Rounding.EXACT or not jnp.issubdtype(y.dtype, jnp.floating) or y.size == 0:
            return y
        peaks.append(jnp.where(jnp.isfinite(y), jnp.abs(y), 0).max())
        own = _uniform(jnp.uint32(noise.seed), len(peaks), y.shape)
        return perturbed(jnp, noise, y, own[1:].reshape(y.shape), own[0], rounding)

    return lifted(f, after)(*args), jax.lax.reduce_max(jnp.stack(peaks), (0,))
