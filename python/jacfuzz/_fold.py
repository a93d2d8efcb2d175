"""A tensor that is too large for a case, as a function of a few numbers.

Each number moves a whole slice of the tensor, every element with a sign of its own. So an error in
the gradient of any element shows in the gradient of one of those numbers.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _tree
from ._cases import Doubles
from .frameworks.adapter import Framework, Tensor

SUFFIX = " (folded)"  # Of the input's name.
_LARGEST_RESULT = 100_000


def _with_signs(framework: Framework, x: Tensor, shape: Sequence[int], axis: int) -> Tensor:
    lengths = [n if k == axis else 1 for k, n in enumerate(shape)]
    signs = np.random.default_rng(axis).choice([-1.0, 1.0], lengths)
    return x * framework.tensor(signs, framework.dtype(x))


class Folded:
    def __init__(self, framework: Framework, tensor: Tensor) -> None:
        self._framework, self._own = framework, framework.parts.memory.copy(tensor)
        corner = framework.numbers(tensor[tuple(slice(32) for _ in tensor.shape)])
        sizes = np.abs(corner[np.isfinite(corner) & (corner != 0)])
        # As large as the elements, so that they round alike, and exact in any dtype.
        self._centre = 2.0 ** round(math.log2(np.median(sizes))) if sizes.size else 0.5

    def numbers(self, most: int) -> Doubles:
        """Those that give the tensor as it is. The longest axes are folded first."""
        shape = list(self._own.shape)
        while math.prod(shape) > most:
            shape[shape.index(max(shape))] = 1
        return np.full(shape, self._centre)

    def unfolded(self, numbers: Tensor) -> Tensor:
        framework, shape = self._framework, tuple(self._own.shape)
        change = numbers - self._centre
        for axis, length in enumerate(numbers.shape):
            if length != shape[axis]:
                change = _with_signs(framework, change, shape, axis)
        own = framework.parts.process.moved(self._own)
        return framework.parts.algebra.cast(own, framework.dtype(numbers)) + change


def folded_results(framework: Framework, results: Any) -> Any:
    """Sums each large float result over its last axes, with random signs."""

    def folded(y: Tensor) -> Tensor:
        shape, axes = tuple(y.shape), 0
        while (
            "float" in framework.dtype(y)
            and math.prod(shape[: len(shape) - axes]) > _LARGEST_RESULT
        ):
            axes += 1
            y = _with_signs(framework, y, shape, len(shape) - axes)
        return framework.parts.algebra.sum_last(y, axes) if axes else y

    return _tree.mapped(results, framework.is_tensor, folded)
