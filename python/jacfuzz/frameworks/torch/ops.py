"""The engine's ops, as PyTorch spells them."""

from __future__ import annotations

from typing import Any

from ..dialect import (
    Dialect,
    Idiom,
    Op,
    as_in_numpy,
    direct,
    directly,
    dtype_name,
    each,
    indexed,
    keywords,
    listed,
    only_if,
    pairs,
    sliced,
)

F = "torch.nn.functional"
LINALG = "torch.linalg"

_HELPERS = {
    "push_forward": """\
def push_forward(f, xs, directions, ad=torch.autograd.forward_ad):
    with ad.dual_level():
        return ad.unpack_dual(f(*map(ad.make_dual, xs, directions))).tangent""",
    # PyTorch reads one triangle of these, and documents its gradient for symmetric input only.
    "symmetric": "symmetric = lambda x: (x + x.transpose(-1, -2)) / 2",
    "self_adjoint": "self_adjoint = lambda x: (x + x.mH) / 2",
    "layer": """def layer(kind, *sizes, training=True, made={}, **options):
    if (key := (kind, training, *sizes, *options.items())) not in made:
        with torch._C._DisableFuncTorch():
            made[key] = kind(*sizes, **options).double().train(training)
    def call(weights, *args, **keywords):
        state = {name: x.to(weights.dtype, copy=True) for name, x in made[key].named_buffers()}
        end = 0
        for name, own in made[key].named_parameters():
            start, end = end, end + own.numel()
            state[name] = weights[torch.arange(start, end) % len(weights)].view(own.shape)
        return torch.func.functional_call(made[key], state, args, keywords)
    return call""",
    "tril": "tril = torch.tril",
    "triu": "triu = torch.triu",
    "segments": """def segments(data, ids, count, how, empty):
    index = ids.long().reshape(-1, *[1] * (data.ndim - 1)).expand_as(data)
    start = data.new_full((count, *data.shape[1:]), empty)
    return start.scatter_reduce(0, index, data, how, include_self=False)""",
    "masked": """def masked(x, mask):
    if mask.dtype == torch.bool:
        return torch.where(mask, x, x.new_tensor(float("-inf")))
    return x + (1 - mask) * -1e9""",
    "loop": """def loop(holds, step, state, limit):
    for _ in range(limit):
        state = step(*state) if holds(*state)[0] else state
    return state""",
    "callback_sin": """import numpy as np
class callback_sin(torch.autograd.Function):
    forward = staticmethod(lambda x: torch.tensor(np.sin(x.detach().double().numpy())).to(x.dtype))
    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)
    backward = jvp = staticmethod(lambda ctx, t: t * ctx.saved_tensors[0].cos())
    vmap = staticmethod(lambda info, axes, x: (callback_sin.apply(x), axes[0]))""",
    "recomputed": """def recomputed(body, *args):
    from torch.utils.checkpoint import checkpoint
    return checkpoint(lambda *args: tuple(body(*args)), *args, use_reentrant=False)""",
}


def _dtype(dtype: str | None) -> str | None:
    return dtype and f"torch.{dtype_name(dtype)}"


def _reduction(function: str) -> Op:
    def render(x: str, axis: Any = None, keepdims: bool = False, **more: Any) -> str:
        dims = f"tuple(range({x}.ndim))" if axis is None else axis
        if "dtype" in more:
            more["dtype"] = _dtype(more["dtype"])
        return f"{function}({x}{keywords(dim=dims, keepdim=keepdims or None, **more)})"

    return Op(render, needs=function)


def _spread(function: str) -> Op:
    def render(x: str, axis: Any = None, keepdims: bool = False, correction: float = 0) -> str:
        whole = int(correction) if correction == int(correction) else correction
        return _reduction(function).render(x, axis, keepdims, correction=whole)

    return Op(render)


def _prod(x: str, axis: Any = None, keepdims: bool = False, dtype: str | None = None) -> str:
    if axis is None:
        whole = f"torch.prod({x}{keywords(dtype=_dtype(dtype))})"
        return f"{whole}.reshape([1] * {x}.ndim)" if keepdims else whole
    options = keywords(keepdim=keepdims or None, dtype=_dtype(dtype))
    return only_if(len(each(axis)) == 1, f"torch.prod({x}, {(*each(axis), 0)[0]}{options})")


def _cumulative(function: str) -> Op:
    return Op(
        lambda x, axis=0, dtype=None, include_initial=False: only_if(
            not include_initial, f"{function}({x}, {axis}{keywords(dtype=_dtype(dtype))})"
        )
    )


def _segments(how: str, empty: int = 0) -> Op:
    return Op(
        lambda data, ids, num_segments: (
            f'segments({data}, {ids}, {num_segments}, "{how}", {empty})'
        ),
        needs="torch.Tensor.scatter_reduce_",
    )


def _pad(x: str, pad_width: Any, mode: str = "constant", constant_values: float = 0) -> str:
    widths = f"[width for pair in ({pairs(x, pad_width)})[::-1] for width in pair]"
    if mode == "constant":
        return f"{F}.pad({x}, {widths}, value={constant_values})"
    # These modes want a batch axis and a channel axis.
    how = "replicate" if mode == "edge" else "reflect"
    return f'{F}.pad({x}[None, None], {widths}, "{how}")[0, 0]'


