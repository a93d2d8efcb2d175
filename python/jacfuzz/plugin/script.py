"""A finding's script as a program of its own."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path
from typing import Any

from .._results import Report
from ..frameworks.recording import Call


def script_for(call: Call, error: Report) -> str:
    """The report's script, after the lines that import the function."""
    code = (call.code or [call.f])[0]
    module: Any = sys.modules.get(getattr(code, "__module__", ""))
    if not getattr(module, "__file__", None):
        return ""
    members = vars(module).items()
    names = (k for k, x in members if x is call.f or getattr(x, "__wrapped__", x) is code)
    f, imports = f"{module.__name__}.{next(names, '')}", module.__name__
    if "::" in call.name:
        f, imports = f"torch.ops.{call.name.replace('::', '.')}", f"{imports}, torch"
    variable = error.script.rpartition("jacfuzz.")[2].partition("(")[2].partition(",")[0]
    depth = module.__name__.count(".") + module.__file__.endswith("__init__.py")
    lines = ["import sys", f"sys.path.insert(0, {str(Path(module.__file__).parents[depth])!r})"]
    return "\n".join([*lines, f"import {imports}", f"{variable} = {f}", error.script.rstrip()])


def fails_alone(script: str) -> bool:
    """It does not if the function is local, or if the fault needs one of a test's patches."""
    path = sys.path[:]
    try:
        with contextlib.redirect_stdout(None):
            exec(script, {})
    except Exception as error:
        return isinstance(error, AssertionError)
    finally:
        sys.path[:] = path
    return False
