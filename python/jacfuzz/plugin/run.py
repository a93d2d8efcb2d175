"""A test run with --jacfuzz. The checks come after all tests, so that they disturb none."""

from __future__ import annotations

from typing import Any

import pytest

from .._cases import Json
from .checking import outcome_of
from .recorder import Recorder

_WORST_FIRST = ("ERROR", "accepted", "ok", "not checked")
_MARKUP = {"ERROR": "red", "accepted": "yellow", "ok": "green", "not checked": "yellow"}
_LONGEST_LINE = 300


class Run:
    def __init__(self, config: Any) -> None:
        self._config = config
        self._recorder = Recorder()
        self._outcomes: dict[str, Json] = {}
        self._has_checked = False
        config.add_cleanup(self._recorder.stop)

    @pytest.hookimpl(optionalhook=True)  # type: ignore[untyped-decorator]
    def pytest_testnodedown(self, node: Any) -> None:
        for outcome in getattr(node, "workeroutput", {}).get("jacfuzz", ()):
            self._add(outcome)

    @pytest.hookimpl(tryfirst=True)  # type: ignore[untyped-decorator]
    def pytest_sessionfinish(self, session: Any) -> None:
        self._recorder.stop()
        finished = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if not finished or self._config.option.collectonly:
            return
        for name, function in self._recorder.functions.items():
            self._add(outcome_of(name, function))
        self._has_checked = True
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["jacfuzz"] = list(self._outcomes.values())
        elif self._failure():
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._has_checked:
            return
        write = terminalreporter.write_line
        terminalreporter.section("jacfuzz")
        outcomes = sorted(self._outcomes.values(), key=lambda x: (_rank(x), x["name"]))
        for outcome in outcomes:
            if "text" in outcome:
                terminalreporter.section(outcome["name"], "_", red=True)
                write(outcome["text"] + "\n")
        for outcome in outcomes:
            line = f"{outcome['status']:<12}{outcome['name']}: {outcome['line'][:_LONGEST_LINE]}"
            write(line, **{_MARKUP[outcome["status"]]: True})
        if failure := self._failure():
            write(f"jacfuzz fails this run: {failure}", red=True, bold=True)

    def _add(self, outcome: Json) -> None:
        """Several workers may have met one function."""
        known = self._outcomes.setdefault(outcome["name"], outcome)
        self._outcomes[outcome["name"]] = min(known, outcome, key=_rank)

    def _failure(self) -> str:
        statuses = [outcome["status"] for outcome in self._outcomes.values()]
        if count := statuses.count("ERROR"):
            return f"{count} of {len(statuses)} functions with a new error"
        if not statuses:
            return (
                "nothing to check, as no test called a custom derivative, gradcheck or check_grads"
            )
        return "no function could be checked" if set(statuses) == {"not checked"} else ""


def _rank(outcome: Json) -> int:
    return _WORST_FIRST.index(outcome["status"])
