"""A Keras model or a tf.Module in a training step, which returns its gradients."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import nn_ops

from ..._cases import Doubles
from ..keras import named
from ..module import Weights
from ..recording import replace
from ..training import Step, Training


@functools.cache
def _dropout_switch() -> Any:
    """It lives as long as the process, since the graphs that read it may."""
    return tf.Variable(1.0, trainable=False)


class TensorFlowTraining(Training):
    script = """def gradients(step, parts):
    pairs = enumerate(zip(model.trainable_variables, tf.nest.flatten(step(model, parts))))
    return {f"{k} {w.name}": np.asarray(tf.convert_to_tensor(g), float)
            for k, (w, g) in pairs if g is not None}"""
    loading_script = """for w in model.trainable_variables:
    w.assign(tf.cast(next(weights), w.dtype))"""

    def __init__(self, model: Any) -> None:
        if not getattr(model, "trainable_variables", None):
            raise TypeError("the model must be a built Keras model or a tf.Module with variables")
        super().__init__(model)
        self._trained = named(model.trainable_variables)
        self._saved = [(x, tf.identity(x)) for x in model.variables]

    def weights(self) -> Weights:
        return {name: tf.identity(x) for name, x in self._trained.items()}

    def gradients(self, step: Step, weights: Weights, parts: Sequence[Any]) -> dict[str, Doubles]:
        self._restore()
        for name, weight in weights.items():
            self._trained[name].assign(weight)
        found = tf.nest.flatten(step(self.model, list(parts)))
        if len(found) != len(self._trained):
            raise TypeError(
                f"the step must return a gradient for each of the {len(self._trained)} "
                f"trainable_variables; it returned {len(found)}"
            )
        pairs = ((name, g) for name, g in zip(self._trained, found) if g is not None)
        return {name: np.asarray(tf.convert_to_tensor(g), np.float64) for name, g in pairs}

    def layer_that_mixes_samples(self, step: Step, batch: Any, samples: int) -> str | None:
        """One that keeps statistics of its batches."""
        self.gradients(step, {}, [batch])
        changed = {id(x) for x, saved in self._saved if not np.array_equal(x.numpy(), saved)}
        layers = self.model._flatten_layers() if hasattr(self.model, "_flatten_layers") else ()
        for layer in reversed(list(layers)):
            if any(id(x) in changed and "float" in str(x.dtype) for x in layer.variables):
                return f"{layer.name} ({type(layer).__name__})"
        return None

    def _restore(self) -> None:
        for variable, saved in self._saved:
            variable.assign(saved)

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        dropout = nn_ops._dropout

        # A tf.function keeps its trace after the run, so the graph itself has to ask.
        def unless_switched_off(x: Any, rate: Any, *args: Any, **kwargs: Any) -> Any:
            self.has_dropout = True
            x = tf.convert_to_tensor(x)
            return dropout(x, tf.cast(rate, x.dtype) * tf.cast(is_on, x.dtype), *args, **kwargs)

        is_on = _dropout_switch()
        is_on.assign(0.0)
        with contextlib.ExitStack() as undo:
            undo.callback(self._restore)
            undo.callback(is_on.assign, 1.0)
            replace(undo, nn_ops, "_dropout", unless_switched_off)
            yield
