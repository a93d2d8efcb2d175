"""The engine's ops, as TensorFlow spells them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._cases import tensor_data
from ..dialect import (
    Dialect,
    Idiom,
    Op,
    Variable,
    as_in_numpy,
    directly,
    dtype_name,
    each,
    keywords,
    listed,
    only_if,
    pairs,
    per_axis,
)

NUMPY = "tf.experimental.numpy"

_HELPERS = {
    # TensorFlow reads one triangle of these, and its gradient is for symmetric input only.
    "symmetric": "symmetric = lambda x: (x + tf.linalg.matrix_transpose(x)) / 2",
    "self_adjoint": "self_adjoint = lambda x: (x + tf.linalg.adjoint(x)) / 2",
    "layer": """def layer(kind, *sizes, made={}, **options):
    def call(weights, *args, **keywords):
        key = repr((kind, sizes, options, weights.dtype, [x.shape for x in args]))
        if key not in made:
            with tf.init_scope():
                built = kind(*sizes, dtype=weights.dtype.name, **options)
                built(*[tf.zeros(x.shape, x.dtype) for x in args])
            made[key] = built
        own, given, end = made[key], [], 0
        for shape in (tf.TensorShape(v.shape) for v in own.trainable_variables):
            start, end = end, end + shape.num_elements()
            positions = [k % weights.shape[0] for k in range(start, end)]
            given.append(tf.reshape(tf.gather(weights, tf.constant(positions, tf.int32)), shape))
        kept = [v.value for v in own.non_trainable_variables]
        return tf.keras.Layer.stateless_call(own, given, kept, *args, **keywords)[0]
    return call""",
    "tril": "tril = lambda x: tf.linalg.band_part(x, -1, 0)",
    "triu": "triu = lambda x: tf.linalg.band_part(x, 0, -1)",
    "along": """def along(x, indices, axis):
    grid = tf.meshgrid(*[tf.range(n) for n in indices.shape], indexing="ij")
    grid[axis] = tf.cast(indices, tf.int32) % x.shape[axis]
    return tf.stack(grid, -1)""",
    "channels_last": """def channels_last(op, x, rank):
    if len(x.shape) == rank + 1:
        return channels_last(op, x[None], rank)[0]
    y = op(tf.transpose(x, [0, *range(2, rank + 2), 1]))
    return tf.transpose(y, [0, rank + 1, *range(1, rank + 1)])""",
    "callback_sin": """import numpy as np
@tf.custom_gradient
def callback_sin(x):
    y = tf.numpy_function(np.sin, [x], x.dtype)
    y.set_shape(x.shape)
    return y, lambda dy: dy * tf.cos(x)""",
    "pull_back": """\
def pull_back(f, xs, direction):
    with tf.GradientTape() as tape: tape.watch(xs); y = f(*xs)
    return tape.gradient(y, xs, direction, "zero")""",
    "push_forward": """\
