"""Evaluates a case and its derivatives on any framework. Nothing here judges."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _tree
from ._framework import Failure, Form, Framework, Function, Tensor, Tensors, Unsupported
from ._query import Misshapen, Query, Raised
from ._wire import DTYPE_NAMES, FLOATS, Doubles, Json, case_dtype, pack, tensor_data, unpack

# Gives the function of a case's inputs, with every float dtype as f64 if asked.
Program = Callable[[bool], Callable[..., Any]]


class Owner:
    """Whoever supplies the cases' functions. By default they are the framework's own ops."""

    needs_values = False  # `prepare` has to come before any other query.

    def __init__(
        self,
        program: Callable[[Json], Program],
        script: Callable[[Json, Json], str] = lambda case, request: "",
    ) -> None:
        self.program = program
        self.script = script

    def prepare(self, case: BoundCase) -> Json:
        """Finds out how to call the function, and gives further fields for the answer to `values`."""
        return {}

    def admit(self, case: BoundCase, form: Form, wide: bool) -> Form:
        """Raises Unsupported if a query of this form is not to be tried."""
        return form

    def declines(self, framework: Framework, failure: Failure) -> bool:
        """Whether an exception says that something is not offered, and not that it broke."""
        error: Any = failure.error
        return framework.declines(error, transformed=bool(failure.form.modes))

    def draft(self, framework: Framework) -> None:
        """Cases are drafts from now on."""
        framework.hurry()


class Refused(Exception):
    """The function has raised the cause, with which it says that something is not offered."""


class BoundCase:
    def __init__(self, framework: Framework, case: Json, owner: Owner, draft: bool = False) -> None:
        self.draft = draft
        self.framework = framework
        self.owner = owner
        self.program = owner.program(case)
        self.probe_seed: int = case.get("probe_seed", 0)
        self.constant: list[int] = []  # The results that are not differentiated.
        self.float_results = 0
        self._prepared: Json | None = None
        self.inputs: list[Json] = case["inputs"]
        names = [tensor["name"] for tensor in self.inputs]
        self.wrt = [names.index(name) for name in case["wrt"]]
        self.data = [tensor_data(tensor) for tensor in self.inputs]
        self.layouts = [tensor.get("layout", "contiguous") for tensor in self.inputs]
        self.seed_layout: str = case.get("seed_layout", "contiguous")
        self.axes = tuple(map(case["vmap"].get, names)) if case.get("vmap") else None
        self.compiled: bool = case.get("compiled", False)
        self.has_64_bits = any(tensor["dtype"] in ("f64", "i64") for tensor in self.inputs)
        self._functions: dict[tuple[bool, bool, Framework], Function] = {}
        self._tried: Tensors | None = None
        # The float results and their shapes, by `wide` and the point.
        self.centres: dict[tuple[bool, bytes], tuple[Doubles, list[Any]]] = {}

    def values(self) -> Json:
        point = np.concatenate([self.data[i] for i in self.wrt], None)
        with self.framework.precision(self.has_64_bits):
            run = Query(self, [], wide=False, batched=False)
            try:
                results = run.results(point)
            except Raised as raised:
                self._raise_if_refused(raised, run, point)
                raise
            tensors = [self._describe(result) for result in results]
        self.float_results = sum(tensor["dtype"] in FLOATS for tensor in tensors)
        self._prepared = self.owner.prepare(self)
        self.centres[False, point.tobytes()] = run.flat_floats(results), run.shapes
        return {"tensors": tensors, **self._prepared}

    def evaluate(self, request: Json) -> Json:
        if self._prepared is None and self.owner.needs_values:
            self.values()
        points = unpack(request["points"])
        levels = [(level["mode"], unpack(level["seeds"])) for level in request["levels"]]
        count = max([len(points)] + [len(seeds) for _, seeds in levels])
        wide, batched = request.get("wide", False), request.get("batched", False)
        with self.framework.precision(wide or self.has_64_bits):
            # Plain values stay eager, so that they are a reference for the compiled ones.
            compiled = self.compiled and bool(levels)
            run = Query(self, levels, wide, batched, compiled, request.get("seconds", math.inf))
            try:
                if request.get("differences"):
                    rows = run.differences(points, count)
                else:
                    rows = run.rows(points, count)
            except Misshapen:
                return {"misshapen": True}
            except Raised as raised:
                if run.compiled:
                    self._require_compilable(points, wide)
                self._raise_if_refused(raised, run, points[0])
                raise
        if any(len(row) != len(rows[0]) for row in rows):
            return {"misshapen": True}
        answer = {"results": pack(np.concatenate(rows))}
        if run.primal is not None:
            answer["primal"] = pack(run.primal)
        return answer

    def _raise_if_refused(self, raised: Raised, run: Query, point: Doubles) -> None:
        error: Any = raised.__cause__
        failure = Failure(error, run.form, run.in_backward, lambda: run.can_be_recorded(point))
        if self.owner.declines(self.framework, failure):
            raise Refused from error

    def _require_compilable(self, points: Doubles, wide: bool) -> None:
        """A function that needs concrete values has no compiled derivative to get wrong."""
        try:
            Query(self, [], wide, batched=False, compiled=True).rows(points, 1)
        except Raised as raised:
            raise Unsupported(f"the function does not compile: {raised.__cause__}") from None

    def function(self, framework: Framework, wide: bool, compiled: bool) -> Function:
        """From all inputs to all results. It is kept, since a framework may have traced it."""
        key = wide, compiled, framework
        if key not in self._functions:
            make = _shared_function if self.draft else _function
            self._functions[key] = make(framework, self.program(wide), compiled, self.axes)
        return self._functions[key]

    def try_out(self, change: Callable[[Tensor], Tensor]) -> Tensors:
        """See Form. The results are kept, so `change` must be the same each time."""
        if self._tried is None:
            self._tried = results_of(self.framework, self.call_once(change))
        return self._tried

    def arguments(self, wide: bool = False) -> Tensors:
        """Those of the first item, if the case is mapped."""
        args = []
        for i, (data, tensor) in enumerate(zip(self.data, self.inputs)):
            axis = self.axes[i] if self.axes else None
            first = data if axis is None else np.asarray(data.take(0, axis))
            widened = wide and tensor["dtype"] in FLOATS
            args.append(
                self.framework.tensor(first, DTYPE_NAMES["f64" if widened else tensor["dtype"]])
            )
        return args

    def call_once(self, change: Callable[[Tensor], Tensor] = lambda x: x) -> Any:
        """What the function returns, with the differentiated inputs passed through a change."""
        args = [change(x) if i in self.wrt else x for i, x in enumerate(self.arguments())]
        return self.program(False)(*args)

    def _describe(self, tensor: Tensor) -> Json:
        name = self.framework.dtype(tensor)
        dtype = case_dtype(name)
        if dtype is None:
            raise Unsupported(f"a result has the dtype {name}")
        numbers = self.framework.numbers(tensor)
        return {"dtype": dtype, "shape": numbers.shape, "data": pack(numbers)}


def _function(
    framework: Framework,
    program: Callable[..., Any],
    compiled: bool,
    axes: tuple[int | None, ...] | None,
) -> Function:
    if compiled:
        program = framework.compiled(program)

    def f(args: Tensors) -> Tensors:
        return results_of(framework, program(*args))

    return f if axes is None else framework.vmap(f, axes)


# Drafts that differ only in their values share what the framework has traced.
_shared_function = functools.lru_cache(maxsize=32)(_function)


def results_of(framework: Framework, returned: Any) -> Tensors:
    if framework.is_tensor(returned):
        found = [returned]
    else:
        found = [tensor for _, tensor in _tree.leaves(returned, framework.is_tensor)]
        if not found:
            kind = type(returned).__name__
            raise Unsupported(f"the function returned a {kind}, and no {framework.name} tensor")
    return [framework.as_real(y) if "complex" in framework.dtype(y) else y for y in found]
