"""check, replay, fuzz and assert_gradients."""

from __future__ import annotations

import json
import math
import operator
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _saved, _tree, frameworks
from ._cases import MODES, Json
from ._point import Vmap, cases_at
from ._results import Report, Result
from ._user import UserFunction
from .frameworks.adapter import Framework

_HANG_SECONDS = 60
_REHEARSAL_SECONDS = 5


def check(
    f: Any,
    *args: Any,
    reference: Any = None,
    order: int = 1,
    modes: Sequence[str] | str | None = None,
    vmap: Vmap = None,
    device: object = None,
    rtol: float = 0,
    atol: float = 0,
    isolate: bool | None = None,
) -> Report:
    """Checks the derivatives of `f(*args)` with respect to every float tensor among the arguments.

    Tensors may stand inside tuples, lists and dicts, in the arguments and in the result.

    reference: a plain implementation of `f`, which then stands in for finite differences.
    order: the highest order to check, from 1 to 3.
    modes: checks only these, of "reverse" and "forward". By default, all that `f` offers.
    vmap: True also checks `f` under the framework's vmap. An axis, or a sequence with an axis or
        None for each argument, says instead that the arguments are batches to map over.
    device: where the tensors go. By default, where the arguments are.
    rtol, atol: accept a mismatch of up to `atol + rtol * abs(true derivative)`.
    isolate: True runs `f` in a forked child only, so that a crash or a hang is a verdict, and False
        never forks. By default a child goes first where that is safe: with PyTorch on the CPU.
    """
    framework = _framework_of(args)
    framework.place(device, [tensor for _, tensor in _tree.leaves(args, framework.is_tensor)])
    user = UserFunction(f, framework, args, _modes(modes), reference)
    settings = {"order": _whole("order", order, 1, 3), "tolerance": _tolerance(rtol, atol)}
    report = _check(user, {"cases": cases_at(user, settings, vmap)}, isolate)
    if vmap is True and report.verdict == "ok" and "vmap" not in report.checked["modes"]:
        why = report.checked["left_out"].get("vmap", "the batch was not decided")
        warnings.warn(f"jacfuzz could not check vmap: {why}", stacklevel=2)
    return report


def replay(
    f: Any,
    report: Report | Json | str | os.PathLike[str],
    *,
    reference: Any = None,
    modes: Sequence[str] | str | None = None,
    device: object = None,
    isolate: bool | None = None,
) -> Report:
    """Checks `f` on exactly the case of a report from `fuzz`, or of a file that holds one."""
    if isinstance(report, Report):
        report = report.to_dict()
    where = "the report" if isinstance(report, dict) else os.fspath(report)
    try:
        document = report if isinstance(report, dict) else json.loads(Path(report).read_bytes())
        name, case = document["target"]["name"], document["case"]
        ops = [step["op"] for step in case["program"]]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{where} is not a jacfuzz report: {error!r}") from None
    if ops != ["call"]:
        raise ValueError(f"{where} is not about a user's function; use the command jacfuzz replay")
    framework = frameworks.load(name)
    framework.place(device, [])
    trigger = document.get("trigger")
    names = [name for name in trigger if isinstance(name, str)] if isinstance(trigger, list) else []
    job = {"cases": [case], "trigger": names}
    return _check(
        UserFunction(f, framework, modes=_modes(modes), reference=reference), job, isolate
    )


def fuzz(
    f: Any,
    signature: str,
    *,
    reference: Any = None,
    framework: str | None = None,
    runs: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    order: int = 1,
    modes: Sequence[str] | str | None = None,
    vmap: bool = False,
    dtypes: Sequence[Any] | str | None = None,
    min_size: int = 1,
    device: object = None,
    rtol: float = 0,
    atol: float = 0,
    isolate: bool = False,
    fail_fast: bool = False,
) -> Result:
    """Checks `f` on inputs drawn from a signature, such as "x: float[n d], ids: int[n] in 0..3".

    framework: "torch", "jax" or "tensorflow". It can be left out if only one is imported.
    runs, seconds: the run ends at whichever comes first. With neither, after 2000 decided cases,
        or as few as 64 if `f` is costly.
    vmap: also checks `f` under the framework's vmap.
    dtypes: what `float` stands for; by default f32 and f64.
    min_size: the least value of a named size.
    fail_fast: ends the run at the first error, which a test's next run tries first.

    The other options are as for `check`. Raises ValueError if the signature is bad or, without an
    error, unless enough cases have passed in each mode, order and dtype that was named. By default
    that is reverse mode, in any one dtype.
    """
    if not isinstance(signature, str):
        raise TypeError(f'the signature must be text such as "x: float[n d]", not {signature!r}')
    adapter = frameworks.load(framework or _only_framework(f))
    adapter.place(device, [])
    user = UserFunction(f, adapter, modes=_modes(modes), reference=reference)
    folder = _saved.folder_for(user.name, signature) if fail_fast else None
    job = {
        "kind": "fuzz",
        "signature": signature.encode(errors="replace").decode(),
        **_limits(runs, seconds),
        "seed": _whole("seed", seed, 0, 2**64 - 1),
        "order": _whole("order", order, 1, 3),
        "vmap": bool(vmap),
        "min_size": _whole("min_size", min_size, 0, 10**6),
        "tolerance": _tolerance(rtol, atol),
        "fail_fast": bool(fail_fast),
        "saved": _saved.load(folder) if folder else {},
    }
    if modes is not None:
        job["modes"] = user.modes
    unavailable = adapter.unavailable_dtypes() if dtypes is None else {}
    if dtypes is not None:
        job["dtypes"] = sorted(map(_dtype_name, _listed(dtypes)))
    elif unavailable:
        job["dtypes"] = [dtype for dtype in ("f32", "f64") if dtype not in unavailable]
    outcome = user.run(job, _timeout(adapter, isolate))
    for path, cause in outcome["unreadable"].items():
        _saved.warn_unreadable(path, cause)
    reports = _reports(outcome)
    errors = [report for report in reports if report.severity == "error"]
    if not errors and outcome["shortfall"]:
        raise ValueError(outcome["shortfall"]) from user.server.last_error
    if errors and folder:
        _saved.save(folder, errors[0])
    others = [report for report in reports if report.severity != "error"]
    checked = outcome["checked"]
    for dtype, why in unavailable.items():
        if dtype not in checked["dtypes"]:
            checked["left_out"].setdefault(dtype, why)
    return Result(errors, others, outcome["runs"], seed, outcome["verdicts"], checked)


