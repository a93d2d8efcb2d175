"""Interrupts a function that does not return, in the process that is checking it."""

from __future__ import annotations

import contextlib
import ctypes
import re
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from typing import Any

HANG_SECONDS = 60
_TICK = 0.25
_SIGNAL = signal.SIGRTMAX - 3  # No test runner uses it.
# Modules in which a thread may stay for so many times as long: compilers, and debuggers.
_PATIENCE = {
    r"compil|_inductor|_dynamo\.convert_frame|cpp_extension": 20,
    r"^_?(p|b)db|pydevd": 1e9,
}

_current = threading.local()


class Hung(BaseException):
    """No Exception, which the function itself might catch."""


def note_progress() -> None:
    """A call has returned, and another one starts."""
    if watchdog := getattr(_current, "watchdog", None):
        watchdog.longest, watchdog.ticks = max(watchdog.longest, watchdog.ticks), 0


def _raise(*_: Any) -> None:
    if getattr(_current, "watchdog", None):
        raise Hung


class Watchdog:
    """Counts ticks and not the time, so that a suspended process is not taken for a hung one."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.ticks = self.longest = 0
        self._guards = False
        self._thread = threading.get_ident()
        self._in_main = threading.current_thread() is threading.main_thread()

    @contextlib.contextmanager
    def running(self) -> Iterator[Watchdog]:
        done = threading.Event()
        thread = threading.Thread(target=self._watch, args=(done,), daemon=True)
        with contextlib.ExitStack() as stack:
            if self._in_main:
                stack.callback(signal.signal, _SIGNAL, signal.signal(_SIGNAL, _raise))
            thread.start()
            stack.callback(thread.join)
            stack.callback(done.set)
            yield self

    def guard(self, call: Any, *args: Any) -> Any:
        """Raises Hung if the call makes no progress."""
        self.ticks, self._guards, _current.watchdog = 0, True, self
        try:
            return call(*args)
        finally:
            note_progress()
            self._guards, _current.watchdog = False, None

    def _watch(self, done: threading.Event) -> None:
        while not done.wait(_TICK):
            self.ticks += self._guards
            limit = max(self.seconds / _TICK, 10 * self.longest)
            if not self._guards or self.ticks < limit or self.ticks < limit * self._patience():
                continue
            if self._in_main:
                signal.pthread_kill(self._thread, _SIGNAL)  # This also ends a wait or a sleep.
            else:
                thread, error = ctypes.c_ulong(self._thread), ctypes.py_object(Hung)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)
            self.ticks = 0
            if not done.wait(5) and self._guards:
                print("jacfuzz: the function hangs in native code; see isolate=", file=sys.stderr)

    def _patience(self) -> float:
        stack = traceback.walk_stack(sys._current_frames()[self._thread])
        names = {str(frame.f_globals.get("__name__")) for frame, _ in stack}
        modules = [name for name in names if not name.startswith("jacfuzz")]
        found = (n for words, n in _PATIENCE.items() for x in modules if re.search(words, x))
        return max(found, default=1)
