"""Which arguments and weights a run has to check. The C++ core counts whether it has."""

from __future__ import annotations

from collections.abc import Sequence

from ._arguments import Arguments, Slot
from ._weights import ChosenWeights, matches


def is_waived(slot: Slot, ignore: Sequence[str]) -> bool:
    return matches(slot.aliases, ignore)


def unknown_patterns(
    template: Arguments | None, weights: ChosenWeights, ignore: Sequence[str]
) -> list[str]:
    """Those of `ignore` that match no weight, and no tensor of the example."""
    slots = [*template.slots, *template.unfit] if template else []
    names = [*weights.all_names, *(name for slot in slots for name in slot.aliases)]
    return [pattern for pattern in ignore if not matches(names, [pattern])]


def unmet(
    template: Arguments | None,
    weights: ChosenWeights,
    ignore: Sequence[str],
    has_a_surrogate: bool,
    misses_weights: bool,
) -> dict[str, str]:
    """The obligations that no case can meet, each with its cause and its waiver."""
    found = dict(weights.unmet)
    for slot in template.unfit if template else ():
        if not is_waived(slot, ignore):
            waiver = f'to leave it out, pass ignore=["{slot.name}"]'
            found[f"the input {slot.name}"] = f"a case cannot hold its dtype or layout; {waiver}"
    waiver = "; to leave weights out, pass weights=False"
    if weights.unmatched and has_a_surrogate:
        why = "the surrogate does not take the same weights"
        found[f"the weight {weights.unmatched[0]}"] = why + waiver
    if misses_weights:
        why = "it is in no variable or module that the function names, so pass it as an argument"
        found["a trained tensor that the function uses"] = why + waiver
    return found
