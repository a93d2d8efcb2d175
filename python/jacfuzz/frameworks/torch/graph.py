"""What the history of a PyTorch function's results says about the modes that it offers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ... import _tree
from ..adapter import Form, Function, Tensor, Tensors, Unsupported


def grad(
    outputs: Sequence[Tensor],
    args: Tensors,
    directions: Sequence[Tensor],
    retains: bool = False,
    creates: bool = False,
    allow_unused: bool = True,
    accumulates: bool = False,
) -> Sequence[Tensor]:
    """As torch.autograd.grad, whose checks cost as much as a small backward pass, and which would
    switch a TorchFunctionMode off for the rules that it calls."""
    gradients: Sequence[Tensor] = torch.autograd.Variable._execution_engine.run_backward(
        tuple(outputs), tuple(directions), retains, creates, tuple(args), allow_unused, accumulates
    )
    return gradients


def nodes_of(results: Tensors) -> Iterator[Any]:
    seen: set[Any] = set()
    pending = [y.grad_fn for y in results]
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += [source for source, _ in node.next_functions]
            yield node


def custom_functions(results: Tensors) -> set[Any]:
    """The autograd.Function classes. A custom_op and a compiled graph each have one too."""
    return {node._forward_cls for node in nodes_of(results) if hasattr(node, "_forward_cls")}


def needs_plain_backward(results: Tensors) -> bool:
    """A reentrant checkpoint runs a backward pass of its own, which autograd.grad forbids."""
    return any(function.__name__ == "CheckpointFunction" for function in custom_functions(results))


def has_no_derivative(results: Tensors) -> bool:
    return any(type(node).__name__ in ("NotImplemented", "Error") for node in nodes_of(results))


def by_plain_backward(f: Function, args: Tensors, directions: Tensors) -> Tensors:
    """Puts back the .grad of the function's own weights, which only the pass itself can reveal."""
    if not hasattr(torch.overrides, "TorchFunctionMode"):
        raise Unsupported("a reentrant checkpoint needs PyTorch 2")
    leaves = [x.detach().requires_grad_() for x in args]
    with _WeightWatch() as watch:
        results = f(leaves)
    before = [(weight, weight.grad) for weight in watch.weights.values()]
    for weight, _ in before:
        weight.grad = None
    try:
        pairs = [(y, g) for y, g in zip(results, directions) if y.requires_grad and g is not None]
        torch.autograd.backward(*zip(*pairs))
        return [x.grad for x in leaves]
    finally:
        for weight, gradient in before:
            weight.grad = gradient


class _WeightWatch(getattr(torch.overrides, "TorchFunctionMode", object)):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.weights: dict[int, Any] = {}

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for _, x in _tree.leaves((args, kwargs), torch.is_tensor):
            if x.requires_grad and x.is_leaf:
                self.weights[id(x)] = x
        return op(*args, **kwargs or {})


def recorded(x: Tensor) -> Tensor:
    return x.requires_grad_().clone()


def refuse_what_is_lacking(form: Form) -> None:
    try:
        functions = custom_functions(form.try_out(recorded))
    except Exception:
        return  # The query itself will show whose fault that is.
    if why := _lacking(functions, form):
        raise Unsupported(why)


def _lacking(functions: set[Any], form: Form) -> str | None:
    """Why this nesting is not offered. PyTorch answers several with zeros and no exception."""
    functional = form.mapped or form.batched or form.modes.count("forward") > 1
    for function in sorted(functions, key=lambda function: function.__name__):
        name = function.__name__
        if "forward" in form.modes and not defines(function, "jvp"):
            return f"{name} has no jvp"
        if form.modes.count("forward") > 1:
            return "PyTorch does not take the jvp of an autograd.Function's jvp"
        if "reverse" in form.modes[:-1] and _once_differentiable(function):
            return f"the backward of {name} is marked once_differentiable"
        if "reverse" in form.modes[:-1] and name == "CompiledFunction":
            return "the backward of a compiled function cannot be differentiated"
        if functional and not defines(function, "setup_context"):
            return f"{name} has no setup_context, which torch.func needs"
        maps = form.mapped or (form.batched and form.modes[-1] == "forward")
        if maps and not (defines(function, "vmap") or function.generate_vmap_rule):
            return f"{name} has no vmap rule"
    return None


def defines(function: Any, method: str) -> bool:
    return getattr(function, method, None) is not getattr(torch.autograd.Function, method, None)


def _once_differentiable(function: Any) -> bool:
    mark = torch.autograd.function.once_differentiable(lambda: None).__code__
    backward = function.backward
    while backward is not None and getattr(backward, "__code__", None) is not mark:
        backward = getattr(backward, "__wrapped__", None)
    return backward is not None
