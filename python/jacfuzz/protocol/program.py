"""The jacfuzz program, and its library, which does a caller's jobs in this process."""

from __future__ import annotations

import ctypes
import functools
import json
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .._cases import Doubles, Json
from .lines import line

_LIBRARY = "libjacfuzz_jobs.so"
_FOLDERS = (
    Path(__file__).resolve().parents[1] / "bin",
    Path(__file__).resolve().parents[3] / "build",
)


def _first_of(places: list[Path]) -> Path:
    for place in places:
        if place.is_file():
            return place.resolve()
    raise FileNotFoundError(
        f"{places[0]} is missing; install jacfuzz with pip, or run scripts/build in the checkout"
    )


def find_program() -> Path:
    named = os.environ.get("JACFUZZ_BIN")
    return _first_of([Path(named)] if named else [folder / "jacfuzz" for folder in _FOLDERS])


@functools.cache
def _library() -> ctypes.CDLL:
    folders = find_program().parent, *_FOLDERS
    library = ctypes.CDLL(str(_first_of([folder / _LIBRARY for folder in folders])))
    library.jacfuzz_open.restype = ctypes.c_void_p
    library.jacfuzz_next.restype = ctypes.c_size_t
    return library


def run(hello: Json, answer: Callable[[Json], Json | None]) -> Json:
    """The outcome of the job that `hello` names. Raises ValueError if the job is at fault, and
    RuntimeError if jacfuzz is."""
    library = _library()
    job = ctypes.c_void_p(library.jacfuzz_open(line(hello)))
    try:
        outcome = _serve(functools.partial(library.jacfuzz_next, job), answer)
    finally:
        library.jacfuzz_close(job)
    if "error" in outcome:
        raise (RuntimeError if outcome.get("internal") else ValueError)(outcome["error"])
    return outcome


def _serve(resume: Callable[..., int], answer: Callable[[Json], Json | None]) -> Json:
    """Numbers lie in a buffer beside each message, whose JSON has only their positions."""
    sent: list[bytes] = []
    count = 0

    def with_numbers(fields: Json) -> Json:
        if "data at" in fields:
            first, last = fields.pop("data at")
            fields["data"] = received[first:last]
        return fields

    def positions_of(numbers: Doubles) -> tuple[int, int]:
        nonlocal count
        sent.append(numbers.tobytes())
        count += numbers.size
        return count - numbers.size, count

    decode = json.JSONDecoder(object_hook=with_numbers).raw_decode
    encode = json.JSONEncoder(check_circular=False, default=positions_of).encode
    address = ctypes.c_void_p()
    where, reply = ctypes.byref(address), None
    while True:
        text, reply = encode(reply).encode(), None
        numbers, size, count = b"".join(sent), count, 0
        sent.clear()
        message = ctypes.string_at(address, resume(text, numbers, size, where))
        end = message.index(0)
        received = np.frombuffer(message, np.float64, -1, end // 8 * 8 + 8)
        for text in message[:end].splitlines():
            request: Json = decode(text.decode())[0]
            if request["request"] == "done":
                return request
            reply = answer(request)
