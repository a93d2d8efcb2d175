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
    order: int = 1
    is_a_check: bool = False  # The test has given it to gradcheck or check_grads.


# Is given a call before it runs, and gives what to call once it has worked.
Note = Callable[[Callable[[], "Call | None"]], Callable[[], None]]
# Makes the call of a hooked function's arguments. None passes it over.
Describe = Callable[..., "Call | None"]


def watched(original: Callable[..., Any], note: Note, describe: Describe) -> Callable[..., Any]:
    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        keep = note(lambda: describe(*args, **kwargs))
        result = original(*args, **kwargs)
        if result is not False:  # That is how gradcheck fails if it may not raise.
            keep()
        return result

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
