"""A run keeps an example's structure, and breaks its coincidences."""

import enum
import re
from typing import Literal

import jacfuzz
import pytest
import torch
from torch import nn
from torch.nn import functional as F

RUNS = 60


def randn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def doubled(x, condition=True):
    """The same value, and twice the gradient."""
    return 2 * x - x.detach() if condition else x


def error_of(f, *example, **options):
    result = jacfuzz.fuzz(f, example=example, runs=RUNS, fail_fast=True, **options)
    assert result.errors, result
    return result.errors[0]


def passes(f, *example, **options):
    result = jacfuzz.fuzz(f, example=example, runs=RUNS, **options)
    assert not result.errors, result
    return result


def calls_of(*example, ignore=()):
    """The integers and masks that a run gives the function, beside a float."""
    seen = []

    def f(x, *others):
        seen.append((x, *others))
        return x.sin()

    result = passes(f, *example)
    seen.clear()
    jacfuzz.fuzz(f, result.signature, example=example, runs=150, ignore=ignore)
    return result.signature, seen


def test_ids_and_labels_stay_padded_under_their_mask():
    ids = torch.tensor([[3, 9, 1, 4], [5, 2, 0, 0]])
    labels = ids.masked_fill(ids == 0, -100)
    signature, seen = calls_of(randn(2, 4), ids, ids != 0, labels)
    assert "padded with 0 under x2" in signature and "ignoring -100 under x2" in signature
    for _, ids, mask, labels in seen:
        assert mask[:, 0].all() and (mask.int().diff() <= 0).all()
        assert torch.equal(ids != 0, mask) and (labels[~mask] == -100).all()
    assert any(mask.all() and mask.numel() > 2 for _, _, mask, _ in seen)
    assert any((mask.sum(1) == 1).any() and mask.shape[1] > 2 for _, _, mask, _ in seen)
    assert any(((labels[:, 0] == -100) & (labels[:, -1] > 0)).any() for *_, labels in seen)


@pytest.mark.parametrize(
    ("values", "spelling", "holds"),
    [
        ([0, 2, 7], "offsets", lambda n, x: x[0] == 0 and x[-1] == n and (x.diff() >= 0).all()),
        ([2, 1, 4], "adding_up", lambda n, x: x.sum() == n),
        ([7, 4, 2], "descending", lambda n, x: (x.diff() <= 0).all() and x[0] <= n),
        ([0.0, 0.5, 2.0, 3.0, 9.0], "ascending", lambda n, x: (x.diff() > 0).all()),
    ],
)
def test_a_structure_is_kept(values, spelling, holds):
    signature, seen = calls_of(randn(7, 5), torch.tensor(values), ignore=["x1"])
    assert spelling in signature
    assert all(holds(len(x), other) for x, other in seen)
    assert len({len(x) for x, _ in seen}) > 3


def test_an_empty_segment_is_drawn():
    def f(x, offsets):
        return doubled(x, bool((offsets.diff() == 0).any()))

    assert error_of(f, randn(7, 2), torch.tensor([0, 2, 7])).verdict == "wrong_gradient"


def test_a_signature_may_still_leave_the_offsets_out():
    example = randn(7), torch.tensor([0, 2, 7])
    assert jacfuzz.fuzz(lambda x, offsets: x.sin(), "x: float[7]", example=example, runs=20)


def test_a_width_that_a_weight_fixes_stays_fixed():
    class Careless(nn.Linear):
        def forward(self, x):
            if x.dtype == torch.float64 and x.shape[1] != 5:
                raise ValueError("only this kernel checks")
            return self.weight.sum() * x.sum(1) + self.bias

    assert passes(Careless(5, 1), randn(3, 5)).signature == "x: float[n 5]"


def test_a_constant_is_passed_as_it_is():
    table, seen = randn(4), []

    def f(x, y):
        seen.append(y)
        return x.sum() * y.detach()

    result = passes(f, randn(3), jacfuzz.constant(table))
    assert all(y is table for y in seen)
    assert "input y" in result.checked["left_out"]


class Kind(enum.Enum):
    PLAIN = 1
    FAST = 2


def with_options(x, flag=False, way: Literal["a", "b"] = "a", kind=Kind.PLAIN):
    return doubled(x, flag and way == "b" and kind is Kind.FAST)


