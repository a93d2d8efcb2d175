"""Counts the work of a user's function, from which a run plans its cases and its largest sizes."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable

from .frameworks.adapter import Framework, Function, Tensors
from .frameworks.work import Work

# A framework's own rules take up to 30 times the work of the value.
_COSTLY_FACTOR = 40
# A rule that grows faster than its function already stands out along an axis of this length.
_LONG_AXIS = 128

Shapes = tuple[tuple[int, ...], ...]
# Calls its argument with the plain function and the inputs of a case.
Study = Callable[[Callable[[Function, Tensors], Work]], Work]


class WorkCounter:
    """Counts once for all the cases that have the same `shapes`."""

    def __init__(self, framework: Framework) -> None:
        self._framework = framework
        self._counted: dict[Hashable, Work] = {}
        self._costly_modes: set[str] = set()
        self._counted_axes: set[tuple[str, int, int]] = set()  # By mode, input and axis.

    def of_the_value(self, shapes: Shapes, study: Study) -> Work:
        return self._once(shapes, study, self._framework.parts.inspection.work)

    def of_a_costly_rule(self, shapes: Shapes, study: Study, mode: str) -> Work | None:
        """The work of a derivative if it is far more than the value's, as it is for a custom rule
        that builds a dense Jacobian. A cheap rule is counted once for each long axis."""
        long_axes = {
            (mode, k, axis)
            for k, shape in enumerate(shapes)
            for axis, length in enumerate(shape)
            if length >= _LONG_AXIS
        }
        if mode not in self._costly_modes and long_axes <= self._counted_axes:
            return None
        self._counted_axes |= long_axes
        value = self.of_the_value(shapes, study)
        rule = self._once((shapes, mode), study, functools.partial(self._of_a_derivative, mode))
        most_ops, most_elements = _COSTLY_FACTOR * value.ops, _COSTLY_FACTOR * value.elements
        if rule.ops <= most_ops and rule.elements <= most_elements:
            return None
        self._costly_modes.add(mode)
        return rule

    def _once(
        self, key: Hashable, study: Study, count: Callable[[Function, Tensors], Work]
    ) -> Work:
        if key not in self._counted:
            self._counted[key] = Work()
            with contextlib.suppress(Exception):
                self._counted[key] = study(count)
        return self._counted[key]

    def _of_a_derivative(self, mode: str, f: Function, args: Tensors) -> Work:
        framework = self._framework
        floats = [k for k, x in enumerate(args) if "float" in framework.dtype(x)]

        def of_floats(values: Tensors) -> Tensors:
            given = dict(zip(floats, values))
            results = f([given.get(k, x) for k, x in enumerate(args)])
            return [y for y in results if "float" in framework.dtype(y)]

        def derivative(values: Tensors) -> Tensors:
            if mode == "forward":
                return framework.jvp(of_floats, values, [x + 1 for x in values])[1]
            results, pullback = framework.vjp(of_floats, values, False)
            return pullback(results)

        return framework.parts.inspection.work(derivative, [args[k] for k in floats])
