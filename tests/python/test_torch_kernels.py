"""The calling conventions, and kernels that only PyTorch can express."""

import itertools
import runpy

import jacfuzz
import pytest
import torch
from test_torch import POINT, Kit, needs_func


def doubling(vjp):
    return Kit.custom(lambda x: 2 * x, vjp)


def overwrites_its_cotangent(g, x):
    g.data.mul_(2)
    return g


def overwrites_its_input(g, x):
    x.data.zero_()
    return 2 * g


def leaves_a_row_unwritten(g, x):
    dx = torch.empty_like(x)
    dx[0] = 2 * g[0]
    return dx


@pytest.mark.parametrize(
    ("vjp", "words"),
    [
        (lambda g, x: 2 * g * (0 not in g.stride()), "a cotangent of stride 0"),
        (lambda g, x: 2 * g * (g.stride(-1) != 2 or g.stride(0) == 1), "is not contiguous"),
        (lambda g, x: 2 * g * g.norm() / g.norm(), "a cotangent of zeros"),
        (overwrites_its_cotangent, "overwrites its cotangent"),
        (overwrites_its_input, "overwrites its input x"),
        pytest.param(leaves_a_row_unwritten, "uninitialised memory", marks=needs_func),
    ],
)
def test_a_broken_convention_is_named(vjp, words):
    f = doubling(vjp)
    report = jacfuzz.check(lambda x: f(x), POINT)
    assert report.severity == "error" and words in report.summary
    assert not torch.are_deterministic_algorithms_enabled()


@needs_func
def test_uninitialised_memory_in_a_value():
    report = jacfuzz.check(lambda x: torch.cat([x, x.new_empty(1, 3)]), POINT)
    assert (report.verdict, report.to_dict()["convention"]) == ("wrong_value", "uninitialised")


F = torch.nn.functional


@needs_func
@pytest.mark.parametrize(
    ("kernel", "reference"),
    [
        (F.gelu, F.gelu),
        (lambda x: x / 2 * torch.erfc(-x / 2**0.5), F.gelu),
        (lambda x: torch.log(1 + x.exp()), F.softplus),
    ],
)
def test_the_tail_of_an_activation_may_be_lost_but_not_its_slope(kernel, reference):
    def check(f, x):
        return jacfuzz.check(f, torch.tensor([x]), reference=reference)

    for x in -5.0, -7.0, -9.0, -20.0:
        assert check(kernel, x).severity == "none"
    steeper = check(lambda x: kernel(x + 0.1 * (x - x.detach())), -3.0)
    assert steeper.verdict == "wrong_gradient"


@needs_func
def test_a_norm_may_round_where_its_terms_cancel():
    def norm(x, w):
        return F.layer_norm(x, x.shape[-1:], w)

    in_the_value = torch.tensor([[1.3984375]]).bfloat16(), torch.ones(1).bfloat16()
    in_the_gradient = torch.zeros(8, 1), torch.tensor([1.3])
    for args in in_the_value, in_the_gradient:
        assert jacfuzz.check(norm, *args, reference=norm).severity == "none"


