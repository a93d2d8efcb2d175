"""Keeps each distinct call that a test makes of a custom derivative, until the test is over."""

from __future__ import annotations

import collections
import contextlib
import copy
import functools
import importlib
import importlib.abc
import importlib.util
import math
import os
import sys
import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from .. import _ambient, _tree, frameworks
from .._identity import origin_of
from ..frameworks.adapter import Framework
from ..frameworks.recording import Call, Note
from .state import SCALARS, State, places_read_by, state_of

# A loop may change a counter or a mask at each step. So many such variations of a call count in a
# test, and a constant counts as one up to so many elements.
_MOST_VARIATIONS = 4
_LARGEST_TELLING_CONSTANT = 64


class Recorded(NamedTuple):
    name: str
    framework: str
    test: str
    call: Call | None = None  # With copies of its arguments. None if they could not be had.
    why_not: str = ""
    constants: frozenset[int] | None = None  # The ids of the tensors that were not differentiated.
    state: State = ()
    form: Hashable = None  # Equal for calls that differ only in what the test differentiates.


class Recorder(importlib.abc.MetaPathFinder):
    """Hooks each framework as soon as it has been imported, and imports none."""

    def __init__(self, is_ignored: Callable[[str], bool]) -> None:
        self.is_paused = False
        self._is_ignored = is_ignored
        self._calls: list[Recorded] = []
        self._seen: set[Hashable] = set()
        self._variations: collections.Counter[Hashable] = collections.Counter()
        self._known: dict[Hashable, Any] = {}  # The origin and the places of each function.
        self._local = threading.local()
        self._undo = contextlib.ExitStack()
        self._pending: dict[str, Callable[[], None]] = {}
        sys.meta_path.insert(0, self)
        self._undo.callback(sys.meta_path.remove, self)
        for name in frameworks.NAMES:
            self._after_importing(name, functools.partial(self._hook, name))

    def take(self) -> list[Recorded]:
        """The new calls. One that was differentiated stands for one that was not."""
        calls, self._calls, self._known = self._calls, [], {}
        self._variations.clear()
        differentiated = {call.form for call in calls if call.constants is not None}
        return [x for x in calls if x.constants is not None or x.form not in differentiated]

    def stop(self) -> None:
        self.is_paused = True
        with contextlib.suppress(ValueError):  # A test may have replaced the list of finders.
            self._undo.close()

    def _after_importing(self, name: str, hook: Callable[[], None]) -> None:
        hook() if sys.modules.get(name) else self._pending.update({name: hook})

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

    def _hook(self, name: str) -> None:
        hooks: Any = importlib.import_module(f"{frameworks.__name__}.{name}.record")
        framework = frameworks.load(name)

        def note(describe: Callable[[], Call | None]) -> Callable[[bool], None]:
            return self._note(framework, hooks, describe)

        def hook_if_possible(hook: Callable[[Note, Any], None]) -> None:
            with contextlib.suppress(AttributeError):  # This version lacks what is to be hooked.
                hook(note, self._undo)

        hooks.hook(note, self._undo)
        for module, hook in getattr(hooks, "LATER_HOOKS", {}).items():
            self._after_importing(module, functools.partial(hook_if_possible, hook))

    def _note(
        self, framework: Framework, hooks: Any, describe: Callable[[], Call | None]
    ) -> Callable[[bool], None]:
        """Whatever goes wrong here, the test goes on as it would have."""
        local = vars(self._local)
        if self.is_paused or _ambient.is_quiet() or local.get("busy"):
            return lambda worked: None
        local["busy"], outer = True, local.get("options", {})
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
        found, key = Recorded(f"a custom derivative in {test}", framework.name, test), None
        try:
            if call := describe():
                name = (
                    call.name
                    if call.options is None
                    else f"{call.name} in {test.partition('[')[0]}"
                )
                found = found._replace(name=name)
                # The tolerances of a gradcheck hold for the rules that it calls too.
                stated = {**outer, **(call.options or {})}
                local["options"] = {k: x for k, x in stated.items() if k != "order"}
                found, key = self._prepare(found, framework, hooks, call._replace(options=stated))
        except Exception as error:
            found = found._replace(why_not=str(error).partition("\n")[0])
            key = found.name, found.why_not
        finally:
            local["busy"] = False

        def finish(worked: bool) -> None:
            local["options"] = outer
            if worked and key is not None and key not in self._seen:
                self._seen.add(key)
                self._variations[found.form] += 1
                self._calls.append(found)

        return finish

    def _prepare(
        self, found: Recorded, framework: Framework, hooks: Any, call: Call
    ) -> tuple[Recorded, Hashable]:
        """The key is None for a call that is not to be kept."""
        if self._is_ignored(found.name):
            return found, found.name
        given = [list(call.args), dict(call.kwargs)]
        values = [
            x
            for _, x in _tree.leaves(
                given, lambda x: framework.is_tensor(x) or not _tree.children(x)
            )
        ]
        tensors = list(filter(framework.is_tensor, values))
        inexact = (x for x in tensors if "float" in str(x.dtype) or "complex" in str(x.dtype))
        if all(0 in x.shape for x in inexact):
            return found, None
        code = call.f if call.code is None else call.code
        if (
            known := (found.name, *map(id, code if isinstance(code, (list, tuple)) else [code]))
        ) not in self._known:
            self._known[known] = (
                origin_of(code),
                [*places_read_by(code, framework), *getattr(hooks, "SETTINGS", ())],
                code,
            )
        origin, places, _ = self._known[known]
        options = repr(call.options), hasattr(call.f, "__wrapped__")  # As under autocast.
        form = found.name, origin, options, *(_kind_of(x, framework) for x in values)
        if self._variations[form] >= _MOST_VARIATIONS:
            return found, None
        varies = tuple(map(call.varies, tensors)) if call.varies else None
        state = state_of(places)
        small = [
            x
            for x, v in zip(tensors, varies or ())
            if not v and math.prod(x.shape) <= _LARGEST_TELLING_CONSTANT
        ]
        objects = [x for x in values if not framework.is_tensor(x) and getattr(x, "__dict__", None)]
        details = (
            [x for _, x in state],
            objects,
            [_numbers_of(hooks.concrete(x), framework) for x in small],
        )
        key = form, varies, origin_of(details)
        if key in self._seen:
            return found, None
        # The test may change an object afterwards, or expect it to be freed.
        copies: dict[int, Any] = {}
        for x in objects:
            with contextlib.suppress(Exception):
                memo = dict(copies)  # A copy that fails must leave nothing half made.
                copy.deepcopy(x, memo)
                copies = memo
        for x in tensors:
            if id(x) not in copies:
                copies[id(x)] = hooks.concrete(x)
        args, kwargs = _tree.substituted(
            given, {id(x): copies[id(x)] for x in values if id(x) in copies}
        )
        constants = (
            None
            if varies is None
            else frozenset(id(copies[id(x)]) for x, v in zip(tensors, varies) if not v)
        )
        call = call._replace(args=args, kwargs=kwargs, varies=None)
        return found._replace(call=call, constants=constants, state=state, form=form), key


def _kind_of(value: Any, framework: Framework) -> str:
    if framework.is_tensor(value):
        return f"{value.dtype}{tuple(value.shape)}"
    return (
        repr(value)
        if isinstance(value, SCALARS)
        else getattr(value, "__qualname__", type(value).__qualname__)
    )


def _numbers_of(tensor: Any, framework: Framework) -> str:
    with contextlib.suppress(Exception):
        return framework.numbers(tensor).tobytes().hex()
    return ""
