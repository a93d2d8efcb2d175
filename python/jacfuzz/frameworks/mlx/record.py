"""Records the calls of custom_function."""

from __future__ import annotations

import contextlib
from typing import Any

import mlx.core as mx

from ..recording import Call, Note, Traced, belongs_to, full_name, replace, watched
from .adapter import body_and_rules


def hook(note: Note, undo: contextlib.ExitStack) -> None:
    kind = mx.custom_function
    replace(undo, kind, "__call__", watched(kind.__call__, note, _of_a_rule))


def concrete(array: Any) -> Any:
    """A copy without its history. Under compile or vmap only the shape is known."""
    try:
        return mx.array(array.tolist(), array.dtype).reshape(array.shape)
    except ValueError:
        return Traced(array.shape, str(array.dtype).removeprefix("mlx.core."))


def _of_a_rule(function: Any, *args: Any, **kwargs: Any) -> Call | None:
    code = body_and_rules(function)
    name = full_name(code[0])
    return None if belongs_to(name, "mlx") else Call(name, function, args, kwargs, None, code)
