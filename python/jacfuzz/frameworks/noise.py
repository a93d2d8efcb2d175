"""Rounding noise for a reference, by which the oracle tells how far a sound kernel may stray."""

from __future__ import annotations

import enum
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


class Rounding(enum.Enum):
    """How a sound kernel may round the result of a primitive op."""

    EXACT = enum.auto()  # It only moves or chooses numbers.
    RELATIVE = enum.auto()
    # A relative error in the operand is an absolute one in the result.
    ABSOLUTE = enum.auto()
    # Another usual formula subtracts terms of size 1, as exp(x) - 1 does.
    CANCELS_ONE = enum.auto()


# By their names in PyTorch and JAX. Other ops are decomposed into these where the framework can,
# and are otherwise taken to round their result.
PRIMITIVES = {
    name: rounding
    for rounding, names in {
        Rounding.EXACT: """
            abs amax amin broadcast_in_dim cat ceil clamp clone concatenate constant_pad_nd
            convert_element_type copy _to_copy device_put dynamic_slice dynamic_update_slice
            embedding flip floor gather index index_select iota masked_fill max
            max_pool2d_with_indices maximum min minimum neg pad reduce_max reduce_min relu repeat
            reshape rev round select_n sgn sign slice sort split squeeze stack stop_gradient top_k
            topk transpose trunc _unsafe_view where
            """,
        Rounding.RELATIVE: """
            add addmm bmm cos div erf exp mean mm mul pow rsqrt sin sqrt sub sum tanh
            """,
        Rounding.ABSOLUTE: "log",
        Rounding.CANCELS_ONE: "erfc expm1 log1p logistic sigmoid",
    }.items()
    for name in names.split()
}


def _further_reach(xp: Any, noise: Noise, x: Any, rounding: Rounding) -> Any:
    if rounding is Rounding.CANCELS_ONE:
        # A tail can be lost whole, but no more, and the reference in f64 loses it too.
        return xp.minimum(xp.abs(x) + _LOST_IN_F64, xp.zeros_like(x) + noise.unit)
    return noise.unit * (rounding is Rounding.ABSOLUTE)


def perturbed(
    xp: Any, noise: Noise, x: Any, own: Any, shared: Any, rounding: Rounding = Rounding.RELATIVE
) -> Any:
    """`xp` is the array's module. `own` is uniform in (-1, 1) for each element, and `shared` is one
    such number: a sum inherits the rounding of a factor that all its terms have."""
    size = xp.abs(x)
    underflowed = xp.where(
        size < noise.least_normal, xp.round(x / noise.subnormal) * noise.subnormal, x
    )
    further = _further_reach(xp, noise, x, rounding)
    reach = size * noise.unit + further + xp.clip(size, 0, 4 * noise.subnormal) * (noise.unit > 0)
    moved = underflowed + reach * own + x * (shared * noise.unit / 2)
    return xp.where(xp.isfinite(x), moved, x)


def perturbed_numbers(noise: Noise, random: np.random.Generator, x: Doubles) -> Doubles:
    if noise.unit == 0:
        return x
    return np.asarray(
        perturbed(np, noise, x, random.uniform(-1, 1, x.shape), random.uniform(-1, 1))
    )
