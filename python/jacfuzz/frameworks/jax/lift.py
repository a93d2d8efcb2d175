"""Runs a JAX function in f64, although it holds less precise arrays or casts inside."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

from ..work import work_of

# Changes a result of the primitive that it names.
After = Callable[[str, Any], Any]

_LOW_PRECISION = ("float32", "float16", "bfloat16")  # The coarsest last.
# These only call a program, whose derivative rules play no part in its value.
_CALLS = frozenset(
    ("jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint")
)


def _is_low_precision(dtype: Any) -> bool:
    return isinstance(dtype, (type, jnp.dtype)) and jnp.dtype(dtype).name in _LOW_PRECISION


def _programs(equation: Any) -> list[Any]:
    return [p for p in equation.params.values() if isinstance(p, (core.ClosedJaxpr, core.Jaxpr))]


def _casts(program: Any) -> Iterator[str]:
    for equation in program.eqns:
        if equation.primitive.name in _CALLS:
            yield from _casts(_programs(equation)[0])
        elif equation.primitive.name == "convert_element_type":
            [source] = equation.invars
            if jnp.issubdtype(source.aval.dtype, jnp.floating) and not source.aval.weak_type:
                yield jnp.dtype(equation.params["new_dtype"]).name


def lowest_precision(f: Callable[..., Any], *args: Any) -> str | None:
    """The least precise dtype that the function casts a float to."""
    met = set(_casts(jax.make_jaxpr(f)(*args)))
    return next((name for name in reversed(_LOW_PRECISION) if name in met), None)


def work(program: Any) -> tuple[float, float]:
    """The primitives of a program, and the elements that they compute in all iterations."""
    ops = elements = 0.0
    for equation in program.eqns:
        shapes = [getattr(x.aval, "shape", ()) for x in [*equation.invars, *equation.outvars]]
        inner = [work(each) for each in _programs(equation)]
        ops += 1 + sum(count for count, _ in inner)
        elements += work_of(equation.primitive.name, shapes)
        # An op in a loop costs as much as a few dozen elements.
        elements += equation.params.get("length", 1) * sum(30 * a + b for a, b in inner)
    return ops, elements


def loops_outside_jit(program: Any) -> int:
    """Their bodies are new closures at every call, which JAX's caches do not recognise."""
    count = 0
    for equation in program.eqns:
        name = equation.primitive.name
        if name in ("while", "scan", "cond", "custom_linear_solve"):
            count += 1
        elif name not in ("jit", "pjit"):
            count += sum(map(loops_outside_jit, _programs(equation)))
    return count


def lifted(f: Callable[..., Any], after: After = lambda name, y: y) -> Callable[..., Any]:
    """Has the function's values, and none of its own derivative rules."""

    def call(*args: Any) -> Any:
        program, shapes = jax.make_jaxpr(f, return_shape=True)(*args)
        results = _run(program, jax.tree.leaves(args), after)
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return call


def _widened(x: Any) -> Any:
    return jnp.asarray(x, "float64") if _is_low_precision(getattr(x, "dtype", None)) else x


def _run(program: Any, args: list[Any], after: After) -> list[Any]:
    jaxpr = getattr(program, "jaxpr", program)
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*getattr(program, "consts", ()), *args]))

    def read(variable: Any) -> Any:
        if isinstance(variable, core.Literal):
            return _widened(jnp.asarray(variable.val, variable.aval.dtype))
        return _widened(known[variable])

    for equation in jaxpr.eqns:
        operands = [read(variable) for variable in equation.invars]
        if equation.primitive.name in _CALLS:
            results = _run(_programs(equation)[0], operands, after)
        else:
            params = equation.params
            wide = {
                k: jnp.dtype("float64") if _is_low_precision(v) else v for k, v in params.items()
            }
            results = equation.primitive.bind(*operands, **wide)
            results = results if equation.primitive.multiple_results else [results]
            results = [after(equation.primitive.name, y) for y in results]
        known.update(zip(equation.outvars, results))
    return [read(variable) for variable in jaxpr.outvars]
