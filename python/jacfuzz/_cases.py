"""A case's dtypes, and its numbers as they come through the pipe."""

from __future__ import annotations

import binascii
from typing import Any

import numpy as np
from numpy.typing import NDArray

MODES = ("reverse", "forward")
FLOATS = ("f16", "bf16", "f32", "f64")
# What every framework calls the dtypes of a case.
DTYPE_NAMES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "i8": "int8",
    "u8": "uint8",
    "i32": "int32",
    "i64": "int64",
    "bool": "bool",
}

Json = dict[str, Any]
Doubles = NDArray[np.float64]

_CASE_DTYPES = {long: short for short, long in DTYPE_NAMES.items()}


def pack(numbers: Doubles) -> str:
    return binascii.b2a_base64(numbers.tobytes(), newline=False).decode()


def numbers_in(field: Any) -> Doubles:
    """A message has numbers as base64 or in a file, or as they are if it never left the process."""
    if isinstance(field, str):
        return np.frombuffer(binascii.a2b_base64(field), "<f8")
    numbers: Doubles = np.fromfile(field["file"], "<f8") if isinstance(field, dict) else field
    return numbers


def case_dtype(name: str) -> str | None:
    """The dtype that stands for a framework's in a case. None if a case cannot hold it."""
    return _CASE_DTYPES.get(name) or ("i64" if name.startswith(("int", "uint")) else None)


def tensor_data(tensor: Json) -> Doubles:
    """The numbers of an input of a bound case, in its shape."""
    return numbers_in(tensor["data"]).reshape(tensor["shape"])