def test_a_result_may_be_unused():
    class Both(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.set_materialize_grads(False)
            return 2 * x, 3 * x

        @staticmethod
        def backward(ctx, a, b):
            return 2 * a + 3 * b

    report = jacfuzz.check(Both, POINT)
    assert report.verdict == "exception" and "a result is not used" in report.summary


def test_a_kernel_that_refuses_most_shapes_is_checked():
    def kernel(x):
        assert x.shape[1] % 16 == 0
        return x.softmax(-1)

    options = {"reference": lambda x: x.float().softmax(-1), "dtypes": ["bf16"], "runs": 300}
    result = jacfuzz.assert_gradients(kernel, "x: float[n d]", modes="reverse", **options)
    assert result.checked["sizes"]["d"] >= 512


@needs_func
def test_the_example_of_the_docs(root):
    said = "dw is wrong from n = 129 on, and right at 128"
    assert said in " ".join((root / "docs" / "kernels.md").read_text().split())
    with pytest.raises(AssertionError, match=said):
        runpy.run_path(str(root / "examples" / "kernel.py"), run_name="__main__")


def tf32_matmul(factor):
    """Rounds the operands of each product to 10 bits, as a GPU does with TF32."""

    def product(a, b):
        return a @ b if a.dtype != torch.float32 else cut(a) @ cut(b)

    def cut(x):
        return (x.contiguous().view(torch.int32) & -(1 << 13)).view(torch.float32)

    class Matmul(torch.autograd.Function):
        @staticmethod
        def forward(ctx, a, b):
            ctx.save_for_backward(a, b)
            return product(a, b)

        @staticmethod
        def backward(ctx, g):
            a, b = ctx.saved_tensors
            return factor * product(g, b.T), product(a.T, g)

    return Matmul.apply


@needs_func
@pytest.mark.parametrize("reference", [None, torch.matmul])
def test_tf32_is_measured_and_hides_no_wrong_factor(reference):
    def errors(factor):
        signature = "a: f32[3 8], b: f32[8 2] in -4..4"
        f = tf32_matmul(factor)
        return jacfuzz.fuzz(f, signature, reference=reference, runs=150, fail_fast=True).errors

    assert (len(errors(1)), len(errors(1.1))) == (0, 1)


@needs_func
def test_an_overflow_of_forward_mode_in_f16_is_a_warning_and_a_plain_nan_is_not():
    def errors(jvp):
        class Scale(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: 2 * x)
            backward = staticmethod(lambda ctx, g: 2 * g)

        Scale.jvp = staticmethod(lambda ctx, t: jvp(t))
        return jacfuzz.fuzz(Scale.apply, "x: f16[2]", runs=30).errors

    assert not errors(lambda t: t * 1000 * 1000 / 1000 / 500)
    assert errors(lambda t: t * 0 / 0)


def test_a_mismatch_that_comes_and_goes_is_an_error_and_is_counted():
    calls = itertools.count(1)
    f = doubling(lambda g, x: g * (0 if next(calls) % 23 == 0 else 2))
    [error] = jacfuzz.fuzz(f, "x: f64[3]", runs=100, fail_fast=True).errors
    assert "It comes and goes, as after a race: it showed in " in str(error)


def test_an_overflow_excuses_a_wrong_number_only_if_the_magnitudes_cause_it():
    def severity(vjp, x):
        f = Kit.custom(lambda x: torch.hypot(x, torch.ones_like(x)), vjp)
        return jacfuzz.check(f, Kit.tensor([x])).severity

    def with_a_fill(g, x):
        nothing = (2 * torch.full_like(x, torch.finfo(x.dtype).min)).exp()
        return 2 * g * x / (x * x + 1).sqrt() + nothing

    assert severity(lambda g, x: g * x / (x * x + 1).sqrt(), 1e200) == "warning"
    assert [severity(with_a_fill, x) for x in (1.5, 30)] == ["error", "error"]


def test_a_product_that_lacks_f64_is_computed_from_slices():
    from jacfuzz.frameworks.torch.products import wide_product

    torch.manual_seed(0)
    a, b = torch.randn(5, 40, dtype=torch.float64), torch.randn(40, 3, dtype=torch.float64)
    assert (wide_product(torch.matmul, a, b) - a @ b).abs().max() < 1e-9
    assert wide_product(lambda x, y: (x @ y).tanh(), a, b) is None


@needs_func
def test_a_wrong_formula_within_the_rounding_of_bf16_shows_as_a_bias():
    def verdicts(factor):
        def vjp(g, x):
            assert x.dtype == torch.bfloat16
            x = x.float()
            t = (0.79788456 * (x + 0.044715 * x**3)).tanh()
            inner = 0.79788456 * (1 + factor * 0.044715 * x * x)
            return (g * (1 + t + x * (1 - t * t) * inner) / 2).bfloat16()

        def gelu(x):
            return F.gelu(x, approximate="tanh")

        kernel = Kit.custom(gelu, vjp)
        points = [torch.tensor([x, 0.5], dtype=torch.bfloat16) for x in (-2, -1.75)]
        return {jacfuzz.check(kernel, x, reference=gelu, modes="reverse").verdict for x in points}

    assert (verdicts(3), verdicts(1)) == ({"ok"}, {"wrong_gradient"})
