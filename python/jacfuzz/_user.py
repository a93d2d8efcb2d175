"""A user's function, as the op `call` of a case."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _ambient
from ._arguments import Arguments, dtype_of
from ._call_script import Call
from ._cases import DTYPE_NAMES, FLOATS, MODES, Json, case_dtype
from ._identity import name_of
from ._weights import ChosenWeights
from .frameworks.adapter import Form, Framework, Tensor, Tensors, Unsupported
from .frameworks.module import Module
from .protocol.bound import BoundCase, Plain, Program, User, results_of
from .protocol.server import Server

# A function may refuse f64, or only the first few inputs that it is given.
_TRIES_TO_LIFT = 4
# A function that has drawn no random number so far is watched for that in one case of so many.
_WATCHED_ONE_IN = 16
# Where drafts are compiled, a few small ones are also held against the eager function.
_EAGER_DRAFTS = 3
_MOST_EAGER_ELEMENTS = 2000


class Options(NamedTuple):
    modes: Sequence[str] = MODES
    reference: Any = None
    surrogate: Any = None
    weights: bool = True


class _Layout(NamedTuple):
    """Where the arguments and the weights stand among a case's inputs."""

    arguments: tuple[int, ...] = ()
    weights: tuple[tuple[str, int], ...] = ()

    @staticmethod
    def of(case: Json) -> _Layout:
        names = [tensor["name"] for tensor in case["inputs"]]
        weights = {x["name"]: k for k, x in enumerate(case["inputs"]) if x.get("weight")}
        given = (name for name in case["program"][0]["args"] if name not in weights)
        return _Layout(tuple(map(names.index, given)), tuple(weights.items()))


