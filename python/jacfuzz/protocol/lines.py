"""Messages as lines of JSON."""

from __future__ import annotations

import json

from .._cases import Json, pack
from .bulk import write_numbers

_encode, _encode_with_files = (
    json.JSONEncoder(separators=(",", ":"), check_circular=False, default=write).encode
    for write in (pack, write_numbers)
)
_decode = json.JSONDecoder().raw_decode


def line(message: Json) -> bytes:
    return _encode(message).encode() + b"\n"


def answer_line(answer: Json) -> bytes:
    """It may name files, which last until bulk.release_files."""
    return _encode_with_files(answer).encode() + b"\n"


def parse(text: bytes) -> Json:
    message: Json = _decode(text.decode())[0]
    return message
