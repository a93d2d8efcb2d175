"""Tensors in nested tuples, lists, dicts and dataclasses."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any


def children(node: Any) -> list[tuple[Any, Any]]:
    if isinstance(node, Mapping):
        return list(node.items())
    if isinstance(node, (tuple, list)):
        return list(zip(getattr(node, "_fields", range(len(node))), node))
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        return [(field.name, getattr(node, field.name)) for field in dataclasses.fields(node)]
    return []


def leaves(
    node: Any, wanted: Callable[[Any], bool], path: tuple[Any, ...] = ()
) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """The wanted values, each with the keys that lead to it."""
    if wanted(node):
        yield path, node
        return
    for key, child in children(node):
        yield from leaves(child, wanted, (*path, key))


def mapped(node: Any, wanted: Callable[[Any], bool], change: Callable[[Any], Any]) -> Any:
    return replace(node, wanted, iter([change(value) for _, value in leaves(node, wanted)]))


def replace(node: Any, wanted: Callable[[Any], bool], values: Iterator[Any]) -> Any:
    """A copy with the next of `values` in place of each wanted value."""
    if wanted(node):
        return next(values)
    items = children(node)
    new = [replace(child, wanted, values) for _, child in items]
    if all(a is b for a, (_, b) in zip(new, items)):
        return node
    if isinstance(node, (tuple, list)):
        return type(node)(*new) if hasattr(node, "_fields") else type(node)(new)
    changed = {key: child for (key, _), child in zip(items, new)}
    if isinstance(node, Mapping) and not isinstance(node, dict):
        return type(node)(changed)  # type: ignore[call-arg]
    result = copy.copy(node)
    for key, child in changed.items():
        if isinstance(node, dict):
            result[key] = child
        else:
            object.__setattr__(result, key, child)
    return result
