"""Answers requests in a forked child, so that a crash or a hang becomes a verdict."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import gc
import os
import resource
import signal
import socket
from collections.abc import Callable
from typing import BinaryIO, NoReturn

from .._ambient import ONE_AT_A_TIME, quiet
from .._cases import Json
from ..frameworks.adapter import Framework
from .lines import line, parse
from .server import Server

# Not 0, so that a function which calls exit(0) is not taken for the end of the work.
FINISHED = 97
_LIBC = ctypes.CDLL(None)
_PR_SET_PDEATHSIG = 1
# Frameworks keep what they have traced or compiled, so a child that grows this much is replaced.
_MAX_GROWTH_BYTES = 2**30
_CASES_BETWEEN_WEIGHINGS = 64
_LONGEST_ERRAND_SECONDS = 60


class Isolated:
    """A fresh child costs a fork, where a fresh interpreter would import the framework again."""

    def __init__(self, server: Server, timeout_seconds: int = 0) -> None:
        self.server = server
        self.timeout_seconds = timeout_seconds  # 0 for none.
        self.cases = 0
        self.child: tuple[int, socket.socket, BinaryIO] | None = None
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
        _, channel, replies = self.child = self.child or self._fork()
        with contextlib.suppress(ConnectionError):
            channel.sendall(request if self.child_is_bound else self.binding + request)
            self.child_is_bound = True
            reply = replies.readline()
            if reply.endswith(b"\n"):
                return reply
        return line(self._death())

    def _has_grown(self) -> bool:
        own = _resident_bytes(os.getpid())
        return self.child is not None and _resident_bytes(self.child[0]) > own + _MAX_GROWTH_BYTES

    def _death(self) -> Json:
        code = self.close()
        if code == -signal.SIGALRM:
            return {"status": "timed_out", "message": "the function did not return in time"}
        cause = f"exited with status {code}"
        if code < 0:
            cause = f"was killed by signal {-code} ({signal.strsignal(-code)})"
        return {"status": "crashed", "message": f"the process {cause}"}

    def close(self) -> int:
        """Ends the child, if there is one, and gives its exit code."""
        if self.child is None:
            return 0
        (pid, channel, replies), self.child = self.child, None
        self.child_is_bound = False
        os.kill(pid, signal.SIGKILL)
        replies.close()
        channel.close()
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def _fork(self) -> tuple[int, socket.socket, BinaryIO]:
        ours, theirs = socket.socketpair()
        ours.settimeout(None)
        theirs.settimeout(None)

        def serve() -> None:
            ours.close()
            for text in theirs.makefile("rb"):
                signal.alarm(self.timeout_seconds)
                reply = self.server.answer(parse(text))
                signal.alarm(0)
                if reply is not None:
                    theirs.sendall(line(reply))

        with theirs:
            return fork(self.server.framework, serve), ours, ours.makefile("rb")


def text_from_a_child(framework: Framework, work: Callable[[], str]) -> str | None:
    """None if the child dies, hangs or raises."""
    read, write = os.pipe()

    def answer() -> None:
        signal.alarm(_LONGEST_ERRAND_SECONDS)
        with open(write, "w", encoding="utf-8") as pipe:
            pipe.write(work())

    with open(read, encoding="utf-8") as pipe:
        try:
            pid = fork(framework, answer)
        finally:
            os.close(write)
        try:
            text = pipe.read()
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    return text or None


def fork(framework: Framework, work: Callable[[], object]) -> int:
    """Starts a child, which exits with FINISHED if the work returns."""
    # Another thread must not be halfway through a call. Python warns of the framework's idle
    # threads, which the child never uses.
    with ONE_AT_A_TIME, framework.serving(), framework.forking(), quiet():
        pid = _fork_without_handlers() if framework.refuses_forks else os.fork()
        if pid == 0:
            _run_as_child(framework, work)
    return pid


def _run_as_child(framework: Framework, work: Callable[[], object]) -> NoReturn:
    try:
        _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        faulthandler.disable()
        gc.freeze()  # Collections would walk, and so copy, all that the framework has loaded.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        work()
        os._exit(FINISHED)
    finally:
        os._exit(1)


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
