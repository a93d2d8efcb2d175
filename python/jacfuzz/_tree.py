"""Tensors in nested tuples, lists, dicts and dataclasses, and in a framework's own pytrees."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

# The children of a node with their keys, and what makes such a node from others.
Level = tuple[list[tuple[Any, Any]], Callable[[list[Any]], Any]]
# Each knows the classes that are registered with one framework, and gives None for the rest.
REGISTRIES: list[Callable[[Any], Level | None]] = []


def _level(node: Any) -> Level | None:
    if isinstance(node, (tuple, list)):
        items = list(zip(getattr(node, "_fields", range(len(node))), node))
        return items, getattr(node, "_make", type(node))
    if isinstance(node, Mapping):
        items = list(node.items())
    elif dataclasses.is_dataclass(node) and not isinstance(node, type):
        items = [(f.name, getattr(node, f.name, None)) for f in dataclasses.fields(node)]
    else:
        return next(filter(None, (level_of(node) for level_of in REGISTRIES)), None)
    return items, lambda new: _with_items(node, {key: x for (key, _), x in zip(items, new)})


def _with_items(node: Any, items: dict[Any, Any]) -> Any:
    if isinstance(node, Mapping) and not isinstance(node, dict):
        return type(node)(items)  # type: ignore[call-arg]
    result = copy.copy(node)
    for key, child in items.items():
        if isinstance(node, dict):
            result[key] = child
        else:
            object.__setattr__(result, key, child)
    return result


def children(node: Any) -> list[tuple[Any, Any]]:
    level = _level(node)
    return level[0] if level else []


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
    """A copy in which each wanted value is changed, in the order of `leaves`."""
    if wanted(node):
        return change(node)
    items, rebuild = _level(node) or ([], list)
    new = [mapped(child, wanted, change) for _, child in items]
    return node if all(a is b for a, (_, b) in zip(new, items)) else rebuild(new)


def replace(node: Any, wanted: Callable[[Any], bool], values: Iterator[Any]) -> Any:
    return mapped(node, wanted, lambda _: next(values))


def substituted(node: Any, by_id: Mapping[int, Any]) -> Any:
    return mapped(node, lambda x: id(x) in by_id, lambda x: by_id[id(x)])
