"""A Keras layer or a tf.Module, whose variables are given each case's weights."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import custom_gradient

from ..module import Module, Weights, parts_among_attributes
from .twin import twin_of

# Its module has had two names.
_RECORD = vars(custom_gradient).get("record") or custom_gradient.tape_lib


def _is_module(value: Any) -> bool:
    return isinstance(value, tf.Module) or hasattr(value, "dtype_policy")


def module_of(f: Any) -> Module:
    owner = getattr(f, "__self__", f)
    return _Module(f, owner) if _is_module(owner) else Module(f)


def _raw(variable: Any) -> Any:
    """Keras wraps TensorFlow's variables, which it may cast as they are read."""
    return getattr(variable, "_variable", getattr(variable, "_value", variable))


def _variables(module: Any, kind: str = "variables") -> list[Any]:
    try:
        return list(getattr(module, kind))
    except ValueError:  # A model of Keras 2 that is not built yet.
        return []


def _trainable(module: Any) -> list[Any]:
    return _variables(module, "trainable_variables")


def _named(variables: Any) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for variable in variables:
        name = str(getattr(variable, "path", variable.name)).partition(":")[0].replace("/", ".")
        named[name if name not in named else f"{name}_{len(named)}"] = _raw(variable)
    return named


class _Module(Module):
    has_parts = True

    def __init__(self, f: Any, module: Any) -> None:
        super().__init__(f)
        self._module = module
        self._twins: dict[str, Any] = {}
        self._latest_dtype: str | None = None
        self._values: list[tuple[Any, Any]] = []  # Of the user's variables, as they were.

    def weights(self) -> Weights:
        variables = _named(_trainable(self._module))
        return {name: tf.identity(variable) for name, variable in variables.items()}

    def left_out(self) -> dict[str, str]:
        trained = {id(_raw(variable)) for variable in _trainable(self._module)}
        return {
            name: "it is not trainable"
            for name, variable in _named(_variables(self._module)).items()
            if id(variable) not in trained and variable.dtype.is_floating
        }

    def needs_a_call(self) -> bool:
        return not getattr(self._module, "built", True)

    def bound(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            module = self._in_dtype(dtype, args, kwargs)
            if not self._values:
                with tf.init_scope():
                    self._remember()
            names = _named(_trainable(self._module))
            for name, variable in zip(names, module.trainable_variables):
                if name in weights:
                    _stand_in(weights[name], _raw(variable))
            f = module if self.f is self._module else getattr(module, self.f.__name__)
            return f(*args, **kwargs)

        self._latest_dtype = dtype
        return call

    def _in_dtype(self, dtype: str | None, args: Any, kwargs: Any) -> Any:
        """A Keras layer casts its inputs to its own dtype, so another dtype needs another layer."""
        if dtype is None or getattr(self._module, "compute_dtype", dtype) == dtype:
            return self._module
        if dtype not in self._twins:
            with tf.init_scope():
                self._twins[dtype] = twin_of(self._module, dtype, args, kwargs)
        return self._twins[dtype]

    def parts(self, standalone: Any) -> Iterator[tuple[str, Any]]:
        module = self._twins.get(self._latest_dtype or "", self._module)
        if hasattr(module, "_flatten_layers"):
            return ((layer.name, layer) for layer in module._flatten_layers(include_self=False))
        return parts_among_attributes(module, _is_module)

    def _remember(self) -> None:
        variables = map(_raw, _variables(self._module))
        self._values = [(variable, tf.identity(variable)) for variable in variables]

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        self._remember()
        try:
            yield
        finally:
            for variable, value in self._values:
                variable.assign(value)


def _stand_in(weight: Any, variable: Any) -> None:
    """Tapes and accumulators take the variable for a result of the weight."""
    weight = tf.cast(weight, variable.dtype)
    with _RECORD.stop_recording():
        variable.assign(weight)
    _RECORD.record_operation(
        "Weight", [variable.handle], [weight], lambda g: [g], forward_function=lambda t: [t]
    )
