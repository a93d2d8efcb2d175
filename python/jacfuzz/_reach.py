"""Finds the variables that a function reads, such as the model behind a lambda."""

from __future__ import annotations

import dis
import functools
import inspect
import os
import types
from collections.abc import Callable, Iterator, Mapping, Sized
from typing import Any, NamedTuple

from . import _tree

_LONGEST_CONTAINER = 1000  # A longer one holds data, and no weights or settings.
# Their functions wrap the user's, and what else they refer to is not the user's.
_LIBRARIES = (
    "jacfuzz torch jax keras tensorflow mlx numpy functools contextlib os sys unittest".split()
)
ABSENT = object()


class Place(NamedTuple):
    """A variable, an attribute or an item."""

    name: str
    get: Callable[[], Any]
    set: Callable[[Any], object]


def item(holder: Any, key: Any, name: str = "") -> Place:
    def put(value: Any) -> object:
        return holder.pop(key, None) if value is ABSENT else holder.__setitem__(key, value)

    return Place(name or key, lambda: holder.get(key, ABSENT), put)


def _attribute(holder: Any, key: str, name: str) -> Place:
    def get() -> Any:
        try:
            return vars(holder)[key] if isinstance(holder, type) else getattr(holder, key)
        except (ValueError, KeyError):  # A cell that is not assigned yet, or a patch that is over.
            return ABSENT

    def put(value: Any) -> None:
        delattr(holder, key) if value is ABSENT else setattr(holder, key, value)

    return Place(name, get, put)


def places_of(f: Any, wanted: Callable[[Any], bool], depth: int = 5) -> list[Place]:
    """Those of its closure, defaults and globals, and of the functions and objects in them. It does
    not look inside a wanted value."""
    found: list[Place] = []
    seen: dict[int, Any] = {}  # It keeps bound methods alive, so that no id is used again.
    pending: list[tuple[Any, frozenset[str]]] = [(f, frozenset())]
    for _ in range(depth):
        level, pending = pending, []
        for value, names in level:
            for _, part in _leaves(value, lambda x: wanted(x) or _is_opaque(x)):
                if id(part) not in seen and not wanted(part):
                    seen[id(part)] = part
                    places, read = _places_in(part, names)
                    found += places
                    pending += [(place.get(), read) for place in places]
    return found


def _is_opaque(value: Any) -> bool:
    return isinstance(value, functools.partial) or not _tree.children(value)


def _leaves(value: Any, wanted: Callable[[Any], bool]) -> Iterator[tuple[Any, Any]]:
    def is_long(x: Any) -> bool:
        return isinstance(x, (list, tuple, Mapping)) and len(x) > _LONGEST_CONTAINER

    found = _tree.leaves(value, lambda x: is_long(x) or wanted(x))
    return ((path, x) for path, x in found if not is_long(x))


def _is_of_a_library(module: Any) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _places_in(value: Any, names: frozenset[str]) -> tuple[list[Place], frozenset[str]]:
    """`names` are those in the code that has led here. Only such attributes can be read by it."""
    if isinstance(value, functools.partial):
        state: Any = value

        def put(args: Any) -> None:
            state.__setstate__((value.func, args, value.keywords, vars(value)))

        keywords = [item(value.keywords, key) for key in value.keywords]
        inner, names = _places_in(value.func, names)
        return [Place("args", lambda: value.args, put), *keywords, *inner], names
    if isinstance(value, types.FunctionType):
        return _variables_of(inspect.unwrap(value))
    if isinstance(value, (staticmethod, classmethod)):
        return _places_in(value.__func__, names)
    own: list[Place] = []
    if isinstance(value, types.MethodType):
        own, names = _places_in(value.__func__, names)
        value = value.__self__
    elif not isinstance(value, type) and inspect.isfunction(
        call := vars(type(value)).get("__call__")
    ):
        own, called = _variables_of(call)
        names |= called
    if isinstance(value, type):
        classes = [c for c in value.__mro__[:-1] if not _is_of_a_library(c.__module__)]
        members = ((c, key) for c in classes for key in vars(c) if not key.startswith("__"))
        return own + [_attribute(c, key, key) for c, key in members], names
    if isinstance(value, types.ModuleType) and _is_of_a_library(value.__name__):
        return [], names
    attributes = getattr(value, "__dict__", {})
    return own + [item(attributes, key) for key in sorted(names) if key in attributes], names


def _variables_of(f: Any) -> tuple[list[Place], frozenset[str]]:
    if not isinstance(f, types.FunctionType) or _is_of_a_library(f.__globals__.get("__name__")):
        return [], frozenset()
    names, loaded, texts = _words_in(f.__code__)
    cells = zip(f.__code__.co_freevars, f.__closure__ or ())
    places = [_attribute(cell, "cell_contents", name) for name, cell in cells]
    places += [item(f.__globals__, name) for name in sorted(loaded) if name in f.__globals__]
    places += [_attribute(f, key, "defaults") for key in ("__defaults__", "__kwdefaults__")]
    if names & {"environ", "getenv"}:
        places += [item(os.environ, text) for text in sorted(texts) if text.isidentifier()]
    return places, names


@functools.lru_cache(maxsize=1024)
def _words_in(code: types.CodeType) -> tuple[frozenset[str], ...]:
    """All its names, those of them that are globals, and its strings."""
    loaded = (op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL")
    own = code.co_names, loaded, (x for x in code.co_consts if isinstance(x, str))
    inner = (_words_in(x) for x in code.co_consts if isinstance(x, types.CodeType))
    return tuple(frozenset().union(*words) for words in zip(own, *inner))


class Reached:
    """The wanted objects that a function reads or is given, for which others can stand in."""

    def __init__(self, f: Any, wanted: Callable[[Any], bool], given: Any = (), depth: int = 5):
        self.objects: dict[str, Any] = {}
        self._places: list[tuple[Place, Any]] = []
        for place in places_of(f, wanted, depth):
            if self._add(place.name, place.get(), wanted):
                self._places.append((place, place.get()))
        self._add("args", given, wanted)

    def _add(self, name: str, value: Any, wanted: Callable[[Any], bool]) -> Sized:
        found = list(_leaves(value, wanted))
        for path, x in found:
            if all(x is not known for known in self.objects.values()):
                wish = "_".join(map(str, [name, *path])).replace(".", "_")
                self.objects[wish + f"_{len(self.objects)}" * (wish in self.objects)] = x
        return found

    def put(self, stand_ins: Mapping[str, Any]) -> None:
        """Every other object goes back to its place."""
        by_id = {id(self.objects[name]): value for name, value in stand_ins.items()}
        for place, own in self._places:
            if (value := _tree.substituted(own, by_id)) is not place.get():
                place.set(value)
