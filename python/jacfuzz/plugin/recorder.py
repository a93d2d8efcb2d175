"""Keeps each distinct call that a test makes of a custom derivative, until the test is over."""

from __future__ import annotations

import collections
import contextlib
import copy
import math
import os
import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from .. import _ambient, _tree, frameworks
from .._identity import origin_of
from ..frameworks.adapter import Framework
from ..frameworks.recording import Call, Note
from .state import SCALARS, State, places_read_by, state_of

# A loop may change a counter or a mask at each step. So many such variations of a call count in a
# test, and a constant tensor counts as one up to so many elements.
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
    form: Hashable = None  # The function, and the shapes, numbers and classes of its arguments.


class Recorder:
    def __init__(self) -> None:
        self.is_paused = False
        self._calls: list[Recorded] = []
        self._seen: set[Hashable] = set()
        self._variations: collections.Counter[Hashable] = collections.Counter()
        self._known: dict[Hashable, Any] = {}  # The origin and the places of each function.
        self._local = threading.local()

    def take(self) -> list[Recorded]:
        """The new calls. One that was differentiated stands for one that was not."""
        calls, self._calls, self._known = self._calls, [], {}
        self._variations.clear()
        differentiated = {call.form for call in calls if call.constants is not None}
        return [x for x in calls if x.constants is not None or x.form not in differentiated]

    def note_for(self, name: str, record: Any) -> Note:
        framework = frameworks.load(name)
        return lambda describe: self._note(framework, record, describe)

    def _note(
        self, framework: Framework, record: Any, describe: Callable[[], Call | None]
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
                where = "" if call.options is None else f" in {test.partition('[')[0]}"
                found = found._replace(name=call.name + where)
                # The tolerances of a gradcheck hold for the rules that it calls too.
                stated = {**outer, **(call.options or {})}
                local["options"] = {k: x for k, x in stated.items() if k != "order"}
                found, key = self._prepare(found, framework, record, call._replace(options=stated))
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
        self, found: Recorded, framework: Framework, record: Any, call: Call
    ) -> tuple[Recorded, Hashable]:
        """The key is None for a call that is not to be kept."""
        given = [list(call.args), dict(call.kwargs)]
        leaves = _tree.leaves(given, lambda x: framework.is_tensor(x) or not _tree.children(x))
        values = [x for _, x in leaves]
        tensors = list(filter(framework.is_tensor, values))
        inexact = (x for x in tensors if "float" in str(x.dtype) or "complex" in str(x.dtype))
        code = call.code or [call.f]
        if (ids := tuple(map(id, code))) not in self._known:
            places = [*places_read_by(code, framework), *getattr(record, "SETTINGS", ())]
            self._known[ids] = origin_of(code), places, code
        origin, places, _ = self._known[ids]
        kinds = (_kind_of(x, framework) for x in values)
        # Under autocast, `f` is wrapped.
        form = found.name, origin, repr(call.options), hasattr(call.f, "__wrapped__"), *kinds
        if all(0 in x.shape for x in inexact) or self._variations[form] >= _MOST_VARIATIONS:
            return found, None

        constants = [x for x in tensors if not call.varies(x)] if call.varies else None
        state = state_of(places)
        objects = [x for x in values if not framework.is_tensor(x) and getattr(x, "__dict__", None)]
        settings = [_fields_of(x) for x in [*(value for _, value in state), *objects]]
        small = (x for x in constants or () if math.prod(x.shape) <= _LARGEST_TELLING_CONSTANT)
        numbers = [_numbers_of(record.concrete(x), framework) for x in small]
        varies = call.varies and tuple(map(call.varies, tensors))
        if (key := (form, varies, *map(origin_of, settings), *numbers)) in self._seen:
            return found, None

        copies = _copies_of(objects)
        copies.update({id(x): record.concrete(x) for x in tensors if id(x) not in copies})
        args, kwargs = _tree.substituted(given, {id(x): copies.get(id(x), x) for x in values})
        held = None if constants is None else frozenset(id(copies[id(x)]) for x in constants)
        call = call._replace(args=args, kwargs=kwargs, varies=None)
        return found._replace(call=call, constants=held, state=state, form=form), key


def _copies_of(objects: list[Any]) -> dict[int, Any]:
    """The test may change an object afterwards, or expect it to be freed."""
    copies: dict[int, Any] = {}
    for x in objects:
        with contextlib.suppress(Exception):
            memo = dict(copies)  # A copy that fails must leave nothing half made.
            copy.deepcopy(x, memo)
            copies = memo
    return copies


def _kind_of(value: Any, framework: Framework) -> str:
    if framework.is_tensor(value):
        return f"{value.dtype}{tuple(value.shape)}"
    if isinstance(value, SCALARS) or not hasattr(value, "__dict__"):
        return repr(value).partition(" at 0x")[0]
    return str(getattr(value, "__qualname__", type(value).__qualname__))


def _fields_of(value: Any) -> Any:
    return value if callable(value) else getattr(value, "__dict__", value)


def _numbers_of(tensor: Any, framework: Framework) -> bytes:
    with contextlib.suppress(Exception):
        return framework.numbers(tensor).tobytes()
    return b""
