"""What an adapter gives for one framework: tensors and three transforms."""

from __future__ import annotations

import contextlib
import ctypes
import dis
import platform
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._ambient import Generator
from .._cases import Doubles
from .compilation import Compilation
from .module import Module
from .noise import Noise

Tensor = Any
Tensors = list[Tensor]
Function = Callable[[Tensors], Tensors]
# From a cotangent for each result to one for each argument. None is zero.
Pullback = Callable[[Tensors], Tensors]

_UNCHANGED = contextlib.nullcontext()
_NOT_IMPLEMENTED = re.compile(
    r"not (yet |been )?implemented|unimplemented|(not|n't) (currently |yet )?supported|"
    r"does(n't| not) (yet |currently )?support|do(n't| not) (yet |currently )?support",
    re.IGNORECASE,
)
# Mistakes that are described in those words too: type errors, and a misshapen tangent.
_MISTAKE = re.compile(
    r"not supported between instances|' object does(n't| not) support|"
    r"operator, (with|on) (a|two) bool tensors? is not supported|"
    r"forward gradient that has a different size"
)
_MISSING = re.compile(r"^(module '|'\w*(Tensor|Array\w*)' object has no attribute)")


class Unsupported(Exception):
    """The target cannot be asked this. It says nothing about the function."""


class Form(NamedTuple):
    """How a query nests transforms."""

    modes: list[str]  # Innermost first.
    mapped: bool  # The case is under vmap.
    batched: bool  # The outermost seeds are.
    # Calls the function, unmapped, with the differentiated inputs passed through a change.
    try_out: Callable[[Callable[[Tensor], Tensor]], Tensors]
    lifted: bool = False  # The function comes from `Framework.lifted`.
    users: bool = False  # It is a user's, and none of the framework's own.
    compiled: bool = False


class Backend(NamedTuple):
    """A compiler of the framework."""

    code: str  # Compiles `{}`.
    seconds: float  # That it takes for a small case, roughly.


class Failure(NamedTuple):
    """A transform of a user's function has raised."""

    error: BaseException
    form: Form
    in_backward: bool  # The function had been recorded, and a cotangent was being pulled back.
    can_be_recorded: Callable[[], bool]  # For reverse mode.


