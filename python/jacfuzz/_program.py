"""Starts the jacfuzz program and answers it until its job is done."""

from __future__ import annotations

import json
import os
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path

from ._wire import Json, line


def find_program() -> Path:
    package = Path(__file__).resolve().parent
    named = os.environ.get("JACFUZZ_BIN")
    places = [Path(named)] if named else [package / "bin/jacfuzz", package / "../../build/jacfuzz"]
    for place in places:
        if place.is_file():
            return place.resolve()
    raise FileNotFoundError(
        f"the jacfuzz program is not at {places[0]}; "
        "install the package with pip, or run scripts/build in the checkout"
    )


def lend(hello: Json, answer: Callable[[Json], Json | None]) -> Json:
    """The outcome of the job that `hello` names. Raises ValueError if the job is at fault, and
    RuntimeError if jacfuzz is."""
    ours, theirs = socket.socketpair()
    with ours, ours.makefile("rb") as requests:
        ours.settimeout(None)
        with theirs:
            theirs.setblocking(True)
            # In a session of its own, the program leaves Ctrl-C to this process.
            program = subprocess.Popen(
                [find_program(), "lend"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                start_new_session=True,
            )
        try:
            ours.sendall(line(hello))
            for text in requests:
                request: Json = json.loads(text)
                if request["request"] == "done":
                    if "error" in request:
                        raise (RuntimeError if request.get("internal") else ValueError)(
                            request["error"]
                        )
                    return request
                reply = answer(request)
                if reply is not None:
                    ours.sendall(line(reply))
            raise RuntimeError(f"the jacfuzz program ended early, with status {program.wait()}")
        finally:
            program.kill()
            program.wait()