def push_forward(f, xs, directions):
    with tf.autodiff.ForwardAccumulator(xs, directions) as accumulator: y = f(*xs)
    return accumulator.jvp(y, "zero")""",
}


def _reduction(function: str) -> Op:
    return Op(
        lambda x, axis=None, keepdims=False, correction=0: only_if(
            correction == 0, f"{function}({x}{keywords(axis=axis, keepdims=keepdims or None)})"
        )
    )


def _cumulative(function: str) -> Op:
    return Op(
        lambda x, axis=0, include_initial=False: only_if(
            not include_initial, f"{function}({x}, {axis})"
        )
    )


def _segments(how: str) -> Op:
    def render(data: str, ids: Variable, num_segments: int) -> str:
        # The sorted op takes the number of segments from the last id.
        if ids.input is not None and ids.is_known_vector():
            known = tensor_data(ids.input)
            if known.size and known[-1] == num_segments - 1 and np.all(np.diff(known) >= 0):
                return f"tf.math.segment_{how}({data}, {ids})"
        return f"tf.math.unsorted_segment_{how}({data}, {ids}, {num_segments})"

    return Op(render)


def _scatter(function: str) -> Op:
    return Op(
        lambda x, indices, updates, axis=0: (
            f"{function}({x}, along({x}, {indices}, {axis}), {updates})"
        )
    )


def _take(x: str, indices: str, axis: int | None = None) -> str:
    if axis is None:
        return f"tf.gather(tf.reshape({x}, [-1]), {indices} % {x}.shape.num_elements())"
    return f"tf.gather({x}, {indices} % {x}.shape[{axis}], axis={axis})"


def _roll(x: str, shift: Any, axis: Any = None) -> str:
    if axis is None:
        return f"tf.reshape(tf.roll(tf.reshape({x}, [-1]), {sum(each(shift))}, 0), {x}.shape)"
    return f"tf.roll({x}, {list(per_axis(shift, len(each(axis))))}, {list(each(axis))})"


def _pad(x: str, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> str:
    options = ', "REFLECT"' if mode == "reflect" else keywords(constant_values=constant_values)
    return only_if(mode != "edge", f"tf.pad({x}, {pairs(x, pad_width)}{options})")


def _convolution(rank: int) -> Op:
    def render(
        x: str,
        weight: str,
        bias: str | None = None,
        stride: Any = 1,
        padding: Any = "valid",
        dilation: Any = 1,
        groups: int = 1,  # TensorFlow reads it off the shapes.
    ) -> str:
        image, named = "_", '"SAME"' if padding == "same" else '"VALID"'
        if not isinstance(padding, str):
            image = f"tf.pad(_, {[(p, p) for p in (0, *per_axis(padding, rank), 0)]})"
        taps = f"tf.transpose({weight}, {[*range(2, rank + 2), 1, 0]})"
        options = keywords(dilations=per_axis(dilation, rank))
        y = f"tf.nn.convolution({image}, {taps}, {per_axis(stride, rank)}, {named}{options})"
        y = y if bias is None else f"tf.nn.bias_add({y}, {bias})"
        return f"channels_last(lambda _: {y}, {x}, {rank})"

    return Op(render)


def _pool(how: str, rank: int) -> Op:
    def render(
        x: str, kernel_size: Any, stride: Any = None, padding: Any = 0, **options: Any
    ) -> str:
        sizes = f"{per_axis(kernel_size, rank)}, {per_axis(stride or kernel_size, rank)}"
        dilation = max(each(options.get("dilation", 1)))
        return only_if(
            not any(each(padding)) and dilation == 1 and not options.get("ceil_mode"),
            f'channels_last(lambda _: tf.nn.{how}{rank}d(_, {sizes}, "VALID"), {x}, {rank})',
        )

    return Op(render)


def _seed(seed: Any) -> list[int]:
    return [*each(seed), 0][:2]


def _sampler(function: str, call: str) -> Op:
    # The numbers that TensorFlow draws depend on the dtype, so f64 is no reference for f32.
    def render(*args: str, shape: Any = None, seed: Any = 0) -> str:
        sizes = f"tf.shape({' + '.join(args)})" if shape is None else list(each(shape))
        return f"tf.random.{function}({sizes}, {_seed(seed)}, {call.format(*args)})"

    return Op(render, differences=False)


_OPS: dict[str, Any] = {
    **as_in_numpy("tf"),
    **directly(
        "tf.math",
        """abs acos acosh add asin asinh atan atan2 atanh ceil cos cosh digamma divide equal erf
        erfc erfinv exp expm1 floor floor_divide=floordiv greater greater_equal less less_equal
        lgamma log log1p logical_and logical_not logical_or maximum minimum multiply
        negative not_equal pow reciprocal remainder=floormod round sigmoid sign sin sinh softplus
        sqrt square subtract tan tanh xlogy""",
    ),
    **directly("tf", "where positive=identity squeeze"),
    **directly("tf.nn", "relu silu softmax log_softmax"),
    **directly(NUMPY, "hypot log2 logaddexp moveaxis outer tril triu"),
    **directly("tf.linalg", "det inv slogdet matrix_transpose"),
    "elu": lambda x, alpha=1: f"tf.keras.activations.elu({x}, {alpha})",
    "leaky_relu": lambda x, negative_slope=0.01: f"tf.nn.leaky_relu({x}, {negative_slope})",
    "gelu": lambda x, approximate="none": f"tf.nn.gelu({x}, {approximate in ('tanh', True)})",
    "astype": lambda x, dtype, copy=True: f"tf.cast({x}, tf.{dtype_name(dtype)})",
    "clip": lambda x, low=None, high=None, min='float("-inf")', max='float("inf")': (
        f"tf.clip_by_value({x}, {low or min}, {high or max})"
    ),
    # Reductions
    **{name: _reduction(f"tf.reduce_{name}") for name in "sum prod mean max min logsumexp".split()},
    "var": _reduction("tf.math.reduce_variance"),
    "std": _reduction("tf.math.reduce_std"),
    "cumulative_sum": _cumulative("tf.math.cumsum"),
    "cumulative_prod": _cumulative("tf.math.cumprod"),
    "diff": lambda x, *, axis=-1, n=1: f"{NUMPY}.diff({x}, {n}, {axis})",
    "vector_norm": lambda x, axis=None, keepdims=False, ord=2: only_if(
        ord > 0 and (axis is None or len(each(axis)) == 1),
        f"tf.norm({x}, {ord}, {None if axis is None else (*each(axis), 0)[0]}, {keepdims})",
    ),
    "masked_softmax": lambda x, mask, axis=-1: (
        f"tf.keras.layers.Softmax({axis}, dtype={x}.dtype.name)({x}, mask={mask})"
    ),
    # Indices and segments
    "take": _take,
    "take_along_axis": lambda x, indices, axis=-1: (
        f"{NUMPY}.take_along_axis({x}, {indices} % {x}.shape[{axis}], {axis})"
    ),
    "scatter_add": _scatter("tf.tensor_scatter_nd_add"),
    "scatter_max": _scatter("tf.tensor_scatter_nd_max"),
    "sort": lambda x, axis=-1, descending=False, stable=True: (
        f'tf.sort({x}, {axis}, "{"DESCENDING" if descending else "ASCENDING"}")'
    ),
    **{f"segment_{how}": _segments(how) for how in ("sum", "mean", "prod", "max", "min")},
    # Shapes
    "permute_dims": lambda x, axes: (
        f"tf.transpose({x}, {[a % len(each(axes)) for a in each(axes)]})"
    ),
    "flip": lambda x, axis=None: (
        f"tf.reverse({x}, {f'tf.range(len({x}.shape))' if axis is None else list(each(axis))})"
    ),
    "roll": _roll,
    "repeat": lambda x, repeats, axis=None: f"tf.repeat({x}, {repeats}, {axis})",
    "tile": lambda x, repetitions: f"{NUMPY}.tile({x}, {list(each(repetitions))})",
    "pad": _pad,
    # Matrices
    "diagonal": lambda x, offset=0: f"tf.linalg.diag_part({x}, k={offset})",
    "trace": lambda x, offset=0: only_if(offset == 0, f"tf.linalg.trace({x})"),
    "cross": lambda a, b, axis=-1: only_if(axis == -1, f"tf.linalg.cross({a}, {b})"),
    "matmul": lambda a, b: (
        f"{NUMPY if a.is_known_vector() or b.is_known_vector() else 'tf'}.matmul({a}, {b})"
    ),
    "solve": lambda a, b: (
        f"tf.linalg.solve({a}, {b}[:, None])[:, 0]"
        if b.is_known_vector()
        else f"tf.linalg.solve({a}, {b})"
    ),
    "cholesky": lambda x, upper=False: only_if(not upper, f"tf.linalg.cholesky(symmetric({x}))"),
    "eigh": lambda x: f"tf.linalg.eigh(symmetric({x}))",
    "eigvalsh": lambda x: f"tf.linalg.eigvalsh(symmetric({x}))",
    "svdvals": lambda x: f"tf.linalg.svd({x}, compute_uv=False)",
    "qr": lambda x, mode="reduced": only_if(mode == "reduced", f"tf.linalg.qr({x})"),
    # Layers and samplers
    **{f"conv{rank}d": _convolution(rank) for rank in (1, 2)},
    **{f"{how}{rank}d": _pool(how, rank) for how in ("max_pool", "avg_pool") for rank in (1, 2)},
    "normal": _sampler("stateless_normal", "{0}, {1}, {0}.dtype"),
    "uniform": _sampler("stateless_uniform", "{0}, {1}, {0}.dtype"),
    # It also rejects and redraws, so it is not even continuous.
    "truncated_normal": _sampler("stateless_parameterized_truncated_normal", "{0}, {1}, {2}, {3}"),
    # Control flow
    "cond": Op(
        lambda pred, *xs, bodies: (
            f"tf.cond({pred}, lambda: {bodies[0]}(*{listed(xs)}), "
            f"lambda: {bodies[1]}(*{listed(xs)}))"
        ),
        several=True,
    ),
    "while_loop": Op(
        lambda *xs, bodies, max_iterations=32: (
            f"tf.while_loop(lambda *_: {bodies[0]}(*_)[0], {bodies[1]}, {listed(xs)}, "
            f"maximum_iterations={max_iterations})"
        ),
        several=True,
    ),
    "checkpoint": Op(
        lambda *xs, bodies: f"tf.recompute_grad({bodies[0]})(*{listed(xs)})", several=True
    ),
    "stop_gradient": Op(lambda x: f"tf.stop_gradient({x})", differences=False),
}

_IDIOM = Idiom(
    "pull_back({f}, [{args}], {cotangent})", "push_forward({f}, [{args}], [{directions}])"
)
DIALECT = Dialect(
    _OPS,
    _HELPERS,
    "tf",
    "tf.experimental.numpy.allclose({}, {}, 1e-3, 1e-5, True)",
    "tf.reduce_all(tf.math.is_finite({}))",
    [_IDIOM],
)
