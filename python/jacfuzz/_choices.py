"""The options of a call that a run varies. A case has each as an attribute of its step."""

from __future__ import annotations

import contextlib
import enum
import inspect
import typing
from collections.abc import Iterator, Sequence
from typing import Any

from ._arguments import Arguments, call_parameters, main_function
from ._cases import Json
from .frameworks.module import Module

# The attributes that are no arguments.
TRAINING = "self.training"
AUTOCAST = "with autocast"


def _labelled(values: Sequence[Any]) -> dict[Any, Any]:
    """By what a case stores for each: a plain value as it is, and any other by name or position."""

    def label(position: int, value: Any) -> Any:
        if isinstance(value, enum.Enum):
            return f"{type(value).__name__}.{value.name}"
        is_small = type(value) in (int, float) and abs(value) < 1e9
        is_plain = is_small or value is None or type(value) in (bool, str)
        return value if is_plain else f"<choice {position + 1}>"

    return {label(k, value): value for k, value in enumerate(values)}


def _shown(label: Any, value: Any) -> str:
    return repr(value) if label is value or isinstance(value, tuple) else str(label)


def _values_of(hint: Any) -> list[Any]:
    if hint is bool or (
        isinstance(hint, str) and hint in ("bool", "bool | None", "Optional[bool]")
    ):
        return [False, True]
    if isinstance(hint, enum.EnumMeta):
        return list(hint)
    if typing.get_origin(hint) is typing.Literal:
        return list(typing.get_args(hint))
    is_a_union = "Union" in str(typing.get_origin(hint))
    return [x for each in typing.get_args(hint) if is_a_union for x in _values_of(each)]


def defaults_of(f: Any, template: Arguments | None) -> dict[str, Any]:
    """Of the parameters that the example leaves out, and that can be given by keyword."""
    try:
        parameters = call_parameters(f)
    except (TypeError, ValueError):
        return {}
    given = {*getattr(f, "keywords", ())}
    if template is not None:
        given.update(template.parameters[: len(template.args)], template.kwargs)
    found = {
        p.name: p.default
        for p in parameters
        if p.default is not p.empty and p.kind != p.POSITIONAL_ONLY
    }
    if hasattr(f, "dtype_policy"):  # Every Keras layer takes this.
        found["training"] = bool(found.get("training"))
    return {name: default for name, default in found.items() if name not in given}


def _hints_of(f: Any) -> dict[str, Any]:
    function = inspect.unwrap(main_function(getattr(f, "func", f)))
    function = function if inspect.isroutine(function) else type(function).__call__
    with contextlib.suppress(Exception):  # A name in some annotation is not defined at run time.
        return typing.get_type_hints(function)
    return getattr(function, "__annotations__", {})


class Choices:
    """`stand_ins` are the reference and the surrogate, which have to take the same options."""

    def __init__(
        self, module: Module, template: Arguments | None, stand_ins: Sequence[Module]
    ) -> None:
        self._marked = {
            name: _labelled(mark.values) for name, mark in (template.one_ofs if template else ())
        }
        self._has_an_example = template is not None
        self._defaults = defaults_of(module.f, template)
        for other in stand_ins:
            theirs = defaults_of(other.f, template)
            self._defaults = {k: x for k, x in self._defaults.items() if theirs.get(k, self) is x}
        hints = _hints_of(module.f) if self._defaults else {}
        self._others: dict[str, dict[Any, Any]] = {}
        for name, default in self._defaults.items():
            values = _values_of(hints.get(name)) or _values_of(type(default))
            self._others[name] = _labelled([x for x in values if not _is_same(x, default)])
        alike = all(other.other_modes() == module.other_modes() for other in stand_ins)
        self._modes = module.other_modes() if alike else ()

    def asked_for(self) -> Iterator[Json]:
        """The variations that `one_of` names. Its first value is that of the example."""
        for name, values in self._marked.items():
            for label, value in list(values.items())[1:]:
                yield {"what": f"{name}={_shown(label, value)}", "attrs": {name: label}}

    def not_asked_for(self, ignore: Sequence[str]) -> Iterator[Json]:
        """A signature without an example describes the whole call."""
        for name, values in self._others.items() if self._has_an_example else ():
            default = next(iter(_labelled([self._defaults[name]]).items()))
            hold = f'pass kwargs={{"{name}": {_shown(*default)}}}'
            for label, value in values.items():
                what = f"{name}={_shown(label, value)}"
                yield {"what": what, "hold": hold, "attrs": {name: label}}
        for training in () if "training" in ignore else self._modes:
            what = f"the module in {'training' if training else 'evaluation'} mode"
            yield {"what": what, "hold": 'pass ignore=["training"]', "attrs": {TRAINING: training}}

    def arguments(self, attributes: Sequence[tuple[str, Any]]) -> dict[str, Any]:
        """The values that a case's attributes stand for."""
        known = {**self._others, **self._marked}
        return {
            name: known.get(name, {}).get(label, label)
            for name, label in attributes
            if name not in (TRAINING, AUTOCAST)
        }


def _is_same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and bool(value == default)
