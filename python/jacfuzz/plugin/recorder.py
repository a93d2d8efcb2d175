"""Keeps a few of the calls that a test suite makes of each of its custom derivatives."""

from __future__ import annotations

import contextlib
import importlib
import importlib.abc
import importlib.util
import math
import os
import sys
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .. import _ambient, _tree, frameworks
from .._identity import identity_of
from ..frameworks.adapter import Framework
from ..frameworks.recording import Call

_MOST_CALLS = 3  # Of one function, each of another kind.
_MOST_ELEMENTS = 1_000_000


class Recorded(NamedTuple):
    call: Call  # With copies of its tensors.
    constants: frozenset[int] | None  # The ids of those that the test did not differentiate.
    elements: int
    test: str


@dataclass
class Function:
    framework: str
    calls: dict[Hashable, Recorded] = field(default_factory=dict)
    why_not: str = "no call of it has worked"


class Recorder(importlib.abc.MetaPathFinder):
    """Hooks each framework as soon as it has been imported, and imports none."""

    def __init__(self) -> None:
        self.functions: dict[str, Function] = {}
        self._undo = contextlib.ExitStack()
        self._pending = set(frameworks.NAMES)
        self._busy = threading.local()
        self._active = True
        sys.meta_path.insert(0, self)
        self._undo.callback(sys.meta_path.remove, self)
        for name in [name for name in self._pending if sys.modules.get(name)]:
            self._hook(name)

    def stop(self) -> None:
        self._active = False
        with contextlib.suppress(ValueError):  # A test may have replaced the list of finders.
            self._undo.close()

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in self._pending:
            return None
        self._pending.remove(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._pending.add(name)
        if spec is not None and spec.loader is not None:
            load = spec.loader.exec_module

            def load_and_hook(module: Any) -> None:
                load(module)
                if module.__name__ in self._pending:
                    self._hook(name)

            spec.loader.exec_module = load_and_hook
        return spec

    def _hook(self, name: str) -> None:
        self._pending.discard(name)
        hooks = importlib.import_module(f"{frameworks.__name__}.{name}.record")
        framework = frameworks.load(name)
        hooks.hook(lambda describe: self._note(framework, hooks.concrete, describe), self._undo)

    def _note(
        self,
        framework: Framework,
        concrete: Callable[[Any], Any],
        describe: Callable[[], Call | None],
    ) -> Callable[[], None]:
        """Whatever goes wrong here, the test goes on as it would have."""
        if not self._active or _ambient.is_quiet() or getattr(self._busy, "now", False):
            return _nothing
        self._busy.now = True
        function = None
        try:
            call = describe()
            if call is None:
                return _nothing
            test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
            name = f"{call.name} in {test.partition('[')[0]}" if call.is_a_check else call.name
            function = self.functions.setdefault(name, Function(framework.name))
            return self._prepare(function, framework, concrete, call, test)
        except Exception as error:
            if function is not None:
                function.why_not = str(error).partition("\n")[0]
            return _nothing
        finally:
            self._busy.now = False

    @staticmethod
    def _prepare(
        function: Function,
        framework: Framework,
        concrete: Callable[[Any], Any],
        call: Call,
        test: str,
    ) -> Callable[[], None]:
        given = [list(call.args), dict(call.kwargs)]
        tensors = [x for _, x in _tree.leaves(given, framework.is_tensor)]
        elements = sum(math.prod(n or 1 for n in x.shape) for x in tensors)
        settings = [value for _, value in _tree.leaves(given, _is_a_setting)]
        varies = [call.varies(x) for x in tensors] if call.varies else None
        kind = (call.order, identity_of(call.f), *settings, *(len(x.shape) for x in tensors))
        kind += (*(varies or ()), *(framework.dtype(x).rstrip("0123456789") for x in tensors))
        calls = function.calls
        # A call that was differentiated tells more than one that was not.
        weakest = next((key for key, old in calls.items() if old.constants is None), None)
        if kind in calls and not 2 * len(tensors) < elements < calls[kind].elements // 2:
            return _nothing
        if kind not in calls and len(calls) >= _MOST_CALLS and (varies is None or weakest is None):
            return _nothing
        if elements > _MOST_ELEMENTS:
            raise ValueError(f"its arguments have over {_MOST_ELEMENTS:,} elements")
        copies = list(map(concrete, tensors))
        args, kwargs = _tree.replace(given, framework.is_tensor, iter(copies))
        constants = (
            None if varies is None else frozenset(id(x) for x, v in zip(copies, varies) if not v)
        )
        recorded = Recorded(
            call._replace(args=args, kwargs=kwargs, varies=None), constants, elements, test
        )

        def keep() -> None:
            if kind not in calls and len(calls) >= _MOST_CALLS:
                calls.pop(weakest, None)
            calls[kind] = recorded

        return keep


def _is_a_setting(value: Any) -> bool:
    """Numbers mostly follow sizes, and choose no other code."""
    return value is None or isinstance(value, (bool, str))


def _nothing() -> None:
    pass
