"""A package for each framework. Each has its `adapter`, the `transforms` that the adapter shares
with a report's script, and the `ops` in which it spells the engine's."""

from __future__ import annotations

import importlib

from .adapter import Framework

NAMES = ("torch", "jax", "tensorflow", "mlx")
# Its arrays occur beside those of every framework, so only `jac=` chooses it.
NUMPY = "numpy"


def load(name: str) -> Framework:
    """Imports the framework. Each caller gets an adapter of its own."""
    if name not in (*NAMES, NUMPY):
        raise ValueError(f"framework must be one of {', '.join(NAMES)}, not {name!r}")
    adapter: Framework = importlib.import_module(f"{__name__}.{name}.adapter").Adapter()
    return adapter
