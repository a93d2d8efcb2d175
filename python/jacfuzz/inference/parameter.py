"""One tensor of a signature that is being worked out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import Described
from .._cases import FLOATS

Array = NDArray[Any]

MATRICES = ("rotation", "pose", "definite", "symmetric", "lower", "upper")


@dataclass
class Parameter:
    name: str
    dtype: str
    data: Array  # The example's; complex where that is.
    sizes: list[str] = field(default_factory=list)
    bounds: tuple[float, float] | None = None
    upper_size: str = ""  # Stands for the upper bound.
    structure: str = ""
    fixed: bool = False
    stays_positive: bool = False  # Whatever else the function takes.
    clause: str = ""  # What follows the structure, such as "with 0 under mask".
    filler: float = 0  # Of a padding mask.
    packed: tuple[int, int] | None = None  # The axis that it cuts into segments.

    @staticmethod
    def of(tensor: Described) -> Parameter:
        fields, data = tensor
        if fields.get("complex"):
            data = data[..., 0] + 1j * data[..., 1]
        sizes = list(map(str, data.shape))
        return Parameter(
            fields["name"], fields["dtype"], data, sizes, structure=fields.get("set", "")
        )

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOATS

    @property
    def is_complex(self) -> bool:
        return bool(np.iscomplexobj(self.data))

    def text(self, any_float: bool) -> str:
        kind = "float" if any_float else self.dtype
        if self.is_complex:
            kind = {"float": "complex", "f32": "c64", "f64": "c128"}[kind]
        words = [f"{self.name}: {kind}[{' '.join(self.sizes)}]"]
        if self.bounds:
            low, high = (f"{x:.6g}" if self.is_float else str(int(x)) for x in self.bounds)
            words.append(f"in {low}..{self.upper_size or high}")
        return " ".join(filter(None, [*words, self.structure, self.clause, "fixed" * self.fixed]))

    def sample(self, shape: Sequence[int], random: np.random.Generator, total: int = 0) -> Array:
        """Plain values of its kind. Integers are the least that the example has. Segments share
        the `total` evenly."""
        if self.packed:
            ends = np.linspace(0, total, shape[0] + (self.structure != "offsets")).round()
            return np.diff(ends) if self.structure == "adding_up" else ends[: shape[0]]
        if self.structure.endswith("_padded") or (self.dtype == "bool" and not self.bounds):
            return np.full(shape, 1.0 - self.filler)
        if not self.is_float:
            least = self.bounds[0] if self.bounds else 0
            counting = np.arange(np.prod(shape, dtype=int)).reshape(shape)
            return np.asarray(least + counting * (self.structure == "unique"), float)
        if self.structure in MATRICES:
            return np.asarray(np.broadcast_to(np.eye(shape[-1]), shape))
        x: Array = random.normal(size=shape)
        if self.bounds or self.structure == "simplex":
            x = random.uniform(0.2, 0.8, shape)
        if self.is_complex:
            x = x + 1j * random.normal(size=shape)
        if self.structure in ("unit", "simplex"):
            x = x / np.linalg.norm(x, 1 if self.structure == "simplex" else 2, -1, True)
        if self.structure in ("ascending", "descending"):
            x = np.sort(x)[..., :: 1 if self.structure == "ascending" else -1]
        return np.asarray(x)
