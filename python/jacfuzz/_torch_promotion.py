"""Runs a PyTorch function in f64 although it holds narrower tensors, such as weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from . import _tree


def _is_narrow(value: Any) -> bool:
    return (
        isinstance(value, torch.Tensor) and value.is_floating_point() and value.element_size() < 8
    )


def _promoted(values: Any) -> Any:
    wide = (tensor.double() for _, tensor in _tree.leaves(values, _is_narrow))
    return _tree.replace(values, _is_narrow, wide)


class _Promotion(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Results too, or a write into a buffer that the function has made would go to a copy.
        return _promoted(op(*_promoted(args), **_promoted(kwargs or {})))


def promoting(f: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        with _Promotion():
            return f(*args)

    return call
