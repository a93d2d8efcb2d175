"""A user's function, as the op `call` of a case."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _ambient, _fold, _obligations, _tree
from ._arguments import Arguments, dtype_of
from ._call_script import Call
from ._cases import DTYPE_NAMES, FLOATS, MODES, Json, case_dtype
from ._choices import AUTOCAST, TRAINING, Choices
from ._identity import name_of
from ._watchdog import note_progress
from ._weights import ChosenWeights
from ._work import Shapes, Study, WorkCounter
from .frameworks.adapter import Form, Framework, Function, Tensor, Tensors, Unsupported
from .frameworks.compilation import Compilation
from .frameworks.module import Module
from .frameworks.work import Work
from .protocol.bound import BoundCase, Plain, Program, User, results_of
from .protocol.server import Server

# A function may refuse f64, or only the first few inputs that it is given.
_TRIES_TO_LIFT = 4
# A function that has drawn no random number so far is watched for that in one case of so many.
_WATCHED_ONE_IN = 16
# Where queries are compiled, a few small cases are also held against the eager function.
_EAGER_CASES = 3
_MOST_EAGER_ELEMENTS = 2000
_LONGEST_SMALL_AXIS = 32


class Options(NamedTuple):
    modes: Sequence[str] = MODES
    reference: Any = None
    surrogate: Any = None
    weights: bool = True
    ignore: Sequence[str] = ()
    device: object = None


class _Layout(NamedTuple):
    """Where the arguments and the weights stand among a case's inputs."""

    arguments: tuple[int, ...] = ()
    weights: tuple[tuple[str, int], ...] = ()
    folded: tuple[int, ...] = ()  # Among the arguments.
    attributes: tuple[tuple[str, Any], ...] = ()

    @staticmethod
    def of(case: Json) -> _Layout:
        names = [tensor["name"] for tensor in case["inputs"]]
        weights = {x["name"]: k for k, x in enumerate(case["inputs"]) if x.get("weight")}
        given = [name for name in case["program"][0]["args"] if name not in weights]
        folded = tuple(k for k, name in enumerate(given) if name.endswith(_fold.SUFFIX))
        attributes = tuple(case["program"][0].get("attrs", {}).items())
        return _Layout(tuple(map(names.index, given)), tuple(weights.items()), folded, attributes)


