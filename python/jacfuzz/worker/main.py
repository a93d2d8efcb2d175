"""A worker: runs cases on a framework's own ops for the program that started it."""

from __future__ import annotations

import functools
import importlib
import os
import re
import warnings
from typing import Any, BinaryIO

_DEFAULTS = {
    # Tensors are tiny, and a campaign runs one worker on each core.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "JAX_ENABLE_X64": "1",
}
# The requests that say which child they are for. The others follow the last "bind".
_ADDRESSED = re.compile(rb'{"request":"(bind|restart)","draft":(true|false)')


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
    try:
        compiler = Compiler(framework, dialect, package["functions"], package["of_a_user"])
    except TableError as error:
        os.write(descriptor, line({"error": str(error)}))
        return
    kind = User if compiler.of_a_user else Owner
    owner = kind(compiler.program, functools.partial(standalone_script, compiler))
    server = Server(framework, owner)
    # This process runs no case, so the framework has started no thread that a fork would lose.
    child = faithful = Isolated(server)
    drafting = Isolated(server)
    with open(descriptor, "wb", closefd=False) as replies:
        replies.write(line({**hello(framework, compiler.ops()), "drafts": True}))
        replies.flush()
        for text in requests:
            if addressed := _ADDRESSED.match(text):
                named = drafting if addressed[2] == b"true" else faithful
                if addressed[1] == b"restart":
                    named.close()
                    continue
                child = named
            reply = child.relay(text)
            if reply is not None:
                replies.write(reply)
                replies.flush()
