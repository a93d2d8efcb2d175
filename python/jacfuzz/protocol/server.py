"""Answers the program's requests, in either role of the pipe protocol."""

from __future__ import annotations

import re

from .._cases import Json
from ..frameworks.adapter import Framework, Unsupported
from . import answers
from .answers import Refused
from .bound import BoundCase, Owner
from .query import Died, OutOfTime, Raised

PROTOCOL = 1
_MAX_MESSAGE = 600
# TensorFlow puts a report of the stack before what is raised inside a trace or a graph.
_WRAPPED = re.compile(
    r"\Ain user code:.*\n\n +(?=\w+(Error|Exception)\b)|"
    r"Detected at node [^\n]*\(most recent call last\):(\n([ <][^\n]*)?)*",
    re.DOTALL,
)


def hello(framework: Framework, ops: list[Json]) -> Json:
    algebra, compilers = framework.parts.algebra, framework.parts.compilers
    return {
        "protocol": PROTOCOL,
        "framework": framework.name,
        "version": framework.version,
        "layouts": framework.parts.memory.has_layouts,
        "vmap": algebra.vmap is not None,
        "compiles": {name: backend.seconds for name, backend in compilers.backends.items()},
        "traces_each_shape": compilers.traces_each_shape,
        "integer_dtype": algebra.integer_dtype,
        "rules": framework.parts.rules,
        "compact": True,
        "ops": ops,
    }


class Described(Exception):
    """Its text tells of an exception in another process."""


def describe(error: BaseException) -> str:
    # What an extension module leaves unhandled comes wrapped in words that tell nothing.
    while isinstance(error, SystemError) and error.__context__:
        error = error.__context__
    text = " ".join(_WRAPPED.sub("", str(error)).split())
    if not isinstance(error, (Unsupported, Described)):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    return text[:_MAX_MESSAGE].encode(errors="replace").decode()


class Server:
    def __init__(self, framework: Framework, owner: Owner, reference: Owner | None = None) -> None:
        self.framework = framework
        self.owner = owner
        self._owners = owner, reference or owner
        self.case: Json = {}
        self.unoptimised = False
        self.bound: BoundCase | None = None
        self.last_error: BaseException | None = None

    def answer(self, request: Json) -> Json | None:
        """None for a request that takes no answer."""
        if request["request"] == "bind":
            self.owner = self._owners[request.get("reference", False)]
            self.case, self.bound = request["case"], None
            if request.get("draft") and not self.unoptimised:
                self.owner.stop_optimising(self.framework)
            self.unoptimised = request.get("draft", False)
            return None
        try:
            return {"status": "ok", **self._run(request)}
        except (Raised, Refused) as raised:
            error = raised.__cause__ or raised
            if not request.get("wide"):
                self.last_error = error
            status = "raised" if isinstance(raised, Raised) else "unsupported"
            return {"status": status, "message": describe(error)}
        except Unsupported as error:
            return {"status": "unsupported", "message": describe(error)}
        except Died as death:
            return dict(zip(("status", "message"), death.args))
        except OutOfTime:
            return {"status": "out_of_time"}
        except Exception as error:
            self.last_error = error
            return {"status": "failed", "message": describe(error)}

    def _run(self, request: Json) -> Json:
        if request["request"] == "script":
            return {"script": self.owner.script(self.case, request)}
        if self.bound is None:
            self.bound = BoundCase(self.framework, self.case, self.owner, self.unoptimised)
        if request["request"] == "values":
            return answers.values(self.bound)
        if request["request"] == "evaluate":
            return answers.evaluate(self.bound, request)
        raise Unsupported(f"unknown request {request['request']!r}")
