"""What is inferred from an example. The framework only has to call the function."""

import jacfuzz
import pytest
import torch
from jacfuzz import frameworks
from jacfuzz._search import example_of
from jacfuzz._user import Options, UserFunction
from jacfuzz.inference.example import Example, Probing
from torch.nn import functional as F


def randn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(len(shape)))


def inferred(f, *args, probing=Probing.IN_A_CHILD):
    framework = frameworks.load("torch")
    template = example_of(f, framework, args, None)
    example = Example(UserFunction(f, framework, template, Options()), template)
    return example.infer(False, probing, True)["signature"]


LABELS = torch.tensor([0, 2, 1, 2])
EXAMPLES = {
    "a: float[n m], b: float[m k]": (lambda a, b: a @ b, randn(2, 3), randn(3, 4)),
    "x: float[n m], w: float[m]": (lambda x, w: x * w, randn(4, 4), randn(4)),
    "x: f32[n 3]": (lambda x: x @ torch.ones(3, 2), randn(3, 3)),
    "x: float[n n]": (lambda x: torch.linalg.det(x), randn(3, 3)),
    "v: float[3]": (lambda v: v[0] * v[1] * v[2], randn(3)),
    "x: float[n], n multiple of 4": (lambda x: x.view(4, -1), randn(8)),
    "x: float[n], n in 5..inf": (lambda x: x.unfold(0, 5, 1), randn(9)),
    "x: float[n m], y: i64[n] in 0..m-1": (lambda x, y: F.cross_entropy(x, y), randn(4, 5), LABELS),
    "x: float[n m], i: i64[n] in 0..2": (
        lambda x, i: x.new_zeros(3, x.shape[1]).index_add(0, i, x),
        randn(4, 5),
        LABELS,
    ),
    "x: float[n] in 0.001..100": (lambda x: x, randn(8).exp() + 1),
    "x: float[] in 0.001..100": (lambda x: x.log(), torch.tensor(2.0)),
    "x: float[]": (lambda x: x.sin(), torch.tensor(2.0)),
    "p: float[n] in 0.001..0.999": (lambda p: p, randn(8).sigmoid()),
    "p: float[n m] simplex": (lambda p: p, randn(2, 3).softmax(-1)),
    "q: float[n 4] unit": (lambda q: q, F.normalize(randn(2, 4))),
    "q: float[4] unit": (lambda q: q, torch.tensor([0.0, 0, 0, 1])),
    "r: float[2 2] rotation": (lambda r: r, torch.tensor([[0.6, -0.8], [0.8, 0.6]])),
    "a: float[n n] definite": (lambda a: a, torch.tensor([[2.0, 0.5], [0.5, 3.0]])),
    "z: complex[n]": (lambda z: z, torch.view_as_complex(randn(3, 2))),
    "a: float[n m] sparse": (lambda a: a, randn(2, 3).to_sparse()),
    "x: bf16[n], y: f32[n]": (lambda x, y: x * y, randn(3).bfloat16(), randn(3)),
    "x: float[n], y: float[n] fixed": (lambda x, y: x * y, randn(3).requires_grad_(), randn(3)),
    "x: float[n], mask: bool[n]": (lambda x, mask: x * mask, randn(3), torch.tensor([1.0, 0, 1])),
}


@pytest.mark.parametrize("signature", EXAMPLES)
def test_what_is_inferred(signature):
    assert inferred(*EXAMPLES[signature]) == signature


def test_a_kernel_that_crashes_on_other_shapes_keeps_its_own():
    import ctypes

    def f(x):
        return x.sin() if x.shape == (3,) else ctypes.string_at(0)

    assert inferred(f, -randn(3) * 9) == "x: float[3]"


def test_the_example_itself_comes_first():
    class Odd(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.wrong = x.shape == (7, 11)
            return x.clone()

        @staticmethod
        def backward(ctx, g):
            return 2 * g if ctx.wrong else g

    assert jacfuzz.fuzz(Odd, example=(randn(7, 11),), runs=1).errors


def test_careful_probing_varies_sizes_and_gives_no_index_that_might_not_fit():
    def lookup(x, ids):
        assert ids.max() < len(x) or pytest.fail("a GPU would not have recovered from this")
        return x[ids]

    signature = inferred(lookup, randn(9, 6), torch.tensor([4, 0]), probing=Probing.CAREFULLY)
    assert signature.startswith("x: float[n m], ids: i64[k] in 0..4, n in 5..inf")
