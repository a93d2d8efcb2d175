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
from ..._reach import Place
from ..recording import Call, Note, Traced, belongs_to, full_name, replace, watched
from .graph import defines

SETTINGS = [Place("dtype", torch.get_default_dtype, torch.set_default_dtype)]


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


def _hook_dynamo(note: Note, undo: contextlib.ExitStack) -> None:
    """It traces a Function without calling `apply`."""
    dynamo = sys.modules["torch._dynamo"]

    def value_of(variable: Any) -> Any:
        if isinstance(variable, dynamo.variables.BaseListVariable):
            return [value_of(item) for item in variable.items]
        if isinstance(variable, dynamo.variables.SymNodeVariable):
            return variable.sym_num.node.hint
        if not isinstance(variable, dynamo.variables.TensorVariable):
            return variable.value if hasattr(variable, "value") else variable.as_python_constant()
        with (
            torch.random.fork_rng(devices=[]),
            torch._subclasses.fake_tensor.unset_fake_temporarily(),
        ):
            return variable.get_real_value().detach().requires_grad_(variable.requires_grad)

    def describe(rule: Any, _: Any, args: Any, kwargs: Any) -> Call | None:
        given = _tree.mapped(
            [args, kwargs], lambda x: hasattr(x, "realize"), lambda x: value_of(x.realize())
        )
        return _of_a_function(rule.fn_cls, *given[0], **given[1])

    owner = dynamo.variables.AutogradFunctionVariable
    replace(undo, owner, "call_apply", watched(owner.call_apply, note, describe))
    # After a graph break it would otherwise try to compile the recorder.
    skipped = dynamo.eval_frame.FrameAction.SKIP
    strategy = dynamo.eval_frame.FrameExecStrategy(skipped, skipped)
    dynamo.eval_frame.set_code_exec_strategy(note.__code__, strategy)


LATER_HOOKS = {"torch._dynamo": _hook_dynamo}


def concrete(tensor: Any) -> Any:
    """A copy. A weight stays itself, since the function may also reach it in another way."""
    if isinstance(tensor, torch.nn.Parameter):
        return tensor
    with contextlib.suppress(RuntimeError):  # Under a transform it has no memory of its own.
        if not tensor.is_meta and type(tensor).__name__ not in ("FakeTensor", "FunctionalTensor"):
            (tensor._values() if tensor.is_sparse else tensor).data_ptr()
            return tensor.detach().clone()
    shape = [getattr(getattr(n, "node", None), "hint", n) for n in tensor.shape]
    return Traced(shape, str(tensor.dtype).removeprefix("torch."))


def _varies(args: Any) -> Callable[[Any], bool] | None:
    any_does = any(x.requires_grad for _, x in _tree.leaves(args, torch.is_tensor))
    return (lambda x: bool(x.requires_grad)) if any_does else None


def _of_a_function(cls: Any, *args: Any, **kwargs: Any) -> Call | None:
    if cls.__name__.startswith("GeneratedBackwardFor_"):
        return _of_a_custom_op(cls.forward, cls.backward, args)
    name, has_vjp = full_name(cls), defines(cls, "backward") or defines(cls, "vjp")
    if belongs_to(name, "torch", "abc") or not (has_vjp or defines(cls, "jvp")):
        return None
    return Call(name, _as_it_is_cast(cls), args, kwargs, _varies([args, kwargs]), [cls])


def _of_a_custom_op(forward: Any, backward: Any, args: Any) -> Call | None:
    def held(f: Any) -> Any:
        return inspect.getclosurevars(f).nonlocals

    if "orig_forward" in held(forward):  # Its lists of tensors have been flattened.
        forward, backward = held(forward)["orig_forward"], held(backward)["orig_backward"]
        args = torch.utils._pytree.tree_unflatten(list(args[:-1]), args[-1].input_spec)
    op, info = held(forward)["op"], held(backward)["info"]
    code = info._backward_fn, getattr(info, "_init_fn", None)
    options = args[-1].keyword_only_args
    if belongs_to(full_name(code[0]), "torch") or code[0] is None:
        return None
    return Call(op.name(), _as_it_is_cast(op), args[:-1], options, _varies(args), code)


def _as_it_is_cast(f: Any) -> Any:
    for device in ("cpu", "cuda") if hasattr(torch, "get_autocast_dtype") else ():
        if torch.is_autocast_enabled(device):
            f = torch.autocast(device, torch.get_autocast_dtype(device))(getattr(f, "apply", f))
    return f


def _of_a_check(order: int, func: Any, inputs: Any, *_: Any, **stated: Any) -> Call | None:
    name = full_name(func)
    if name.startswith("torch.autograd.gradcheck."):  # gradgradcheck calls gradcheck.
        return None
    options: dict[str, Any] = {"order": order}
    if stated.keys() & {"rtol", "atol"}:
        options.update(rtol=stated.get("rtol", 1e-3), atol=stated.get("atol", 1e-5))
    if stated.keys() & {"check_backward_ad", "check_forward_ad"}:
        modes = {
            "reverse": stated.get("check_backward_ad", True),
            "forward": stated.get("check_forward_ad"),
        }
        options["modes"] = tuple(mode for mode, checked in modes.items() if checked)
    args = inputs if isinstance(inputs, (tuple, list)) else [inputs]
    return Call(name, func, args, {}, _varies(args), options=options)
