"""Reads jaxtyping's annotations, such as Float[Tensor, "batch d"], without importing it."""

from __future__ import annotations

import inspect
import re
import typing
from typing import Any

from .._arguments import call_parameters, main_function

_TYPES = {
    **dict.fromkeys(("Float", "Real", "Inexact", "Num"), "float"),
    **dict.fromkeys(("Int", "Integer"), "int"),
    **{f"Float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{f"Int{bits}": f"i{bits}" for bits in (8, 32, 64)},
    **{f"Complex{bits}": f"c{bits}" for bits in (64, 128)},
    "BFloat16": "bf16",
    "UInt8": "u8",
    "Bool": "bool",
    "Complex": "complex",
}


def annotations_of(f: Any) -> dict[str, Any]:
    """For each parameter that has one of jaxtyping's."""
    function = inspect.unwrap(main_function(f))
    function = function if inspect.isroutine(function) else type(function).__call__
    try:
        hints = typing.get_type_hints(function)
    except Exception:  # A name in some annotation is not defined at run time.
        hints = getattr(function, "__annotations__", {})
    # An ArrayLike is a union of several.
    found = {name: (hint, *typing.get_args(hint)) for name, hint in hints.items()}
    return {name: h for name, kinds in found.items() for h in kinds if hasattr(h, "dim_str")}


def _words(annotation: Any) -> list[str]:
    """A word may document itself, as in rows=4, or be anonymous, as in _rows."""
    words = [word.rpartition("=")[2] for word in annotation.dim_str.split()]
    return [re.sub(r"^_\w*", "_", word) for word in words]


def axis_names(annotation: Any, rank: int) -> list[str]:
    """A name or a number for each axis, or nothing where the annotation has neither."""
    words = [word.lstrip("#") for word in _words(annotation)]
    variadic = [k for k, word in enumerate(words) if word.startswith(("*", "..."))]
    if variadic:
        words[variadic[0] : variadic[0] + 1] = [""] * (rank - len(words) + 1)
    if len(words) != rank:
        return [""] * rank
    return [word if re.fullmatch(r"[A-Za-z]\w*|\d+", word, re.ASCII) else "" for word in words]


def signature_of(f: Any) -> str | None:
    """None unless every parameter without a default has an annotation."""
    annotations = annotations_of(f)
    if not annotations.keys() - {"return"}:
        return None
    texts = []
    for p in call_parameters(f):
        name = p.name
        kind = _TYPES.get(annotations[name].dtype.__name__) if name in annotations else None
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            continue
        if kind is None or p.kind == p.KEYWORD_ONLY:
            if p.default is p.empty:
                return None
            break
        words = (
            w.replace("#*", "*#").replace("...", f"*{name}_") for w in _words(annotations[name])
        )
        texts.append(f"{name}: {kind}[{' '.join(words)}]")
    return ", ".join(texts) or None
