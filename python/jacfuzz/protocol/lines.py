"""Messages as lines of JSON."""

from __future__ import annotations

import json

from .._cases import Json

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_decode = json.JSONDecoder().raw_decode


def line(message: Json) -> bytes:
    return _encode(message).encode() + b"\n"


def parse(text: bytes) -> Json:
    message: Json = _decode(text.decode())[0]
    return message
