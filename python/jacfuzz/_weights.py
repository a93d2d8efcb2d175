"""Which of a module's weights become inputs of its cases."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ._arguments import Described, describe, dtype_of, fits_a_case
from .frameworks.adapter import Framework, Tensor
from .frameworks.module import Module

PREFIX = "self."
_MOST_ELEMENTS = 1_000_000
_MOST_WEIGHTS = 900


class ChosenWeights:
    """`stand_ins` are the reference and the surrogate, which have to take the same weights."""

    def __init__(
        self, framework: Framework, module: Module, stand_ins: Sequence[Module], wanted: bool
    ) -> None:
        self._framework = framework
        own = module.weights()
        reasons = module.left_out()
        # For each stand-in, its name for each of the module's weights.
        self._names = {id(other): _matched(own, other.weights()) for other in stand_ins}
        elements = 0
        for count, name in enumerate(sorted(own, key=lambda name: math.prod(own[name].shape))):
            elements += math.prod(own[name].shape) * (1 + ("complex" in framework.dtype(own[name])))
            if not wanted:
                reasons[name] = "weights=False"
            elif not all(self._names.values()):
                reasons[name] = "the reference or surrogate is no module with the same weights"
            elif not fits_a_case(framework, own[name]) or framework.is_sparse(own[name]):
                reasons[name] = "a case cannot hold its dtype or layout"
            elif elements > _MOST_ELEMENTS or count >= _MOST_WEIGHTS:
                reasons[name] = (
                    f"smaller ones fill the limit of {_MOST_WEIGHTS} weights "
                    f"or {_MOST_ELEMENTS:,} elements"
                )
        self.tensors = {PREFIX + name: w for name, w in own.items() if name not in reasons}
        self.dtypes = {name: dtype_of(framework, w) for name, w in self.tensors.items()}
        self.left_out = {f"weight {PREFIX}{name}": why for name, why in reasons.items()}

    def described(self) -> list[Described]:
        inputs = (describe(self._framework, name, w) for name, w in self.tensors.items())
        return [
            Described({**fields, "layout": "contiguous", "weight": True}, data)
            for fields, data in inputs
        ]

    def names_in(self, module: Module, names: Sequence[str]) -> list[str]:
        """What the module or a stand-in calls the weights of a case."""
        own = [name.removeprefix(PREFIX) for name in names]
        renamed = self._names.get(id(module), {})
        return [renamed.get(name, name) for name in own]


def _matched(own: Mapping[str, Tensor], other: Mapping[str, Tensor]) -> dict[str, str]:
    """By name or else in order. Empty unless the shapes agree."""
    names = dict(zip(own, own if own.keys() == other.keys() else other))
    alike = len(own) == len(other) and all(own[a].shape == other[b].shape for a, b in names.items())
    return names if alike else {}
