"""Records the calls of tf.custom_gradient."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import custom_gradient

from ..recording import Call, Note, belongs_to, full_name, replace, watched


def hook(note: Note, undo: contextlib.ExitStack) -> None:
    for name in "_eager_mode_decorator", "_graph_mode_decorator":
        replace(
            undo, custom_gradient, name, watched(getattr(custom_gradient, name), note, _of_a_rule)
        )


def concrete(tensor: Any) -> Any:
    """In a graph only the shape is known. Values between 0 and 1 suit most functions."""
    with tf.init_scope():
        if isinstance(tensor, tf.Variable) or hasattr(tensor, "_numpy"):
            return tf.constant(tensor.numpy())
        shape = [3 if length is None else length for length in tensor.shape]
        numbers = np.random.default_rng(0).uniform(0.1, 0.9, shape)
        return tf.constant(np.asarray(numbers).astype(tensor.dtype.as_numpy_dtype))


def _of_a_rule(f: Any, args: Any, kwargs: Any) -> Call | None:
    name = full_name(f)
    if belongs_to(name, "tensorflow", "keras", "tf_keras"):
        return None
    return Call(name, tf.custom_gradient(f), args, kwargs, None)
