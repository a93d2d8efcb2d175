"""Checks one recorded call: at its own arguments, and perhaps around them."""

from __future__ import annotations

import contextlib
import sys
import textwrap
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import _options, _run, _settings, _tree, frameworks
from .._api import located
from .._arguments import Arguments
from .._cases import Json
from .._results import Report, Result, Unchecked, inferred_text
from .._search import Search, example_of
from .._user import Options, UserFunction
from ..frameworks.recording import Call, Traced
from ..inference.example import Probing, parameters_of
from ..inference.probe import Probe
from ..protocol.bound import results_of
from .recorder import Recorded
from .state import restored

# A suite has many functions, so each call gets fewer cases than a test of its own would.
_DECIDED_CASES = 150
# For a tensor whose values were not recorded: the first that the function takes.
_RANGES = ((-2.0, 2.0), (0.1, 3.0), (0.1, 0.9), (1.1, 3.0))


def outcome_of(recorded: Recorded, fuzzes: bool, options: Mapping[str, Any]) -> Json:
    """Plain data, which a worker of xdist can send. `options` are the user's for the function."""
    outcome: Json = {"name": recorded.name, "test": recorded.test, "status": "not checked"}
    if recorded.call is None:
        return {**outcome, "line": recorded.why_not}
    try:
        with restored(recorded.state):
            outcome.update(_Check(recorded, recorded.call, options).outcome(fuzzes))
        if (error := outcome.pop("error", None)) is not None:
            # A script that needs one of the test's patches would not run as it is printed.
            needs_patches = any(place.get() != x for place, x in recorded.state)
            script = "" if needs_patches else runnable_script(recorded.call, error)
            outcome["text"] = "\n\n".join(
                filter(None, [str(error).partition("\n\n")[0], script, outcome["text"]])
            )
    except Exception as cause:
        outcome["line"] = " ".join(str(cause).partition("\nThe signature was")[0].split())
        verdicts = cause.verdicts.keys() if isinstance(cause, Unchecked) else {""}
        if verdicts <= {"kink", "out_of_domain"} and cause.__cause__ is None:
            outcome.update(status="no derivative", line="it is called where it has none")
    return outcome


class _Check:
    def __init__(self, recorded: Recorded, call: Call, options: Mapping[str, Any]) -> None:
        self._recorded, self._call = recorded, call
        self._options = {**(call.options or {}), **options}
        self._framework = frameworks.load(recorded.framework)
        self._ignore = list(_options.patterns(self._options.get("ignore", ())))
        self._constants: Collection[str] = ()
        for bounds in _RANGES:
            user = self._user(bounds)
            if not any(
                True for _ in _tree.leaves([call.args, call.kwargs], _is_traced)
            ) or _is_finite(user):
                break
        self._bounds = bounds
        if recorded.constants is None:
            self._constants = _without_a_gradient(user)

    def _user(self, bounds: tuple[float, float]) -> UserFunction:
        framework, call, random = self._framework, self._call, np.random.default_rng(0)
        constants = set(self._recorded.constants or ())

        def made_up(x: Traced) -> Any:
            numbers = random.uniform(*bounds, x.shape) * ("int" not in x.dtype)
            with framework.parts.precision.allowing(x.dtype.endswith("64")):
                tensor = framework.tensor(np.asarray(numbers), x.dtype)
            constants.update([id(tensor)] * (id(x) in constants))
            return tensor

        args, kwargs = _tree.mapped([call.args, call.kwargs], _is_traced, made_up)
        template: Any = example_of(call.f, framework, args, kwargs, tensors=0)
        if self._recorded.constants is not None:
            self._constants = {slot.name for slot in template.slots if id(slot.tensor) in constants}
        modes = _options.modes_of(self._options.get("modes"))
        options = Options(modes, weights=False, ignore=self._ignore)
        return UserFunction(call.f, framework, template, options, self._recorded.name)

    def outcome(self, fuzzes: bool) -> Json:
        result, user = self._search(fuzzes)
        status = "accepted" if result.accepted else "ok"
        if result.errors and result.errors[0].verdict == "wrong_gradient":
            if steps := _arguments_with_steps(user, self._constants):
                self._ignore += steps
                line = f"it is a step function of {', '.join(steps)}, with a gradient of its own"
                if set(steps) | set(self._constants) >= _floats_of(user).keys():
                    return {"status": "surrogate", "line": line}
                result, user = self._search(fuzzes)
                if not result.errors:
                    return {"status": "surrogate", "line": line}
        if not result.errors:
            counts = {"passed": result.verdicts.get("ok", 0), "warnings": len(result.warnings)}
            return {"status": status, "checked": result.checked, **counts}
        error = result.errors[0]
        if self._recorded.constants is None and "NotImplementedError" in error.summary:
            return {"status": "no derivative", "line": "its backward pass is not implemented"}
        text = inferred_text(result.signature)
        return {"status": "ERROR", "line": error.verdict, "error": error, "text": text}

    def _search(self, fuzzes: bool) -> tuple[Result, UserFunction]:
        """Only the call itself is an obligation, since the test vouches for no other."""
        settings, options, user = _settings.current, self._options, self._user(self._bounds)
        job: Json = {"seed": settings.seed, "fail_fast": True, "decided": _DECIDED_CASES}
        job["order"] = _options.whole("order", options.get("order", 1), 1, 3)
        job["tolerance"] = _options.tolerance(options.get("rtol", 0), options.get("atol", 0))
        job["modes"] = user.options.modes if "modes" in options else ["reverse"]
        name, constants = self._recorded.name, self._constants
        if fuzzes:
            with contextlib.suppress(ValueError):
                job.update(_options.limits(None, settings.seconds))
                search = Search(user, job, None, constants, name, Probing.CAREFULLY)
                return search.run(False, located), user
        job = {**job, "only_the_example": True, "runs": 100}
        job.pop("seconds", None)
        user = self._user(self._bounds)
        return Search(user, job, None, constants, name, Probing.NOT_AT_ALL).run(
            False, located
        ), user


