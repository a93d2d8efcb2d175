"""What the functions of the package return."""

from __future__ import annotations

import copy
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from warnings import warn

from ._cases import Json

_NUMBERS = ("values", "jacobians", "directions", "mismatch")


class GradientWarning(UserWarning):
    """A finding of `assert_gradients` that does not fail the test."""


class Unchecked(ValueError):
    """A run has found no error, and has not met its obligations."""

    def __init__(self, message: str, verdicts: dict[str, int] | None = None) -> None:
        super().__init__(message)
        self.verdicts = verdicts or {}


class Report:
    """A verdict on one input, with the numbers behind it."""

    def __init__(
        self, document: Json, title: str, in_full: Callable[[], Report] | None = None
    ) -> None:
        """`in_full` checks again, for the numbers that a pass does not need."""
        self._document = document
        self._in_full = in_full
        self._title = title
        self.verdict: str = document["verdict"]
        self.severity: str = document["severity"]
        self.modes: list[str] = list(document["modes"])
        self.order: int = document["order"]
        self.summary: str = document["summary"]
        self.fingerprint: str = document["fingerprint"]
        #: What a finding needs in order to show. Empty if any input will do.
        self.trigger: list[str] = list(document.get("trigger", ()))
        #: The `modes`, `orders` and `dtypes` that were decided, and what was `left_out` and why.
        self.checked: Json = {k: copy.copy(v) for k, v in document["checked"].items()}
        #: The finding did not recur, and so is only a warning.
        self.flaky: bool = document.get("flaky", False)
        #: The path of the innermost submodule that fails alone, if there is one.
        self.submodule: str | None = document.get("submodule")
        #: Python code that builds the input and checks it again.
        self.script: str = document.get("script") or ""

    def to_dict(self) -> Json:
        """The whole report, as in a report file."""
        if self._in_full:
            full, self._in_full = self._in_full()._document, None
            own = {k: x for k, x in self._document.items() if k not in _NUMBERS}
            self._document = {**own, **{k: full[k] for k in _NUMBERS if k in full}}
        return copy.deepcopy(self._document)

    def __getstate__(self) -> Json:
        self.to_dict()  # The function may not be fit for pickling.
        return vars(self)

    def _with(self, **fields: str) -> Report:
        return Report({**self._document, **fields}, self._title)

    def __bool__(self) -> bool:
        """Whether the verdict is `ok`, so that `assert check(...)` means what it says."""
        return self.verdict == "ok"

    def __str__(self) -> str:
        text = f"{self._title}\n{self.summary}"
        if self.severity == "none" or not self.script:
            return text
        return f"{text}\n\n{textwrap.indent(self.script.rstrip(), '    ')}"

    def __repr__(self) -> str:
        return f"<jacfuzz.Report {self._title}: {self.summary}>"


def inferred_text(signature: str) -> str:
    return f'The signature was inferred as "{signature}". If that is wrong, pass a signature too.'


@dataclass(frozen=True)
class Result:
    """What a fuzzing run found: one minimised report for each fault."""

    errors: list[Report]
    warnings: list[Report]
    runs: int
    seed: int
    #: How many cases got each verdict.
    verdicts: dict[str, int]
    #: The `modes`, `orders` and `dtypes` in which enough cases passed, the `passes` of each, the
    #: largest `sizes` that passed, what was `varied` and `not_varied`, and what was `left_out`.
    checked: Json
    #: As it was given, or as it was inferred.
    signature: str = ""
    #: The errors that a baseline accepts. They are not among `errors`.
    accepted: list[Report] = field(default_factory=list)

    def __bool__(self) -> bool:
        return not self.errors

    def asserted(self, shows_the_signature: bool) -> Result:
        """Raises AssertionError for the first error, and shows each warning."""
        __tracebackhide__ = True
        if self.errors:
            inferred = f"\n{inferred_text(self.signature)}" if shows_the_signature else ""
            raise AssertionError(
                f"{self.errors[0]}\n\nFound at run {self.runs}, seed {self.seed}.{inferred}"
            )
        for report in self.warnings:
            warn(f"jacfuzz: {report.summary}", GradientWarning, stacklevel=3)
        for what, why in self.checked["left_out"].items():
            if passed := self.checked["sizes"].get(what.partition(" = ")[0]):
                advice = f"it passed up to {passed}, and a reference= would reach further"
                warn(f"jacfuzz: {what} was {why}; {advice}", GradientWarning, stacklevel=3)
        return self

    def __str__(self) -> str:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in self.verdicts.items())
        totals = f"{self.runs} runs with seed {self.seed}: {counts}"
        orders = [f"order {order}" for order in self.checked["orders"]]
        passed = ", ".join([*self.checked["modes"], *orders, *self.checked["dtypes"]])
        lines = [totals, f"Checked: {passed or 'nothing'}"]
        if sizes := self.checked["sizes"]:
            lines.append("Sizes up to: " + ", ".join(f"{k} = {v}" for k, v in sizes.items()))
        if varied := self.checked.get("varied"):
            lines.append("Varied: " + "; ".join(varied))
        held = self.checked.get("not_varied", {})
        lines += [f"Not varied: {what}: {why}" for what, why in held.items()]
        lines += [f"Left out: {what}: {why}" for what, why in self.checked["left_out"].items()]
        return "\n\n".join([*map(str, self.errors + self.warnings), "\n".join(lines)])
