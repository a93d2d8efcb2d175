"""Has the program do a job on a user's function."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterator

from . import _ambient
from ._cases import Json
from ._identity import identity_of, origin_of
from ._user import UserFunction
from ._watchdog import HANG_SECONDS, Hung, Watchdog
from .protocol import isolate, program
from .protocol.server import hello

_LEAST_HANG_SECONDS = 10
_QUIET_SECONDS = 3


def run(user: UserFunction, job: Json, isolated: bool = False) -> Json:
    """The outcome, in which each finding has its bound `case`."""
    seconds = round(
        min(max(2 * job.get("seconds", HANG_SECONDS), _LEAST_HANG_SECONDS), HANG_SECONDS)
    )
    job = {**job, "function": user.name, "progress": os.isatty(2)}
    job.update(isolated=isolated or user.survives_crashes)
    job.update(identity=identity_of(user.f), origin=origin_of(user.f))
    user.counts_work = job["kind"] == "fuzz"
    greeting = {**hello(user.framework, [{"name": "call"}]), "job": job}
    greeting.update(drafts=user.stages, reference=user.reference is not None)
    try:
        with set_up(user, seconds) as watchdog:
            child = isolate.Isolated(user.server, seconds) if isolated else None
            with contextlib.closing(_Caller(user, watchdog, child)) as caller:
                outcome = program.run(greeting, caller.serve)
    except RuntimeError as error:
        raise error from user.server.last_error
    for entry in outcome["reports"]:
        entry["case"] = caller.shown.get(entry["report"]["summary"])
        if user.template and (others := user.template.outside_a_case()):
            entry["report"]["other_arguments"] = others
    for holder in outcome, *(entry["report"] for entry in outcome["reports"]):
        if "checked" in holder:
            holder["checked"]["left_out"].update(user.left_out(isolated))
    return outcome


@contextlib.contextmanager
def set_up(user: UserFunction, hang_seconds: float = HANG_SECONDS) -> Iterator[Watchdog]:
    """For calls of the function, which leave the process and the function as they were."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(user.framework.parts.process.serving())
        stack.enter_context(_ambient.quiet())
        for generator in user.generators:
            stack.enter_context(generator.state.kept())
        for module in user.module, *user.stand_ins():
            stack.enter_context(module.kept())
        stack.callback(user.compilation.close)
        stack.callback(user.framework.parts.compilers.forget_unoptimised)
        yield stack.enter_context(Watchdog(hang_seconds).running())


class _Caller:
    """Answers the requests of one job."""

    def __init__(self, user: UserFunction, watchdog: Watchdog, child: isolate.Isolated | None):
        self._user, self._watchdog, self._child = user, watchdog, child
        self.shown: dict[str, Json] = {}  # The case of each finding, by its summary.
        self._is_lost = self._has_printed = False
        self._next_print = time.monotonic() + _QUIET_SECONDS

    def serve(self, request: Json) -> Json | None:
        kind, server = request["request"], self._user.server
        if kind == "progress":
            self._print_progress(request["runs"])
        if kind in ("progress", "restart"):
            return None
        if kind == "script":
            self.shown[request["comment"]] = server.case
        elif self._is_lost and kind != "bind":
            return {"status": "unsupported", "message": "an earlier call has hung or crashed"}
        with _ambient.ONE_AT_A_TIME:
            reply = self._child.answer(request) if self._child else self._answer_here(request)
        # Ranks that have deadlocked are started again.
        if (reply or {}).get("status") == "timed_out" and not self._user.survives_crashes:
            self._is_lost = True
        return reply

    def _answer_here(self, request: Json) -> Json | None:
        try:
            reply: Json | None = self._watchdog.guard(self._user.server.answer, request)
        except Hung:
            why = f"the call did not return within {self._watchdog.seconds} s"
            return {"status": "timed_out", "message": why}
        # A device reports its errors late, and then refuses everything.
        if reply and reply["status"] != "ok" and not self._is_lost:
            if error := self._user.framework.parts.process.failure():
                self._is_lost = True
                return {"status": "crashed", "message": str(error).partition("\n")[0]}
        return reply

    def _print_progress(self, runs: int) -> None:
        if time.monotonic() > self._next_print:
            self._next_print, self._has_printed = time.monotonic() + 0.5, True
            print(
                f"\rjacfuzz: {runs} cases of {self._user.name}", end="", file=sys.stderr, flush=True
            )

    def close(self) -> None:
        if self._child:
            self._child.close()
        if self._has_printed:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
