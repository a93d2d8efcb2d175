"""Records the calls of custom_vjp, custom_jvp and check_grads."""

from __future__ import annotations

import contextlib
from typing import Any

import jax
import jax.numpy as jnp
import jax.test_util
import numpy as np

from ..recording import Call, Note, belongs_to, full_name, replace, watched


def hook(note: Note, undo: contextlib.ExitStack) -> None:
    for kind in jax.custom_vjp, jax.custom_jvp:
        replace(undo, kind, "__call__", watched(kind.__call__, note, _of_a_rule))
    check = watched(jax.test_util.check_grads, note, _of_a_check)
    replace(undo, jax.test_util, "check_grads", check)


def concrete(array: Any) -> Any:
    """Under jit or vmap only the shape is known. Values between 0 and 1 suit most functions."""
    known = array.to_concrete_value() if isinstance(array, jax.core.Tracer) else array
    if known is not None:
        return known
    with jax.ensure_compile_time_eval():
        if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
            return jnp.broadcast_to(jax.random.key(0), array.shape)
        numbers = np.random.default_rng(0).uniform(0.1, 0.9, array.shape)
        return jax.device_put(np.asarray(numbers).astype(array.dtype))


def _is_differentiated(value: Any) -> bool:
    return type(value).__name__ in ("JVPTracer", "LinearizeTracer")


def _of_a_rule(rule: Any, *args: Any, **kwargs: Any) -> Call | None:
    name = full_name(rule.fun)
    if belongs_to(name, "jax"):
        return None
    known = any(map(_is_differentiated, jax.tree.leaves((args, kwargs))))
    return Call(name, rule, args, kwargs, _is_differentiated if known else None)


def _of_a_check(f: Any, args: Any, order: int = 1, *_: Any, **options: Any) -> Call:
    given = jax.tree.map(lambda x: jnp.asarray(x) if isinstance(x, float) else x, tuple(args))
    return Call(full_name(f), f, given, {}, lambda x: True, min(order, 2), is_a_check=True)