def assert_gradients(f: Any, signature: str, **options: Any) -> Result:
    """As `fuzz`, but the first error raises an AssertionError that shows the minimal input.

    Under pytest that input is saved in `.jacfuzz/`, and the test's next run tries it first.
    """
    __tracebackhide__ = True
    result = fuzz(f, signature, **{**options, "fail_fast": True})
    if result.errors:
        raise AssertionError(
            f"{result.errors[0]}\n\nFound at run {result.runs}, seed {result.seed}."
        )
    for report in result.warnings:
        if report.flaky:
            warnings.warn(f"jacfuzz met a flaky finding: {report}", stacklevel=2)
    return result


def _check(user: UserFunction, job: Json, isolate: bool | None) -> Report:
    job = {"kind": "check", **job}
    if isolate is None and user.framework.can_fork() and not user.survives(job, _REHEARSAL_SECONDS):
        # Only a mode's crash is taken from the child: anything else might be the fork's doing, and
        # users expect their function's side effects and breakpoints in their own process.
        [report] = _reports(user.run(job, _REHEARSAL_SECONDS))
        if report.verdict == "crash" and report.modes:
            return report
    return _reports(user.run(job, _timeout(user.framework, isolate)))[0]


def _reports(outcome: Json) -> list[Report]:
    return [Report(entry["report"], entry["title"]) for entry in outcome["reports"]]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple, set, frozenset)) else [value]


def _modes(modes: Sequence[str] | str | None) -> tuple[str, ...]:
    named = MODES if modes is None else _listed(modes)
    if not named or not all(mode in MODES for mode in named):
        raise ValueError(
            f'modes must list "reverse", "forward" or both, not {modes!r}; for vmap, pass vmap=True'
        )
    return tuple(mode for mode in MODES if mode in named)


def _imported() -> list[str]:
    return [name for name in frameworks.NAMES if sys.modules.get(name)]


def _framework_of(args: Sequence[Any]) -> Framework:
    adapters = map(frameworks.load, _imported())
    found = [a for a in adapters if any(True for _ in _tree.leaves(args, a.is_tensor))]
    if len(found) != 1:
        kinds = ", ".join(type(arg).__name__ for arg in args) or "no arguments"
        raise TypeError(
            f"check needs tensors of one of PyTorch, JAX and TensorFlow, but got {kinds}"
        )
    return found[0]


def _only_framework(f: Any) -> str:
    bases = (f if isinstance(f, type) else type(f)).__mro__
    homes = {base.__module__.partition(".")[0] for base in bases}
    names = [name for name in frameworks.NAMES if name in homes] or _imported()
    if len(names) != 1:
        raise ValueError('say which framework to use: framework="torch", "jax" or "tensorflow"')
    return names[0]


def _timeout(framework: Framework, isolate: bool | None) -> int | None:
    if isolate and not framework.can_fork():
        raise ValueError(
            "isolate=True needs PyTorch on the CPU, since nothing else survives a fork"
        )
    return _HANG_SECONDS if isolate else None


def _whole(name: str, value: int, low: int, high: int) -> int:
    if not hasattr(value, "__index__") or not low <= value <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return operator.index(value)


def _limits(runs: int | None, seconds: float | None) -> Json:
    limits: Json = {} if runs is None else {"runs": _whole("runs", runs, 1, 2**62)}
    if seconds is not None:
        if not 0 < seconds < math.inf:
            raise ValueError(f"seconds must be positive and finite, not {seconds!r}")
        limits["seconds"] = float(seconds)
    return limits


def _tolerance(rtol: float, atol: float) -> Json:
    if not (0 <= rtol < math.inf and 0 <= atol < math.inf):
        raise ValueError(f"rtol and atol must be finite and not negative, not {rtol} and {atol}")
    return {"relative": float(rtol), "absolute": float(atol)}


def _dtype_name(dtype: Any) -> str:
    """Takes a name, or any framework's dtype object."""
    if isinstance(dtype, type):
        return str(np.dtype(dtype).name)
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")
