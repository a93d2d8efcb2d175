"""Tries a function on other arguments than its example's."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from .._ambient import SameRandomness
from .._arguments import Arguments, describe
from .._cases import DTYPE_NAMES, Doubles
from .._user import UserFunction
from .._watchdog import note_progress
from ..frameworks.adapter import Function, Tensors
from ..protocol.bound import results_of
from .parameter import Array, Parameter


def parameters_of(template: Arguments) -> list[Parameter]:
    return [Parameter.of(describe(template.framework, s.name, s.tensor)) for s in template.slots]


class How(NamedTuple):
    """How a call differs from the example, beside its tensors' values."""

    dtype_of_one: tuple[int, str] | None = None
    options: tuple[tuple[str, int], ...] = ()
    autocast: bool = False
    backward: bool = False  # The backward pass has to work too.


PLAIN = How()


class Probe:
    def __init__(self, user: UserFunction) -> None:
        """The function must have an example."""
        assert user.template is not None
        self._user, self._template = user, user.template
        self.parameters = parameters = parameters_of(user.template)
        self.example = [p.data for p in parameters]
        self._randomness = SameRandomness(user.generators, 0)
        self.is_finite = _are_finite(self.call(self.example))

    def call(
        self, data: Sequence[Array], floats: str | None = None, how: How = PLAIN
    ) -> list[Doubles]:
        """With `floats`, all float arguments and weights have that dtype."""
        framework, user = self._user.framework, self._user
        note_progress()
        dtypes = [floats if floats and p.is_float else p.dtype for p in self.parameters]
        if how.dtype_of_one:
            position, dtypes[position] = how.dtype_of_one
        with framework.parts.precision.allowing("f64" in dtypes or "i64" in dtypes):
            tensors = []
            for p, x, dtype in zip(self.parameters, data, dtypes):
                parts = np.stack([x.real, x.imag], -1) if p.is_complex else x
                tensor = framework.tensor(np.array(parts, float), DTYPE_NAMES[dtype])
                if p.structure == "sparse":
                    tensor = framework.parts.algebra.as_sparse(tensor, np.array(np.nonzero(x)))
                tensors.append(
                    framework.parts.algebra.as_complex(tensor) if p.is_complex else tensor
                )

            def run(tensors: Tensors) -> Tensors:
                args, kwargs = self._template.with_tensors(tensors, (), dict(how.options))
                user.module.set_mode(None)
                f = user.module.bound(DTYPE_NAMES[floats] if floats else None, {})
                if how.autocast:
                    f = framework.parts.precision.under_autocast(f, framework.parts.process.device)
                results = results_of(framework, self._randomness.call(lambda: f(*args, **kwargs)))
                # A formula may happen to give a value for another number of variables.
                if framework.parts.rules and data[0].shape != self.example[0].shape:
                    user.f.latest.run_the_derivatives()
                return results

            if how.backward:
                self._pull_back(run, tensors)
            return [framework.numbers(y).copy() for y in self._run(run, tensors, (floats, how))]

    def _pull_back(self, f: Function, tensors: Tensors) -> None:
        framework = self._user.framework
        varied = [k for k, p in enumerate(self.parameters) if p.is_float and not p.fixed]

        def of_the_floats(floats: Tensors) -> Tensors:
            given = dict(zip(varied, floats))
            return f([given.get(k, x) for k, x in enumerate(tensors)])

        with self._user.compilation.eagerly():
            results, pullback = framework.vjp(of_the_floats, [tensors[k] for k in varied], False)
            pullback([framework.parts.algebra.zeros_like(y) for y in results])

    def _run(self, f: Function, tensors: Tensors, form: Hashable) -> Tensors:
        """As one program if it can be, since eager JAX compiles each op for each new shape."""
        if self._user.stages and (staged := self._user.framework.parts.compilers.staged):
            with contextlib.suppress(Exception):
                results: Tensors = staged((self, form), f, tensors)
                return results
        with self._user.compilation.eagerly():
            return f(tensors)

    def results(
        self, data: Sequence[Array], floats: str | None = None, how: How = PLAIN
    ) -> list[Doubles] | None:
        """None if the function refuses, or stops being finite."""
        try:
            results = self.call(data, floats, how)
        except Exception:
            return None
        return results if _are_finite(results) or not self.is_finite else None

    def results_with(self, position: int, x: Array) -> list[Doubles] | None:
        """In place of one of the example's tensors."""
        if self.parameters[position].stays_positive and (x <= 0).any():
            return None
        return self.results(replaced(self.example, position, x))


def replaced(data: Sequence[Array], position: int, x: Array) -> list[Array]:
    return [x if k == position else other for k, other in enumerate(data)]


def differ(a: list[Doubles] | None, b: list[Doubles] | None) -> bool:
    """False unless both are results."""
    if a is None or b is None:
        return False
    return not all(np.array_equal(x, y, equal_nan=True) for x, y in zip(a, b))


def _are_finite(results: Sequence[Doubles]) -> bool:
    return all(np.isfinite(y).all() for y in results)
