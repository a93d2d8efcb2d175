"""A pytree of weights in a training step, which returns their gradients."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..._cases import Doubles
from ..module import Weights, parts_among_attributes
from ..recording import replace
from ..training import Step, Training
from .module import has_modes, is_inexact, name_of_path


class JaxTraining(Training):
    script = """def gradients(step, parts):
    leaves = jax.tree_util.tree_leaves_with_path(step(model, parts))
    return {jax.tree_util.keystr(path): np.asarray(leaf, float) for path, leaf in leaves}"""
    loading_script = """def is_float(w):
    return hasattr(w, "dtype") and jnp.issubdtype(w.dtype, jnp.inexact)
model = jax.tree.map(lambda w: jnp.asarray(next(weights), w.dtype) if is_float(w) else w, model)"""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        leaves, self._shape = jax.tree_util.tree_flatten_with_path(model)
        self._leaves = {
            name_of_path(path) or "weights": jnp.asarray(x) if isinstance(x, np.ndarray) else x
            for path, x in leaves
        }

    def weights(self) -> Weights:
        return {name: leaf for name, leaf in self._leaves.items() if is_inexact(leaf)}

    def gradients(self, step: Step, weights: Weights, parts: Sequence[Any]) -> dict[str, Doubles]:
        # A step may donate its arguments.
        own = (
            jnp.copy(x) if is_inexact(x) and k not in weights else x
            for k, x in self._leaves.items()
        )
        leaves = [weights.get(name, leaf) for name, leaf in zip(self._leaves, own)]
        returned = step(jax.tree.unflatten(self._shape, leaves), list(parts))
        found = {
            name_of_path(path) or "weights": leaf
            for path, leaf in jax.tree_util.tree_leaves_with_path(returned)
        }
        if not found or not found.keys() <= self._leaves.keys():
            raise TypeError(
                "the step must return the gradients as a pytree like the model, which has "
                f"{list(self._leaves)[:3]}; it returned {list(found)[:3] or returned}"
            )
        return {name: np.asarray(found[name], np.float64) for name in weights if name in found}

    def layer_that_mixes_samples(self, step: Step, batch: Any, samples: int) -> str | None:
        for path, layer in parts_among_attributes(self.model, has_modes):
            if getattr(layer, "use_running_average", True) is False:
                return f"{path} ({type(layer).__name__})"
        return None

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        def keep_all(key: Any, p: Any = 0.5, shape: Any = None, **_: Any) -> Any:
            self.has_dropout = True
            return jnp.ones(jnp.shape(p) if shape is None else shape, bool)

        # The offset is part of jit's cache key, so these traces stay apart from the user's own.
        offset = jax.config.jax_random_seed_offset
        with contextlib.ExitStack() as undo:
            undo.callback(jax.config.update, "jax_random_seed_offset", offset)
            jax.config.update("jax_random_seed_offset", offset + 1)
            replace(undo, jax.random, "bernoulli", keep_all)
            yield
