"""One query about a bound case: its values, or a nesting of its derivatives."""

from __future__ import annotations

import contextlib
import copy
import math
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from .._cases import DTYPE_NAMES, FLOATS, Doubles, Json
from .._watchdog import note_progress
from ..frameworks.adapter import Form, Function, Pullback, Tensors, Unsupported
from .bound import NOTHING, BoundCase, vmap

_FLOAT_NAMES = frozenset(DTYPE_NAMES[dtype] for dtype in FLOATS)


class Raised(Exception):
    """Carries an exception from the function or its rules, as opposed to one of ours."""


class Died(Exception):
    """A process of the function's own has crashed or hung. It has the status and the message."""


class Misshapen(Exception):
    """A result or a derivative does not have the shape that it must."""


class OutOfTime(Exception):
    """The query has taken longer than it was allowed."""


class AdapterError(Exception):
    """Our own work has failed inside a transform. It must not pass for the function's failure."""


def theirs(call: Callable[..., Any], *args: Any) -> Any:
    try:
        return call(*args)
    except (Unsupported, Misshapen, Raised, Died, AdapterError):
        raise
    except (Exception, SystemExit) as error:
        raise Raised from error


def _row(matrix: Doubles, index: int) -> Doubles:
    row: Doubles = matrix[index if len(matrix) > 1 else 0]
    return row


