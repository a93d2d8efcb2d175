"""A user's function, as the op `call` of a case."""

from __future__ import annotations

import contextlib
import inspect
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import _ambient, _tree
from ._call_script import Call
from ._cases import DTYPE_NAMES, FLOATS, MODES, Json, case_dtype
from ._identity import identity_of, name_of
from .frameworks.adapter import Failure, Form, Framework, Tensor, Tensors, Unsupported
from .frameworks.source import Names
from .protocol import bulk, isolate, program
from .protocol.bound import BoundCase, Owner, Program, results_of
from .protocol.server import Server, hello

# A function may refuse f64, or only the first few inputs that it is given.
_TRIES_TO_LIFT = 4
# A function that has drawn no random number so far is watched for that in one case of so many.
_WATCHED_ONE_IN = 16


class UserFunction(Owner):
    """`template` holds the arguments of a check, in which each case replaces the tensors.

    Without one the function takes a case's inputs as they come, and its weights follow their dtype.
    """

    needs_values = True

    def __init__(
        self,
        f: Any,
        framework: Framework,
        template: Sequence[Any] | None = None,
        modes: Sequence[str] = MODES,
        reference: Any = None,
    ) -> None:
        if not callable(f):
            raise TypeError(f"expected a function, not a {type(f).__name__}")
        super().__init__(self._program, self._script)
        self.f = f
        self.framework = framework
        self.template = template
        self.modes = modes
        self.name = name_of(f)
        self.reference = None if reference is None else _Reference(reference, self)
        self.server = Server(framework, self, self.reference)
        self.constant: list[int] = []  # The latest case's results that are not differentiated.
        self._slots = [id(tensor) for _, _, tensor in self.inputs()]
        self._generators = [*_ambient.GENERATORS, *framework.generators]
        self._randomness = _ambient.SameRandomness((), 0)
        self._is_random = False
        self._cases = 0
        self._positions: tuple[int, ...] = ()  # Of the latest case's arguments among its inputs.
        # The narrowest dtype inside the function, if wide queries lift it.
        self._inner: str | None = None
        self._tries_to_lift = _TRIES_TO_LIFT
        self._has_pulled_back = self._probed_backward = False
        self._in_dtype: dict[str | None, Callable[..., Any]] = {}
        self._calls: dict[tuple[object, ...], Callable[..., Any]] = {}

    def run(self, job: Json, timeout_seconds: int | None = None) -> Json:
        """With a timeout, the function runs in a forked child."""
        child = isolate.Isolated(self.server, timeout_seconds) if timeout_seconds else None
        try:
            with self._set_up(), program.borrowed() as judge:
                return self._serve(judge, job, (child or self.server).answer)
        except RuntimeError as error:
            raise error from self.server.last_error
        finally:
            if child is not None:
                child.close()

    def survives(self, job: Json, seconds: int) -> bool:
        """Whether a forked child gets through a short form of the job in this time."""

        def rehearse() -> None:
            signal.alarm(seconds)
            self._serve(judge, {**job, "rehearsal": True}, self.server.answer)

        # A child that changed the number of threads would wait for those that the fork has lost.
        with self.framework.serving(), program.borrowed() as judge:
            pid = isolate.fork(self.framework, rehearse)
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
    def _set_up(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.framework.serving())
            stack.enter_context(_ambient.quiet())
            for generator in self._generators:
                stack.enter_context(generator.state.kept())
            stack.callback(self.framework.forget_drafts)
            stack.callback(bulk.release_files)
            yield

    def _serve(
        self, judge: program.Program, job: Json, answer: Callable[[Json], Json | None]
    ) -> Json:
        def serve(request: Json) -> Json | None:
            if request["request"] != "restart":
                with _ambient.ONE_AT_A_TIME:
                    return answer(request)
            if request["draft"]:
                self.framework.forget_drafts()
            return None

        greeting = {**hello(self.framework, [{"name": "call"}]), "drafts": self.framework.stages}
        greeting["reference"] = self.reference is not None
        greeting["job"] = {**job, "function": self.name, "identity": identity_of(self.f)}
        return judge.run(greeting, serve)

    def prepare(self, case: BoundCase) -> Json:
        self._is_random = self._is_random or self._randomness.was_used()
        left_out = {}
        self.constant = []
        if case.float_results > 1:
            case.constant = self.constant = self._constant_results(case)
            why = "the function marks it as not differentiable"
            left_out = {f"result {k}": why for k in case.constant}
        # A backward pass that crashes must do so in reverse mode, so its casts are sought later.
        if self._has_pulled_back and not self._probed_backward:
            self._probed_backward, self._tries_to_lift = True, _TRIES_TO_LIFT
        if self._tries_to_lift:
            self._try_to_lift(case)
        inner = case_dtype(self._inner or "float64")
        return {"constant": case.constant, "inner": inner, "left_out": left_out}

    def admit(self, case: BoundCase, form: Form, wide: bool) -> Form:
        if len(self.modes) == 1 and not set(form.modes).issubset(self.modes):
            raise Unsupported("it is not among the modes that were asked for")
        self._has_pulled_back = self._has_pulled_back or "reverse" in form.modes
        return Form(*form[:4], lifted=wide and self._inner is not None, users=True)

    def declines(self, framework: Framework, failure: Failure) -> bool:
        transformed = bool(failure.form.modes) or failure.form.mapped
        return transformed and framework.lacks(failure)

    def draft(self, framework: Framework) -> None:
        """The process is the user's, so nothing is set up for drafts."""

    def is_input(self, value: Any) -> bool:
        """Whether a case can hold this argument. All others are passed on as they are."""
        framework = self.framework
        if not framework.is_tensor(value) or framework.layout(value) is None:
            return False
        dtype = framework.dtype(value)
        if dtype == "int64":
            return bool(np.all(np.abs(framework.numbers(value)) < 2.0**53))
        return dtype in DTYPE_NAMES.values()

    def inputs(self) -> list[tuple[int, str, Any]]:
        """The template's tensors, each with the position of its argument and a name."""
        names, parameters = Names(["out", "f", "jacfuzz", self.name]), _parameter_names(self.f)
        found = []
        for (position, *keys), tensor in _tree.leaves(list(self.template or ()), self.is_input):
            stem = parameters[position] if position < len(parameters) else f"x{position}"
            found.append((position, names.fresh("_".join([stem, *map(str, keys)])), tensor))
        return found

    def _constant_results(self, case: BoundCase) -> list[int]:
        def run(change: Callable[[Tensor], Tensor]) -> Tensors:
            floats = [tensor["dtype"] in FLOATS for tensor in case.inputs]
            args = [change(x) if varies else x for x, varies in zip(case.arguments(), floats)]
            return results_of(self.framework, case.program(False)(*args))

        try:
            return self.framework.constant_results(run)
        except Exception:
            return []  # Reverse mode will show whose fault that is.

    def _try_to_lift(self, case: BoundCase) -> None:
        self._tries_to_lift -= 1
        with contextlib.suppress(Exception), self.framework.precision(True):
            f = self._call("float64", False, self._positions)
            self._inner = self.framework.narrowest_inside(
                lambda args: results_of(self.framework, f(*args)),
                case.arguments(wide=True),
                backward=self._probed_backward,
            )
            self._tries_to_lift = 0

    def _own_dtype(self, case: Json) -> str | None:
        """That of the weights. None leaves them as they are."""
        floats = {tensor["dtype"] for tensor in case["inputs"]}.intersection(FLOATS)
        return DTYPE_NAMES[max(floats, key=FLOATS.index)] if self.template is None else None

    def _program(self, case: Json) -> Program:
        self._cases += 1
        # The cases of a check all have one point.
        watched = self._is_random or self._cases <= (1 if self.template else 2 * _WATCHED_ONE_IN)
        generators = self._generators if watched or self._cases % _WATCHED_ONE_IN == 0 else ()
        self._randomness = _ambient.SameRandomness(generators, case.get("probe_seed", 0))
        names = [tensor["name"] for tensor in case["inputs"]]
        positions = self._positions = tuple(
            names.index(name) for name in case["program"][0]["args"]
        )
        narrow = self._own_dtype(case)

        def call_for(wide: bool) -> Callable[..., Any]:
            # One function serves all cases, so that a framework finds it in its caches.
            key = ("float64" if wide else narrow, wide and self._inner is not None, positions)
            if key not in self._calls:
                self._calls[key] = self._call(*key)
            return self._calls[key]

        return call_for

    def _call(
        self, dtype: str | None, lifted: bool, positions: Sequence[int]
    ) -> Callable[..., Any]:
        if dtype not in self._in_dtype:
            self._in_dtype[dtype] = self.framework.in_dtype(self.f, dtype)
        f, template = self._in_dtype[dtype], self.template
        flat = [id(argument) for argument in template or ()] == self._slots

        def call(*inputs: Tensor) -> Any:
            args: Any = [inputs[i] for i in positions]
            if template is not None and not flat:
                args = _tree.replace(template, lambda x: id(x) in self._slots, iter(args))
            return f(*args)

        run = self.framework.lifted(call) if lifted else call
        return lambda *inputs: self._randomness.call(run, *inputs)

    def _script(self, case: Json, request: Json) -> str:
        call = Call(self.f, self.framework, self.modes, self.reference and self.reference.f)
        if self.template is None:
            return call.script(case, request.get("stored"), tuple)
        template = self.template
        return call.script(
            case, None, lambda args: _tree.replace(template, self.is_input, iter(args))
        )


class _Reference(UserFunction):
    """A plain implementation of a function. Its cases are all in f64, and so are its weights."""

    def __init__(self, f: Any, of: UserFunction) -> None:
        if not callable(f):
            raise TypeError(f"reference must be a function, not a {type(f).__name__}")
        super().__init__(f, of.framework, of.template)
        self._of = of

    def is_wide(self, framework: Framework, request: Json) -> bool:
        return not ("noise" in request and framework.lifts_with_noise)

    def _own_dtype(self, case: Json) -> str | None:
        return "float64"

    def _constant_results(self, case: BoundCase) -> list[int]:
        return self._of.constant


def _parameter_names(f: Any) -> list[str]:
    try:
        parameters = inspect.signature(getattr(f, "forward", f)).parameters.values()
    except (TypeError, ValueError):
        return []
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return [p.name for p in parameters if p.kind in positional and p.name != "ctx"]
