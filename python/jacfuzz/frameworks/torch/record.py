"""Records the calls of autograd.Function, custom_op, gradcheck and gradgradcheck."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import torch

from ... import _tree
from ..recording import Call, Note, belongs_to, full_name, replace, watched


def hook(note: Note, undo: contextlib.ExitStack) -> None:
    function = torch.autograd.Function
    original = vars(function).get("apply")

    def plain(cls: Any, *args: Any, **kwargs: Any) -> Any:
        bound = original.__get__(None, cls) if original else super(function, cls).apply
        return bound(*args, **kwargs)

    plain.__name__ = "apply"  # Dynamo knows it by that.
    replace(undo, function, "apply", classmethod(watched(plain, note, _of_a_function)))
    checks = sys.modules["torch.autograd.gradcheck"]
    for order, name in enumerate(("gradcheck", "gradgradcheck"), 1):
        check = watched(getattr(checks, name), note, functools.partial(_of_a_check, order))
        replace(undo, torch.autograd, name, check)
        replace(undo, checks, name, check)


def concrete(tensor: Any) -> Any:
    """Raises unless it is a plain tensor, whose numbers can be read."""
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.is_meta:
        raise ValueError(f"it is only called on a {type(tensor).__name__}")
    (tensor._values() if tensor.is_sparse else tensor).data_ptr()
    return tensor.detach().clone()


def _varies(args: Any) -> Callable[[Any], bool] | None:
    any_does = any(x.requires_grad for _, x in _tree.leaves(args, torch.is_tensor))
    return (lambda x: bool(x.requires_grad)) if any_does else None


def _of_a_function(cls: Any, *args: Any, **kwargs: Any) -> Call | None:
    name = full_name(cls)
    if cls.__name__.startswith("GeneratedBackwardFor_"):
        op = inspect.getclosurevars(cls.forward).nonlocals["op"]
        *given, extras = args
        return Call(op.name(), op, given, extras.keyword_only_args, _varies(args))
    if belongs_to(name, "torch", "abc"):
        return None
    return Call(name, cls, args, kwargs, _varies([args, kwargs]))


def _of_a_check(order: int, func: Any, inputs: Any, *_: Any, **options: Any) -> Call | None:
    name = full_name(func)
    if name.startswith("torch.autograd.gradcheck."):  # gradgradcheck calls gradcheck.
        return None
    args = inputs if isinstance(inputs, (tuple, list)) else [inputs]
    return Call(name, func, args, {}, _varies(args), order, is_a_check=True)
