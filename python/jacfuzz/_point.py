"""The cases that check a function at one point."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, Optional, Union

import numpy as np

from ._arguments import Arguments, Described, describe
from ._cases import FLOATS, Json
from ._obligations import is_waived, unknown_patterns
from ._user import UserFunction
from ._weights import PREFIX

Vmap = Union[bool, int, Sequence[Optional[int]], Mapping[str, int], None]

# With more float arguments than this, they are not also tried one at a time.
_MAX_SINGLED_OUT = 6
_MOST_ELEMENTS_TO_VARY = 200_000
MOST_ELEMENTS = 2_000_000


def case_of(inputs: Sequence[Described], settings: Json) -> Json:
    names = [tensor.fields["name"] for tensor in inputs]
    return {
        "format": 1,
        "inputs": [tensor.to_json() for tensor in inputs],
        "program": [{"out": "out", "op": "call", "args": names}],
        "wrt": [x.fields["name"] for x in inputs if x.fields["dtype"] in FLOATS],
        **settings,
    }


def without_weights(case: Json) -> Json:
    inputs = [tensor for tensor in case["inputs"] if not tensor.get("weight")]
    names = [tensor["name"] for tensor in inputs]
    step = {**case["program"][0], "args": [x for x in case["program"][0]["args"] if x in names]}
    return {**case, "inputs": inputs, "program": [step], "wrt": []}


def cases_at(user: UserFunction, template: Arguments, settings: Json, vmap: Vmap) -> list[Json]:
    """The case itself, and then the other ways to run it that can take another code path."""
    elements = sum(math.prod(slot.tensor.shape) for slot in template.slots)
    if elements > MOST_ELEMENTS:
        raise ValueError(
            f"the arguments have {elements:,} elements, over the limit of {MOST_ELEMENTS:,}"
        )
    given = [describe(user.framework, slot.name, slot.tensor) for slot in template.slots]
    weights = user.weights.described()
    case = case_of([*given, *weights], settings)
    if unknown := unknown_patterns(template, user.weights, user.options.ignore):
        raise ValueError(f"ignore: {unknown[0]!r} matches no argument and no weight")
    ignored = {slot.name for slot in template.slots if is_waived(slot, user.options.ignore)}
    wrt = case["wrt"] = [name for name in case["wrt"] if name not in ignored]
    if user.framework.parts.rules:
        wrt = case["wrt"] = [name for name in wrt if name == given[0].fields["name"]]
    if not wrt:
        raise ValueError(
            "no argument or weight is a float tensor, so there is nothing to differentiate"
        )
    # Under vmap the weights are constants, as they must be for TensorFlow's variables.
    unmapped = [name for name in wrt if not name.startswith(PREFIX)] or wrt
    if vmap is not None and not isinstance(vmap, bool):
        case.update(vmap=_axes(vmap, template), wrt=unmapped)

    cases = [case]
    if 1 < len(case["wrt"]) <= _MAX_SINGLED_OUT and elements <= _MOST_ELEMENTS_TO_VARY:
        cases += [{"wrt": [name]} for name in case["wrt"]]
    for variation in user.choices.asked_for():
        cases.append({**case, "program": [{**case["program"][0], "attrs": variation["attrs"]}]})
    if vmap is True:
        # The second row differs from the first, or a rule that mixes rows up would pass.
        mapped = {x.fields["name"]: 0 for x in given if x.fields.get("set") != "sparse"}
        batch = [
            Described(fields, np.stack([data, np.flip(data)]) if fields["name"] in mapped else data)
            for fields, data in given
        ]
        cases.append({**case_of([*batch, *weights], settings), "vmap": mapped, "wrt": unmapped})
        cases.append({"batched_seeds": True})
    return cases


def _axes(vmap: Any, template: Arguments) -> Json:
    slots = template.slots
    if isinstance(vmap, Mapping):
        axes = dict(vmap)
    elif not isinstance(vmap, Sequence):
        axes = {slot.name: vmap for slot in slots if len(slot.tensor.shape) > 0}
    elif len(vmap) != len(template.args):
        raise ValueError(f"vmap has {len(vmap)} axes for {len(template.args)} arguments")
    else:
        axes = {slot.name: vmap[slot.argument] for slot in slots if isinstance(slot.argument, int)}
    # A case has a further axis for the two parts of a complex number.
    longer = {slot.name for slot in slots if "complex" in template.framework.dtype(slot.tensor)}
    return {
        name: operator.index(axis) - (axis < 0 and name in longer)
        for name, axis in axes.items()
        if axis is not None
    }
