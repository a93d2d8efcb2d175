"""Sees an overflow inside MLX's ops.

MLX shows no intermediate results, and computes on a thread that runs no Python. A signal handler is
the one place from which the processor's flags in that thread can be read.
"""

from __future__ import annotations

import ctypes
import os
import queue
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mlx.core as mx

# From Linux's interface on x86-64.
_SA_SIGINFO, _SA_RESTART = 4, 0x10000000
_FPREGS_IN_CONTEXT, _MXCSR_IN_FPREGS, _OVERFLOW_IN_MXCSR = 224, 24, 8
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)

_TASKS = Path("/proc/self/task")
_flags: queue.SimpleQueue[bool] = queue.SimpleQueue()
_one_at_a_time = threading.Lock()
_own = threading.local()  # A stream belongs to the thread that has made it.


class _Action(ctypes.Structure):
    _fields_ = (
        ("handler", _Handler),
        ("mask", ctypes.c_ulong * 16),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


def _report_and_clear(number: int, info: int, context: int) -> None:
    registers = ctypes.c_uint64.from_address(context + _FPREGS_IN_CONTEXT).value
    status = ctypes.c_uint32.from_address(registers + _MXCSR_IN_FPREGS)
    overflowed = status.value & _OVERFLOW_IN_MXCSR != 0
    status.value &= ~_OVERFLOW_IN_MXCSR
    _flags.put(overflowed)


_ACTION = _Action(_Handler(_report_and_clear), flags=_SA_SIGINFO | _SA_RESTART)


def _take_flag(stream: Any, task: Path) -> bool:
    mx.synchronize(stream)
    # The handler allocates, so the thread must not be interrupted inside malloc.
    while (task / "stat").read_text().rpartition(") ")[2][0] != "S":
        os.sched_yield()
    libc, previous = ctypes.CDLL(None), _Action()
    libc.sigaction(signal.SIGURG, ctypes.byref(_ACTION), ctypes.byref(previous))
    try:
        libc.tgkill(os.getpid(), int(task.name), signal.SIGURG)
        return _flags.get()
    finally:
        libc.sigaction(signal.SIGURG, ctypes.byref(previous), None)


def _stream_and_task() -> tuple[Any, Path] | None:
    """A stream on the CPU, and the thread that it computes on. None if that cannot be told."""
    if not hasattr(_own, "stream"):
        before = set(_TASKS.iterdir())
        stream = mx.new_stream(mx.cpu)
        mx.eval(mx.exp(mx.array(0.0), stream=stream))
        started = set(_TASKS.iterdir()) - before
        _own.stream = (stream, started.pop()) if len(started) == 1 else None
    found: tuple[Any, Path] | None = _own.stream
    return found


def watch(call: Callable[[], Any]) -> tuple[Any, bool]:
    """What the call gives, and whether an op has overflowed."""
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])  # A new thread inherits these.
    if os.uname().machine != "x86_64" or mx.default_device() != mx.cpu or signal.SIGURG in blocked:
        return call(), False
    with _one_at_a_time:
        if (found := _stream_and_task()) is None:
            return call(), False
        _take_flag(*found)
        with mx.stream(found[0]):
            results = call()
            mx.eval(results)
        return results, _take_flag(*found)
