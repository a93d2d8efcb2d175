"""The engine's ops, as JAX spells them."""

from __future__ import annotations

from typing import Any

from ..dialect import (
    Dialect,
    Idiom,
    Op,
    as_in_numpy,
    directly,
    dtype_name,
    each,
    keywords,
    listed,
    pairs,
    per_axis,
)

_HELPERS = {
    "symmetric": "symmetric = lambda x: (x + x.mT) / 2",
    "self_adjoint": "self_adjoint = lambda x: (x + x.mT.conj()) / 2",
    "jsparse": "from jax.experimental import sparse as jsparse",
    "flax": "import flax.linen",
    "layer": """def layer(module):
    def call(weights, *args, **keywords):
        own = jax.eval_shape(lambda *xs: module.init(jax.random.key(0), *xs, **keywords), *args)
        leaves, tree = jax.tree.flatten(own["params"])
        given, end = [], 0
        for leaf in leaves:
            start, end = end, end + leaf.size
            given.append(jnp.resize(weights, end)[start:].reshape(leaf.shape))
        return module.apply({"params": tree.unflatten(given)}, *args, mutable=True, **keywords)[0]
    return call""",
    "tril": "tril = jnp.tril",
    "triu": "triu = jnp.triu",
    "Rotation": "from jax.scipy.spatial.transform import Rotation",
    "along": """def along(indices, axis):
    grid = list(jnp.indices(indices.shape, sparse=True))
    grid[axis] = indices
    return tuple(grid)""",
    "in_a_batch": "in_a_batch = lambda op, x, rank: op(x) if x.ndim > rank + 1 else op(x[None])[0]",
    "loop": """def loop(holds, step, state, limit):
    going = lambda s: (s[0] < limit) & holds(*s[1])[0].reshape(())
    return jax.lax.while_loop(going, lambda s: (s[0] + 1, step(*s[1])), (0, state))[1]
loop = jax.jit(loop, static_argnums=(0, 1))""",
    "callback_sin": """import numpy as np
@jax.custom_jvp
@jax.jit
def callback_sin(x):
    host = lambda x: np.sin(np.asarray(x, float)).astype(x.dtype)
    like = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return jax.pure_callback(host, like, x, vmap_method="sequential")
callback_sin.defjvps(lambda t, y, x: t * jnp.cos(x))""",
}


def _with_dtype(function: str) -> Op:
    def render(x: str, dtype: str | None = None, **options: Any) -> str:
        return f"{function}({x}{keywords(dtype=dtype and repr(dtype_name(dtype)), **options)})"

    return Op(render, needs=function)


def _segments(function: str) -> Op:
    return Op(lambda data, ids, num_segments: f"jax.ops.{function}({data}, {ids}, {num_segments})")


