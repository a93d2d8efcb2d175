"""The source of a framework's transforms, for a script to carry."""

from __future__ import annotations

import ast
import functools
import re
import sys
from typing import Any


@functools.cache
def _definitions(framework: str) -> dict[str, str]:
    """Without annotations, which name types that a script lacks."""
    module: Any = sys.modules[f"jacfuzz.frameworks.{framework}.transforms"]
    tree = ast.parse(module.__loader__.get_source(module.__name__))
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    return {node.name: ast.unparse(node).replace("\n\n", "\n") for node in functions}


def transforms_used_by(code: str, framework: str) -> list[str]:
    """The definitions that the code needs, directly or through each other."""
    used: list[str] = []
    # Each uses only those before it.
    for name, definition in reversed(_definitions(framework).items()):
        if re.search(rf"(?<![.\w]){name}\(", code):
            used.insert(0, definition)
            code += definition
    return used
