"""A table of a framework's functions (docs/signatures.md), and their calls as Python source."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .._cases import Json
from ..frameworks.adapter import Unsupported
from ..frameworks.dialect import Op, Variable

_WORD = re.compile(r'"[^"]*"|(?:, *)?\*\*options|(?<![.\w])\w+\b(?!=[^=])')


class _Parameter(NamedTuple):
    name: str
    optional: bool
    is_tensor: bool
    projection: str
    is_complex: bool = False
    is_sparse: bool = False


class Form:
    """One line of a table: a way to call a function."""

    def __init__(self, line: Json) -> None:
        self.name: str = line["name"]
        self.signature: str = line["signature"]
        self.template: str = line["call"]
        self.parameters = [_Parameter(**parameter) for parameter in line["parameters"]]

    def call(self, args: Sequence[Variable], attrs: Mapping[str, Any]) -> str | None:
        """None if these are not this form's arguments."""
        given = self._bind(list(args), attrs)
        if given is None:
            return None
        if not self.template:
            return f"{self.name}({', '.join(self._arguments(given))})"
        names = {p.name for p in self.parameters}
        named = set(_WORD.findall(self.template))

        def replace(word: re.Match[str]) -> str:
            if word[0].endswith("**options"):
                rest = "".join(f", {k}={v}" for k, v in given.items() if k not in named)
                return rest if word[0][0] == "," else rest.removeprefix(", ")
            return given.get(word[0], "None") if word[0] in names else word[0]

        return _WORD.sub(replace, self.template)

    def _bind(self, args: list[Variable], attrs: Mapping[str, Any]) -> dict[str, str] | None:
        given = {}
        for p in self.parameters:
            if p.is_tensor and args and p.name not in attrs:
                arg = args.pop(0)
                if (arg.is_complex, arg.is_sparse) != (p.is_complex, p.is_sparse):
                    return None
                given[p.name] = f"{p.projection}({arg})" if p.projection else arg
            elif not p.is_tensor and p.name in attrs:
                given[p.name] = f"{attrs[p.name]}"
            elif not p.optional or attrs.get(p.name) is not None:
                return None
        return None if args or set(attrs) - {p.name for p in self.parameters} else given

    def _arguments(self, given: Mapping[str, str]) -> list[str]:
        """By position up to the first that is optional, and by keyword from there on."""
        words, positional = [], True
        for p in self.parameters:
            positional = positional and not p.optional
            if p.name in given:
                words.append(given[p.name] if positional else f"{p.name}={given[p.name]}")
        return words


def read_table(lines: list[Json], has: Callable[[str], bool]) -> dict[str, Op]:
    """An op for each function whose call `has` accepts."""
    by_name: dict[str, list[Form]] = {}
    for form in map(Form, lines):
        if has(form.template or form.name):
            by_name.setdefault(form.name, []).append(form)
    return {name: _op(forms) for name, forms in by_name.items()}


def _op(forms: list[Form]) -> Op:
    def render(*args: Variable, **attrs: Any) -> str:
        for form in forms:
            call = form.call(args, attrs)
            if call is not None:
                return call
        takes = " or ".join(f"({form.signature})" for form in forms)
        raise Unsupported(f"{forms[0].name} is called with {takes}")

    return Op(render, signatures=tuple(form.signature for form in forms))
