"""Tells from a few calls what a rule is meant to do, where the test does not say."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from typing import Any

import numpy as np

from .. import _run
from .._user import UserFunction
from ..inference.probe import Probe
from ..protocol.bound import results_of


def is_finite(user: UserFunction) -> bool:
    with contextlib.suppress(Exception), _run.set_up(user):
        return Probe(user).is_finite
    return False


def arguments_with_steps(user: UserFunction, constants: Collection[str]) -> list[str]:
    """The arguments of which the function is a step function. A small move crosses a jump on at
    most one side, while a slope shows on both."""
    found, random = [], np.random.default_rng(0)
    with contextlib.suppress(Exception), _run.set_up(user):
        probe = Probe(user)
        for k, p in enumerate(probe.parameters):
            share = 2.0**-6 if p.dtype in ("f16", "bf16") else 2.0**-16
            centres, sloped = set(), False
            for scale in (0, 0.1, 1, 5) if p.is_float and p.name not in constants else ():
                x = scale * random.normal(size=p.data.shape) if scale else p.data
                step = share * np.abs(x) * random.uniform(1, 2, x.shape)
                sides: Any = [probe.results_with(k, x + side * step) for side in (-1, 0, 1)]
                if None not in sides:
                    below, centre, above = (np.concatenate(side, None) for side in sides)
                    sloped = sloped or bool(((below != centre) & (above != centre)).any())
                    centres.add(centre.tobytes())
            found += [p.name] * (not sloped and len(centres) > 1)
    return found


def floats_of(user: UserFunction) -> dict[str, Any]:
    slots = user.template.slots if user.template else ()
    return {s.name: s.tensor for s in slots if "float" in user.framework.dtype(s.tensor)}


def without_a_gradient(user: UserFunction) -> Collection[str]:
    """A rule need not give a gradient for a mask or a target. Only a test that differentiates it
    shows that one is wanted."""
    framework, floats, random = user.framework, floats_of(user), np.random.default_rng(0)
    template: Any = user.template
    memory, precision = framework.parts.memory, framework.parts.precision

    def f(tensors: list[Any]) -> list[Any]:
        given = {name: memory.argument(x, "contiguous") for name, x in zip(floats, tensors)}
        args, kwargs = template.with_values([given.get(s.name, s.tensor) for s in template.slots])
        results = results_of(framework, user.module.bound(None, {})(*args, **kwargs))
        return [y for y in results if "float" in framework.dtype(y)]

    wide = any(framework.dtype(x) == "float64" for x in floats.values())
    with contextlib.suppress(Exception), _run.set_up(user), precision.allowing(wide):
        results, pullback = framework.vjp(f, list(map(memory.copy, floats.values())), False)
        numbers = [np.asarray(random.normal(size=y.shape)) for y in results]
        directions = [framework.tensor(x, framework.dtype(y)) for x, y in zip(numbers, results)]
        gradients = zip(floats, pullback(directions))
        return {name for name, g in gradients if g is None or not framework.numbers(g).any()}
    return ()
