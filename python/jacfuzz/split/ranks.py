"""A group of processes that run a step together, as the ranks of torch.distributed."""

from __future__ import annotations

import contextlib
import select
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .._cases import Doubles, Json, numbers_in
from .._watchdog import HANG_SECONDS, note_progress
from ..frameworks.adapter import Framework, Unsupported
from ..frameworks.module import Weights
from ..frameworks.torch.training import as_numbers
from ..frameworks.training import Step
from ..protocol.isolate import Child, death_of
from ..protocol.lines import line, parse
from ..protocol.query import Died
from ..protocol.server import Described
from .batch import Batch, Span
from .rank import Rank

_TICK = 0.25
_DYING_SECONDS = 0.5  # A dying rank can drop its peers this long before we see it go.
_IDLE_SECONDS = 5  # For which every rank that owes an answer has used no processor time.

ByName = dict[str, Doubles]


def _processor_ticks(pid: int) -> int:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15]))


class Group:
    """The processes start when they are first needed, and again after one has failed."""

    def __init__(
        self,
        framework: Framework,
        batch: Batch,
        step: Step,
        model: Any,
        parallelize: Callable[[Any], Any] | None,
        ranks: int,
    ) -> None:
        if torch.distributed.is_initialized():
            raise ValueError("this process is a rank already; run the check from plain Python")
        self._framework, self._job, self._ranks = (
            framework,
            (batch, step, model, parallelize),
            ranks,
        )
        self._parameters = dict(model.named_parameters())
        self._children: list[Child] = []
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._positions: list[Any] = []  # Of each rank's entries, among those of the whole model.
        self.has_dropout = False

    def gradients(
        self, weights: Weights, arrays: Sequence[Doubles], spans: list[list[Span]], seed: int
    ) -> tuple[list[ByName], list[ByName]]:
        """Each rank's. Where it does not hold an entry, that is another rank's, whose number is in
        the second list."""
        every = (weights.get(name, own) for name, own in self._parameters.items())
        flat = np.concatenate([as_numbers(weight).ravel() for weight in every])
        request = {"weights": flat, "seed": seed, "has_dropout": self.has_dropout}
        answers = self._ask([{**request, **self._batch(arrays, each)} for each in spans])
        self.has_dropout = answers[0]["has_dropout"]
        gradients = np.zeros((self._ranks, len(flat)))
        holders = np.zeros(gradients.shape)
        # Every rank gets all entries, and then its own again.
        for shares in True, False:
            for rank, (at, answer) in enumerate(zip(self._positions, answers)):
                rows = slice(None) if shares else rank
                gradients[rows, at], holders[rows, at] = answer["gradient"], rank
        return list(map(self._by_name, gradients)), list(map(self._by_name, holders))

    def layer_that_mixes_samples(self, arrays: Sequence[Doubles]) -> str | None:
        [answer] = self._ask(
            [{"seeks_a_layer": True, **self._batch(arrays, [(0, len(arrays[0]))])}]
        )
        layer: str | None = answer["layer"]
        return layer

    def _batch(self, arrays: Sequence[Doubles], spans: list[Span]) -> Json:
        return {"arrays": [{"shape": x.shape, "data": x} for x in arrays], "spans": spans}

    def _by_name(self, flat: Doubles) -> ByName:
        pieces = np.split(flat, np.cumsum([w.numel() for w in self._parameters.values()]))
        return {k: x.reshape(w.shape) for (k, w), x in zip(self._parameters.items(), pieces)}

    def _start(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="jacfuzz-")
        self._framework.parts.process.before_a_campaign()  # Or each rank would import as much.
        spawns = any(weight.is_cuda for weight in self._parameters.values())
        for rank in range(self._ranks):
            served = Rank(*self._job, rank, self._ranks, self._folder.name)
            self._children.append(Child(self._framework, served.answer, 0, spawns))
        answers = self._ask([{"starts": True}] * self._ranks)
        self._positions = [answer["positions"].astype(int) for answer in answers]
        held = np.zeros(sum(weight.numel() for weight in self._parameters.values()))
        held[np.concatenate(self._positions)] = 1
        for name, entries in self._by_name(held).items():
            if not entries.all() and self._parameters[name].requires_grad:
                self.close()
                raise Unsupported(f"after parallelize, no rank has all of {name} as a parameter")

    def _ask(self, requests: list[Json]) -> list[Json]:
        if not self._children:
            self._start()
        try:
            for child, request in zip(self._children, requests):
                child.send(line(request))
            return self._answers()
        except BaseException as error:
            # The other ranks may be anywhere in their collectives.
            if self._ranks > 1 or not isinstance(error, Described) or "starts" in requests[0]:
                self.close()
            raise

    def _answers(self) -> list[Json]:
        answers: dict[int, Json] = {}
        waited = idle = 0.0
        used: list[int] = []
        while waiting := {c: k for k, c in enumerate(self._children) if k not in answers}:
            ready = select.select(list(waiting), [], [], _TICK)[0]
            try:
                for child in ready:
                    answers[waiting[child]] = self._read(waiting[child])
            except Described:
                # A rank that dies makes the others raise, and they may answer before it has gone.
                self._raise_if_one_dies(sorted({*waiting.values()} - {*answers, waiting[child]}))
                raise
            if ready:
                continue
            note_progress()
            # A thread that only keeps watch still uses a little.
            before, used = used, [_processor_ticks(child.pid) for child in waiting]
            is_idle = len(before) == len(used) and sum(used) - sum(before) <= 1
            waited, idle = waited + _TICK, (idle + _TICK) * is_idle
            if idle >= _IDLE_SECONDS or waited >= 5 * HANG_SECONDS:
                raise Died("timed_out", _deadlock(list(waiting.values()), list(answers)))
        return [answers[rank] for rank in range(self._ranks)]

    def _raise_if_one_dies(self, ranks: Iterable[int]) -> None:
        for rank in ranks:
            if select.select([self._children[rank]], [], [], _DYING_SECONDS)[0]:
                with contextlib.suppress(Described, Unsupported):
                    self._read(rank)

    def _read(self, rank: int) -> Json:
        if (reply := self._children[rank].receive()) is None:
            raise Died("crashed", death_of(f"rank {rank}", self._children.pop(rank).close()))
        answer = parse(reply)
        if "raised" in answer:
            raise Described(f"rank {rank} raises {answer['raised']}")
        if "unsupported" in answer:
            raise Unsupported(answer["unsupported"])
        for key in answer.keys() & {"gradient", "positions"}:
            answer[key] = numbers_in(answer[key])
        return answer

    def close(self) -> None:
        while self._children:
            self._children.pop().close()
        if self._folder:
            self._folder.cleanup()


def _deadlock(waiting: list[int], done: list[int]) -> str:
    def named(ranks: list[int]) -> str:
        return " and ".join(f"rank {rank}" for rank in sorted(ranks))

    others = f", after {named(done)} finished the step" if done else ""
    return f"a deadlock holds {named(waiting)}{others}. Each rank has to join every collective"
