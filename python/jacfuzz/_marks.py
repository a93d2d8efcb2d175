"""What a user may say about one argument of an example."""

from __future__ import annotations

from typing import Any


class Constant:
    def __init__(self, value: Any) -> None:
        self.value = value


class OneOf:
    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values, self.value = values, values[0]


def constant(value: Any) -> Any:
    """Marks an argument of an example that is passed as it is in every case."""
    return Constant(value)


def one_of(*values: Any) -> Any:
    """Marks an argument of an example that takes one of these values in each case."""
    if not values:
        raise TypeError('one_of needs at least one value, as in one_of("mean", "sum")')
    return OneOf(values)


def is_mark(value: Any) -> bool:
    return isinstance(value, (Constant, OneOf))
