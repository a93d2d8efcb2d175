"""PyTorch, from 1.11 on."""

from __future__ import annotations

import contextlib
import copy
import re
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from . import _torch_graph
from ._ambient import Generator, Shared
from ._framework import (
    Failure,
    Form,
    Framework,
    Function,
    Pullback,
    Tensor,
    Tensors,
    Unsupported,
    raised_outside,
)
from ._wire import Doubles

_HAS_FUNC = hasattr(torch, "func")
_NAMES = {t: str(t).removeprefix("torch.") for t in vars(torch).values() if type(t) is torch.dtype}
_IN_NUMPY = frozenset(("float32", "float64", "int32", "int64", "bool"))
_HAS_MODES = hasattr(torch.overrides, "TorchFunctionMode")
_THREADS = Shared(torch.get_num_threads, torch.set_num_threads)


def _generator(source: Any) -> Generator:
    state = Shared(source.get_state, source.set_state)
    return Generator(state, source.manual_seed, lambda: source.get_state().numpy().tobytes())


_ON_THE_CPU = _generator(torch.default_generator)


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
    generators: Sequence[Generator] = (_ON_THE_CPU,)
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
        self.lifts = False
        self.users = False
        self._variants: dict[tuple[bool, ...], Adapter] = {}

    def for_query(self, form: Form) -> Framework:
        # Dual levels do not nest, and only torch.func has a vmap.
        functional = form.mapped or form.batched or form.modes.count("forward") > 1
        nested = len(form.modes) > 1
        if functional and not _HAS_FUNC:
            raise Unsupported("this PyTorch has no torch.func")
        if nested or (form.users and (functional or "forward" in form.modes)):
            _refuse_what_is_lacking(form)
        key = functional, nested, form.lifted, form.users
        if key not in self._variants:
            variant = self._variants[key] = _Functional() if functional else Adapter()
            variant.device, variant.nested = self.device, nested
            variant.lifts, variant.users = form.lifted, form.users
        return self._variants[key]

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
        if tensor.is_meta:
            raise Unsupported("a tensor on the meta device holds no numbers")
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

    def vjp(self, f: Function, args: Tensors, reused: bool = False) -> tuple[Tensors, Pullback]:
        # At the outermost level the arguments are leaves. Below it they must stay connected.
        inner = any(x.requires_grad for x in args)
        args = [x.clone() if x.requires_grad else x.requires_grad_() for x in args]
        results = f(args)
        connected = [i for i, y in enumerate(results) if y.requires_grad]
        outputs = [results[i] for i in connected]

        def pullback(cotangents: Tensors) -> Tensors:
            if not connected:
                return [None] * len(args)
            seeds = [cotangents[i] for i in connected]
            creates = inner or (self.nested and forward_ad._current_level >= 0)
            try:
                gradients = self._grad(outputs, args, seeds, reused or creates, creates)
            except RuntimeError as error:
                if not self.users:
                    raise
                if self.nested and _torch_graph.has_no_derivative(outputs):
                    raise Unsupported(str(error)) from error
                if not _torch_graph.needs_plain_backward(outputs):
                    raise
                if self.nested:
                    raise Unsupported("a reentrant checkpoint has one derivative only") from error
                gradients = _torch_graph.by_plain_backward(f, args, connected, seeds)
            return [_dense(g) for g in gradients]

        return results, pullback

    def _grad(
        self, outputs: Tensors, args: Tensors, seeds: Tensors, retains: bool, creates: bool
    ) -> Sequence[Tensor]:
        if not self.lifts:
            gradients: Sequence[Tensor] = torch.autograd.grad(
                outputs, args, seeds, retains, creates, allow_unused=True
            )
            return gradients
        from ._torch_lift import Lift

        return Lift().grad(outputs, args, seeds, retains, creates)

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
        with _THREADS.kept(), torch.inference_mode(False), torch.enable_grad():
            torch.set_num_threads(1)
            yield

    def place(self, device: object, args: Tensors) -> None:
        if device is None:
            device = next((x.device for x in args if x.device.type != "cpu"), "cpu")
        placed = torch.empty(0, device=device).device
        self.device = None if placed.type == "cpu" else placed
        if placed.type == "cuda":
            self.generators = (_ON_THE_CPU, _generator(torch.cuda.default_generators[placed.index]))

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
        twin = copy.deepcopy(module, derived).to(self.device)
        if dtype is not None:
            _recast(twin, getattr(torch, dtype))
        return super().lent(twin if f is module else getattr(twin, f.__name__), dtype)

    def narrowest_inside(self, f: Function, args: Tensors, backward: bool) -> str | None:
        if not _HAS_MODES:
            return None
        from ._torch_lift import narrowest_inside

        return narrowest_inside(f, args, backward)

    def lifted(self, f: Callable[..., Any]) -> Callable[..., Any]:
        from ._torch_lift import lifted

        return lifted(f)

    def constant_results(self, run: Callable[[Callable[[Tensor], Tensor]], Tensors]) -> list[int]:
        results = run(_recorded)
        constant = [
            k for k, y in enumerate(results) if y.is_floating_point() and not y.requires_grad
        ]
        return constant if any(y.requires_grad for y in results) else []

    def lacks(self, failure: Failure) -> bool:
        frames = [frame.f_code for frame, _ in traceback.walk_tb(failure.error.__traceback__)]
        if not failure.form.modes and any(code.co_name == "vmap" for code in frames):
            return False  # It has a rule of its own.
        # An op may refuse to be recorded, as one with out= does. A custom Function may not.
        in_a_rule = any(code.co_filename == torch.autograd.function.__file__ for code in frames)
        if failure.form.modes == ["reverse"] and not failure.in_backward and not in_a_rule:
            return not raised_outside(failure.error, self.name)
        return super().lacks(failure)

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

    def vjp(self, f: Function, args: Tensors, reused: bool = False) -> tuple[Tensors, Pullback]:
        values, pullback = torch.func.vjp(f, args)
        return values, lambda cotangents: list(pullback(cotangents)[0])


def _dense(tensor: Tensor) -> Tensor:
    return tensor if tensor is None or tensor.layout == torch.strided else tensor.to_dense()


def _recorded(x: Tensor) -> Tensor:
    return x.requires_grad_().clone()


def _refuse_what_is_lacking(form: Form) -> None:
    try:
        functions = _torch_graph.custom_functions(form.try_out(_recorded))
    except Exception:
        return  # The query itself will show whose fault that is.
    if why := _torch_graph.lacking(functions, form):
        raise Unsupported(why)


def _recast(module: Any, dtype: Any) -> None:
    """As Module.to, which would drop the imaginary part of a complex weight."""
    for tensor in [*module.parameters(), *module.buffers()]:
        if tensor.is_complex():
            tensor.data = tensor.data.to(torch.promote_types(dtype, torch.complex64))
    casts = {torch.float64: "double", torch.float32: "float", torch.float16: "half"}
    getattr(module, casts.get(dtype, "bfloat16"))()
