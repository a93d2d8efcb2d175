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
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "JAX_ENABLE_X64": "1",
    # On the CPU each activation of mlx.nn would call a C++ compiler, which no derivative uses.
    "MLX_DISABLE_COMPILE": "1",
}
# Each worker would otherwise take a GPU's memory, if only by importing its framework.
_ON_THE_CPU = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
# The requests that say which child they are for. The others follow the last "bind".
_ADDRESSED = re.compile(rb'{"request":"(bind|restart)","draft":(true|false)')


def main(name: str, package: dict[str, Any], requests: BinaryIO, descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    for variable, value in _DEFAULTS.items():
        os.environ.setdefault(variable, value)
    device = os.environ.get("JACFUZZ_DEVICE") or None
    os.environ.update({} if device else _ON_THE_CPU)
    warnings.simplefilter("ignore")

    # Not before now, since NumPy reads those variables too. The program shows an ImportError.
    from ..frameworks import load
    from ..protocol.bound import Owner, User
    from ..protocol.isolate import Isolated, in_a_child
    from ..protocol.lines import line
    from ..protocol.server import Server, hello
    from .compiler import Compiler
    from .library import TableError
    from .script import standalone_script

    framework = load(name)
    dialect = importlib.import_module(f"..frameworks.{name}.ops", __package__).DIALECT
    of_a_user = package["of_a_user"]

    @functools.cache
    def compiler() -> Compiler:
        if device:
            try:
                framework.parts.process.place(device, [])
            except Exception as error:
                raise TableError(f"JACFUZZ_DEVICE: there is no device {device}: {error}") from None
        return Compiler(framework, dialect, package["functions"], of_a_user)

    def greeting() -> dict[str, Any]:
        try:
            return {**hello(framework, compiler().ops()), "drafts": True}
        except TableError as error:
            return {"error": str(error)}

    # A user's library or a device may start threads, so only the children touch them.
    first_line = in_a_child(framework, greeting) if of_a_user or device else greeting()
    if first_line is None:
        return
    owner = (User if of_a_user else Owner)(
        lambda case: compiler().program(case),
        lambda case, request: standalone_script(compiler(), case, request),
    )
    server = Server(framework, owner)
    # This process runs no case, so the framework has started no thread that a fork would lose.
    child = faithful = Isolated(server)
    unoptimised = Isolated(server)
    with open(descriptor, "wb", closefd=False) as replies:
        replies.write(line(first_line))
        replies.flush()
        for text in requests:
            if addressed := _ADDRESSED.match(text):
                named = unoptimised if addressed[2] == b"true" else faithful
                if addressed[1] == b"restart":
                    # Compiling every primitive again would take most of a campaign's time.
                    if of_a_user or not framework.parts.compilers.is_pure:
                        named.close()
                    continue
                if named is unoptimised and not unoptimised.cases:
                    framework.parts.process.before_a_campaign()
                child = named
            reply = child.relay(text)
            if reply is not None:
                replies.write(reply)
                replies.flush()