class UserFunction(User):
    """Without a `template` the function takes a case's inputs as they come. A `module`
    takes over the calls, with the function's own options and compilation."""

    survives_crashes = False

    def __init__(
        self,
        f: Any,
        framework: Framework,
        template: Arguments | None,
        options: Options,
        name: str = "",
        module: Module | None = None,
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
        inspection = framework.parts.inspection
        given = template and [template.args, template.kwargs]
        self.module = module or inspection.module(f, given)
        self.compilation = Compilation() if module else framework.parts.compilers.compilation(f)
        self.stages = framework.parts.compilers.staged is not None and not module
        self._place(given)
        self.reference = None if options.reference is None else _Reference(options.reference, self)
        self.surrogate = (
            None if options.surrogate is None else inspection.module(options.surrogate, given)
        )
        self.choices = Choices(self.module, template, self.stand_ins())
        self.keeps_primal = self.surrogate is None
        self.server = Server(framework, self, self.reference)
        self.constant: list[int] = []  # The latest case's results that are not differentiated.
        self.choose_weights()
        self._randomness = _ambient.SameRandomness((), 0)
        self._is_random = False
        self.cases_to_watch = 2 * _WATCHED_ONE_IN
        self._cases = 0
        self._layout = _Layout()  # Of the latest case.
        self._dtype: str | None = None
        # The least precise dtype inside the function, if wide queries lift it.
        self._inner: str | None = None
        self._tries_to_lift = _TRIES_TO_LIFT
        self._has_pulled_back = self._probed_backward = False
        self.counts_work = True  # Only a search has a budget.
        self._work = WorkCounter(framework)
        self._runs_eagerly: bool | None = None
        self._eager_seeds: set[int] = set()
        self._calls: dict[tuple[object, ...], Callable[..., Any]] = {}

    def _place(self, given: Any) -> None:
        """Chooses the device. An argument that is one of the weights varies as a weight."""
        for slot in self.template.slots if self.template else ():
            if self.template and id(slot.tensor) in self.module.given:
                self.template.hold(slot)
        process, own = self.framework.parts.process, [given, dict(self.module.weights())]
        tensors = [x for _, x in _tree.leaves(own, self.framework.is_tensor)]
        try:
            process.place(self.options.device, tensors)
        except Exception as error:
            raise ValueError(f"there is no device {self.options.device!r}: {error}") from None
        self.generators = [*_ambient.GENERATORS, *process.generators]

    def stand_ins(self) -> list[Module]:
        modules = self.reference.module if self.reference else None, self.surrogate
        return [module for module in modules if module is not None]

    def choose_weights(self) -> None:
        waived = self.module.weights().keys() - self.module.given.values()
        ignore = [*self.options.ignore, *(() if self.options.weights else waived)]
        self.weights = ChosenWeights(self.framework, self.module, self.stand_ins(), ignore)
        self._unreached: int | None = None

    def for_weights_beyond_the_reference(self) -> UserFunction | None:
        """The function without its reference, if that does not take its weights."""
        if not self.weights.unmatched or self.reference is None:
            return None
        options = self.options._replace(reference=None)
        return UserFunction(self.f, self.framework, self.template, options, self.name)

    def left_out(self, isolated: bool) -> dict[str, str]:
        """What is no obligation and is not checked, and why."""
        found = {**(self.template.left_out if self.template else {}), **self.weights.left_out}
        if isolated:
            found["several threads"] = "a forked child has only one"
        elif self.compilation.does_compile and self.compilation.calls == 0:
            found["compiled code"] = "the compiler has run all of the function eagerly"
        return {**found, **self.module.notes()}

    def _unmet(self) -> dict[str, str]:
        causes = self.surrogate is not None, bool(self._unreached and self.options.weights)
        return _obligations.unmet(self.template, self.weights, self.options.ignore, *causes)

    def prepare(self, case: BoundCase) -> Json:
        self._is_random = self._is_random or self._randomness.was_used()
        if self._unreached is None:
            self._unreached = self._count_unreached(case)
        left_out = {}
        self.constant = []
        if case.float_results > 1:
            case.constant = self.constant = self._constant_results(case)
            left_out.update(case.results_left_out())
        # Casts in the backward pass are sought only once reverse mode has run, so that a crash
        # there is blamed on that mode.
        if self._has_pulled_back and not self._probed_backward:
            self._probed_backward, self._tries_to_lift = True, _TRIES_TO_LIFT
        if self._tries_to_lift:
            self._try_to_lift(case)
        inner = dict(self._layout.attributes).get(AUTOCAST) or case_dtype(self._inner or "float64")
        fields = {"constant": case.constant, "inner": inner, "left_out": left_out}
        work = self._work.of_the_value(*self._to_count(case)) if self.counts_work else Work()
        return {**fields, "unmet": self._unmet(), "work": work[:2], "recompiled": work.recompiled}

    def after_a_derivative(self, case: BoundCase, mode: str) -> Json:
        # The adapter for hand-written derivatives already counts them as dense.
        if not (self.counts_work and self.compilation.is_large) or self.framework.parts.rules:
            return {}
        work = self._work.of_a_costly_rule(*self._to_count(case), mode)
        return {"rule_work": work[:2]} if work else {}

    def _to_count(self, case: BoundCase) -> tuple[Shapes, Study]:
        """All small cases count as the first, since counting costs more than a call."""

        def study(count: Callable[[Function, Tensors], Work]) -> Any:
            # A JAX function is traced as it is, since its loops would be unrolled.
            with contextlib.nullcontext() if self.stages else self.compilation.eagerly():
                return self._study(count, case, False)

        return tuple(x.shape for x in case.data) if self.compilation.is_large else (), study

    def _study(self, study: Callable[[Function, Tensors], Any], case: BoundCase, wide: bool) -> Any:
        """Gives a part of the adapter the plain function, and the case's inputs."""
        f = self._call(self.module, "float64" if wide else self._dtype, False, self._layout, None)
        with self.framework.parts.precision.allowing(wide or case.has_64_bits):
            return study(
                lambda args: results_of(self.framework, f(*case.in_roles(args))),
                case.arguments(wide),
            )

    def admit(self, case: BoundCase, form: Form, wide: bool) -> Form:
        modes = self.options.modes
        if len(modes) == 1 and not set(form.modes).issubset(modes):
            raise Unsupported("it is not among the modes that were asked for")
        inspection = self.framework.parts.inspection
        if self.surrogate and "forward" in form.modes and not inspection.forward_heeds_custom_rules:
            raise Unsupported("it passes over a custom gradient, and so cannot follow a surrogate")
        if form.modes and inspection.met_a_reentrant_checkpoint and self._layout.weights:
            if any(case.inputs[k]["dtype"] in FLOATS for k in case.constants()):
                raise Unsupported("a reentrant checkpoint needs its inputs to require gradients")
        self._has_pulled_back = self._has_pulled_back or "reverse" in form.modes
        return Form(*form[:4], lifted=wide and self._inner is not None, users=True)

    def keeping_state(self) -> contextlib.AbstractContextManager[object]:
        return self.module.keeping_state()

    def stop_optimising(self, framework: Framework) -> None:
        """The process is the user's, so its settings stay as they are."""

    def plain(self, case: Json, unoptimised: bool) -> Plain | None:
        if self.surrogate is not None:
            return Plain(self._calls_for(case, self.surrogate, eager=False), can_be_staged=True)
        if not self.compilation.may_compile or self._runs_eagerly is False:
            return None
        if self.stages:
            seed = case.get("probe_seed", 0)
            if len(self._eager_seeds) < _EAGER_CASES:
                self._eager_seeds.add(seed)
            longest = max(max(tensor["shape"], default=1) for tensor in case["inputs"])
            if (unoptimised and seed not in self._eager_seeds) or longest > _MOST_EAGER_ELEMENTS:
                return None
        return Plain(self._calls_for(case, self.module, eager=True), can_be_staged=False)

    def arguments_of(self, case: Json, inputs: Tensors) -> tuple[Any, Any, dict[str, Tensor]]:
        """The arguments, keyword arguments and weights that a case's tensors make."""
        return self._unpacked(self.module, _Layout.of(case), inputs)

    def own_dtype(self, case: Json) -> str | None:
        """The dtype for a module's other tensors, such as its buffers. None leaves them as they
        are."""
        floats = [tensor for tensor in case["inputs"] if tensor["dtype"] in FLOATS]
        named = ((x["name"].removesuffix(_fold.SUFFIX), x) for x in floats if x.get("weight"))
        if weights := {name: x["dtype"] for name, x in named}:
            dtypes, as_given = set(weights.values()), weights.items() <= self.weights.dtypes.items()
        else:
            dtypes = {tensor["dtype"] for tensor in floats}
            slots = self.template.slots if self.template else ()
            as_given = dtypes <= {dtype_of(self.framework, slot.tensor) for slot in slots}
        return None if as_given else DTYPE_NAMES[max(dtypes, key=FLOATS.index)]

    def _count_unreached(self, case: BoundCase) -> int:
        """The trained tensors that two calls share, and that are none of the weights."""
        trained = self.framework.parts.inspection.trained_tensors
        try:
            first = [x for x in trained(case.try_out) if not self.module.owns(x)]
            second = trained(lambda change: results_of(self.framework, case.call_once(change)))
        except Exception:
            return 0
        return len(set(map(id, first)) & set(map(id, second)))

    def _constant_results(self, case: BoundCase) -> list[int]:
        with self.compilation.eagerly() if self._runs_eagerly else contextlib.nullcontext():
            return case.marked_as_constant()

    def _try_to_lift(self, case: BoundCase) -> None:
        self._tries_to_lift -= 1
        find = self.framework.parts.precision.lowest_precision_inside
        with contextlib.suppress(Exception):
            self._inner = self._study(lambda f, xs: find(f, xs, self._probed_backward), case, True)
            self._tries_to_lift = 0

    def _program(self, case: Json) -> Program:
        self._cases += 1
        watched = self._is_random or self._cases <= self.cases_to_watch
        generators = self.generators if watched or self._cases % _WATCHED_ONE_IN == 0 else ()
        self._randomness = _ambient.SameRandomness(generators, case.get("probe_seed", 0))
        self._layout, self._dtype = _Layout.of(case), self.own_dtype(case)
        lengths = (n for x in case["inputs"] if not x.get("weight") for n in x["shape"])
        self.compilation.is_large = max(lengths, default=0) > _LONGEST_SMALL_AXIS
        return self._calls_for(case, self.module, eager=False)

    def _calls_for(self, case: Json, module: Module, eager: bool) -> Program:
        native, layout = self._dtype, self._layout

        def call_for(wide: bool) -> Callable[..., Any]:
            # One function serves all cases, so that a framework finds it in its caches.
            lifted = wide and self._inner is not None
            key = (module, "float64" if wide else native, lifted, layout, eager)
            if key not in self._calls:
                self._calls[key] = self._call(*key)
            return self._calls[key]

        return call_for

    def _unpacked(
        self, module: Module, layout: _Layout, inputs: Sequence[Tensor]
    ) -> tuple[Any, Any, dict[str, Tensor]]:
        given = [inputs[k] for k in layout.arguments]
        options = self.choices.arguments(layout.attributes) if layout.attributes else {}
        template = self.template
        args, kwargs = (
            template.with_tensors(given, layout.folded, options) if template else (given, options)
        )
        module.set_mode(dict(layout.attributes).get(TRAINING) if layout.attributes else None)
        if not layout.weights:
            return args, kwargs, {}
        weights = {name: inputs[k] for name, k in layout.weights}
        return args, kwargs, self.weights.for_module(module, weights)

    def _call(
        self, module: Module, dtype: str | None, lifted: bool, layout: _Layout, eager: bool | None
    ) -> Callable[..., Any]:
        """If `eager` is None, the caller sees to how it is compiled."""

        def call(*inputs: Tensor) -> Any:
            args, kwargs, weights = self._unpacked(module, layout, inputs)
            results = module.bound(dtype, weights)(*args, **kwargs)
            return _fold.folded_results(self.framework, results) if layout.folded else results

        precision = self.framework.parts.precision
        run = precision.lifted(call) if lifted else call
        if AUTOCAST in dict(layout.attributes) and dtype != "float64":
            run = precision.under_autocast(run, self.framework.parts.process.device)

        def seeded(*inputs: Tensor) -> Any:
            note_progress()
            return self._randomness.call(run, *inputs)

        def as_given(*inputs: Tensor) -> Any:
            if eager is None or not self.compilation.may_compile:
                return seeded(*inputs)
            if eager and self._runs_eagerly is not False:
                return self._call_eagerly(seeded, inputs)
            return self.compilation.call(seeded, *inputs)

        return as_given if self.compilation.may_compile else seeded

    def _call_eagerly(self, f: Callable[..., Any], inputs: Sequence[Tensor]) -> Any:
        """Falls back on the compiled function if the eager one fails, or if the compiler may
        rightly give other values, as it does for random numbers."""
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
        options = self.choices.arguments(_Layout.of(case).attributes)
        return call.script(case, request.get("stored"), options)


class _Reference(UserFunction):
    """A plain implementation of a function. Its cases are all in f64, and so are its weights."""

    def __init__(self, f: Any, of: UserFunction) -> None:
        self._of = of
        super().__init__(f, of.framework, of.template, Options())

    def choose_weights(self) -> None:
        """It is given those of the function."""
        self._unreached = 0

    def _place(self, given: Any) -> None:
        self.generators = self._of.generators

    def is_wide(self, framework: Framework, request: Json) -> bool:
        return not ("noise" in request and framework.parts.precision.lifts_with_noise)

    def own_dtype(self, case: Json) -> str | None:
        self.weights = self._of.weights
        return "float64"

    def plain(self, case: Json, unoptimised: bool) -> Plain | None:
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

    def _unmet(self) -> dict[str, str]:
        return {}

    def _constant_results(self, case: BoundCase) -> list[int]:
        return self._of.constant
