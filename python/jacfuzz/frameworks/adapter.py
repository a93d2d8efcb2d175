"""The core of an adapter: a framework's tensors and its two modes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from .._cases import Doubles

if TYPE_CHECKING:
    from .parts import Parts

Tensor = Any
Tensors = list[Tensor]
Function = Callable[[Tensors], Tensors]
# From a cotangent for each result to one for each argument. None is zero.
Pullback = Callable[[Tensors], Tensors]
# Calls the function, unmapped, with the differentiated inputs passed through a change.
Trial = Callable[[Callable[[Tensor], Tensor]], Tensors]


class Unsupported(Exception):
    """The target cannot be asked this. It says nothing about the function."""


class Form(NamedTuple):
    """How a query nests transforms."""

    modes: list[str]  # Innermost first.
    mapped: bool  # The case is under vmap.
    batched: bool  # The outermost directions are.
    try_out: Trial
    lifted: bool = False  # The function comes from `Precision.lifted`.
    users: bool = False  # It is a user's, and none of the framework's own.
    compiled: bool = False


class Framework(ABC):
    name: str
    version: str
    parts: Parts  # Everything that is optional.
    jvp: Callable[[Function, Tensors, Tensors], tuple[Tensors, Tensors]]
    # Only if its last argument is true may the pullback be called several times.
    vjp: Callable[[Function, Tensors, bool], tuple[Tensors, Pullback]]

    @abstractmethod
    def is_tensor(self, value: object) -> bool: ...

    @abstractmethod
    def tensor(self, data: Doubles, dtype: str) -> Tensor:
        """A new tensor. Dtypes have NumPy's names throughout."""

    @abstractmethod
    def numbers(self, tensor: Tensor) -> Doubles: ...

    @abstractmethod
    def dtype(self, tensor: Tensor) -> str: ...

    def for_query(self, form: Form) -> Framework:
        """The adapter for a query of this form. Raises Unsupported if the framework has none."""
        return self
