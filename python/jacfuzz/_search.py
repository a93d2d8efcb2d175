"""A search through a function's inputs: from the options of `fuzz` to its result."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, Optional

import numpy as np

from . import _run, _saved, _settings, _tree
from ._arguments import Arguments, Described, describe
from ._cases import Json
from ._point import MOST_ELEMENTS, case_of
from ._results import Report, Result, inferred_text
from ._user import UserFunction
from .frameworks.adapter import Framework
from .inference.annotations import signature_of
from .inference.example import Example, hold_what_cannot_be_drawn
from .protocol import program

_RUNS_TO_MAKE_WEIGHTS = 4

# Adds the submodule at fault to a report, given its case.
Locate = Callable[[UserFunction, Report, Optional[Json]], Report]


def example_of(
    f: Any, framework: Framework, example: Any, kwargs: Mapping[str, Any] | None, device: object
) -> Arguments | None:
    """Also places the framework. A dict holds keyword arguments, and any other value is the only
    argument."""
    if isinstance(example, Mapping):
        example, kwargs = (), {**example, **(kwargs or {})}
    args = example if isinstance(example, (tuple, list)) else [example] * (example is not None)
    given = [args, kwargs or {}]
    framework.place(device, [x for _, x in _tree.leaves(given, framework.is_tensor)])
    if example is None and not kwargs:
        return None
    given = _tree.mapped(given, lambda x: isinstance(x, np.ndarray), framework.from_numpy)
    template = Arguments(f, framework, *given)
    hold_what_cannot_be_drawn(template)
    if not template.slots:
        raise ValueError(f"the example has no {framework.name} tensor whose values can be varied")
    return template


class Search:
    def __init__(
        self,
        user: UserFunction,
        job: Json,
        signature: str | None,
        constants: Collection[str] | None = None,
        saved_as: str | None = None,
    ) -> None:
        """`constants` names those of an example's tensors that are not to be differentiated, and
        `saved_as` stands for the running test."""
        self._saved_as = saved_as
        self._user, self._job = user, {"kind": "fuzz", **job}
        self._inferred = signature is None
        example = user.template and Example(user, user.template, constants)
        if signature is None and example:
            signature = example.signature(dtypes_are_named="dtypes" in job)
        signature = signature_of(user.f) if signature is None else signature
        if signature is None:
            raise TypeError(
                f"say what {user.name} takes: example=(x, ...), "
                'or a signature such as "x: float[n d]"'
            )
        self._signature = signature
        self._job["signature"] = signature.encode(errors="replace").decode()
        self._job["weights_follow"] = not example or example.lets_weights_follow(signature)
        self._job["aliases"] = user.reference is None or user.framework.shakes_ops
        self._unavailable = {} if "dtypes" in job else user.framework.unavailable_dtypes()
        if self._unavailable:
            self._job["dtypes"] = [d for d in ("f32", "f64") if d not in self._unavailable]

    def run(self, timeout: int | None, locate: Locate) -> Result:
        user, job, settings = self._user, self._job, _settings.current
        if user.module.needs_a_call():
            with contextlib.suppress(ValueError):  # The real run will say what is wrong.
                _run.run(user, {**job, "runs": _RUNS_TO_MAKE_WEIGHTS, "has_weights": True})
            user.choose_weights()
        if weights := user.weights.described():
            job.update(weights=case_of(weights, {}), has_weights=True)
        key = "" if self._inferred else self._signature
        folder = _saved.folder_for(self._saved_as, user.name, key) if job.get("fail_fast") else None
        job["saved"] = _saved.load(folder) if folder else {}
        if user.template is not None:
            job["arguments"] = len(user.template.slots)
            job["example"] = self._example(user.template, weights)
        if settings.baseline is not None:
            job["baseline"] = str(settings.baseline)

        outcome = _run.run(user, job, timeout)
        for path, cause in outcome["unreadable"].items():
            _saved.warn_unreadable(path, cause)
        found: dict[str, list[Report]] = {"error": [], "warning": [], "accepted": []}
        for entry in outcome["reports"]:
            report = Report(entry["report"], entry["title"])
            kind = (
                "accepted"
                if "accepted" in entry and report.severity == "error"
                else report.severity
            )
            found[kind].append(
                report if timeout or found["error"] else locate(user, report, entry["case"])
            )
            _store(found[kind][-1])
        # An accepted fault may leave no case that passes.
        if outcome["shortfall"] and not found["error"] and not found["accepted"]:
            note = f"\n{inferred_text(self._signature)}" if self._inferred else ""
            raise ValueError(outcome["shortfall"] + note) from user.server.last_error
        if found["error"] and folder:
            _saved.save(folder, found["error"][0])
        checked = outcome["checked"]
        for dtype, why in self._unavailable.items():
            if dtype not in checked["dtypes"]:
                checked["left_out"].setdefault(dtype, why)
        counts = outcome["runs"], job["seed"], outcome["verdicts"]
        return Result(
            found["error"], found["warning"], *counts, checked, self._signature, found["accepted"]
        )

    @staticmethod
    def _example(template: Arguments, weights: list[Described]) -> Json | None:
        elements = sum(2 * math.prod(slot.tensor.shape) for slot in template.slots)
        if elements + sum(weight.data.size for weight in weights) > MOST_ELEMENTS:
            return None
        given = [describe(template.framework, slot.name, slot.tensor) for slot in template.slots]
        return case_of([*given, *weights], {})


def _store(report: Report) -> None:
    if _settings.current.reports is not None:
        job = {
            "kind": "store",
            "folder": str(_settings.current.reports),
            "report": report.to_dict(),
        }
        with program.borrowed() as judge:
            judge.run({"job": job}, lambda request: None)
