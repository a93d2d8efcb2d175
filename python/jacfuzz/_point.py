"""The cases that check a function at one point."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, Optional, Union

import numpy as np

from ._cases import FLOATS, Doubles, Json, case_dtype, pack
from ._user import UserFunction

Vmap = Union[bool, int, Sequence[Optional[int]], Mapping[str, int], None]

# With more float arguments than this, they are not also tried one at a time.
_MAX_SINGLED_OUT = 6
_MOST_ELEMENTS_TO_VARY = 200_000
_MOST_ELEMENTS = 2_000_000


def cases_at(user: UserFunction, settings: Json, vmap: Vmap) -> list[Json]:
    """The case itself, and then the other ways to run it that can take another code path."""
    framework, found = user.framework, user.inputs()
    elements = sum(math.prod(tensor.shape) for _, _, tensor in found)
    if elements > _MOST_ELEMENTS:
        raise ValueError(
            f"the arguments have {elements:,} elements, over the limit of {_MOST_ELEMENTS:,}"
        )
    arrays = [framework.numbers(tensor) for _, _, tensor in found]
    inputs = [
        {
            "name": name,
            "dtype": case_dtype(framework.dtype(tensor)),
            **_shape_and_data(array),
            "layout": framework.layout(tensor),
        }
        for (_, name, tensor), array in zip(found, arrays)
    ]
    names = [tensor["name"] for tensor in inputs]
    wrt = [tensor["name"] for tensor in inputs if tensor["dtype"] in FLOATS]
    if not wrt:
        raise ValueError(
            "no argument is a dense float tensor, so there is nothing to differentiate"
        )
    program = [{"out": "out", "op": "call", "args": names}]
    case = {"format": 1, "inputs": inputs, "program": program, "wrt": wrt, **settings}
    if vmap is not None and not isinstance(vmap, bool):
        case["vmap"] = _axes(vmap, found, len(user.template or ()))

    cases = [case]
    if 1 < len(wrt) <= _MAX_SINGLED_OUT and elements <= _MOST_ELEMENTS_TO_VARY:
        cases += [{"wrt": [name]} for name in wrt]
    if vmap is True:
        # The second row differs from the first, or a rule that mixes rows up would pass.
        batch = [
            {**tensor, **_shape_and_data(np.stack([array, np.flip(array)]))}
            for tensor, array in zip(inputs, arrays)
        ]
        cases.append({**case, "inputs": batch, "vmap": dict.fromkeys(names, 0)})
        cases.append({"batched_seeds": True})
    return cases


def _shape_and_data(array: Doubles) -> Json:
    return {"shape": array.shape, "base64": pack(array)}


def _axes(vmap: Any, found: list[tuple[int, str, Any]], arity: int) -> Json:
    if isinstance(vmap, Mapping):
        return {name: operator.index(axis) for name, axis in vmap.items() if axis is not None}
    if not isinstance(vmap, Sequence):
        return {name: operator.index(vmap) for _, name, tensor in found if len(tensor.shape) > 0}
    if len(vmap) != arity:
        raise ValueError(f"vmap has {len(vmap)} axes for {arity} arguments")
    return {name: operator.index(vmap[i]) for i, name, _ in found if vmap[i] is not None}
