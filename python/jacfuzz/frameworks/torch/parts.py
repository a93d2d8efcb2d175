"""The optional parts of PyTorch's adapter."""

from __future__ import annotations

import contextlib
import functools
import importlib
import traceback
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from ..._ambient import Generator, Shared, quiet
from .. import parts
from ..adapter import Function, Pullback, Tensor, Tensors, Trial, Unsupported
from ..compilation import Context
from ..module import Module
from ..noise import Noise
from ..refusals import Failure, Refusals, raised_outside
from ..work import Work
from . import graph, transforms
from .compilation import Compilers, eagerly
from .module import module_of
from .training import TorchTraining

HAS_FUNC = hasattr(torch, "func")
_HAS_MODES = hasattr(torch.overrides, "TorchFunctionMode")
if _HAS_MODES:
    from . import dispatch, lift

_CPU = torch.device("cpu")
_THREADS = Shared(torch.get_num_threads, torch.set_num_threads)


def _code_for(value: Any) -> str:
    if isinstance(value, torch.device):
        return f"torch.device({str(value)!r})"
    is_a_constant = isinstance(value, (torch.dtype, torch.layout, torch.memory_format))
    return repr(value) if is_a_constant else ""


_SPELLING = parts.Spelling(
    imports="import torch",
    literal="torch.tensor({data}, dtype=torch.{dtype})",
    empty="torch.empty({shape}, dtype=torch.{dtype})",
    complex="torch.view_as_complex({data})",
    dtype="torch.{dtype}",
    of_an_object=_code_for,
)
_REFUSAL = (
    r"You must implement the|must override the setup_context|does not have vmap support|"
    r"once_differentiable|is (not |in)compatible with|Could not run '|is not differentiable|"
    r"^vmap: |different number of tensors was saved|Cannot access (data pointer|storage)|"
    r"inside a function (being )?transformed|During a grad .* transform|functorch transform|"
    r"Can't call numpy\(\) on Tensor that requires grad|in combination with fork|"
    r"Batching rule|not allowed to call|can't allocate memory|doesn't handle types|"
    r"is now removed|specified up to multiplication by e|Batch norm got a batched tensor|"
    r"is unsupported for Sparse|Sparse \w+ tensors do not have"
)


def make_parts() -> parts.Parts:
    algebra, process = _Algebra(transforms), _Process()
    algebra.vmap = algebra.vmap if HAS_FUNC else None
    precision = _Precision() if _HAS_MODES else parts.Precision()
    optional = algebra, _SPELLING, TorchMemory(), Compilers(), precision, _Inspection(process)
    return parts.Parts(_Refusals("torch", _REFUSAL), *optional, process)


def dense(tensor: Tensor) -> Tensor:
    return tensor if tensor is None or tensor.layout == torch.strided else tensor.to_dense()


class _Refusals(Refusals):
    def lacks(self, failure: Failure) -> bool:
        frames = [frame.f_code for frame, _ in traceback.walk_tb(failure.error.__traceback__)]
        if not failure.form.modes and any(code.co_name == "vmap" for code in frames):
            return False  # It has a rule of its own.
        # An op may refuse to be recorded, as one with out= does. A custom Function may not.
        in_a_rule = any(code.co_filename == torch.autograd.function.__file__ for code in frames)
        if failure.form.modes == ["reverse"] and not failure.in_backward and not in_a_rule:
            return not raised_outside(failure.error, self.package)
        return super().lacks(failure)


class _Algebra(parts.Algebra):
    integer_dtype = "i64"
    zeros_like = staticmethod(torch.zeros_like)
    dense = staticmethod(dense)

    def cast(self, tensor: Tensor, dtype: str) -> Tensor:
        return tensor.to(getattr(torch, dtype))

    def is_sparse(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor) and value.is_sparse and value.dense_dim() == 0


class TorchMemory(parts.Memory):
    has_layouts = True

    def __init__(self, nested: bool = False, functional: bool = False) -> None:
        self._nested, self._functional = nested, functional

    def copy(self, tensor: Tensor) -> Tensor:
        return tensor.detach().clone()

    def argument(self, tensor: Tensor, layout: str) -> Tensor:
        if self._functional:
            return self.lay_out(tensor.clone(), layout)
        if layout == "contiguous":
            return tensor.clone() if tensor.requires_grad or self._nested else tensor
        if tensor.requires_grad:
            # Unlike the ops of lay_out, a copy lets a sparse gradient through.
            return self.lay_out(torch.zeros_like(tensor.detach()), layout).detach().copy_(tensor)
        return self.lay_out(tensor.clone() if self._nested else tensor, layout)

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

    def laid_out(self, code: str, shape: Sequence[int], layout: str) -> str:
        if layout == "transposed" and len(shape) > 1:
            axes = tuple(reversed(range(len(shape))))
            return f"{code}.permute{axes}.contiguous().permute{axes}"
        if layout == "strided" and shape:
            return f"torch.nn.functional.pad({code}[..., None], (1, 0))[..., 1]"
        return code

    def overwrite(self, tensor: Tensor) -> None:
        with torch.no_grad():
            tensor.mul_(0.5).add_(0.25)

    def accumulated(self, f: Function, args: Tensors, directions: Sequence[Pullback]) -> Tensors:
        leaves = [x.requires_grad_() for x in args]
        for cotangents_for in directions:
            results = f(leaves)
            pairs = [(y, g) for y, g in zip(results, cotangents_for(results)) if y.requires_grad]
            if not pairs or graph.needs_plain_backward(results):
                raise Unsupported("it has no backward pass that keeps to the case's inputs")
            outputs, cotangents = zip(*pairs)
            graph.grad(outputs, leaves, cotangents, accumulates=True)
        return [dense(x.grad) for x in leaves]

    def filling(self, fill: str) -> Context:
        return dispatch.filling(fill) if fill != "nothing" and _HAS_MODES else parts.UNCHANGED


