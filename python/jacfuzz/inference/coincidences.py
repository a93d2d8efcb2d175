"""What an example has only by chance. Each is broken in a plain call, and if the function takes
that, a signature without it becomes a variation of the run."""

from __future__ import annotations

import copy
import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from .._cases import Doubles, Json
from . import values
from .parameter import Array, Parameter
from .probe import How, Probe, differ, replaced
from .sizes import Axes, Axis, Size, SizeFinder

_HOLD = "pass the inferred signature beside the example"
_MOST_OF_A_KIND = 3
_MOST_TRIES = 8


def sentinel_of(probe: Probe, k: int, numbers: Mapping[str, int]) -> int | None:
    """The label that the function ignores, if any. That is -100 if the function takes it and
    refuses -99, or the value of an option such as ignore_index, which is among `numbers`."""
    x = probe.example[k]

    def results(sentinel: int, value: int, option: str = "") -> list[Doubles] | None:
        marked = (
            x == sentinel
            if (x == sentinel).any()
            else np.arange(x.size).reshape(x.shape) == x.size - 1
        )
        how = How(options=((option, value),) if option else ())
        return probe.results(replaced(probe.example, k, np.where(marked, value, x)), how=how)

    for option, sentinel in [*numbers.items(), ("", -100)] if x.size > 1 else ():
        others = x[x != sentinel]
        if others.size == 0 or min(others.min(), 0) <= sentinel <= others.max():
            continue
        if (ignored := results(sentinel, sentinel)) is not None:
            moved = results(sentinel, sentinel - 7, option)
            unmoved = results(sentinel, sentinel - 7) if option else moved
            is_named = option and moved is not None and not differ(ignored, moved)
            if (is_named and (unmoved is None or differ(ignored, unmoved))) or (
                sentinel == -100 and results(sentinel, -99) is None
            ):
                return sentinel
    return None


