"""The work of a call, counted in ops and in the elements that they compute."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

# These do far more than read and write their tensors.
_PRODUCT = re.compile(r"mm\b|matmul|dot_general|cdist|linalg|cholesky|svd|eig")


class Work(NamedTuple):
    ops: float = 0
    elements: float = 0
    recompiled: int = 0  # The loops and branches that each eager call compiles again.


def work_of(op: str, shapes: Sequence[Sequence[int]]) -> float:
    """`shapes` are those of its operands and results."""
    elements = sum(map(math.prod, shapes))
    if "attention" in op and len(shapes[0]) > 1:  # Its scores are no operand.
        return math.prod(shapes[0][:-1]) * shapes[0][-2] * 4.0
    if re.match("conv(?!ert)", op):
        return math.prod(shapes[-1]) * (1 + math.prod(shapes[1][1:]) / 8)
    sides = [min(shape[-2:]) for shape in shapes if len(shape) > 1]
    return elements * (1 + max(sides, default=0) / 64 if _PRODUCT.search(op.lower()) else 1.0)
