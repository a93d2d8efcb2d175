"""What a framework's hooks say about the calls that a test suite makes."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple


class Call(NamedTuple):
    name: str
    f: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    # Tells of a float argument whether the test differentiates it. None if that is unknown.
    varies: Callable[[Any], bool] | None
    code: Sequence[Any] = ()  # The user's functions or class behind `f`, if that is a wrapper.
    # For a call of gradcheck or check_grads: what it states of `order`, `modes`, `rtol` and `atol`.
    options: Mapping[str, Any] | None = None


class Traced:
    """Stands for a tensor of which only the shape and the dtype are known."""

    def __init__(self, shape: Sequence[int], dtype: str) -> None:
        self.shape, self.dtype = tuple(shape), dtype


# Is given a call before it runs, and gives what to tell afterwards whether it has worked.
Note = Callable[[Callable[[], "Call | None"]], Callable[[bool], None]]
# Makes the call of a hooked function's arguments. None passes it over.
Describe = Callable[..., "Call | None"]


def watched(original: Callable[..., Any], note: Note, describe: Describe) -> Callable[..., Any]:
    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        finish, result = note(lambda: describe(*args, **kwargs)), False
        try:
            result = original(*args, **kwargs)
            return result
        finally:
            finish(result is not False)  # That is also how gradcheck fails if it may not raise.

    return call


def replace(undo: contextlib.ExitStack, owner: Any, name: str, value: Any) -> None:
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)
    setattr(owner, name, value)


def full_name(f: Any) -> str:
    while isinstance(f, functools.partial):
        f = f.func
    owner = getattr(f, "__self__", None)
    named = owner if isinstance(owner, type) else f if hasattr(f, "__qualname__") else type(f)
    return f"{named.__module__}.{named.__qualname__}".replace(".<locals>", "")


def belongs_to(name: str, *packages: str) -> bool:
    return name.partition(".")[0] in packages
