"""A short program that fails while a finding's fault is there, with nothing but the framework."""

from __future__ import annotations

import itertools
import math
import re
import textwrap
from collections.abc import Iterator

from .._cases import Json
from ..protocol.server import describe
from .compiler import Compiler
from .listing import Listing, listings

_MOST_ATTEMPTS = 40
_LINE_LENGTH = 98


def standalone_script(compiler: Compiler, case: Json, request: Json) -> str:
    """The shortest that does show the fault, and otherwise none.

    One that is to kill the process is only run if the request says so, and `attempt` picks it.
    """
    scripts = itertools.islice(_candidates(compiler, case, request), _MOST_ATTEMPTS)
    if request["verdict"] not in ("crash", "timeout"):
        return next((script for script in scripts if _shows(script, request)), "")
    script = next(itertools.islice(scripts, request["attempt"], None), "")
    if request["run"]:
        _shows(script, request)
    return script


def _shows(script: str, request: Json) -> bool:
    try:
        exec(script, {})
    except Exception as error:
        if request["verdict"] != "exception":
            return isinstance(error, AssertionError)
        return _gist(describe(error)) in _gist(request["detail"], 10**6)
    return False


def _gist(message: str, length: int = 45) -> str:
    """Shapes and counts vary with the directions."""
    return "".join(filter(str.isalpha, message))[:length]


def _candidates(compiler: Compiler, case: Json, request: Json) -> Iterator[str]:
    # Nothing that could end the comment, and no line that could declare an encoding.
    comment = "".join(c if c.isprintable() else " " for c in request["comment"])
    comment = re.split("; (?:check|look) ", comment)[0].removesuffix(".") + "."
    remarks = [f"# {line}" for line in textwrap.wrap(comment, _LINE_LENGTH, max_lines=3)]
    nestings = [nesting[::-1] for nesting in request["nestings"]] or [[]]
    entry = request.get("entry")
    kinds = [_at_the_entry] if entry else []
    if request["verdict"] == "wrong_value":
        kinds = [_of_values]
    elif request["verdict"] in ("exception", "crash", "timeout"):
        kinds = [_of_a_call]
    elif request["convention"]:
        kinds = [_of_a_convention]
    elif request["by_vmap"] and "vmap" not in case:
        kinds = [_of_a_batch]
    else:
        kinds.append(_of_any_direction)
    for kind in kinds:
        wide = kind is _at_the_entry and request["entry"]["in_f64"]
        for modes in nestings[:1] if kind is _at_the_entry else nestings:
            for listing in listings(compiler, case, modes, wide):
                for ending in kind(listing, request):
                    yield listing.text(remarks, ending)


def _at_the_entry(listing: Listing, request: Json) -> Iterator[list[str]]:
    entry = request["entry"]
    lines, got = listing.entry(entry["output"], entry["inputs"])
    expected, error = float(entry["expected"]), abs(float(entry["got"]) - float(entry["expected"]))
    test = 'abs(got) < float("inf")'
    if math.isfinite(error):
        digits = max(6, 3 + int(math.log10(max(abs(expected), error) / error))) if error else 17
        test = (
            f"abs(got {'+' if expected < 0 else '-'} {abs(expected):.{digits}g}) < {error / 3:.1g}"
        )
    should = "finite" if math.isnan(expected) else f"{expected:.9g}"
    yield [*lines, f"got = {got}", f'assert {test}, f"{{got}} should be {should}"']


def _of_any_direction(listing: Listing, request: Json) -> Iterator[list[str]]:
    """What no entry shows: a derivative that is not finite, not linear, or of another shape."""
    for along in listing.with_a_free_direction():
        lines, got = along.defined(), "got = derivative(direction)"
        if request["verdict"] != "wrong_gradient":
            yield [*lines, got, f"assert {listing.say.all_finite.format('got')}, got"]
            continue
        yield [*lines, got, f"assert tuple(got.shape) == {along.result.shape}, got.shape"]
        if listing.is_empty():
            yield lines + listing.comparison("derivative(direction)", "0 * derivative(direction)")
        else:
            yield lines + listing.comparison(
                "derivative(-2 * direction)", "-2 * derivative(direction)"
            )


def _of_a_batch(listing: Listing, request: Json) -> Iterator[list[str]]:
    for along, rows in itertools.product(listing.with_a_free_direction(), (2, 3)):
        lines = along.defined(rows)
        mapped = listing.mapped("derivative", "directions")
        if request["verdict"] in ("wrong_gradient", "nonfinite_gradient"):
            looped = (
                f"{listing.say.module}.stack([derivative(direction) for direction in directions])"
            )
            yield lines + listing.comparison(mapped, looped)
        else:
            yield [*lines, mapped]


def _of_a_convention(listing: Listing, request: Json) -> Iterator[list[str]]:
    convention = request["convention"]
    for along in listing.with_a_free_direction():
        lines, direction, plain = along.defined(), along.direction, "derivative(direction)"
        other = listing.framework.parts.memory.laid_out("direction", direction.shape, convention)
        if (factor := request["seed_factor"]) != 1:
            other = f"{factor!r} * direction"
            got = f"derivative({other})" + f" / {factor!r}" * (factor != 0)
            plain = plain if factor else f"0 * {plain}"
        elif convention == "stride_zero":
            got, plain = (
                "derivative(direction.new_ones(()).expand(direction.shape))",
                "derivative(direction * 0 + 1)",
            )
        elif convention == "overwrites":
            lines.append("derivative(copy := direction.clone())")
            got, plain = "copy", "direction"
        else:
            got = f"derivative({other})"
        yield (
            lines + listing.comparison(got, plain)
            if request["verdict"] == "wrong_gradient"
            else [*lines, got]
        )


def _of_a_call(listing: Listing, request: Json) -> Iterator[list[str]]:
    evaluated = listing.framework.parts.spelling.evaluated.format
    if request["convention"]:
        yield from _of_a_convention(listing, request)
    elif request["by_vmap"] and "vmap" not in listing.case:
        yield from _of_a_batch(listing, request)
    elif not listing.modes:
        yield [evaluated(listing.call())]
    else:
        for lines, derivative, direction, _ in listing.with_a_free_direction():
            lines = [*lines, f"direction = {direction.code()}"]
            yield [*lines, evaluated(derivative)]
            if listing.case.get("compiled"):
                # A compiled function keeps what it has traced for an earlier derivative.
                yield [*lines, listing.a_backward_pass(), derivative]
        if listing.is_empty():
            # An empty direction from NumPy has strides of zero, as that of a sum has.
            yield from _of_a_convention(listing, {**request, "convention": "stride_zero"})


def _of_values(listing: Listing, request: Json) -> Iterator[list[str]]:
    for got, expected in listing.values():
        yield listing.comparison(got, expected)
