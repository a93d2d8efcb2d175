"""The signature that an example call stands for."""

from __future__ import annotations

import enum
import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from .. import _run, _tree
from .._arguments import Arguments
from .._cases import Json
from .._choices import AUTOCAST, defaults_of
from .._point import MOST_ELEMENTS
from .._user import UserFunction
from .._watchdog import HANG_SECONDS, Hung
from ..protocol.isolate import in_a_child
from . import integers, values
from .annotations import annotations_of, axis_names
from .coincidences import Coincidences, sentinel_of
from .parameter import Parameter
from .probe import How, Probe, differ, parameters_of
from .sizes import Axis, Size, SizeFinder

_SIZE_NAMES = "nmkpqrstuvw"
_LARGEST_AXIS_NUMBER = 3  # An integer argument above this may be a length, and not an axis.


class Probing(enum.Enum):
    """How the function is tried on other arguments. Odd shapes and indices may crash a kernel, and
    a GPU does not recover from an assert."""

    IN_A_CHILD = enum.auto()  # With anything, in a forked child if there can be one.
    CAREFULLY = enum.auto()  # With no index that might not fit, and no size that a weight has.
    NOT_AT_ALL = enum.auto()
    AS_A_BATCH = enum.auto()  # The first axis counts samples, and only masks and labels are tried.


def hold_what_cannot_be_drawn(template: Arguments, listed: int | None) -> None:
    """A signature or a case that has `listed` too few tensors leaves the offsets out."""
    lengths = {int(n) for slot in template.slots for n in slot.tensor.shape}
    offsets = []
    for slot, p in zip(template.slots, parameters_of(template)):
        if why := values.why_it_is_held(p, bool(template.requires_gradient(slot))):
            template.hold(slot, why)
        elif template.framework.parts.rules and slot.argument != 0 and values.are_signs(p):
            template.hold(slot)  # A derivative may rely on their squares being 1.
        elif not p.is_float and integers.are_offsets(p.data, lengths):
            offsets.append(slot)
    for slot in offsets if listed is not None and listed < len(template.slots) else ():
        template.hold(slot)