def _pad(x: str, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> str:
    fill = constant_values if mode == "constant" else None
    options = keywords(mode=None if mode == "constant" else mode, constant_values=fill)
    return f"jnp.pad({x}, {pairs(x, pad_width)}{options})"


def _convolution(rank: int) -> Op:
    def render(
        x: str,
        weight: str,
        bias: str | None = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
    ) -> str:
        named = isinstance(padding, str)
        pads = repr(padding.upper()) if named else [(p, p) for p in per_axis(padding, rank)]
        options = keywords(rhs_dilation=per_axis(dilation, rank), feature_group_count=groups)
        strides = per_axis(stride, rank)
        y = f"jax.lax.conv_general_dilated(_, {weight}, {strides}, {pads}{options})"
        y = f"in_a_batch(lambda _: {y}, {x}, {rank})"
        return y if bias is None else f"{y} + {bias}.reshape(-1{', 1' * rank})"

    return Op(render)


def _max_pool(rank: int) -> Op:
    def render(x: str, kernel_size: Any, stride: Any = None, padding: Any = 0) -> str:
        def whole(lead: object, last: object) -> str:
            return f"({lead},) * ({x}.ndim - {rank}) + {last}"

        window = whole(1, per_axis(kernel_size, rank))
        strides = whole(1, per_axis(stride or kernel_size, rank))
        pads = whole((0, 0), tuple((p, p) for p in per_axis(padding, rank)))
        return f"jax.lax.reduce_window({x}, -jnp.inf, jax.lax.max, {window}, {strides}, {pads})"

    return Op(render)


def _sampler(call: str) -> Op:
    # The numbers that JAX draws depend on the dtype, so f64 is no reference for f32.
    def render(*args: str, shape: Any = None, seed: Any = 0) -> str:
        sizes = f"({' + '.join(args)}).shape" if shape is None else each(shape)
        key = f"jax.random.key({sum(each(seed))})"
        return call.format(*args, key=key, like=f"{sizes}, {args[0]}.dtype")

    return Op(render, differences=False)


_OPS: dict[str, Any] = {
    **as_in_numpy("jnp"),
    **directly(
        "jnp",
        """abs acos acosh add asin asinh atan atan2 atanh ceil copysign cos cosh divide equal exp
        expm1 floor floor_divide greater greater_equal hypot less less_equal log log10 log1p log2
        logaddexp logical_and logical_not logical_or maximum minimum multiply negative
        not_equal positive pow reciprocal remainder round sign sin sinc sinh sqrt square subtract
        tan tanh trunc where clip
        max mean min std var sort flip roll squeeze moveaxis
        matmul matrix_transpose outer tril triu vecdot""",
    ),
    **directly("jax.nn", "relu elu silu sigmoid softplus leaky_relu softmax log_softmax logsumexp"),
    **directly("jax.scipy.special", "digamma erf erfc erfinv lgamma=gammaln xlogy"),
    **directly("jnp.linalg", "cholesky cross det diagonal eigh eigvalsh inv matrix_norm qr"),
    **directly("jnp.linalg", "matrix_power slogdet solve svd svdvals vector_norm"),
    "gelu": lambda x, approximate="none": f"jax.nn.gelu({x}, {approximate in ('tanh', True)})",
    "astype": lambda x, dtype, copy=True: f'{x}.astype("{dtype_name(dtype)}")',
    "sum": _with_dtype("jnp.sum"),
    "prod": _with_dtype("jnp.prod"),
    "cumulative_sum": _with_dtype("jnp.cumulative_sum"),
    "cumulative_prod": _with_dtype("jnp.cumulative_prod"),
    "trace": _with_dtype("jnp.linalg.trace"),
    "masked_softmax": lambda x, mask, axis=-1: (
        f"jax.nn.softmax({x}, {axis}, where={mask}) if {mask}.dtype == bool "
        f"else jax.nn.softmax({x} + (1 - {mask}) * -1e9, {axis})"
    ),
    # Indices and segments
    "take": lambda x, indices, axis=None: f"jnp.take({x}, {indices}, {axis})",
    "take_along_axis": lambda x, indices, axis=-1: f"jnp.take_along_axis({x}, {indices}, {axis})",
    "scatter_add": lambda x, indices, updates, axis=0: (
        f"{x}.at[along({indices}, {axis})].add({updates})"
    ),
    "scatter_max": lambda x, indices, updates, axis=0: (
        f"{x}.at[along({indices}, {axis})].max({updates})"
    ),
    **{f"segment_{how}": _segments(f"segment_{how}") for how in ("sum", "prod", "max", "min")},
    # Shapes
    "permute_dims": lambda x, axes: f"{x}.transpose({[a % len(each(axes)) for a in each(axes)]})",
    "broadcast_arrays": Op(lambda *xs: f"jnp.broadcast_arrays(*{listed(xs)})", several=True),
    "concat": lambda *xs, axis=0: f"jnp.concatenate({listed(xs)}, {axis})",
    "repeat": lambda x, repeats, axis=None: (
        f"jnp.repeat({x}, jnp.array({repeats}), {axis})"
        if isinstance(repeats, tuple)
        else f"jnp.repeat({x}, {repeats}, {axis})"
    ),
    "tile": lambda x, repetitions: f"jnp.tile({x}, {repetitions})",
    "pad": _pad,
    # Matrices and layers
    "conv1d": _convolution(1),
    "conv2d": _convolution(2),
    "max_pool1d": _max_pool(1),
    "max_pool2d": _max_pool(2),
    "uniform": _sampler("jax.random.uniform({key}, {like}, {0}, {1})"),
    "normal": _sampler("{0} + {1} * jax.random.normal({key}, {like})"),
    # JAX does not check its parameters, so those that describe no distribution give NaN here.
    "truncated_normal": _sampler(
        "{0} + {1} * jax.random.truncated_normal({key}, ({2} - {0}) / {1}, ({3} - {0}) / {1}, "
        "{like}) + jnp.where(({1} > 0) & ({2} < {3}), 0, jnp.nan)"
    ),
    # Control flow
    "cond": Op(
        lambda pred, *xs, bodies: (
            f"jax.lax.cond({pred}.reshape(()), {bodies[0]}, {bodies[1]}, *{listed(xs)})"
        ),
        several=True,
    ),
    "checkpoint": Op(
        lambda *xs, bodies: f"jax.checkpoint({bodies[0]})(*{listed(xs)})", several=True
    ),
    "stop_gradient": Op(lambda x: f"jax.lax.stop_gradient({x})", differences=False),
}

DIALECT = Dialect(
    _OPS,
    _HELPERS,
    "jnp",
    "jnp.allclose({}, {}, 1e-3, 1e-5, True)",
    "jnp.isfinite({}).all()",
    [
        Idiom(
            "jax.vjp({f}, {args})[1]({cotangent})",
            "jax.jvp({f}, {arg_tuple}, {direction_tuple})[1]",
            "jax.jvp({f}, {arg_tuple}, {direction_tuple})[0]",
            "jax.vmap({f}, {axes})",
        )
    ],
)
