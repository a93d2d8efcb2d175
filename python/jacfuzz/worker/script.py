"""A program that shows a case's Jacobians with nothing but the framework."""

from __future__ import annotations

import contextlib
import math
import textwrap

import numpy as np

from .. import _tree
from .._cases import DTYPE_NAMES, FLOATS, Json, pack, tensor_data
from ..frameworks.adapter import Form, Unsupported
from ..frameworks.source import literal
from ..protocol.bound import BoundCase, Owner
from .compiler import Compiler
from .shared_source import transforms_used_by


def standalone_script(compiler: Compiler, case: Json, request: Json) -> str:
    return _Script(compiler, case, request["nestings"]).text(request["comment"])


class _Script:
    """`f(x)` is the case as a function of one tensor, which holds all differentiated inputs."""

    def __init__(self, compiler: Compiler, case: Json, nestings: list[list[str]]) -> None:
        self.compiler = compiler
        self.framework = compiler.framework
        self.say = compiler.dialect
        self.case = case
        self.order = max(map(len, nestings), default=1)
        # At order 1 the other mode is the best witness.
        self.nestings = nestings if self.order > 1 else [["reverse"], ["forward"]]
        by_name = {tensor["name"]: tensor for tensor in case["inputs"]}
        self.wrt = [by_name[name] for name in case["wrt"]]
        self.point = np.concatenate([tensor_data(tensor).ravel() for tensor in self.wrt])
        self.floats = {tensor["dtype"] for tensor in case["inputs"]}.intersection(FLOATS)
        self.g = compiler.source(case)
        self.empty = self.point.size == 0
        # Without nestings it is the plain call that dies.
        self.results = self._float_results() if nestings else ["y"]

    def text(self, comment: str) -> str:
        # Nothing that could end the comment, and no line that could declare an encoding.
        comment = "".join(c if c.isprintable() else " " for c in comment)
        head = [f"{self.framework.imports}  # {self.framework.version}", ""]
        head += [f"# {line}" for line in textwrap.wrap(comment, 98)]
        lines = [*self.compiler.helpers(self.g), self.g, *self._picked()]
        if self.case.get("compiled"):
            lines.append(f"eager, g = g, {self.framework.compiler}(g)")
        lines += [*self._mapped(), *self._point()]
        lines += self._seeds()
        shown = {" over ".join(nesting): _nested(nesting) for nesting in self.nestings}
        if "vmap" in self.case:
            shown["value, in a loop"] = "f(x, looped)"
            shown["reverse, in a loop"] = _nested(
                ["reverse"] * self.order, "lambda x: f(x, looped)"
            )
        if self.case.get("compiled"):
            shown["eager value"] = "f(x, eager)"
        if self._differences_help():
            lines.append(self._numeric())
            wide = self.say.cast.format("x", self.framework.dtype_code("float64"))
            below = _nested(["numeric", *["reverse"] * (self.order - 1)])
            shown["differences"] = below if self.floats == {"f64"} else f"{below[:-2]}{wide})"
        for mode in ("reverse", "forward"):
            if any(f"{mode}(" in code for code in shown.values()):
                lines.append(f"def {mode}(f, x):\n{textwrap.indent(self._jacobian(mode), '    ')}")
        calls = ", ".join(f'"{label}": lambda: {code}' for label, code in shown.items())
        lines.append(f'for name, show in {{"value": lambda: f(x), {calls}}}.items():')
        lines.append('    try: print(name, show(), sep="\\n")')
        lines.append('    except Exception as error: print(name, "raises", repr(error))')
        shared = transforms_used_by("\n".join(lines), self.framework.name)
        return "\n".join([*head, *shared, *lines, ""])

    def _seeds(self) -> list[str]:
        m = self.say.module
        eye = self.say.cast.format(f"{m}.eye(n := len({m}.reshape(x, (-1,))))", "x.dtype")
        # An empty tensor has no unit vectors, so there one seed of ones stands for them.
        units = f"{m}.ones_like(x)[None]" if self.empty else f"{m}.reshape({eye}, (n, *x.shape))"
        flat = f"{m}.reshape({m}.zeros_like(x) if d is None else d, (-1,))"
        return [f"units, flat = lambda x: {units}, lambda d, x: {flat}"]

    def _jacobian(self, mode: str) -> str:
        """The body of a function that gives a row for each element of the result."""
        batched = self.case.get("batched_seeds", False)
        # The transforms are those that the adapter takes for the failed nestings.
        adapter, modes = self.framework, max(self.nestings, key=lambda each: each.count("forward"))
        with contextlib.suppress(Unsupported):
            adapter = adapter.for_query(
                Form(modes[::-1], "vmap" in self.case, batched, lambda _: [])
            )
        layout = self.case.get("seed_layout", "contiguous")
        seed = "t.clone()" if adapter.layouts and not batched else "t"
        if layout != "contiguous" and adapter.layouts:
            seed = f"lay_out({seed}, {layout!r})"
        # A transform may mark its argument, and the function may write to it.
        copy = ".clone()" if adapter.layouts else ""
        f, x = f"lambda xs: [f(xs[0]{copy})]", f"x{copy}"
        if mode == "reverse":
            start = f"[y], pullback = {adapter.vjp.__name__}({f}, [{x}], True)"
            owner, one = "y", f"flat(pullback([{seed}])[0], x)"
        else:
            start = f"y = f({x})"
            owner, one = "x", f"flat({adapter.jvp.__name__}({f}, [{x}], [{seed}])[1][0], y)"
        rows = f"[{one} for t in units({owner})]"
        if batched:
            # Other seeds go first, since a batch of one, or its first item, hides what mixes items.
            seeds = f"{self.say.concat}([3 * units({owner}), units({owner})], 0)"
            start += f"\nbatch = vmap(lambda ts: [{one} for t in ts], [0])([{seeds}])[0]"
            rows = "list(batch)[len(batch) // 2 :]"
        return f"{start}\nreturn {self.say.module}.stack({rows}, {int(mode == 'forward')})"

    def _point(self) -> list[str]:
        """Defines `x` and `f`."""
        dtypes = {tensor["dtype"] for tensor in self.wrt}
        whole = {
            "dtype": dtypes.pop() if len(dtypes) == 1 else "f64",
            "shape": self.wrt[0]["shape"] if len(self.wrt) == 1 else self.point.shape,
            "data": pack(self.point),
        }
        args = ", ".join(map(self._argument, self.case["inputs"]))
        head, call = "f(x, g=g)" if self.case.get("compiled") else "f(x)", f"g({args})"
        if "vmap" in self.case:
            head = "f(x, g=mapped)"
        if len(self.results) > 1:
            flat = self.say.cast.format(f"{self.say.module}.reshape(y, (-1,))", "x.dtype")
            call = f"{self.say.concat}([{flat} for y in {call}], 0)"
        return [f"x = {literal(self.framework, whole)}", f"def {head}: return {call}"]

    def _argument(self, tensor: Json) -> str:
        if tensor not in self.wrt:
            code = literal(self.framework, tensor)
            follows_x = tensor["dtype"] in FLOATS[:3] and self._differences_help()
            return self.say.cast.format(code, "x.dtype") if follows_x else code
        code = "x"
        if len(self.wrt) > 1:
            start = sum(math.prod(other["shape"]) for other in self.wrt[: self.wrt.index(tensor)])
            piece = f"x[{start}:{start + math.prod(tensor['shape'])}]"
            code = f"{self.say.module}.reshape({piece}, {tuple(tensor['shape'])})"
        if len({other["dtype"] for other in self.wrt}) > 1:
            code = self.say.cast.format(
                code, self.framework.dtype_code(DTYPE_NAMES[tensor["dtype"]])
            )
        return self.framework.laid_out(code, tensor["shape"], tensor.get("layout", "contiguous"))

    def _mapped(self) -> list[str]:
        if "vmap" not in self.case:
            return []
        axes = tuple(self.case["vmap"].get(tensor["name"]) for tensor in self.case["inputs"])
        size = next(t["shape"][k] for t, k in zip(self.case["inputs"], axes) if k is not None)
        row = f"[a if k is None else a[(slice(None),) * k + (i,)] for a, k in zip(args, {axes})]"
        rows, stack = f"[g(*{row}) for i in range({size})]", f"{self.say.module}.stack"
        if len(self.results) > 1:
            mapped = f"vmap(lambda xs: list(g(*xs)), {axes})(list(args))"
            looped = f"[{stack}(list(ys)) for ys in zip(*{rows})]"
        else:
            mapped, looped = f"vmap(lambda xs: [g(*xs)], {axes})(list(args))[0]", f"{stack}({rows})"
        return [f"mapped = lambda *args: {mapped}", f"looped = lambda *args: {looped}"]

    def _float_results(self) -> list[str]:
        """An expression for each, where `y` is what the function returns."""
        framework, results = self.framework, []
        with contextlib.suppress(Exception):
            returned = BoundCase(framework, self.case, Owner(self.compiler.program)).call_once()
            leaves = list(_tree.leaves(returned, framework.is_tensor))
            self.empty |= all(0 in y.shape for _, y in leaves)
            for keys, y in leaves:
                code = "y" + "".join(f".{k}" if isinstance(k, str) else f"[{k}]" for k in keys)
                if "complex" in framework.dtype(y):
                    results.append(f"as_real({code})")
                elif "float" in framework.dtype(y):
                    results.append(code)
        return results or ["y"]

    def _picked(self) -> list[str]:
        """Makes `g` give its float results alone."""
        if self.results == ["y"]:
            return []
        picked = ", ".join(self.results)
        return [f"g = lambda *args, whole=g: (lambda y: ({picked}))(whole(*args))"]

    def _differences_help(self) -> bool:
        """Whether one fixed step in f64 means anything here."""
        sizes = np.abs(self.point[self.point != 0])
        ops = [step["op"] for step in self.case["program"]]
        return (
            not self.empty
            and len(self.floats) == 1
            and bool(np.all((sizes >= 1e-3) & (sizes <= 1e3)))
            and all(self.compiler.table[op].differences for op in ops)
            and self.g == self.compiler.source(self.case, wide=True)
        )

    def _numeric(self) -> str:
        module = self.say.module
        column = f"{module}.reshape(f(x + h * t) - f(x - h * t), (-1,)) / (2 * h)"
        return f"numeric = lambda f, x, h=1e-6: {module}.stack([{column} for t in units(x)], 1)"


def _nested(nesting: list[str], f: str = "f") -> str:
    """A call of the transforms, outermost first."""
    for mode in reversed(nesting[1:]):
        f = f"lambda x: {mode}({f}, x)"
    return f"{nesting[0]}({f}, x)"
