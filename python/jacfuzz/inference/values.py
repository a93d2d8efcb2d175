"""What the values of an example's tensor say about all that it may hold."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .parameter import Array, Parameter

# So many random numbers are seldom all positive, or in order, by chance.
_COUNT_BEYOND_CHANCE = 6
_STEPS_BEYOND_CHANCE = 4
_TOLERANCES = {"f16": 1e-3, "bf16": 5e-3, "f32": 1e-4, "f64": 1e-6}
_LARGEST_PLAIN = 1e30
_LARGEST_SAMPLE = 100_000


def why_it_is_held(p: Parameter, requires_gradient: bool) -> str | None:
    """Some tensors are too particular to be drawn."""
    x = p.data
    if p.is_float:
        plain = _is_plain(p)
        is_a_mask = not plain.all() and not x[plain].any() and not requires_gradient
        return (
            "it has only zeros and infinite or huge values, as a mask does" if is_a_mask else None
        )
    if p.dtype == "bool":
        return None
    too_large = np.abs(x).max(initial=0) > 1e9
    return "it sets sizes" if x.size == 0 or x.ndim == 0 or too_large else None


def _is_plain(p: Parameter) -> Array:
    return np.asarray(np.abs(p.data) < (6e4 if p.dtype == "f16" else _LARGEST_PLAIN))


def are_signs(p: Parameter) -> bool:
    return p.is_float and set(np.unique(p.data)) == {-1, 1}


def describe_floats(
    p: Parameter, accepts: Callable[[Array], bool], may_be_a_mask: bool, is_a_guess: bool
) -> None:
    """With `is_a_guess`, the tensor is a solver's starting point, whose structure means nothing."""
    x = np.where(_is_plain(p), p.data, 0)
    if x.size == 0 or p.structure:
        return
    if is_a_guess:
        p.bounds = _bounds(x, accepts)
        return
    p.structure = _structure(x, _TOLERANCES[p.dtype])
    binary = _is_binary(x)
    if binary and may_be_a_mask and p.structure == "simplex":
        p.fixed = True  # Labels.
    elif binary and may_be_a_mask and not p.structure:
        p.dtype, p.fixed = "bool", False
    elif not p.structure and not p.is_complex:
        p.bounds = _bounds(x, accepts)
        steps = np.diff(x) if x.ndim > 0 else np.zeros(0)
        is_monotone = steps.size > 0 and ((steps > 0).all() or (steps < 0).all())
        if is_monotone and (
            steps.size >= _STEPS_BEYOND_CHANCE or (accepts(x) and not accepts(x[..., ::-1]))
        ):
            p.structure = "ascending" if steps.flat[0] > 0 else "descending"


def is_beyond_chance(x: Array) -> bool:
    return len(np.unique(x.flat[:: 1 + x.size // _LARGEST_SAMPLE])) >= _COUNT_BEYOND_CHANCE


def _is_binary(x: Array) -> bool:
    return bool(x.any() and not x.all() and ((x == 0) | (x == 1)).all())


def _structure(x: Array, tolerance: float) -> str:
    def near(a: Array, b: Array | float) -> bool:
        return bool(np.allclose(a, b, rtol=0, atol=tolerance))

    if x.ndim == 0 or x.shape[-1] < 2 or not x.any():
        return ""
    unit = near(np.linalg.norm(x, axis=-1), 1)
    if np.iscomplexobj(x):
        return "unit" * unit
    square = x.ndim > 1 and x.shape[-2] == x.shape[-1]
    flipped = np.swapaxes(x, -1, -2) if square else x
    if square and unit and near(x @ flipped, np.eye(x.shape[-1])) and (np.linalg.det(x) > 0).all():
        return "rotation"
    if square and x.shape[-1] > 2 and near(x[..., -1, :], np.eye(x.shape[-1])[-1]):
        if _structure(x[..., :-1, :-1], tolerance) == "rotation":
            return "pose"
    # A quaternion's identity is also a row of probabilities.
    identity = x.shape[-1] == 4 and (near(x[..., 0], 1) or near(x[..., 3], 1))
    if x.min() >= 0 and near(x.sum(-1), 1) and not identity:
        return "simplex"
    if unit:
        return "unit"
    if not square or x.min() == x.max() or _is_binary(x):
        return ""
    if np.allclose(x, flipped, rtol=tolerance / 10, atol=0):
        return "definite" if np.linalg.eigvalsh(x).min() > 0 else "symmetric"
    return "lower" if not np.triu(x, 1).any() else "upper" if not np.tril(x, -1).any() else ""


def _bounds(x: Array, accepts: Callable[[Array], bool]) -> tuple[float, float] | None:
    """The range to draw from. It stays away from 0 and 1 unless the example comes that close."""
    least, most = float(x.min()), float(x.max())
    within_one = max(-least, most) <= 1
    if least < 0:
        bound = 1 if max(-least, most) > 0.999 else 0.999
        return (-bound, bound) if within_one and not (accepts(x + 2) or accepts(x - 2)) else None
    # A few values may be positive by chance, but not those of a function with a pole at 0.
    if not is_beyond_chance(x) and accepts(-x - 0.5) and accepts(0 * x):
        return None
    low = 1e-3 if least >= 1e-3 else least / 2
    stays_within = within_one and (is_beyond_chance(x) or not accepts(x + 2))
    return low, (1 if most > 0.999 else 0.999) if stays_within else max(100.0, 2 * most)


def wider_bounds(p: Parameter, accepts: Callable[[Array], bool]) -> tuple[float, float] | None:
    """Those with the other signs and magnitudes that the function takes. None is no bound."""
    if p.bounds is None or p.bounds[0] < 0:
        return p.bounds
    x, (low, high) = np.where(_is_plain(p), p.data, 0), p.bounds
    large = high > 1 or accepts(x + 2)
    # A shift keeps the order that the function may insist on.
    if accepts(x - x.max() - 0.5 if p.structure else -x - 0.5):
        return None if large else (-100.0, high)
    if not large and accepts(x - 0.9):
        return -high, high
    return low, max(high, 100.0) if large else high
