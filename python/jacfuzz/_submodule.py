"""Finds where a model's gradient first goes wrong: the innermost submodule that fails alone, on
what it was given in a failing case. Of several, that is the one nearest the output."""

from __future__ import annotations

import contextlib
import enum
import inspect
import sys
from types import FrameType
from typing import Any, NamedTuple

from . import _run, _tree
from ._arguments import Arguments, adopted
from ._cases import Json
from ._point import cases_at
from ._results import Report
from ._user import Options, UserFunction
from .protocol.bound import BoundCase

_CALLS = ("__call__", "_call_impl")


class _Call(NamedTuple):
    path: str
    part: Any
    args: list[Any]
    kwargs: dict[str, Any]


def find_submodule(user: UserFunction, case: Json, found: Report) -> str | None:
    if case.get("vmap") or user.surrogate or not user.module.has_parts:
        return None
    # The finding stands whatever happens to a part.
    with contextlib.suppress(Exception), _run.set_up(user):
        bound = BoundCase(user.framework, case, user)
        with user.framework.parts.precision.allowing(bound.has_64_bits):
            for call in reversed(_calls_of_parts(user, case, bound)):
                with contextlib.suppress(ValueError, TypeError):  # It has nothing to differentiate.
                    if path := _failing_path(user, call, case, found):
                        return path
    return None


def _failing_path(whole: UserFunction, call: _Call, case: Json, found: Report) -> str | None:
    """A part that decides nothing can still hold one that fails."""
    framework = whole.framework

    def is_an_object(x: Any) -> bool:
        is_data = framework.is_tensor(x) or _tree.children(x) or isinstance(x, enum.Enum)
        return hasattr(x, "__dict__") and not (is_data or callable(x))

    # An argument such as a key-value cache changes with each call, and a submodule often runs
    # without it.
    given: Any = [call.args, call.kwargs]
    if (without := _tree.mapped(given, is_an_object, lambda x: None)) is not given:
        with contextlib.suppress(Exception):
            call.part(*without[0], **without[1])
            given = without
    template = Arguments(call.part, framework, *adopted(call.part, framework, *given))
    user = UserFunction(call.part, framework, template, Options(whole.options.modes))
    settings = {"order": found.order, "tolerance": case.get("tolerance", {})}
    own = cases_at(user, template, settings, None)[0]
    job = {"kind": "verdict", "case": own, "conventions": "convention" in found.to_dict()}
    if _run.run(user, {**job, "screens_only": True})["verdict"] == "ok":
        return None
    inputs = [{**x, "data": x["base64"]} for x in own["inputs"]]
    if inner := find_submodule(user, {**own, "inputs": inputs}, found):
        return f"{call.path}.{inner}"
    outcome = _run.run(user, job)
    return call.path if outcome["verdict"] == found.verdict and outcome["is_steady"] else None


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
