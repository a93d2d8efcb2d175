"""The example batch of a training step, and the micro-batches that are made like it."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _tree, frameworks
from .._cases import Json
from .._marks import is_mark
from ..frameworks.adapter import Framework, Tensor
from ..frameworks.source import Names

Span = tuple[int, int]  # The first sample of a micro-batch, and the one after its last.


def spans_of(cut: Mapping[str, Any]) -> list[list[Span]]:
    """For each rank."""
    ends = np.cumsum(np.bincount(cut["segment_ids"])).tolist()
    spans = list(zip([0, *ends], ends))
    if cut["replicated"]:
        return [spans] * int(cut["ranks"])
    each = len(spans) // cut["ranks"]
    return [spans[first : first + each] for first in range(0, len(spans), each)]


class Batch:
    """Each of its tensors has a sample along the first axis. All else is the same in each part."""

    def __init__(self, framework: Framework, example: Any) -> None:
        self._framework = framework
        adopted = framework.parts.algebra.adopted
        self._example = _tree.mapped(example, lambda x: isinstance(x, np.ndarray), adopted)
        names = Names(["out"])
        self.tensors: dict[str, Tensor] = {
            names.fresh("_".join(map(str, path)) or "batch"): x
            for path, x in _tree.leaves(self._example, self._has_samples)
        }
        lengths = {name: int(x.shape[0]) for name, x in self.tensors.items()}
        if not lengths:
            raise ValueError(f"the example has no {framework.name} tensor with an axis of samples")
        for (a, n), (b, m) in itertools.combinations(lengths.items(), 2):
            if n != m:
                raise ValueError(
                    f"the example has {n} samples in {a}, and {m} in {b}. Samples lie along the "
                    "first axis; wrap any other tensor in jacfuzz.constant"
                )
        self.samples = min(lengths.values())

    def __getstate__(self) -> Json:
        """An adapter cannot be sent to another process."""
        return {**vars(self), "_framework": self._framework.name}

    def __setstate__(self, state: Json) -> None:
        vars(self).update(state, _framework=frameworks.load(state["_framework"]))

    def _has_samples(self, value: Any) -> bool:
        return self._framework.is_tensor(value) and len(value.shape) > 0

    def like(self, tensors: Sequence[Any]) -> Any:
        """A batch of the example's type, with these in place of its tensors."""
        batch = _tree.replace(self._example, self._has_samples, iter(tensors))
        return _tree.mapped(batch, is_mark, lambda mark: mark.value)

    def parts(self, arrays: Sequence[Any], spans: Sequence[Span]) -> list[Any]:
        """From the numbers of a whole batch."""
        framework, own = self._framework, self.tensors.values()

        def tensor(numbers: Any, like: Tensor) -> Tensor:
            made = framework.tensor(numbers, framework.dtype(like))
            return framework.parts.process.moved(made, like)

        return [self.like([tensor(x[a:b], y) for x, y in zip(arrays, own)]) for a, b in spans]