def test_options_are_drawn_together_named_and_replayed():
    report = jacfuzz.fuzz(with_options, example=(randn(3),), fail_fast=True).errors[0]
    for needed in "flag=True", "way='b'", "kind=Kind.FAST", 'pass kwargs={"flag": False}':
        assert needed in report.summary
    assert jacfuzz.replay(with_options, report).verdict == "wrong_gradient"


def test_what_was_passed_stays_and_one_of_varies():
    result = passes(with_options, randn(3), kwargs={"flag": False})
    assert set(result.checked["varied"]) >= {"way='b'", "kind=Kind.FAST"}
    assert "flag=True" not in result.checked["varied"]

    def f(x, pair):
        return doubled(x, pair == (2, 3))

    example = randn(3), jacfuzz.one_of((1, 1), (2, 3))
    report = error_of(f, *example)
    assert "It needs pair=(2, 3)" in report.summary
    assert not jacfuzz.replay(f, report, example=example)
    assert not jacfuzz.check(f, *example)


def test_a_value_of_one_of_that_is_never_checked_fails_the_run():
    with pytest.raises(ValueError, match="nothing was checked with dim=5"):
        passes(lambda x, dim: x.softmax(dim), randn(3), kwargs={"dim": jacfuzz.one_of(0, 5)})


def lengths_differ(q, k):
    return doubled(q, len(q) != len(k)) @ k.T


def labelled(x, y, ignore_index=-100):
    return F.cross_entropy(doubled(x, bool((y < 0).any())), y, ignore_index=ignore_index)


COINCIDENCES = {
    "x with other signs": (lambda x: doubled(x, bool((x < 0).any())), randn(8).sigmoid()),
    "axis 0 of x longer than 1": (lambda x: doubled(x, len(x) > 1), randn(1, 3)),
    "of another length than": (lengths_differ, randn(4, 3), randn(4, 3)),
    "y to broadcast": (lambda x, y: x * doubled(y, y.numel() < x.numel()), randn(4), randn(4) + 1),
    "in f64, beside": (lambda x, y: x * doubled(y, x.dtype != y.dtype), randn(4), randn(4) + 1),
    "autocast": (lambda x: doubled(x, torch.is_autocast_cpu_enabled()) @ x.T, randn(2, 3)),
    "padding in mask": (
        lambda x, mask: doubled(x, not mask.all()) * mask,
        randn(2, 3),
        torch.ones(2, 3, dtype=torch.long),
    ),
    "the ignored label -100": (labelled, randn(4, 5), torch.tensor([0, 2, 1, 2])),
}


@pytest.mark.parametrize("needed", COINCIDENCES)
def test_an_error_names_its_variation(needed):
    if needed == "autocast" and not hasattr(torch, "func"):
        pytest.skip("PyTorch 1 has no autocast for this")
    summary = error_of(*COINCIDENCES[needed]).summary
    assert needed in summary and "To hold that fixed" in summary


def test_the_inferred_signature_holds_a_variation_fixed():
    f, x = COINCIDENCES["axis 0 of x longer than 1"]
    signature = jacfuzz.fuzz(f, example=(x,), runs=RUNS).signature
    assert jacfuzz.fuzz(f, signature, example=(x,), runs=RUNS)


def test_a_module_is_checked_in_both_modes_and_keeps_its_own():
    class Layer(nn.Module):
        def forward(self, x):
            return doubled(x, not self.training)

    layer = Layer()
    assert "evaluation mode" in error_of(layer, randn(3)).summary
    assert layer.training
    passes(layer, randn(3), ignore=["training"])


def rule(forward, backward):
    class Rule(torch.autograd.Function):
        pass

    Rule.forward, Rule.backward = staticmethod(forward), staticmethod(backward)
    return Rule.apply


def test_a_backward_pass_that_raises_is_a_warning_only_in_a_variation():
    def backward(ctx, g):
        if len(g) > 1:
            raise RuntimeError("one row only")
        return 2 * g

    f = rule(lambda ctx, x: 2 * x, backward)
    [warning] = passes(f, randn(1, 3)).warnings
    assert warning.verdict == "exception" and "longer than 1" in warning.summary
    assert error_of(f, randn(2, 3)).verdict == "exception"