def _layer_norm(x: str, *affine: str, normalized_shape: Any = None, eps: float = 1e-5) -> str:
    shape = f"{affine[0]}.shape" if affine else f"{x}.shape[-1:]"
    shape = shape if normalized_shape is None else f"{each(normalized_shape)}"
    return f"{F}.layer_norm({', '.join([x, shape, *affine])}, eps={eps})"


def _batch_norm(x: str, *rest: str, training: bool | None = None, eps: float = 1e-5) -> str:
    training = len(rest) < 4 if training is None else training
    # PyTorch takes the running statistics for constants, and training would write to them.
    statistics = ["None", "None"] if training else rest[2:]
    return (
        f"{F}.batch_norm({', '.join([x, *statistics, *rest[:2]])}, training={training}, eps={eps})"
    )


def _cross_entropy(logits: str, target: str, weight: str | None = None, **options: Any) -> str:
    target = f"{target} if {target}.is_floating_point() else {target}.long()"
    return f"{F}.cross_entropy({logits}, {target}{keywords(weight=weight, **options)})"


def _clip(x: str, low: str = "", high: str = "", min: Any = None, max: Any = None) -> str:
    if low and max is not None:  # The bounds must be two tensors or two numbers.
        high = f"{x}.new_tensor({max})"
    return f"torch.clamp({x}{keywords(min=low or min, max=high or max)})"


def _wrapped(x: str, indices: str, axis: int) -> str:
    return f"{indices}.long() % {x}.shape[{axis}]"


def _in_place(method: str) -> Op:
    return Op(lambda x, *rest: f"{x}.{method}({', '.join(rest)})", f"torch.Tensor.{method}")


