"""A training step as the function of a case. Its results are the gradients of the weights."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._arguments import Arguments
from .._cases import Doubles, Json
from .._identity import name_of
from .._user import Options, UserFunction
from .._weights import PREFIX
from ..frameworks.adapter import Framework, Tensor, Tensors
from ..frameworks.module import Module, Weights
from ..frameworks.training import Step
from ..protocol.bound import BoundCase, Program
from .batch import Batch, spans_of
from .script import script_of

if TYPE_CHECKING:
    from .ranks import Group

_MOST_GRADIENT_ELEMENTS = 20_000_000


class Setup(NamedTuple):
    """What the user has given."""

    step: Step
    model: Any
    reference: Step | None
    parallelize: Callable[[Any], Any] | None
    ranks: int

    @property
    def is_distributed(self) -> bool:
        return self.ranks > 1 or self.parallelize is not None


class _Steps(Module):
    """Runs the step under the present cut. Without one, the reference gets the whole batch."""

    def __init__(self, framework: Framework, setup: Setup, batch: Batch) -> None:
        super().__init__(setup.step)
        self._framework, self._setup, self._batch = framework, setup, batch
        self.training_of = framework.parts.inspection.training(setup.model)
        self._weights = self.training_of.weights()
        elements = sum(int(np.prod(w.shape)) for w in self._weights.values()) * setup.ranks
        if not 0 < elements <= _MOST_GRADIENT_ELEMENTS:
            raise ValueError(
                f"the model has {elements:,} trained numbers on all ranks together, and needs "
                f"1 to {_MOST_GRADIENT_ELEMENTS:,}; a small model shows the same faults"
            )
        self._whole_step = setup.reference or setup.step
        self.cut: Json | None = None
        self.seed = 0
        self._whole: Group | None = None
        self._split: Group | None = None
        if setup.is_distributed:
            from .ranks import Group

            self._whole = Group(framework, batch, self._whole_step, setup.model, None, 1)
            self._split = Group(framework, batch, *setup[:2], setup.parallelize, setup.ranks)

    def weights(self) -> Weights:
        return self._weights

    @property
    def has_dropout(self) -> bool:
        return (self._whole or self.training_of).has_dropout

    def notes(self) -> dict[str, str]:
        why = "its masks depend on the cut, so it is switched off"
        return {"dropout": why} if self.has_dropout else {}

    def bound(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        def call(**tensors: Tensor) -> Tensors:
            arrays = [self._framework.numbers(x) for x in tensors.values()]
            by_rank, holders = self._gradients({**self._weights, **weights}, arrays)
            # A weight that is waived is not compared.
            names = [name for name in self._weights if not weights or name in weights]
            results = [self._result(name, each.get(name)) for each in by_rank for name in names]
            if len(by_rank) > 1:
                ranks = np.concatenate([each[name].ravel() for each in holders for name in names])
                results.append(self._framework.tensor(ranks, "int32"))
            return results

        return call

    def _gradients(
        self, weights: Weights, arrays: Sequence[Doubles]
    ) -> tuple[Sequence[Mapping[str, Doubles]], Sequence[Mapping[str, Doubles]]]:
        spans = spans_of(self.cut) if self.cut else [[(0, len(arrays[0]))]]
        if group := self._split if self.cut else self._whole:
            group.has_dropout = self.has_dropout
            return group.gradients(weights, arrays, spans, self.seed)
        step = self._setup.step if self.cut else self._whole_step
        return [self.training_of.gradients(step, weights, self._batch.parts(arrays, spans[0]))], []

    def _result(self, name: str, gradient: Doubles | None) -> Tensor:
        weight = self._weights[name]
        numbers = np.zeros(tuple(weight.shape)) if gradient is None else gradient
        # A gradient may be kept in more digits than its weight.
        is_f64 = self._framework.dtype(weight) == "float64"
        return self._framework.tensor(numbers, "float64" if is_f64 else "float32")

    def layer_that_mixes_samples(self) -> str | None:
        batch = self._batch
        arrays = [self._framework.numbers(x) for x in batch.tensors.values()]
        if self._whole:
            return self._whole.layer_that_mixes_samples(arrays)
        [whole] = batch.parts(arrays, [(0, batch.samples)])
        return self.training_of.layer_that_mixes_samples(self._whole_step, whole, batch.samples)

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.training_of.kept())
            for group in filter(None, (self._whole, self._split)):
                stack.callback(group.close)
            yield


class SplitStep(UserFunction):
    def __init__(
        self, framework: Framework, setup: Setup, example: Any, ignore: Sequence[str]
    ) -> None:
        self.setup, self.batch = setup, Batch(framework, example)
        self.steps = _Steps(framework, setup, self.batch)
        template = Arguments(setup.step, framework, (), self.batch.tensors)
        options = Options(modes=("reverse",), ignore=ignore)
        name = name_of(getattr(setup.step, "func", setup.step))
        super().__init__(setup.step, framework, template, options, name, self.steps)
        self.survives_crashes = setup.is_distributed

    def _program(self, case: Json) -> Program:
        self.steps.cut, self.steps.seed = case.get("cut"), case.get("probe_seed", 0)
        return super()._program(case)

    def prepare(self, case: BoundCase) -> Json:
        self._is_random = self._is_random or self._randomness.was_used()
        names = [name.removeprefix(PREFIX) for name in self.weights.tensors]
        if (ranks := self.steps.cut["ranks"] if self.steps.cut else 1) > 1:
            names = [*(f"rank {rank}'s {x}" for rank in range(ranks) for x in names), "ranks"]
        return {"names": names, "unmet": self.weights.unmet}

    def _script(self, case: Json, request: Json) -> str:
        return script_of(self, case)
