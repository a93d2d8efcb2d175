"""A user's function together with the weights that it owns."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

Weights = Mapping[str, Any]


class Module:
    """This one is a plain function, and has none."""

    has_parts = False
    # The names of the weights that are among the arguments too, by their ids.
    given: Mapping[int, str] = {}

    def __init__(self, f: Any) -> None:
        self.f = f
        self.training: bool | None = None
        self.keeps_state = False

    def other_modes(self) -> tuple[bool, ...]:
        """True for training and False for evaluation, where it may not be in that mode already."""
        return ()

    def set_mode(self, training: bool | None) -> None:
        """For what is bound from now on. None is its own."""
        self.training = training

    @contextlib.contextmanager
    def keeping_state(self) -> Iterator[None]:
        """Lets a call start from the state that the last one has left."""
        self.keeps_state = True
        try:
            yield
        finally:
            self.keeps_state = False

    def weights(self) -> Weights:
        """Those that are trained, by their paths. Tied weights are one."""
        return {}

    def left_out(self) -> dict[str, str]:
        """The other weights, and why."""
        return {}

    def notes(self) -> dict[str, str]:
        """What else has been left out in the calls so far, and why."""
        return {}

    def needs_a_call(self) -> bool:
        """Whether its weights are known only after its first call."""
        return False

    def owns(self, tensor: Any) -> bool:
        """Whether a trained tensor that a call has used is one of its weights."""
        return any(tensor is weight for weight in self.weights().values())

    def bound(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        """The function with these weights in place of its own, until this is next asked. All else
        that it owns is in `dtype`, unless that is None."""
        return self.f  # type: ignore[no-any-return]

    def standalone(self, dtype: str | None, weights: Weights) -> Callable[..., Any]:
        """As `bound`, so that its parts can be checked as modules of their own."""
        return self.bound(dtype, weights)

    def parts(self, standalone: Any) -> Iterator[tuple[str, Any]]:
        """Its submodules at any depth, with their paths."""
        return iter(())

    def kept(self) -> contextlib.AbstractContextManager[object]:
        """Undoes what calls do to the user's own module."""
        return contextlib.nullcontext()


def parts_among_attributes(
    node: Any, is_module: Callable[[Any], bool], path: str = "", depth: int = 12
) -> Iterator[tuple[str, Any]]:
    children: Any = ()
    if is_module(node):
        if path:
            yield path, node
        children = vars(node).items()
    elif isinstance(node, (dict, list, tuple)):
        children = node.items() if isinstance(node, dict) else enumerate(node)
    for key, child in list(children) if depth else ():
        if not str(key).startswith("_"):
            yield from parts_among_attributes(
                child, is_module, f"{path}.{key}".lstrip("."), depth - 1
            )
