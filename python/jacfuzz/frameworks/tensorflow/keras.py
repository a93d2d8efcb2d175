"""A Keras layer in another dtype."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ..adapter import Unsupported

# By the narrower dtype of two layers that are alike.
_TOLERANCES = {"bfloat16": 0.1, "float16": 0.02}
_SINGLE_TOLERANCE = 1e-4


def _with_dtype(config: Any, dtype: str) -> Any:
    if isinstance(config, list):
        return [_with_dtype(item, dtype) for item in config]
    if not isinstance(config, dict):
        return config
    return {
        key: dtype if key == "dtype" and "int" not in str(value) else _with_dtype(value, dtype)
        for key, value in config.items()
    }


def recast(layer: Any, dtype: str) -> Callable[..., Any]:
    """A Keras layer casts its inputs to its own dtype, so another dtype needs another layer."""
    twins: list[Any] = []

    def as_own(x: Any) -> Any:
        is_float = tf.is_tensor(x) and x.dtype.is_floating
        return tf.zeros(x.shape, layer.compute_dtype) if is_float else x

    def call(*args: Any) -> Any:
        if not twins:
            with tf.init_scope():
                if not layer.built:
                    layer(*tf.nest.map_structure(as_own, args))
                twins.append(_twin(layer, dtype, args))
        return twins[0](*args)

    return call


def _twin(layer: Any, dtype: str, args: Sequence[Any]) -> Any:
    policy = tf.keras.mixed_precision.global_policy()
    try:
        tf.keras.mixed_precision.set_global_policy(dtype)  # For layers that the config omits.
        twin = type(layer).from_config(_with_dtype(layer.get_config(), dtype))
        twin(*tf.nest.map_structure(lambda x: tf.zeros(x.shape, x.dtype), args))
        twin.set_weights(layer.get_weights())
        _copy_settings(layer, twin)
        _require_same_values(layer, twin, args)
    except Exception as error:
        raise Unsupported(f"the layer cannot be rebuilt in {dtype}: {error}") from error
    finally:
        tf.keras.mixed_precision.set_global_policy(policy)
    return twin


def _copy_settings(layer: Any, twin: Any) -> None:
    """A config omits whatever was assigned after the layer was made."""
    for part, copy in zip(layer._flatten_layers(), twin._flatten_layers()):
        for name, value in vars(part).items():
            if not name.startswith("_") and type(value) in (bool, int, float):
                vars(copy)[name] = value


def _require_same_values(layer: Any, twin: Any, args: Sequence[Any]) -> None:
    def values(of: Any) -> Any:
        def sample(x: Any) -> Any:
            if not x.dtype.is_floating:
                return tf.zeros(x.shape, x.dtype)
            numbers = np.random.default_rng(0).integers(8, 32, tuple(x.shape)) / 32
            return tf.cast(numbers, of.compute_dtype)

        results = tf.nest.flatten(of(*tf.nest.map_structure(sample, args)))
        return np.concatenate([np.asarray(y).astype(np.complex128).ravel() for y in results])

    original, copied = values(layer), values(twin)
    tolerance = max(_TOLERANCES.get(x.compute_dtype, _SINGLE_TOLERANCE) for x in (layer, twin))
    scale = np.abs(np.nan_to_num(original)).max(initial=1e-2)
    if not np.allclose(copied, original, rtol=0, atol=tolerance * scale, equal_nan=True):
        raise ValueError("a copy made from its config gives other values")
