"""A training step that gives every micro-batch the same weight, and the step that is right."""

import torch
from torch.nn import functional as F

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Embedding(16, 8), torch.nn.Tanh(), torch.nn.Linear(8, 16))
batch = {
    "ids": torch.tensor([[3, 1, 4, 1], [5, 9, 2, 6]]),
    "labels": torch.tensor([[1, 4, 1, 5], [9, 2, -100, -100]]),
}


def summed_loss(model: torch.nn.Module, part: dict[str, torch.Tensor]) -> torch.Tensor:
    return F.cross_entropy(model(part["ids"]).mT, part["labels"], reduction="sum")


def tokens(parts: list[dict[str, torch.Tensor]]) -> int:
    return max(sum(int((part["labels"] != -100).sum()) for part in parts), 1)


def step(model: torch.nn.Module, parts: list[dict[str, torch.Tensor]]) -> None:
    for part in parts:
        (summed_loss(model, part) / tokens([part]) / len(parts)).backward()


def fixed_step(model: torch.nn.Module, parts: list[dict[str, torch.Tensor]]) -> None:
    for part in parts:
        (summed_loss(model, part) / tokens(parts)).backward()
