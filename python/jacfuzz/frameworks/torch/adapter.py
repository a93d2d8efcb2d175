"""PyTorch's tensors, modules and refusals."""

from __future__ import annotations

import contextlib
import functools
import importlib
import re
import traceback
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from ..._ambient import Generator, Shared, quiet
from ..._cases import Doubles
from ..adapter import (
    Backend,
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
from ..compilation import Compilation
from ..module import Module
from ..noise import Noise
from . import graph, transforms
from .compilation import compilation, without_limits
from .module import module_of

_HAS_FUNC = hasattr(torch, "func")
_NAMES = {t: str(t).removeprefix("torch.") for t in vars(torch).values() if type(t) is torch.dtype}
_IN_NUMPY = frozenset(("float32", "float64", "int32", "int64", "bool"))
_HAS_MODES = hasattr(torch.overrides, "TorchFunctionMode")
# Without fullgraph, what Dynamo cannot trace would silently run eagerly.
_BACKENDS = {
    name: Backend(f'torch.compile({{}}, backend="{name}", fullgraph=True, dynamic=False)', seconds)
    for name, seconds in (("aot_eager", 0.3), ("inductor", 8))
}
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
    backends = _BACKENDS if hasattr(torch, "compile") else {}
    has_vmap = _HAS_FUNC
    shakes_ops = _HAS_MODES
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
        r"is now removed|specified up to multiplication by e|Batch norm got a batched tensor|"
        r"is unsupported for Sparse|Sparse \w+ tensors do not have"
    )

    def __init__(self) -> None:
        self.device: Any = None
        self.nested = False
        self.lifts = False
        self.jvp, self.vjp, self.vmap = transforms.jvp, transforms.vjp, transforms.vmap
        self.as_real, self.as_complex = transforms.as_real, transforms.as_complex
        self.as_sparse = transforms.as_sparse
        self._variants: dict[tuple[bool, ...], Adapter] = {}

    def for_query(self, form: Form) -> Framework:
        # Dual levels do not nest, and only torch.func has a vmap.
        functional = form.mapped or form.batched or form.modes.count("forward") > 1
        nested = len(form.modes) > 1
        if form.compiled and (functional or form.modes not in ([], ["reverse"])):
            raise Unsupported("torch.compile gives only one backward pass")
        if functional and not _HAS_FUNC:
            raise Unsupported("this PyTorch has no torch.func")
        if nested or (form.users and (functional or "forward" in form.modes)):
            _refuse_what_is_lacking(form)
        key = functional, nested, form.lifted, form.users
        if key not in self._variants:
            variant = self._variants[key] = _Functional() if functional else Adapter()
            variant.device, variant.nested = self.device, nested
            variant.lifts = form.lifted
            if not functional:
                variant.vjp = variant._vjp_of_a_user if form.users else _vjp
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
        try:
            array = (tensor.detach() if tensor.requires_grad else tensor).numpy()
        except (TypeError, RuntimeError):  # Sparse, bfloat16 or on another device.
            if tensor.is_meta:
                raise Unsupported("a tensor on the meta device holds no numbers") from None
            array = _dense(tensor.detach()).cpu().double().resolve_neg().numpy()
        return np.asarray(array, np.float64)

    def dtype(self, tensor: Tensor) -> str:
        return _NAMES[tensor.dtype]

    def zeros_like(self, tensor: Tensor) -> Tensor:
        return torch.zeros_like(tensor)

    def cast(self, tensor: Tensor, dtype: str) -> Tensor:
        return tensor.to(getattr(torch, dtype))

    def sum_last(self, tensor: Tensor, axes: int) -> Tensor:
        return tensor.sum(tuple(range(-axes, 0)), keepdim=True)

    def transposed(self, tensor: Tensor) -> Tensor:
        return tensor.transpose(-1, -2)

    def is_sparse(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor) and value.is_sparse and value.dense_dim() == 0

    def dense(self, tensor: Tensor) -> Tensor:
        return _dense(tensor)

    def copy(self, tensor: Tensor) -> Tensor:
        return tensor.detach().clone()

    def requires_gradient(self, tensor: Tensor) -> bool:
        return bool(tensor.requires_grad)

    def complex_literal(self, parts: str) -> str:
        return f"torch.view_as_complex({parts})"

    def argument(self, tensor: Tensor, layout: str) -> Tensor:
        if layout == "contiguous":
            return tensor.clone() if tensor.requires_grad or self.nested else tensor
        if tensor.requires_grad:
            # Unlike the ops of lay_out, a copy lets a sparse gradient through.
            return self.lay_out(torch.zeros_like(tensor.detach()), layout).detach().copy_(tensor)
        return self.lay_out(tensor.clone() if self.nested else tensor, layout)

    def lay_out(self, tensor: Tensor, layout: str) -> Tensor:
        if layout == "broadcast" and tensor.numel() > 0:
            return tensor.flatten()[0].clone().expand(tensor.shape)
        return transforms.lay_out(tensor, layout)

    def layout(self, tensor: Tensor) -> str | None:
        if tensor.layout != torch.strided:
            return None
        if tensor.is_contiguous():
            return "contiguous"
        transposed = tensor.permute(tuple(reversed(range(tensor.dim())))).is_contiguous()
        return "transposed" if transposed else "strided"

    def compiled(self, f: Callable[..., Any], name: str | bool) -> Callable[..., Any]:
        return without_limits(super().compiled(f, name))

    def _vjp_of_a_user(self, f: Function, args: Tensors, reused: bool) -> tuple[Tensors, Pullback]:
        grad = torch.autograd.grad
        if self.lifts:
            from .lift import Lift

            grad = Lift().grad
        results, pullback = _vjp(f, args, reused, grad)

        def tolerant(cotangents: Tensors) -> Tensors:
            try:
                return pullback(cotangents)
            except RuntimeError as error:
                if self.nested and graph.has_no_derivative(results):
                    raise Unsupported(str(error)) from error
                if not graph.needs_plain_backward(results):
                    raise
                if self.nested:
                    raise Unsupported("a reentrant checkpoint has one derivative only") from error
            return [_dense(g) for g in graph.by_plain_backward(f, args, cotangents)]

        return results, tolerant

    def with_noise(
        self, noise: Noise, form: Hashable, f: Callable[..., Any], *args: Any
    ) -> tuple[Any, float]:
        if noise.unit == 0 or not _HAS_MODES:
            return f(*args), 0
        from .dispatch import Shaking
        from .lift import eagerly

        with eagerly(), Shaking(noise) as mode:
            return f(*args), mode.peak

    def watch_for_overflow(self, call: Callable[[], Any]) -> tuple[Any, bool]:
        if not _HAS_MODES:
            return super().watch_for_overflow(call)
        from .dispatch import OverflowWatch
        from .lift import eagerly

        with eagerly(), OverflowWatch() as watch:
            results, flagged = super().watch_for_overflow(call)
        return results, flagged or watch.overflowed

    def filling(self, fill: str) -> contextlib.AbstractContextManager[object]:
        if fill == "nothing" or not _HAS_MODES:
            return super().filling(fill)
        from .dispatch import zeroing

        return zeroing() if fill == "zero" else _deterministic()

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
        with torch.inference_mode(False), torch.enable_grad():
            yield

    def place(self, device: object, args: Tensors) -> None:
        if device is None:
            device = next((x.device for x in args if x.device.type != "cpu"), "cpu")
        placed = torch.device("cpu") if device == "cpu" else torch.empty(0, device=device).device
        self.device = None if placed.type == "cpu" else placed
        if placed.type == "cuda":
            self.generators = (_ON_THE_CPU, _generator(torch.cuda.default_generators[placed.index]))

    def module(self, f: Any) -> Module:
        return module_of(f, self.device)

    def compilation(self, f: Any) -> Compilation:
        return compilation()

    def count_held_weights(
        self, try_out: Callable[[Callable[[Tensor], Tensor]], Tensors], given: int
    ) -> int:
        results = try_out(_recorded)
        self.met_a_reentrant_checkpoint = graph.needs_plain_backward(results)
        leaves = (node.variable for node in graph.nodes_of(results) if hasattr(node, "variable"))
        return sum(not hasattr(leaf, "of_a_case") for leaf in leaves)

    def narrowest_inside(self, f: Function, args: Tensors, backward: bool) -> str | None:
        if not _HAS_MODES:
            return None
        from .lift import narrowest_inside

        return narrowest_inside(f, args, backward)

    def lifted(self, f: Callable[..., Any]) -> Callable[..., Any]:
        from .lift import lifted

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

    def asserts_on_device(self) -> bool:
        return self.device is not None

    @contextlib.contextmanager
    def forking(self) -> Iterator[None]:
        # A child would wait for the threads that the fork has lost, even to change their number.
        with _THREADS.kept():
            torch.set_num_threads(1)
            # The first derivative imports SymPy, and in some versions Dynamo, which takes seconds.
            _take_a_derivative()
            yield

    def before_a_campaign(self) -> None:
        if _HAS_FUNC:
            importlib.import_module("torch._dynamo")


