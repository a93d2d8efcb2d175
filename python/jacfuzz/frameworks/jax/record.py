"""Records the calls of custom_vjp, custom_jvp and check_grads."""

from __future__ import annotations

import contextlib
import functools
import inspect
from typing import Any

import jax
import jax.numpy as jnp
import jax.test_util

from ..._reach import Place
from ..recording import Call, Note, Traced, belongs_to, full_name, replace, watched

_set_x64 = functools.partial(jax.config.update, "jax_enable_x64")
SETTINGS = [Place("x64", lambda: jax.config.jax_enable_x64, _set_x64)]
_PARAMETERS = inspect.signature(jax.test_util.check_grads)
_MODES = {"rev": "reverse", "fwd": "forward"}


def hook(note: Note, undo: contextlib.ExitStack) -> None:
    for kind in jax.custom_vjp, jax.custom_jvp:
        replace(undo, kind, "__call__", watched(kind.__call__, note, _of_a_rule))
    check = watched(jax.test_util.check_grads, note, _of_a_check)
    replace(undo, jax.test_util, "check_grads", check)


def concrete(array: Any) -> Any:
    """A copy, since the test may donate its array. Under jit or vmap only the shape is known."""
    known = array.to_concrete_value() if isinstance(array, jax.core.Tracer) else array
    with jax.ensure_compile_time_eval():
        if known is None and jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
            return jnp.broadcast_to(jax.random.key(0), array.shape)
        return Traced(array.shape, array.dtype.name) if known is None else jnp.copy(known)


def _is_differentiated(value: Any) -> bool:
    return type(value).__name__ in ("JVPTracer", "LinearizeTracer")


def _of_a_rule(rule: Any, *args: Any, **kwargs: Any) -> Call | None:
    name = full_name(rule.fun)
    if belongs_to(name, "jax"):
        return None
    known = any(map(_is_differentiated, jax.tree.leaves((args, kwargs))))
    code = [getattr(rule, part, None) for part in ("fun", "fwd", "bwd", "jvp")]
    return Call(name, rule, args, kwargs, _is_differentiated if known else None, code)


def _of_a_check(*args: Any, **kwargs: Any) -> Call:
    stated = _PARAMETERS.bind(*args, **kwargs).arguments
    options = {"order": min(stated["order"], 2)}
    # One number may stand for a table of them, by dtype.
    options.update(
        {k: stated[k] for k in ("rtol", "atol") if isinstance(stated.get(k), (int, float))}
    )
    if "modes" in stated:
        options["modes"] = tuple(_MODES[mode] for mode in _MODES if mode in stated["modes"])
    given = jax.tree.map(
        lambda x: jnp.asarray(x) if isinstance(x, float) else x, tuple(stated["args"])
    )
    return Call(full_name(stated["f"]), stated["f"], given, {}, lambda x: True, options=options)
