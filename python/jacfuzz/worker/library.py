"""The modules that a table of a user's own functions needs."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Container

from .._cases import Json

_NAME = re.compile(r"""(?<![.\w])[^\W\d]\w*(?:\.\w+)*|"[^"]*"|'[^']*'""")


class TableError(Exception):
    """A line names something that cannot be imported."""


def import_modules(table: list[Json], known: Container[str]) -> list[str]:
    """Imports what the lines name, apart from the `known` names, and gives those modules."""
    modules: dict[str, None] = {}
    for line in table:
        try:
            if "import" in line:
                modules[importlib.import_module(line["import"]).__name__] = None
                continue
            for dotted in _dotted_names(line):
                root = dotted.partition(".")[0]
                if root not in known or root in sys.modules:
                    modules[_module_of(dotted)] = None
        except Exception as error:
            hint = "; install it, or put its folder on PYTHONPATH"
            cause = (
                f"{type(error).__name__}: {error}{hint * isinstance(error, ModuleNotFoundError)}"
            )
            raise TableError(f"{line['place']}: {cause}") from None
    return [module for module in modules if module.partition(".")[0] not in known]


def source_of(dotted: str) -> tuple[str, int] | None:
    """The file and the line that define a function. None for one that is not written in Python."""
    try:
        f = inspect.unwrap(pkgutil.resolve_name(dotted))
        f = getattr(f, "__self__", f)  # Function.apply stands for its class.
        return inspect.getfile(f), inspect.getsourcelines(f)[1]
    except (ImportError, AttributeError, ValueError, TypeError, OSError):
        return None


def _dotted_names(line: Json) -> list[str]:
    names = [name for name in _NAME.findall(line["call"] or line["name"]) if name[0] not in "\"'"]
    variables = {*names, *(parameter["name"] for parameter in line["parameters"])}
    return [name for name in names if name.partition(".")[0] not in variables]


def _module_of(dotted: str) -> str:
    try:
        pkgutil.resolve_name(dotted)
    except AttributeError:
        # A submodule that fails to import would pass for a missing attribute.
        if "." in (parent := dotted.rpartition(".")[0]):
            importlib.import_module(parent)
        raise
    while dotted not in sys.modules:
        dotted = dotted.rpartition(".")[0]
    return dotted
