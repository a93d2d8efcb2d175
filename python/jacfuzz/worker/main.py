"""A worker: runs cases on a framework's own ops for the program that started it."""

from __future__ import annotations

import functools
import importlib
import multiprocessing
import os
import re
import warnings
from collections.abc import Callable
from typing import Any, BinaryIO

_DEFAULTS = {
    # Tensors are tiny, and a campaign runs one worker on each core.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "JAX_ENABLE_X64": "1",
}
# The requests that say which child they are for. The others follow the last "bind".
_ADDRESSED = re.compile(rb'{"request":"(bind|restart)","draft":(true|false)')


def _succeeds_in_a_child(work: Callable[[], None]) -> bool:
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    return child.exitcode == 0


def main(name: str, package: dict[str, Any], requests: BinaryIO, descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    for variable, value in _DEFAULTS.items():
        os.environ.setdefault(variable, value)
    warnings.simplefilter("ignore")

    # Not before now, since NumPy reads those variables too. The program shows an ImportError.
    from ..frameworks import load
    from ..protocol.bound import Owner, User
    from ..protocol.isolate import Isolated
    from ..protocol.lines import line
    from ..protocol.server import Server, hello
    from .compiler import Compiler
    from .library import TableError
    from .script import standalone_script

    framework = load(name)
    dialect = importlib.import_module(f"..frameworks.{name}.ops", __package__).DIALECT
    of_a_user = package["of_a_user"]
    compiler = functools.cache(
        lambda: Compiler(framework, dialect, package["functions"], of_a_user)
    )

    def greet() -> None:
        try:
            greeting = {**hello(framework, compiler().ops()), "drafts": True}
        except TableError as error:
            greeting = {"error": str(error)}
        with open(descriptor, "wb", closefd=False) as replies:
            replies.write(line(greeting))

    # Importing a user's library may start threads, so only the children do it.
    if not of_a_user:
        greet()
    elif not _succeeds_in_a_child(greet):
        return
    owner = (User if of_a_user else Owner)(
        lambda case: compiler().program(case),
        lambda case, request: standalone_script(compiler(), case, request),
    )
    server = Server(framework, owner)
    # This process runs no case, so the framework has started no thread that a fork would lose.
    child = faithful = Isolated(server)
    drafting = Isolated(server)
    with open(descriptor, "wb", closefd=False) as replies:
        for text in requests:
            if addressed := _ADDRESSED.match(text):
                named = drafting if addressed[2] == b"true" else faithful
                if addressed[1] == b"restart":
                    # Compiling every primitive again would take most of a campaign's time.
                    if of_a_user or not framework.is_pure:
                        named.close()
                    continue
                if named is drafting and not drafting.cases:
                    framework.before_a_campaign()
                child = named
            reply = child.relay(text)
            if reply is not None:
                replies.write(reply)
                replies.flush()
