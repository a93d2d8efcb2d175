"""The jacfuzz program, which is kept alive between jobs."""

from __future__ import annotations

import atexit
import contextlib
import os
import socket
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from .._cases import Json
from .lines import line, parse


def find_program() -> Path:
    package = Path(__file__).resolve().parents[1]
    named = os.environ.get("JACFUZZ_BIN")
    places = [Path(named)] if named else [package / "bin/jacfuzz", package / "../../build/jacfuzz"]
    for place in places:
        if place.is_file():
            return place.resolve()
    raise FileNotFoundError(
        f"the jacfuzz program is not at {places[0]}; "
        "install the package with pip, or run scripts/build in the checkout"
    )


class Program:
    def __init__(self) -> None:
        self.origin = os.getpid(), os.environ.get("JACFUZZ_BIN")
        command = [str(find_program()), "lend", "--many-jobs"]
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)
        self._requests = self._socket.makefile("rb")
        with theirs:
            theirs.setblocking(True)
            # In a session of its own, the program leaves Ctrl-C to this process.
            self._process = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=theirs.fileno(), start_new_session=True
            )

    def run(self, hello: Json, answer: Callable[[Json], Json | None]) -> Json:
        """The outcome of the job that `hello` names. Raises ValueError if the job is at fault, and
        RuntimeError if jacfuzz is."""
        self._socket.sendall(line(hello))
        for text in self._requests:
            request = parse(text)
            if request["request"] == "done":
                if "error" in request:
                    raise (RuntimeError if request.get("internal") else ValueError)(
                        request["error"]
                    )
                return request
            reply = answer(request)
            if reply is not None:
                self._socket.sendall(line(reply))
        raise RuntimeError(f"the jacfuzz program ended early, with status {self._process.wait()}")

    def is_usable(self) -> bool:
        current = self.origin == (os.getpid(), os.environ.get("JACFUZZ_BIN"))
        return current and self._process.poll() is None

    def close(self) -> None:
        """A fork only lets go of its parent's program."""
        if self.origin[0] == os.getpid():
            self._process.kill()
        self._requests.close()
        self._socket.close()
        self._process.wait()


_idle: list[Program] = []


@contextlib.contextmanager
def borrowed() -> Iterator[Program]:
    """A program for one thread. An exception may leave it halfway through a job, and ends it."""
    program = None
    with contextlib.suppress(IndexError):
        program = _idle.pop()
    if program is not None and not program.is_usable():
        program.close()
        program = None
    program = program or Program()
    try:
        yield program
    except BaseException:
        program.close()
        raise
    if _idle:
        program.close()
    else:
        _idle.append(program)


@atexit.register
def _close_the_idle() -> None:
    while _idle:
        _idle.pop().close()
