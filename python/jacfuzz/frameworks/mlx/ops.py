"""The engine's ops, as MLX spells them."""

from __future__ import annotations

from typing import Any

from ..dialect import Dialect, Idiom, Op, as_in_numpy, directly, dtype_name, each, listed

_HELPERS = {
    "symmetric": "symmetric = lambda x: (x + x.swapaxes(-1, -2)) / 2",
    "tril": "tril = mx.tril",
    "triu": "triu = mx.triu",
    "layer": """import mlx.utils
def layer(module):
    def call(weights, *args, **keywords):
        given, end = [], 0
        for name, own in mlx.utils.tree_flatten(module.trainable_parameters()):
            start, end = end, end + own.size
            given.append((name, weights[mx.arange(start, end) % weights.size].reshape(own.shape)))
        return module.update(mlx.utils.tree_unflatten(given))(*args, **keywords)
    return call""",
}
_ALIKE = "reshape expand_dims broadcast_to meshgrid stack unstack slice tensordot".split()

_OPS: dict[str, Any] = {
    **{name: op for name, op in as_in_numpy("mx").items() if name in _ALIKE},
    **directly(
        "mx",
        """abs acos acosh add asin asinh atan atan2 atanh ceil cos cosh divide equal erf erfinv exp
        expm1 floor greater greater_equal less less_equal log log10 log1p log2 logaddexp logical_and
        logical_not logical_or maximum minimum multiply negative not_equal pow reciprocal remainder
        sigmoid sign sin sinh sqrt square subtract tan tanh trunc where
        max mean min std var flip squeeze matmul matrix_transpose outer tril triu""",
    ),
    **directly("mlx.nn", "relu elu silu softplus leaky_relu log_softmax"),
    "softmax": lambda x, axis=-1: f"mx.softmax({x}, {axis})",
    "astype": lambda x, dtype, copy=True: (
        f"{x}.astype(mx.{dtype_name(dtype).replace('bool', 'bool_')})"
    ),
    "take_along_axis": lambda x, indices, axis=-1: f"mx.take_along_axis({x}, {indices}, {axis})",
    "permute_dims": lambda x, axes: f"mx.transpose({x}, {each(axes)})",
    "concat": lambda *xs, axis=0: f"mx.concatenate({listed(xs)}, {axis})",
    "stop_gradient": Op(lambda x: f"mx.stop_gradient({x})", differences=False),
}

DIALECT = Dialect(
    _OPS,
    _HELPERS,
    "mx",
    "mx.allclose({}, {}, 1e-3, 1e-5, equal_nan=True)",
    "mx.isfinite({}).all()",
    [
        Idiom(
            "mx.vjp({f}, [{args}], [{directions}])[1]",
            "mx.jvp({f}, [{args}], [{directions}])[1]",
            "mx.jvp({f}, [{args}], [{directions}])[0]",
            "mx.vmap({f}, {axes})",
            takes_lists=True,
        )
    ],
)
