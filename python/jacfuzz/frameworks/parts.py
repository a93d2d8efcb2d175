"""The optional parts of an adapter. Each default suits a framework without that feature."""

from __future__ import annotations

import contextlib
import ctypes
import platform
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from .._ambient import Generator
from .adapter import Function, Pullback, Tensor, Tensors, Trial, Unsupported
from .compilation import Compilation, Context
from .module import Module
from .noise import Noise
from .refusals import Refusals
from .training import Training
from .work import Work

UNCHANGED = contextlib.nullcontext()


class Algebra:
    """The ops that jacfuzz itself applies to tensors. By default they are spelled as in NumPy."""

    integer_dtype = "i32"  # Of `int` in a signature.
    complex_results: Sequence[int] = ()  # Their positions, at the latest call or trace.
    result_paths: Sequence[tuple[Any, ...]] = ()  # Likewise, the keys that lead to each result.
    vmap: Callable[[Function, Sequence[int | None]], Function] | None = None
    # A complex tensor as a real one, with a last axis of length 2.
    as_real: Callable[[Tensor], Tensor]
    as_complex: Callable[[Tensor], Tensor]
    # A COO tensor of some entries. The indices have a row for each axis.
    as_sparse: Callable[[Tensor, Any], Tensor]

    def __init__(self, transforms: Any = None) -> None:
        """Takes the functions above from a module that has them."""
        for name in ("vmap", "as_real", "as_complex", "as_sparse") if transforms else ():
            setattr(self, name, getattr(transforms, name, None))

    def zeros_like(self, tensor: Tensor) -> Tensor:
        return tensor.__array_namespace__().zeros_like(tensor)

    def cast(self, tensor: Tensor, dtype: str) -> Tensor:
        return tensor.astype(dtype)

    def sum_last(self, tensor: Tensor, axes: int) -> Tensor:
        return tensor.sum(tuple(range(-axes, 0)), keepdims=True)

    def transposed(self, tensor: Tensor) -> Tensor:
        return tensor.swapaxes(-1, -2)

    def is_sparse(self, value: Any) -> bool:
        """Whether it is a COO tensor."""
        return False

    def dense(self, tensor: Tensor) -> Tensor:
        return tensor

    def adopted(self, value: Any) -> Any:
        """A tensor for a NumPy array or a Python number, if the framework differentiates those."""
        return value


class Spelling(NamedTuple):
    """How a script writes tensors. The templates take `data`, `dtype` and `shape`."""

    imports: str = "import numpy as np"
    literal: str = 'np.array({data}, "{dtype}")'
    empty: str = 'np.empty({shape}, "{dtype}")'
    complex: str = "{data} @ [1, 1j]"  # Of a real tensor with a last axis of length 2.
    dtype: str = "np.{dtype}"
    bool: str = "bool"  # As a `dtype` of those templates.
    evaluated: str = "{}"  # A lazy framework computes nothing until it is asked to.
    # Code for one of its dtypes, devices or random keys, and "" for anything else.
    of_an_object: Callable[[Any], str] = lambda value: ""


class Memory:
    """For tensors that have strides, and can be written to."""

    has_layouts = False

    def copy(self, tensor: Tensor) -> Tensor:
        """One that later writes do not reach, without its history."""
        return tensor

    def argument(self, tensor: Tensor, layout: str) -> Tensor:
        """What the function is handed: a tensor that it may write to, in this layout."""
        return tensor

    def lay_out(self, tensor: Tensor, layout: str) -> Tensor:
        return tensor

    def layout(self, tensor: Tensor) -> str | None:
        """None if a case cannot describe it."""
        return "contiguous"

    def laid_out(self, code: str, shape: Sequence[int], layout: str) -> str:
        """Source code for a tensor in a layout, from that of a contiguous one."""
        return code

    def overwrite(self, tensor: Tensor) -> None:
        """Changes its values in place, as later code may."""

    def accumulated(self, f: Function, args: Tensors, directions: Sequence[Pullback]) -> Tensors:
        """The gradients that several whole steps leave with the arguments. Each has a function that
        makes its cotangents from the results."""
        raise Unsupported("its tensors do not accumulate gradients")

    def misuse(self, f: Function, args: Tensors, other_args: Tensors) -> str:
        """How a hand-written derivative harms its caller's arrays, if it does."""
        return ""

    def filling(self, fill: str) -> Context:
        """Puts "nan", "zero" or "nothing" into memory that is handed out uninitialised."""
        return UNCHANGED


class Backend(NamedTuple):
    code: str  # Compiles `{}`.
    seconds: float  # That it takes for a small case, roughly.


