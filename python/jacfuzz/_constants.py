"""The arguments that a case does not hold, as Python source for a script."""

from __future__ import annotations

import ast
import enum
import math
from typing import Any

import numpy as np

from . import _tree
from ._arguments import describe, fits_a_case
from ._cases import pack
from .frameworks.adapter import Framework
from .frameworks.source import Code, Names, literal, number

MOST_PRINTED_ELEMENTS = 2000


class Constants:
    def __init__(self, framework: Framework, names: Names) -> None:
        self._framework, self._names = framework, names
        self.lines: dict[str, None] = {}  # What has to come before the call.

    def spelled(self, arguments: Any) -> Any:
        """With code in place of each value whose repr would not do."""
        return _tree.mapped(arguments, self._is_a_leaf, self._code)

    def _is_a_leaf(self, x: Any) -> bool:
        return self._framework.is_tensor(x) or not _tree.children(x)

    def _code(self, x: Any) -> Any:
        if isinstance(x, Code) or _is_a_literal(x):
            return x
        if code := self._expression(x):
            return Code(code)
        name = self._names.fresh(type(x).__name__.lower())
        self.lines[f"# Define {name} as in your test. It is too long or too odd to print."] = None
        return Code(name)

    def _expression(self, x: Any) -> str:
        framework = self._framework
        if type(x) is float:
            return number(x)
        if isinstance(x, enum.Enum):
            return f"{self._imported(type(x))}.{x.name}"
        if hasattr(x, "__qualname__"):
            return self._imported(x) if "<" not in x.__qualname__ else ""
        if isinstance(x, np.dtype):
            return f"{self._imported(np.dtype)}({x.name!r})"
        if isinstance(x, np.generic) and _is_a_literal(x.item()):
            return f"{self._imported(type(x))}({x.item()!r})"
        if hasattr(x, "shape") and not 0 <= math.prod(x.shape) <= MOST_PRINTED_ELEMENTS:
            return ""
        if fits_a_case(framework, x):
            fields, data = describe(framework, "", x)
            tensor = {**fields, "shape": data.shape, "data": pack(data)}
            return literal(framework, tensor) if "layout" in tensor else ""
        return framework.parts.spelling.of_an_object(x)

    def _imported(self, x: Any) -> str:
        if (module := getattr(x, "__module__", None)) in ("builtins", "__main__", None):
            return str(x.__qualname__)
        self.lines[f"import {module}"] = None
        return f"{module}.{x.__qualname__}"


def _is_a_literal(x: Any) -> bool:
    if type(x) in (slice, range):
        return True
    try:
        return bool(ast.literal_eval(repr(x)) == x)
    except (ValueError, SyntaxError, TypeError):
        return False
