"""Reads the options of the package's functions, and refuses bad ones with the cause."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _settings, _tree, frameworks
from ._cases import MODES, Json
from .frameworks.adapter import Framework
from .frameworks.numpy.derivatives import HandWritten, as_floats

_PARTS = {"c64": "f32", "complex64": "f32", "c128": "f64", "complex128": "f64"}


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple, set, frozenset)) else [value]


def modes_of(modes: Sequence[str] | str | None) -> tuple[str, ...]:
    named = MODES if modes is None else listed(modes)
    if not named or not all(mode in MODES for mode in named):
        raise ValueError(
            f'modes must list "reverse", "forward" or both, not {modes!r}; for vmap, pass vmap=True'
        )
    return tuple(mode for mode in MODES if mode in named)


def _imported() -> list[str]:
    return [name for name in frameworks.NAMES if sys.modules.get(name)]


def frameworks_among(args: Any) -> list[Framework]:
    def has_tensors(adapter: Framework) -> bool:
        found = _tree.leaves(
            args, lambda x: adapter.is_tensor(x) or adapter.parts.algebra.is_sparse(x)
        )
        return any(True for _ in found)

    return list(filter(has_tensors, map(frameworks.load, _imported())))


def framework_to_fuzz(f: Any, named: str | None, example: Any) -> Framework:
    if isinstance(f, HandWritten):
        return frameworks.load(frameworks.NUMPY)
    if named == frameworks.NUMPY:
        raise ValueError("framework must be one that takes derivatives; for NumPy, pass jac=")
    shown = [] if named else frameworks_among(example)
    return shown[0] if len(shown) == 1 else frameworks.load(named or only_framework(f))


def framework_of(f: Any, args: Sequence[Any]) -> Framework:
    if isinstance(f, HandWritten):
        return frameworks.load(frameworks.NUMPY)
    found = frameworks_among(args)
    if len(found) != 1:
        kinds = ", ".join(type(arg).__name__ for arg in args) or "no arguments"
        raise TypeError(
            f"check needs tensors of one of PyTorch, JAX, TensorFlow and MLX, but got {kinds}; "
            "for a function in NumPy, pass its derivative as jac="
        )
    return found[0]


def only_framework(f: Any) -> str:
    bases = (f if isinstance(f, type) else type(f)).__mro__
    homes = {base.__module__.partition(".")[0] for base in bases}
    names = [name for name in frameworks.NAMES if name in homes] or _imported()
    if len(names) != 1:
        raise ValueError(
            'say which framework to use: framework="torch", "jax", "tensorflow" or "mlx"; '
            "for a function in NumPy, pass its derivative as jac="
        )
    return names[0]


def hand_written(f: Any, example: Any, stand_ins: Sequence[Any], *rules: Any) -> tuple[Any, Any]:
    """The function with its `jac`, `hess` and `hessp`, and the example as SciPy would pass it."""
    if all(rule is None for rule in rules):
        return f, example
    if any(x is not None for x in stand_ins):
        raise TypeError("a function with a jac takes no reference and no surrogate")
    if example is not None:
        args = example if isinstance(example, (tuple, list)) else [example]
        others = _tree.leaves(args[:1], lambda x: hasattr(x, "shape") or isinstance(x, Mapping))
        if not args or not all(isinstance(x, (np.ndarray, np.generic)) for _, x in others):
            raise TypeError(
                "jac is a derivative in the first argument, which must be a NumPy array"
            )
        example = as_floats(args[0]), *args[1:]
    return HandWritten(f, *rules), example


def order_of(f: Any, order: int) -> int:
    has_a_hessian = isinstance(f, HandWritten) and len(f.derivatives) > 1
    return max(whole("order", order, 1, 3), 1 + has_a_hessian)


def isolated(framework: Framework, isolate: bool | None) -> bool:
    if isolate and not framework.parts.process.can_fork():
        raise ValueError(
            "isolate=True needs PyTorch on the CPU, since nothing else survives a fork"
        )
    return bool(isolate)


def patterns(ignore: Sequence[str] | str) -> tuple[str, ...]:
    if not all(isinstance(pattern, str) for pattern in listed(ignore)):
        raise TypeError(f"ignore must list the names of arguments or weights, not {ignore!r}")
    return tuple(listed(ignore))


def whole(name: str, value: int, low: int, high: int) -> int:
    if not hasattr(value, "__index__") or not low <= value <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return operator.index(value)


def limits(runs: int | None, seconds: float | None) -> Json:
    limits: Json = {} if runs is None else {"runs": whole("runs", runs, 1, 2**62)}
    if seconds is not None:
        if not 0 < seconds < math.inf:
            raise ValueError(f"seconds must be positive and finite, not {seconds!r}")
        limits["seconds"] = float(seconds)
    return limits


def search_job(
    runs: int | None, seconds: float | None, seed: int | None, rtol: float, atol: float
) -> Json:
    """With pytest's settings for what is not given."""
    settings = _settings.current
    return {
        **limits(runs, settings.seconds if runs is None and seconds is None else seconds),
        "seed": whole("seed", settings.seed if seed is None else seed, 0, 2**64 - 1),
        "tolerance": tolerance(rtol, atol),
    }


def tolerance(rtol: float, atol: float) -> Json:
    if not (0 <= rtol < math.inf and 0 <= atol < math.inf):
        raise ValueError(f"rtol and atol must be finite and not negative, not {rtol} and {atol}")
    return {"relative": float(rtol), "absolute": float(atol)}


def dtype_name(dtype: Any) -> str:
    """Takes a name, or any framework's dtype object."""
    name = np.dtype(dtype).name if isinstance(dtype, type) else getattr(dtype, "name", dtype)
    name = str(name).removeprefix("torch.")
    return _PARTS.get(name, name)
