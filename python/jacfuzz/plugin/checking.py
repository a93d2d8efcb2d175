"""Fuzzes a function from its recorded calls."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from typing import Any

import numpy as np

from .. import _options, _run, _settings, frameworks
from .._api import located
from .._arguments import Arguments
from .._cases import FLOATS, Json, case_dtype
from .._results import Result, inferred_text
from .._search import Search, example_of
from .._user import Options, UserFunction
from ..protocol.bound import results_of
from .recorder import Function, Recorded

# A suite has many functions, so each call gets fewer cases than a test of its own would.
_RUNS = 250
_SECONDS = 20


def outcome_of(name: str, function: Function) -> Json:
    """Plain data, which a worker of xdist can send."""
    results: list[Result] = []
    why_not = function.why_not
    calls = list(function.calls.values())
    calls = [call for call in calls if call.constants is not None] or calls
    for recorded in calls:
        try:
            results.append(_fuzz(name, function.framework, recorded, len(calls)))
        except Exception as error:
            why_not = " ".join(str(error).split())
            continue
        if errors := results[-1].errors:
            text = f"{errors[0]}\n\n{inferred_text(results[-1].signature)}"
            called = f"\nThe example is from {recorded.test}." if recorded.test else ""
            return {
                "name": name,
                "status": "ERROR",
                "line": errors[0].verdict,
                "text": text + called,
            }
    if not results:
        return {"name": name, "status": "not checked", "line": why_not}
    status = "accepted" if any(result.accepted for result in results) else "ok"
    return {"name": name, "status": status, "line": _what_was_checked(results, len(calls))}


def _what_was_checked(results: list[Result], calls: int) -> str:
    def all_of(key: str) -> list[Any]:
        return list(dict.fromkeys(item for result in results for item in result.checked[key]))

    passed = [
        *all_of("modes"),
        *(f"order {k}" for k in all_of("orders") if k > 1),
        *all_of("dtypes"),
    ]
    parts = [f"{sum(r.verdicts.get('ok', 0) for r in results)} cases passed", ", ".join(passed)]
    if left := [
        what for what in all_of("left_out") if what not in passed and " in some" not in what
    ]:
        parts.append(f"left out: {', '.join(left)}")
    if len(results) < calls:
        parts.append(f"{calls - len(results)} of {calls} recorded calls were not decided")
    if count := sum(len(result.warnings) for result in results):
        parts.append(f"{count} warning{'s' * (count > 1)}")
    return "; ".join(filter(None, parts))


def _fuzz(name: str, framework_name: str, recorded: Recorded, calls: int) -> Result:
    call, settings = recorded.call, _settings.current
    framework = frameworks.load(framework_name)
    template = example_of(call.f, framework, call.args, call.kwargs, None)
    assert template is not None
    user = UserFunction(call.f, framework, template, Options(), name)
    limits = (
        _options.limits(None, settings.seconds / calls)
        if settings.seconds
        else {"runs": _RUNS, "seconds": _SECONDS}
    )
    job = {**limits, "seed": settings.seed, "order": call.order, "fail_fast": True}
    if recorded.constants is None:
        constants = _without_a_gradient(user, template)
    else:
        constants = {slot.name for slot in template.slots if id(slot.tensor) in recorded.constants}
    search = Search(user, job, None, constants, saved_as=name)
    return search.run(_options.timeout(framework, framework.can_fork()), located)


def _without_a_gradient(user: UserFunction, template: Arguments) -> Collection[str]:
    """A rule owes none for a mask or a target, and only a test that differentiates can tell."""
    framework = user.framework
    floats = [s for s in template.slots if case_dtype(framework.dtype(s.tensor)) in FLOATS]

    def f(tensors: list[Any]) -> list[Any]:
        given = {slot.name: framework.argument(x, "contiguous") for slot, x in zip(floats, tensors)}
        args, kwargs = template.with_values([given.get(s.name, s.tensor) for s in template.slots])
        results = results_of(framework, user.module.bound(None, {})(*args, **kwargs))
        return [y for y in results if "float" in framework.dtype(y)]

    wide = any(framework.dtype(slot.tensor) == "float64" for slot in floats)
    with contextlib.suppress(Exception), _run.set_up(user), framework.precision(wide):
        results, pullback = framework.vjp(f, [framework.copy(s.tensor) for s in floats], False)
        random = np.random.default_rng(0)
        seeds = [
            framework.tensor(np.asarray(random.normal(size=y.shape)), framework.dtype(y))
            for y in results
        ]
        gradients = zip(floats, pullback(seeds))
        return {s.name for s, g in gradients if g is None or not framework.numbers(g).any()}
    return ()
