"""Records the calls of scipy.optimize that are given a derivative."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from typing import Any

import numpy as np

from ..recording import Call, Note, belongs_to, full_name, replace, watched
from .derivatives import HandWritten, as_floats

concrete = np.array


def hook(note: Note, undo: contextlib.ExitStack) -> None:
    """NumPy itself takes no derivatives."""


def _hook_scipy(note: Note, undo: contextlib.ExitStack) -> None:
    optimize = sys.modules["scipy.optimize"]
    for name in "check_grad", "minimize", "least_squares", "root":
        original = getattr(optimize, name)
        describe = functools.partial(_call_of, inspect.signature(original))
        replace(undo, optimize, name, watched(original, note, describe))


LATER_HOOKS = {"scipy.optimize": _hook_scipy}


def _call_of(signature: inspect.Signature, /, *args: Any, **kwargs: Any) -> Call | None:
    given = signature.bind(*args, **kwargs).arguments
    fun, jac = given.get("fun", given.get("func")), given.get("jac", given.get("grad"))
    if not (callable(jac) or jac is True) or belongs_to(full_name(fun), "scipy"):
        return None
    second = {name: given[name] for name in ("hess", "hessp") if callable(given.get(name))}
    code = [x for x in (fun, jac, *second.values()) if callable(x)]
    if (given.get("options") or {}).get("col_deriv"):
        if jac is True:
            return None
        jac = functools.partial(_transposed, jac)
    x0, rest = np.atleast_1d(as_floats(given["x0"])), given.get("args", ())
    options = {
        "order": 1 + bool(second),
        # A derivative need not be right outside the bounds or constraints.
        "only_the_call": given.get("bounds") is not None or bool(given.get("constraints")),
    }
    arguments = x0, *(rest if isinstance(rest, tuple) else [rest])
    f = HandWritten(fun, jac, **second)
    return Call(
        full_name(fun), f, arguments, given.get("kwargs") or {}, lambda x: x is x0, code, options
    )


def _transposed(jac: Any, *args: Any) -> Any:
    return np.transpose(jac(*args))
