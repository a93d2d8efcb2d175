"""A Keras layer, a tf.Module or what a function names, whose variables take each case's weights."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import custom_gradient

from ... import _tree
from ..._reach import Reached
from ..keras import named
from ..module import Module, Weights, parts_among_attributes
from .twin import twin_of

# Its module has had two names.
_RECORD = vars(custom_gradient).get("record") or custom_gradient.tape_lib


def _is_module(value: Any) -> bool:
    return isinstance(value, tf.Module) or hasattr(value, "dtype_policy")


def module_of(f: Any, arguments: Any) -> Module:
    owner = getattr(f, "__self__", f)
    if _is_module(owner):
        return _Module(f, owner, [owner])
    given = [x for _, x in _tree.leaves(arguments, _is_module)]
    source = getattr(f, "python_function", f)
    reached = Reached(source, lambda x: _is_module(x) or isinstance(x, tf.Variable), given)
    return _Module(f, None, list(reached.objects.values())) if reached.objects else Module(f)


def _raw(variable: Any) -> Any:
    """Keras wraps TensorFlow's variables, which it may cast as they are read."""
    return getattr(variable, "_variable", getattr(variable, "_value", variable))


def _variables(holders: list[Any], trainable: bool = False) -> dict[str, Any]:
    found = []
    for holder in holders:
        if isinstance(holder, tf.Variable):
            found += [holder] * (holder.trainable or not trainable)
        else:
            with contextlib.suppress(ValueError):  # A model of Keras 2 that is not built yet.
                found += holder.trainable_variables if trainable else holder.variables
    return {name: _raw(variable) for name, variable in named(found).items()}


class _Module(Module):
    def __init__(self, f: Any, module: Any, holders: list[Any]) -> None:
        """`module` is None if `f` only names those that hold the variables."""
        super().__init__(f)
        self._module, self._holders, self.has_parts = module, holders, module is not None
        self._twins: dict[str, Any] = {}
        self._latest_dtype: str | None = None
        # For the user's module and each twin: its variables, with the values that they had.
        self._values: dict[int, list[tuple[Any, Any]]] = {}

    def weights(self) -> Weights:
        return {name: tf.identity(x) for name, x in _variables(self._holders, True).items()}

    def left_out(self) -> dict[str, str]:
        trained = _variables(self._holders, True)
        floats = (name for name, x in _variables(self._holders).items() if x.dtype.is_floating)
        return {name: "it is not trainable" for name in floats if name not in trained}

    def needs_a_call(self) -> bool:
        return not all(getattr(holder, "built", True) for holder in self._holders)

    def owns(self, tensor: Any) -> bool:
        return any(tensor is x for values in self._values.values() for x, _ in values)

    def bound(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            module = self._in_dtype(dtype, args, kwargs)
            holders = self._holders if module is self._module else [module]
            with tf.init_scope(), _RECORD.stop_recording():
                # Every call starts from the same state, such as a dropout's seed.
                for variable, value in self._remembered(module, holders):
                    variable.trainable or variable.assign(value)
            names = _variables(self._holders, True)
            for name, variable in zip(names, _variables(holders, True).values()):
                if name in weights:
                    _stand_in(weights[name], variable)
            f = self.f if module is self._module else module
            f = f if f is self.f or self.f is self._module else getattr(module, self.f.__name__)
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

    def _remembered(self, module: Any, holders: list[Any]) -> list[tuple[Any, Any]]:
        if not self._values.get(id(module)):
            self._values[id(module)] = [(x, tf.identity(x)) for x in _variables(holders).values()]
        return self._values[id(module)]

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        self._values.pop(id(self._module), None)
        self._remembered(self._module, self._holders)
        try:
            yield
        finally:
            for variable, value in self._values[id(self._module)]:
                variable.assign(value)


def _stand_in(weight: Any, variable: Any) -> None:
    """Tapes and accumulators take the variable for a result of the weight."""
    weight = tf.cast(weight, variable.dtype)
    with _RECORD.stop_recording():
        variable.assign(weight)
    _RECORD.record_operation(
        "Weight", [variable.handle], [weight], lambda g: [g], forward_function=lambda t: [t]
    )
