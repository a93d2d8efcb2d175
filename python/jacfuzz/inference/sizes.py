"""Which axes of an example may change their length, and which only together."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from .._cases import Doubles
from .parameter import MATRICES, Array
from .probe import How, Probe, differ, replaced

Axis = tuple[int, int]  # A parameter's position, and that of the axis.
Axes = frozenset[Axis]

_MOST_SUBSETS = 32
_SMALL_LENGTHS = (1, 2, 3, 4, 5, 8, 16, 32, 64)
_LONGEST_POINT = 4  # A longer unit vector is no direction or quaternion, and may have any length.


@dataclass
class Size:
    axes: Axes
    length: int  # In the example.
    least: int = 1
    step: int = 1
    name: str = ""

    def clause(self) -> str:
        limits = [f"in {self.least}..inf"] * (self.least > self.step)
        limits += [f"multiple of {self.step}"] * (self.step > 1)
        return " ".join([self.name, *limits]) if limits else ""


class SizeFinder:
    heeds_the_backward_pass = False  # Otherwise it is an error if only that refuses a size.

    def __init__(self, probe: Probe, careful: bool, of_weights: set[int]) -> None:
        """If `careful`, no size gets shorter than an integer of the example may need. `of_weights`
        are the lengths of the weights' axes."""
        self._probe, self._of_weights = probe, of_weights
        integers = (
            p.data for p in probe.parameters if p.dtype[0] in "iu" and careful and not p.packed
        )
        self._indices = [int(x.max(initial=0)) for x in integers]
        self._parameters = probe.parameters
        # Sizes that are known are kept short, so that a large example is not run many times.
        self._lengths: dict[Axis, int] = {}
        self.sizes: list[Size] = []

    def find(self, annotated: Mapping[Axis, str], fixed_lengths: set[int]) -> None:
        """An axis that is annotated with a number is fixed, and one with a name tied by that."""
        groups: dict[tuple[int, str], set[Axis]] = {}
        for k, p in enumerate(self._parameters):
            for axis, length in enumerate(p.data.shape):
                name = annotated.get((k, axis), "")
                free = length > 1 and length not in fixed_lengths and not self._is_a_point(k, axis)
                if name.isidentifier() or (free and not name):
                    groups.setdefault((length, name), set()).add((k, axis))
        for (length, name), axes in sorted(groups.items(), reverse=True):
            for part in [frozenset(axes)] if name else self._parts(frozenset(axes), length):
                self._add(Size(part, length, name=name))

    def name_the_long_axes(self) -> None:
        """A signature cannot state as many elements as an example may have."""
        axes = [
            (n, (k, i)) for k, p in enumerate(self._parameters) for i, n in enumerate(p.data.shape)
        ]
        for length in {n for n, _ in axes if n > _SMALL_LENGTHS[-1]}:
            self.sizes.append(Size(frozenset(axis for n, axis in axes if n == length), length))

    def samples(self, lengths: Mapping[Axis, int]) -> list[Array]:
        random, lengths = np.random.default_rng(0), {**self._lengths, **lengths}
        shapes = [
            [lengths.get((k, axis), n) for axis, n in enumerate(p.data.shape)]
            for k, p in enumerate(self._parameters)
        ]
        return [
            p.sample(shape, random, shapes[p.packed[0]][p.packed[1]] if p.packed else 0)
            for p, shape in zip(self._parameters, shapes)
        ]

    def results(self, lengths: Mapping[Axis, int]) -> list[Doubles] | None:
        return self._probe.results(self.samples(lengths))

    def length_of(self, size: Size) -> int:
        """The one at which it is tried."""
        return self._lengths.get(min(size.axes), size.length)

    def subsets(self, axes: Axes) -> list[Axes]:
        return [part for part in _subsets(axes, self._rank) if self._keeps_matrices(part)]

    def can_grow(self, axes: Axes, length: int) -> bool:
        """Whether the function is meant to take them one longer."""
        size = Size(axes, length)
        accepted = self._results(axes, length + 1) is not None
        return accepted and self._uses_more(size, 1) and not self._is_fixed_by_a_weight(size, 1)

    def _is_fixed_by_a_weight(self, size: Size, step: int) -> bool:
        """A kernel may take another width than its weight has by accident. A length that only
        happens to be a weight's shows in the results, or is taken by another dtype's kernel too."""
        own = {self._parameters[k].data.shape[axis] for k, axis in size.axes}
        if own.isdisjoint(self._of_weights):
            return False
        longer = self.samples(dict.fromkeys(size.axes, size.length + step))
        before, after = self._results(size.axes, size.length), self._probe.results(longer)
        if list(map(np.shape, before or ())) != list(map(np.shape, after or ())):
            return False
        return not self._another_dtype_takes(size, size.length + step)

    def _is_fixed_by_the_backward_pass(self, size: Size, step: int) -> bool:
        """A rule may rely on a length that only its caller checks, such as three colours."""

        def works(length: int) -> bool:
            data = self.samples(dict.fromkeys(size.axes, length))
            return self._probe.results(data, how=How(backward=True)) is not None

        others = size.length + step, 2 * size.length
        return not any(map(works, others)) and works(size.length)

    def _is_a_point(self, k: int, axis: int) -> bool:
        p = self._parameters[k]
        own = {"rotation": 2, "pose": 2, "unit": p.data.shape[-1] <= _LONGEST_POINT}.get(
            p.structure, 0
        )
        return bool(axis >= p.data.ndim - own)

    def _results(self, axes: Axes, length: int) -> list[Doubles] | None:
        return self.results(dict.fromkeys(axes, length))

    def _step(self, axes: Axes, length: int) -> int | None:
        """The least by which these axes can grow."""
        steps = sorted({step for step in (1, 2, 4, 8, 16, 32, 64, length) if length % step == 0})
        if self._results(axes, length + 1) is not None:
            return 1
        if length < 2 or self._results(axes, 2 * length) is None:
            return None
        return next((s for s in steps[1:] if self._results(axes, length + s) is not None), None)

    def _parts(self, axes: Axes, length: int) -> list[Axes]:
        """Axes of equal length stay equal, since a kernel may not check its shapes. They part only
        if some of them are fixed, or if that would keep a tensor square."""
        subsets = self.subsets(axes)
        if self._step(axes, length) is None:
            works = (part for part in subsets if self._results(part, length + 1) is not None)
            return list(itertools.islice(works, 1))
        for part in subsets:
            shared = {k for k, _ in part} & {k for k, _ in axes - part}
            if shared and all(
                self._results(x, length + 1) is not None for x in (part, axes - part)
            ):
                return [*self._parts(part, length), *self._parts(axes - part, length)]
        return [axes]

    def _rank(self, k: int) -> int:
        return int(self._parameters[k].data.ndim)

    def _keeps_matrices(self, axes: Axes) -> bool:
        return all(
            ((k, p.data.ndim - 1) in axes) == ((k, p.data.ndim - 2) in axes)
            for k, p in enumerate(self._parameters)
            if p.structure in MATRICES
        )

    def _add(self, size: Size) -> None:
        step = self._step(size.axes, size.length)
        if step is None or not (size.name or self._uses_more(size, step)):
            return
        if not size.name and self._is_fixed_by_a_weight(size, step):
            return
        if self.heeds_the_backward_pass and self._is_fixed_by_the_backward_pass(size, step):
            return
        needed = max((n for n in self._indices if n <= size.length), default=0)
        shorter = [n * step for n in _SMALL_LENGTHS if needed < n * step < size.length]
        works = (n for n in shorter if self._takes(size, n))
        size.step, size.least = step, next(works, size.length)
        self.sizes.append(size)
        self._lengths.update(dict.fromkeys(size.axes, min(size.length, max(size.least, 3 * step))))

    def _takes(self, size: Size, length: int) -> bool:
        """A kernel may take an image that is smaller than its weight by accident. That of another
        dtype then refuses it."""
        if self._results(size.axes, length) is None:
            return False
        if not self._of_weights or all(axis == 0 for _, axis in size.axes):
            return True
        return self._another_dtype_takes(size, length) or not self._another_dtype_takes(
            size, size.length
        )

    def _another_dtype_takes(self, size: Size, length: int) -> bool:
        other = "f32" if any(p.dtype == "f64" for p in self._parameters) else "f64"
        return (
            self._probe.results(self.samples(dict.fromkeys(size.axes, length)), other) is not None
        )

    def _uses_more(self, size: Size, step: int) -> bool:
        """A function that reads x[0], x[1] and x[2] takes a longer x too, and is not meant to."""
        if any(not p.is_float and p.dtype != "bool" for p in self._parameters):
            return True  # Other indices might reach it.
        longer = dict.fromkeys(size.axes, size.length + step)
        data = self.samples(longer)
        results = self._probe.results(data)
        before = self._results(size.axes, size.length)
        if (
            results is None
            or before is None
            or list(map(np.shape, results)) != list(map(np.shape, before))
        ):
            return results is not None
        for factor in 1.2, -30, 30:
            changed = [x.copy() for x in data]
            for k, axis in size.axes:
                if self._parameters[k].is_float:
                    np.moveaxis(changed[k], axis, 0)[size.length :] *= factor
            other = self._probe.results(changed)
            if other is None or differ(results, other):
                return True
        return not any(self._parameters[k].is_float for k, _ in size.axes)

    def size_indexed_by(self, k: int) -> Size | None:
        """The size whose growth lets the integers of parameter k reach further. A kernel may not
        check them, so any other that they could index is kept long enough."""
        p = self._parameters[k]

        def reaches(size: Size, length: int, index: int) -> bool:
            data = self.samples(dict.fromkeys(size.axes, length))
            results = [
                self._probe.results(replaced(data, k, np.full_like(data[k], value)))
                for value in (index, index - 1)
            ]
            shapes = [list(map(np.shape, each or ())) for each in results]
            return differ(*results) and shapes[0] == shapes[1]

        unsure = []
        for size in self.sizes:
            longer = size.length + 2 * size.step
            if p.bounds and size.length > p.bounds[1] and reaches(size, longer, longer - 1):
                if not reaches(size, size.length, longer - 1):
                    return size
                unsure += [size] * all(j != k for j, _ in size.axes)
        for size in unsure:
            size.least = max(size.least, int(p.bounds[1] if p.bounds else 0) + 1)
        return None


def _subsets(axes: Axes, rank: Callable[[int], int]) -> Iterator[Axes]:
    """First those that broadcasting would tie, and then the largest."""
    from_the_end = {(k, axis): axis - rank(k) for k, axis in axes}
    by_place = [
        frozenset(axis for axis in axes if places[axis] == place)
        for places in (from_the_end, {axis: axis[1] for axis in axes})
        for place in sorted(set(places.values()), reverse=True)
    ]
    counts = range(len(axes) - 1, 0, -1)
    by_count = (frozenset(s) for n in counts for s in itertools.combinations(sorted(axes), n))
    found = dict.fromkeys([*by_place, *itertools.islice(by_count, _MOST_SUBSETS)])
    return (subset for subset in found if subset != axes)
