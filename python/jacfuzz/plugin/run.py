"""A test run with --jacfuzz. A test's calls are checked after it, while its fixtures still live."""

from __future__ import annotations

import collections
import itertools
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from .._cases import Json
from .._weights import matches
from .checking import outcome_of
from .hooks import Hooks
from .recorder import Recorder
from .script import fails_alone

# The worst first. The first two fail the run.
_COLOURS = {
    "ERROR": "red",
    "not checked": "red",
    "accepted": "yellow",
    "surrogate": "yellow",
    "ok": "green",
    "no derivative": "yellow",
    "out of domain": "red",  # A test may pass NaN on purpose, but some call has to be checked.
    "ignored": "yellow",
}
_FAILURES = ("ERROR", "not checked")
_FUZZED_CALLS = 3  # Of each function. The others are checked at their own arguments.
_MOST_UNCHECKED_CALLS = 2
_LONGEST_LINE = 300
_NOTHING = "nothing to check, as no test called a custom derivative, gradcheck or check_grads"


class Run:
    def __init__(self, config: Any) -> None:
        self._config = config
        self.ignored: Sequence[str] = ()
        self.options: Sequence[tuple[str, Json]] = ()  # Each after a pattern for names.
        self._recorder = Recorder()
        self._hooks = Hooks(self._recorder.note_for)
        self._outcomes: dict[str, list[Json]] = collections.defaultdict(list)
        self._has_finished = False
        config.add_cleanup(self._hooks.remove)

    @staticmethod
    def _is_named(name: str, patterns: Sequence[str]) -> bool:
        return matches([name, name.partition(" in ")[0]], patterns)

    def _check_the_calls(self) -> None:
        self._recorder.is_paused = True
        try:
            for recorded in self._recorder.take():
                name, earlier = recorded.name, self._outcomes[recorded.name]
                if self._is_named(name, self.ignored):
                    outcome = {"name": name, "status": "ignored", "line": "by a setting"}
                elif _is_settled([each["status"] for each in earlier]):
                    continue
                else:
                    given = (x for pattern, x in self.options if self._is_named(name, [pattern]))
                    options = {key: value for each in given for key, value in each.items()}
                    outcome = outcome_of(recorded, len(earlier) < _FUZZED_CALLS, options)
                earlier.append(outcome)
        finally:
            self._recorder.is_paused = False

    @pytest.hookimpl(tryfirst=True)  # type: ignore[untyped-decorator]
    def pytest_runtest_teardown(self, item: Any) -> None:
        # The checks are no part of the time that pytest-timeout grants the test.
        getattr(self._config.hook, "pytest_timeout_cancel_timer", lambda item: None)(item=item)
        self._check_the_calls()

    @pytest.hookimpl(optionalhook=True)  # type: ignore[untyped-decorator]
    def pytest_testnodedown(self, node: Any, error: Any) -> None:
        died = {"name": f"worker {node.gateway.id}", "status": "not checked", "line": "it has died"}
        for outcome in getattr(node, "workeroutput", {}).get("jacfuzz", [died]):
            self._outcomes[outcome["name"]].append(outcome)

    @pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator]
    def pytest_runtestloop(self, session: Any) -> Iterator[None]:
        ending: Any = yield
        if self._config.option.collectonly or (ending.excinfo and not session.shouldfail):
            return
        self._check_the_calls()
        self._recorder.is_paused = True
        outcomes = list(itertools.chain(*self._outcomes.values()))
        for outcome in outcomes:
            if isinstance(outcome.get("text"), list):  # Only now are the tests' patches gone.
                summary, script, rest = outcome["text"]
                shown = [textwrap.indent(script, "    ")] * fails_alone(script)
                outcome["text"] = "\n\n".join([summary, *shown, rest])
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["jacfuzz"] = outcomes
            return
        self._has_finished = True
        failures = [x for x in self._summaries() if x["status"] in _FAILURES]
        if not self._outcomes:
            failures = [{"name": "run", "status": "", "line": _NOTHING}]
        session.testscollected += len(failures)  # Or the progress would pass 100%.
        for failure in failures:
            self._report(failure)

    def _report(self, failure: Json) -> None:
        """As a failed test, so that it counts in the exit code, the last line and --junitxml."""
        name, text = failure["name"], failure.get("text") or failure["line"]
        if failure["status"] == "ERROR":
            text += f"\nIf that gradient is intended, pass {_waiver(name)}"
        if test := failure.get("test"):
            text += f"\nTo repeat it: pytest --jacfuzz {shlex.quote(test)}"
        nodeid = "jacfuzz::" + name.replace("::", ".")
        for when, outcome in ("setup", "passed"), ("call", "failed"), ("teardown", "passed"):
            said = text if when == "call" else None
            report = pytest.TestReport(nodeid, ("jacfuzz", None, name), {}, outcome, said, when)
            self._config.hook.pytest_runtest_logreport(report=report)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._has_finished:
            terminalreporter.section("jacfuzz")
            for x in self._summaries():
                line = f"{x['status']:<11} {x['name']}: {x['line']}"
                terminalreporter.write_line(line, **{_COLOURS[x["status"]]: True})

    def _summaries(self) -> list[Json]:
        """The worst outcome of each function."""
        found = []
        for name, outcomes in sorted(self._outcomes.items()):
            worst = dict(min(outcomes, key=_rank))
            worst["line"] = worst.get("line", _what_was_checked(outcomes))[:_LONGEST_LINE]
            if worst["status"] in ("not checked", "out of domain"):
                worst["status"] = "not checked"
                worst["line"] += f"; to waive it, pass {_waiver(name)}"
            found.append(worst)
        return sorted(found, key=_rank)


def _is_settled(statuses: list[str]) -> bool:
    """The function fails the run anyway, and a call that cannot be decided takes longest."""
    return "ERROR" in statuses or statuses.count("not checked") >= _MOST_UNCHECKED_CALLS


def _waiver(name: str) -> str:
    return f"--jacfuzz-ignore {shlex.quote(name.partition(' in ')[0])}"


def _rank(outcome: Json) -> int:
    return list(_COLOURS).index(outcome["status"])


def _what_was_checked(outcomes: list[Json]) -> str:
    checked = [outcome for outcome in outcomes if "checked" in outcome]

    def all_of(key: str) -> list[Any]:
        return list(dict.fromkeys(item for x in checked for item in x["checked"][key]))

    orders = (f"order {k}" for k in all_of("orders") if k > 1)
    passed = [*all_of("modes"), *orders, *all_of("dtypes")]
    left = [what for what in all_of("left_out") if what not in passed and " in some" not in what]
    parts = [f"{sum(x['passed'] for x in checked)} cases passed", ", ".join(passed)]
    parts += [f"{len(checked)} distinct calls"] * (len(checked) > 1)
    parts += [f"not checked: {', '.join(left)}"] * bool(left)
    if count := sum(x["warnings"] for x in checked):
        parts.append(f"{count} warning{'s' * (count > 1)}")
    return "; ".join(filter(None, parts))
