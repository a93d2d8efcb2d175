"""An mlx.nn.Module, or those that a function names, which take each case's weights."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import mlx.core as mx
import mlx.nn
from mlx.utils import tree_flatten, tree_unflatten

from ..._reach import Reached
from ..module import Module, Weights


def dtype_named(name: str) -> Any:
    return getattr(mx, "bool_" if name == "bool" else name)


def _is_a_module(value: Any) -> bool:
    return isinstance(value, mlx.nn.Module)


def module_of(f: Any) -> Module:
    owner = getattr(f, "__self__", f)
    if _is_a_module(owner):
        return _Module(f, owner, has_parts=True)
    root = mlx.nn.Module()
    dict.update(root, Reached(f, _is_a_module).objects)
    return _Module(f, root, has_parts=False) if len(root) else Module(f)


def _is_float(array: Any) -> bool:
    return bool(mx.issubdtype(array.dtype, mx.floating))


class _Module(Module):
    def __init__(self, f: Any, root: Any, has_parts: bool) -> None:
        super().__init__(f)
        self._root, self.has_parts = root, has_parts
        self._own = dict(tree_flatten(root.parameters()))
        self._trained = dict(tree_flatten(root.trainable_parameters()))
        self._modes = [(part, part.training) for part in root.modules()]

    def weights(self) -> Weights:
        return {name: weight for name, weight in self._trained.items() if _is_float(weight)}

    def left_out(self) -> dict[str, str]:
        return {name: "it is frozen" for name in self._own if name not in self._trained}

    def other_modes(self) -> tuple[bool, ...]:
        return (not self._root.training,)

    def bound(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        def cast(array: Any) -> Any:
            # A copy, since `+=` on a statistic would write to the user's own.
            wanted = dtype_named(dtype) if dtype and _is_float(array) else array.dtype
            return mx.array(array).astype(wanted)

        def call(*args: Any, **kwargs: Any) -> Any:
            self._load({k: weights[k] if k in weights else cast(x) for k, x in self._own.items()})
            if self.training is not None:
                self._root.train(self.training)
            return self.f(*args, **kwargs)

        return call

    def _load(self, arrays: Weights) -> None:
        if arrays:
            self._root.update(tree_unflatten(list(arrays.items())))
        for part, training in self._modes:
            part._training = training

    def parts(self, standalone: Any) -> Iterator[tuple[str, Any]]:
        return ((path, part) for path, part in self._root.named_modules() if path)

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._load(self._own)
