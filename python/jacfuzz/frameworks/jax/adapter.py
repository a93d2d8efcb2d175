"""JAX's arrays, precision and compiler."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ..._cases import Doubles
from ..adapter import Backend, Failure, Form, Framework, Function, Tensor, Tensors, Unsupported
from ..compilation import Compilation
from ..module import Module
from ..noise import Noise
from . import lift, shake, transforms
from .module import module_of

_BACKENDS = {"xla": Backend("jax.jit({})", 0.3)}
# Halves the time to compile, and rounds after each op as eager code does.
_DRAFT_OPTIONS = {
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
def _draft_options() -> dict[str, Any]:
    """XLA's options come and go between versions, and one that it lacks fails every compilation."""
    return {name: value for name, value in _DRAFT_OPTIONS.items() if _compiles_with({name: value})}


@functools.cache
def _name_of(dtype: Any) -> str:
    return str(dtype.name)


@functools.lru_cache(maxsize=256)
def _slot(form: Hashable) -> list[Callable[..., Any] | None]:
    """Holds None if the form cannot be compiled."""
    return []


class Adapter(Framework):
    name = "jax"
    version = jax.__version__
    imports = 'import jax, jax.numpy as jnp\njax.config.update("jax_enable_x64", True)'
    backends = _BACKENDS
    is_pure = True
    traces_each_shape = True
    stages = True
    shakes_ops = lifts_with_noise = True
    refusal = re.compile(
        r"can't apply forward-mode autodiff|Reverse-mode differentiation does not work|"
        r"cannot be differentiated|Unsupported dtype|RESOURCE_EXHAUSTED"
    )

    def __init__(self) -> None:
        self.device: Any = None
        self.jvp, self.vjp, self.vmap = transforms.jvp, transforms.vjp, transforms.vmap
        self.as_real, self.as_complex = transforms.as_real, transforms.as_complex
        self.as_sparse = transforms.as_sparse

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
        return _name_of(tensor.dtype)

    def zeros_like(self, tensor: Tensor) -> Tensor:
        return jnp.zeros_like(tensor)

    def cast(self, tensor: Tensor, dtype: str) -> Tensor:
        return tensor.astype(dtype)

    def sum_last(self, tensor: Tensor, axes: int) -> Tensor:
        return tensor.sum(tuple(range(-axes, 0)), keepdims=True)

    def transposed(self, tensor: Tensor) -> Tensor:
        return tensor.mT

    def is_sparse(self, value: Any) -> bool:
        sparse = sys.modules.get("jax.experimental.sparse")
        return sparse is not None and isinstance(value, sparse.BCOO)

    def dense(self, tensor: Tensor) -> Tensor:
        return tensor.todense() if self.is_sparse(tensor) else tensor

    def from_numpy(self, array: NDArray[Any]) -> Any:
        return jnp.asarray(array) if array.dtype.kind in "fc" else array

    def module(self, f: Any) -> Module:
        return module_of(f)

    def compilation(self, f: Any) -> Compilation:
        return Compilation(jax.disable_jit if hasattr(f, "lower") else None)

    def complex_literal(self, parts: str) -> str:
        return f"jax.lax.complex(*jnp.unstack({parts}, axis=-1))"

    def literal(self, data: str, dtype: str, shape: Sequence[int]) -> str:
        if 0 in shape:
            return f'jnp.empty({tuple(shape)}, "{dtype}")'
        return f'jnp.array({data}, "{dtype}")'

    def dtype_code(self, dtype: str) -> str:
        return f"jnp.{dtype}"

    def staged(self, form: Hashable, f: Callable[..., Any], *args: Any) -> Any:
        slot = _slot(form)
        if not slot:
            compiled = jax.jit(f, compiler_options=_draft_options())
            slot.append(None)
            compiled.trace(*args)
            slot[0] = compiled
        if slot[0] is None:
            raise Unsupported("the function cannot be compiled")
        return slot[0](*args)

    def with_noise(
        self, noise: Noise, form: Hashable, f: Callable[..., Any], *args: Any
    ) -> tuple[Any, float]:
        seed: Any = np.uint32(noise.seed)
        traced = Noise(float(noise.unit), float(noise.least_normal), noise.subnormal, seed)
        try:
            results, peak = self.staged(
                (Noise, form), functools.partial(shake.run, f), traced, *args
            )
        except Exception:
            return super().with_noise(noise, form, f, *args)  # It needs concrete values.
        return results, float(peak)

    def forget_drafts(self) -> None:
        _slot.cache_clear()

    def narrowest_inside(self, f: Function, args: Tensors, backward: bool) -> str | None:
        narrowest = lift.narrowest(f, args)
        return None if narrowest == "float64" else narrowest

    def lifted(self, f: Callable[..., Any]) -> Callable[..., Any]:
        return lift.lifted(f)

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
