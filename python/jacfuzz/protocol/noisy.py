"""A query about a reference, with rounding noise."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._cases import FLOATS, Doubles
from ..frameworks.noise import Noise, perturbed_numbers
from .query import Query, theirs


class Noisy(Query):
    def _call(self, step: Callable[..., Any], point: Doubles, directions: list[Doubles]) -> Any:
        noise = Noise(**self.request["noise"])
        random = np.random.default_rng(noise.seed)
        point, *directions = (perturbed_numbers(noise, random, x) for x in (point, *directions))
        data = [
            perturbed_numbers(noise, random, x)
            if i not in self.case.wrt and tensor["dtype"] in FLOATS
            else x
            for i, (x, tensor) in enumerate(zip(self.data, self.case.inputs))
        ]
        results, peak = theirs(
            self.framework.parts.precision.with_noise,
            noise,
            *self._pure(step),
            point,
            directions,
            data,
        )
        self.further_fields["peak"] = peak
        return results
