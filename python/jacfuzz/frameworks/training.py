"""The model of a training step."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from .._cases import Doubles
from .compilation import Context
from .module import Weights

# Takes the model and a list of micro-batches.
Step = Callable[[Any, list[Any]], Any]


class Training(ABC):
    #: Code that defines `gradients(step, parts)`, which gives a dict of NumPy arrays.
    script: str
    #: Code that gives the `model` the NumPy arrays of the iterator `weights`, in their order.
    loading_script: str
    has_dropout = False  # It has been met, and is switched off.

    def __init__(self, model: Any) -> None:
        self.model = model

    @abstractmethod
    def weights(self) -> Weights:
        """Those that are trained, by their paths."""

    @abstractmethod
    def gradients(self, step: Step, weights: Weights, parts: Sequence[Any]) -> dict[str, Doubles]:
        """With these weights in the model. One that gets no gradient may be left out.

        Dropout is switched off, since its masks depend on the shapes of the micro-batches.
        """

    def layer_that_mixes_samples(self, step: Step, batch: Any, samples: int) -> str | None:
        """The path of one whose result for a sample depends on the others in its batch."""
        return None

    def kept(self) -> Context:
        """Undoes what steps do to the user's model, and to the framework."""
        return contextlib.nullcontext()
