"""tf.function, and the ops to which XLA may give another right result than an eager call."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from .. import parts
from ..adapter import Unsupported
from ..compilation import Compilation

_RANDOM_OP = re.compile("Random|TruncatedNormal|Multinomial")
# The flag, and its value, with which an op leaves a sign or an order open.
_OPEN_IF = {
    "SelfAdjointEigV2": ("compute_v", True),
    "Svd": ("compute_uv", True),
    "TopKV2": ("sorted", False),
}


def _nodes(graph: Any) -> list[Any]:
    definition = graph.as_graph_def()
    return [*definition.node, *(node for f in definition.library.function for node in f.node_def)]


def _leaves_a_choice(node: Any) -> bool:
    if node.op in _OPEN_IF:
        flag, value = _OPEN_IF[node.op]
        return bool(node.attr[flag].b == value)
    return node.op == "Qr" or _RANDOM_OP.search(node.op) is not None


@contextlib.contextmanager
def _eagerly() -> Iterator[None]:
    was = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(was)


class Compilers(parts.Compilers):
    backends = {  # noqa: RUF012
        "graph": parts.Backend("tf.function({}, autograph=False)", 0.4),
        "xla": parts.Backend("tf.function({}, autograph=False, jit_compile=True)", 0.8),
    }
    traces_each_shape = True  # Forward mode traces each op.

    def compiled(self, f: Callable[..., Any], name: str | bool, imports: str) -> Callable[..., Any]:
        def traced(*args: Any) -> Any:
            results = f(*args)
            if any(map(_leaves_a_choice, _nodes(tf.compat.v1.get_default_graph()))):
                raise Unsupported("XLA may choose other random numbers, signs or orders")
            return results

        return super().compiled(traced if name == "xla" else f, name, imports)

    def compilation(self, f: Any) -> Compilation:
        return _Traced() if hasattr(f, "get_concrete_function") else Compilation()

    def stop_optimising(self) -> None:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


class _Traced(Compilation):
    def __init__(self) -> None:
        super().__init__(_eagerly)

    def makes_own_choices(self, f: Callable[..., Any], *args: Any) -> bool:
        def without_results() -> None:
            f(*args)

        try:
            graph = tf.function(without_results, autograph=False).get_concrete_function().graph
        except Exception:
            return False  # The compiled call will show whose fault that is.
        nodes = _nodes(graph)
        uses_xla = any(node.attr["_XlaMustCompile"].b for node in nodes)
        return uses_xla and any(map(_leaves_a_choice, nodes))
