"""PyTorch, from 1.11 on."""

from __future__ import annotations

import contextlib
import copy
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from ._framework import Form, Framework, Function, Pullback, Tensor, Tensors, Unsupported
from ._wire import Doubles

_HAS_FUNC = hasattr(torch, "func")
_NAMES = {t: str(t).removeprefix("torch.") for t in vars(torch).values() if type(t) is torch.dtype}
_IN_NUMPY = frozenset(("float32", "float64", "int32", "int64", "bool"))


class Adapter(Framework):
    """Through torch.autograd, which every custom Function supports."""

    name = "torch"
    version = str(torch.__version__).partition("+")[0]
    imports = "import torch"
    layouts = True
    has_vmap = _HAS_FUNC
    # PyTorch 1 does so after any backward pass, though on the CPU that needs no other thread.
    refuses_forks = version.startswith("1.")
    integer_dtype = "i64"
    refusal = re.compile(
        r"You must implement the|must override the setup_context|does not have vmap support|"
        r"once_differentiable|is (not |in)compatible with|Could not run '|is not differentiable|"
        r"^vmap: |different number of tensors was saved|Cannot access (data pointer|storage)|"
        r"inside a function (being )?transformed|During a grad .* transform|functorch transform|"
        r"Can't call numpy\(\) on Tensor that requires grad|in combination with fork|"
        r"Batching rule|not allowed to call|can't allocate memory|doesn't handle types|"
        r"is now removed"
    )

    def __init__(self) -> None:
        self.device: Any = None
        self.nested = False
        self._variants: dict[tuple[bool, bool], Adapter] = {}

    def for_query(self, form: Form) -> Framework:
        # Dual levels do not nest, and only torch.func has a vmap.
        functional = form.mapped or form.batched or form.modes.count("forward") > 1
        nested = len(form.modes) > 1
        if functional and not _HAS_FUNC:
            raise Unsupported("this PyTorch has no torch.func")
        if nested:
            _refuse_silent_zeros(form)
        if (functional, nested) not in self._variants:
            variant = _Functional() if functional else Adapter()
            variant.device, variant.nested = self.device, nested
            self._variants[functional, nested] = variant
        return self._variants[functional, nested]

    def is_tensor(self, value: object) -> bool:
        return isinstance(value, torch.Tensor)

    def tensor(self, data: Doubles, dtype: str) -> Tensor:
        if dtype in _IN_NUMPY:
            tensor = torch.from_numpy(data.astype(dtype, order="C"))
        else:
            tensor = torch.from_numpy(data.copy()).to(getattr(torch, dtype))
        return tensor if self.device is None else tensor.to(self.device)

    def numbers(self, tensor: Tensor) -> Doubles:
        if tensor._is_zerotensor():  # It has no memory to read.
            return np.zeros(tensor.shape)
        try:
            array = (tensor.detach() if tensor.requires_grad else tensor).numpy()
        except (TypeError, RuntimeError):  # Sparse, bfloat16 or on another device.
            array = _dense(tensor.detach()).cpu().double().resolve_neg().numpy()
        return np.asarray(array, np.float64)

    def dtype(self, tensor: Tensor) -> str:
        return _NAMES[tensor.dtype]

    def as_real(self, tensor: Tensor) -> Tensor:
        # The backward of view_as_real alone raises on the strides of some empty cotangents.
        return torch.stack([tensor.real, tensor.imag], -1)

    def zeros_like(self, tensor: Tensor) -> Tensor:
        return torch.zeros_like(tensor)

    def argument(self, tensor: Tensor, layout: str) -> Tensor:
        if layout != "contiguous" and tensor.requires_grad:
            # Unlike the ops of lay_out, a copy lets a sparse gradient through.
            return self.lay_out(torch.zeros_like(tensor.detach()), layout).detach().copy_(tensor)
        if layout != "contiguous":
            return self.lay_out(tensor.clone(), layout)
        return tensor.clone() if tensor.requires_grad or self.nested else tensor

    def lay_out(self, tensor: Tensor, layout: str) -> Tensor:
        if layout == "transposed":
            axes = tuple(reversed(range(tensor.dim())))
            return tensor.permute(axes).contiguous().permute(axes)
        if layout == "strided":
            return torch.stack([torch.zeros_like(tensor), tensor], -1)[..., 1]
        return tensor

    def layout(self, tensor: Tensor) -> str | None:
        if tensor.layout != torch.strided:
            return None
        if tensor.is_contiguous():
            return "contiguous"
        transposed = tensor.permute(tuple(reversed(range(tensor.dim())))).is_contiguous()
        return "transposed" if transposed else "strided"

    def jvp(self, f: Function, args: Tensors, tangents: Tensors) -> tuple[Tensors, Tensors]:
        with forward_ad.dual_level():
            results = f([forward_ad.make_dual(x, t) for x, t in zip(args, tangents)])
            pairs = [forward_ad.unpack_dual(y) for y in results]
            return [y for y, _ in pairs], [t if t is None else t.clone() for _, t in pairs]

    def vjp(self, f: Function, args: Tensors) -> tuple[Tensors, Pullback]:
        # At the outermost level the arguments are leaves. Below it they must stay connected.
        inner = any(x.requires_grad for x in args)
        args = [x.clone() if x.requires_grad else x.requires_grad_() for x in args]
        results = f(args)
        connected = [i for i, y in enumerate(results) if y.requires_grad]

        def pullback(cotangents: Tensors) -> Tensors:
            if not connected:
                return [None] * len(args)
            gradients = torch.autograd.grad(
                [results[i] for i in connected],
                args,
                [cotangents[i] for i in connected],
                retain_graph=True,
                create_graph=inner or (self.nested and forward_ad._current_level >= 0),
                allow_unused=True,
            )
            return [_dense(g) for g in gradients]

        return results, pullback

    def vmap(self, f: Function, axes: Sequence[int | None]) -> Function:
        mapped = torch.func.vmap(lambda *args: f(list(args)), in_dims=tuple(axes))
        return lambda args: list(mapped(*args))

    def literal(self, data: str, dtype: str, shape: Sequence[int]) -> str:
        if 0 in shape:
            return f"torch.empty({tuple(shape)}, dtype=torch.{dtype})"
        return f"torch.tensor({data}, dtype=torch.{dtype})"

    def dtype_code(self, dtype: str) -> str:
        return f"torch.{dtype}"

    def laid_out(self, code: str, shape: Sequence[int], layout: str) -> str:
        if layout == "transposed" and len(shape) > 1:
            axes = tuple(reversed(range(len(shape))))
            return f"{code}.permute{axes}.contiguous().permute{axes}"
        if layout == "strided" and shape:
            return f"torch.nn.functional.pad({code}[..., None], (1, 0))[..., 1]"
        return code

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.inference_mode(False), torch.enable_grad():
                yield
        finally:
            torch.set_num_threads(threads)

    def place(self, device: object, args: Tensors) -> None:
        if device is None:
            device = next((x.device for x in args if x.device.type != "cpu"), "cpu")
        placed = torch.empty(0, device=device).device
        self.device = None if placed.type == "cpu" else placed

    def lent(self, f: Any, dtype: str | None) -> Callable[..., Any]:
        if isinstance(f, torch.autograd.function.FunctionMeta):
            f = f.apply
        module = getattr(f, "__self__", f)
        if not isinstance(module, torch.nn.Module):
            return super().lent(f, dtype)
        # Weight normalisation keeps a tensor with a history, which deepcopy refuses.
        derived = {
            id(value): value.detach().clone()
            for part in module.modules()
            for value in vars(part).values()
            if isinstance(value, torch.Tensor) and not value.is_leaf
        }
        twin = copy.deepcopy(module, derived).to(self.device, dtype and getattr(torch, dtype))
        return super().lent(twin if f is module else getattr(twin, f.__name__), dtype)

    def widened(self, f: Callable[..., Any]) -> Callable[..., Any]:
        if not hasattr(torch.overrides, "TorchFunctionMode"):
            return f
        from ._torch_promotion import promoting

        return promoting(f)

    def can_fork(self) -> bool:
        return self.device is None and not torch.cuda.is_initialized()

    def before_fork(self) -> None:
        # The first derivative imports SymPy and Dynamo, which takes over a second.
        with contextlib.suppress(RuntimeError):
            one = torch.ones(1, device="cpu")
            self.jvp(lambda args: [args[0] * one], [one], [one])


