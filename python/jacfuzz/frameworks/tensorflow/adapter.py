"""TensorFlow's tensors, random state and refusals."""

from __future__ import annotations

import contextlib
import logging
import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.python.eager import context

from ..._ambient import Generator, Shared
from ..._cases import Doubles
from ..adapter import (
    Backend,
    Failure,
    Form,
    Framework,
    Tensor,
    Tensors,
    Unsupported,
    raised_outside,
)
from ..compilation import Compilation
from ..module import Module
from . import transforms
from .compilation import Traced, leaves_choices
from .module import module_of

_BACKENDS = {
    "graph": Backend("tf.function({}, autograph=False)", 0.4),
    "xla": Backend("tf.function({}, autograph=False, jit_compile=True)", 0.8),
}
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
    backends = _BACKENDS
    traces_each_shape = True  # Forward mode traces each op.
    forward_heeds_custom_rules = False
    generators = (Generator(Shared(_SEED.save, _SEED.restore), _SEED.seed, _SEED.position),)
    refusal = re.compile(
        r"[Nn]o gradient defined|gradient registry has no entry|Could not find device for node|"
        r"No OpKernel was registered|No registered '|not in (the )?list of allowed values|"
        r"No converter defined|Gradient explicitly disabled|[Cc]urrently there is no way|"
        r"symbolic `?tf.Tensor|Cannot convert a symbolic|object has no attribute 'numpy'|"
        r"must not have zero elements|Detected unsupported operations|compile-time constant|"
        r"XLA compilation requires a fixed tensor list size|"
        # Forward mode cannot enter the loop that vectorized_map falls back on.
        r"OOM when allocating|'variant'> is not compatible with"
    )

    def __init__(self) -> None:
        self.device: Any = None
        self.jvp, self.vjp, self.vmap = transforms.jvp, transforms.vjp, transforms.vmap
        self.as_real, self.as_complex = transforms.as_real, transforms.as_complex
        self.as_sparse = transforms.as_sparse

    def for_query(self, form: Form) -> Framework:
        if form.batched and form.modes[-1] == "forward":
            raise Unsupported("a ForwardAccumulator takes no batch of tangents")
        if ("forward", "reverse") in zip(form.modes, form.modes[1:]):
            raise Unsupported("a tape does not see tangents that pass through a tf.function")
        return self

    def compiled(self, f: Callable[..., Any], name: str | bool) -> Callable[..., Any]:
        if self.backend(name) != _BACKENDS["xla"]:
            return super().compiled(f, name)

        def traced(*args: Any) -> Any:
            results = f(*args)
            if leaves_choices(tf.compat.v1.get_default_graph()):
                raise Unsupported("XLA may choose other random numbers, signs or orders")
            return results

        return super().compiled(traced, name)

    def is_tensor(self, value: object) -> bool:
        return isinstance(value, (tf.Tensor, tf.Variable))

    def tensor(self, data: Doubles, dtype: str) -> Tensor:
        return tf.constant(data.astype(tf.as_dtype(dtype).as_numpy_dtype))

    def numbers(self, tensor: Tensor) -> Doubles:
        return np.asarray(tensor.numpy()).astype(np.float64)

    def dtype(self, tensor: Tensor) -> str:
        return str(tensor.dtype.name)

    def zeros_like(self, tensor: Tensor) -> Tensor:
        return tf.zeros_like(tensor)

    def cast(self, tensor: Tensor, dtype: str) -> Tensor:
        return tf.cast(tensor, dtype)

    def sum_last(self, tensor: Tensor, axes: int) -> Tensor:
        return tf.reduce_sum(tensor, list(range(-axes, 0)), keepdims=True)

    def transposed(self, tensor: Tensor) -> Tensor:
        return tf.linalg.matrix_transpose(tensor)

    def is_sparse(self, value: object) -> bool:
        return isinstance(value, tf.SparseTensor)

    def dense(self, tensor: Tensor) -> Tensor:
        if not self.is_sparse(tensor):
            return tensor
        return tf.scatter_nd(tensor.indices, tensor.values, tensor.dense_shape)

    def complex_literal(self, parts: str) -> str:
        return f"tf.complex(*tf.unstack({parts}, axis=-1))"

    def literal(self, data: str, dtype: str, shape: Sequence[int]) -> str:
        if 0 in shape:
            return f"tf.zeros({list(shape)}, tf.{dtype})"
        return f"tf.constant({data}, tf.{dtype})"

    def dtype_code(self, dtype: str) -> str:
        return f"tf.{dtype}"

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        # Every new shape draws a warning about retracing.
        with _LOG_LEVEL.kept():
            tf.get_logger().setLevel(max(tf.get_logger().level, logging.ERROR))
            with contextlib.nullcontext() if self.device is None else tf.device(self.device):
                yield

    def set_up_for_drafts(self) -> None:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})

    def place(self, device: object, args: Tensors) -> None:
        self.device = device if device is not None else next((x.device for x in args), None)

    def from_numpy(self, array: NDArray[Any]) -> Any:
        return tf.constant(array) if array.dtype.kind in "fc" else array

    def module(self, f: Any) -> Module:
        return module_of(f)

    def compilation(self, f: Any) -> Compilation:
        return Traced() if hasattr(f, "get_concrete_function") else Compilation()

    def count_held_weights(
        self, try_out: Callable[[Callable[[Tensor], Tensor]], Tensors], given: int
    ) -> int:
        with tf.GradientTape() as tape:
            try_out(lambda x: x)
        return max(len(tape.watched_variables()) - given, 0)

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
            return not raised_outside(error, self.name)
        return super().lacks(failure)

    def declines(self, error: Exception, transformed: bool) -> bool:
        if isinstance(error, tf.errors.UnimplementedError) or self.refusal.search(str(error)):
            return True
        return super().declines(error, transformed)
