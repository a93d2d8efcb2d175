"""Turns a case's program into Python source over a framework's own ops."""

from __future__ import annotations

import builtins
import contextlib
import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from .._cases import DTYPE_NAMES, FLOATS, Json
from ..frameworks.adapter import Framework, Unsupported
from ..frameworks.dialect import Dialect, Op, Variable
from ..frameworks.source import Code, Names, number
from ..protocol.bound import Program
from .functions import read_table
from .library import import_modules, source_of

# A script has these names beside those of its case.
_IN_SCRIPTS = (
    "f g one d1 d2 got expected direction directions derivative copy compiled item xs filled vjp "
    "jvp vmap"
)
_RESERVED = [*_IN_SCRIPTS.split(), *vars(builtins)]
_DOTTED = re.compile(r"(?<![.\w])(?:torch|jax|jnp|flax|jsparse|tf|mlx|mx)(?:\.\w+)+")
_NON_FINITE = ("nan", "inf", "-inf")


class _Text(str):
    """An attribute that is text. It can only be formatted as a literal."""

    def __format__(self, spec: str) -> str:
        return repr(self[:])


class _Real(float):
    def __format__(self, spec: str) -> str:
        return number(float(self))


def _attribute(name: str, value: Any, wide: bool) -> Any:
    if not (name.isascii() and name.isidentifier()):
        raise Unsupported(f"no attribute is named {name!r}")
    if isinstance(value, float) or value in _NON_FINITE:
        return _Real(value)
    if isinstance(value, str):
        is_float_dtype = value in FLOATS or (name == "dtype" and "float" in value)
        return _Text("f64" if wide and is_float_dtype else value)
    return tuple(map(int, value)) if isinstance(value, list) else value


class Compiler:
    def __init__(
        self, framework: Framework, dialect: Dialect, functions: list[Json], of_a_user: bool = False
    ) -> None:
        """`functions` has the lines of a table, as the program has read them."""
        self.framework = framework
        self.dialect = dialect
        self.namespace: dict[str, Any] = {}
        exec(framework.parts.spelling.imports, self.namespace)
        for helper in dialect.helpers.values():
            with contextlib.suppress(ImportError):  # A library of layers need not be installed.
                exec(helper, self.namespace)
        self.of_a_user = of_a_user
        self.modules = import_modules(functions, self.namespace) if of_a_user else []
        exec("\n".join(f"import {module}" for module in self.modules), self.namespace)
        ops = {} if of_a_user else dialect.ops
        table = {name: op if isinstance(op, Op) else Op(op) for name, op in ops.items()}
        self.table = {name: op for name, op in table.items() if self._has(op.needs)}
        forms = [line for line in functions if "name" in line]
        self.table.update(read_table(forms, lambda call: of_a_user or self._has_all(call)))
        # One function for each source, so that a framework finds it in its caches.
        self._define = functools.lru_cache(maxsize=256)(self._define_anew)

    def ops(self) -> list[Json]:
        return [
            {
                "name": name,
                "family": name.rpartition(".")[0],
                "differences": op.differences,
                "signatures": op.signatures,
                **({"source": source} if self.of_a_user and (source := source_of(name)) else {}),
            }
            for name, op in self.table.items()
        ]

    def program(self, case: Json) -> Program:
        mapped = case.get("vmap") or ()
        for step in case["program"]:
            if mapped and step["op"].endswith("_") and step["args"][0] not in mapped:
                raise Unsupported("an in-place op cannot write a batch into an unmapped tensor")
        # Rendered at once, so that an op that is missing cannot pass for one that raises.
        native = self.source(case)
        return lambda wide: self._define(self.source(case, wide=True) if wide else native)

    def source(self, case: Json, wide: bool = False) -> str:
        """The definition of `g`, from all inputs to the results, after those of its bodies."""
        names, scope = self.scope(case)
        writer = _Writer(self, names, wide)
        writer.define("g", scope, case)
        return "\n".join(writer.lines)

    def scope(self, case: Json) -> tuple[Names, dict[str, Variable]]:
        """A variable for each input."""
        names = Names([*_RESERVED, *self.namespace])
        scope = {}
        for tensor in case["inputs"]:
            variable = scope[tensor["name"]] = Variable(names.fresh(tensor["name"]))
            mapped = tensor["name"] in (case.get("vmap") or ())
            variable.input = None if mapped else tensor
            variable.is_complex = tensor.get("complex", False)
            variable.is_sparse = tensor.get("set") == "sparse"
            variable.rank = len(tensor["shape"]) - mapped - variable.is_complex
        return names, scope

    def helpers(self, source: str) -> list[str]:
        """The definitions that the source uses."""
        used = set(re.findall(r"(?<![.\w])\w+", source))
        return [code for name, code in self.dialect.helpers.items() if name in used]

    def _define_anew(self, source: str) -> Callable[..., Any]:
        defined: dict[str, Callable[..., Any]] = dict(self.namespace)
        exec(source, defined)
        return defined["g"]

    def _has_all(self, call: str) -> bool:
        """Whether this version of the framework has what a call and its helpers name."""
        return all(map(self._has, _DOTTED.findall(" ".join([call, *self.helpers(call)]))))

    def _has(self, dotted: str) -> bool:
        module, *path = dotted.split(".")
        try:
            return not dotted or functools.reduce(getattr, path, self.namespace[module]) is not None
        except (AttributeError, ImportError, KeyError):
            return False


