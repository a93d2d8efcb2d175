"""PyTorch's tensors and modes."""

from __future__ import annotations

import copy
import functools
from typing import Any

import numpy as np
import torch

from ..._cases import Doubles
from ..adapter import Form, Framework, Function, Pullback, Tensor, Tensors, Unsupported
from . import graph, transforms
from .parts import HAS_FUNC, TorchMemory, dense, make_parts

_NAMES = {t: str(t).removeprefix("torch.") for t in vars(torch).values() if type(t) is torch.dtype}
_IN_NUMPY = frozenset(("float32", "float64", "int32", "int64", "bool"))


class Adapter(Framework):
    """Through torch.autograd, which every custom Function supports."""

    name = "torch"
    version = str(torch.__version__).partition("+")[0]

    def __init__(self) -> None:
        self.parts = make_parts()
        self.jvp, self.vjp = transforms.jvp, transforms.vjp
        self._variants: dict[tuple[bool, ...], Adapter] = {}

    def for_query(self, form: Form) -> Framework:
        # Dual levels do not nest, and only torch.func has a vmap.
        functional = form.mapped or form.batched or form.modes.count("forward") > 1
        nested = len(form.modes) > 1
        if form.compiled and (functional or form.modes not in ([], ["reverse"])):
            raise Unsupported("torch.compile gives only one backward pass")
        if functional and not HAS_FUNC:
            raise Unsupported("this PyTorch has no torch.func")
        if nested or (form.users and (functional or "forward" in form.modes)):
            graph.refuse_what_is_lacking(form)
        key = functional, nested, form.lifted, form.users
        if key not in self._variants:
            variant = self._variants[key] = copy.copy(self)
            variant.parts = self.parts._replace(memory=TorchMemory(nested, functional))
            of_a_user = functools.partial(_vjp_of_a_user, form.lifted, nested)
            variant.vjp = of_a_user if form.users else _vjp
            if functional:
                variant.jvp, variant.vjp = transforms.func_jvp, transforms.func_vjp
        return self._variants[key]

    def is_tensor(self, value: object) -> bool:
        return isinstance(value, torch.Tensor)

    def tensor(self, data: Doubles, dtype: str) -> Tensor:
        if dtype in _IN_NUMPY:
            tensor = torch.from_numpy(data.astype(dtype, order="C"))
        else:
            tensor = torch.from_numpy(data.copy()).to(getattr(torch, dtype))
        return self.parts.process.moved(tensor)

    def numbers(self, tensor: Tensor) -> Doubles:
        if tensor._is_zerotensor():  # It has no memory to read.
            return np.zeros(tensor.shape)
        try:
            array = (tensor.detach() if tensor.requires_grad else tensor).numpy()
        except (TypeError, RuntimeError):  # Sparse, bfloat16 or on another device.
            if tensor.is_meta:
                raise Unsupported("a tensor on the meta device holds no numbers") from None
            array = dense(tensor.detach()).cpu().double().resolve_neg().numpy()
        return np.asarray(array, np.float64)

    def dtype(self, tensor: Tensor) -> str:
        return _NAMES[tensor.dtype]


@functools.wraps(transforms.vjp)
def _vjp(*arguments: Any) -> tuple[Tensors, Pullback]:
    results, pullback = transforms.vjp(*arguments)
    return results, lambda cotangents: [dense(g) for g in pullback(cotangents)]


def _vjp_of_a_user(
    lifted: bool, nested: bool, f: Function, args: Tensors, reused: bool
) -> tuple[Tensors, Pullback]:
    grad: Any = graph.grad
    if lifted:
        from .lift import Lift

        grad = Lift().grad
    results, pullback = transforms.vjp(f, args, reused, grad)

    def tolerant(cotangents: Tensors) -> Tensors:
        try:
            return list(map(dense, pullback(cotangents)))
        except RuntimeError as error:
            if nested and graph.has_no_derivative(results):
                raise Unsupported(str(error)) from error
            if not graph.needs_plain_backward(results):
                raise
            if nested:
                raise Unsupported("a reentrant checkpoint has one derivative only") from error
        return [dense(g) for g in graph.by_plain_backward(f, args, cotangents)]

    return results, tolerant
