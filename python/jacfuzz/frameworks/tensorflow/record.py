"""Records the calls of tf.custom_gradient."""

from __future__ import annotations

import contextlib
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import custom_gradient

from ..recording import Call, Note, Traced, belongs_to, full_name, replace, watched


def hook(note: Note, undo: contextlib.ExitStack) -> None:
    for name in "_eager_mode_decorator", "_graph_mode_decorator":
        replace(
            undo, custom_gradient, name, watched(getattr(custom_gradient, name), note, _of_a_rule)
        )


def concrete(tensor: Any) -> Any:
    """In a graph only the shape is known."""
    if not isinstance(tensor, tf.Variable) and not hasattr(tensor, "_numpy"):
        return Traced([3 if n is None else n for n in tensor.shape], tensor.dtype.name)
    with tf.init_scope():
        return tf.constant(tensor.numpy())


def _of_a_rule(f: Any, args: Any, kwargs: Any) -> Call | None:
    name = full_name(f)
    if belongs_to(name, "tensorflow", "keras", "tf_keras"):
        return None
    return Call(name, tf.custom_gradient(f), args, kwargs, None, [f])
