"""The terms in which a table says how a framework spells each op.

A case becomes Python source, so that the script in a report is the very code that was run.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ._wire import Json


class Variable(str):
    """The name of a step's argument."""

    input: Json | None = None  # Set if it is an input of the case, whose data is then known.


@dataclass(frozen=True)
class Op:
    # Takes the arguments' names, and the attributes as keywords, and gives an expression. In an
    # f-string every attribute comes out as a literal. It may raise Unsupported.
    render: Callable[..., str]
    needs: str = ""  # A dotted name that some versions of the framework lack.
    several: bool = False  # The expression is a sequence of results, even if of one.
    differences: bool = True  # False if finite differences cannot judge the op.


@dataclass(frozen=True)
class Dialect:
    ops: Mapping[str, Op | Callable[..., str]]
    # Definitions that expressions use, by name.
    helpers: Mapping[str, str] = field(default_factory=dict)


def direct(function: str) -> Op:
    """A function that takes an op's arguments and attributes as they are."""

    def render(*args: str, **attrs: object) -> str:
        return f"{function}({', '.join([*args, *(f'{k}={v}' for k, v in attrs.items())])})"

    return Op(render, needs=function)


def directly(module: str, names: str) -> dict[str, Op]:
    """`names` lists ops, each as `name` or, where the module has another, as `name=theirs`."""
    pairs = [word.partition("=") for word in names.split()]
    return {name: direct(f"{module}.{theirs or name}") for name, _, theirs in pairs}


def listed(names: tuple[str, ...]) -> str:
    return f"[{', '.join(names)}]"


def each(value: int | tuple[int, ...]) -> tuple[int, ...]:
    """An attribute that holds one integer or several."""
    return value if isinstance(value, tuple) else (value,)
