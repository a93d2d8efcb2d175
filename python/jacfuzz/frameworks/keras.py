"""Keras layers on JAX or PyTorch. A stateless scope gives them a case's weights."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .._reach import Reached
from .module import Module, Weights


def layers_of(f: Any, backend: str) -> Module | None:
    keras = sys.modules.get("keras")
    if not hasattr(keras, "StatelessScope") or keras.backend.backend() != backend:  # type: ignore[union-attr]
        return None
    layer = sys.modules["keras"].Layer
    owner = getattr(f, "__self__", f)
    found = {"": owner} if isinstance(owner, layer) else Reached(f, layer.__instancecheck__).objects
    return _Layers(f, list(found.values())) if found else None


def named(variables: Any) -> dict[str, Any]:
    by_name: dict[str, Any] = {}
    for variable in {id(each): each for each in variables}.values():
        name = str(getattr(variable, "path", variable.name)).partition(":")[0].replace("/", ".")
        by_name[name if name not in by_name else f"{name}_{len(by_name)}"] = variable
    return by_name


class _Layers(Module):
    def __init__(self, f: Any, layers: list[Any]) -> None:
        super().__init__(f)
        self._layers = layers

    def _variables(self) -> dict[str, Any]:
        return named(v for layer in self._layers for v in layer.trainable_variables)

    def weights(self) -> Weights:
        return {name: variable.value for name, variable in self._variables().items()}

    def needs_a_call(self) -> bool:
        return not all(layer.built for layer in self._layers)

    def bound(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            values = [
                (v, weights[name]) for name, v in self._variables().items() if name in weights
            ]
            # The scope also drops what the call does to the other variables, such as a seed.
            with sys.modules["keras"].StatelessScope(values):
                return self.f(*args, **kwargs)

        return call
