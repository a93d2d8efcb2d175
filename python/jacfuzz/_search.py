"""A search through a function's inputs: from the options of `fuzz` to its result."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Mapping
from typing import Any, Optional

from . import _run, _saved, _settings, _tree
from ._arguments import Arguments, adopted
from ._cases import Json
from ._obligations import is_waived, unknown_patterns
from ._point import MOST_ELEMENTS, case_of
from ._results import Report, Result, Unchecked, inferred_text
from ._user import UserFunction
from .frameworks.adapter import Framework
from .inference.annotations import signature_of
from .inference.example import Example, Probing, hold_what_cannot_be_drawn
from .protocol import program

_RUNS_TO_MAKE_WEIGHTS = 4

# Adds the submodule at fault to a report, given its case.
Locate = Callable[[UserFunction, Report, Optional[Json]], Report]


def example_of(
    f: Any,
    framework: Framework,
    example: Any,
    kwargs: Mapping[str, Any] | None,
    tensors: int | None = None,
) -> Arguments | None:
    """A dict holds keyword arguments, and any other value is the only argument. If a signature or a
    case has too few `tensors` for the Python floats, those are constants."""
    if example is None and not kwargs:
        return None
    if isinstance(example, Mapping):
        example, kwargs = (), {**example, **(kwargs or {})}
    args = example if isinstance(example, (tuple, list)) else [example] * (example is not None)
    for floats in False, True:
        template = Arguments(f, framework, *adopted(f, framework, args, kwargs or {}, floats))
        hold_what_cannot_be_drawn(template, tensors)
        if tensors is not None and tensors <= len(template.slots):
            break
    if not floats and framework.is_tensor(framework.parts.algebra.adopted(0.5)):
        if any(True for _ in _tree.leaves(template.args, lambda x: isinstance(x, float))):
            template.left_out["Python floats"] = "the signature does not list them"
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
        probing: Probing = Probing.IN_A_CHILD,
    ) -> None:
        """`constants` names those of an example's tensors that are not to be differentiated, and
        `saved_as` stands for the running test."""
        self._saved_as = saved_as
        self._user, self._job = user, {"kind": "fuzz", **job}
        self._inferred = signature is None
        example = user.template and Example(user, user.template, constants)
        variations = list(user.choices.asked_for())
        # A call that a test has made is only known to work as it was made.
        explores = saved_as is None
        self._not_varied: dict[str, str] = {}
        may_follow = "cuts" not in job
        if signature is None and example:
            inferred = example.infer("dtypes" in job, probing, explores)
            signature, self._not_varied = inferred["signature"], inferred["not_varied"]
            variations += inferred["variations"]
            may_follow = inferred["weights_follow"]
        if explores and "cuts" not in job:
            variations += user.choices.not_asked_for(user.options.ignore)
        signature = signature_of(user.f) if signature is None else signature
        if signature is None:
            raise TypeError(
                f"say what {user.name} takes: example=(x, ...), "
                'or a signature such as "x: float[n d]"'
            )
        self._signature, self._job["inferred"] = signature, self._inferred
        self._job["signature"] = signature.encode(errors="replace").decode()
        self._job["weights_follow"] = may_follow and (
            not example or example.lets_weights_follow(signature)
        )
        follow = {"weights_follow": self._job["weights_follow"]}
        self._job["variations"] = [{**follow, **variation} for variation in variations]
        precision = user.framework.parts.precision
        self._job["aliases"] = user.reference is None or precision.perturbs_ops
        if user.framework.parts.rules:
            self._job.update(aliases=False, only_the_first=True)
        self._unavailable = {} if "dtypes" in job else precision.unavailable_dtypes()
        if self._unavailable:
            self._job["dtypes"] = [d for d in ("f32", "f64") if d not in self._unavailable]

    def run(self, isolated: bool, locate: Locate) -> Result:
        user, job = self._user, self._job
        if user.module.needs_a_call():
            with contextlib.suppress(ValueError):  # The real run will say what is wrong.
                _run.run(user, {**job, "runs": _RUNS_TO_MAKE_WEIGHTS, "has_weights": True})
            user.choose_weights()
        key = "" if self._inferred else self._signature
        folder = _saved.folder_for(self._saved_as, user.name, key) if job.get("fail_fast") else None
        saved = _saved.load(folder) if folder else {}
        outcome = _run.run(user, {**job, **self._obligations(), "saved": saved}, isolated)
        for path, cause in outcome["unreadable"].items():
            _saved.warn_unreadable(path, cause)
        found: dict[str, list[Report]] = {"error": [], "warning": [], "accepted": []}
        for entry in outcome["reports"]:
            report = Report(entry["report"], entry["title"])
            accepted = "accepted" in entry and report.severity == "error"
            report = report if isolated or found["error"] else locate(user, report, entry["case"])
            found["accepted" if accepted else report.severity].append(report)
            _store(report)
        if outcome["shortfall"]:
            note = f"\n{inferred_text(self._signature)}" if self._inferred else ""
            unchecked = Unchecked(outcome["shortfall"] + note, outcome["verdicts"])
            raise unchecked from user.server.last_error
        for k, error in enumerate(found["error"]):
            saved_at = _saved.save(folder, error) if folder and k == 0 else None
            found["error"][k] = _saved.with_its_file(error, saved_at)
        checked = outcome["checked"]
        checked["not_varied"] = {**self._not_varied, **checked.get("not_varied", {})}
        for dtype, why in self._unavailable.items():
            if dtype not in checked["dtypes"]:
                checked["left_out"].setdefault(dtype, why)
        if user.compilation.calls:
            checked["passes"]["compiled calls"] = user.compilation.calls
        counts = outcome["runs"], job["seed"], outcome["verdicts"]
        return Result(
            found["error"], found["warning"], *counts, checked, self._signature, found["accepted"]
        )

    def _obligations(self) -> Json:
        """The fields of the job that say what has to be checked, and what is waived."""
        user, template, ignore = self._user, self._user.template, self._user.options.ignore
        job: Json = {"owes_the_example": "example" not in ignore}
        unknown = unknown_patterns(template, user.weights, ignore)
        job["ignore"] = [x for x in unknown if x not in ("example", "training", "autocast")]
        if weights := user.weights.described():
            job.update(weights=case_of(weights, {}), has_weights=True)
        if template is not None:
            room = MOST_ELEMENTS - sum(weight.data.size for weight in weights)
            job["example"] = case_of([*template.described(room), *weights], {})
            job["arguments"] = len(template.slots)
            waived = (is_waived(slot, ignore) or "cuts" in self._job for slot in template.slots)
            job["fixed"] = [k for k, is_fixed in enumerate(waived) if is_fixed]
        if _settings.current.baseline is not None:
            job["baseline"] = str(_settings.current.baseline)
        return job


def _store(report: Report) -> None:
    if (folder := _settings.current.reports) is not None:
        job = {"kind": "store", "folder": str(folder), "report": report.to_dict()}
        program.run({"job": job}, lambda request: None)