class Coincidences:
    def __init__(self, probe: Probe, finder: SizeFinder, free: str | None) -> None:
        """`free` is the dtype that `float` stands for in the signature."""
        self._probe, self._finder, self._free = probe, finder, free
        self._parameters = probe.parameters
        self.variations: list[Json] = []
        self.not_varied: dict[str, str] = {}

    def signature(self, changed: Mapping[int, Parameter] | None = None, free: bool = True) -> str:
        parameters = [(changed or {}).get(k, p) for k, p in enumerate(self._parameters)]
        clauses = [p.text(free and p.dtype == self._free) for p in parameters]
        return ", ".join(filter(None, clauses + [size.clause() for size in self._finder.sizes]))

    def _add(self, what: str, changed: Mapping[int, Parameter], **fields: bool) -> None:
        signature = self.signature(changed, not fields.get("rare"))
        self.variations.append({"what": what, "hold": _HOLD, "signature": signature, **fields})

    def _accepts(self, k: int) -> Callable[[Array], bool]:
        return lambda x: self._probe.results_with(k, x) is not None

    def break_values(self, even_beyond_chance: bool) -> None:
        floats = {k: p for k, p in enumerate(self._parameters) if p.is_float}
        wider = {}
        for k, p in floats.items():
            if (
                p.bounds
                and not p.stays_positive
                and (even_beyond_chance or not values.is_beyond_chance(p.data))
            ):
                if (bounds := values.wider_bounds(p, self._accepts(k))) != p.bounds:
                    wider[k] = dataclasses.replace(p, bounds=bounds)
                else:
                    self.not_varied[f"the range of {p.name}"] = "the function takes no wider one"
        # Ordered floats beside unordered ones are probably times or knots, and keep their order. If
        # all are ordered, the example was probably made with linspace.
        if all(
            p.structure in ("ascending", "descending") for p in floats.values() if p.data.size > 1
        ):
            for k, p in floats.items():
                if p.structure and self._accepts(k)(np.roll(p.data, 1, -1)):
                    wider[k] = dataclasses.replace(wider.get(k, p), structure="")
        if wider:
            names = " or ".join(p.name for p in wider.values())
            what = f"{names} with other signs, magnitudes or order than in the example"
            self._add(what, wider, of_values=True)

    def break_masks(self) -> None:
        for k, p in enumerate(self._parameters):
            is_full = p.bounds == (1, 1) or (p.bounds == (0, 0) and p.dtype == "bool")
            if is_full and not p.is_float and not p.upper_size and p.data.shape[-1] > 1:
                filler, x = 1 - p.data.flat[0], p.data.copy()
                x[..., -1] = filler
                if self._accepts(k)(x):
                    clause = "with 1" * int(filler)
                    padded = dataclasses.replace(
                        p, bounds=None, structure="right_padded", clause=clause
                    )
                    self._add(f"padding in {p.name}", {k: padded})

    def break_labels(self, sentinels: Mapping[int, int]) -> None:
        for k, sentinel in sentinels.items():
            if (p := self._parameters[k]).structure != "ignoring" and not p.packed:
                ignoring = dataclasses.replace(p, structure="ignoring", clause=str(sentinel))
                self._add(f"the ignored label {sentinel} in {p.name}", {k: ignoring})

    def break_ids(self, table_lengths: Collection[int]) -> None:
        """Adds a variation in which ids reach the last row of their table, as an example's seldom
        do. The other cases keep the example's narrower range, in which ids repeat."""
        for k, p in enumerate(self._parameters):
            if p.is_float or p.dtype == "bool" or p.upper_size or p.packed or not p.bounds:
                continue
            low, high = p.bounds
            if high <= 1:  # Zeros and ones are more likely a mask.
                continue
            longer = sorted(n for n in table_lengths if n > high + 1)
            ends = (n for n in longer[:_MOST_TRIES] if self._is_the_last_id(k, high, n - 1))
            if length := next(ends, 0):
                wider = dataclasses.replace(p, bounds=(low, length - 1))
                self._add(f"{p.name} above {high:.0f}", {k: wider})

    def _is_the_last_id(self, k: int, largest: float, last: int) -> bool:
        x = self._probe.example[k]
        before, at, after = (
            self._probe.results_with(k, np.where(x == largest, last + step, x))
            for step in (-1, 0, 1)
        )
        return differ(before, at) and not differ(at, after)

    def break_dtypes(self, candidates: Collection[str]) -> None:
        floats = [k for k, p in enumerate(self._parameters) if p.is_float and not p.is_complex]
        if len({self._parameters[k].dtype for k in floats}) != 1 or len(floats) < 2:
            return
        for k in floats[0], floats[-1]:
            p = self._parameters[k]
            for dtype in (each for each in candidates if each != p.dtype):
                if self._probe.results(self._probe.example, how=How((k, dtype))) is not None:
                    what = f"{p.name} in {dtype}, beside other arguments in {p.dtype}"
                    changed = {k: dataclasses.replace(p, dtype=dtype)}
                    self._add(what, changed, rare=True, weights_follow=False)
                    break
            else:
                self.not_varied[f"the dtype of {p.name} alone"] = "the function refuses another"

    def break_shapes(self, fixed: Collection[Axis], broadcasts: bool) -> None:
        for kind in self._grown(fixed), self._split(), self._broadcast() if broadcasts else ():
            for what, sizes in itertools.islice(kind, _MOST_OF_A_KIND):
                changed = {k: copy.copy(self._parameters[k]) for k, _ in sizes}
                for k, p in changed.items():
                    names = (sizes.get((k, axis), name) for axis, name in enumerate(p.sizes))
                    p.sizes = list(filter(None, names))
                self._add(what, changed)

    def _named(self, axes: Collection[Axis]) -> str:
        return " and ".join(f"axis {i} of {self._parameters[k].name}" for k, i in sorted(axes))

    def _fresh(self) -> str:
        taken = {size.name for size in self._finder.sizes}
        return next(name for name in map("e{}".format, itertools.count(1)) if name not in taken)

    def _grown(self, fixed: Collection[Axis]) -> Iterator[tuple[str, dict[Axis, str]]]:
        finder, parameters = self._finder, self._parameters
        ones = frozenset(
            (k, axis)
            for k, p in enumerate(parameters)
            for axis, name in enumerate(p.sizes)
            if name == "1" and (k, axis) not in fixed
        )
        left = set(ones)
        for axes in itertools.islice([ones, *finder.subsets(ones)] if ones else (), _MOST_TRIES):
            if axes <= left and finder.can_grow(axes, 2) and finder.can_grow(axes, 1):
                left -= axes
                yield f"{self._named(axes)} longer than 1", dict.fromkeys(axes, self._fresh())
        # It may broadcast in the example, and then only the other operands' length fits.
        for (k, axis), size in itertools.product(sorted(left), finder.sizes):
            place = axis - parameters[k].data.ndim
            if any(j != k and i - parameters[j].data.ndim == place for j, i in size.axes):
                if finder.results({(k, axis): finder.length_of(size)}) is not None:
                    left.discard((k, axis))
                    yield f"{self._named([(k, axis)])} longer than 1", {(k, axis): size.name}
        if left:
            self.not_varied[self._named(left)] = "the function takes no length but 1"

    def _split(self) -> Iterator[tuple[str, dict[Axis, str]]]:
        bounds = {p.upper_size.removesuffix("-1") for p in self._parameters}
        for size in self._finder.sizes:
            # A mask and what it pads keep one shape, whatever the function lets pass.
            is_padded = any("padded" in self._parameters[k].structure for k, _ in size.axes)
            if (
                size.step == 1
                and size.name not in bounds
                and not is_padded
                and self._finder.length_of(size) > 1
            ):
                tried = itertools.islice(self._finder.subsets(size.axes), _MOST_TRIES)
                yield from itertools.islice(filter(None, (self._apart(size, x) for x in tried)), 1)

    def _apart(self, size: Size, part: Axes) -> tuple[str, dict[Axis, str]] | None:
        """A kernel that never reads the end of a longer operand reads past a shorter one."""
        finder, length = self._finder, self._finder.length_of(size)
        sides = part, size.axes - part
        longer = [x for x in sides if finder.results(dict.fromkeys(x, length + 1)) is not None]
        if not longer or not all(finder.can_grow(axes, length) for axes in longer):
            return None
        name = self._fresh() if len(longer) == 2 else f"{size.name}+{self._fresh()}"
        relation = "of another length" if len(longer) == 2 else "longer"
        what = f"{self._named(longer[0])} {relation} than {self._named(size.axes - longer[0])}"
        return what, dict.fromkeys(longer[0], name)

    def _broadcast(self) -> Iterator[tuple[str, dict[Axis, str]]]:
        sizes = self._finder.sizes
        shared = {a for size in sizes for a in size.axes if any(k != a[0] for k, _ in size.axes)}
        data = self._finder.samples({})
        for k, p in enumerate(self._parameters):
            axes = sorted(a for a in shared if a[0] == k and p.is_float and not p.structure)
            found = {
                (k, axis): f"#{p.sizes[axis]}"
                for _, axis in axes
                if self._broadcasts(data, k, data[k].take([0], axis))
            }
            if found:
                yield f"{p.name} to broadcast", found
            if (k, 0) in found and p.data.ndim > 1 and self._broadcasts(data, k, data[k][0]):
                yield f"{p.name} to broadcast, without its first axis", {(k, 0): ""}

    def _broadcasts(self, data: list[Array], k: int, x: Array) -> bool:
        """Whether `x` gives what its expanded form gives. If not, the function takes it only by
        accident."""
        short = self._probe.results(replaced(data, k, x))
        full = short and self._probe.results(replaced(data, k, np.broadcast_to(x, data[k].shape)))
        return bool(short and full) and all(
            a.shape == b.shape and np.allclose(a, b, 1e-2, 1e-4)
            for a, b in zip(short or (), full or ())
        )
