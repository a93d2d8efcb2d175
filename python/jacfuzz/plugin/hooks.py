"""Hooks each framework as soon as it has been imported, and imports none."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

from .. import frameworks
from ..frameworks.recording import Note

_MAIN_MODULES = {"mlx": "mlx.core"}  # mlx itself is only a namespace.


class Hooks(importlib.abc.MetaPathFinder):
    def __init__(self, note_for: Callable[[str, Any], Note]) -> None:
        """`note_for` takes a framework's name and its module `record`."""
        self._note_for = note_for
        self._undo = contextlib.ExitStack()
        self._pending: dict[str, Callable[[], None]] = {}
        sys.meta_path.insert(0, self)
        self._undo.callback(sys.meta_path.remove, self)
        for name in *frameworks.NAMES, frameworks.NUMPY:
            self._after_importing(
                _MAIN_MODULES.get(name, name), functools.partial(self._hook, name)
            )

    def remove(self) -> None:
        with contextlib.suppress(ValueError):  # A test may have replaced the list of finders.
            self._undo.close()

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if (hook := self._pending.pop(name, None)) is None:
            return None
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._pending[name] = hook
        if spec is not None and spec.loader is not None:
            load = spec.loader.exec_module

            def load_and_hook(module: Any) -> None:
                load(module)
                self._pending.pop(module.__name__, lambda: None)()

            spec.loader.exec_module = load_and_hook
        return spec

    def _after_importing(self, name: str, hook: Callable[[], None]) -> None:
        if sys.modules.get(name):
            hook()
        else:
            self._pending[name] = hook

    def _hook(self, name: str) -> None:
        record = importlib.import_module(f"{frameworks.__name__}.{name}.record")
        note = self._note_for(name, record)

        def if_possible(hook: Callable[[Note, Any], None]) -> None:
            with contextlib.suppress(AttributeError):  # This version lacks what is to be hooked.
                hook(note, self._undo)

        record.hook(note, self._undo)
        for module, hook in getattr(record, "LATER_HOOKS", {}).items():
            self._after_importing(module, functools.partial(if_possible, hook))
