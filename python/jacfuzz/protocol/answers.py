"""The answers to `values` and `evaluate`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._cases import FLOATS, Doubles, Json, case_dtype
from ..frameworks.adapter import Tensor, Unsupported
from ..frameworks.refusals import Failure
from .bound import BoundCase
from .bulk import read_matrix
from .conventions import CallingConvention
from .noisy import Noisy
from .overflow import WatchingForOverflow
from .query import Misshapen, Query, Raised, theirs
from .sequences import SequenceOfCalls


class Refused(Exception):
    """The function has raised the cause, with which it says that something is not offered."""


def values(case: BoundCase) -> Json:
    point = case.point
    with case.framework.parts.precision.allowing(case.has_64_bits):
        run = Query(case, [], wide=False, batched=False)
        try:
            results = run.results(point)
            tensors = [_describe(case, result) for result in results]
        except Raised as raised:
            _raise_if_refused(case, raised, run, point)
            raise
    complex_results = run.framework.parts.algebra.complex_results
    paths = run.framework.parts.algebra.result_paths
    has_keys = any(isinstance(key, str) for path in paths for key in path)
    names = [".".join(map(str, ["out", *path])) for path in paths if has_keys]
    case.float_results = sum(tensor["dtype"] in FLOATS for tensor in tensors)
    case.prepared = case.owner.prepare(case)
    case.centres[False] = run.flat_floats(results), run.shapes
    return {"tensors": tensors, "complex": complex_results, "names": names, **case.prepared}


def evaluate(case: BoundCase, request: Json) -> Json:
    if case.prepared is None and case.owner.needs_values:
        values(case)
    points = read_matrix(request["points"]) if "points" in request else case.point[None]
    levels = [(level["mode"], read_matrix(level["seeds"])) for level in request["levels"]]
    count = max([len(points)] + [len(directions) for _, directions in levels])
    wide, batched = case.owner.is_wide(case.framework, request), request.get("batched", False)
    with case.framework.parts.precision.allowing(wide or case.has_64_bits):
        # Plain values stay eager, so that they are a reference for the compiled ones.
        compiled = case.compiled and bool(levels)
        run = _kind_of(request)(case, levels, wide, batched, compiled, request)
        if run.staged and (refusal := case.owner.refusals.get(run.trace_key())):
            raise Refused from refusal
        if case.roles:
            run.keep_to_sets(points)
        try:
            if request.get("differences"):
                rows = run.differences(points, count)
            else:
                rows = run.rows(points, count)
        except Misshapen as cause:
            return {"misshapen": True, "message": str(cause)}
        except Raised as raised:
            if run.compiled:
                _require_compilable(case, points, wide)
            _raise_if_refused(case, raised, run, points[0])
            raise
    if len(set(map(len, rows))) > 1:
        return {"misshapen": True}
    answer = {"results": rows[0] if len(rows) == 1 else np.concatenate(rows)}
    if run.primal is not None and case.owner.keeps_primal:
        answer["primal"] = run.primal
    if levels:
        answer.update(case.owner.after_a_derivative(case, levels[0][0]))
    return {**answer, **run.further_fields}


def _kind_of(request: Json) -> type[Query]:
    if "convention" in request:
        is_alone = request["convention"].get("sequence", "alone") == "alone"
        return CallingConvention if is_alone else SequenceOfCalls
    if "noise" in request:
        return Noisy
    return WatchingForOverflow if "watches_range" in request else Query


def _raise_if_refused(case: BoundCase, raised: Raised, run: Query, point: Doubles) -> None:
    error: Any = raised.__cause__
    failure = Failure(error, run.form, run.in_backward, lambda: run.can_be_recorded(point))
    if case.owner.declines(case.framework, failure):
        if run.staged and "forward" in run.modes:
            case.owner.refusals[run.trace_key()] = error
        raise Refused from error


def _require_compilable(case: BoundCase, points: Doubles, wide: bool) -> None:
    """A function that needs concrete values has no compiled derivative to get wrong."""
    try:
        Query(case, [], wide, batched=False, compiled=True).rows(points, 1)
    except Raised as raised:
        raise Unsupported(f"the function does not compile: {raised.__cause__}") from None


def _describe(case: BoundCase, tensor: Tensor) -> Json:
    name = case.framework.dtype(tensor)
    dtype = case_dtype(name)
    if dtype is None:
        raise Unsupported(f"a result has the dtype {name}")
    numbers = theirs(case.framework.numbers, tensor)
    return {"dtype": dtype, "shape": numbers.shape, "data": numbers.copy()}
