"""Names a user's function, in reports and in fingerprints."""

from __future__ import annotations

import functools
import hashlib
import re
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_MAX_DEPTH = 5
_MOST_CHILDREN = 64
# The attributes that say what a callable object does. Keras numbers its names as it goes.
_SETTING = re.compile(r"_modules|_layers|__wrapped__|(?!name$|training$|built$|seed$)[a-z]\w*")


def name_of(f: Any) -> str:
    owner = getattr(f, "__self__", None)
    named = owner if isinstance(owner, type) else f  # Function.apply goes by its class.
    return str(getattr(named, "__name__", type(f).__name__))


def identity_of(f: Any) -> str:
    """Empty if the name tells the function apart. Otherwise a digest of its code and of what it
    holds, which does not change when the function moves within its file."""
    if name_of(f) != "<lambda>" and not isinstance(f, functools.partial):
        return ""
    return _digest(_parts(f, _MAX_DEPTH))


def origin_of(f: Any) -> str:
    """Tells apart what has one name: by where it is defined, by what it holds, and a module by its
    layers. Baselines may have been stored without this, so it is no part of the identity."""
    return _digest(_origins(f, 2 * _MAX_DEPTH))


def _digest(parts: Iterator[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def _origins(value: Any, depth: int) -> Iterator[str]:
    if value is None or isinstance(value, (bool, int, float, str)):
        yield repr(value)
        return
    named = value if hasattr(value, "__qualname__") else type(value)
    # A file has one name, whether it is imported from here or there, or run.
    home = getattr(sys.modules.get(getattr(named, "__module__", "")), "__file__", None) or ""
    yield f"{Path(home).stem}.{named.__qualname__}"
    if isinstance(value, (types.FunctionType, types.MethodType, type, functools.partial)):
        children = _children(value)
    elif isinstance(value, (tuple, list, dict)):
        children = list(value.values() if isinstance(value, dict) else value)[:_MOST_CHILDREN]
    else:
        attributes = getattr(value, "__dict__", {}) if callable(value) else {}
        children = [x for key, x in attributes.items() if _SETTING.fullmatch(key)]
    for child in children if depth > 0 else ():
        yield from _origins(
            child, depth - 1 - (not isinstance(value, dict) and not callable(value))
        )


def _parts(value: Any, depth: int) -> Iterator[str]:
    if value is None or isinstance(value, (bool, int, float, str, bytes)):
        yield repr(value)
        return
    yield str(getattr(value, "__qualname__", type(value).__qualname__))
    for child in _children(value) if depth else ():
        yield from _parts(child, depth - 1)


def _children(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, types.CodeType):
        return [value.co_code, " ".join(value.co_names), *value.co_consts]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *sorted(value.keywords.items(), key=lambda item: item[0])]
    if isinstance(value, types.MethodType):
        return [value.__self__]
    if isinstance(value, type) and "<locals>" in value.__qualname__:
        members = (getattr(member, "__func__", member) for member in vars(value).values())
        return [member for member in members if isinstance(member, types.FunctionType)]
    if not isinstance(value, types.FunctionType):
        return []
    held = [*(value.__defaults__ or ()), *map(_content_of, value.__closure__ or ())]
    # A function with a name may be edited, and stay the same function.
    return [value.__code__, *held] if value.__name__ == "<lambda>" else held


def _content_of(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # It is not assigned yet.
        return None
