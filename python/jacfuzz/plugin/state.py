"""The settings that a function read when a test called it, which may be patches that are over."""

from __future__ import annotations

import contextlib
import enum
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

from .._reach import ABSENT, Place, item, places_of
from ..frameworks.adapter import Framework

SCALARS = (bool, int, float, complex, str, bytes, slice, enum.Enum, type(None))
_LARGEST_SETTINGS = 200

State = Sequence[tuple[Place, Any]]


def places_read_by(code: Any, framework: Framework) -> list[Place]:
    places = places_of(code, framework.is_tensor)
    tables = (
        x for place in places if type(x := place.get()) is dict and len(x) < _LARGEST_SETTINGS
    )
    return places + [item(table, key) for table in tables for key in table]


def state_of(places: Sequence[Place]) -> State:
    """Without other objects, which the test may expect to be freed."""

    def is_a_setting(x: Any) -> bool:
        if isinstance(x, SCALARS) or inspect.isroutine(x) or isinstance(x, type) or x is ABSENT:
            return True
        fields = list(getattr(x, "__dict__", {}).values())
        home = type(x).__module__
        is_plain = bool(fields) and all(isinstance(field, SCALARS) for field in fields)
        return is_plain or home == "unittest.mock" or type(x).__name__ == "dtype"

    return [(place, x) for place in places if is_a_setting(x := place.get())]


@contextlib.contextmanager
def restored(state: State) -> Iterator[None]:
    """Afterwards the places hold what they did before, also those that calls have changed."""

    def put(values: State) -> None:
        for place, value in values:
            if place.get() is not value:
                place.set(value)

    before = [(place, place.get()) for place, _ in state]
    try:
        put(state)
        yield
    finally:
        put(before)
