"""Numbers in messages: as base64 or, if they are many, as a file in memory."""

from __future__ import annotations

import collections
import ctypes
import os
import threading

import numpy as np

from .._cases import Doubles, Json, numbers_in, pack

_FEWEST_IN_A_FILE = 4096
_LIBC = ctypes.CDLL(None)  # Some builds of Python lack os.memfd_create.
_CLOSE_ON_EXEC = 1
# The program reads an answer's files before it asks again, and an answer may have many.
_shared = threading.local()


def read_matrix(matrix: Json) -> Doubles:
    numbers = numbers_in(matrix.get("data", matrix))
    return numbers.reshape(matrix["rows"], numbers.size // matrix["rows"])


def write_numbers(numbers: Doubles) -> str | Json:
    if numbers.size < _FEWEST_IN_A_FILE:
        return pack(numbers)
    file = open(_LIBC.memfd_create(b"jacfuzz", _CLOSE_ON_EXEC), "wb")
    vars(_shared).setdefault("files", collections.deque()).append(file)
    file.write(np.ascontiguousarray(numbers).data)
    file.flush()
    return {"file": f"/proc/{os.getpid()}/fd/{file.fileno()}"}


def release_files() -> None:
    """Of the last answer."""
    files = vars(_shared).get("files")
    while files:
        files.pop().close()
