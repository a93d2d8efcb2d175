"""A user's function, as the op `call` of a case."""

from __future__ import annotations

import contextlib
import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _program, _tree
from ._evaluate import Program
from ._framework import Framework
from ._server import Server, hello
from ._source import Code, Names, literal
from ._wire import DTYPE_NAMES, FLOATS, Json


class Lent:
    """`template` holds the arguments of a check, in which each case replaces the tensors.

    Without one the function takes a case's inputs as they come, and its weights follow their dtype.
    """

    def __init__(self, f: Any, framework: Framework, template: Sequence[Any] | None = None) -> None:
        if not callable(f):
            raise TypeError(f"expected a function, not a {type(f).__name__}")
        self.f = f
        self.framework = framework
        self.template = template
        owner = getattr(f, "__self__", None)
        named = owner if isinstance(owner, type) else f  # Function.apply goes by its class.
        self.name: str = getattr(named, "__name__", type(f).__name__)
        self.server = Server(framework, self._program, self._script, self._widen)
        # Why no query under vmap has been answered. None once one has.
        self.vmap_refusal: str | None = "no case reached it"
        self._mixes_dtypes = False
        self._functions: dict[str | None, Callable[..., Any]] = {}

    def run(self, job: Json, timeout_seconds: int | None = None) -> Json:
        """With a timeout, the function runs in a forked child."""
        greeting = hello(self.framework, [{"name": "call"}])
        greeting["job"] = {**job, "function": self.name}
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.framework.serving())
            # Awkward inputs draw warnings, which a test suite may have turned into exceptions.
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore")
            stack.enter_context(np.errstate(all="ignore"))
            answer = self.server.answer
            if timeout_seconds is not None:
                from ._isolate import Isolated

                child = Isolated(self.server, timeout_seconds)
                stack.callback(child.close)
                answer = child.answer
            return _program.lend(greeting, lambda request: self._note(request, answer(request)))

    def is_input(self, value: Any) -> bool:
        """Whether a case can hold this argument. All others are passed on as they are."""
        framework = self.framework
        if not framework.is_tensor(value) or framework.layout(value) is None:
            return False
        dtype = framework.dtype(value)
        if dtype == "int64":
            return bool(np.all(np.abs(framework.numbers(value)) < 2.0**53))
        return dtype in DTYPE_NAMES.values()

    def inputs(self) -> list[tuple[int, str, Any]]:
        """The template's tensors, each with the position of its argument and a name."""
        names, parameters = Names(["out", "f", "jacfuzz", self.name]), _parameter_names(self.f)
        found = []
        for (position, *keys), tensor in _tree.leaves(list(self.template or ()), self.is_input):
            stem = parameters[position] if position < len(parameters) else f"x{position}"
            found.append((position, names.fresh("_".join([stem, *map(str, keys)])), tensor))
        return found

    def _note(self, request: Json, reply: Json | None) -> Json | None:
        if reply is not None and self.vmap_refusal is not None and "vmap" in self.server.case:
            if request["request"] == "values":
                self.vmap_refusal = reply.get("message")
        return reply

    def _widen(self) -> bool:
        """True the first time, after which wide queries also widen the function's own tensors."""
        first, self._mixes_dtypes = not self._mixes_dtypes, True
        return first

    def _program(self, case: Json) -> Program:
        names = [tensor["name"] for tensor in case["inputs"]]
        positions = [names.index(name) for name in case["program"][0]["args"]]
        floats = {tensor["dtype"] for tensor in case["inputs"]}.intersection(FLOATS)
        narrow = DTYPE_NAMES[max(floats, key=FLOATS.index)] if self.template is None else None
        slots = [id(tensor) for _, _, tensor in self.inputs()] if self.template else []

        def program(wide: bool) -> Callable[..., Any]:
            dtype = "float64" if wide else narrow
            if dtype not in self._functions:
                self._functions[dtype] = self.framework.lent(self.f, dtype)
            f, template = self._functions[dtype], self.template
            if wide and self._mixes_dtypes:
                f = self.framework.widened(f)
            if template is None:
                return lambda *inputs: f(*[inputs[i] for i in positions])
            return lambda *inputs: f(
                *_tree.replace(template, lambda x: id(x) in slots, (inputs[i] for i in positions))
            )

        return program

    def _script(self, case: Json, request: Json) -> str:
        f = self.name if self.name.isidentifier() and inspect.isroutine(self.f) else "f"
        if isinstance(getattr(self.f, "__self__", None), type):
            f = f"{self.name}.{self.f.__name__}"
        names = Names([f, "jacfuzz"])
        variables = {tensor["name"]: names.fresh(tensor["name"]) for tensor in case["inputs"]}
        lines = [self.framework.imports, "import jacfuzz"]
        lines += [f"{variables[t['name']]} = {literal(self.framework, t)}" for t in case["inputs"]]
        given = case["program"][0]["args"]
        args: Sequence[Any] = [Code(variables[name]) for name in given]
        if self.template is not None:
            args = _tree.replace(self.template, self.is_input, iter(args))
        words = [f, *map(repr, args)]
        if "order" in case:
            words.append(f"order={case['order']}")
        if "vmap" in case:
            words.append(f"vmap={tuple(case['vmap'].get(name) for name in given)}")
        elif case.get("batched_seeds"):
            words.append("vmap=True")
        for kind, value in case.get("tolerance", {}).items():
            words.append(f"{kind[0]}tol={value!r}")
        return "\n".join([*lines, f"print(jacfuzz.check({', '.join(words)}))", ""])


def _parameter_names(f: Any) -> list[str]:
    try:
        parameters = inspect.signature(getattr(f, "forward", f)).parameters.values()
    except (TypeError, ValueError):
        return []
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return [p.name for p in parameters if p.kind in positional and p.name != "ctx"]