class _Precision(parts.Precision):
    perturbs_ops = True

    def lowest_precision_inside(self, f: Function, args: Tensors, backward: bool) -> str | None:
        return lift.lowest_precision_inside(f, args, backward)

    def lifted(self, f: Callable[..., Any]) -> Callable[..., Any]:
        return lift.lifted(f)

    def under_autocast(self, f: Callable[..., Any], device: Any) -> Callable[..., Any]:
        # Its cache would keep the cast of one case's weight for the next.
        return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)(f)  # type: ignore[no-any-return]

    def with_noise(self, noise: Noise, form: Hashable, f: Any, *args: Any) -> tuple[Any, float]:
        if noise.unit == 0:
            return f(*args), 0
        with eagerly(), dispatch.Perturbing(noise) as mode:
            return f(*args), mode.peak

    def watch_for_overflow(self, call: Callable[[], Any]) -> tuple[Any, bool]:
        with eagerly(), dispatch.OverflowWatch() as watch:
            results, flagged = super().watch_for_overflow(call)
        return results, flagged or watch.overflowed


class _Inspection(parts.Inspection):
    training = staticmethod(TorchTraining)

    def __init__(self, process: _Process) -> None:
        self._process = process

    def module(self, f: Any, arguments: Any) -> Module:
        return module_of(f, arguments, lambda: self._process.named)

    def requires_gradient(self, tensor: Tensor) -> bool:
        return bool(tensor.requires_grad)

    def trained_tensors(self, try_out: Trial) -> Tensors:
        results = try_out(graph.recorded)
        self.met_a_reentrant_checkpoint = graph.needs_plain_backward(results)
        return [node.variable for node in graph.nodes_of(results) if hasattr(node, "variable")]

    def constant_results(self, run: Trial) -> list[int]:
        results = run(graph.recorded)
        constant = [
            k for k, y in enumerate(results) if y.is_floating_point() and not y.requires_grad
        ]
        return constant if any(y.requires_grad for y in results) else []

    def work(self, f: Function, args: Tensors) -> Work:
        if not _HAS_MODES:
            return Work()
        with eagerly(), dispatch.Counting() as count:
            f(args)
        return Work(count.ops, count.elements)


def _generator(source: Any) -> Generator:
    state = Shared(source.get_state, source.set_state)
    return Generator(state, source.manual_seed, lambda: source.get_state().numpy().tobytes())


class _Process(parts.Process):
    device = _CPU
    named: Any = None  # The device, if the user has named it.
    generators: Sequence[Generator] = (_generator(torch.default_generator),)

    def place(self, device: object, tensors: Tensors) -> None:
        if device is not None:
            self.named = torch.empty(0, device=device).device
        devices = dict.fromkeys([self.named] if self.named else (x.device for x in tensors))
        self.device = next((each for each in devices if each != _CPU), _CPU)
        self.asserts_on_device = self.device != _CPU
        on_gpus = (torch.cuda.default_generators[d.index] for d in devices if d.type == "cuda")
        self.generators = (_Process.generators[0], *map(_generator, on_gpus))

    def moved(self, tensor: Tensor, like: Tensor = None) -> Tensor:
        device = self.device if like is None or self.named else like.device
        return tensor if tensor.device == device or tensor.is_meta else tensor.to(device)

    def failure(self) -> Exception | None:
        try:
            if self.device.type == "cuda":
                torch.cuda.synchronize(self.device)
        except RuntimeError as error:
            return error
        return None

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        with torch.inference_mode(False), torch.enable_grad():
            yield

    def can_fork(self) -> bool:
        return bool(self.device == _CPU)

    @contextlib.contextmanager
    def forking(self) -> Iterator[None]:
        # PyTorch's fork handler disables autograd in a child once a thread for a device has
        # started, and in PyTorch 1 after any backward pass. We skip it, since on the CPU autograd
        # needs no thread.
        names = (path.read_text() for path in Path("/proc/self/task").glob("*/comm"))
        self.skips_fork_handlers = not HAS_FUNC or any("pt_autograd" in name for name in names)
        # A child would wait for the threads that the fork has lost, even to change their number.
        with _THREADS.kept():
            torch.set_num_threads(1)
            _import_what_derivatives_need()
            yield

    def after_a_fork(self) -> None:
        # PyTorch rebuilds its thread pool at the first use after a fork, without a lock. Threads
        # that start together, such as autograd's, would race to do that and abort the process.
        torch.set_num_threads(1)

    def before_a_campaign(self) -> None:
        if HAS_FUNC:
            importlib.import_module("torch._dynamo")


@functools.cache
def _import_what_derivatives_need() -> None:
    """That is SymPy, and in some versions Dynamo, which would take each child seconds."""
    with contextlib.suppress(RuntimeError), quiet():
        one = torch.ones(1, device="cpu")
        transforms.jvp(lambda args: [args[0] * one], [one], [one])
        if HAS_FUNC:  # A backward pass would start autograd's threads.
            importlib.import_module("torch.fx.experimental.symbolic_shapes")
