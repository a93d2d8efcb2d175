"""The supervisor of forked children, which turns a crash or a hang into a verdict."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import gc
import multiprocessing
import os
import resource
import signal
import socket
from collections.abc import Callable
from typing import Any, NoReturn

from .._ambient import ONE_AT_A_TIME, quiet
from .._cases import Json
from ..frameworks.adapter import Framework
from . import bulk
from .lines import answer_line, line, parse
from .server import Server

_PR_SET_PDEATHSIG = 1
# Frameworks keep what they have traced or compiled, so a child that grows this much is replaced.
_MAX_GROWTH_BYTES = 2**30
_CASES_BETWEEN_WEIGHINGS = 64

Answer = Callable[[Json], "Json | None"]


class Child:
    """Answers lines of JSON. A request that takes more than `seconds`, unless 0, ends it.

    It is forked unless it `spawns`, which a GPU needs. `answer` is then pickled.
    """

    def __init__(
        self, framework: Framework, answer: Answer, seconds: int, spawns: bool = False
    ) -> None:
        process = framework.parts.process
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)
        self._spawned: Any = None
        # Another thread must not be halfway through a call. Python warns of the framework's idle
        # threads, which the child never uses.
        with theirs, ONE_AT_A_TIME, process.serving(), process.forking(), quiet():
            if spawns:
                context = multiprocessing.get_context("spawn")
                self._spawned = context.Process(target=_serve, args=(theirs, answer, seconds))
                self._spawned.start()
                self.pid: int = self._spawned.pid
            else:
                self.pid = _fork_without_handlers() if process.skips_fork_handlers else os.fork()
            if self.pid == 0:
                self._socket.close()
                process.after_a_fork()
                _serve(theirs, answer, seconds)
        self._replies = self._socket.makefile("rb")

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, requests: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` will show that it has died.
            self._socket.sendall(requests)

    def receive(self) -> bytes | None:
        """None if the child has died."""
        with contextlib.suppress(ConnectionError):
            if (reply := self._replies.readline()).endswith(b"\n"):
                return reply
        return None

    def ask(self, requests: bytes) -> bytes | None:
        self.send(requests)
        return self.receive()

    def close(self) -> int:
        """Ends the child, and gives its exit code."""
        os.kill(self.pid, signal.SIGKILL)
        self._replies.close()
        self._socket.close()
        if self._spawned:
            self._spawned.join()
            return int(self._spawned.exitcode)
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def _serve(channel: socket.socket, answer: Answer, seconds: int) -> NoReturn:
    try:
        channel.settimeout(None)
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        faulthandler.disable()
        gc.freeze()  # Collections would walk, and so copy, all that the framework has loaded.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        for text in channel.makefile("rb"):
            bulk.release_files()
            signal.alarm(seconds)
            reply = answer(parse(text))
            signal.alarm(0)
            if reply is not None:
                channel.sendall(answer_line(reply))
    finally:
        os._exit(1)


def in_a_child(framework: Framework, work: Callable[[], Json], seconds: int = 0) -> Json | None:
    """None if the child dies, hangs or raises."""
    with contextlib.closing(Child(framework, lambda _: work(), seconds)) as child:
        reply = child.ask(b"{}\n")
    return None if reply is None else parse(reply)


class Isolated:
    """A server in a child. A fresh child costs a fork, where an interpreter would cost imports."""

    def __init__(self, server: Server, timeout_seconds: int = 0) -> None:
        self.server = server
        self.timeout_seconds = timeout_seconds
        self.cases = 0
        self.child: Child | None = None
        self.binding = b""  # The last request to bind a case.
        self.child_is_bound = False

    def answer(self, request: Json) -> Json | None:
        if request["request"] == "bind":
            self.server.answer(request)  # The parent's copy tells what the case was.
        reply = self.relay(line(request))
        return None if reply is None else parse(reply)

    def relay(self, request: bytes) -> bytes | None:
        """As `answer`, for lines that start with their "request". It parses none."""
        if request.startswith(b'{"request":"bind"'):
            self.binding, self.child_is_bound = request, False
            self.cases += 1
            if self.cases % _CASES_BETWEEN_WEIGHINGS == 0 and self._has_grown():
                self.close()
            return None
        if self.child is None:
            self.child = Child(self.server.framework, self.server.answer, self.timeout_seconds)
        requests = request if self.child_is_bound else self.binding + request
        self.child_is_bound = True
        return self.child.ask(requests) or line(_death(self.close()))

    def _has_grown(self) -> bool:
        own = _resident_bytes(os.getpid())
        return self.child is not None and _resident_bytes(self.child.pid) > own + _MAX_GROWTH_BYTES

    def close(self) -> int:
        child, self.child, self.child_is_bound = self.child, None, False
        return child.close() if child else 0


def _death(code: int) -> Json:
    if code == -signal.SIGALRM:
        return {"status": "timed_out", "message": "the function did not return in time"}
    return {"status": "crashed", "message": death_of("the process", code)}


def death_of(process: str, code: int) -> str:
    if code < 0:
        return f"{process} was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"{process} exited with status {code}"


def _fork_without_handlers() -> int:
    """As os.fork, but skips the pthread_atfork handlers if libc can: glibc from 2.34 on."""
    native = ctypes.PyDLL(None, use_errno=True)
    if not hasattr(native, "_Fork"):
        return os.fork()
    native.PyOS_BeforeFork()
    pid: int = native._Fork()
    error = ctypes.get_errno()
    (native.PyOS_AfterFork_Child if pid == 0 else native.PyOS_AfterFork_Parent)()
    if pid < 0:
        raise OSError(error, os.strerror(error))
    return pid


def _resident_bytes(pid: int) -> int:
    with open(f"/proc/{pid}/statm") as sizes:
        return int(sizes.read().split()[1]) * resource.getpagesize()
