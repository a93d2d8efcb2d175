"""Rounding noise for a reference, by which the oracle tells how far a sound kernel may stray."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._cases import Doubles

_LOST_IN_F64 = 2.0**-44


class Noise(NamedTuple):
    """As in the pipe protocol. With a `unit` of 0 nothing moves."""

    unit: float
    least_normal: float
    subnormal: float
    seed: int


def of_cancelling(xp: Any, noise: Noise, x: Any, terms: Any) -> Any:
    """The further reach of a result that is left of such terms. A tail can be lost whole, but no
    more, and the reference in f64 loses it too."""
    return xp.minimum(xp.abs(x) + terms * _LOST_IN_F64, xp.zeros_like(x) + terms * noise.unit)


def shaken(xp: Any, noise: Noise, x: Any, own: Any, shared: Any, further: Any = 0) -> Any:
    """`xp` is the array's module. `own` is uniform in (-1, 1) for each element, and `shared` is one
    such number: a sum inherits the rounding of a factor that all its terms have."""
    size = xp.abs(x)
    underflowed = xp.where(
        size < noise.least_normal, xp.round(x / noise.subnormal) * noise.subnormal, x
    )
    reach = size * noise.unit + further + xp.clip(size, 0, 4 * noise.subnormal) * (noise.unit > 0)
    moved = underflowed + reach * own + x * (shared * noise.unit / 2)
    return xp.where(xp.isfinite(x), moved, x)


def shaken_numbers(noise: Noise, random: np.random.Generator, x: Doubles) -> Doubles:
    if noise.unit == 0:
        return x
    return np.asarray(shaken(np, noise, x, random.uniform(-1, 1, x.shape), random.uniform(-1, 1)))
