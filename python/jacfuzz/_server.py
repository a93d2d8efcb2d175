"""Answers the program's requests, in either role of the pipe protocol."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ._evaluate import BoundCase, Program
from ._framework import Framework, Unsupported
from ._query import Raised
from ._wire import FLOATS, PROTOCOL, Json

_MAX_MESSAGE = 600
_MIXED_DTYPES = re.compile(r"float64|[Dd]ouble")
# TensorFlow puts a report of the stack before what is raised inside a trace or a graph.
_WRAPPED = re.compile(
    r"\Ain user code:.*\n\n +(?=\w+(Error|Exception)\b)|"
    r"Detected at node [^\n]*\(most recent call last\):(\n([ <][^\n]*)?)*",
    re.DOTALL,
)


def hello(framework: Framework, ops: list[Json]) -> Json:
    return {
        "protocol": PROTOCOL,
        "framework": framework.name,
        "version": framework.version,
        "layouts": framework.layouts,
        "vmap": framework.has_vmap,
        "compiles": bool(framework.compiler),
        "traces_each_shape": framework.traces_each_shape,
        "integer_dtype": framework.integer_dtype,
        "ops": ops,
    }


def describe(error: BaseException) -> str:
    text = " ".join(_WRAPPED.sub("", str(error)).split())
    if not isinstance(error, Unsupported):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    return text[:_MAX_MESSAGE].encode(errors="replace").decode()


class Server:
    def __init__(
        self,
        framework: Framework,
        program: Callable[[Json], Program],
        script: Callable[[Json, Json], str] = lambda case, request: "",
        widen: Callable[[], bool] = lambda: False,
    ) -> None:
        """`widen` is called when the function refuses f64. If it returns True, that is retried."""
        self.widen = widen
        self.framework = framework
        self.program = program
        self.script = script
        self.case: Json = {}
        self.draft = False
        self.bound: BoundCase | None = None
        self.last_error: BaseException | None = None

    def answer(self, request: Json) -> Json | None:
        """None for a request that takes no answer."""
        if request["request"] == "bind":
            self.case, self.bound = request["case"], None
            if request.get("draft") and not self.draft:
                self.framework.hurry()
            self.draft = request.get("draft", False)
            return None
        try:
            return {"status": "ok", **self._run(request)}
        except Raised as raised:
            error: Any = raised.__cause__
            if request.get("wide") and _MIXED_DTYPES.search(str(error)) and self._is_narrow():
                if self.widen():
                    self.bound = None
                    return self.answer(request)
                return {"status": "unsupported", "message": f"in f64: {describe(error)}"}
            self.last_error = error
            declined = self.framework.declines(error, transformed=bool(request.get("levels")))
            return {"status": "unsupported" if declined else "raised", "message": describe(error)}
        except Unsupported as error:
            return {"status": "unsupported", "message": describe(error)}
        except Exception as error:
            return {"status": "unsupported", "message": f"jacfuzz failed: {describe(error)}"}

    def _is_narrow(self) -> bool:
        return any(tensor["dtype"] in FLOATS[:3] for tensor in self.case["inputs"])

    def _run(self, request: Json) -> Json:
        if request["request"] == "script":
            return {"script": self.script(self.case, request)}
        if self.bound is None:
            self.bound = BoundCase(self.framework, self.case, self.program(self.case), self.draft)
        if request["request"] == "values":
            return self.bound.values()
        if request["request"] == "evaluate":
            return self.bound.evaluate(request)
        raise Unsupported(f"unknown request {request['request']!r}")
