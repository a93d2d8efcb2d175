"""A package for each framework. Each has its `adapter`, the `transforms` that the adapter shares
with a report's script, and the `ops` in which it spells the engine's."""

from __future__ import annotations

import importlib

from .adapter import Framework

NAMES = ("torch", "jax", "tensorflow", "mlx")


def load(name: str) -> Framework:
    """Imports the framework. Each caller gets an adapter of its own."""
    if name not in NAMES:
        raise ValueError(f"framework must be one of {', '.join(NAMES)}, not {name!r}")
    adapter: Framework = importlib.import_module(f"{__name__}.{name}.adapter").Adapter()
    return adapter
