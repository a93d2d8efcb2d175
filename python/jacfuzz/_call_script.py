"""Code that checks a user's function again on the input of a finding."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ._cases import MODES, Json
from ._identity import name_of
from .frameworks.adapter import Framework
from .frameworks.source import Code, Names, literal

_MOST_PRINTED_ELEMENTS = 2000


def _variable(f: Any, otherwise: str) -> str:
    name = name_of(f)
    if isinstance(getattr(f, "__self__", None), type):
        return f"{name}.{f.__name__}"
    return name if name.isidentifier() and inspect.isroutine(f) else otherwise


class Call(NamedTuple):
    f: Any
    framework: Framework
    modes: Sequence[str]
    reference: Any

    def script(
        self, case: Json, stored: Json | None, nest: Callable[[list[Code]], Sequence[Any]]
    ) -> str:
        """`stored` is the case with recipes, and `nest` makes the arguments of the tensors."""
        f, options = _variable(self.f, "f"), []
        if self.reference is not None:
            options.append(f"reference={_variable(self.reference, 'reference')}")
        if tuple(self.modes) != MODES:
            options.append(f"modes={list(self.modes)}")
        if stored is not None:
            report = {"target": {"name": self.framework.name}, "case": stored}
            call = ", ".join([f, "report", *options])
            return f"import jacfuzz\nreport = {report!r}\nprint(jacfuzz.replay({call}))\n"

        names = Names([f, "jacfuzz", _variable(self.reference, "reference")])
        variables = {tensor["name"]: names.fresh(tensor["name"]) for tensor in case["inputs"]}
        # The further lines of the imports only make room for 64 bits, and may change the function.
        wide = any(tensor["dtype"] in ("f64", "i64") for tensor in case["inputs"])
        lines = [*self.framework.imports.splitlines()[: None if wide else 1], "import jacfuzz"]
        lines += [self._definition(variables[tensor["name"]], tensor) for tensor in case["inputs"]]
        given = case["program"][0]["args"]
        words = [f, *map(repr, nest([Code(variables[name]) for name in given]))]
        if "order" in case:
            words.append(f"order={case['order']}")
        if "vmap" in case:
            words.append(f"vmap={tuple(case['vmap'].get(name) for name in given)}")
        elif case.get("batched_seeds"):
            words.append("vmap=True")
        options += [f"{kind[0]}tol={value!r}" for kind, value in case.get("tolerance", {}).items()]
        return "\n".join([*lines, f"print(jacfuzz.check({', '.join(words + options)}))", ""])

    def _definition(self, variable: str, tensor: Json) -> str:
        if math.prod(tensor["shape"]) <= _MOST_PRINTED_ELEMENTS:
            return f"{variable} = {literal(self.framework, tensor)}"
        return f"# {variable}, of shape {tensor['shape']}, is too long to print. The report has it."