class Compilers:
    backends: Mapping[str, Backend] = {}  # The first is the default.
    traces_each_shape = False
    is_pure = False  # No call of the framework's own functions leaves a trace on a later one.
    # Calls a function on arrays as one unoptimised program. Equal forms share one function.
    staged: Callable[..., Any] | None = None

    def traced_once(self, f: Function) -> Function:
        """For `staged`: the function's values and derivatives then share one run of its Python."""
        return f

    def backend(self, name: str | bool) -> Backend:
        """Takes the field `compiled` of a case."""
        for known, backend in self.backends.items():
            if name in (known, True):
                return backend
        raise Unsupported(f"the compilers of this version are {list(self.backends)}")

    def compiled(self, f: Callable[..., Any], name: str | bool, imports: str) -> Callable[..., Any]:
        """By the very code that a script shows."""
        names = {"f": f}
        exec(f"{imports.splitlines()[0]}\nf = {self.backend(name).code.format('f')}", names)
        return names["f"]

    def compilation(self, f: Any) -> Compilation:
        return Compilation()

    def stop_optimising(self) -> None:
        """Sets up a process that runs nothing but unoptimised code."""

    def forget_unoptimised(self) -> None:
        """Drops what has been compiled for them."""


class Precision:
    """Runs a function with less rounding than it has, or with more."""

    perturbs_ops = False  # `with_noise` reaches the ops, and not only the inputs.
    lifts_with_noise = False  # `with_noise` lifts all casts itself.

    def allowing(self, needs_64_bits: bool) -> Context:
        return UNCHANGED

    def unavailable_dtypes(self) -> dict[str, str]:
        """Those that the user's program cannot have as it is set up, and why."""
        return {}

    def lowest_precision_inside(self, f: Function, args: Tensors, backward: bool) -> str | None:
        """The least precise dtype that a function computes in, given arguments in f64. With
        `backward` its backward pass counts too. None if it needs no lifting."""
        return None

    def lifted(self, f: Callable[..., Any]) -> Callable[..., Any]:
        """The function with even its own tensors and casts in f64. Slow."""
        return f

    def under_autocast(self, f: Callable[..., Any], device: Any) -> Callable[..., Any]:
        """The function under automatic mixed precision in bf16, if the framework has that."""
        return f

    def with_noise(self, noise: Noise, form: Hashable, f: Any, *args: Any) -> tuple[Any, float]:
        """What `f` gives for these arrays if each inexact op is perturbed, and the largest number
        on the way. Equal forms share one `f`."""
        return f(*args), 0

    def watch_for_overflow(self, call: Callable[[], Any]) -> tuple[Any, bool]:
        """What the call gives, and whether it has raised the processor's flag for an overflow. That
        misses what happens on a GPU or in another thread."""
        libm, flag = ctypes.CDLL("libm.so.6"), 4 if platform.machine() == "aarch64" else 8
        libm.feclearexcept(flag)
        return call(), libm.fetestexcept(flag) != 0


class Inspection:
    """Finds out what a user's function holds and does."""

    forward_heeds_custom_rules = True
    met_a_reentrant_checkpoint = False

    def module(self, f: Any, arguments: Any) -> Module:
        return Module(f)

    def training(self, model: Any) -> Training:
        raise TypeError("assert_same_gradients takes a model of PyTorch, JAX or TensorFlow")

    def requires_gradient(self, tensor: Tensor) -> bool | None:
        """None if tensors do not say."""
        return None

    def trained_tensors(self, try_out: Trial) -> Tensors:
        """Those that one call depends on, other than its inputs."""
        return []

    def constant_results(self, run: Trial) -> list[int]:
        """The results that are marked as not differentiable, if any other is differentiable."""
        return []

    def work(self, f: Function, args: Tensors) -> Work:
        return Work()


class Process:
    """The devices, and the state that the framework keeps in the process."""

    device: Any = None  # Of a case's tensors.
    generators: Sequence[Generator] = ()  # Its global sources of random numbers.
    checks_indices = True  # An index out of range raises or is clamped, and reads no stray memory.
    asserts_on_device = False  # A bad index may leave the device unusable.
    skips_fork_handlers = False  # One of its own would disable derivatives in the child.

    def place(self, device: object, tensors: Tensors) -> None:
        """Chooses the device, which by default follows from the function's own tensors."""

    def moved(self, tensor: Tensor, like: Tensor = None) -> Tensor:
        """To where one of the function's own tensors is, or else to `device`."""
        return tensor

    def failure(self) -> Exception | None:
        """The error that has left the device unusable, if any."""
        return None

    def serving(self) -> Context:
        """Sets the framework up for taking derivatives, and then leaves it as it was."""
        return UNCHANGED

    def can_fork(self) -> bool:
        return False

    def forking(self) -> Context:
        """Sets up the state that a child starts with. It must start no thread."""
        return UNCHANGED

    def after_a_fork(self) -> None:
        """Runs in the child, while it has only one thread."""

    def before_a_campaign(self) -> None:
        """Imports what each child would otherwise import again. Only a campaign has enough children
        to repay that. It must start no thread."""


class Parts(NamedTuple):
    refusals: Refusals
    algebra: Algebra = Algebra()
    spelling: Spelling = Spelling()
    memory: Memory = Memory()
    compilers: Compilers = Compilers()
    precision: Precision = Precision()
    inspection: Inspection = Inspection()
    process: Process = Process()
    # If derivatives are written by hand: what stands for reverse and forward mode, at each order.
    # They are then in the first argument alone.
    rules: Sequence[tuple[str, str]] = ()
