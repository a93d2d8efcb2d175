"""A program that shows a case's Jacobians with nothing but the framework."""

from __future__ import annotations

import contextlib
import math
import textwrap
from dataclasses import dataclass

import numpy as np

from . import _tree
from ._compile import Compiler
from ._evaluate import BoundCase, Owner
from ._source import literal
from ._wire import DTYPE_NAMES, FLOATS, Json, pack, tensor_data


@dataclass(frozen=True)
class _Phrases:
    """Both `reverse(f, x)` and `forward(f, x)` give a row for each element of the result."""

    module: str  # Has stack and reshape.
    concat: str
    cast: str
    as_real: str
    units: str
    reverse: str
    forward: str
    vmap: str  # Of `g`, over the arguments whose entry in `{axes}` is not None.
    unstack: str


_TORCH = _Phrases(
    module="torch",
    concat="torch.cat",
    cast="{}.to({})",
    as_real="torch.stack([{0}.real, {0}.imag], -1)",
    units="torch.eye(x.numel()).to(x.dtype).reshape(x.numel(), *x.shape)",
    reverse="""y = f(x := x.clone().requires_grad_())
rows = [torch.autograd.grad(y, x, t, retain_graph=True{graph})[0] for t in {units_y}]
return torch.stack([row.flatten() for row in rows])""",
    forward="""with (ad := torch.autograd.forward_ad).dual_level():
    columns = [ad.unpack_dual(f(ad.make_dual(x.clone(), t.clone())))[1] for t in units(x)]
    return torch.stack([(0 * f(x) if c is None else c).flatten() for c in columns], 1)""",
    vmap="torch.func.vmap(g, {axes})(*args)",
    unstack="torch.unbind({}, {})",
)
_JAX = _Phrases(
    module="jnp",
    concat="jnp.concatenate",
    cast="{}.astype({})",
    as_real="jnp.stack([{0}.real, {0}.imag], -1)",
    units="jnp.eye(x.size, dtype=x.dtype).reshape(x.size, *x.shape)",
    reverse="""y, pullback = jax.vjp(f, x)
return jnp.stack([pullback(t)[0].ravel() for t in units(y)])""",
    forward="return jnp.stack([jax.jvp(f, (x,), (t,))[1].ravel() for t in units(x)], 1)",
    vmap="jax.vmap(g, {axes})(*args)",
    unstack="jnp.moveaxis({}, {}, 0)",
)
_TENSORFLOW = _Phrases(
    module="tf",
    concat="tf.concat",
    cast="tf.cast({}, {})",
    as_real="tf.stack([tf.math.real({0}), tf.math.imag({0})], -1)",
    units="tf.reshape(tf.cast(tf.eye(n := x.shape.num_elements()), x.dtype), [n, *x.shape])",
    reverse="""with tf.GradientTape(persistent=True) as tape:
    tape.watch(x)
    y = f(x)
return tf.stack([tf.reshape(tape.gradient(y, x, t, "zero"), [-1]) for t in units(y)])""",
    forward="""columns = []
for t in units(x):
    with tf.autodiff.ForwardAccumulator(x, t) as accumulator:
        y = f(x)
    columns.append(tf.reshape(accumulator.jvp(y, "zero"), [-1]))
return tf.stack(columns, 1)""",
    vmap="tf.vectorized_map(lambda at: g(*[at.get(i, a) for i, a in enumerate(args)]), {{\n"
    "    i: tf.experimental.numpy.moveaxis(args[i], k, 0) for i, k in enumerate({axes}) "
    "if k is not None}})",
    unstack="tf.unstack({}, axis={})",
)
_PHRASES = {"torch": _TORCH, "jax": _JAX, "tensorflow": _TENSORFLOW}

