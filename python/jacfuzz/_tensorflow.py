"""TensorFlow, from 2.9 on."""

from __future__ import annotations

import contextlib
import logging
import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context

from . import _keras
from ._ambient import Generator, Shared
from ._framework import (
    Failure,
    Form,
    Framework,
    Function,
    Pullback,
    Tensor,
    Tensors,
    Unsupported,
    raised_outside,
)
from ._wire import Doubles

_LOG_LEVEL = Shared(lambda: tf.get_logger().level, tf.get_logger().setLevel)


class _GlobalSeed:
    """As tf.random.set_seed, which has no way back and always drops every kernel."""

    def __init__(self) -> None:
        self._seeded_at: object = None

    def save(self) -> tuple[Any, Any]:
        return context.context()._seed, getattr(context.context(), "_rng", None)

    def restore(self, state: tuple[Any, Any]) -> None:
        self._forget_used_kernels()
        context.context()._seed, context.context()._rng = state
        self._seeded_at = None

    def seed(self, seed: int) -> None:
        self.restore((seed, random.Random(seed)))
        self._seeded_at = self.position()

    def position(self) -> object:
        return context.context()._rng.getstate()

    def _forget_used_kernels(self) -> None:
        # A random kernel counts its calls.
        if self._seeded_at is not None and self._seeded_at != self.position():
            context.context().clear_kernel_cache()


_SEED = _GlobalSeed()


class Adapter(Framework):
    name = "tensorflow"
    version = tf.__version__
    imports = "import tensorflow as tf"
    compiler = "tf.function"
    traces_each_shape = True  # Forward mode traces each op.
    generators = (Generator(Shared(_SEED.save, _SEED.restore), _SEED.seed, _SEED.position),)
    refusal = re.compile(
        r"[Nn]o gradient defined|gradient registry has no entry|Could not find device for node|"
        r"No OpKernel was registered|No registered '|not in (the )?list of allowed values|"
        r"No converter defined|Gradient explicitly disabled|[Cc]urrently there is no way|"
        r"symbolic `?tf.Tensor|Cannot convert a symbolic|object has no attribute 'numpy'|"
        r"must not have zero elements|"
        # Forward mode cannot enter the loop that vectorized_map falls back on.
        r"OOM when allocating|'variant'> is not compatible with"
    )

    def __init__(self) -> None:
        self.device: Any = None

    def for_query(self, form: Form) -> Framework:
        if form.batched and form.modes[-1] == "forward":
            raise Unsupported("a ForwardAccumulator takes no batch of tangents")
        if ("forward", "reverse") in zip(form.modes, form.modes[1:]):
            raise Unsupported("a tape does not see tangents that pass through a tf.function")
        return self

    def is_tensor(self, value: object) -> bool:
        return isinstance(value, (tf.Tensor, tf.Variable))

    def tensor(self, data: Doubles, dtype: str) -> Tensor:
        return tf.constant(data.astype(tf.as_dtype(dtype).as_numpy_dtype))

    def numbers(self, tensor: Tensor) -> Doubles:
        return np.asarray(tensor.numpy()).astype(np.float64)

    def dtype(self, tensor: Tensor) -> str:
        return str(tensor.dtype.name)

    def as_real(self, tensor: Tensor) -> Tensor:
        return tf.stack([tf.math.real(tensor), tf.math.imag(tensor)], -1)

    def zeros_like(self, tensor: Tensor) -> Tensor:
        return tf.zeros_like(tensor)

    def jvp(self, f: Function, args: Tensors, tangents: Tensors) -> tuple[Tensors, Tensors]:
        with tf.autodiff.ForwardAccumulator(args, tangents) as accumulator:
            values = f(args)
        return values, [_dense(accumulator.jvp(y)) for y in values]

    def vjp(self, f: Function, args: Tensors, reused: bool = False) -> tuple[Tensors, Pullback]:
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(args)
            values = f(args)
            # A tape takes one cotangent for a tensor, however often it is returned.
            if len({id(y) for y in values}) < len(values):
                values = [tf.identity(y) for y in values]

        def pullback(cotangents: Tensors) -> Tensors:
            return [_dense(g) for g in tape.gradient(values, args, cotangents)]

        return values, pullback

    def vmap(self, f: Function, axes: Sequence[int | None]) -> Function:
        def mapped(args: Tensors) -> Tensors:
            batched = {i: _to_front(args[i], a) for i, a in enumerate(axes) if a is not None}
            return list(
                tf.vectorized_map(lambda at: f([at.get(i, x) for i, x in enumerate(args)]), batched)
            )

        # vectorized_map makes a tf.function at every eager call. This one is traced only once.
        traced: Function = tf.function(mapped, autograph=False)
        return traced

    def literal(self, data: str, dtype: str, shape: Sequence[int]) -> str:
        if 0 in shape:
            return f"tf.zeros({list(shape)}, tf.{dtype})"
        return f"tf.constant({data}, tf.{dtype})"

    def dtype_code(self, dtype: str) -> str:
        return f"tf.{dtype}"

    def compiled(self, f: Callable[..., Any]) -> Callable[..., Any]:
        traced: Callable[..., Any] = tf.function(f, autograph=False)
        return traced

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        # Every new shape draws a warning about retracing.
        with _LOG_LEVEL.kept():
            tf.get_logger().setLevel(max(tf.get_logger().level, logging.ERROR))
            with contextlib.nullcontext() if self.device is None else tf.device(self.device):
                yield

    def hurry(self) -> None:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})

    def place(self, device: object, args: Tensors) -> None:
        self.device = device if device is not None else next((x.device for x in args), None)

    def lent(self, f: Any, dtype: str | None) -> Callable[..., Any]:
        if dtype is None or not hasattr(f, "dtype_policy") or f.compute_dtype == dtype:
            return super().lent(f, dtype)
        return _keras.recast(f, dtype)

    def lacks(self, failure: Failure) -> bool:
        error, form = failure.error, failure.form
        # A bare LookupError stands for an op without a gradient. Forward mode cannot enter the loop
        # that vectorized_map falls back on.
        absent = type(error) is LookupError or isinstance(error, tf.errors.UnimplementedError)
        if absent or (form.mapped and "forward" in form.modes):
            return not raised_outside(error, self.name)
        return super().lacks(failure)

    def declines(self, error: Exception, transformed: bool) -> bool:
        if isinstance(error, tf.errors.UnimplementedError) or self.refusal.search(str(error)):
            return True
        return super().declines(error, transformed)


def _dense(gradient: Any) -> Tensor:
    return tf.convert_to_tensor(gradient) if isinstance(gradient, tf.IndexedSlices) else gradient


def _to_front(tensor: Tensor, axis: int) -> Tensor:
    others = [other for other in range(len(tensor.shape)) if other != axis]
    return tf.transpose(tensor, [axis, *others]) if axis else tensor
