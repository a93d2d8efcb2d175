"""TensorFlow's tensors, random state and refusals."""

from __future__ import annotations

import contextlib
import logging
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import op_callbacks

from ... import _tree
from ..._ambient import Generator, Shared
from ..._cases import Doubles
from .. import parts
from ..adapter import Form, Framework, Function, Tensor, Tensors, Trial, Unsupported
from ..module import Module
from ..refusals import Failure, Refusals, raised_outside
from ..work import Work
from . import transforms
from .compilation import Compilers
from .module import module_of
from .training import TensorFlowTraining


def _code_for(value: Any) -> str:
    return repr(value) if isinstance(value, tf.DType) else ""


_SPELLING = parts.Spelling(
    imports="import tensorflow as tf",
    literal="tf.constant({data}, tf.{dtype})",
    empty="tf.zeros({shape}, tf.{dtype})",
    complex="tf.complex(*tf.unstack({data}, axis=-1))",
    dtype="tf.{dtype}",
    of_an_object=_code_for,
)
_REFUSAL = (
    r"[Nn]o gradient defined|gradient registry has no entry|Could not find device for node|"
    r"No OpKernel was registered|No registered '|not in (the )?list of allowed values|"
    r"No converter defined|Gradient explicitly disabled|[Cc]urrently there is no way|"
    r"symbolic `?tf.Tensor|Cannot convert a symbolic|object has no attribute 'numpy'|"
    r"must not have zero elements|Detected unsupported operations|compile-time constant|"
    r"XLA compilation requires a fixed tensor list size|"
    # Forward mode cannot enter the loop that vectorized_map falls back on.
    r"OOM when allocating|'variant'> is not compatible with"
)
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

    def __init__(self) -> None:
        self.jvp, self.vjp = transforms.jvp, transforms.vjp
        optional = parts.Memory(), Compilers(), parts.Precision(), _Inspection(), _Process()
        refusals = _Refusals("tensorflow", _REFUSAL)
        self.parts = parts.Parts(refusals, _Algebra(transforms), _SPELLING, *optional)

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


def _one_level(node: Any) -> _tree.Level | None:
    """Ragged tensors and extension types, and the classes of attrs."""
    composite = isinstance(node, (tf.RaggedTensor, tf.experimental.ExtensionType))
    if not composite and not hasattr(type(node), "__attrs_attrs__"):
        return None
    items = list(enumerate(tf.nest.flatten(node, composite)))
    return items, lambda new: tf.nest.pack_sequence_as(node, new, composite)


_tree.REGISTRIES.append(_one_level)


class _Refusals(Refusals):
    def lacks(self, failure: Failure) -> bool:
        error, form = failure.error, failure.form
        # A bare LookupError stands for an op without a gradient. Forward mode cannot enter the loop
        # that vectorized_map falls back on.
        # AutoGraph of TensorFlow 2.9 keeps only the name of that class.
        cause = getattr(getattr(error, "ag_error_metadata", None), "cause_message", "")
        absent = (
            type(error) is LookupError
            or cause.startswith("LookupError:")
            or isinstance(error, tf.errors.UnimplementedError)
        )
        if absent or (form.mapped and "forward" in form.modes):
            return not raised_outside(error, self.package)
        return super().lacks(failure)

    def declines(self, error: Exception, transformed: bool) -> bool:
        if isinstance(error, tf.errors.UnimplementedError) or self.wording.search(str(error)):
            return True
        return super().declines(error, transformed)


class _Algebra(parts.Algebra):
    zeros_like = staticmethod(tf.zeros_like)
    cast = staticmethod(tf.cast)
    transposed = staticmethod(tf.linalg.matrix_transpose)

    def sum_last(self, tensor: Tensor, axes: int) -> Tensor:
        return tf.reduce_sum(tensor, list(range(-axes, 0)), keepdims=True)

    def is_sparse(self, value: object) -> bool:
        return isinstance(value, tf.SparseTensor)

    def dense(self, tensor: Tensor) -> Tensor:
        if not self.is_sparse(tensor):
            return tensor
        return tf.scatter_nd(tensor.indices, tensor.values, tensor.dense_shape)

    def adopted(self, value: Any) -> Any:
        return tf.constant(value) if isinstance(value, np.ndarray) else value


class _Inspection(parts.Inspection):
    forward_heeds_custom_rules = False
    training = staticmethod(TensorFlowTraining)

    def module(self, f: Any, arguments: Any) -> Module:
        return module_of(f, arguments)

    def trained_tensors(self, try_out: Trial) -> Tensors:
        with tf.GradientTape() as tape:
            try_out(lambda x: x)
        return list(tape.watched_variables())

    def work(self, f: Function, args: Tensors) -> Work:
        sizes = []

        def count(op: str, inputs: Any, attrs: Any, outputs: Any, *_: Any, **__: Any) -> None:
            sizes.append(sum(y.shape.num_elements() or 0 for y in outputs))

        op_callbacks.add_op_callback(count)
        try:
            f(args)
        finally:
            op_callbacks.remove_op_callback(count)
        return Work(len(sizes), sum(sizes))


class _Process(parts.Process):
    generators = (Generator(Shared(_SEED.save, _SEED.restore), _SEED.seed, _SEED.position),)

    def place(self, device: object, tensors: Tensors) -> None:
        """By default TensorFlow itself places each op, and copies its operands there."""
        if device is not None:
            with tf.device(device):
                placed = tf.DeviceSpec.from_string(tf.add(0.0, 0.0).device)
            # TensorFlow silently falls back on another device.
            if placed.make_merged_spec(tf.DeviceSpec.from_string(str(device))) != placed:
                raise RuntimeError(f"the devices are {tf.config.list_logical_devices()}")
        self.device = device

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        # Every new shape draws a warning about retracing.
        with _LOG_LEVEL.kept():
            tf.get_logger().setLevel(max(tf.get_logger().level, logging.ERROR))
            with parts.UNCHANGED if self.device is None else tf.device(self.device):
                yield
