"""Weights, submodules and compiled functions."""

import copy
import functools
import threading

import jacfuzz
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

needs_torch_2 = pytest.mark.skipif(not hasattr(torch, "compile"), reason="needs PyTorch 2")
X = torch.tensor([[0.3, -1.2, 0.8], [0.5, 2.0, -0.7]])


def scaled(x, factor):
    return x.detach() + factor * (x - x.detach())


class Gain(nn.Module):
    def __init__(self, factor=1.0):
        super().__init__()
        self.weight, self.factor = nn.Parameter(torch.ones(3)), factor

    def forward(self, x):
        return x * scaled(self.weight, self.factor)


def test_a_report_names_the_weight_and_the_innermost_submodule():
    model = nn.Sequential(nn.Linear(3, 3), nn.Sequential(nn.Tanh(), Gain(2.0)), nn.Linear(3, 2))
    reports = [jacfuzz.check(model, X), *jacfuzz.fuzz(model, "x: float[n 3]", runs=3).errors]
    for report in reports:
        assert "/ d self.1.1.weight[" in report.summary and report.submodule == "1.1"
    assert jacfuzz.replay(model, reports[1]).verdict == "wrong_gradient"
    with pytest.raises(ValueError, match="has the weight self.0.weight, which Gain lacks"):
        jacfuzz.replay(Gain(), reports[1])


def test_the_module_is_left_as_it_was():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
    model[0].bias.grad = torch.full((3,), 7.0)
    weights, before = list(model.parameters()), copy.deepcopy(model.state_dict())
    result = jacfuzz.assert_gradients(
        model, "x: float[4 3]", example=torch.cat([X, X.sin()]), runs=30
    )
    assert not result.warnings  # The gradient of the first bias is the rounding of a zero.
    assert all(a is b for a, b in zip(weights, model.parameters()))
    assert all(torch.equal(before[name], x) for name, x in model.state_dict().items())
    assert model[0].bias.grad.tolist() == [7, 7, 7] and model[0].weight.grad is None


def test_weights_that_start_at_one_hide_nothing():
    class Forgetful(Gain):
        def forward(self, x):
            return x.detach() * self.weight + (x - x.detach())

    assert jacfuzz.check(Forgetful(), X).verdict == "ok"
    assert jacfuzz.fuzz(Forgetful(), example=(X,), runs=10).errors


@pytest.mark.parametrize("factor", [1.0, 0.5])
def test_a_model_of_tokens_with_tied_weights(factor):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.head = nn.Embedding(5, 3), nn.Linear(3, 5, bias=False)
            self.head.weight = self.embed.weight

        def forward(self, tokens):
            return self.head(scaled(self.embed(tokens), factor))

    for given in {"example": (torch.tensor([[0, 4, 1]]),)}, {"signature": "t: int[n] in 0..4"}:
        result = jacfuzz.fuzz(Model(), runs=30, fail_fast=True, **given)
        assert ["self.embed.weight" in e.summary for e in result.errors] == [True] * (factor != 1)


@needs_torch_2
@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("factor", [1.0, 2.0])
def test_weights_behind_a_checkpoint(reentrant, factor):
    class Model(nn.Sequential):
        def forward(self, x):
            return checkpoint(super().forward, x, use_reentrant=reentrant)

    result = jacfuzz.fuzz(Model(Gain(factor), nn.Tanh()), "x: float[2 3]", runs=90, fail_fast=True)
    assert bool(result.errors) == (factor != 1)


def test_every_weight_that_is_left_out_is_named():
    frozen = Gain(2.0).requires_grad_(False)
    assert "weight self.weight" in jacfuzz.check(frozen, X).checked["left_out"]
    report = jacfuzz.check(Gain(2.0), X, weights=False)
    assert (report.verdict, report.checked["left_out"]) == (
        "ok",
        {"weight self.weight": "it is waived"},
    )
    assert jacfuzz.check(Gain(), X).checked["left_out"] == {}


def test_a_reference_module_is_given_the_same_weights():
    jacfuzz.assert_gradients(Gain(), "x: float[2 3]", reference=Gain(), runs=20)
    assert jacfuzz.fuzz(Gain(2.0), "x: float[2 3]", reference=Gain(), runs=3).errors


def doubled_when_compiled(graph, inputs):
    return lambda *args: [scaled(y, 2.0) for y in graph(*args)]


@needs_torch_2
def test_a_compiled_function_is_held_against_its_eager_self():
    shifted = torch.compile(
        lambda x: x.sin(), backend=lambda graph, _: lambda *args: [y + 1 for y in graph(*args)]
    )
    assert jacfuzz.check(lambda x: shifted(x), X).verdict == "wrong_value"


