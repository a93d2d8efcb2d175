"""Makes the tensor that a function takes from the real numbers of a case's input.

That is done in the framework's own ops, so a complex derivative follows its convention, and only
derivatives along a set are left.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._cases import Doubles, Json, tensor_data
from ..frameworks.adapter import Framework, Tensor, Tensors

# So many of Newton's steps reach a rotation from this far off.
_STEPS_TO_A_ROTATION = 5
_FARTHEST_FROM_A_ROTATION = 0.3


class Role(NamedTuple):
    complex: bool = False
    set: str = "any"
    stored: bytes = b""  # The flat positions of a sparse tensor's entries.

    @staticmethod
    def of(tensor: Json) -> Role:
        kind = tensor.get("set", "any")
        stored = np.flatnonzero(tensor_data(tensor)).tobytes() if kind == "sparse" else b""
        return Role(tensor.get("complex", False), kind, stored)

    def argument(self, framework: Framework, x: Tensor) -> Tensor:
        if self.set == "sparse":
            return framework.parts.algebra.as_sparse(x, self._indices(x.shape))
        if self.set == "unit":
            x = x / framework.parts.algebra.sum_last(x * x, 1 + self.complex) ** 0.5
        elif self.set == "simplex":
            x = x / framework.parts.algebra.sum_last(x, 1)
        elif self.set == "symmetric":
            x = x / 2 + framework.parts.algebra.transposed(x) / 2
        elif self.set in ("lower", "upper"):
            kept = np.tri(x.shape[-1])
            x = x * framework.tensor(kept if self.set == "lower" else kept.T, framework.dtype(x))
        elif self.set == "rotation":
            x = _as_a_rotation(framework, x)
        elif self.set == "pose":
            turn, shift, corner = (
                framework.tensor(m, framework.dtype(x)) for m in _masks(x.shape[-1])
            )
            x = _as_a_rotation(framework, x * turn + corner) + x * shift
        return framework.parts.algebra.as_complex(x) if self.complex else x

    def code(self, x: str, shape: Sequence[int]) -> str:
        """As `argument`, for a script. A point of any other set is passed as it is."""
        if self.set == "sparse":
            return f"as_sparse({x}, {self._indices(shape).tolist()})"
        return f"as_complex({x})" if self.complex else x

    def _indices(self, shape: Sequence[int]) -> Doubles:
        return np.array(np.unravel_index(np.frombuffer(self.stored, np.int64), tuple(shape)))

    def is_out_of_reach(self, x: Doubles) -> bool:
        """Whether `argument` would not reach the set from here."""
        if self.set in ("rotation", "pose") and x.size > 0:
            x = x[..., :-1, :-1] if self.set == "pose" else x
            gap = np.linalg.norm(x @ np.swapaxes(x, -1, -2) - np.eye(x.shape[-1]), axis=(-2, -1))
            return not (gap.max() < _FARTHEST_FROM_A_ROTATION and np.linalg.det(x).min() > 0)
        axes = (-2, -1) if self.complex else -1
        return self.set in ("unit", "simplex") and not np.abs(x).sum(axes).all()


def _as_a_rotation(framework: Framework, x: Tensor) -> Tensor:
    for _ in range(_STEPS_TO_A_ROTATION):
        x = x + (x - x @ framework.parts.algebra.transposed(x) @ x) / 2
    return x


def _masks(side: int) -> tuple[Doubles, Doubles, Doubles]:
    """Of a pose's rotation, its translation and its last element."""
    last = np.eye(side)[-1]
    return np.outer(1 - last, 1 - last), np.outer(1 - last, last), np.outer(last, last)


PLAIN = Role()
Roles = Sequence[Role]


def arguments(framework: Framework, roles: Roles, inputs: Sequence[Tensor]) -> Tensors:
    return [x if role == PLAIN else role.argument(framework, x) for role, x in zip(roles, inputs)]


def mirrored(framework: Framework, roles: Roles, inputs: Tensors) -> tuple[Tensors, Tensors]:
    """For inputs with negative probabilities: the point on the edge, and the mirror image.

    Twice the value at the first less that at the second carries a function on past the edge, with
    the slope that it has inside.
    """
    images = [
        x - 2 * x * framework.parts.algebra.cast(x < 0, framework.dtype(x))
        if role.set == "simplex"
        else x
        for role, x in zip(roles, inputs)
    ]
    return [x if x is image else (x + image) / 2 for x, image in zip(inputs, images)], images
