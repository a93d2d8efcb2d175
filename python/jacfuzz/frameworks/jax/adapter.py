"""JAX's arrays, precision and compiler."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ... import _tree
from ..._cases import Doubles
from .. import parts
from ..adapter import Form, Framework, Function, Tensor, Tensors, Unsupported
from ..compilation import Compilation, Context
from ..module import Module
from ..noise import Noise
from ..refusals import Failure, Refusals
from ..work import Work
from . import lift, perturb, transforms
from .module import module_of
from .training import JaxTraining


def _code_for(value: Any) -> str:
    if isinstance(value, jax.Device):
        return f"jax.devices({value.platform!r})[{value.id}]"
    if not isinstance(value, jax.Array):
        return ""
    if not jnp.issubdtype(value.dtype, jax.dtypes.prng_key):
        return f"jnp.array({value.tolist()}, {value.dtype.name!r})"
    kind = str(jax.random.key_impl(value))
    return f"jax.random.wrap_key_data({_code_for(jax.random.key_data(value))}, impl={kind!r})"


_SPELLING = parts.Spelling(
    imports='import jax, jax.numpy as jnp\njax.config.update("jax_enable_x64", True)',
    literal='jnp.array({data}, "{dtype}")',
    empty='jnp.empty({shape}, "{dtype}")',
    complex="jax.lax.complex(*jnp.unstack({data}, axis=-1))",
    dtype="jnp.{dtype}",
    of_an_object=_code_for,
)
_REFUSAL = (
    r"can't apply forward-mode autodiff|Reverse-mode differentiation does not work|"
    r"cannot be differentiated|Unsupported dtype|RESOURCE_EXHAUSTED"
)
# Halves the time to compile, and rounds after each op as eager code does.
_UNOPTIMISED_OPTIONS = {
    "xla_backend_optimization_level": 0,
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_allow_excess_precision": False,
}


class Adapter(Framework):
    name = "jax"
    version = jax.__version__

    def __init__(self) -> None:
        self.jvp, self.vjp = transforms.jvp, transforms.vjp
        optional = _SPELLING, parts.Memory(), _Compilers(), _Precision(), _Inspection(), _Process()
        self.parts = parts.Parts(_Refusals("jax", _REFUSAL), _Algebra(transforms), *optional)

    def for_query(self, form: Form) -> Framework:
        if form.lifted and form.modes:
            raise Unsupported("only the values of a JAX function can be lifted")
        return self

    def is_tensor(self, value: object) -> bool:
        return isinstance(value, jax.Array)

    def tensor(self, data: Doubles, dtype: str) -> Tensor:
        return jax.device_put(data.astype(jnp.dtype(dtype)), self.parts.process.device)

    def numbers(self, tensor: Tensor) -> Doubles:
        return np.asarray(tensor).astype(np.float64)

    def dtype(self, tensor: Tensor) -> str:
        return _name_of(tensor.dtype)


def _one_level(node: Any) -> _tree.Level | None:
    if not jax.tree_util.default_registry.flatten_one_level(node):
        return None
    items, shape = jax.tree_util.tree_flatten_with_path(node, lambda child: child is not node)
    keys = (
        getattr(key, "name", None) or getattr(key, "key", k) for k, ((key,), _) in enumerate(items)
    )
    return list(zip(keys, (child for _, child in items))), shape.unflatten


_tree.REGISTRIES.append(_one_level)


@functools.cache
def _name_of(dtype: Any) -> str:
    return str(dtype.name)


def _compiles_with(options: dict[str, Any]) -> bool:
    try:
        jax.jit(lambda x: x, compiler_options=options).lower(0).compile()
    except RuntimeError:
        return False
    return True


@functools.cache
def _unoptimised_options() -> dict[str, Any]:
    """XLA's options come and go between versions, and one that it lacks fails every compilation."""
    return {
        name: value for name, value in _UNOPTIMISED_OPTIONS.items() if _compiles_with({name: value})
    }


@functools.lru_cache(maxsize=256)
def _slot(form: Hashable) -> list[Callable[..., Any] | None]:
    """Holds None if the form cannot be compiled."""
    return []


_jitted = functools.lru_cache(maxsize=32)(jax.jit)