class _Functional(Adapter):
    """Through torch.func, whose transforms nest in any order."""

    def argument(self, tensor: Tensor, layout: str) -> Tensor:
        return self.lay_out(tensor.clone(), layout)

    def jvp(self, f: Function, args: Tensors, tangents: Tensors) -> tuple[Tensors, Tensors]:
        values, derivatives = torch.func.jvp(f, (args,), (tangents,))
        return values, derivatives

    def vjp(self, f: Function, args: Tensors) -> tuple[Tensors, Pullback]:
        values, pullback = torch.func.vjp(f, args)
        return values, lambda cotangents: list(pullback(cotangents)[0])


def _dense(tensor: Tensor) -> Tensor:
    return tensor if tensor is None or tensor.layout == torch.strided else tensor.to_dense()


def _refuse_silent_zeros(form: Form) -> None:
    """Some nestings are not offered for an autograd.Function, but give zeros and no exception."""
    try:
        functions = _custom_functions(form.try_out(lambda x: x.requires_grad_().clone()))
    except Exception:
        return  # The query itself will show whose fault that is.
    if functions and form.modes.count("forward") > 1:
        raise Unsupported("PyTorch does not take the jvp of an autograd.Function's jvp")
    if "reverse" in form.modes[:-1] and any(map(_once_differentiable, functions)):
        raise Unsupported("a backward is marked once_differentiable")


def _custom_functions(results: Tensors) -> set[Any]:
    """The autograd.Function classes in the history of these tensors."""
    seen: set[Any] = set()
    pending = [y.grad_fn for y in results]
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += [source for source, _ in node.next_functions]
    return {node._forward_cls for node in seen if hasattr(node, "_forward_cls")}


def _once_differentiable(function: Any) -> bool:
    mark = torch.autograd.function.once_differentiable(lambda: None).__code__
    backward = function.backward
    while backward is not None and getattr(backward, "__code__", None) is not mark:
        backward = getattr(backward, "__wrapped__", None)
    return backward is not None
