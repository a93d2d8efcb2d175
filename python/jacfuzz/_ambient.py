"""Process-wide state that a check changes, and puts back even when threads check at once."""

from __future__ import annotations

import contextlib
import random
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

# Held while a function is evaluated. Random state and PyTorch's dual levels belong to the process.
ONE_AT_A_TIME = threading.RLock()


class Shared:
    """The first thread to come saves the state, and each restores what the first has saved."""

    def __init__(self, save: Callable[[], Any], restore: Callable[[Any], object]) -> None:
        self._save, self._restore = save, restore
        self._lock = threading.Lock()
        self._holders = 0
        self._saved: Any = None

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        with self._lock:
            if self._holders == 0:
                self._saved = self._save()
            self._holders += 1
        try:
            yield
        finally:
            with ONE_AT_A_TIME, self._lock:
                self._holders -= 1
                self._restore(self._saved)


class Generator(NamedTuple):
    """A global source of random numbers."""

    state: Shared
    seed: Callable[[int], object]
    # Changes when a number is drawn.
    position: Callable[[], object]


def _numpy_position() -> object:
    state: Any = np.random.get_state(legacy=False)
    return str(state["state"].get("pos", state["state"])), state["has_gauss"]


GENERATORS = (
    Generator(Shared(random.getstate, random.setstate), random.seed, random.getstate),
    Generator(
        Shared(lambda: np.random.get_state(legacy=False), np.random.set_state),
        np.random.seed,
        _numpy_position,
    ),
)


class SameRandomness:
    """Gives every call the same random numbers. Only the generators that the first call has used
    are seeded again, since that costs as much as a small function does."""

    def __init__(self, generators: Sequence[Generator], seed: int) -> None:
        self._generators = generators
        self._seed = seed
        self._known = False

    def was_used(self) -> bool:
        return self._known and bool(self._generators)

    def call(self, f: Callable[..., Any], *args: Any) -> Any:
        for generator in self._generators:
            generator.seed(self._seed)
        if self._known:
            return f(*args)
        before = [generator.position() for generator in self._generators]
        result = f(*args)
        self._generators = [g for g, at in zip(self._generators, before) if g.position() != at]
        self._known = True
        return result


_quiet_threads = threading.local()


def is_quiet() -> bool:
    """Whether this thread is in the middle of a check."""
    return getattr(_quiet_threads, "depth", 0) > 0


class _InQuietThreads(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return is_quiet()


class _Quieted(Warning, metaclass=_InQuietThreads):
    """Stands for every warning of a thread that is inside `quiet`, and for no other."""


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Awkward inputs draw warnings, which a test suite may have turned into exceptions.

    warnings.catch_warnings would silence other threads too, and undo their changes.
    """
    entry = ("ignore", None, _Quieted, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, entry)
    _quiet_threads.depth = getattr(_quiet_threads, "depth", 0) + 1
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _quiet_threads.depth -= 1
        # Another thread may have put a copy in place of the list meanwhile.
        lists: list[Any] = [filters, warnings.filters]
        for holder in {id(each): each for each in lists}.values():
            with contextlib.suppress(ValueError):
                holder.remove(entry)