class Query:
    def __init__(
        self,
        case: BoundCase,
        levels: list[tuple[str, Doubles]],
        wide: bool,
        batched: bool,
        compiled: bool = False,
        request: Json | None = None,
    ) -> None:
        self.request = request or {}
        self.further_fields: Json = {}  # Of the answer.
        self.deadline = time.monotonic() + self.request.get("seconds", math.inf)
        self.seed_layout = case.seed_layout
        self.compiled = compiled
        self.case = case
        self.levels = levels
        self.wide = wide
        self.batched = batched and bool(levels)
        self.modes = [mode for mode, _ in levels]
        self.plain = not levels and case.plain is not None
        # Staging compiles without optimisation, which would defeat a check of the real compiler.
        self.staged = (
            case.unoptimised and case.framework.parts.compilers.staged is not None and not compiled
        )
        if not levels and case.plain is not None:
            self.staged = self.staged and case.plain.can_be_staged
        self.data = case.data
        self.in_backward = False
        form = Form(
            self.modes, case.axes is not None, self.batched, case.try_out, compiled=compiled
        )
        self.form = case.owner.admit(case, form, wide)
        self.framework = case.framework.for_query(self.form)
        self.function = case.function(self.framework, wide, compiled, self.plain)
        self.dtypes = case.dtypes
        if wide:
            self.dtypes = ["float64" if name in _FLOAT_NAMES else name for name in case.dtypes]
        self.primal: Doubles | None = None
        self.shapes: list[Any] = []  # Of the function's float results at its latest call.

    def keep_to_sets(self, points: Doubles) -> None:
        """The function must not be given a negative probability."""
        case = self.case
        parts = zip(case.wrt, _split(points, case.point_shapes))
        if any(case.roles[k].set == "simplex" and (part < 0).any() for k, part in parts):
            self.function = case.function(
                self.framework, self.wide, self.compiled, self.plain, past_the_edge=True
            )

    def _require_within_reach(self, point: Doubles) -> None:
        case = self.case
        for k, part in zip(case.wrt, _split(point, case.point_shapes)):
            if case.roles[k].is_out_of_reach(part):
                raise Raised from ValueError(f"{case.inputs[k]['name']} is far from its set")

    def rows(self, points: Doubles, count: int) -> list[Doubles]:
        one_function = len(points) == 1 and all(
            len(directions) == 1 for _, directions in self.levels[:-1]
        )
        if self.levels and one_function and self.batched:
            return self._batched(points[0])
        if count > 2 and one_function and self.modes[-1] == "reverse" and not self.staged:
            rows = self._pull_back_all(points[0])
            if rows is not None:
                return rows
        return [self._one(points, i) for i in range(count)]

    def differences(self, points: Doubles, count: int) -> list[Doubles]:
        known = not self.levels and points[0].tobytes() == self.case.point.tobytes()
        centres = self.case.centres if known else {}
        if self.wide not in centres:
            centres[self.wide] = self._one(points, 0), self.shapes
        centre, shapes = centres[self.wide]
        rows = [centre]
        for i in range(1, count):
            try:
                row = self._one(points, i)
            except (Raised, Misshapen):
                row, self.shapes = centre, [None]
            rows.append(row if self.shapes == shapes else np.full(len(centre), np.nan))
        return rows

    def results(self, point: Doubles) -> Tensors:
        """Of every dtype."""
        results: Tensors = self._call(Query._results_at, point, [])
        return results

    def can_be_recorded(self, point: Doubles) -> bool:
        try:
            theirs(self.framework.vjp, self._plain, self._point(point), False)
        except Raised:
            return False
        return True

    def flat_floats(self, results: Tensors) -> Doubles:
        return self._flat(self._floats(results))

    def _call(self, step: Callable[..., Any], point: Doubles, directions: list[Doubles]) -> Any:
        """Runs a method that makes tensors from a point and a direction for each level."""
        if self.case.roles:
            self._require_within_reach(point)
        if self.staged:
            # What cannot be staged, or fails there, is run as usual.
            staged: Any = self.framework.parts.compilers.staged
            with contextlib.suppress(Exception):
                return staged(*self._pure(step), point, directions, self.data)
        return theirs(step, self, point, directions)

    def trace_key(self) -> Hashable:
        """Equal for queries that a framework traces alike."""
        case = self.case
        return self.function, *self.dtypes, *case.point_shapes, *case.wrt, *self.modes, self.batched

    def _pure(self, step: Callable[..., Any]) -> tuple[Hashable, Callable[..., Any]]:
        """The step as a function of arrays alone, and what tells it from other such functions."""

        def pure(point: Doubles, directions: list[Doubles], data: list[Doubles]) -> Any:
            run = copy.copy(self)
            run.data = data
            run.function = self.framework.parts.compilers.traced_once(self.function)
            return step(run, point, directions)

        return (step, self.trace_key()), pure

    def _results_at(self, point: Doubles, directions: list[Doubles]) -> Tensors:
        return self.function(self._arguments(self._point(point)))

    def _derivatives_at(self, point: Doubles, directions: list[Doubles]) -> tuple[Tensors, Tensors]:
        return self._level(directions, self._point(point))

    def _arguments(self, args: Tensors) -> Tensors:
        framework, case = self.framework, self.case
        try:
            if case.all_vary:
                return list(map(framework.parts.memory.argument, args, case.layouts))
            given = dict(zip(case.wrt, args))
            return [
                framework.parts.memory.argument(given[i], layout)
                if i in given
                else framework.parts.memory.lay_out(
                    framework.tensor(self.data[i], self.dtypes[i]), layout
                )
                for i, layout in enumerate(case.layouts)
            ]
        except Exception as error:
            raise AdapterError(f"cannot make an argument: {error}") from error

    def _floats(self, results: Tensors) -> Tensors:
        dtype, constant = self.framework.dtype, self.case.constant
        floats, self.shapes = [], []
        for k, y in enumerate(results):
            if dtype(y) in _FLOAT_NAMES and k not in constant:
                floats.append(y)
                self.shapes.append(y.shape)
        return floats

    def _plain(self, args: Tensors) -> Tensors:
        return self._floats(self.function(self._arguments(args)))

    def _point(self, point: Doubles) -> Tensors:
        """The differentiated inputs."""
        make, parts = self.framework.tensor, _split(point, self.case.point_shapes)
        try:
            return [make(part, self.dtypes[i]) for part, i in zip(parts, self.case.wrt)]
        except Exception as error:
            raise AdapterError(f"cannot make a tensor: {error}") from error

    def _directions(self, directions: Doubles, like: Tensors) -> Tensors:
        """Tensors like these from a flat row, or from several rows along a new first axis."""
        parts = _split(directions, [tuple(x.shape) for x in like])
        framework, layout = self.framework, self.seed_layout
        try:
            made = [framework.tensor(part, framework.dtype(x)) for part, x in zip(parts, like)]
            return (
                made
                if layout == "contiguous"
                else [framework.parts.memory.lay_out(t, layout) for t in made]
            )
        except Exception as error:
            raise AdapterError(f"cannot make a direction: {error}") from error

    def _level(self, directions: list[Doubles], args: Tensors) -> tuple[Tensors, Tensors]:
        """The values of the function below the last level, and their derivative."""
        inner = self._nested(directions[:-1])
        if self.modes[len(directions) - 1] == "forward":
            return self._push_forward(inner, args, self._directions(directions[-1], args))
        values, pullback = self._record(inner, args, False)
        self.in_backward = True
        return values, self._filled(pullback(self._directions(directions[-1], values)), args)

    def _record(self, f: Function, args: Tensors, reused: bool) -> tuple[Tensors, Pullback]:
        values, pullback = self.framework.vjp(f, args, reused)
        if len(self.modes) == 1 and not (self.wide or self.staged or self.form.mapped):
            self.case.recorded = values
        return values, pullback

    def _record_with_inputs(self, args: Tensors, reused: bool) -> tuple[Tensors, Pullback, Tensors]:
        """The values, their pullback, and the very tensors that the function was given."""
        handed: Tensors = []

        def f(args: Tensors) -> Tensors:
            handed[:] = self._arguments(args)
            return self._floats(self.function(list(handed)))

        values, pullback = theirs(self.framework.vjp, f, args, reused)
        return values, pullback, handed

    def _push_forward(
        self, f: Function, args: Tensors, directions: Tensors
    ) -> tuple[Tensors, Tensors]:
        values, tangents = self.framework.jvp(f, args, directions)
        return values, self._filled(tangents, values)

    def _nested(self, directions: list[Doubles]) -> Function:
        return (lambda args: self._level(directions, args)[1]) if directions else self._plain

    def _direction_rows(self, index: int) -> list[Doubles]:
        return [_row(directions, index) for _, directions in self.levels]

    def _filled(self, derivatives: Tensors, like: Tensors) -> Tensors:
        """With zeros for None."""
        filled = [
            self.framework.parts.algebra.zeros_like(x) if d is None else d
            for d, x in zip(derivatives, like)
        ]
        for derivative, x in zip(filled, like):
            # Under vmap a shape may be unknown, so there only the total is checked.
            if derivative.shape != x.shape and not self.batched:
                raise Misshapen(
                    f"it has the shape {list(derivative.shape)} instead of {list(x.shape)}"
                )
        return filled

    def _start_a_call(self) -> None:
        note_progress()
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def _one(self, points: Doubles, index: int) -> Doubles:
        self._start_a_call()
        self.in_backward = False
        point = points[index if len(points) > 1 else 0]
        if not self.levels:
            return self._flat(self._floats(self._call(Query._results_at, point, [])))
        values, derivatives = self._call(Query._derivatives_at, point, self._direction_rows(index))
        if index == 0:
            self.primal = self._flat(values)
        return self._flat(derivatives)

    def _pull_back_all(self, point: Doubles) -> list[Doubles] | None:
        """One forward pass for all cotangents. None if the backward pass can only run once.

        A rule may overwrite what was saved for it, so the first cotangent is sent again last.
        """
        args, directions = self._point(point), self.levels[-1][1]
        inner = self._nested(self._direction_rows(0)[:-1])
        values, pullback = theirs(self._record, inner, args, True)
        self.primal = self._flat(values)

        def pull(direction: Doubles) -> Doubles:
            self._start_a_call()
            return self._flat(
                self._filled(theirs(pullback, self._directions(direction, values)), args)
            )

        try:
            rows = [pull(direction) for direction in directions]
            return rows if pull(directions[0]).tobytes() == rows[0].tobytes() else None
        except Raised:
            return None

    def _batch_at(self, point: Doubles, directions: list[Doubles]) -> Tensors:
        """The last of the directions is a matrix, whose rows go through vmap."""
        args, inner = self._point(point), self._nested(directions[:-1])
        if self.modes[-1] == "forward":
            like = args

            def one(direction: Tensors) -> Tensors:
                return self._push_forward(inner, args, direction)[1]
        else:
            like, pullback = self.framework.vjp(inner, args, False)

            def one(direction: Tensors) -> Tensors:
                return self._filled(pullback(direction), args)

        return vmap(self.framework, one, [0] * len(like))(self._directions(directions[-1], like))

    def _batched(self, point: Doubles) -> list[Doubles]:
        directions = self.levels[-1][1]
        stacked = self._call(Query._batch_at, point, [*self._direction_rows(0)[:-1], directions])
        parts = [self.framework.numbers(tensor) for tensor in stacked]
        for part in parts:
            if part.shape[:1] != (len(directions),):
                kind = "tangents" if self.modes[-1] == "forward" else "cotangents"
                raise Misshapen(
                    f"for a batch of {len(directions)} {kind} it has the shape {list(part.shape)}, "
                    f"whose first axis should have the length {len(directions)}"
                )
        return [
            np.concatenate([NOTHING] + [p[i].ravel() for p in parts])
            for i in range(len(directions))
        ]

    def _flat(self, tensors: Tensors) -> Doubles:
        """Always a copy, since the function may hand out a buffer that it reuses. A framework that
        runs asynchronously raises the function's errors only here."""
        if len(tensors) == 1:
            only: Doubles = theirs(self.framework.numbers, tensors[0]).flatten()
            return only
        parts = [theirs(self.framework.numbers, tensor).ravel() for tensor in tensors]
        return np.concatenate(parts or [NOTHING])


def _split(flat: Doubles, shapes: Sequence[tuple[int, ...]]) -> list[Doubles]:
    """Cuts the last axis into pieces of these shapes."""
    pieces, start = [], 0
    try:
        if len(shapes) == 1:
            return [flat.reshape(shapes[0] if flat.ndim == 1 else flat.shape[:-1] + shapes[0])]
        for shape in shapes:
            end = start + math.prod(shape)
            pieces.append(flat[..., start:end].reshape(flat.shape[:-1] + shape))
            start = end
    except (TypeError, ValueError):
        raise Misshapen from None
    if start != flat.shape[-1]:
        raise Misshapen
    return pieces