@functools.cache
def _take_a_derivative() -> None:
    with contextlib.suppress(RuntimeError), quiet():
        one = torch.ones(1, device="cpu")
        transforms.jvp(lambda args: [args[0] * one], [one], [one])
        if _HAS_FUNC:  # A backward pass would start autograd's threads.
            importlib.import_module("torch.fx.experimental.symbolic_shapes")


class _Functional(Adapter):
    """Through torch.func, whose transforms nest in any order."""

    def __init__(self) -> None:
        super().__init__()
        self.jvp, self.vjp = transforms.func_jvp, transforms.func_vjp

    def argument(self, tensor: Tensor, layout: str) -> Tensor:
        return self.lay_out(tensor.clone(), layout)


@functools.wraps(transforms.vjp)
def _vjp(*arguments: Any) -> tuple[Tensors, Pullback]:
    results, pullback = transforms.vjp(*arguments)
    return results, lambda cotangents: [_dense(g) for g in pullback(cotangents)]


@contextlib.contextmanager
def _deterministic() -> Iterator[None]:
    """This fills new memory with NaN. The public switch would import the compiler and Triton."""
    from .lift import eagerly

    was = torch.are_deterministic_algorithms_enabled()
    warned = torch.is_deterministic_algorithms_warn_only_enabled()
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    try:
        with eagerly():
            yield
    finally:
        torch._C._set_deterministic_algorithms(was, warn_only=warned)


def _dense(tensor: Tensor) -> Tensor:
    return tensor if tensor is None or tensor.layout == torch.strided else tensor.to_dense()


def _recorded(x: Tensor) -> Tensor:
    x.of_a_case = True
    return x.requires_grad_().clone()


def _refuse_what_is_lacking(form: Form) -> None:
    try:
        functions = graph.custom_functions(form.try_out(_recorded))
    except Exception:
        return  # The query itself will show whose fault that is.
    if why := graph.lacking(functions, form):
        raise Unsupported(why)
