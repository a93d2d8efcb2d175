"""Large, hidden and stateful parts of PyTorch functions, and the devices that they run on."""

import functools
import os
import subprocess
import sys

import jacfuzz
import pytest
import torch
from jacfuzz import _search
from jacfuzz.frameworks.torch import parts
from test_torch import Kit
from test_torch_modules import Gain, X, needs_torch_2, scaled
from torch import nn


def fails(f, *args, **options):
    return bool(jacfuzz.fuzz(f, example=args, runs=6, fail_fast=True, **options).errors)


class Wide(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.weight, self.factor = nn.Parameter(torch.randn(3, 30_000)), factor

    def forward(self, x):
        last = scaled(self.weight[:, -1:], self.factor)
        return (x @ torch.cat([self.weight[:, :-1], last], 1)).sin().sum(1)


def test_a_fault_in_one_column_of_a_large_weight_is_found_and_replays():
    assert jacfuzz.check(Wide(1.0), X)
    model = Wide(2.0)
    report = jacfuzz.check(model, X)
    assert "self.weight (folded)" in report.summary and report.verdict == "wrong_gradient"
    assert jacfuzz.replay(model, report).verdict == "wrong_gradient"
    assert jacfuzz.check(model, X, ignore="weig*")


def test_an_example_that_no_case_can_hold_is_checked_at_its_own_size(monkeypatch):
    monkeypatch.setattr(_search, "MOST_ELEMENTS", 5000)

    def lookup(factor):
        return lambda x, ids: scaled(x, factor if x.shape == (70, 100) else 1).gather(1, ids).sum()

    example = torch.randn(70, 100), torch.randint(100, (70, 100))
    assert not fails(lookup(1.0), *example)
    [report] = jacfuzz.fuzz(lookup(2.0), example=example, runs=1).errors
    assert "(folded)" in report.summary
    assert jacfuzz.replay(lookup(2.0), report, example=example).verdict == "wrong_gradient"


def test_a_trained_tensor_in_a_closure_is_a_weight_unless_it_is_detached():
    w = torch.randn(3, requires_grad=True)
    assert fails(lambda x: x * scaled(w, 2.0), X) and not fails(lambda x: x * w, X)
    assert fails(functools.partial(lambda w, x: x * scaled(w, 2.0), w), X)
    assert not fails(lambda x: x * w.detach(), X)
    assert w.grad is None


def test_a_trained_tensor_that_cannot_be_reached_fails_the_run_unless_it_is_waived():
    hidden = functools.cache(lambda: torch.ones(3, requires_grad=True))
    with pytest.raises(ValueError, match=r"a trained tensor .* weights=False"):
        fails(lambda x: x * hidden(), X)
    assert jacfuzz.check(lambda x: x * hidden(), X).verdict == "inconclusive"
    assert not fails(lambda x: x * hidden(), X, weights=False)


def test_a_leaf_that_the_function_makes_itself_is_no_weight():
    def force(x):
        at = torch.ones(3, dtype=x.dtype, requires_grad=True)
        return torch.autograd.grad((at * x).sin().sum(), at, create_graph=True)[0]

    assert jacfuzz.check(force, X, modes="reverse")


def test_weights_are_checked_beside_a_reference_that_lacks_them():
    assert fails(Gain(2.0), X, reference=lambda x: x * 1)
    assert not fails(Gain(1.0), X, reference=lambda x: x * 1)
    assert not jacfuzz.check(Gain(2.0), X, reference=lambda x: x * 1)
    layer = Gain(2.0)
    assert fails(layer, X, reference=lambda x: x * layer.weight)
    with pytest.raises(ValueError, match="the surrogate does not take the same weights"):
        fails(Gain(1.0), X, surrogate=lambda x: x * 1)


def test_a_module_among_the_arguments_has_its_weights_checked():
    assert fails(lambda layer, x: layer(x), Gain(2.0), X)
    assert not fails(lambda layer, x: layer(x), Gain(1.0), X)


@needs_torch_2
def test_a_hook_after_accumulation_runs():
    layer = Gain()
    layer.weight.register_post_accumulate_grad_hook(lambda w: w.grad.mul_(0.5) is None or None)
    assert jacfuzz.check(layer, X).verdict == "wrong_gradient"


@needs_torch_2
@pytest.mark.parametrize("norm", [nn.utils.spectral_norm, nn.utils.parametrizations.spectral_norm])
def test_state_that_is_written_without_a_gradient_is_held_constant(norm):
    def model(factor):
        return nn.Sequential(norm(nn.Linear(3, 3)), Gain(factor))

    result = jacfuzz.fuzz(model(1.0), example=X, runs=20)
    assert result and "state" in result.checked["left_out"]
    assert fails(model(2.0), X)


def test_every_call_starts_from_the_same_attributes_and_buffers():
    class Counting(Gain):
        def forward(self, x):
            self.calls += 1
            self.total += 1
            return super().forward(x) * self.calls * self.total

    for factor in 1.0, 2.0:
        model = Counting(factor)
        model.calls = 0
        model.register_buffer("total", torch.ones(()))
        assert fails(model, X) == (factor != 1)
        assert (model.calls, model.total) == (0, 1)


@needs_torch_2
def test_the_calls_that_ran_compiled_are_counted():
    f = torch.compile(lambda x: x.sin(), backend="eager")
    assert jacfuzz.fuzz(f, "x: f32[3]", runs=5).checked["passes"]["compiled calls"] >= 5


def test_a_function_with_only_forward_mode_is_told_about_modes():
    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.slope = x.cos()
            return x.sin()

        @staticmethod
        def jvp(ctx, t):
            return t * ctx.slope

    with pytest.raises((AssertionError, ValueError), match=r'modes=\["forward"\]'):
        jacfuzz.assert_gradients(Sine.apply, "x: float[3]", runs=5)
    assert jacfuzz.assert_gradients(Sine.apply, "x: float[3]", runs=5, modes=["forward"])


def test_check_does_not_fork(monkeypatch):
    monkeypatch.delattr(os, "fork")
    assert jacfuzz.check(torch.sin, X)


def test_an_error_that_a_device_reports_late_is_the_functions(monkeypatch):
    failed = []

    def rule(g, x):
        failed.append(RuntimeError("CUDA error: an illegal memory access was encountered"))
        raise failed[0]

    monkeypatch.setattr(parts._Process, "failure", lambda self: next(iter(failed), None))
    [report] = jacfuzz.fuzz(Kit.custom(torch.sin, rule), "x: float[n]").errors
    assert (report.verdict, report.modes) == ("crash", ["reverse"])
    assert "illegal memory access" in report.summary and len(failed) == 1


def test_isolation_works_once_autograd_has_a_thread_for_a_device():
    registration = pytest.importorskip("torch.utils.backend_registration")
    if not hasattr(registration, "_setup_privateuseone_for_python_backend"):
        pytest.skip("this version cannot pretend to have a device")
    script = """
import torch, jacfuzz
torch.utils.backend_registration._setup_privateuseone_for_python_backend()
torch.ones(1, requires_grad=True).sin().backward()
assert jacfuzz.check(torch.sin, torch.ones(2))
assert jacfuzz.check(torch.sin, torch.ones(2), isolate=True)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@needs_torch_2
def test_a_size_that_its_precision_cannot_resolve_is_named_and_still_searched():
    def kernel(factor):
        def f(x):
            if x.dtype != torch.bfloat16:
                raise TypeError("only bf16")
            return scaled(x, factor if x.shape[0] > 200 else 1.0).logsumexp(0)

        return f

    with pytest.warns(jacfuzz.GradientWarning, match="n = 8193 was inconclusive.*reference="):
        jacfuzz.assert_gradients(kernel(1.0), "x: bf16[n]", framework="torch")
    assert jacfuzz.fuzz(kernel(-50.0), "x: bf16[n]", framework="torch", fail_fast=True).errors