def test_a_nan_at_a_value_that_the_example_never_has_is_a_warning():
    x = randn(8).sigmoid()
    warnings = passes(lambda x: torch.where(x == 0, 1 + x * 0, x.sin() / x), x).warnings
    assert any("state the range" in warning.summary for warning in warnings)
    report = error_of(lambda x: torch.where(x > 0, x.sqrt(), x), x)
    assert report.verdict == "nonfinite_gradient"


def stashing(shared):
    stash = {}

    def forward(ctx, x):
        ctx.saved = stash if shared else {}
        ctx.saved["x"] = x.detach().clone()
        return x * x

    return rule(forward, lambda ctx, g: 2 * g * ctx.saved["x"])


def reusing(shared):
    buffers = {}

    def backward(ctx, g):
        buffer = buffers.setdefault((g.shape, g.dtype), torch.zeros(g.shape, dtype=g.dtype))
        buffer.copy_(3 * g)
        return buffer.view(g.shape) if shared else buffer.clone()

    return rule(lambda ctx, x: 3 * x, backward)


def aliasing(unversioned):
    def forward(ctx, x):
        ctx.save_for_backward(x.data if unversioned else x)
        return x * x

    return rule(forward, lambda ctx, g: 2 * g * ctx.saved_tensors[0])


@pytest.mark.parametrize(
    ("convention", "make"),
    [("two_calls", stashing), ("two_steps", reusing), ("written_input", aliasing)],
)
def test_a_sequence_of_calls(convention, make):
    assert jacfuzz.check(make(False), randn(4))
    assert jacfuzz.check(make(True), randn(4)).to_dict()["convention"] == convention


def test_a_module_that_remembers_its_last_call_breaks_no_convention():
    class Recurrent(nn.Module):
        hidden = 0.5

        def forward(self, x):
            self.hidden = (x.sum() + self.hidden).tanh()
            return self.hidden

    assert jacfuzz.check(Recurrent(), randn(3))


def test_the_padding_row_of_an_embedding_is_a_constant_and_no_other_is():
    ids, layer = torch.tensor([3, 0, 1, 4]), nn.Embedding(5, 2, padding_idx=0)
    assert "padding_idx" in passes(layer, ids).checked["left_out"]
    layer.weight.register_hook(lambda g: g * (torch.arange(5) != 1)[:, None])
    assert error_of(layer, ids).verdict == "wrong_gradient"


def test_a_model_is_blamed_where_it_goes_wrong():
    class Branch(nn.Linear):
        def forward(self, x):
            return x + 0.01 * super().forward(x)

    class Model(nn.Sequential):
        def forward(self, x):
            return {"logits": super().forward(x)}

    torch.manual_seed(0)
    model = Model(nn.Linear(3, 3), Branch(3, 3), nn.Linear(3, 2))
    model[1].register_forward_pre_hook(lambda _, args: (args[0] + 0.01 * doubled(args[0]),))
    model[1].weight.register_hook(lambda g: g / 2)
    report = error_of(model, randn(2, 3))
    assert "the gradient of self.1.weight is the most wrong, by about 50%" in report.summary
    assert "/ d self.1.weight[" in report.summary
    assert report.submodule == "1"


def test_a_case_that_is_too_long_to_print_is_saved():
    report = jacfuzz.check(doubled, randn(3000))
    path = re.search(r"report = '(.*)'", report.script)[1]
    assert jacfuzz.replay(doubled, path).verdict == "wrong_gradient"


def test_results_have_the_users_names():
    assert (
        "d out.loss / d x" in jacfuzz.check(lambda x: {"loss": doubled(x).sum()}, randn(2)).summary
    )


def test_the_rows_of_an_embedding_beyond_the_examples_ids_are_tried():
    class Lookup(nn.Module):
        def __init__(self, trained):
            super().__init__()
            self.table, self.trained = nn.Embedding(11, 4), trained

        def forward(self, ids):
            x = self.table(ids)
            return torch.where((ids < self.trained)[..., None], x, x.detach()).tanh()

    ids = torch.tensor([[3, 4, 5, 1], [7, 2, 0, 6]])
    assert jacfuzz.fuzz(Lookup(11), example=ids, runs=RUNS)
    assert "It needs ids above 7" in error_of(Lookup(8), ids).summary
