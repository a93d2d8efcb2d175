"""Runs a PyTorch function in f64, although it holds less precise tensors or casts inside."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from ..adapter import Function, Tensor, Tensors
from . import graph
from .compilation import eagerly
from .products import wide_product

_LOW_PRECISION = (torch.float32, torch.float16, torch.bfloat16)  # The coarsest last.
_WIDE = {**dict.fromkeys(_LOW_PRECISION, torch.float64), torch.complex64: torch.complex128}
_CASTS = {
    torch.Tensor.float: torch.float32,
    torch.Tensor.half: torch.float16,
    torch.Tensor.bfloat16: torch.bfloat16,
}


def _may_be_low_precision(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return value.dtype in _WIDE
    return isinstance(value, (tuple, list, torch.dtype))


class Lift(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Every low-precision tensor and dtype that an op is given becomes a wide one."""

    def __init__(self) -> None:
        super().__init__()
        self.met: set[Any] = set()

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        with eagerly(), self:
            yield

    def grad(self, *arguments: Any, **options: Any) -> Sequence[Tensor]:
        with self.applied():
            return graph.grad(*arguments, **options)

    def _widened(self, value: Any) -> Any:
        """It runs three times for each op, and so looks only where ops take tensors."""
        if isinstance(value, torch.Tensor):
            if value.dtype not in _WIDE:
                return value
            self.met.add(torch.float32)  # A less precise constant need not round anything.
            return value.to(_WIDE[value.dtype])
        if isinstance(value, (tuple, list)):
            if not any(map(_may_be_low_precision, value)):
                return value
            items = list(map(self._widened, value))
            if all(map(operator.is_, items, value)):
                return value
            return getattr(value, "_make", type(value))(items)
        if isinstance(value, torch.dtype) and value in _WIDE:
            self.met.add(value)
            return _WIDE[value]
        return value

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op in _CASTS:
            self.met.add(_CASTS[op])
            op = torch.Tensor.double
        name = getattr(op, "__name__", "")
        if name in ("to", "type_as"):
            self.met.update(other.dtype for other in args[1:] if isinstance(other, torch.Tensor))
        # An attribute is read from the tensor itself, and a write has to reach it.
        if name in ("__get__", "__set__", "data_ptr", "numpy"):
            return op(*args, **kwargs or {})
        # Results too, or a write into a buffer that the function has made would go to a copy.
        options = {key: self._widened(value) for key, value in kwargs.items()} if kwargs else {}
        args = self._widened(args)
        try:
            return self._widened(op(*args, **options))
        except RuntimeError:
            # A kernel for matrix products may lack f64, as the grouped one of experts does.
            factors = [x for x in args[:2] if torch.is_tensor(x) and x.dtype == torch.float64]
            if len(factors) < 2 or name.endswith("_") or "out" in options:
                raise
            product = wide_product(lambda a, b: op(a, b, *args[2:], **options), *factors)
            if product is None:
                raise
        self.met.add(torch.float32)
        return product


def lifted(f: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        with Lift().applied():
            return f(*args)

    return call


def lowest_precision_inside(f: Function, args: Tensors, backward: bool) -> str | None:
    lift = Lift()
    leaves = [x.requires_grad_() for x in args if x.is_floating_point()]
    with lift.applied():
        outputs = [y for y in f([x.clone() for x in args]) if y.requires_grad]
    if backward:
        with contextlib.suppress(Exception):
            lift.grad(outputs, leaves, [torch.ones_like(y) for y in outputs], False, False)
    met = [dtype for dtype in _LOW_PRECISION if dtype in lift.met]
    return str(met[-1]).removeprefix("torch.") if met else None