class UserFunction(User):
    """Without a `template` the function takes a case's inputs as they come."""

    def __init__(
        self,
        f: Any,
        framework: Framework,
        template: Arguments | None,
        options: Options,
        name: str = "",
    ) -> None:
        for what, value in ("reference", options.reference), ("surrogate", options.surrogate):
            if value is not None and not callable(value):
                raise TypeError(f"{what} must be a function, not a {type(value).__name__}")
        if not callable(f):
            raise TypeError(f"expected a function, not a {type(f).__name__}")
        if options.reference is not None and options.surrogate is not None:
            raise ValueError("give a reference or a surrogate, and not both")
        super().__init__(self._program, self._script)
        self.f, self.framework, self.template, self.options = f, framework, template, options
        self.name = name or name_of(f)
        self.module = framework.module(f)
        self.compilation = framework.compilation(f)
        self.generators = [*_ambient.GENERATORS, *framework.generators]
        self.reference = None if options.reference is None else _Reference(options.reference, self)
        self.surrogate = None if options.surrogate is None else framework.module(options.surrogate)
        self.keeps_primal = self.surrogate is None
        self.server = Server(framework, self, self.reference)
        self.constant: list[int] = []  # The latest case's results that are not differentiated.
        self.choose_weights()
        self._randomness = _ambient.SameRandomness((), 0)
        self._is_random = False
        self.cases_to_watch = 2 * _WATCHED_ONE_IN
        self._cases = 0
        self._layout = _Layout()  # Of the latest case.
        # The narrowest dtype inside the function, if wide queries lift it.
        self._inner: str | None = None
        self._tries_to_lift = _TRIES_TO_LIFT
        self._has_pulled_back = self._probed_backward = False
        self._held: dict[str, str] | None = None
        self._runs_eagerly: bool | None = None
        self._eager_seeds: set[int] = set()
        self._calls: dict[tuple[object, ...], Callable[..., Any]] = {}

    def stand_ins(self) -> list[Module]:
        modules = self.reference.module if self.reference else None, self.surrogate
        return [module for module in modules if module is not None]

    def choose_weights(self) -> None:
        wanted = self.options.weights
        self.weights = ChosenWeights(self.framework, self.module, self.stand_ins(), wanted)

    def left_out(self) -> dict[str, str]:
        """The tensors that no case differentiates, and why."""
        return {**(self.template.left_out if self.template else {}), **self.weights.left_out}

    def prepare(self, case: BoundCase) -> Json:
        self._is_random = self._is_random or self._randomness.was_used()
        if self._held is None:
            self._held = self._held_weights(case)
        left_out = dict(self._held)
        self.constant = []
        if case.float_results > 1:
            case.constant = self.constant = self._constant_results(case)
            left_out.update(case.results_left_out())
        # A backward pass that crashes must do so in reverse mode, so its casts are sought later.
        if self._has_pulled_back and not self._probed_backward:
            self._probed_backward, self._tries_to_lift = True, _TRIES_TO_LIFT
        if self._tries_to_lift:
            self._try_to_lift(case)
        inner = case_dtype(self._inner or "float64")
        return {"constant": case.constant, "inner": inner, "left_out": left_out}

    def admit(self, case: BoundCase, form: Form, wide: bool) -> Form:
        modes = self.options.modes
        if len(modes) == 1 and not set(form.modes).issubset(modes):
            raise Unsupported("it is not among the modes that were asked for")
        if (
            self.surrogate
            and "forward" in form.modes
            and not self.framework.forward_heeds_custom_rules
        ):
            raise Unsupported("it passes over a custom gradient, and so cannot follow a surrogate")
        if form.modes and self.framework.met_a_reentrant_checkpoint and self._layout.weights:
            if any(case.inputs[k]["dtype"] in FLOATS for k in case.constants()):
                raise Unsupported("a reentrant checkpoint needs its inputs to require gradients")
        self._has_pulled_back = self._has_pulled_back or "reverse" in form.modes
        return Form(*form[:4], lifted=wide and self._inner is not None, users=True)

    def draft(self, framework: Framework) -> None:
        """The process is the user's, so nothing is set up for drafts."""

    def plain(self, case: Json, draft: bool) -> Plain | None:
        if self.surrogate is not None:
            return Plain(self._calls_for(case, self.surrogate, eager=False), can_be_staged=True)
        if not self.compilation.may_compile or self._runs_eagerly is False:
            return None
        if self.framework.stages:
            seed = case.get("probe_seed", 0)
            if len(self._eager_seeds) < _EAGER_DRAFTS:
                self._eager_seeds.add(seed)
            longest = max(max(tensor["shape"], default=1) for tensor in case["inputs"])
            if (draft and seed not in self._eager_seeds) or longest > _MOST_EAGER_ELEMENTS:
                return None
        return Plain(self._calls_for(case, self.module, eager=True), can_be_staged=False)

    def arguments_of(self, case: Json, inputs: Tensors) -> tuple[Any, Any, dict[str, Tensor]]:
        """The arguments, keyword arguments and weights that a case's tensors make."""
        return self._unpacked(self.module, _Layout.of(case), inputs)

    def own_dtype(self, case: Json) -> str | None:
        """That of what a module owns. None leaves it as it is."""
        floats = [tensor for tensor in case["inputs"] if tensor["dtype"] in FLOATS]
        if weights := {x["name"]: x["dtype"] for x in floats if x.get("weight")}:
            dtypes, as_given = set(weights.values()), weights.items() <= self.weights.dtypes.items()
        else:
            dtypes = {tensor["dtype"] for tensor in floats}
            slots = self.template.slots if self.template else ()
            as_given = dtypes <= {dtype_of(self.framework, slot.tensor) for slot in slots}
        return None if as_given else DTYPE_NAMES[max(dtypes, key=FLOATS.index)]

    def _held_weights(self, case: BoundCase) -> dict[str, str]:
        try:
            count = self.framework.count_held_weights(case.try_out, len(self._layout.weights))
        except Exception:
            return {}
        why = f"the function holds {count} more; to check a module's, pass the module itself"
        return {"weights": why} if count and not self.weights.left_out else {}

    def _constant_results(self, case: BoundCase) -> list[int]:
        with self.compilation.eagerly() if self._runs_eagerly else contextlib.nullcontext():
            return case.marked_as_constant()

    def _try_to_lift(self, case: BoundCase) -> None:
        self._tries_to_lift -= 1
        with contextlib.suppress(Exception), self.framework.precision(True):
            f = self._call(self.module, "float64", False, self._layout, False)
            self._inner = self.framework.narrowest_inside(
                lambda args: results_of(self.framework, f(*case.in_roles(args))),
                case.arguments(wide=True),
                backward=self._probed_backward,
            )
            self._tries_to_lift = 0

    def _program(self, case: Json) -> Program:
        self._cases += 1
        watched = self._is_random or self._cases <= self.cases_to_watch
        generators = self.generators if watched or self._cases % _WATCHED_ONE_IN == 0 else ()
        self._randomness = _ambient.SameRandomness(generators, case.get("probe_seed", 0))
        self._layout = _Layout.of(case)
        return self._calls_for(case, self.module, eager=False)

    def _calls_for(self, case: Json, module: Module, eager: bool) -> Program:
        narrow, layout = self.own_dtype(case), self._layout

        def call_for(wide: bool) -> Callable[..., Any]:
            # One function serves all cases, so that a framework finds it in its caches.
            lifted = wide and self._inner is not None
            key = (module, "float64" if wide else narrow, lifted, layout, eager)
            if key not in self._calls:
                self._calls[key] = self._call(*key)
            return self._calls[key]

        return call_for

    def _unpacked(
        self, module: Module, layout: _Layout, inputs: Sequence[Tensor]
    ) -> tuple[Any, Any, dict[str, Tensor]]:
        given = [inputs[k] for k in layout.arguments]
        args, kwargs = self.template.with_tensors(given) if self.template else (given, {})
        if not layout.weights:
            return args, kwargs, {}
        names = self.weights.names_in(module, [name for name, _ in layout.weights])
        return args, kwargs, {name: inputs[k] for name, (_, k) in zip(names, layout.weights)}

    def _call(
        self, module: Module, dtype: str | None, lifted: bool, layout: _Layout, eager: bool
    ) -> Callable[..., Any]:
        def call(*inputs: Tensor) -> Any:
            args, kwargs, weights = self._unpacked(module, layout, inputs)
            return module.bound(dtype, weights)(*args, **kwargs)

        run = self.framework.lifted(call) if lifted else call

        def seeded(*inputs: Tensor) -> Any:
            return self._randomness.call(run, *inputs)

        def as_given(*inputs: Tensor) -> Any:
            if not self.compilation.may_compile:
                return seeded(*inputs)
            if eager and self._runs_eagerly is not False:
                return self._call_eagerly(seeded, inputs)
            return self.compilation.call(seeded, *inputs)

        return as_given

    def _call_eagerly(self, f: Callable[..., Any], inputs: Sequence[Tensor]) -> Any:
        """A function that only works compiled has no eager self. Nor has one that leaves the
        compiler a choice, such as that of random numbers."""
        try:
            result = self.compilation.call_eagerly(f, *inputs)
        except Exception:
            if self._runs_eagerly or not self.compilation.does_compile:
                raise
        else:
            differs = self.compilation.may_compile and (
                self._randomness.was_used()
                or (self._runs_eagerly is None and self.compilation.makes_own_choices(f, *inputs))
            )
            if not differs:
                self._runs_eagerly = self.compilation.may_compile
                return result
        result = self.compilation.call(f, *inputs)
        self._runs_eagerly = False
        return result

    def _script(self, case: Json, request: Json) -> str:
        own = {x.fields["name"]: x for x in self.weights.described()}
        call = Call(self.f, self.framework, self.options._asdict(), self.template, own)
        return call.script(case, request.get("stored"))


