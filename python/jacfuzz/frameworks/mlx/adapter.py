"""MLX's arrays, modes and refusals."""

from __future__ import annotations

import contextlib
import copy
import gc
import inspect
from collections.abc import Callable
from typing import Any

import mlx.core as mx
import numpy as np

from ..._ambient import Generator, Shared
from ..._cases import Doubles
from .. import parts
from ..adapter import Form, Framework, Function, Tensor, Tensors, Unsupported
from ..compilation import Context
from ..module import Module
from ..recording import replace
from ..refusals import Failure, Refusals, raised_outside
from . import overflow, transforms
from .module import dtype_named, module_of


def _code_for(value: Any) -> str:
    if isinstance(value, mx.array):
        return f"mx.array({value.tolist()}, {value.dtype})"
    if isinstance(value, (mx.Device, mx.DeviceType)):
        return "mx.cpu" if getattr(value, "type", value) == mx.cpu else "mx.gpu"
    return str(value) if isinstance(value, mx.Dtype) else ""


_SPELLING = parts.Spelling(
    imports="import mlx.core as mx, mlx.nn",
    literal="mx.array({data}, mx.{dtype})",
    empty="mx.zeros({shape}, mx.{dtype})",
    complex="(lambda x: x[..., 0] + 1j * x[..., 1])({data})",
    dtype="mx.{dtype}",
    bool="bool_",
    evaluated="mx.eval({})",
    of_an_object=_code_for,
)
_REFUSAL = (
    r"\bNYI\b|Cannot (calculate|compute) (the )?(VJP|JVP|gradient)|Cannot vmap|no (jvp|vjp)|"
    r"Attempting to eval an array|[Oo]nly (supports|implemented)|only supported|[Uu]nsupported|"
    r"[Nn]o (gradient|GPU back-end)"
)


class Adapter(Framework):
    name = "mlx"
    version = mx.__version__

    def __init__(self) -> None:
        self.jvp, self.vjp = transforms.jvp, transforms.vjp
        optional = _SPELLING, parts.Memory(), _Compilers(), _Precision(), _Inspection(), _Process()
        self.parts = parts.Parts(_Refusals("mlx", _REFUSAL), _Algebra(transforms), *optional)

    def for_query(self, form: Form) -> Framework:
        if not form.users or "forward" not in form.modes:
            return self
        variant = copy.copy(self)
        variant.jvp = _jvp_of_a_user
        return variant

    def is_tensor(self, value: object) -> bool:
        return isinstance(value, mx.array)

    def tensor(self, data: Doubles, dtype: str) -> Tensor:
        # Without a dtype, mx.array rounds f64 to f32. NumPy has no bf16.
        return mx.array(
            data.astype("float32" if dtype == "bfloat16" else dtype), dtype_named(dtype)
        )

    def numbers(self, tensor: Tensor) -> Doubles:
        tensor = tensor.astype(mx.float32) if tensor.dtype == mx.bfloat16 else tensor
        mx.eval(tensor)  # Otherwise a failure would read as zeros.
        return np.array(tensor).astype(np.float64)

    def dtype(self, tensor: Tensor) -> str:
        return str(tensor.dtype).removeprefix("mlx.core.")


def body_and_rules(function: Any) -> list[Any]:
    return [x for x in gc.get_referents(function) if not isinstance(x, type)]


def _jvp_of_a_user(f: Function, args: Tensors, tangents: Tensors) -> tuple[Tensors, Tensors]:
    """Without a jvp rule MLX differentiates the body, which may be a kernel that it cannot see."""
    call = mx.custom_function.__call__

    def checked(function: Any, *args: Any, **kwargs: Any) -> Any:
        # MLX does not say which rules a function has. Only that for vjp takes three arguments.
        body, *rules = body_and_rules(function)
        if rules and all(len(inspect.signature(rule).parameters) == 3 for rule in rules):
            raise Unsupported(f"{getattr(body, '__name__', 'a custom_function')} has no jvp")
        return call(function, *args, **kwargs)

    with contextlib.ExitStack() as undo:
        replace(undo, mx.custom_function, "__call__", checked)
        return transforms.jvp(f, args, tangents)


class _Refusals(Refusals):
    def lacks(self, failure: Failure) -> bool:
        """MLX raises one class for a missing rule and for a mistake, so here the words decide."""
        error: Any = failure.error
        if failure.form.modes == ["reverse"] and not failure.form.mapped:
            return super().lacks(failure)
        is_own = not raised_outside(error, self.package)
        return super().lacks(failure) or (is_own and self.declines(error, transformed=True))


class _Algebra(parts.Algebra):
    zeros_like = staticmethod(mx.zeros_like)

    def cast(self, tensor: Tensor, dtype: str) -> Tensor:
        return tensor.astype(dtype_named(dtype))


class _Compilers(parts.Compilers):
    is_pure = True


class _Precision(parts.Precision):
    def allowing(self, needs_64_bits: bool) -> Context:
        return mx.stream(mx.cpu) if needs_64_bits else parts.UNCHANGED

    def watch_for_overflow(self, call: Callable[[], Any]) -> tuple[Any, bool]:
        return overflow.watch(call)


class _Inspection(parts.Inspection):
    def module(self, f: Any, arguments: Any) -> Module:
        return module_of(f)


def _random_key() -> list[int]:
    key: list[int] = mx.random.state[0].tolist()
    return key


def _set_random_key(key: list[int]) -> None:
    mx.random.seed(key[0] << 32 | key[1])


class _Process(parts.Process):
    """A child that is forked after any evaluation hangs, so only a worker forks, before any."""

    checks_indices = False
    generators = (Generator(Shared(_random_key, _set_random_key), mx.random.seed, _random_key),)

    def place(self, device: object, tensors: Tensors) -> None:
        self.device = getattr(mx, device) if isinstance(device, str) else device
        if self.device is not None and not mx.is_available(self.device):
            raise RuntimeError("MLX was built without it")

    def serving(self) -> Context:
        return parts.UNCHANGED if self.device is None else mx.stream(self.device)
