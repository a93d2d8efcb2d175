"""The PyTorch half of scripts/bench-mutants. With a seed and a number of faults for each precision,
prints a line of JSON for each run."""

from __future__ import annotations

import itertools
import json
import random
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jacfuzz
import torch
import torch.nn.functional as F

Tensor = torch.Tensor
Function = Callable[..., Tensor]
# From the first argument and its right gradient to the wrong gradient.
Mistake = Callable[[Tensor, Tensor], Tensor]

FUNCTIONS: dict[str, tuple[str, Function]] = {
    "elu": ("x: float[n]", F.elu),
    "hardswish": ("x: float[n]", F.hardswish),
    "gelu": ("x: float[n d]", lambda x: F.gelu(x, approximate="tanh")),
    "log_sigmoid": ("x: float[n]", F.logsigmoid),
    "soft_cap": ("x: float[n]", lambda x: 30 * torch.tanh(x / 30)),
    "geglu": ("x: float[n d], gate: float[n d]", lambda x, gate: F.gelu(x) * gate),
    "matmul": ("x: float[n k], w: float[k m]", torch.matmul),
    "softmax": ("x: float[n d]", lambda x: x.softmax(-1)),
    "centred": ("x: float[n d]", lambda x: x - x.mean(-1, keepdim=True)),
    "layer_norm": ("x: float[n d]", lambda x: F.layer_norm(x, x.shape[-1:], eps=1e-2)),
    "squared_error": ("x: float[n], y: float[n]", F.mse_loss),
    "hinge": ("x: float[n], y: float[n]", lambda x, y: (1 - x * y).relu().sum()),
    "running_max": ("x: float[n d]", lambda x: x.cummax(-1).values),
    "log_add_exp": ("x: float[n], y: float[n]", torch.logaddexp),
}

MISTAKES: dict[str, Mistake] = {
    "a fifth too small": lambda x, g: 0.8 * g,
    "masked above 8": lambda x, g: g * (x <= 8),
    "masked below -5": lambda x, g: g * (x >= -5),
    "masked above 100": lambda x, g: g * (x <= 100),
    "masked from -2 to -1": lambda x, g: g * ((x <= -2) | (x >= -1)),
    "halved beyond 30": lambda x, g: torch.where(x.abs() > 30, g / 2, g),
    "tripled from 0.25 to 0.75": lambda x, g: torch.where((x - 0.5).abs() < 0.25, 3 * g, g),
    "negated below -1.5": lambda x, g: torch.where(x < -1.5, -g, g),
    "clamped at 4": lambda x, g: g * (4 / x.abs()).clamp(max=1),
    "leaks from its neighbour below 0": lambda x, g: torch.where(x < 0, g + g.roll(1, -1) / 4, g),
}


class Precision(NamedTuple):
    dtype: torch.dtype  # In which gradcheck is run.
    dtypes: list[str] | None  # What jacfuzz is told.
    f64: str  # What the function does in f64: "same", "refuses", or "sound" for no mistake there.


PRECISIONS = {
    "f32 and f64": Precision(torch.float64, None, "same"),
    "f32, sound in f64": Precision(torch.float64, None, "sound"),
    "f32 only": Precision(torch.float32, ["f32"], "refuses"),
    "f16 only": Precision(torch.float16, ["f16"], "refuses"),
    "bf16 only": Precision(torch.bfloat16, ["bf16"], "refuses"),
}


def mutant(f: Function, mistake: Mistake | None, f64: str) -> Function:
    class Identity(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, x: Tensor, spoiled: bool) -> Tensor:
            ctx.save_for_backward(x)
            ctx.spoiled = spoiled
            return x.clone()

        @staticmethod
        def backward(ctx: Any, g: Tensor) -> tuple[Tensor, None]:
            return mistake(ctx.saved_tensors[0], g) if mistake and ctx.spoiled else g, None

    def call(x: Tensor, *rest: Tensor) -> Tensor:
        wide = x.dtype == torch.float64
        if wide and f64 == "refuses":
            raise TypeError("there is no kernel for f64")
        return f(Identity.apply(x, not (wide and f64 == "sound")), *rest)

    return call


def normal_arguments(signature: str, dtype: torch.dtype) -> list[Tensor]:
    ranks = [len(part.partition("[")[2].split()) for part in signature.split(",")]
    return [torch.randn([4] * rank).to(dtype) for rank in ranks]


def is_a_fault(function: str, mistake: str) -> bool:
    """Whether a gradient of 0.1 or more is often off by a sixth, at some scale of the input."""
    signature, f = FUNCTIONS[function]

    def shows(scale: float) -> bool:
        x, *rest = normal_arguments(signature, torch.float64)
        x = (scale * x).requires_grad_()
        y = f(x, *rest)
        [g] = torch.autograd.grad(y, x, torch.randn_like(y))
        error = (MISTAKES[mistake](x.detach(), g) - g).abs()
        return bool(((g.abs() >= 0.1) & (error > g.abs() / 6)).any())

    return any(sum(shows(scale) for _ in range(30)) >= 6 for scale in (1, 4, 16, 64, 256))


def by_jacfuzz(f: Function, signature: str, precision: Precision, seed: int) -> str:
    try:
        jacfuzz.assert_gradients(f, signature, dtypes=precision.dtypes, seed=seed)
    except AssertionError:
        return "error"
    except ValueError:
        return "refused"
    return "pass"


def by_gradcheck(f: Function, signature: str, precision: Precision) -> str:
    arguments = [x.requires_grad_() for x in normal_arguments(signature, precision.dtype)]
    return "pass" if torch.autograd.gradcheck(f, arguments, raise_exception=False) else "error"


def main(seed: int, faults: int) -> None:
    warnings.simplefilter("ignore")
    torch.manual_seed(seed)
    draws = random.Random(seed)
    pairs = [pair for pair in itertools.product(FUNCTIONS, MISTAKES) if is_a_fault(*pair)]
    for name, precision in PRECISIONS.items():
        sound = [(function, "") for function in FUNCTIONS]
        for function, mistake in sound + draws.sample(pairs, min(faults, len(pairs))):
            signature, plain = FUNCTIONS[function]
            f = mutant(plain, MISTAKES.get(mistake), precision.f64)
            run = {
                "precision": f"PyTorch {name}",
                "function": function,
                "mistake": mistake,
                "jacfuzz": by_jacfuzz(f, signature, precision, seed),
                "gradcheck": by_gradcheck(f, signature, precision),
            }
            print(json.dumps(run), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
