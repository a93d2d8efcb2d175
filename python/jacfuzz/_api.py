"""check, replay, fuzz and assert_gradients."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import math
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _options, _run, _saved, frameworks
from ._arguments import Arguments, adopted
from ._cases import Json
from ._fold import SUFFIX
from ._point import Vmap, cases_at, without_weights
from ._results import Report, Result, Unchecked
from ._search import Search, example_of
from ._submodule import find_submodule
from ._user import Options, UserFunction
from .inference.example import Probing
from .split.api import split_step, with_its_layer
from .split.step import Setup

_FEW_RUNS = 20


def check(
    f: Any,
    *args: Any,
    kwargs: Mapping[str, Any] | None = None,
    reference: Any = None,
    surrogate: Any = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    weights: bool = True,
    ignore: Sequence[str] | str = (),
    order: int = 1,
    modes: Sequence[str] | str | None = None,
    vmap: Vmap = None,
    device: object = None,
    rtol: float = 0,
    atol: float = 0,
    isolate: bool | None = False,
) -> Report:
    """Checks the derivatives of `f(*args, **kwargs)` with respect to every float or complex tensor
    among the arguments, and to the weights of a module.

    Tensors may stand inside tuples, lists and dicts, in the arguments and in the result.

    reference: a plain implementation of `f`, which then stands in for finite differences.
    surrogate: the function whose derivative `f` should have, if that is not its own.
    jac, hess, hessp: the derivatives in the first argument of a function in NumPy, as
        scipy.optimize takes them.
    weights: False leaves a module's weights out.
    ignore: the names of arguments and weights to leave out, or patterns such as "lm_head.*".
    order: the highest order to check, from 1 to 3.
    modes: checks only these, of "reverse" and "forward". By default, all that `f` offers.
    vmap: True also checks `f` under the framework's vmap. An axis, or a sequence with an axis or
        None for each argument, says instead that the arguments are batches to map over.
    device: where the tensors go. By default, where the arguments are.
    rtol, atol: accept a mismatch of up to `atol + rtol * abs(true derivative)`.
    isolate: runs `f` in a forked child, so that a crash is a verdict. For PyTorch on the CPU.
    """
    f, args = _options.hand_written(f, args, [reference, surrogate], jac, hess, hessp)
    framework = _options.framework_of(f, [*args, *(kwargs or {}).values()])
    template = Arguments(f, framework, *adopted(f, framework, args, kwargs or {}))
    waived = _options.patterns(ignore)
    options = Options(_options.modes_of(modes), reference, surrogate, weights, waived, device)
    user = UserFunction(f, framework, template, options)
    user.cases_to_watch = 1  # They all have one point.
    if user.module.needs_a_call():
        with _run.set_up(user):
            given, named = template.with_values([slot.tensor for slot in template.slots])
            user.module.bound(None, {})(*given, **named)
        user.choose_weights()
    settings = {
        "order": _options.order_of(f, order),
        "tolerance": _options.tolerance(rtol, atol),
    }
    report = _check(user, {"cases": cases_at(user, template, settings, vmap)}, isolate)
    if report and (rest := user.for_weights_beyond_the_reference()):
        report = _check(rest, {"cases": cases_at(rest, template, settings, None)[:1]}, isolate)
        vmap = None
    if vmap is True and report.verdict == "ok" and "vmap" not in report.checked["modes"]:
        why = report.checked["left_out"].get("vmap", "the batch was not decided")
        warnings.warn(f"jacfuzz could not check vmap: {why}", stacklevel=2)
    return report


def replay(
    f: Any,
    report: Report | Json | str | os.PathLike[str],
    *,
    example: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    reference: Any = None,
    surrogate: Any = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    modes: Sequence[str] | str | None = None,
    device: object = None,
    isolate: bool | None = False,
    model: Any = None,
    parallelize: Any = None,
) -> Report:
    """Checks `f` on exactly the case of a report from `fuzz`, or of a file that holds one.

    example, kwargs: those of the run, if they hold more than tensors.
    model, parallelize: those of a run of `assert_same_gradients`, whose step is then `f`.
    """
    if isinstance(report, Report):
        report = report.to_dict()
    where = "the report" if isinstance(report, dict) else os.fspath(report)
    try:
        document = report if isinstance(report, dict) else json.loads(Path(report).read_bytes())
        name, case = document["target"]["name"], document["case"]
        ops = [step["op"] for step in case["program"]]
        weights = [x["name"].removesuffix(SUFFIX) for x in case["inputs"] if x.get("weight")]
        tensors = len(case["program"][0]["args"]) - len(weights)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{where} is not a jacfuzz report: {error!r}") from None
    if ops != ["call"]:
        raise ValueError(f"{where} is not about a user's function; use the command jacfuzz replay")
    if cut := case.get("cut"):
        if model is None or example is None:
            raise TypeError(f"{where} is about a training step, so pass its model= and example=")
        step = split_step(Setup(f, model, reference, parallelize, cut.get("ranks", 1)), example)
        return with_its_layer(step, _check(step, {"cases": [case]}, False), None)
    # With their defaults, a function that is still wrong could pass.
    if (others := document.get("other_arguments")) and example is None and not kwargs:
        raise TypeError(
            f"{where} does not hold these arguments of its call: {others}. "
            "Pass all the arguments of that call as example="
        )
    if name == frameworks.NUMPY and jac is None:
        raise TypeError(f"{where} is about a function in NumPy, so pass its derivative as jac=")
    if name != frameworks.NUMPY and jac is not None:
        raise TypeError(f"{where} is about a function in {name}, and jac= is only for NumPy")
    f, example = _options.hand_written(f, example, [reference, surrogate], jac, hess, hessp)
    framework = frameworks.load(name)
    template = example_of(f, framework, example, kwargs, tensors)
    options = Options(_options.modes_of(modes), reference, surrogate, bool(weights), (), device)
    user = UserFunction(f, framework, template, options)
    if weights and user.module.needs_a_call():
        _check(user, {"cases": [without_weights(case)]}, False)
        user.choose_weights()
    user = user.for_weights_beyond_the_reference() or user
    if missing := [name for name in weights if name not in user.weights.tensors]:
        raise ValueError(f"{where} has the weight {missing[0]}, which {user.name} lacks")
    trigger = document.get("trigger")
    names = [name for name in trigger if isinstance(name, str)] if isinstance(trigger, list) else []
    return _check(user, {"cases": [case], "trigger": names}, isolate)


def fuzz(
    f: Any,
    signature: str | None = None,
    *,
    example: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    reference: Any = None,
    surrogate: Any = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    weights: bool = True,
    ignore: Sequence[str] | str = (),
    framework: str | None = None,
    runs: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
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
    """Checks `f` on inputs like an example's, or drawn from a signature such as
    "x: float[n d], ids: int[n] in 0..3".

    example, kwargs: the arguments of one ordinary call. A signature beside them describes their
        tensors, in order. With neither, jaxtyping's annotations give the signature.
    framework: "torch", "jax", "tensorflow" or "mlx". It can be left out if an example tells, or if
        only one is imported.
    runs, seconds: the run ends at whichever comes first. With neither, after 400 decided cases,
        or as few as 32 if `f` does much work. Only `seconds` lets the clock decide anything.
    vmap: also checks `f` under the framework's vmap.
    dtypes: what `float` stands for; by default f32 and f64.
    min_size: the least value of a named size.
    fail_fast: ends the run at the first error, which a test's next run tries first.

    The other options are as for `check`. Raises ValueError if the signature is bad, or if the run
    has found no error and has not met its obligations: each input and weight, the example, the
    large sizes, and each mode, order and dtype that was named.
    """
    if signature is not None and not isinstance(signature, str):
        raise TypeError(
            f'the signature must be text such as "x: float[n d]", not {signature!r}; '
            "pass the arguments of a call as example="
        )
    f, example = _options.hand_written(f, example, [reference, surrogate], jac, hess, hessp)
    adapter = _options.framework_to_fuzz(f, framework, [example, kwargs])
    tensors = None if signature is None else len(re.findall(r":\s*\w+\s*\[", signature))
    template = example_of(f, adapter, example, kwargs, tensors)
    waived = _options.patterns(ignore)
    options = Options(_options.modes_of(modes), reference, surrogate, weights, waived, device)
    user = UserFunction(f, adapter, template, options)
    job = {
        **_options.search_job(runs, seconds, seed, rtol, atol),
        "order": _options.order_of(f, order),
        "vmap": bool(vmap),
        "min_size": _options.whole("min_size", min_size, 0, 10**6),
        "fail_fast": bool(fail_fast),
    }
    if modes is not None:
        job["modes"] = options.modes
    if dtypes is not None:
        job["dtypes"] = sorted(set(map(_options.dtype_name, _options.listed(dtypes))))
    isolated = _options.isolated(adapter, isolate)
    # Finding out which sizes and signs a function takes would cost more calls than a few runs do.
    is_short = bool(adapter.parts.rules) and job.get("runs", math.inf) <= _FEW_RUNS
    probing = Probing.NOT_AT_ALL if is_short else Probing.IN_A_CHILD
    result = Search(user, job, signature, probing=probing).run(isolated, located)
    # A gradient that is right only at this point makes a right Hessian look wrong.
    if adapter.parts.rules and result.errors and result.errors[0].order > 1:
        with contextlib.suppress(Unchecked):
            of_the_gradient = Search(user, {**job, "order": 1}, signature, probing=probing)
            first = of_the_gradient.run(isolated, located)
            result = first if first.errors else result
    if result and (rest := user.for_weights_beyond_the_reference()):
        of_weights = Search(rest, job, result.signature).run(isolated, located)
        result.checked["left_out"]["the reference for weights"] = "finite differences judged them"
        result = dataclasses.replace(result, errors=of_weights.errors)
        result.warnings.extend(of_weights.warnings)
        result.accepted.extend(of_weights.accepted)
    return result


def assert_gradients(f: Any, signature: str | None = None, **options: Any) -> Result:
    """As `fuzz`, but the first error raises an AssertionError that shows the minimal input.

    Under pytest that input is saved in `.jacfuzz/`, and the test's next run tries it first. Each
    finding that is only a warning is shown as a GradientWarning.
    """
    __tracebackhide__ = True
    return fuzz(f, signature, **{**options, "fail_fast": True}).asserted(signature is None)


def _check(user: UserFunction, job: Json, isolate: bool | None) -> Report:
    isolated = _options.isolated(user.framework, isolate)
    [entry] = _run.run(user, {"kind": "check", "brief": True, **job}, isolated)["reports"]
    if entry.get("brief"):
        again = {**job, "cases": job["cases"][:1], "brief": False}
        return Report(entry["report"], entry["title"], lambda: _check(user, again, isolate))
    report = Report(entry["report"], entry["title"])
    return _saved.with_its_file(report if isolate else located(user, report, entry["case"]))


def located(user: UserFunction, report: Report, case: Json | None) -> Report:
    if case is None or report.severity != "error" or report.verdict in ("crash", "timeout"):
        return report
    if not (path := find_submodule(user, case, report)):
        return report
    where = (
        f"Counting from the output, it first goes wrong in the submodule {path}, which fails alone."
    )
    return report._with(submodule=path, summary=f"{report.summary} {where}")
