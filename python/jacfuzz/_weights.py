"""Which of a module's weights become inputs of its cases."""

from __future__ import annotations

import fnmatch
import math
from collections.abc import Iterable, Mapping, Sequence

from ._arguments import Described, describe, dtype_of, fits_a_case
from ._fold import SUFFIX, Folded
from .frameworks.adapter import Framework, Tensor
from .frameworks.module import Module

PREFIX = "self."
_MOST_WEIGHTS = 900
# Larger weights are folded, so that all together have about as many elements as this.
_MOST_ELEMENTS = 50_000


def matches(names: Iterable[str], patterns: Iterable[str]) -> bool:
    return any(x == p or fnmatch.fnmatchcase(x, p) for x in names for p in patterns)


class ChosenWeights:
    """`stand_ins` are the reference and the surrogate, which have to take the same weights."""

    def __init__(
        self,
        framework: Framework,
        module: Module,
        stand_ins: Sequence[Module],
        ignore: Sequence[str],
    ) -> None:
        self._framework = framework
        self.own = own = module.weights()
        reasons = module.left_out()
        # For each stand-in, its name for each of the module's weights.
        self._names = {id(other): _matched(own, other.weights()) for other in stand_ins}
        self.all_names = [each for name in [*own, *reasons] for each in (name, PREFIX + name)]
        self.tensors: dict[str, Tensor] = {}
        self.unmatched: list[str] = []  # A stand-in lacks these.
        self.unmet: dict[str, str] = {}
        for name, weight in own.items():
            waiver = f'; to leave it out, pass ignore=["{name}"]'
            if matches([name, PREFIX + name], ignore):
                reasons[name] = "it is waived"
            elif not all(self._names.values()):
                self.unmatched.append(name)
            elif not fits_a_case(framework, weight) or framework.parts.algebra.is_sparse(weight):
                self.unmet[f"the weight {name}"] = "a case cannot hold its dtype or layout" + waiver
            elif len(self.tensors) == _MOST_WEIGHTS:
                self.unmet[f"the weight {name}"] = f"a run takes {_MOST_WEIGHTS} weights{waiver}"
            else:
                self.tensors[PREFIX + name] = weight
        self.dtypes = {name: dtype_of(framework, w) for name, w in self.tensors.items()}
        self.left_out = {f"weight {PREFIX}{name}": why for name, why in reasons.items()}
        self._folds: dict[str, Folded] = {}

    def described(self) -> list[Described]:
        sizes = [math.prod(w.shape) for w in self.tensors.values()]
        most = _MOST_ELEMENTS
        while sum(min(size, most) for size in sizes) > _MOST_ELEMENTS:
            most //= 2
        inputs = []
        for (name, w), size in zip(self.tensors.items(), sizes):
            folds = size > most and "float" in self._framework.dtype(w)
            fields, data = (
                (
                    {"name": name + SUFFIX, "dtype": self.dtypes[name]},
                    self._fold(name).numbers(most),
                )
                if folds
                else describe(self._framework, name, w)
            )
            inputs.append(Described({**fields, "layout": "contiguous", "weight": True}, data))
        return inputs

    def for_module(self, module: Module, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The weights that a case's inputs make, by the names of the module or a stand-in."""
        weights = {}
        for label, x in inputs.items():
            name = label.removesuffix(SUFFIX)
            own, plain = self.tensors[name], name.removeprefix(PREFIX)
            x = x if label == name else self._fold(name).unfolded(x)
            renamed = self._names.get(id(module), {}).get(plain, plain)
            weights[renamed] = self._framework.parts.process.moved(x, own)
        return weights

    def _fold(self, name: str) -> Folded:
        if name not in self._folds:
            self._folds[name] = Folded(self._framework, self.tensors[name])
        return self._folds[name]


def _matched(own: Mapping[str, Tensor], other: Mapping[str, Tensor]) -> dict[str, str]:
    """By identity, by name or else in order. Empty unless the shapes agree."""
    by_id = {id(weight): name for name, weight in other.items()}
    if all(id(weight) in by_id for weight in own.values()):
        return {name: by_id[id(weight)] for name, weight in own.items()}
    names = dict(zip(own, own if own.keys() == other.keys() else other))
    alike = len(own) == len(other) and all(own[a].shape == other[b].shape for a, b in names.items())
    return names if alike else {}
