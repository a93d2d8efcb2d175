"""One rank of a group, in its own process."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .. import _ambient
from .._cases import Doubles, Json, numbers_in, tensor_data
from ..frameworks.adapter import Unsupported
from ..frameworks.torch.training import TorchTraining, as_numbers
from ..frameworks.training import Step
from ..protocol.server import describe
from .batch import Batch


def _local(tensor: Any) -> Any:
    return tensor.detach().to_local() if hasattr(tensor, "placements") else tensor.detach()


def _gradient_of(weight: Any) -> Doubles:
    gradient = weight.grad
    if gradient is None:
        return np.zeros(_local(weight).numel())
    if hasattr(gradient, "placements"):  # It need not be placed as its weight is.
        gradient = gradient.redistribute(placements=weight.placements)
    return as_numbers(_local(gradient)).ravel()


class Rank:
    def __init__(
        self,
        batch: Batch,
        step: Step,
        model: Any,
        parallelize: Callable[[Any], Any] | None,
        rank: int,
        ranks: int,
        folder: str,
    ) -> None:
        self._batch, self._step, self._model, self._parallelize = batch, step, model, parallelize
        self._rank, self._ranks, self._folder = rank, ranks, folder

    def answer(self, request: Json) -> Json:
        try:
            if "starts" in request:
                return self._start()
            parts = self._batch.parts(list(map(tensor_data, request["arrays"])), request["spans"])
            if "seeks_a_layer" in request:
                find = self._training.layer_that_mixes_samples
                return {"layer": find(self._step, parts[0], self._batch.samples)}
            return self._run(request, parts)
        except Unsupported as error:
            return {"unsupported": str(error)}
        except (Exception, SystemExit) as error:
            return {"raised": describe(error)}

    def _start(self) -> Json:
        rank, ranks = self._rank, self._ranks
        variables = {
            "RANK": rank,
            "LOCAL_RANK": rank,
            "WORLD_SIZE": ranks,
            "LOCAL_WORLD_SIZE": ranks,
        }
        os.environ.update({name: str(x) for name, x in variables.items()}, GLOO_SOCKET_IFNAME="lo")
        backend, model = "gloo", self._model
        if any(weight.is_cuda for weight in model.parameters()):
            backend = "nccl" if torch.cuda.device_count() >= ranks else "gloo"
            torch.cuda.set_device(rank % torch.cuda.device_count())
            # A spawned process shares the storage of what it is sent.
            model, tensors = copy.deepcopy(model).cuda(), self._batch.tensors
            tensors.update({name: x.cuda() for name, x in tensors.items() if x.is_cuda})
        torch.distributed.init_process_group(
            backend, f"file://{self._folder}/store", world_size=ranks, rank=rank
        )
        self._training = TorchTraining(self._find_the_entries(model))
        self._training.finds_dropout = ranks == 1
        return {"positions": self._positions[self._positions >= 0].astype(float)}

    def _find_the_entries(self, model: Any) -> Any:
        """Gives the parallel model. Each entry of a weight is first set to its own position, so it
        shows where it has gone. Half precision holds one digit of that, and takes more rounds."""
        weights = list(model.parameters())
        base = 255 if any(weight.element_size() < 4 for weight in weights) else 2**24 - 1
        count = sum(weight.numel() for weight in weights)
        place, self._positions = 1, np.zeros((), int)
        while True:
            is_last = place * base >= count
            marked = model if is_last else copy.deepcopy(model)
            digits = torch.arange(count) // place % base + 1
            for weight, own in zip(marked.parameters(), digits.split([w.numel() for w in weights])):
                weight.data.copy_(own.view(weight.shape))
            parallel = self._parallelize(marked) if self._parallelize else marked
            parallel = marked if parallel is None else parallel
            self._weights = list(parallel.parameters())
            found = np.concatenate([as_numbers(_local(w)).ravel() for w in self._weights])
            if (found != found.round()).any() or found.min() < 0 or found.max() > min(base, count):
                raise Unsupported("parallelize makes parameters whose values the model lacks")
            # Zeros are padding.
            self._positions = np.where(
                found == 0, -1, self._positions + (found - 1) * place
            ).astype(int)
            if is_last:
                return parallel
            place *= base

    def _run(self, request: Json, parts: list[Any]) -> Json:
        is_held = self._positions >= 0
        own = torch.from_numpy(numbers_in(request["weights"])[self._positions] * is_held)

        def load() -> None:
            tensors = list(map(_local, self._weights))
            for tensor, numbers in zip(tensors, own.split([x.numel() for x in tensors])):
                tensor.data.copy_(numbers.view(tensor.shape))

        for seed in torch.manual_seed, *(generator.seed for generator in _ambient.GENERATORS):
            seed(request["seed"])
        self._training.has_dropout = request["has_dropout"]
        self._training.run(self._step, parts, load)
        gradient = np.concatenate(list(map(_gradient_of, self._weights)))
        return {"gradient": gradient[is_held], "has_dropout": self._training.has_dropout}