class _Reference(UserFunction):
    """A plain implementation of a function. Its cases are all in f64, and so are its weights."""

    def __init__(self, f: Any, of: UserFunction) -> None:
        self._of = of
        super().__init__(f, of.framework, of.template, Options())

    def choose_weights(self) -> None:
        """It is given those of the function."""

    def is_wide(self, framework: Framework, request: Json) -> bool:
        return not ("noise" in request and framework.lifts_with_noise)

    def own_dtype(self, case: Json) -> str | None:
        self.weights = self._of.weights
        return "float64"

    def plain(self, case: Json, draft: bool) -> Plain | None:
        return None

    def _unpacked(
        self, module: Module, layout: _Layout, inputs: Sequence[Tensor]
    ) -> tuple[Any, Any, dict[str, Tensor]]:
        """A tensor that is passed twice goes through an op, so that each use has noise of its own.
        Otherwise that would cancel where the uses do, though a kernel's rounding does not."""
        given = [
            inputs[k] * 1 if layout.arguments.count(k) > 1 else inputs[k] for k in layout.arguments
        ]
        after = tuple(range(len(inputs), len(inputs) + len(given)))
        return super()._unpacked(module, layout._replace(arguments=after), [*inputs, *given])

    def _held_weights(self, case: BoundCase) -> dict[str, str]:
        return {}

    def _constant_results(self, case: BoundCase) -> list[int]:
        return self._of.constant
