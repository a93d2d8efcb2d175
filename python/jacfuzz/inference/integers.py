"""The structure of an example's masks and integers: padding, sentinels, segments and order."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from .parameter import Array, Parameter

# Whether the function takes these values for the parameter at this position.
Accepts = Callable[[int, Array], bool]

_LENGTH_BEYOND_CHANCE = 5  # So many random integers are seldom in order.


def are_offsets(x: Array, lengths: set[int]) -> bool:
    """`lengths` are those of all axes."""
    if x.ndim != 1 or x.size < 2 or x[0] != 0 or x[-1] not in lengths or not _ascends(x):
        return False
    return bool(x[-1] > 1 and np.diff(x).max() > 1)


def describe(
    parameters: Sequence[Parameter], numbers: set[int], sentinels: dict[int, int], accepts: Accepts
) -> None:
    """`numbers` are the example's integer arguments, and `sentinels` those known by position."""
    whole = {k: p for k, p in enumerate(parameters) if not p.is_float and p.data.size > 0}
    masks = [p for p in whole.values() if _describe_mask(p)]
    others = {k: p for k, p in whole.items() if not p.structure and p.dtype != "bool"}
    for k, p in others.items():
        _describe_tokens(p, masks, list(others.values()), sentinels.get(k))
    for k, p in others.items():
        is_a_partner = any(q.clause.endswith(f"under {p.name}") for q in parameters)
        if not p.structure and (
            is_a_partner or not _describe_segments(k, parameters, numbers, accepts)
        ):
            _describe_order(p, parameters, lambda x, k=k: accepts(k, x))  # type: ignore[misc]


def _ascends(x: Array) -> bool:
    return bool((np.diff(x) >= 0).all())


def _describe_mask(p: Parameter) -> bool:
    """A bool that ends with ones marks the padding, and an int that does so marks the tokens."""
    x = p.data
    if x.ndim < 2 or x.shape[-1] < 2 or not np.isin(x, (0, 1)).all():
        return False
    if x.min() == x.max():
        p.bounds = float(x.min()), float(x.max())
        return False
    kinds = [(0, "right"), (1, "right"), (0, "left"), (1, "left")]
    for filler, side in kinds if p.dtype == "bool" else sorted(kinds, key=lambda kind: kind[0]):
        real = (x != filler).astype(int)[..., :: -1 if side == "right" else 1]
        if _ascends(real) and real.any(-1).all():
            p.structure, p.filler, p.clause = f"{side}_padded", filler, "with 1" * filler
            return True
    return False


def _describe_tokens(
    p: Parameter, masks: Sequence[Parameter], others: Sequence[Parameter], sentinel: int | None
) -> None:
    x = p.data
    # One negative value among indices marks those to ignore.
    if len(np.unique(x[x < 0])) == 1 and x.min() < -1 and x.max() >= 0:
        sentinel = int(x.min())
    paddings = [(m.name, m.data == m.filler) for m in masks if m.data.shape == x.shape]
    paddings += [
        (q.name, np.arange(x.shape[-1]) >= q.data[..., None])
        for q in others
        if q.data.shape == x.shape[:-1] and 0 <= q.data.min() <= q.data.max() <= x.shape[-1]
    ]
    real = x != sentinel
    if sentinel is not None:
        p.structure, p.clause = "ignoring", str(sentinel)
    for name, padding in paddings:
        fillers = np.unique(x[padding])
        if len(fillers) == 1 and sentinel in (None, fillers[0]) and (real & ~padding).any():
            p.clause = f"{'with ' * (sentinel is None)}{int(fillers[0])} under {name}"
            p.structure, real = p.structure or "padded", real & ~padding
            break
    kept = x[real] if real.any() else x
    p.bounds = float(kept.min()), float(kept.max())


def _describe_segments(
    k: int, parameters: Sequence[Parameter], numbers: set[int], accepts: Accepts
) -> bool:
    p, x = parameters[k], parameters[k].data
    if x.ndim != 1 or x.size < 2:
        return False
    axes = [
        (j, i, n) for j, q in enumerate(parameters) if j != k for i, n in enumerate(q.data.shape)
    ]
    leading = [(j, i, n) for j, i, n in axes if np.prod(parameters[j].data.shape[:i]) == 1]
    if are_offsets(x, {n for _, _, n in axes}):
        form, lengths = "offsets", np.diff(x)
        fitting = [axis for axis in leading + axes if axis[2] == x[-1]]
    elif x[0] == 0 and x[-1] > 0 and _ascends(x) and not accepts(k, x[::-1]):
        fitting = [axis for axis in leading if axis[2] > x[-1] and axis[2] != x.size]
        fitting.sort(key=lambda axis: parameters[axis[0]].is_float)
        form, lengths = "starts", np.diff(x)
    else:
        fitting = [axis for axis in leading if axis[2] == x.sum() > x.size and x.min() >= 1]
        form, lengths = "adding_up", x
    if not fitting:
        return False
    j, axis, total = fitting[0]
    emptied = np.concatenate([[0, x[0] + x[1]], x[2:]])
    least = int(form == "adding_up" and not accepts(k, emptied))
    p.structure, p.packed, p.bounds = form, (j, axis), (least, total)
    # An argument such as max_seqlen stays as it is, and has to stay true.
    p.clause = f"within {int(lengths.max())}" * (lengths.max() in numbers)
    return True


def _describe_order(
    p: Parameter, parameters: Sequence[Parameter], accepts: Callable[[Array], bool]
) -> None:
    x = p.data
    is_a_length = x.min() >= 1 and any(x.max() in q.data.shape for q in parameters if q is not p)
    if x.min() == x.max():
        return
    if x.size >= 3 and np.array_equal(np.sort(x, None), np.arange(x.size)) and x.ndim == 1:
        p.structure = "unique"
    elif _ascends(x) and (x.shape[-1] >= _LENGTH_BEYOND_CHANCE or not accepts(x[..., ::-1])):
        p.structure = "sorted"
    elif _ascends(-x) and ((is_a_length and x.shape[-1] > 2) or not accepts(x[..., ::-1])):
        p.structure = "descending"
