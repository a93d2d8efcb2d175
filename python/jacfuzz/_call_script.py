"""Code that checks a user's function again on the input of a finding."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arguments import Arguments, Described
from ._cases import MODES, Json, tensor_data
from ._constants import MOST_PRINTED_ELEMENTS, Constants
from ._fold import SUFFIX
from ._identity import name_of
from .frameworks.adapter import Framework
from .frameworks.source import Code, Names, literal

_LONGEST_PRINTED_CASE = 6000
TOO_LONG = "# The case is too long to print. `report` is this report, or its file."


def _variable(f: Any, otherwise: str) -> str:
    name = name_of(f)
    if isinstance(getattr(f, "__self__", None), type):
        return f"{name}.{f.__name__}"
    return name if name.isidentifier() and inspect.isroutine(f) else otherwise


def _ending(function: str, arguments: Sequence[str]) -> str:
    call = f"jacfuzz.{function}({', '.join(arguments)})"
    hint = "# f is the function or the model that you checked.\n" * (arguments[0] == "f")
    return f'{hint}print(found := {call})\nassert found.severity != "error"\n'


class Call(NamedTuple):
    f: Any
    framework: Framework
    options: Mapping[str, Any]  # Of `check`.
    template: Arguments | None
    own_weights: Mapping[str, Described]

    def script(self, case: Json, stored: Json | None, chosen: Mapping[str, Any]) -> str:
        """`stored` is the case as a file has it, if `check` may be unable to express it."""
        rules = self.f.derivatives if self.framework.parts.rules else {}
        f = _variable(self.f.__wrapped__ if rules else self.f, "f")
        names_of_rules = {k: "True" if x is True else _variable(x, k) for k, x in rules.items()}
        options = [f"{keyword}={name}" for keyword, name in names_of_rules.items()]
        for name in "reference", "surrogate":
            if self.options[name] is not None:
                options.append(f"{name}={_variable(self.options[name], name)}")
        if tuple(self.options["modes"]) != MODES:
            options.append(f"modes={list(self.options['modes'])}")
        is_plain = len(chosen) == len(case["program"][0].get("attrs", {})) and all(
            x is None or type(x) in (bool, int, float, str) for x in chosen.values()
        )
        if stored is not None and not (
            is_plain and all(map(self._suits_check, case["inputs"], stored["inputs"]))
        ):
            return self._replaying(f, stored, options)

        inputs = [tensor for tensor in case["inputs"] if not tensor.get("weight")]
        stand_ins = (_variable(self.options[name], name) for name in ("reference", "surrogate"))
        names = Names([f, "jacfuzz", *stand_ins, *names_of_rules.values()])
        variables = {tensor["name"]: names.fresh(tensor["name"]) for tensor in inputs}
        # The other lines of the imports only enable 64 bits, which could change the function.
        wide = any(tensor["dtype"] in ("f64", "i64") for tensor in inputs)
        lines = [
            *self.framework.parts.spelling.imports.splitlines()[: None if wide else 1],
            "import jacfuzz",
        ]
        lines += [self._definition(variables[tensor["name"]], tensor) for tensor in inputs]
        given = [name for name in case["program"][0]["args"] if name in variables]
        args: Sequence[Any] = [Code(variables[name]) for name in given]
        args, kwargs = self.template.with_values(args, chosen) if self.template else (args, chosen)
        constants = Constants(self.framework, names)
        args, kwargs = constants.spelled([args, kwargs])
        lines += constants.lines
        words = [f, *map(repr, args), *([f"kwargs={kwargs!r}"] if kwargs else [])]
        if "order" in case:
            words.append(f"order={case['order']}")
        if "vmap" in case:
            axes = tuple(case["vmap"].get(name) for name in given)
            words.append(f"vmap={axes if self.template is None else case['vmap']}")
        elif case.get("batched_seeds"):
            words.append("vmap=True")
        if not self.options["weights"]:
            options.append("weights=False")
        if self.options["ignore"]:
            options.append(f"ignore={list(self.options['ignore'])}")
        options += [f"{kind[0]}tol={value!r}" for kind, value in case.get("tolerance", {}).items()]
        return "\n".join([*lines, _ending("check", words + options)])

    def _suits_check(self, tensor: Json, stored: Json) -> bool:
        if tensor.get("weight"):
            own = self.own_weights.get(tensor["name"])
            same_dtype = own is not None and own.fields["dtype"] == tensor["dtype"]
            return own is not None and same_dtype and np.array_equal(own.data, tensor_data(tensor))
        slots = self.template.slots if self.template else ()
        is_cast = tensor["dtype"] == "bool" and any(
            s.name == tensor["name"] and self.framework.dtype(s.tensor) != "bool" for s in slots
        )
        is_long = math.prod(tensor["shape"]) > MOST_PRINTED_ELEMENTS
        return not (
            is_long
            or "recipe" in stored
            or "set" in stored
            or is_cast
            or tensor["name"].endswith(SUFFIX)
        )

    def _replaying(self, f: str, stored: Json, options: list[str]) -> str:
        needs_it = any(x["dtype"] == "bool" or x["name"].endswith(SUFFIX) for x in stored["inputs"])
        needs_it = needs_it or "attrs" in stored["program"][0]
        if self.template is not None and (needs_it or not self.template.is_flat):
            options.append("example=example" + ", kwargs=kwargs" * bool(self.template.kwargs))
        lines = [
            "import jacfuzz",
            f"report = { ({'target': {'name': self.framework.name}, 'case': stored})!r}",
        ]
        if len(lines[1]) > _LONGEST_PRINTED_CASE:
            lines[1] = TOO_LONG
        return "\n".join([*lines, _ending("replay", [f, "report", *options])])

    def _definition(self, variable: str, tensor: Json) -> str:
        if not tensor.get("complex"):
            return f"{variable} = {literal(self.framework, tensor)}"
        parts = literal(self.framework, {**tensor, "layout": "contiguous"})
        return f"{variable} = {self.framework.parts.spelling.complex.format(data=parts)}"
