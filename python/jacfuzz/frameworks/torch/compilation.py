"""Makes sure that a function from torch.compile is checked as compiled code."""

from __future__ import annotations

import contextlib
import sys
import traceback
from collections.abc import Callable
from typing import Any

import torch

from .. import parts
from ..adapter import Unsupported
from ..compilation import Compilation, Context
from ..recording import replace

# Without fullgraph, what Dynamo cannot trace would silently run eagerly.
_CODE = 'torch.compile({{}}, backend="{}", fullgraph=True, dynamic=False)'
_SECONDS = {"aot_eager": 0.3, "inductor": 8}
_NO_LIMITS = dict.fromkeys(("cache_size_limit", "accumulated_cache_size_limit"), 10**6)
# The compilations that a run grants its small cases. One by Inductor counts as several.
_MOST_COMPILATIONS = 48
_WEIGHT_OF_INDUCTOR = 8


def _uses_dynamo() -> bool:
    return "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance")


def eagerly() -> Context:
    """A compiler would trace a mode, and compile anew."""
    return torch.compiler.set_stance("force_eager") if _uses_dynamo() else parts.UNCHANGED


class Compilers(parts.Compilers):
    def __init__(self) -> None:
        if hasattr(torch, "compile"):
            self.backends = {k: parts.Backend(_CODE.format(k), s) for k, s in _SECONDS.items()}

    def compiled(self, f: Callable[..., Any], name: str | bool, imports: str) -> Callable[..., Any]:
        compiled = super().compiled(f, name, imports)

        def for_any_number_of_shapes(*args: Any) -> Any:
            with torch._dynamo.config.patch(_NO_LIMITS):
                return compiled(*args)

        return for_any_number_of_shapes

    def compilation(self, f: Any) -> Compilation:
        return _Dynamo() if _uses_dynamo() else Compilation()


class _Dynamo(Compilation):
    def __init__(self) -> None:
        super().__init__(eagerly)
        self.does_compile = False
        self.calls: int = 0
        self._settings: contextlib.ExitStack | None = None
        self._compilations = self._graphs_run = self._weight = 0

    def call_eagerly(self, f: Callable[..., Any], *args: Any) -> Any:
        if self._settings is not None:
            return super().call_eagerly(f, *args)
        # Every compiled function asks this for its compiler, also one that a closure hides.
        asked: list[Any] = []
        with contextlib.ExitStack() as undo:
            replace(undo, torch._dynamo.eval_frame, "_callback_from_stance", asked.append)
            try:
                result = f(*args)
            finally:
                if any(compiler not in (None, False) for compiler in asked):
                    self.does_compile = True
                    self._take_over()
        self.may_compile = self.does_compile
        return result

    def _take_over(self) -> None:
        """Past its limits, Dynamo runs a function eagerly for good. The user's calls may have used
        them up, and ours must not."""
        self._settings = contextlib.ExitStack()
        self._settings.enter_context(torch._dynamo.config.patch(_NO_LIMITS))
        self._settings.callback(torch._dynamo.reset)
        torch._dynamo.reset()
        owner = torch._dynamo.output_graph.OutputGraph
        compile_graph = owner.call_user_compiler

        def counting(output: Any, *args: Any) -> Any:
            graph = compile_graph(output, *args)
            name = getattr(output.compiler_fn, "_compiler_name", "")
            self._weight = max(self._weight, _WEIGHT_OF_INDUCTOR if name == "inductor" else 1)

            def run(*tensors: Any) -> Any:
                self._graphs_run += 1
                return graph(*tensors)

            return run

        replace(self._settings, owner, "call_user_compiler", counting)

    def call(self, f: Callable[..., Any], *args: Any) -> Any:
        if torch.autograd.forward_ad._current_level >= 0:
            # Dynamo gives up on a dual tensor, and would then run that code eagerly for good.
            return super().call_eagerly(f, *args)
        before, self._weight = self._graphs_run, 0
        spent = self._compilations >= _MOST_COMPILATIONS and not self.is_large
        try:
            with torch.compiler.set_stance("fail_on_recompile") if spent else parts.UNCHANGED:
                return f(*args)
        except RuntimeError as error:
            *_, (source, _) = traceback.walk_tb(error.__traceback__)
            if not spent or source.f_code.co_filename != torch._dynamo.eval_frame.__file__:
                raise
            raise Unsupported("the run has used up its compilations") from None
        finally:
            self._compilations += self._weight
            self.calls += self._graphs_run > before

    def close(self) -> None:
        if self._settings is not None:
            self._settings.close()
        self._settings = None
