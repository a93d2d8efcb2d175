"""The transforms, as the adapter calls them and as a report's script shows them.

They may use nothing but the framework, each other and builtins. None stands for zeros.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from ..adapter import Function, Pullback, Tensor, Tensors


def dense(d: Tensor) -> Tensor:
    return tf.convert_to_tensor(d) if isinstance(d, tf.IndexedSlices) else d


def jvp(f: Function, xs: Tensors, tangents: Tensors) -> tuple[Tensors, Tensors]:
    with tf.autodiff.ForwardAccumulator(xs, tangents) as accumulator:
        ys = f(xs)
    return ys, [dense(accumulator.jvp(y)) for y in ys]


def vjp(f: Function, xs: Tensors, reused: bool) -> tuple[Tensors, Pullback]:
    with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
        tape.watch(xs)
        ys = f(xs)
        # A tape takes one cotangent for a tensor, however often it is returned.
        ys = ys if len({id(y) for y in ys}) == len(ys) else [tf.identity(y) for y in ys]
    return ys, lambda directions: [dense(d) for d in tape.gradient(ys, xs, directions)]


def to_front(x: Tensor, axis: int) -> Tensor:
    return tf.transpose(x, [axis, *range(axis), *range(axis + 1, len(x.shape))]) if axis else x


def vmap(f: Function, axes: Sequence[int | None]) -> Function:
    def mapped(xs: Tensors) -> Tensors:
        batch = {i: to_front(xs[i], axis) for i, axis in enumerate(axes) if axis is not None}
        return list(
            tf.vectorized_map(lambda at: f([at.get(i, x) for i, x in enumerate(xs)]), batch)
        )

    # vectorized_map makes a tf.function at every eager call. This one is traced only once.
    return tf.function(mapped, autograph=False)  # type: ignore[no-any-return]


def as_real(y: Tensor) -> Tensor:
    return tf.stack([tf.math.real(y), tf.math.imag(y)], -1)


def as_complex(x: Tensor) -> Tensor:
    return tf.complex(*tf.unstack(x, axis=-1))


def as_sparse(x: Tensor, indices: Any) -> Tensor:
    at = tf.constant(list(zip(*indices)), tf.int64, [len(indices[0]), len(indices)])
    return tf.SparseTensor(at, tf.gather_nd(x, at), tuple(x.shape))