class Example(NamedTuple):
    user: UserFunction
    template: Arguments
    # The names of the tensors that are not differentiated. None leaves that to the example.
    constants: Collection[str] | None = None

    def lets_weights_follow(self, signature: str) -> bool:
        """Whether the weights are to take the dtype of each case."""
        states_a_float = re.search(r":\s*(b?f\d\d|c64|c128)\s*\[", signature)
        dtypes = set(self.user.weights.dtypes.values())
        has_floats = any(p.is_float for p in parameters_of(self.template))
        return (
            self._has_one_float_dtype()
            and not states_a_float
            and (has_floats or dtypes <= {"f32", "f64"})
        )

    def _has_one_float_dtype(self) -> bool:
        dtypes = {p.dtype for p in parameters_of(self.template) if p.is_float}
        return len(dtypes.union(self.user.weights.dtypes.values())) == 1

    def infer(self, dtypes_are_named: bool, probing: Probing, explores: bool) -> Json:
        """The `signature`, its `variations`, and what is `not_varied`. If `explores` is false, the
        only variation is of signs that the example may have by chance. Raises ValueError if the
        example itself does not work."""
        user = self.user
        with _run.set_up(user) as watchdog:
            try:
                probe = watchdog.guard(Probe, user)
            except (Exception, Hung) as error:
                cause = f"{type(error).__name__}: {error}"
                raise ValueError(f"{user.name} fails on the example: {cause}") from error
            user.choose_weights()  # It may have made them only now.

            if probing is Probing.AS_A_BATCH:
                return dict(watchdog.guard(self._infer_a_batch, probe))

            def infer(how: Probing) -> Json:
                return self._infer(probe, dtypes_are_named, how, explores)

            if probing is Probing.IN_A_CHILD and user.framework.parts.process.can_fork():
                found = in_a_child(user.framework, lambda: infer(probing), HANG_SECONDS)
                if not found and explores:  # The call that has crashed may be a variation.
                    explores = False
                    found = in_a_child(user.framework, lambda: infer(probing), HANG_SECONDS)
                return found or infer(Probing.NOT_AT_ALL)
            if probing is Probing.IN_A_CHILD and user.framework.parts.process.asserts_on_device:
                probing = Probing.CAREFULLY
            try:
                return dict(watchdog.guard(infer, probing))
            except Hung:
                return infer(Probing.NOT_AT_ALL)

    def _infer(
        self, probe: Probe, dtypes_are_named: bool, probing: Probing, explores: bool
    ) -> Json:
        parameters, careful = probe.parameters, probing is not Probing.IN_A_CHILD
        self._describe_floats(probe, probing is Probing.NOT_AT_ALL)
        sentinels = self._describe_integers(probe, careful, explores)
        of_weights = {
            int(n) for weight in self.user.module.weights().values() for n in weight.shape
        }
        finder = SizeFinder(probe, careful, of_weights)
        finder.heeds_the_backward_pass = not explores
        if probing is not Probing.NOT_AT_ALL:
            finder.find(
                self._annotated(), self._fixed_lengths() | (of_weights if careful else set())
            )
        elif sum(p.data.size for p in parameters) > MOST_ELEMENTS // 2:
            finder.name_the_long_axes()
        self._name_sizes(finder, parameters)
        for k, p in enumerate(parameters):
            if p.is_float or p.bounds is None:
                continue
            low, high = p.bounds
            # In a sequence of tokens, 0 may be reserved, as it is for the blank of CTC.
            is_a_sequence = any(
                q.data.shape == p.data.shape[:-1] != () and not q.is_float for q in parameters
            )
            if p.packed:
                p.upper_size = next((s.name for s in finder.sizes if p.packed in s.axes), "")
            elif p.dtype == "bool" or (low == high == 1 and p.data.ndim > 1):
                continue
            elif not careful and (indexed := finder.size_indexed_by(k)):
                least = min(low, int(is_a_sequence or p.structure == "padded"))
                p.bounds, p.upper_size = (least, high), f"{indexed.name}-1"
            elif counted := [size for size in finder.sizes if size.length == high and low > 0]:
                p.bounds, p.upper_size = (1, high), counted[0].name
            if p.structure == "unique" and not p.upper_size:
                p.upper_size = f"{p.sizes[0]}-1"

        floats = Counter(p.dtype for p in parameters if p.is_float)
        free = floats.most_common(1)[0][0] if floats and dtypes_are_named else None
        if not dtypes_are_named and self._has_one_float_dtype() and floats.keys() & {"f32", "f64"}:
            [own] = floats
            other = "f64" if own == "f32" else "f32"
            works = probe.results(probe.example, other) is not None
            free = (
                own
                if works and own not in self.user.framework.parts.precision.unavailable_dtypes()
                else None
            )
        # A model that is given only integers may refuse another dtype for its weights.
        follows = bool(floats) or all(
            probe.results(probe.example, x) is not None for x in ("f32", "f64")
        )
        found = Coincidences(probe, finder, free)
        if probing is not Probing.NOT_AT_ALL:
            found.break_values(explores)
        if explores and probing is not Probing.NOT_AT_ALL:
            found.break_masks()
            found.break_labels(sentinels)
            self._vary_precision(probe, found, dtypes_are_named)
        if explores and not careful and self.user.framework.parts.process.checks_indices:
            weights = self.user.module.weights().values()
            found.break_ids({int(x.shape[0]) for x in weights if len(x.shape) == 2})
        if explores and not careful:
            annotated = {axis for axis, name in self._annotated().items() if name}
            # NumPy broadcasts an objective's data by itself, which its author never meant to allow.
            found.break_shapes(annotated, broadcasts=not self.user.framework.parts.rules)
        elif explores:
            found.not_varied["the shapes' coincidences"] = "a wrong shape could crash the process"
        return {
            "signature": found.signature(),
            "variations": found.variations,
            "not_varied": found.not_varied,
            "weights_follow": follows or dtypes_are_named,
        }

    def _infer_a_batch(self, probe: Probe) -> Json:
        parameters = probe.parameters
        careful = self.user.framework.parts.process.asserts_on_device
        self._describe_floats(probe, careful)
        sentinels = self._describe_integers(probe, careful, explores=True)
        finder = SizeFinder(probe, careful, set())
        finder.sizes.append(Size(frozenset((k, 0) for k in range(len(parameters))), 1))
        self._name_sizes(finder, parameters)
        for p in parameters:
            # A micro-batch is a batch too, so nothing can hold across the samples.
            if p.data.ndim == 1 and p.structure != "ignoring":
                p.structure = p.clause = ""
        found = Coincidences(probe, finder, None)
        found.break_masks()
        # A classifier has one label for each sample, and rightly counts its samples.
        found.break_labels({k: x for k, x in sentinels.items() if parameters[k].data.ndim > 1})
        fields = {"variations": found.variations, "not_varied": {}, "weights_follow": False}
        return {"signature": found.signature(), **fields}

    def _vary_precision(self, probe: Probe, found: Coincidences, dtypes_are_named: bool) -> None:
        """Not if the user has named the dtypes, or has a reference for one of them."""
        user = self.user
        if dtypes_are_named or user.stand_ins():
            return
        unavailable = user.framework.parts.precision.unavailable_dtypes()
        found.break_dtypes([x for x in ("f32", "f64", "bf16") if x not in unavailable])
        mixed = "autocast" not in user.options.ignore and probe.results(
            probe.example, how=How(autocast=True)
        )
        if mixed and differ(mixed, probe.results(probe.example)):
            hold, attrs = 'pass ignore=["autocast"]', {AUTOCAST: "bf16"}
            found.variations.append(
                {"what": "autocast to bf16", "hold": hold, "attrs": attrs, "rare": True}
            )

    def _describe_integers(self, probe: Probe, careful: bool, explores: bool) -> dict[int, int]:
        """Gives the sentinels that the function ignores, by the parameters' positions."""
        named = {**defaults_of(self.user.f, self.template), **self.template.kwargs}
        options = {name: x for name, x in named.items() if type(x) is int}
        sentinels = {
            k: sentinel
            for k, p in enumerate(probe.parameters)
            if explores and not careful and p.dtype[0] == "i" and p.data.max(initial=0) > 1
            if (sentinel := sentinel_of(probe, k, options)) is not None
        }
        present = {k: x for k, x in sentinels.items() if (probe.example[k] == x).any()}
        args = self.template.with_values([None] * len(self.template.slots))
        numbers = {n for _, n in _tree.leaves(args, lambda value: type(value) is int)}
        integers.describe(
            probe.parameters,
            numbers,
            present,
            lambda k, x: careful or probe.results_with(k, x) is not None,
        )
        return sentinels

    def _describe_floats(self, probe: Probe, careful: bool) -> None:
        slots = self.template.slots
        wanted = [bool(self.template.requires_gradient(slot)) for slot in slots]
        if self.constants is not None:
            wanted = [slot.name not in self.constants for slot in slots]
        # A hand-written derivative is with respect to the first argument alone.
        if is_hand_written := bool(self.user.framework.parts.rules):
            wanted = [k == 0 for k in range(len(slots))]
        for k, p in enumerate(probe.parameters):
            if p.is_float:
                p.fixed = any(wanted) and not wanted[k]
                # A formula that is written by hand may rely on a positive width or threshold.
                is_a_setting = is_hand_written and k > 0 and p.data.ndim == 0
                p.stays_positive = is_a_setting and p.data.item().real > 0
                values.describe_floats(
                    p,
                    lambda x, k=k: not careful and probe.results_with(k, x) is not None,  # type: ignore[misc]
                    may_be_a_mask=not wanted[k] and sum(q.is_float for q in probe.parameters) > 1,
                    is_a_guess=is_hand_written and k == 0,
                )

    def _annotated(self) -> dict[Axis, str]:
        annotations, template = annotations_of(self.user.f), self.template
        return {
            (k, axis): name
            for k, slot in enumerate(template.slots)
            if slot.name == template.parameter_of(slot.argument) and slot.name in annotations
            for axis, name in enumerate(axis_names(annotations[slot.name], len(slot.tensor.shape)))
        }

    def _fixed_lengths(self) -> set[int]:
        """The lengths that must not vary, since a constant argument may state them."""
        template, framework = self.template, self.template.framework
        args = template.with_values([None] * len(template.slots))
        numbers = [n for _, n in _tree.leaves(args, lambda value: type(value) is int)]
        for _, held in _tree.leaves(args, framework.is_tensor):
            if framework.dtype(held).startswith("int"):
                numbers.append(int(framework.numbers(held).max(initial=0)))
        return {n for n in numbers if n > _LARGEST_AXIS_NUMBER}

    @staticmethod
    def _name_sizes(finder: SizeFinder, parameters: Sequence[Parameter]) -> None:
        finder.sizes.sort(key=lambda size: min(size.axes))
        taken = {size.name for size in finder.sizes}
        numbered = (f"n{count}" for count in itertools.count(2))
        names = (name for name in itertools.chain(_SIZE_NAMES, numbered) if name not in taken)
        used = set()
        for size in finder.sizes:
            size.name = size.name if size.name and size.name not in used else next(names)
            used.add(size.name)
            for k, axis in size.axes:
                parameters[k].sizes[axis] = size.name
