"""Makes sure that a function from torch.compile is checked as compiled code."""

from __future__ import annotations

import contextlib
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

import torch

from ..adapter import Unsupported
from ..compilation import Compilation

# Inductor takes seconds for each graph. The first few are granted whatever they take.
_FEWEST_COMPILATIONS = 6
_MOST_COMPILATIONS = 48
_SECONDS_TO_COMPILE = 10
_NO_LIMITS = dict.fromkeys(("cache_size_limit", "accumulated_cache_size_limit"), 10**6)


def compilation() -> Compilation:
    in_use = "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance")
    return _Dynamo() if in_use else Compilation()


def without_limits(compiled: Callable[..., Any]) -> Callable[..., Any]:
    """It may be compiled for any number of shapes."""

    def call(*args: Any) -> Any:
        with torch._dynamo.config.patch(_NO_LIMITS):
            return compiled(*args)

    return call


class _Dynamo(Compilation):
    def __init__(self) -> None:
        super().__init__(lambda: torch.compiler.set_stance("force_eager"))
        self.does_compile = False
        self._settings: contextlib.ExitStack | None = None
        self._compilations = 0
        self._seconds = 0.0

    def call_eagerly(self, f: Callable[..., Any], *args: Any) -> Any:
        if self._settings is not None:
            return super().call_eagerly(f, *args)
        # Every compiled function asks this for its compiler, also one that a closure hides.
        frames, asked = torch._dynamo.eval_frame, []
        ask = frames._callback_from_stance
        frames._callback_from_stance = lambda compiler: asked.append(compiler not in (None, False))
        try:
            result = f(*args)
        finally:
            frames._callback_from_stance = ask
            if any(asked):
                self.does_compile = True
                self._lift_the_limits()
        self.may_compile = self.does_compile
        return result

    def _lift_the_limits(self) -> None:
        """Past them, Dynamo runs a function eagerly for good. The user's calls may have used them
        up, and ours must not."""
        self._settings = contextlib.ExitStack()
        self._settings.enter_context(torch._dynamo.config.patch(_NO_LIMITS))
        self._settings.callback(torch._dynamo.reset)
        torch._dynamo.reset()

    def call(self, f: Callable[..., Any], *args: Any) -> Any:
        if torch.autograd.forward_ad._current_level >= 0:
            # Dynamo gives up on a dual tensor, and would then run that code eagerly for good.
            with self.eagerly():
                return f(*args)
        slow = self._seconds > _SECONDS_TO_COMPILE
        if self._compilations >= (_FEWEST_COMPILATIONS if slow else _MOST_COMPILATIONS):
            return self._call_without_compiling(f, *args)
        counts = torch._dynamo.utils.counters["stats"]
        graphs, start = counts["unique_graphs"], time.monotonic()
        try:
            return f(*args)
        finally:
            if counts["unique_graphs"] > graphs:
                self._compilations += 1
                self._seconds += time.monotonic() - start

    def _call_without_compiling(self, f: Callable[..., Any], *args: Any) -> Any:
        try:
            with torch.compiler.set_stance("fail_on_recompile"):
                return f(*args)
        except RuntimeError as error:
            *_, (source, _) = traceback.walk_tb(error.__traceback__)
            if source.f_code.co_filename != torch._dynamo.eval_frame.__file__:
                raise
            raise Unsupported(
                f"it would have to be compiled again, after {self._compilations} compilations"
            ) from None

    def close(self) -> None:
        if self._settings is not None:
            self._settings.close()
        self._settings = None
