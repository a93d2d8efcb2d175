"""A user's function that the framework compiles."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

Context = contextlib.AbstractContextManager[object]


class Compilation:
    """This one stands for a function that is not compiled."""

    calls: int | None = None  # That have run compiled code, if the framework lets them be counted.
    is_large = False  # The present case has a long axis, and may be compiled whatever that costs.

    def __init__(self, eagerly: Callable[[], Context] | None = None) -> None:
        self.may_compile = self.does_compile = eagerly is not None
        self._eagerly = eagerly or contextlib.nullcontext

    def eagerly(self) -> Context:
        """Runs the function as it is written."""
        return self._eagerly()

    def call_eagerly(self, f: Callable[..., Any], *args: Any) -> Any:
        """May find out that the function compiles nothing after all."""
        with self.eagerly():
            return f(*args)

    def call(self, f: Callable[..., Any], *args: Any) -> Any:
        """Raises Unsupported rather than run eagerly what is meant to be compiled."""
        return f(*args)

    def makes_own_choices(self, f: Callable[..., Any], *args: Any) -> bool:
        """Whether the compiled function may rightly differ, as in the sign of an eigenvector."""
        return False

    def close(self) -> None:
        """Puts back the compiler's settings."""
