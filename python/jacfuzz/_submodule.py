"""Finds the innermost submodule that fails alone, on what it was given in a failing case."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from . import _run, _tree
from ._cases import Json
from ._results import Report
from ._user import UserFunction
from .protocol.bound import BoundCase

_MOST_CHECKS = 24  # At each depth.
_CALLS = ("__call__", "_call_impl")


class _Call(NamedTuple):
    path: str
    part: Any
    args: list[Any]
    kwargs: dict[str, Any]


def find_submodule(user: UserFunction, case: Json, check: Callable[..., Report]) -> str | None:
    """`check` names the failing submodule of a submodule in its turn."""
    if case.get("vmap") or user.surrogate or not user.module.has_parts:
        return None
    # The finding stands whatever happens to a part.
    with contextlib.suppress(Exception), _run.set_up(user):
        bound = BoundCase(user.framework, case, user)
        with user.framework.parts.precision.allowing(bound.has_64_bits):
            for path, part, args, kwargs in _calls_of_parts(user, case, bound)[:_MOST_CHECKS]:
                with contextlib.suppress(ValueError, TypeError):  # It has nothing to differentiate.
                    report = check(part, *args, kwargs=kwargs)
                    if report.severity == "error":
                        return ".".join(filter(None, [path, report.submodule]))
    return None


def _calls_of_parts(user: UserFunction, case: Json, bound: BoundCase) -> list[_Call]:
    """Those that the module makes itself. No hook is common to all kinds of module."""
    framework = user.framework
    args, kwargs, weights = user.arguments_of(case, bound.in_roles(bound.arguments()))
    f = user.module.standalone(user.own_dtype(case), weights)
    parts = {id(part): path for path, part in user.module.parts(f)}
    calls: list[_Call] = []
    inside: list[FrameType] = []

    def watch(frame: FrameType, event: str, value: Any) -> None:
        if event == "return" and inside == [frame]:
            inside.clear()
        if event != "call" or inside or frame.f_code.co_name not in _CALLS:
            return
        names, more, keywords, values = inspect.getargvalues(frame)
        count = frame.f_code.co_argcount
        given = [*(values[name] for name in names[:count]), *values.get(more or "", ())]
        named = {**{name: values[name] for name in names[count:]}, **values.get(keywords or "", {})}
        if given and id(given[0]) in parts:
            inside.append(frame)
            copies = _tree.mapped(
                [given[1:], named], framework.is_tensor, framework.parts.memory.copy
            )
            calls.append(_Call(parts[id(given[0])], given[0], *copies))

    profiler = sys.getprofile()
    with user.compilation.eagerly():
        sys.setprofile(watch)
        try:
            f(*args, **kwargs)
        finally:
            sys.setprofile(profiler)
    return calls
