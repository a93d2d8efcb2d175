"""A query that calls the outermost derivative in a particular way."""

from __future__ import annotations

import contextlib

import numpy as np

from .._cases import Doubles
from ..frameworks.adapter import Tensors
from .query import Query, Raised, theirs


class CallingConvention(Query):
    def rows(self, points: Doubles, count: int) -> list[Doubles]:
        convention = self.request["convention"]
        self.seed_layout = convention["seed_layout"]
        with self.framework.parts.memory.filling(convention["fill"]):
            if convention["twice"]:
                with contextlib.suppress(Raised):  # Its graph cannot be kept.
                    return [self._pull_back(points[0], twice=True)]
            if convention["twice"] or convention["drops_zero_seeds"]:
                return [self._pull_back(points[0], twice=False)]
            return super().rows(points, count)

    def _pull_back(self, point: Doubles, twice: bool) -> Doubles:
        framework, args = self.framework, self._point(point)

        def directions() -> Tensors:
            made = self._directions(self.levels[-1][1][0], values)
            drops = self.request["convention"]["drops_zero_seeds"]
            return [
                None if drops and not framework.numbers(direction).any() else direction
                for direction in made
            ]

        values, pullback, handed = self._record_with_inputs(args, twice)
        self.in_backward = True
        first = directions()
        # The forward pass may write to its arguments, as any op in place does.
        watched = {f"its input {tensor['name']}": x for tensor, x in zip(self.case.inputs, handed)}
        for k, direction in enumerate(first):
            watched["its cotangent" if len(first) == 1 else f"the cotangent of result {k}"] = (
                direction
            )
        before = {name: self._flat([x]) for name, x in watched.items() if x is not None}
        row = self._flat(self._filled(theirs(pullback, first), args))
        self.further_fields["overwritten"] = [
            name
            for name, numbers in before.items()
            if not np.array_equal(numbers, framework.numbers(watched[name]).ravel(), equal_nan=True)
        ]
        if twice:
            with contextlib.suppress(Raised):  # A function need not allow that.
                row = self._flat(self._filled(theirs(pullback, directions()), args))
        return row
