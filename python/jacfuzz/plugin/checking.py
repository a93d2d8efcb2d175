"""Checks one recorded call: at its own arguments, and perhaps around them."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from .. import _options, _settings, _tree, frameworks
from .._api import located
from .._cases import Json
from .._results import Result, Unchecked, inferred_text
from .._search import Search, example_of
from .._user import Options, UserFunction
from ..frameworks.adapter import Framework
from ..frameworks.recording import Call, Traced
from ..inference.example import Probing
from . import intent
from .recorder import Recorded
from .script import script_for
from .state import restored

# A suite has many functions, so each call gets fewer cases and less work than a test of its own.
_DECIDED_CASES = 150
_MOST_WORK = 8
# For a tensor whose values were not recorded: the first that the function takes.
_RANGES = ((-2.0, 2.0), (0.1, 3.0), (0.1, 0.9), (1.1, 3.0))


def outcome_of(recorded: Recorded, fuzzes: bool, options: Mapping[str, Any]) -> Json:
    """Plain data, which a worker of xdist can send. `options` are the user's for the function."""
    outcome: Json = {"name": recorded.name, "test": recorded.test, "status": "not checked"}
    if recorded.call is None:
        return {**outcome, "line": recorded.why_not}
    try:
        with restored(recorded.state):
            outcome.update(_Check(recorded, recorded.call, options).outcome(fuzzes))
    except Exception as cause:
        outcome["line"] = " ".join(str(cause).partition("\nThe signature was")[0].split())
        verdicts = cause.verdicts.keys() if isinstance(cause, Unchecked) else set()
        is_outside = verdicts == {"out_of_domain"} and cause.__cause__ is None
        if is_outside or _has_no_finite_tensor(recorded.call, frameworks.load(recorded.framework)):
            outcome.update(status="out of domain", line="it is only called outside its domain")
    return outcome


def _has_no_finite_tensor(call: Call, framework: Framework) -> bool:
    with contextlib.suppress(Exception):  # Some tensors have no numbers to show.
        tensors = (x for _, x in _tree.leaves([call.args, call.kwargs], framework.is_tensor))
        floats = [framework.numbers(x) for x in tensors if "float" in framework.dtype(x)]
        return bool(floats) and not any(np.isfinite(x).all() for x in floats)
    return False


class _Check:
    def __init__(self, recorded: Recorded, call: Call, options: Mapping[str, Any]) -> None:
        self._recorded, self._call = recorded, call
        self._options = {**(call.options or {}), **options}
        self._framework = frameworks.load(recorded.framework)
        self._ignore = list(_options.patterns(self._options.get("ignore", ())))
        self._constants: Collection[str] = ()
        self._bounds = _RANGES[0]
        if list(_tree.leaves([call.args, call.kwargs], Traced.__instancecheck__)):
            works = (bounds for bounds in _RANGES if intent.is_finite(self._user(bounds)))
            self._bounds = next(works, self._bounds)
        if recorded.constants is None:
            self._constants = intent.without_a_gradient(self._user(self._bounds))

    def _user(self, bounds: tuple[float, float]) -> UserFunction:
        framework, call, random = self._framework, self._call, np.random.default_rng(0)
        constants = set(self._recorded.constants or ())

        def made_up(x: Traced) -> Any:
            numbers = random.uniform(*bounds, x.shape) * ("int" not in x.dtype)
            with framework.parts.precision.allowing(x.dtype.endswith("64")):
                tensor = framework.tensor(np.asarray(numbers), x.dtype)
            constants.update([id(tensor)] * (id(x) in constants))
            return tensor

        args, kwargs = _tree.mapped([call.args, call.kwargs], Traced.__instancecheck__, made_up)
        template: Any = example_of(call.f, framework, args, kwargs, tensors=0)
        if self._recorded.constants is not None:
            self._constants = {slot.name for slot in template.slots if id(slot.tensor) in constants}
        # A rule may rely on what a constant is, such as a symmetric filter or a table of cosines.
        floats = [slot for slot in template.slots if "float" in framework.dtype(slot.tensor)]
        held = [slot for slot in floats if slot.name in self._constants]
        for slot in held if len(held) < len(floats) else ():
            template.hold(slot)
        modes = _options.modes_of(self._options.get("modes"))
        options = Options(modes, weights=False, ignore=self._ignore)
        return UserFunction(call.f, framework, template, options, self._recorded.name)

    def outcome(self, fuzzes: bool) -> Json:
        result = self._search(fuzzes)
        if result.errors and result.errors[0].verdict == "wrong_gradient":
            user = self._user(self._bounds)
            if steps := intent.arguments_with_steps(user, self._constants):
                self._ignore += steps
                others = intent.floats_of(user).keys() - {*steps, *self._constants}
                if not others or (result := self._search(fuzzes)):
                    line = f"it is a step function of {', '.join(steps)} with its own gradient"
                    return {"status": "surrogate", "line": line}
        if result and result.accepted:
            return {
                "status": "accepted",
                "line": f"the baseline has its {result.accepted[0].verdict}",
            }
        if result:
            counts = {"passed": result.verdicts.get("ok", 0), "warnings": len(result.warnings)}
            return {"status": "ok", "checked": result.checked, **counts}
        error, text = result.errors[0], inferred_text(result.signature)
        if self._recorded.constants is None and "NotImplementedError" in error.summary:
            return {"status": "no derivative", "line": "its backward pass is not implemented"}
        parts = [str(error).partition("\n\n")[0], script_for(self._call, error), text]
        return {"status": "ERROR", "line": error.verdict, "text": parts}

    def _search(self, fuzzes: bool) -> Result:
        """Only the call itself is an obligation, since the test has made no other."""
        settings, options = _settings.current, self._options
        job: Json = {"seed": settings.seed, "fail_fast": True, "decided": _DECIDED_CASES}
        job["order"] = _options.whole("order", options.get("order", 1), 1, 3)
        job["tolerance"] = _options.tolerance(options.get("rtol", 0), options.get("atol", 0))
        job["modes"] = _options.modes_of(options.get("modes", "reverse"))

        def run(limits: Json, probing: Probing) -> Result:
            user, name = self._user(self._bounds), self._recorded.name
            search = Search(user, {**job, **limits}, None, self._constants, name, probing)
            return search.run(False, located)

        try:
            if fuzzes and not options.get("only_the_call"):
                limits = _options.limits(None, settings.seconds) or {"most_work": _MOST_WORK}
                return run(limits, Probing.CAREFULLY)
        except ValueError as error:
            if isinstance(error, Unchecked) and error.verdicts.keys() == {"inconclusive"}:
                raise  # The call itself was among those cases.
        return run({"most_work": 0}, Probing.NOT_AT_ALL)
