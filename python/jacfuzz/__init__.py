"""Finds wrong derivatives in PyTorch, JAX and TensorFlow code."""

from ._api import assert_gradients, check, fuzz, replay
from ._results import Report, Result

__all__ = ["Report", "Result", "assert_gradients", "check", "fuzz", "replay"]
