"""A query whose forward and backward pass have another call, or a write, around them."""

from __future__ import annotations

import contextlib
import functools

from .._cases import Doubles
from ..frameworks.adapter import Pullback, Tensors, Unsupported
from .bulk import read_matrix
from .query import Query, Raised, theirs


class SequenceOfCalls(Query):
    def rows(self, points: Doubles, count: int) -> list[Doubles]:
        if self.framework.parts.compilers.is_pure:
            raise Unsupported("its transforms take only pure functions")
        self._direction = self.levels[-1][1][0]
        sequence = self.request["convention"]["sequence"]
        if sequence == "two_steps":
            return [self._two_steps(points[0])]
        if sequence == "written_input":
            return [self._with_a_write(points[0], self.request["convention"]["written"])]
        other = read_matrix(self.request["other_point"])[0]
        if sequence == "before_another":
            misuse, args = self.framework.parts.memory.misuse, map(self._point, (points[0], other))
            with contextlib.suppress(Raised):  # The other point may be outside its domain.
                self.further_fields["misuse"] = theirs(misuse, self._plain, *args)
            return self._two_calls(points[0], other)[:1]
        return self._two_calls(other, points[0])[1:]

    def _forward(self, point: Doubles) -> tuple[Tensors, Tensors, Pullback]:
        self._start_a_call()
        args = self._point(point)
        try:
            values, pullback = theirs(self.framework.vjp, self._plain, args, False)
        except Raised as raised:
            raise Unsupported("it refuses the other call") from raised
        return args, values, pullback

    def _backward(self, args: Tensors, values: Tensors, pullback: Pullback) -> Doubles:
        self._start_a_call()
        self.in_backward = True
        if self._flat(values).size != self._direction.size:
            raise Unsupported("the other call has results of other shapes")
        return self._flat(
            self._filled(theirs(pullback, self._directions(self._direction, values)), args)
        )

    def _require_no_memory(self, alone: Doubles, after_another: Tensors) -> None:
        """A function whose value depends on earlier calls has another gradient too."""
        if self._flat(after_another).tobytes() != alone.tobytes():
            raise Unsupported("its value depends on earlier calls")

    def _two_calls(self, first: Doubles, second: Doubles) -> list[Doubles]:
        alone = self._flat(self._forward(second)[1])
        calls = [self._forward(first)]
        with self.case.owner.keeping_state():
            calls.append(self._forward(second))
        self._require_no_memory(alone, calls[1][1])
        return [self._backward(*call) for call in calls]

    def _two_steps(self, point: Doubles) -> Doubles:
        earlier: list[Doubles] = []

        def step(args: Tensors) -> Tensors:
            if not earlier:
                values = self._plain(args)
                earlier.append(self._flat(values))
                return values
            with self.case.owner.keeping_state():
                values = self._plain(args)
            self._require_no_memory(earlier[0], values)
            return values

        # Unequal parts, or a buffer that the second step overwrites would still add up.
        directions = [
            functools.partial(self._directions, self._direction * share) for share in (0.25, 0.75)
        ]
        args, self.in_backward = self._point(point), True
        gradients = theirs(self.framework.parts.memory.accumulated, step, args, directions)
        return self._flat(self._filled(gradients, args))

    def _with_a_write(self, point: Doubles, position: int) -> Doubles:
        args = self._point(point)
        values, pullback, handed = self._record_with_inputs(args, False)
        try:
            theirs(self.framework.parts.memory.overwrite, handed[position])
            return self._backward(args, values, pullback)
        except Raised as raised:
            raise Unsupported("it notices the write") from raised