def _staged(form: Hashable, f: Callable[..., Any], *args: Any) -> Any:
    # On several devices, JAX can skip this conversion of a NumPy array, and then crashes.
    dtype = jax.dtypes.canonicalize_dtype(float)
    args = _tree.mapped(
        args, lambda x: isinstance(x, np.ndarray), lambda x: x.astype(dtype, copy=False)
    )
    slot = _slot(form)
    if not slot:
        compiled = jax.jit(f, compiler_options=_unoptimised_options())
        slot.append(None)
        compiled.trace(*args)
        slot[0] = compiled
    if slot[0] is None:
        raise Unsupported("the function cannot be compiled")
    return slot[0](*args)


def _needs_concrete_values(error: BaseException) -> bool:
    """Such a function, like one that calls NumPy, offers no transform."""
    concrete = isinstance(error, (jax.errors.JAXTypeError, jax.errors.JAXIndexError))
    return concrete and not isinstance(error, jax.errors.UnexpectedTracerError)


class _Refusals(Refusals):
    def lacks(self, failure: Failure) -> bool:
        error, modes = failure.error, failure.form.modes
        if _needs_concrete_values(error) and (len(modes) > 1 or not failure.in_backward):
            return True
        # JAX builds reverse mode from the forward rules. So if only reverse mode works, the
        # function has a custom_vjp.
        if "forward" in modes and isinstance(error, TypeError) and failure.can_be_recorded():
            return True
        return super().lacks(failure)

    def declines(self, error: Exception, transformed: bool) -> bool:
        return _needs_concrete_values(error) or super().declines(error, transformed)


class _Algebra(parts.Algebra):
    zeros_like = staticmethod(jnp.zeros_like)

    def is_sparse(self, value: Any) -> bool:
        sparse = sys.modules.get("jax.experimental.sparse")
        return sparse is not None and isinstance(value, sparse.BCOO)

    def dense(self, tensor: Tensor) -> Tensor:
        return tensor.todense() if self.is_sparse(tensor) else tensor

    def adopted(self, value: Any) -> Any:
        return jnp.asarray(value)


class _Compilers(parts.Compilers):
    backends = {"xla": parts.Backend("jax.jit({})", 0.3)}  # noqa: RUF012
    traces_each_shape = is_pure = True
    staged = staticmethod(_staged)
    traced_once = staticmethod(_jitted)

    def forget_unoptimised(self) -> None:
        _slot.cache_clear()
        _jitted.cache_clear()

    def compilation(self, f: Any) -> Compilation:
        return Compilation(jax.disable_jit if hasattr(f, "lower") else None)


class _Precision(parts.Precision):
    perturbs_ops = lifts_with_noise = True
    lifted = staticmethod(lift.lifted)

    def allowing(self, needs_64_bits: bool) -> Context:
        # Any other call runs as the user has set JAX up, since the flag changes default dtypes.
        enable = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64
        return enable(True) if needs_64_bits else parts.UNCHANGED

    def unavailable_dtypes(self) -> dict[str, str]:
        return {} if jax.config.jax_enable_x64 else {"f64": "jax_enable_x64 is off"}

    def lowest_precision_inside(self, f: Function, args: Tensors, backward: bool) -> str | None:
        return lift.lowest_precision(f, args)

    def with_noise(self, noise: Noise, form: Hashable, f: Any, *args: Any) -> tuple[Any, float]:
        seed: Any = np.uint32(noise.seed)
        traced = Noise(float(noise.unit), float(noise.least_normal), noise.subnormal, seed)
        try:
            results, peak = _staged((Noise, form), functools.partial(perturb.run, f), traced, *args)
        except Exception:
            return f(*args), 0  # It needs concrete values.
        return results, float(peak)


class _Inspection(parts.Inspection):
    training = staticmethod(JaxTraining)

    def module(self, f: Any, arguments: Any) -> Module:
        return module_of(f)

    def work(self, f: Function, args: Tensors) -> Work:
        program = jax.make_jaxpr(f)(args)
        return Work(*lift.work(program), lift.loops_outside_jit(program))


class _Process(parts.Process):
    _is_spread = False

    def place(self, device: object, tensors: Tensors) -> None:
        devices = {each for x in tensors if x.committed for each in x.devices()}
        self._is_spread = device is None and len(devices) > 1
        if isinstance(device, str):
            platform, _, index = device.partition(":")
            device = jax.devices(platform)[int(index or 0)]
        self.device = devices.pop() if device is None and len(devices) == 1 else device

    def moved(self, tensor: Tensor, like: Tensor = None) -> Tensor:
        if self._is_spread and getattr(like, "committed", False):
            return jax.device_put(tensor, like.sharding)
        return tensor
