"""A table of a framework's functions (docs/signatures.md), and their calls as Python source."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ._dialect import Op
from ._framework import Unsupported

_LINE = re.compile(r"([\w.]+)\((.*?)\)(?: -> (.*))?")
# A parameter starts at a name with a colon, which no choice or shape holds.
_PARAMETER = re.compile(r"(\w+)(\??): (\w+\[)?(.*?)(?:, (?=\w+\??: )|$)")
_STRUCTURE = re.compile(r"\].* (symmetric|definite|lower|upper)\b")
# A finite difference leaves the set of such matrices, so each is projected onto it.
_PROJECTIONS = {"symmetric": "symmetric", "definite": "symmetric", "lower": "tril", "upper": "triu"}
_DOTTED = re.compile(r"(?<![.\w])(?:torch|jax|jnp|tf)(?:\.\w+)+")
_WORD = re.compile(r'"[^"]*"|, \*\*options|(?<![.\w])\w+\b(?!=[^=])')


class _Parameter(NamedTuple):
    name: str
    optional: bool
    is_tensor: bool
    projection: str | None


class Form:
    """One line of a table: a way to call a function."""

    def __init__(self, line: str) -> None:
        parts = _LINE.fullmatch(line)
        if parts is None:
            raise ValueError(f"expected name(signature) or name(signature) -> call, not {line!r}")
        self.name, self.signature, self.template = parts.groups()
        self.parameters = []
        for name, mark, tensor, rest in _PARAMETER.findall(self.signature):
            structure = _STRUCTURE.search(rest) if tensor else None
            projection = _PROJECTIONS[structure[1]] if structure else None
            self.parameters.append(_Parameter(name, bool(mark), bool(tensor), projection))

    def needs(self) -> list[str]:
        """The dotted names that a version of the framework must have."""
        return _DOTTED.findall(self.template or self.name)

    def call(self, args: Sequence[str], attrs: Mapping[str, Any]) -> str | None:
        """None if these are not this form's arguments."""
        given = self._bind(list(args), attrs)
        if given is None:
            return None
        if self.template is None:
            return f"{self.name}({', '.join(self._arguments(given))})"
        names = {p.name for p in self.parameters}
        named = set(_WORD.findall(self.template))

        def replace(word: re.Match[str]) -> str:
            if word[0] == ", **options":
                return "".join(f", {k}={v}" for k, v in given.items() if k not in named)
            return given.get(word[0], "None") if word[0] in names else word[0]

        return _WORD.sub(replace, self.template)

    def _bind(self, args: list[str], attrs: Mapping[str, Any]) -> dict[str, str] | None:
        given = {}
        for p in self.parameters:
            if p.is_tensor and args and p.name not in attrs:
                arg = args.pop(0)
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


def read_table(text: str, has: Callable[[str], bool]) -> dict[str, Op]:
    """An op for each function whose names `has` knows."""
    by_name: dict[str, list[Form]] = {}
    for number, line in enumerate(map(str.strip, text.removeprefix("\ufeff").splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        try:
            form = Form(line)
        except ValueError as error:
            raise ValueError(f"line {number} of the table in functions/: {error}") from None
        if all(map(has, form.needs())):
            by_name.setdefault(form.name, []).append(form)
    return {name: _op(forms) for name, forms in by_name.items()}


def _op(forms: list[Form]) -> Op:
    def render(*args: str, **attrs: Any) -> str:
        for form in forms:
            call = form.call(args, attrs)
            if call is not None:
                return call
        takes = " or ".join(f"({form.signature})" for form in forms)
        raise Unsupported(f"{forms[0].name} is called with {takes}")

    return Op(render, signatures=tuple(form.signature for form in forms))
