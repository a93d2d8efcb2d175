"""JAX."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from . import _jax_lift
from ._framework import Failure, Form, Framework, Function, Pullback, Tensor, Tensors, Unsupported
from ._wire import Doubles

# Halves the time to compile, and rounds after each op as eager code does.
_HASTY = {
    "xla_backend_optimization_level": 0,
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_allow_excess_precision": False,
}


def _compiles_with(options: dict[str, Any]) -> bool:
    try:
        jax.jit(lambda x: x, compiler_options=options).lower(0).compile()
    except RuntimeError:
        return False
    return True


@functools.cache
def _hasty_options() -> dict[str, Any]:
    """XLA's options come and go between versions, and one that it lacks fails every compilation."""
    return {name: value for name, value in _HASTY.items() if _compiles_with({name: value})}


@functools.lru_cache(maxsize=64)
def _slot(form: Hashable) -> list[Callable[..., Any] | None]:
    """Holds None if the form cannot be compiled."""
    return []


class Adapter(Framework):
    name = "jax"
    version = jax.__version__
    imports = 'import jax, jax.numpy as jnp\njax.config.update("jax_enable_x64", True)'
    compiler = "jax.jit"
    traces_each_shape = True
    stages = True
    refusal = re.compile(
        r"can't apply forward-mode autodiff|Reverse-mode differentiation does not work|"
        r"cannot be differentiated|Unsupported dtype|RESOURCE_EXHAUSTED"
    )

    def __init__(self) -> None:
        self.device: Any = None

    def for_query(self, form: Form) -> Framework:
        if form.lifted and form.modes:
            raise Unsupported("only the values of a JAX function can be lifted")
        return self

    def is_tensor(self, value: object) -> bool:
        return isinstance(value, jax.Array)

    def tensor(self, data: Doubles, dtype: str) -> Tensor:
        return jax.device_put(data.astype(jnp.dtype(dtype)), self.device)

    def numbers(self, tensor: Tensor) -> Doubles:
        return np.asarray(tensor).astype(np.float64)

    def dtype(self, tensor: Tensor) -> str:
        return str(tensor.dtype.name)

    def as_real(self, tensor: Tensor) -> Tensor:
        return jnp.stack([tensor.real, tensor.imag], -1)

    def zeros_like(self, tensor: Tensor) -> Tensor:
        return jnp.zeros_like(tensor)

    def jvp(self, f: Function, args: Tensors, tangents: Tensors) -> tuple[Tensors, Tensors]:
        # A weakly typed value may have changed its dtype on the way through an outer transform.
        tangents = [t if t.dtype == x.dtype else t.astype(x.dtype) for t, x in zip(tangents, args)]
        values, derivatives = jax.jvp(f, (args,), (tangents,))
        return values, derivatives

    def vjp(self, f: Function, args: Tensors, reused: bool = False) -> tuple[Tensors, Pullback]:
        values, pullback = jax.vjp(f, args)
        return values, lambda cotangents: list(pullback(cotangents)[0])

    def vmap(self, f: Function, axes: Sequence[int | None]) -> Function:
        mapped: Function = jax.vmap(f, in_axes=(list(axes),))
        return mapped

    def literal(self, data: str, dtype: str, shape: Sequence[int]) -> str:
        if 0 in shape:
            return f'jnp.empty({tuple(shape)}, "{dtype}")'
        return f'jnp.array({data}, "{dtype}")'

    def dtype_code(self, dtype: str) -> str:
        return f"jnp.{dtype}"

    def compiled(self, f: Callable[..., Any]) -> Callable[..., Any]:
        jitted: Callable[..., Any] = jax.jit(f)
        return jitted

    def staged(self, form: Hashable, f: Callable[..., Any], *args: Any) -> Any:
        slot = _slot(form)
        if not slot:
            compiled = jax.jit(f, compiler_options=_hasty_options())
            slot.append(None)
            compiled.trace(*args)
            slot[0] = compiled
        if slot[0] is None:
            raise Unsupported("the function cannot be compiled")
        return slot[0](*args)

    def forget_drafts(self) -> None:
        _slot.cache_clear()

    def narrowest_inside(self, f: Function, args: Tensors, backward: bool) -> str | None:
        narrowest = _jax_lift.narrowest(f, args)
        return None if narrowest == "float64" else narrowest

    def lifted(self, f: Callable[..., Any]) -> Callable[..., Any]:
        return _jax_lift.lifted(f)

    def unavailable_dtypes(self) -> dict[str, str]:
        return {} if jax.config.jax_enable_x64 else {"f64": "jax_enable_x64 is off"}

    def precision(self, needs_64_bits: bool) -> contextlib.AbstractContextManager[object]:
        # A narrow call runs as the user has set JAX up, since the flag changes default dtypes.
        if not needs_64_bits:
            return contextlib.nullcontext()
        enable = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64
        context: contextlib.AbstractContextManager[object] = enable(True)
        return context

    def place(self, device: object, args: Tensors) -> None:
        if device is None:
            device = next((next(iter(x.devices())) for x in args if x.committed), None)
        if isinstance(device, str):
            platform, _, index = device.partition(":")
            device = jax.devices(platform)[int(index or 0)]
        self.device = device

    def lacks(self, failure: Failure) -> bool:
        error, modes = failure.error, failure.form.modes
        if _needs_concrete_values(error) and (len(modes) > 1 or not failure.in_backward):
            return True
        # Reverse mode records with the forward rules, so only a custom_vjp lets it alone work.
        if "forward" in modes and isinstance(error, TypeError) and failure.can_be_recorded():
            return True
        return super().lacks(failure)

    def declines(self, error: Exception, transformed: bool) -> bool:
        return _needs_concrete_values(error) or super().declines(error, transformed)


def _needs_concrete_values(error: BaseException) -> bool:
    """Such a function, like one that calls NumPy, offers no transform."""
    concrete = isinstance(error, (jax.errors.JAXTypeError, jax.errors.JAXIndexError))
    return concrete and not isinstance(error, jax.errors.UnexpectedTracerError)
