"""A case and its nested derivatives, as lines of a script."""

from __future__ import annotations

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .. import _tree
from .._cases import FLOATS, Doubles, Json, case_dtype, pack, tensor_data
from ..frameworks.adapter import Form, Framework, Unsupported
from ..frameworks.dialect import Idiom
from ..frameworks.source import literal
from ..protocol.bound import BoundCase, Owner
from ..protocol.roles import Role
from .compiler import Compiler
from .shared_source import transforms_used_by

_MOST_PICKS = 6
_ALL = -1  # As a pick.


class Part(NamedTuple):
    """A tensor that a derivative takes or gives."""

    framework: Framework
    dtype: str
    shape: tuple[int, ...]
    layout: str = "contiguous"  # Of a direction like it.

    def literal(self, data: Doubles) -> str:
        layout = self.layout if data.shape == self.shape else "contiguous"
        tensor = {"dtype": self.dtype, "shape": data.shape, "data": pack(data), "layout": layout}
        return literal(self.framework, tensor)

    def code(self, rows: int = 0) -> str:
        """A direction whose elements differ, or so many of them."""
        shape = (rows, *self.shape) if rows else self.shape
        count = np.arange(math.prod(shape), dtype=float)
        return self.literal(np.asarray(((count % 7 + 1) * (-1) ** (count // 2)).reshape(shape)))


class Directional(NamedTuple):
    """The outermost derivative along `direction`, with the lines that it needs."""

    lines: list[str]
    derivative: str
    direction: Part
    result: Part

    def defined(self, rows: int = 0) -> list[str]:
        """With `direction`, or so many `directions`."""
        direction = f"direction{'s' * bool(rows)} = {self.direction.code(rows)}"
        return [*self.lines, f"derivative = lambda direction: {self.derivative}", direction]


def listings(compiler: Compiler, case: Json, modes: Sequence[str], wide: bool) -> Iterator[Listing]:
    """First in the framework's usual words, and then through the adapter's own transforms."""
    if wide:
        widened = [{**x, "dtype": "f64"} if x["dtype"] in FLOATS else x for x in case["inputs"]]
        case = {**case, "inputs": widened}
    adapter, batched = compiler.framework, case.get("batched_seeds", False)
    with contextlib.suppress(Unsupported):
        adapter = adapter.for_query(Form(list(modes), "vmap" in case, batched, lambda _: []))
    copies = "[x.clone() for x in [{args}]]" if adapter.parts.memory.has_layouts else "[{args}]"
    pullback = f"{adapter.vjp.__name__}({{listed}}, {copies}, False)[1]"
    pushed = f"{adapter.jvp.__name__}({{listed}}, {copies}, [{{directions}}])"
    own = Idiom(
        reverse=f"filled({pullback}([{{directions}}]), [{{args}}])",
        forward=f"filled(*{pushed}[::-1])",
        primal=f"{pushed}[0]",
        vmap="(lambda *xs: vmap({listed}, {axes})(list(xs)){only})",
        takes_lists=True,
    )
    usual = [i for i in compiler.dialect.idioms if i.forward or "forward" not in modes]
    usual = [i for i in usual if i.vmap or not ("vmap" in case or batched)]
    results = (
        _results(compiler, case, bool(modes))
        if modes or "vmap" in case or "compiled" in case
        else []
    )
    for idiom in *usual, own:
        yield Listing(compiler, case, modes, idiom, wide, results)


def _results(compiler: Compiler, case: Json, only_floats: bool) -> list[tuple[str, Part]]:
    """Each result, with the code that takes it from `{}`."""
    framework, found = compiler.framework, []
    mapped = case.get("vmap", {})
    batch = [x["shape"][mapped[x["name"]]] for x in case["inputs"] if x["name"] in mapped][:1]
    bound = BoundCase(framework, case, Owner(compiler.program))
    constant = bound.marked_as_constant() if compiler.of_a_user and only_floats else []
    for k, (keys, y) in enumerate(_tree.leaves(bound.call_once(), framework.is_tensor)):
        if k in constant:
            continue
        code = "{}" + "".join(f".{n}" if isinstance(n, str) else f"[{n}]" for n in keys)
        if "complex" in framework.dtype(y):
            code, y = f"as_real({code})", framework.parts.algebra.as_real(y)
        if (dtype := case_dtype(framework.dtype(y))) in FLOATS or not only_floats:
            found.append((code, Part(framework, str(dtype), (*batch, *y.shape))))
    return found


class Listing:
    """`f` is the case as a function of its differentiated inputs, and gives its float results."""

    def __init__(
        self,
        compiler: Compiler,
        case: Json,
        modes: Sequence[str],
        idiom: Idiom,
        wide: bool,
        results: list[tuple[str, Part]],
    ) -> None:
        self.framework, self.say = compiler.framework, compiler.dialect
        self.case, self.modes, self._idiom = case, modes, idiom
        self._source = compiler.source(case, wide)
        self._helpers, self._modules = compiler.helpers, compiler.modules
        self._names = {name: str(variable) for name, variable in compiler.scope(case)[1].items()}
        by_name = {tensor["name"]: tensor for tensor in case["inputs"]}
        self._wrt = [by_name[name] for name in case["wrt"]]
        self._args = ", ".join(self._names[name] for name in case["wrt"])
        layout = case.get("seed_layout", "contiguous")
        self._inputs = [
            Part(self.framework, x["dtype"], tuple(x["shape"]), layout) for x in self._wrt
        ]
        self._picks = [code for code, _ in results]
        self._outputs = [part._replace(layout=layout) for _, part in results]

    def text(self, remarks: list[str], ending: list[str]) -> str:
        tensors = [
            f"{self._names[x['name']]} = {literal(self.framework, {**x, 'layout': 'contiguous'})}"
            for x in self.case["inputs"]
        ]
        code = "\n".join([*tensors, *self._function(), *ending])
        code = "\n".join([*self._helpers(code), code])
        shared = transforms_used_by(code, self.framework.name)
        if "filled(" in code:
            zeros = f"{self.say.module}.zeros_like(x) if d is None else d"
            shared.append(f"filled = lambda ds, xs: [{zeros} for d, x in zip(ds, xs)]")
        first, *others = self.framework.parts.spelling.imports.splitlines()
        others += [f"import {module}" for module in self._modules]
        head = [f"{first}  # {self.framework.version}", *others, *remarks]
        return "\n".join([*head, *shared, code, ""])

    def is_empty(self) -> bool:
        return all(0 in part.shape for part in self._outputs)

    def call(self) -> str:
        return f"f({self._args})"

    def a_backward_pass(self) -> str:
        directions = [part.code() for part in self._outputs]
        return self._derivative("reverse", "f", len(directions), directions)(0)

    def mapped(self, f: str, argument: str) -> str:
        return f"{self._spell(self._idiom.vmap, f, False, axes=(0,))}({argument})"

    def comparison(self, got: str, expected: str) -> list[str]:
        test = f"got.shape == expected.shape and {self.say.close.format('got', 'expected')}"
        return [f"got = {got}", f"expected = {expected}", f"assert {test}, (got, expected)"]

    def values(self) -> Iterator[tuple[str, str]]:
        """Each result under the case's transform, and without it."""
        several = len(self._outputs) > 1
        for k in range(len(self._outputs)):
            pick = f"[{k}]" * several
            if "vmap" in self.case:
                axes = self.case["vmap"]
                item = ", ".join(
                    f"{variable}[{':, ' * axes[name]}item]" if name in axes else variable
                    for name, variable in self._names.items()
                )
                loop = f"[one({item}){pick} for item in range({self._outputs[k].shape[0]})]"
                yield self.call() + pick, f"{self.say.module}.stack({loop})"
            elif self.case.get("compiled"):
                yield self.call() + pick, f"one({', '.join(self._in_roles(self._given()))}){pick}"
            if self.modes == ["forward"] and self._idiom.primal:
                directions = [part.code() for part in self._inputs]
                primal = self._spell(self._idiom.primal, "f", several, directions=directions)
                yield primal + f"[{k}]" * (several or self._idiom.takes_lists), self.call() + pick

    def entry(self, output: int, inputs: Sequence[int]) -> tuple[list[str], str]:
        """The definitions and the expression for one entry. See the pipe protocol."""
        point = np.concatenate([tensor_data(x).ravel() for x in self._wrt])
        order = len(self.modes)
        moved = [{j: 1.0} for j in inputs[:order]]
        moved[-1].update(
            {j: 1.0 if point[j] == point[inputs[order - 1]] else -1.0 for j in inputs[order:]}
        )
        lines: list[str] = []
        f, parts, running = "f", self._outputs, {output: 1.0}
        for level, (mode, along) in enumerate(zip(self.modes, moved), 1):
            forward = mode == "forward"
            directions = _unit_directions(
                self._inputs if forward else parts, along if forward else running
            )
            derivative = self._derivative(mode, f, len(parts), directions)
            parts, running = (parts, running) if forward else (self._inputs, along)
            terms = [(*_place(parts, position), weight) for position, weight in running.items()]
            if level == order:
                break
            [(k, within, _)] = terms
            f = f"d{level}"
            lines.append(f"{f} = lambda {self._args}: {derivative(k)}")
            parts, running = [parts[k]], {within: 1.0}
        code = []
        for k, within, weight in terms:
            index = ", ".join(map(str, np.unravel_index(within, parts[k].shape)))
            code.append(f"{'-' * (weight < 0)}float({derivative(k)}{f'[{index}]' * bool(index)})")
        return lines, " + ".join(code)

    def with_a_free_direction(self) -> Iterator[Directional]:
        """One for each choice of tensors, and then one that keeps all of the inner levels'."""
        choices = range(max(len(self._inputs), len(self._outputs)))
        picks = itertools.product(choices, repeat=len(self.modes) + 1)
        yield from itertools.islice(filter(None, map(self._with_picks, picks)), _MOST_PICKS)
        if len(self.modes) > 1 and len(choices) > 1:
            yield from filter(None, [self._with_picks([_ALL] * (len(self.modes) - 1) + [0, 0])])

    def _with_picks(self, picks: Sequence[int]) -> Directional | None:
        """A pick for the result of each level, and one for the direction."""
        lines: list[str] = []
        f, parts = "f", self._outputs
        for level, (mode, k) in enumerate(zip(self.modes, picks), 1):
            owners, results = (self._inputs, parts) if mode == "forward" else (parts, self._inputs)
            last = level == len(self.modes)
            if k >= len(results) or (last and picks[-1] >= len(owners)):
                return None
            directions = [
                "direction" if last and i == picks[-1] else x.code() for i, x in enumerate(owners)
            ]
            derivative = self._derivative(mode, f, len(parts), directions)(k)
            if last:
                return Directional(lines, derivative, owners[picks[-1]], results[k])
            f, parts = f"d{level}", results if k == _ALL else [results[k]]
            lines.append(f"{f} = lambda {self._args}: {derivative}")
        return None

    def _derivative(
        self, mode: str, f: str, results: int, directions: list[str]
    ) -> Callable[[int], str]:
        """The code for each of its tensors."""
        forward = mode == "forward"
        code = self._spell(
            self._idiom.forward if forward else self._idiom.reverse,
            f,
            results > 1,
            directions=directions,
        )
        is_bare = forward and results == 1 and not self._idiom.takes_lists
        if is_bare:
            return lambda k: code
        several = (results if forward else len(self._inputs)) > 1
        return lambda k: f"tuple({code})" if k == _ALL and several else f"{code}[{max(k, 0)}]"

    def _spell(
        self,
        template: str,
        f: str,
        several: bool,
        directions: Sequence[str] = (),
        axes: object = None,
    ) -> str:
        return template.format(
            f=f,
            listed=f"lambda xs: [{'*' * several}{f}(*xs)]",
            only="[0]" * (not several),
            args=self._args,
            arg_tuple=_as_tuple(self._args.split(", ")),
            directions=", ".join(directions),
            direction_tuple=_as_tuple(directions),
            cotangent=_as_tuple(directions) if several else "".join(directions[:1]),
            axes=axes,
        )

    def _function(self) -> list[str]:
        """Defines `f` and, if that is mapped or compiled, `one` for a plain call on all inputs."""
        everything = ", ".join(self._names.values())
        lines = self._source.splitlines()
        one_step = re.fullmatch(r" +(\w+(?:, \w+)*) = (.*)", lines[1]) if len(lines) == 3 else None
        mapped, compiled = "vmap" in self.case, self.case.get("compiled")
        # As in the adapter, a role lies inside vmap, and outside what is compiled.
        outer, inner = self._given(), list(self._names.values())
        if mapped:
            inner = self._in_roles(inner)
        elif compiled:
            outer = self._in_roles(outer)
        else:
            inner = self._in_roles(outer)
        call = f"g({', '.join(inner)})"
        if one_step and lines[2].strip() == f"return {one_step[1]}":
            as_it_is = call == f"g({everything})"
            lines, call = (
                ([], one_step[2])
                if as_it_is
                else ([f"g = lambda {everything}: {one_step[2]}"], call)
            )
        if len(self._picks) > 1:
            call = (
                f"(lambda out: {_as_tuple([pick.format('out') for pick in self._picks])})({call})"
            )
        elif self._picks not in ([], ["{}"]):
            call = self._picks[0].format(f"({call})")
        if not mapped and not compiled:
            return [*lines, f"f = lambda {self._args}: {call}"]
        lines.append(f"one = lambda {everything}: {call}")
        whole = "compiled" if compiled else "one"
        if compiled:
            lines.append(
                f"compiled = {self.framework.parts.compilers.backend(compiled).code.format('one')}"
            )
        if mapped:
            axes = tuple(self.case["vmap"].get(name) for name in self._names)
            whole = self._spell(self._idiom.vmap, whole, len(self._picks) > 1, axes=axes)
        return [*lines, f"f = lambda {self._args}: {whole}({', '.join(outer)})"]

    def _given(self) -> list[str]:
        in_place = any(step["op"].endswith("_") for step in self.case["program"])
        return [
            self.framework.parts.memory.laid_out(
                name + ".clone()" * in_place, x["shape"], x.get("layout", "contiguous")
            )
            for name, x in zip(self._names.values(), self.case["inputs"])
        ]

    def _in_roles(self, codes: list[str]) -> list[str]:
        return [Role.of(x).code(code, x["shape"]) for code, x in zip(codes, self.case["inputs"])]


def _as_tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _place(parts: Sequence[Part], position: int) -> tuple[int, int]:
    """Which tensor a flat position lies in, and where."""
    for k, part in enumerate(parts):
        if position < math.prod(part.shape):
            return k, position
        position -= math.prod(part.shape)
    raise Unsupported("the entry lies outside the results")


def _unit_directions(parts: Sequence[Part], weights: dict[int, float]) -> list[str]:
    directions = [np.zeros(part.shape) for part in parts]
    for position, weight in weights.items():
        k, within = _place(parts, position)
        directions[k].flat[within] = weight
    return [part.literal(direction) for part, direction in zip(parts, directions)]
