"""Finds wrong derivatives in PyTorch, JAX, TensorFlow, MLX and NumPy code."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._api import assert_gradients, check, fuzz, replay
    from ._marks import constant, one_of
    from ._results import GradientWarning, Report, Result
    from .split.api import assert_same_gradients

__all__ = [
    "GradientWarning",
    "Report",
    "Result",
    "assert_gradients",
    "assert_same_gradients",
    "check",
    "constant",
    "fuzz",
    "one_of",
    "replay",
]


def __getattr__(name: str) -> Any:
    """Every run of pytest imports the plugin, which must not cost it NumPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "_results" if name[0].isupper() else "_api"
    home = "_marks" if name in ("constant", "one_of") else home
    home = "split.api" if name == "assert_same_gradients" else home
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{home}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