_signature = functools.lru_cache(maxsize=None)(inspect.signature)


class _Writer:
    def __init__(self, compiler: Compiler, names: Names, wide: bool) -> None:
        self.compiler = compiler
        self.names = names
        self.wide = wide
        self.lines: list[str] = []

    def define(self, name: str, scope: dict[str, Variable], body: Json) -> None:
        """Never nested, since JAX would compile a body again for each call that defines it."""
        head, scope = f"def {name}({', '.join(scope.values())}):", dict(scope)
        lines, results = [], []
        for step in body["program"]:
            lines.append(self._step(step, scope))
            results = _outs(step)
        returned = ", ".join(scope[result] for result in body.get("outputs") or results)
        # A case's function gives a tensor or a tuple; a body always gives a list.
        lines.append(f"return {returned}" if name == "g" else f"return [{returned}]")
        self.lines += [head, *(f"    {line}" for line in lines)]

    def _step(self, step: Json, scope: dict[str, Variable]) -> str:
        op = self.compiler.table.get(step["op"])
        if op is None:
            hint = "; if it is from your own table, pass --functions" * ("." in step["op"])
            raise Unsupported(f"{self.compiler.framework.name} has no op {step['op']}{hint}")
        bodies = []
        for body in step.get("bodies", []):
            bodies.append(self.names.fresh("body"))
            params = {name: Variable(self.names.fresh(name)) for name in body["params"]}
            self.define(bodies[-1], params, body)
        attrs = {
            name: _attribute(name, value, self.wide)
            for name, value in step.get("attrs", {}).items()
            if value is not None or op.signatures
        }
        for name, value in attrs.items() if op.signatures else ():
            if isinstance(value, str) and value in DTYPE_NAMES:
                attrs[name] = Code(
                    self.compiler.framework.parts.spelling.dtype.format(dtype=DTYPE_NAMES[value])
                )
        if bodies:
            attrs["bodies"] = bodies
        args = [scope[name] for name in step.get("args", [])]
        try:
            if not op.signatures:
                _signature(op.render).bind(*args, **attrs)
        except TypeError as error:
            raise Unsupported(f"{step['op']} has no such form here: {error}") from None
        expression = op.render(*args, **attrs)
        outs = [Variable(self.names.fresh(name)) for name in _outs(step)]
        scope.update(zip(_outs(step), outs))
        targets = f"[{outs[0]}]" if op.several and len(outs) == 1 else ", ".join(outs)
        return f"{targets} = {expression}"


def _outs(step: Json) -> list[str]:
    outs: list[str] = step["out"] if isinstance(step["out"], list) else [step["out"]]
    return outs
