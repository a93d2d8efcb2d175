"""Counts the work of a user's function, from which a run plans its cases and its largest sizes."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable

from .frameworks.adapter import Framework, Function, Tensors
from .frameworks.work import Work

# A derivative usually takes three times the work of the value, so this is far from usual.
_COSTLY_FACTOR = 10
# A rule that grows faster than its function already stands out in a case of so many elements.
_ELEMENTS_TO_SHOW_A_COSTLY_RULE = 2048

# Calls its argument with the plain function and the inputs of a case.
Study = Callable[[Callable[[Function, Tensors], Work]], Work]


class WorkCounter:
    """Counts once for all the cases that have the same `shapes`."""

    def __init__(self, framework: Framework) -> None:
        self._framework = framework
        self._counted: dict[Hashable, Work] = {}
        self._is_costly: dict[str, bool] = {}  # For each mode that has been counted.

    def of_the_value(self, shapes: Hashable, study: Study) -> Work:
        return self._once(shapes, study, self._framework.parts.inspection.work)

    def of_a_costly_rule(
        self, shapes: Hashable, study: Study, mode: str, elements: int
    ) -> Work | None:
        """The work of a derivative if it is far more than the value's, as it is for a custom rule
        that builds a dense Jacobian."""
        was_costly = self._is_costly.get(mode)
        if was_costly is False and elements > _ELEMENTS_TO_SHOW_A_COSTLY_RULE:
            return None
        value = self.of_the_value(shapes, study)
        rule = self._once((shapes, mode), study, functools.partial(self._of_a_derivative, mode))
        is_costly = (
            rule.ops > _COSTLY_FACTOR * value.ops or rule.elements > _COSTLY_FACTOR * value.elements
        )
        self._is_costly[mode] = is_costly or bool(was_costly)
        return rule if is_costly else None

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
