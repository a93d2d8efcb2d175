"""Finds the objects that a function refers to, such as the model behind a lambda."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Iterator
from typing import Any

from . import _tree
from ._identity import content_of

_DEPTH = 4
# Their functions wrap the user's, and what else they refer to is not the user's.
_LIBRARIES = ("jacfuzz", "torch", "functools", "contextlib")


def reached_by(f: Any, wanted: Callable[[Any], bool]) -> dict[str, Any]:
    """The wanted objects in its closure, defaults and globals, and in those of the functions that
    it names. Each goes by the name under which it is found."""
    found: dict[str, Any] = {}
    seen: dict[int, Any] = {}  # It keeps bound methods alive, so that no id is used again.
    pending: list[tuple[str, Any, frozenset[str]]] = [("f", f, frozenset())]
    for _ in range(_DEPTH + 1):
        level, pending = pending, []
        for name, value, names in level:
            if id(value) in seen:
                continue
            seen[id(value)] = value
            if wanted(value):
                found[name if name not in found else f"{name}_{len(found)}"] = value
            else:
                pending += _referred_to(name, value, names)
    return found


def _referred_to(
    name: str, value: Any, names: frozenset[str]
) -> Iterator[tuple[str, Any, frozenset[str]]]:
    """`names` are those in the code that has led here. Only such attributes can be read by it."""
    children: dict[str, Any] = {}
    if isinstance(value, functools.partial):
        children = {name: value.func, **{f"arg{k}": x for k, x in enumerate(value.args)}}
        children.update(value.keywords)
    elif isinstance(value, types.MethodType):
        names = _names_in(getattr(value.__func__, "__code__", None))
        children = {name: value.__self__, "method": value.__func__}
    elif isinstance(value, types.FunctionType):
        children, names = _variables_of(inspect.unwrap(value))
    elif items := _tree.children(value):
        children = {f"{name}_{key}".replace(".", "_"): item for key, item in items}
    elif not isinstance(value, (type, types.ModuleType)):
        if callable(value) and inspect.isfunction(call := type(value).__call__):
            names |= _names_in(call.__code__)
        attributes = getattr(value, "__dict__", {})
        children = {key: attributes[key] for key in sorted(names) if key in attributes}
    return ((key, child, names) for key, child in children.items())


def _variables_of(f: Any) -> tuple[dict[str, Any], frozenset[str]]:
    if not isinstance(f, types.FunctionType):
        return {"f": f}, frozenset()
    if f.__globals__.get("__name__", "").partition(".")[0] in _LIBRARIES:
        return {}, frozenset()
    code, names = f.__code__, _names_in(f.__code__)
    parameters = code.co_varnames[: code.co_argcount]
    variables = {name: f.__globals__[name] for name in sorted(names) if name in f.__globals__}
    variables.update(zip(reversed(parameters), reversed(f.__defaults__ or ())))
    variables.update(f.__kwdefaults__ or {})
    variables.update(zip(code.co_freevars, map(content_of, f.__closure__ or ())))
    return variables, names


def _names_in(code: Any) -> frozenset[str]:
    if not isinstance(code, types.CodeType):
        return frozenset()
    return frozenset(code.co_names).union(*map(_names_in, code.co_consts))