def runnable_script(call: Call, error: Report) -> str:
    """The report's script with the lines that import the function, if it then fails alone."""
    code = call.code[0] if isinstance(call.code, (list, tuple)) else call.code or call.f
    module: Any = sys.modules.get(getattr(code, "__module__", ""))
    path = sys.path[:]
    try:
        names = (
            k
            for k, x in vars(module).items()
            if call.f is x or getattr(x, "__wrapped__", None) is code
        )
        f = f"{module.__name__}.{next(names, '')}"
        f = f"torch.ops.{call.name.replace('::', '.')}" if "::" in call.name else f
        variable = error.script.rpartition("jacfuzz.")[2].partition("(")[2].partition(",")[0]
        depth = module.__name__.count(".") + module.__file__.endswith("__init__.py")
        lines = ["import sys", f"sys.path.insert(0, {str(Path(module.__file__).parents[depth])!r})"]
        lines += [
            f"import {module.__name__}" + ", torch" * ("::" in call.name),
            f"{variable} = {f}",
        ]
        script = "\n".join([*lines, error.script.rstrip()])
        with contextlib.redirect_stdout(None):
            exec(script, {})
    except AssertionError:
        return textwrap.indent(script, "    ")
    except Exception:
        return ""
    finally:
        sys.path[:] = path
    return ""


def _is_traced(value: Any) -> bool:
    return isinstance(value, Traced)


def _floats_of(user: UserFunction) -> dict[str, Any]:
    slots = user.template.slots if user.template else ()
    return {s.name: s.tensor for s in slots if "float" in user.framework.dtype(s.tensor)}


def _probe(user: UserFunction) -> Probe:
    template: Any = user.template
    return Probe(user, template, parameters_of(template))


def _is_finite(user: UserFunction) -> bool:
    with contextlib.suppress(Exception), _run.set_up(user):
        return _probe(user).is_finite
    return False


def _arguments_with_steps(user: UserFunction, constants: Collection[str]) -> list[str]:
    """Those that change the results, but only in jumps. A small move crosses a jump to at most one
    side, while a slope shows to both."""
    found, random = [], np.random.default_rng(0)
    with contextlib.suppress(Exception), _run.set_up(user):
        probe = _probe(user)
        for k, p in enumerate(probe.parameters):
            if not p.is_float or p.name in constants:
                continue
            share = 2.0**-6 if p.dtype in ("f16", "bf16") else 2.0**-16
            centres, sloped = set(), False
            for scale in (0, 0.1, 1, 5):
                x = scale * random.normal(size=p.data.shape) if scale else p.data
                step = share * np.abs(x) * random.uniform(1, 2, x.shape)
                sides = [probe.results_with(k, x + side * step) for side in (-1, 0, 1)]
                if all(side is not None for side in sides):
                    below, centre, above = (np.concatenate(side, None) for side in sides)  # type: ignore[arg-type]
                    sloped = sloped or bool(((below != centre) & (above != centre)).any())
                    centres.add(centre.tobytes())
            found += [p.name] * (not sloped and len(centres) > 1)
    return found


def _without_a_gradient(user: UserFunction) -> Collection[str]:
    """A rule owes none for a mask or a target, and only a test that differentiates can tell."""
    framework, floats = user.framework, _floats_of(user)
    template: Arguments = user.template  # type: ignore[assignment]
    memory, random = framework.parts.memory, np.random.default_rng(0)

    def f(tensors: list[Any]) -> list[Any]:
        given = {name: memory.argument(x, "contiguous") for name, x in zip(floats, tensors)}
        args, kwargs = template.with_values([given.get(s.name, s.tensor) for s in template.slots])
        results = results_of(framework, user.module.bound(None, {})(*args, **kwargs))
        return [y for y in results if "float" in framework.dtype(y)]

    wide = any(framework.dtype(x) == "float64" for x in floats.values())
    with (
        contextlib.suppress(Exception),
        _run.set_up(user),
        framework.parts.precision.allowing(wide),
    ):
        results, pullback = framework.vjp(f, list(map(memory.copy, floats.values())), False)
        seeds = [
            framework.tensor(np.asarray(random.normal(size=y.shape)), framework.dtype(y))
            for y in results
        ]
        gradients = zip(floats, pullback(seeds))
        return {name for name, g in gradients if g is None or not framework.numbers(g).any()}
    return ()