@needs_torch_2
def test_what_runs_is_compiled_even_past_the_recompile_limit():
    f = torch.compile(lambda x: x.sin(), backend=doubled_when_compiled, dynamic=False)
    limit = torch._dynamo.config.cache_size_limit
    for length in range(2, limit + 4):
        f(torch.ones(length, 1, 1))
    assert jacfuzz.fuzz(f, "x: float[2]", runs=2, modes="reverse").errors
    assert torch._dynamo.config.cache_size_limit == limit


@needs_torch_2
def test_a_compiled_module_keeps_its_weights_checked_and_its_buffers_donated():
    model = nn.Sequential(nn.Linear(3, 3), nn.LayerNorm(3), Gain())
    assert jacfuzz.check(torch.compile(model, backend="aot_eager"), X).verdict == "ok"
    report = jacfuzz.check(torch.compile(Gain(2.0), backend="aot_eager"), X)
    assert "self.weight" in report.summary


def hidden_in_a_method(model):
    class Trainer:
        def __init__(self):
            self.model, self.unused = model, Gain(3.0)

        def loss(self, x):
            return self.model(x).sin()

    return Trainer().loss


@pytest.mark.parametrize(
    "hide",
    [
        lambda model: lambda x: model(x).tanh(),
        lambda model: lambda x, layers=(model,): layers[0](x),
        lambda model: functools.partial(lambda net, x: net(x), model),
        hidden_in_a_method,
    ],
)
def test_weights_behind_a_function_are_checked(hide):
    assert jacfuzz.check(hide(Gain()), X)
    assert ".weight[" in jacfuzz.check(hide(Gain(2.0)), X).summary


def test_a_module_behind_a_lambda_is_left_as_it_was():
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
    model.lock, model.log = threading.Lock(), []
    model.register_forward_hook(lambda module, args, y: module.log.append(y))
    weights, before = list(model.parameters()), copy.deepcopy(model.state_dict())
    jacfuzz.assert_gradients(lambda x: model(x), example=(torch.cat([X, X.sin()]),), runs=30)
    assert all(a is b for a, b in zip(weights, model.parameters())) and model.log == []
    assert all(torch.equal(before[name], x) for name, x in model.state_dict().items())


@needs_torch_2
def test_a_lazy_module_stays_lazy():
    model = nn.LazyLinear(2)
    assert jacfuzz.check(lambda x: model(x), X)
    gains = nn.Sequential(nn.LazyLinear(3), Gain())
    assert "self.0.weight" in jacfuzz.check(gains, X).to_dict()["case"]["wrt"]
    assert model.has_uninitialized_params() and model(X).shape == (2, 2)


def test_buffers_are_not_mixed_up_where_casts_are_lifted():
    model = nn.Sequential(*(nn.BatchNorm1d(3) for _ in range(4))).eval()
    for k, buffer in enumerate(model.buffers()):
        buffer += k
    jacfuzz.assert_gradients(model, example=(X,), runs=30)


@pytest.mark.parametrize("factor", [1.0, 0.5])
def test_a_hook_on_a_weight_runs(factor):
    model = nn.Linear(3, 2)
    model.weight.register_hook(lambda g: g * torch.tensor([factor], dtype=torch.float64))
    assert jacfuzz.check(model, X).modes == ["reverse"] * (factor != 1)
    assert len(model.weight._backward_hooks) == 1


@needs_torch_2
def test_a_module_that_is_compiled_in_place_runs_compiled():
    model = nn.Sequential(Gain(), nn.Tanh())
    model[0].compile(backend=doubled_when_compiled)
    assert jacfuzz.check(model, X).verdict == "wrong_gradient"


@needs_torch_2
def test_forward_mode_does_not_switch_the_compiler_off():
    class Sine(nn.Module):
        def forward(self, x):
            return x.sin()

    model = Sine()
    model.compile(backend=doubled_when_compiled)
    [error] = jacfuzz.fuzz(model, "x: float[2]", runs=5, fail_fast=True).errors
    assert error.modes == ["reverse"]


def test_a_scripted_module_has_its_weights_checked():
    model = torch.jit.trace(nn.Sequential(nn.Linear(3, 3), Gain(2.0)), X)
    assert "1.weight[" in jacfuzz.check(model, X, modes="reverse").summary


def test_a_model_for_several_ranks_is_refused(tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        with pytest.raises(ValueError, match="pass its `.module`"):
            jacfuzz.check(nn.parallel.DistributedDataParallel(Gain()), X)
    finally:
        torch.distributed.destroy_process_group()
