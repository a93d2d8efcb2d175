"""A Keras layer in another dtype."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ..adapter import Unsupported

# By the less precise dtype of two layers that are alike.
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


def _like(arguments: Any, make: Callable[[Any], Any]) -> Any:
    return tf.nest.map_structure(lambda x: make(x) if tf.is_tensor(x) else x, arguments)


def twin_of(layer: Any, dtype: str, args: Sequence[Any], kwargs: Any) -> Any:
    def call(f: Any, make: Callable[[Any], Any]) -> Any:
        return f(*_like(args, make), **_like(kwargs, make))

    if not layer.built:
        own = layer.compute_dtype
        call(layer, lambda x: tf.zeros(x.shape, own if x.dtype.is_floating else x.dtype))
    policy = tf.keras.mixed_precision.global_policy()
    try:
        tf.keras.mixed_precision.set_global_policy(dtype)  # For layers that the config omits.
        twin = type(layer).from_config(_with_dtype(layer.get_config(), dtype))
        call(twin, lambda x: tf.zeros(x.shape, x.dtype))
        twin.set_weights(layer.get_weights())
        _copy_settings(layer, twin)
        _require_same_values(layer, twin, call)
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


def _require_same_values(layer: Any, twin: Any, call: Callable[..., Any]) -> None:
    def values(of: Any) -> Any:
        def sample(x: Any) -> Any:
            if not x.dtype.is_floating:
                return tf.zeros(x.shape, x.dtype)
            numbers = np.random.default_rng(0).integers(8, 32, tuple(x.shape)) / 32
            return tf.cast(numbers, of.compute_dtype)

        results = tf.nest.flatten(call(of, sample))
        return np.concatenate([np.asarray(y).astype(np.complex128).ravel() for y in results])

    original, copied = values(layer), values(twin)
    tolerance = max(_TOLERANCES.get(x.compute_dtype, _SINGLE_TOLERANCE) for x in (layer, twin))
    scale = np.abs(np.nan_to_num(original)).max(initial=1e-2)
    if not np.allclose(copied, original, rtol=0, atol=tolerance * scale, equal_nan=True):
        raise ValueError("a copy made from its config gives other values")
