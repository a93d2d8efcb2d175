"""A case's inputs as Python source."""

from __future__ import annotations

import keyword
import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._cases import DTYPE_NAMES, FLOATS, Json, tensor_data
from .adapter import Framework


class Code(str):
    """Source that stands for itself inside a literal."""

    def __repr__(self) -> str:
        return str(self)


class Names:
    """Gives out identifiers. No other text of a case ever stands unquoted in source."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = {*keyword.kwlist, "__debug__", "float", "torch", "jax", "jnp", "tf", "np"}
        self._taken.update(("mx", "mlx"))
        self._taken.update(reserved)

    def fresh(self, wish: str) -> str:
        stem = re.sub(r"\W+", "_", wish, flags=re.ASCII)[:120].strip("_")
        name = stem = stem if stem.isidentifier() else f"x{stem}"
        count = 1
        while name in self._taken:
            count += 1
            name = f"{stem}{count}"
        self._taken.add(name)
        return name


def number(x: float) -> str:
    return repr(x) if math.isfinite(x) else f'float("{x}")'


def _nested(data: Any, dtype: str) -> str:
    if isinstance(data, list):
        return f"[{', '.join(_nested(item, dtype) for item in data)}]"
    if dtype not in FLOATS:
        return repr(bool(data) if dtype == "bool" else int(data))
    # NumPy prints the fewest digits that give the same f32 again.
    return number(data if dtype == "f64" else float(str(np.float32(data))))


def literal(framework: Framework, tensor: Json) -> str:
    """An expression for an input of a bound case."""
    data = _nested(tensor_data(tensor).tolist(), tensor["dtype"])
    spelling, shape = framework.parts.spelling, tuple(tensor["shape"])
    template = spelling.empty if 0 in shape else spelling.literal
    dtype = spelling.bool if tensor["dtype"] == "bool" else DTYPE_NAMES[tensor["dtype"]]
    code = template.format(data=data, dtype=dtype, shape=shape)
    return framework.parts.memory.laid_out(
        code, tensor["shape"], tensor.get("layout", "contiguous")
    )
