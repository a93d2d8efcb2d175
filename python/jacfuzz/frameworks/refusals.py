"""Tells an exception that says "not offered" from one that says "broken"."""

from __future__ import annotations

import dis
import re
from collections.abc import Callable
from typing import NamedTuple

from .adapter import Form, Unsupported

_NOT_IMPLEMENTED = re.compile(
    r"not (yet |been )?implemented|unimplemented|(not|n't) (currently |yet )?supported|"
    r"does(n't| not) (yet |currently )?support|do(n't| not) (yet |currently )?support",
    re.IGNORECASE,
)
# Mistakes that are described in those words too: type errors, and a misshapen tangent.
_MISTAKE = re.compile(
    r"not supported between instances|' object does(n't| not) support|"
    r"operator, (with|on) (a|two) bool tensors? is not supported|"
    r"forward gradient that has a different size"
)
_MISSING = re.compile(r"^(module '|'\w*(Tensor|Array\w*)' object has no attribute)")


class Failure(NamedTuple):
    """A transform of a user's function has raised."""

    error: BaseException
    form: Form
    in_backward: bool  # The function had been recorded, and a cotangent was being pulled back.
    can_be_recorded: Callable[[], bool]  # For reverse mode.


class Refusals:
    def __init__(self, package: str, wording: str = r"(?!)") -> None:
        """`wording` matches what the framework says when it declines a transform."""
        self.package, self.wording = package, re.compile(wording)

    def lacks(self, failure: Failure) -> bool:
        """Whether a user's function does not offer the transform, and has not broken in it.

        That follows from who raised, where, and which class, and never from the words.
        """
        error, form = failure.error, failure.form
        if isinstance(error, MemoryError):
            return True
        if raised_outside(error, self.package):
            return False
        # A function that needs concrete values has no batch form, and nor need its rules.
        if form.batched or not form.modes:
            return True
        plain_reverse = form.modes == ["reverse"] and not form.mapped
        return isinstance(error, NotImplementedError) and not plain_reverse

    def declines(self, error: Exception, transformed: bool) -> bool:
        """Whether one of the framework's own ops says that something is not offered."""
        if isinstance(error, (Unsupported, MemoryError, ModuleNotFoundError)):
            return True
        text = str(error)
        if isinstance(error, NotImplementedError):
            return not _MISTAKE.search(text)
        if not transformed and isinstance(error, AttributeError):
            return bool(_MISSING.search(text))
        if isinstance(error, (IndexError, AttributeError, NameError)) or _MISTAKE.search(text):
            return False
        return bool(_NOT_IMPLEMENTED.search(text) or self.wording.search(text))


def raised_outside(error: BaseException, package: str) -> bool:
    """Whether a raise statement outside the package is the source of the error."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] != "RAISE_VARARGS":
        return False
    return str(last.tb_frame.f_globals.get("__name__")).partition(".")[0] != package
