"""Modules of Flax and Equinox, and any other function that is a pytree of arrays."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp

from ..._reach import Reached
from ..keras import layers_of
from ..module import Module, Weights, parts_among_attributes

# Makes the function from a tree of weights, one of its other state, and its mode.
Build = Callable[[Any, Any, Any], Callable[..., Any]]
_MODE_FLAGS = ("inference", "deterministic", "use_running_average")


def _is(value: Any, package: str) -> bool:
    return package in sys.modules and isinstance(value, sys.modules[package].Module)


def module_of(f: Any) -> Module:
    if (own := layers_of(f, "jax") or _as_a_module(f)) is not None:
        return own
    # JAX may have cached the trace of any function that this one calls, with the weights in it.
    reached = Reached(f, _holds_weights, depth=1) if not hasattr(f, "__wrapped__") else None
    return _Behind(f, reached) if reached and reached.objects else Module(f)


def _holds_weights(value: Any) -> bool:
    if isinstance(value, Mapping):  # The variables of a Linen module.
        return isinstance(value.get("params"), Mapping)
    bound = _is(value, "flax.linen") and value.scope is not None
    return bound or _is(value, "equinox") or _is(value, "flax.nnx")


def _as_a_module(f: Any) -> Module | None:
    owner = getattr(f, "__self__", f)

    def method_of(module: Any) -> Any:
        return module if f is owner else getattr(module, f.__name__)

    if _is(owner, "flax.nnx"):
        nnx = sys.modules["flax.nnx"]
        graph, weights, rest = nnx.split(owner, nnx.Param, ...)
        return _Tree(
            f, weights, rest, lambda w, r, mode: method_of(_in_mode(nnx.merge(graph, w, r), mode))
        )
    if _is(owner, "flax.linen") and owner.scope is not None:
        unbound, variables = owner.unbind()
        return _linen(f, variables, lambda changed: method_of(unbound.bind(changed)))
    if isinstance(f, functools.partial) and _is(getattr(f.func, "__self__", None), "flax.linen"):
        if f.func.__name__ == "apply" and f.args:
            first, *others = f.args
            return _linen(f, first, lambda v: functools.partial(f.func, v, *others, **f.keywords))
    if any(map(is_inexact, jax.tree.leaves(owner))):
        return _Tree(f, owner, None, lambda module, _, mode: method_of(_in_mode(module, mode)))
    return None


def has_modes(node: Any) -> bool:
    return _is(node, "equinox") or _is(node, "flax.nnx")


def _in_mode(module: Any, training: bool | None) -> Any:
    if training is not None and _is(module, "equinox"):
        return sys.modules["equinox"].nn.inference_mode(module, not training)
    if training is not None and _is(module, "flax.nnx"):
        (module.train if training else module.eval)()
    return module


def _linen(f: Any, variables: Any, bind: Callable[[Any], Callable[..., Any]]) -> Module:
    rest = {name: tree for name, tree in variables.items() if name != "params"}
    return _Tree(f, variables.get("params", {}), rest, lambda w, r, mode: bind({"params": w, **r}))


def is_inexact(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jnp.inexact)


def _recast(leaf: Any, dtype: str | None) -> Any:
    if dtype is None or not is_inexact(leaf):
        return leaf
    return leaf.astype(jnp.promote_types(dtype, "complex64") if jnp.iscomplexobj(leaf) else dtype)


class _Tree(Module):
    has_parts = True

    def __init__(self, f: Any, weights: Any, rest: Any, build: Build) -> None:
        super().__init__(f)
        leaves, self._shape = jax.tree_util.tree_flatten_with_path(weights)
        self._leaves = [(name_of_path(path), leaf) for path, leaf in leaves]
        self._rest, self._build = rest, build

    def weights(self) -> Weights:
        return {name: leaf for name, leaf in self._leaves if is_inexact(leaf)}

    def bound(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        leaves = [weights[k] if k in weights else _recast(own, dtype) for k, own in self._leaves]
        # A new tree for each call, since Flax writes to its state.
        rest = jax.tree.map(lambda leaf: _recast(leaf, dtype), self._rest)
        return self._build(jax.tree.unflatten(self._shape, leaves), rest, self.training)

    def other_modes(self) -> tuple[bool, ...]:
        parts = [getattr(self.f, "__self__", self.f), *(part for _, part in self.parts(self.f))]
        flags = (getattr(p, name, None) for p in filter(has_modes, parts) for name in _MODE_FLAGS)
        return tuple(sorted({flag for flag in flags if isinstance(flag, bool)}))

    def parts(self, standalone: Any) -> Iterator[tuple[str, Any]]:
        return parts_among_attributes(getattr(standalone, "__self__", standalone), has_modes)


class _Behind(Module):
    """The modules that a function names, each of which is replaced for the length of a call."""

    def __init__(self, f: Any, reached: Reached) -> None:
        super().__init__(f)
        self._reached = reached
        self._modules = {
            name: _linen(x, x, lambda v: v)
            if isinstance(x, Mapping)
            else _as_a_module(x) or Module(x)
            for name, x in reached.objects.items()
        }

    def weights(self) -> Weights:
        modules = self._modules.items()
        return {f"{name}.{k}": w for name, module in modules for k, w in module.weights().items()}

    def bound(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        def own(name: str) -> Weights:
            return {k.removeprefix(name): w for k, w in weights.items() if k.startswith(name)}

        def call(*args: Any, **kwargs: Any) -> Any:
            self._reached.put({k: x.bound(dtype, own(f"{k}.")) for k, x in self._modules.items()})
            try:
                return self.f(*args, **kwargs)
            finally:
                self._reached.put({})

        return call


def name_of_path(path: Any) -> str:
    keys = (jax.tree_util.keystr((key,)).strip(".[]'\"") for key in path)
    return ".".join(keys).removesuffix(".value")
