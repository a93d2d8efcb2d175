"""Has the program do a job on a user's function."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Callable, Iterator

from . import _ambient
from ._cases import Json
from ._identity import identity_of
from ._user import UserFunction
from .protocol import bulk, isolate, program
from .protocol.server import hello


def run(user: UserFunction, job: Json, timeout_seconds: int | None = None) -> Json:
    """The outcome, in which each finding has its bound `case`.

    With a timeout, the function runs in a forked child.
    """
    child = isolate.Isolated(user.server, timeout_seconds) if timeout_seconds else None
    try:
        with set_up(user), program.borrowed() as judge:
            return _serve(user, judge, job, (child or user.server).answer)
    except RuntimeError as error:
        raise error from user.server.last_error
    finally:
        if child is not None:
            child.close()


def survives(user: UserFunction, job: Json, seconds: int) -> bool:
    """Whether a forked child gets through a short form of the job in this time."""

    def rehearse() -> None:
        signal.alarm(seconds)
        _serve(user, judge, {**job, "rehearsal": True}, user.server.answer)

    with program.borrowed() as judge:
        pid = isolate.fork(user.framework, rehearse)
        try:
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        except KeyboardInterrupt:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            raise
        if code != isolate.FINISHED:
            judge.close()
    return code == isolate.FINISHED


@contextlib.contextmanager
def set_up(user: UserFunction) -> Iterator[None]:
    """For calls of the function, which leave the process and the function as they were."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(user.framework.serving())
        stack.enter_context(_ambient.quiet())
        for generator in user.generators:
            stack.enter_context(generator.state.kept())
        for module in user.module, *user.stand_ins():
            stack.enter_context(module.kept())
        stack.callback(user.compilation.close)
        stack.callback(user.framework.forget_drafts)
        stack.callback(bulk.release_files)
        yield


def _serve(
    user: UserFunction, judge: program.Program, job: Json, answer: Callable[[Json], Json | None]
) -> Json:
    shown = {}

    def serve(request: Json) -> Json | None:
        if request["request"] == "script":
            shown[request["comment"]] = user.server.case
        if request["request"] != "restart":
            with _ambient.ONE_AT_A_TIME:
                return answer(request)
        if request["draft"]:
            user.framework.forget_drafts()
        return None

    greeting = {**hello(user.framework, [{"name": "call"}]), "drafts": user.framework.stages}
    greeting["reference"] = user.reference is not None
    greeting["job"] = {**job, "function": user.name, "identity": identity_of(user.f)}
    outcome = judge.run(greeting, serve)
    for entry in outcome["reports"]:
        entry["case"] = shown.get(entry["report"]["summary"])
    for holder in outcome, *(entry["report"] for entry in outcome["reports"]):
        if "checked" in holder:
            holder["checked"]["left_out"].update(user.left_out())
    return outcome