# Where the adapter goes through torch.func, or sends all seeds through vmap, so must the script.
_TORCH_FUNC = {
    "reverse": """y, pullback = torch.func.vjp(f, x)
return torch.stack([pullback(t)[0].flatten() for t in {units_y}])""",
    "forward": """columns = [torch.func.jvp(f, (x,), (t,))[1] for t in units(x)]
return torch.stack([column.flatten() for column in columns], 1)""",
}
_LAID_OUT_UNITS = {
    "contiguous": "units(y)",
    "transposed": "units(y).permute(0, *range(y.ndim, 0, -1)).contiguous()"
    ".permute(0, *range(y.ndim, 0, -1))",
    "strided": "torch.stack([0 * units(y), units(y)], -1)[..., 1]",
}
_BATCHED = {
    "torch": {
        # Other seeds go first, since a batch of one, or its first item, hides what mixes items.
        "reverse": """y, pullback = torch.func.vjp(f, x)
rows = torch.func.vmap(pullback)(torch.cat([3 * units(y), units(y)]))[0]
return rows.reshape(-1, x.numel())[y.numel() :]""",
        "forward": """column = lambda t: torch.func.jvp(f, (x,), (t,))[1].flatten()
return torch.func.vmap(column)(torch.cat([3 * units(x), units(x)]))[x.numel() :].T""",
    },
    "jax": {
        "reverse": "return jax.jacrev(f)(x).reshape(-1, x.size)",
        "forward": "return jax.jacfwd(f)(x).reshape(-1, x.size)",
    },
    "tensorflow": {
        "reverse": """with tf.GradientTape() as tape:
    tape.watch(x)
    y = f(x)
return tf.reshape(tape.jacobian(y, x, "zero"), [-1, tf.size(x)])""",
        "forward": """def column(t):
    with tf.autodiff.ForwardAccumulator(x, t) as accumulator:
        y = f(x)
    return tf.reshape(accumulator.jvp(y, "zero"), [-1])
return tf.transpose(tf.vectorized_map(column, units(x)))""",
    },
}
# An empty tensor has no unit vectors, so there one seed of ones stands for them.
_ONE_SEED = {
    "torch": {
        "reverse": """y = f(x := x.clone().requires_grad_())
return torch.autograd.grad(y.sum(), x{graph})[0]""",
        "forward": """with (ad := torch.autograd.forward_ad).dual_level():
    return ad.unpack_dual(f(ad.make_dual(x.clone(), torch.ones_like(x))))[1]""",
    },
    "jax": {
        "reverse": "return jax.grad(lambda x: f(x).sum())(x)",
        "forward": "return jax.jvp(f, (x,), (jnp.ones_like(x),))[1]",
    },
    "tensorflow": {
        "reverse": """with tf.GradientTape() as tape:
    tape.watch(x)
    y = f(x)
return tape.gradient(y, x, tf.ones_like(y), "zero")""",
        "forward": """with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as accumulator:
    y = f(x)
return accumulator.jvp(y, "zero")""",
    },
}
_TORCH_BATCH_OF_ONES = {
    "reverse": """y, pullback = torch.func.vjp(f, x)
return torch.func.vmap(pullback)(y.new_ones(3, *y.shape))[0]""",
    "forward": """column = lambda t: torch.func.jvp(f, (x,), (t,))[1]
return torch.func.vmap(column)(x.new_ones(3, *x.shape))""",
}


def standalone_script(compiler: Compiler, case: Json, request: Json) -> str:
    return _Script(compiler, case, request["nestings"]).text(request["comment"])


def _define(head: str, body: str) -> str:
    return f"def {head}:\n{textwrap.indent(body, '    ')}"


class _Script:
    """`f(x)` is the case as a function of one tensor, which holds all differentiated inputs."""

    def __init__(self, compiler: Compiler, case: Json, nestings: list[list[str]]) -> None:
        self.compiler = compiler
        self.framework = compiler.framework
        self.say = _PHRASES[self.framework.name]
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
        lines = [f"{self.framework.imports}  # {self.framework.version}", ""]
        lines += [f"# {line}" for line in textwrap.wrap(comment, 98)]
        lines += [*self.compiler.helpers(self.g), self.g, *self._picked()]
        if self.case.get("compiled"):
            lines.append(f"eager, g = g, {self.framework.compiler}(g)")
        lines += [*self._mapped(), *self._point()]
        if not self.empty:
            lines.append(f"units = lambda x: {self.say.units}")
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
                lines.append(_define(f"{mode}(f, x)", self._rule(mode)))
        calls = ", ".join(f'"{label}": lambda: {code}' for label, code in shown.items())
        lines.append(f'for name, show in {{"value": lambda: f(x), {calls}}}.items():')
        lines.append('    try: print(name, show(), sep="\\n")')
        lines.append('    except Exception as error: print(name, "raises", repr(error))')
        return "\n".join(lines) + "\n"

    def _rule(self, mode: str) -> str:
        rule: str = getattr(self.say, mode)
        twice_forward = any(nesting.count("forward") > 1 for nesting in self.nestings)
        if self.empty and self.say is _TORCH and self.case.get("batched_seeds"):
            rule = _TORCH_BATCH_OF_ONES[mode]
        elif self.empty:
            rule = _ONE_SEED[self.framework.name][mode]
        elif self.case.get("batched_seeds"):
            rule = _BATCHED[self.framework.name][mode]
        elif self.say is _TORCH and (twice_forward or "vmap" in self.case):
            rule = _TORCH_FUNC[mode]
        units = _LAID_OUT_UNITS[self.case.get("seed_layout", "contiguous")]
        return rule.format(graph=", create_graph=True" if self.order > 1 else "", units_y=units)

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
        sliced = self.say.unstack.format("a", "k")
        row = f"[a if k is None else {sliced}[i] for a, k in zip(args, {axes})]"
        rows, stack = f"[g(*{row}) for i in range({size})]", f"{self.say.module}.stack"
        several = len(self.results) > 1
        looped = f"[{stack}(list(ys)) for ys in zip(*{rows})]" if several else f"{stack}({rows})"
        return [
            f"mapped = lambda *args: {self.say.vmap.format(axes=axes)}",
            f"looped = lambda *args: {looped}",
        ]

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
                    results.append(self.say.as_real.format(code))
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
