"""The terms in which a table says how a framework spells each op.

A case becomes Python source, so that the script in a report is the very code that was run.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .._cases import DTYPE_NAMES, Json
from .adapter import Unsupported


class Variable(str):
    """The name of a step's argument."""

    input: Json | None = None  # Set if it is an unmapped input, whose data is then known.
    rank: int | None = None  # Set if it is an input. Under vmap, that of one item.
    is_complex = False
    is_sparse = False

    def is_known_vector(self) -> bool:
        return self.rank == 1


@dataclass(frozen=True)
class Op:
    # Takes the arguments' names, and the attributes as keywords, and gives an expression. In an
    # f-string every attribute comes out as a literal. It may raise Unsupported.
    render: Callable[..., str]
    needs: str = ""  # A dotted name that some versions of the framework lack.
    several: bool = False  # The expression is a sequence of results, even if of one.
    differences: bool = True  # False if finite differences cannot judge the op.
    signatures: tuple[str, ...] = ()  # Of a function that the engine lacks.


@dataclass(frozen=True)
class Idiom:
    """How people spell the transforms in a bug report. One that is empty is not offered."""

    reverse: str  # Gives a tensor for each argument.
    forward: str = ""
    primal: str = ""  # The values that forward mode computes.
    vmap: str = ""
    takes_lists: bool = False  # Even a single result is in one.


@dataclass(frozen=True)
class Dialect:
    ops: Mapping[str, Op | Callable[..., str]]
    # Definitions that expressions use, by name.
    helpers: Mapping[str, str]
    module: str  # Has stack and zeros_like.
    close: str  # With places for two tensors.
    all_finite: str
    idioms: Sequence[Idiom] = ()


def direct(function: str) -> Op:
    """A function that takes an op's arguments and attributes as they are."""

    def render(*args: str, **attrs: object) -> str:
        return f"{function}({', '.join([*args, *(f'{k}={v}' for k, v in attrs.items())])})"

    return Op(render, needs=function)


def directly(module: str, names: str) -> dict[str, Op]:
    """`names` lists ops, each as `name` or, where the module has another, as `name=theirs`."""
    words = [word.partition("=") for word in names.split()]
    return {name: direct(f"{module}.{theirs or name}") for name, _, theirs in words}


def listed(names: tuple[str, ...]) -> str:
    return f"[{', '.join(names)}]"


def each(value: int | tuple[int, ...]) -> tuple[int, ...]:
    """An attribute that holds one integer or several."""
    return value if isinstance(value, tuple) else (value,)


def dtype_name(text: str) -> str:
    """NumPy's name for a `dtype` attribute."""
    for short, long in DTYPE_NAMES.items():
        if text in (short, long):
            return long
    raise Unsupported(f"unknown dtype {text}")


def keywords(**options: object) -> str:
    """To end a call with. Leaves out what is None."""
    return "".join(f", {name}={value}" for name, value in options.items() if value is not None)


def only_if(condition: object, expression: str) -> str:
    if not condition:
        raise Unsupported("the framework's op has no such option")
    return expression


def indexed(x: str, axis: int, index: str) -> str:
    """`x` with an index on one axis."""
    parts = [":"] * axis + [index] if axis >= 0 else ["...", index] + [":"] * (-axis - 1)
    return f"{x}[{', '.join(parts)}]"


def sliced(
    x: str,
    axis: int = 0,
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
) -> str:
    bounds = ("" if bound is None else f"{bound}" for bound in (start, stop, step))
    return indexed(x, axis, ":".join(bounds).removesuffix(":"))


def pairs(x: str, widths: int | tuple[int, ...]) -> str:
    """A `pad_width` attribute as a list of pairs, one for each axis."""
    flat = each(widths)
    if len(flat) <= 2:
        return f"[{(flat[0], flat[-1])}] * len({x}.shape)"
    return f"{list(zip(flat[::2], flat[1::2]))}"


def _contracted(axes: int | tuple[int, ...]) -> object:
    """The `axes` attribute of tensordot: a count, or those of one operand and then of the other."""
    if not isinstance(axes, tuple):
        return axes
    return list(axes[: len(axes) // 2]), list(axes[len(axes) // 2 :])


def per_axis(value: int | tuple[int, ...], rank: int) -> tuple[int, ...]:
    return each(value) * rank if len(each(value)) == 1 else each(value)


def as_in_numpy(module: str) -> dict[str, Op | Callable[..., str]]:
    """The ops that most frameworks spell alike. A table replaces those that its own does not."""
    return {
        "reshape": lambda x, shape, copy=None: f"{module}.reshape({x}, {each(shape)})",
        "expand_dims": lambda x, axis=0: f"{module}.expand_dims({x}, {axis})",
        "broadcast_to": lambda x, shape: f"{module}.broadcast_to({x}, {each(shape)})",
        "meshgrid": Op(
            lambda *xs, indexing='"xy"': f"{module}.meshgrid(*{listed(xs)}, indexing={indexing})",
            several=True,
        ),
        "concat": lambda *xs, axis=0: f"{module}.concat({listed(xs)}, axis={axis})",
        "stack": lambda *xs, axis=0: f"{module}.stack({listed(xs)}, {axis})",
        "unstack": Op(
            lambda x, axis=0: f"{module}.unstack({x}, axis={axis})",
            needs=f"{module}.unstack",
            several=True,
        ),
        "slice": sliced,
        "diff": lambda x, prepend=None, append=None, axis=-1, n=1: (
            f"{module}.diff({x}, {n}, {axis}{keywords(prepend=prepend, append=append)})"
        ),
        "tensordot": lambda a, b, axes=2: f"{module}.tensordot({a}, {b}, {_contracted(axes)})",
        # Without rtol, since the rule is for the pseudo-inverse and not for a truncation.
        "pinv": lambda x: f"{module}.linalg.pinv({x})",
        "while_loop": Op(
            lambda *xs, bodies, max_iterations=32: (
                f"loop({bodies[0]}, {bodies[1]}, {listed(xs)}, {max_iterations})"
            ),
            several=True,
        ),
        "callback_sin": lambda x: f"callback_sin({x})",
    }