_WRITES = """abs_ add_ atan_ atan2_ cos_ divide_ erf_ exp_ expm1_ hypot_ multiply_ negative_
reciprocal_ relu_ sigmoid_ sin_ square_ subtract_ tanh_"""
_OPS: dict[str, Any] = {
    **as_in_numpy("torch"),
    **{method: _in_place(method) for method in _WRITES.split()},
    **directly(
        "torch",
        """abs acos acosh add asin asinh atan atan2 atanh ceil copysign cos cosh digamma divide erf
        erfc erfinv exp expm1 floor floor_divide greater greater_equal hypot less less_equal lgamma
        log log10 log1p log2 logaddexp logical_and logical_not logical_or matmul maximum
        minimum multiply negative not_equal equal=eq outer positive pow reciprocal remainder round
        sigmoid sign sin sinc sinh sqrt square subtract tan tanh trunc where xlogy""",
    ),
    **directly(F, "relu elu silu softplus leaky_relu conv1d conv2d"),
    **directly(F, "max_pool1d max_pool2d avg_pool1d avg_pool2d"),
    **directly(LINALG, "det inv matrix_power qr slogdet solve svdvals"),
    "gelu": lambda x, approximate="none": (
        f'{F}.gelu({x}, approximate="tanh")' if approximate in ("tanh", True) else f"{F}.gelu({x})"
    ),
    "astype": lambda x, dtype, copy=True: f"{x}.to({_dtype(dtype)}, copy={copy})",
    "clip": _clip,
    # Reductions
    "sum": _reduction("torch.sum"),
    "mean": _reduction("torch.mean"),
    "max": _reduction("torch.amax"),
    "min": _reduction("torch.amin"),
    "logsumexp": _reduction("torch.logsumexp"),
    "vector_norm": _reduction(f"{LINALG}.vector_norm"),
    "var": _spread("torch.var"),
    "std": _spread("torch.std"),
    "prod": _prod,
    "cumulative_sum": _cumulative("torch.cumsum"),
    "cumulative_prod": _cumulative("torch.cumprod"),
    "softmax": lambda x, axis=-1: f"torch.softmax({x}, {axis})",
    "masked_softmax": lambda x, mask, axis=-1: f"torch.softmax(masked({x}, {mask}), {axis})",
    "log_softmax": lambda x, axis=-1: f"torch.log_softmax({x}, {axis})",
    # Indices and segments
    "take": lambda x, indices, axis=None: (
        f"torch.take({x}, {indices}.long())"
        if axis is None
        else indexed(x, axis, f"{indices}.long()")
    ),
    "take_along_axis": lambda x, indices, axis=-1: (
        f"torch.take_along_dim({x}, {_wrapped(x, indices, axis)}, {axis})"
    ),
    "scatter_add": lambda x, indices, updates, axis=0: (
        f"{x}.scatter_add({axis}, {_wrapped(x, indices, axis)}, {updates})"
    ),
    "scatter_max": Op(
        lambda x, indices, updates, axis=0: (
            f'{x}.scatter_reduce({axis}, {_wrapped(x, indices, axis)}, {updates}, "amax")'
        ),
        needs="torch.Tensor.scatter_reduce_",
    ),
    "sort": lambda x, axis=-1, descending=False, stable=True: (
        f"torch.sort({x}, dim={axis}, descending={descending}, stable=True)[0]"
    ),
    "segment_sum": lambda data, ids, num_segments: (
        f"{data}.new_zeros({num_segments}, *{data}.shape[1:]).index_add(0, {ids}, {data})"
    ),
    "segment_mean": _segments("mean"),
    "segment_max": _segments("amax"),
    "segment_min": _segments("amin"),
    "segment_prod": _segments("prod", empty=1),
    # Shapes
    "expand_dims": lambda x, axis=0: f"{x}.unsqueeze({axis})",
    "squeeze": lambda x, axis=None: f"torch.squeeze({x}{keywords(dim=axis)})",
    "permute_dims": lambda x, axes: f"{x}.permute({each(axes)})",
    "moveaxis": direct("torch.moveaxis"),
    "matrix_transpose": lambda x: f"{x}.transpose(-1, -2)",
    "broadcast_arrays": Op(direct("torch.broadcast_tensors").render, several=True),
    "concat": lambda *xs, axis=0: f"torch.cat({listed(xs)}, {axis})",
    "unstack": Op(lambda x, axis=0: f"torch.unbind({x}, {axis})", several=True),
    "flip": lambda x, axis=None: (
        f"torch.flip({x}, {f'tuple(range({x}.ndim))' if axis is None else each(axis)})"
    ),
    "roll": lambda x, shift, axis=None: f"torch.roll({x}, {shift}{keywords(dims=axis)})",
    "repeat": lambda x, repeats, axis=None: (
        f"torch.repeat_interleave({x}, torch.tensor({repeats}){keywords(dim=axis)})"
    ),
    "tile": lambda x, repetitions: f"torch.tile({x}, {each(repetitions)})",
    "slice": lambda x, step=1, **bounds: only_if(step > 0, sliced(x, step=step, **bounds)),
    "pad": _pad,
    # Matrices
    "tril": lambda x, k=0: f"torch.tril({x}, {k})",
    "triu": lambda x, k=0: f"torch.triu({x}, {k})",
    "diagonal": lambda x, offset=0: f"torch.diagonal({x}, {offset}, -2, -1)",
    "trace": lambda x, offset=0: only_if(offset == 0, f"torch.trace({x})"),
    "vecdot": Op(
        lambda a, b, axis=-1: f"{LINALG}.vecdot({a}, {b}, dim={axis})", needs=f"{LINALG}.vecdot"
    ),
    "cross": lambda a, b, axis=-1: f"{LINALG}.cross({a}, {b}, dim={axis})",
    "cholesky": lambda x, upper=False: f"{LINALG}.cholesky(symmetric({x}), upper={upper})",
    "eigh": lambda x: f"{LINALG}.eigh(symmetric({x}))",
    "eigvalsh": lambda x: f"{LINALG}.eigvalsh(symmetric({x}))",
    # The gradient is documented to ignore the vectors that full_matrices adds.
    "svd": lambda x, full_matrices=True: only_if(not full_matrices, f"{LINALG}.svd({x}, False)"),
    "matrix_norm": lambda x, keepdims=False, ord=None: (
        f"{LINALG}.matrix_norm({x}{keywords(ord=ord, keepdim=keepdims)})"
    ),
    # Layers
    "layer_norm": _layer_norm,
    "batch_norm": _batch_norm,
    "cross_entropy": _cross_entropy,
    "attention": direct(f"{F}.scaled_dot_product_attention"),
    # Control flow
    "cond": Op(
        lambda pred, *xs, bodies: f"({bodies[0]} if {pred} else {bodies[1]})(*{listed(xs)})",
        several=True,
    ),
    "checkpoint": Op(lambda *xs, bodies: f"recomputed({bodies[0]}, *{listed(xs)})", several=True),
    "stop_gradient": Op(lambda x: f"{x}.detach()", differences=False),
    "callback_sin": Op(lambda x: f"callback_sin.apply({x})", needs="torch.func"),
}

_RECORDED_VJP = "torch.autograd.functional.vjp({f}, {arg_tuple}, {cotangent}, True)[1]"
_IDIOMS = (
    Idiom(_RECORDED_VJP),
    Idiom(
        "torch.func.vjp({f}, {args})[1]({cotangent})",
        "torch.func.jvp({f}, {arg_tuple}, {direction_tuple})[1]",
        "torch.func.jvp({f}, {arg_tuple}, {direction_tuple})[0]",
        "torch.vmap({f}, {axes})",
    ),
    # Some rules take another path if they are not differentiated again, or run on dual tensors.
    Idiom("torch.autograd.functional.vjp({f}, {arg_tuple}, {cotangent})[1]"),
    Idiom(_RECORDED_VJP, "push_forward({f}, [{args}], [{directions}])"),
)
DIALECT = Dialect(
    _OPS,
    _HELPERS,
    "torch",
    "torch.allclose({}, {}, 1e-3, 1e-5, True)",
    "{}.isfinite().all()",
    _IDIOMS,
)