class Framework(ABC):
    name: str
    version: str
    imports: str  # As the first lines of a script.
    layouts = False
    has_vmap = True
    backends: Mapping[str, Backend] = {}  # The first is the default.
    traces_each_shape = False
    stages = False  # It has `staged`.
    is_pure = False  # No call of its own functions leaves a trace on a later one.
    shakes_ops = False  # `with_noise` reaches the ops, and not only the inputs.
    lifts_with_noise = False  # `with_noise` lifts all casts itself.
    refuses_forks = False  # A fork handler of its own disables derivatives in the child.
    complex_results: Sequence[int] = ()  # Their positions, at the latest call or trace.
    forward_heeds_custom_rules = True
    met_a_reentrant_checkpoint = False
    integer_dtype = "i32"  # Of `int` in a signature.
    generators: Sequence[Generator] = ()  # Its global sources of random numbers.
    refusal: re.Pattern[str]  # Matches what the framework says when it declines a transform.

    # These come from the package's `transforms`.
    jvp: Callable[[Function, Tensors, Tensors], tuple[Tensors, Tensors]]
    # Only if its last argument is true may the pullback be called several times.
    vjp: Callable[[Function, Tensors, bool], tuple[Tensors, Pullback]]
    vmap: Callable[[Function, Sequence[int | None]], Function]
    # A complex tensor as a real one, with a last axis of length 2.
    as_real: Callable[[Tensor], Tensor]
    as_complex: Callable[[Tensor], Tensor]
    # A COO tensor of some entries. The indices have a row for each axis.
    as_sparse: Callable[[Tensor, Any], Tensor]

    @abstractmethod
    def is_tensor(self, value: object) -> bool: ...

    @abstractmethod
    def tensor(self, data: Doubles, dtype: str) -> Tensor:
        """A new tensor. Dtypes have NumPy's names throughout."""

    @abstractmethod
    def numbers(self, tensor: Tensor) -> Doubles: ...

    @abstractmethod
    def dtype(self, tensor: Tensor) -> str: ...

    @abstractmethod
    def zeros_like(self, tensor: Tensor) -> Tensor: ...

    @abstractmethod
    def cast(self, tensor: Tensor, dtype: str) -> Tensor: ...

    @abstractmethod
    def sum_last(self, tensor: Tensor, axes: int) -> Tensor:
        """Over so many last axes, which are kept."""

    @abstractmethod
    def transposed(self, tensor: Tensor) -> Tensor:
        """In the last two axes."""

    @abstractmethod
    def is_sparse(self, value: object) -> bool:
        """Whether it is a COO tensor."""

    def sparse(self, tensor: Tensor, stored: NDArray[Any]) -> Tensor:
        """A COO tensor of the entries at these flat positions."""
        return self.as_sparse(tensor, np.array(np.unravel_index(stored, tuple(tensor.shape))))

    @abstractmethod
    def dense(self, tensor: Tensor) -> Tensor: ...

    def from_numpy(self, array: NDArray[Any]) -> Any:
        """A tensor of a float array, if the framework's functions take one for the other."""
        return array

    def copy(self, tensor: Tensor) -> Tensor:
        """One that later writes do not reach, without its history."""
        return tensor

    def requires_gradient(self, tensor: Tensor) -> bool:
        return False

    @abstractmethod
    def complex_literal(self, parts: str) -> str:
        """Source code for `as_complex`."""

    @abstractmethod
    def literal(self, data: str, dtype: str, shape: Sequence[int]) -> str:
        """Source code for a tensor, from that of its nested list."""

    @abstractmethod
    def dtype_code(self, dtype: str) -> str:
        """Source code for a dtype."""

    def backend(self, name: str | bool) -> Backend:
        """Takes the field `compiled` of a case."""
        for known, backend in self.backends.items():
            if name in (known, True):
                return backend
        raise Unsupported(f"the compilers of this {self.name} are {list(self.backends)}")

    def compiled(self, f: Callable[..., Any], name: str | bool) -> Callable[..., Any]:
        """By the very code that a script shows."""
        names = {"f": f}
        exec(f"{self.imports.splitlines()[0]}\nf = {self.backend(name).code.format('f')}", names)
        return names["f"]

    def staged(self, form: Hashable, f: Callable[..., Any], *args: Any) -> Any:
        """Calls `f` on arrays as one program, compiled in haste. Equal forms share one `f`."""
        raise NotImplementedError

    def with_noise(
        self, noise: Noise, form: Hashable, f: Callable[..., Any], *args: Any
    ) -> tuple[Any, float]:
        """What `f` gives for these arrays if each inexact op is shaken, where the framework allows
        that, and the largest number on the way. Equal forms share one `f`."""
        return f(*args), 0

    def filling(self, fill: str) -> contextlib.AbstractContextManager[object]:
        """Puts "nan", "zero" or "nothing" into memory that is handed out uninitialised."""
        return _UNCHANGED

    def laid_out(self, code: str, shape: Sequence[int], layout: str) -> str:
        """Source code for a tensor in a layout, from that of a contiguous one."""
        return code

    def for_query(self, form: Form) -> Framework:
        """The adapter for a query of this form. Raises Unsupported if the framework has none."""
        return self

    def argument(self, tensor: Tensor, layout: str) -> Tensor:
        """What the function is handed: a tensor that it may write to, in this layout."""
        return tensor

    def lay_out(self, tensor: Tensor, layout: str) -> Tensor:
        return tensor

    def layout(self, tensor: Tensor) -> str | None:
        """None if a case cannot describe it."""
        return "contiguous"

    def serving(self) -> contextlib.AbstractContextManager[object]:
        """Sets the framework up for taking derivatives, and then leaves it as it was."""
        return contextlib.nullcontext()

    def watch_for_overflow(self, call: Callable[[], Any]) -> tuple[Any, bool]:
        """What the call gives, and whether it has raised the processor's flag for an overflow. That
        misses what happens on a GPU or in another thread."""
        libm, flag = ctypes.CDLL("libm.so.6"), 4 if platform.machine() == "aarch64" else 8
        libm.feclearexcept(flag)
        return call(), libm.fetestexcept(flag) != 0

    def precision(self, needs_64_bits: bool) -> contextlib.AbstractContextManager[object]:
        return _UNCHANGED

    @abstractmethod
    def place(self, device: object, args: Tensors) -> None:
        """Makes later tensors on `device` or, if that is None, where `args` are."""

    @abstractmethod
    def module(self, f: Any) -> Module:
        """Of a user's function. Call `place` first."""

    @abstractmethod
    def compilation(self, f: Any) -> Compilation: ...

    def count_held_weights(
        self, try_out: Callable[[Callable[[Tensor], Tensor]], Tensors], given: int
    ) -> int:
        """The trained tensors that a function uses, beyond so many that it is given."""
        return 0

    def narrowest_inside(self, f: Function, args: Tensors, backward: bool) -> str | None:
        """The narrowest dtype that a user's function computes in, given these arguments in f64.

        With `backward` its backward pass counts too. None if it needs no lifting. Raises if
        it cannot be lifted.
        """
        return None

    def lifted(self, f: Callable[..., Any]) -> Callable[..., Any]:
        """A user's function with even its own tensors and casts in f64. Slow."""
        raise NotImplementedError

    def constant_results(self, run: Callable[[Callable[[Tensor], Tensor]], Tensors]) -> list[int]:
        """The results that are marked as not differentiable, if any other is differentiable.

        `run` calls the function with every float input passed through a change.
        """
        return []

    def unavailable_dtypes(self) -> dict[str, str]:
        """Those that the user's program cannot have as it is set up, and why."""
        return {}

    def forget_drafts(self) -> None:  # noqa: B027
        """Drops what has been compiled for them."""

    def can_fork(self) -> bool:
        return False

    def asserts_on_device(self) -> bool:
        """Whether a bad index may leave the device unusable."""
        return False

    def set_up_for_drafts(self) -> None:  # noqa: B027
        """Sets up a process that runs nothing but drafts."""

    def forking(self) -> contextlib.AbstractContextManager[object]:
        """Sets up the state that a child starts with, and does once what each child would do again.
        It must start no thread."""
        return contextlib.nullcontext()

    def before_a_campaign(self) -> None:  # noqa: B027
        """Does once what only hundreds of children make worth it. It must start no thread."""

    def lacks(self, failure: Failure) -> bool:
        """Whether a user's function does not offer the transform, and has not broken in it.

        That follows from who raised, where, and which class, and never from the words.
        """
        error, form = failure.error, failure.form
        if isinstance(error, MemoryError):
            return True
        if raised_outside(error, self.name):
            return False
        # A function that needs concrete values has no batch form, and nor need its rules.
        if form.batched or not form.modes:
            return True
        plain_reverse = form.modes == ["reverse"] and not form.mapped
        return isinstance(error, NotImplementedError) and not plain_reverse

    def declines(self, error: Exception, transformed: bool) -> bool:
        """Whether one of the framework's own ops says that something is not offered."""
        if isinstance(error, (Unsupported, MemoryError, ModuleNotFoundError)):
            return True
        text = str(error)
        if isinstance(error, NotImplementedError):
            return not _MISTAKE.search(text)
        if not transformed and isinstance(error, AttributeError):
            return bool(_MISSING.search(text))
        if isinstance(error, (IndexError, AttributeError, NameError)) or _MISTAKE.search(text):
            return False
        return bool(_NOT_IMPLEMENTED.search(text) or self.refusal.search(text))


def raised_outside(error: BaseException, package: str) -> bool:
    """Whether a raise statement outside the package is the source of the error."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] != "RAISE_VARARGS":
        return False
    return str(last.tb_frame.f_globals.get("__name__")).partition(".")[0] != package
