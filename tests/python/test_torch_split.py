"""assert_same_gradients on PyTorch, in one process and on several ranks."""

import json
import os
import runpy
import signal
from functools import partial
from pathlib import Path

import jacfuzz
import pytest
import torch
import torch.distributed as dist
from jacfuzz import _settings
from jacfuzz.split import ranks as rank_groups
from torch import nn
from torch.nn.parallel import DistributedDataParallel

pytestmark = pytest.mark.skipif(not hasattr(torch, "func"), reason="they are for PyTorch 2")

TABLE = tuple(torch.randn(4, n, generator=torch.Generator().manual_seed(n)) for n in (3, 2))


def network(*inner):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 8), *inner, nn.Tanh(), nn.Linear(8, 2))


def loss(model, part):
    x, y = part
    return (model(x).float() - y).square().sum()


def summing(model, parts, factor=1):
    for part in parts:
        (factor * loss(model, part)).backward()


def averaging(model, parts):
    for part in parts:
        (loss(model, part) / len(part[0]) / len(parts)).backward()


def summing_over_ranks(model, parts):
    summing(model, parts, dist.get_world_size())


def failure(step, model=None, example=TABLE, **options):
    with pytest.raises(AssertionError) as caught:
        jacfuzz.assert_same_gradients(step, model or network(), example=example, **options)
    return str(caught.value)


def passes(step, model=None, **options):
    return jacfuzz.assert_same_gradients(step, model or network(), example=TABLE, **options)


def script_in(message):
    return "\n".join(line[4:] for line in message.splitlines() if line.startswith("    "))


def assert_no_child_is_left():
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)


def test_the_page_shows_the_message_of_its_example(root):
    names = runpy.run_path(str(root / "examples/training.py"))
    message = failure(names["step"], names["model"], names["batch"])
    page = " ".join((root / "docs/training.md").read_text().split())
    assert message.splitlines()[1].partition(", the gradient of")[0] in page
    assert message.splitlines()[1].partition("It needs")[2] in page
    assert "jacfuzz" not in script_in(message)
    with pytest.raises(AssertionError, match="weight|bias"):
        exec(script_in(message), dict(names))
    exec(script_in(message), {**names, "step": names["fixed_step"]})
    assert jacfuzz.assert_same_gradients(
        names["fixed_step"], names["model"], example=names["batch"]
    )


def test_unequal_numbers_of_samples_can_be_ruled_out():
    assert "pass equal_sizes=True" in failure(averaging)
    assert passes(averaging, equal_sizes=True)


def test_the_message_says_what_the_mistake_looks_like():
    assert "Only the last micro-batch counts" in failure(lambda m, parts: summing(m, parts[-1:]))
    twice = failure(lambda m, parts: summing(m, parts, len(parts)))
    assert "Every gradient is twice the whole batch's, with 2 micro-batches" in twice

    def divides_one(model, parts):
        summing(model, parts)
        model[0].bias.grad /= len(parts)

    assert "The gradient of 0.bias is half of the whole batch's" in failure(divides_one)
    assert passes(divides_one, ignore="0.bias")


def test_a_micro_batch_whose_labels_are_all_ignored_is_drawn(root):
    names = runpy.run_path(str(root / "examples/training.py"))

    def step(model, parts):
        for part in parts:
            count = (part["labels"] != -100).sum()
            mean = names["summed_loss"](model, part) * count**-1.0
            (mean * count / names["tokens"](parts) + 0 * model[0].weight.sum() / count).backward()

    message = failure(step, names["model"], names["batch"])
    assert message.startswith("nonfinite_gradient") and "all its labels are ignored" in message


@pytest.mark.parametrize("policy", ["dropout", "checkpointed dropout", "bf16", "f32 in f64"])
def test_what_differs_between_cuts_by_chance_hides_no_fault(policy):
    model = network(nn.Dropout(0.3)) if "dropout" in policy else network()
    model = model.double() if policy == "f32 in f64" else model

    def call(x):
        if policy == "checkpointed dropout":
            return torch.utils.checkpoint.checkpoint(model, x, use_reentrant=False)
        with torch.autocast("cpu", enabled=policy == "bf16"):
            return model(x.to(model[0].weight.dtype))

    result = passes(lambda _, parts: summing(call, parts), model)
    assert ("dropout" in result.checked["left_out"]) == ("dropout" in policy)
    assert "1.1 times" in failure(lambda _, ps: summing(call, ps, 1 + (len(ps) > 1) / 10), model)


def test_other_random_numbers_decide_nothing():
    def step(model, parts):
        torch.rand(len(parts))  # Otherwise short parts would draw the whole batch's numbers.
        summing(model, [(x, 99 * torch.randn_like(y)) for x, y in parts])

    with pytest.raises(ValueError, match="random numbers move the gradient"):
        passes(step)


def test_a_layer_that_depends_on_the_cut_is_named():
    model = network(nn.BatchNorm1d(8))
    assert "the layer 1 (BatchNorm1d) mixes the samples" in failure(summing, model)
    assert passes(summing, model.eval())


def test_the_model_is_left_as_it_was():
    model = network(nn.BatchNorm1d(8))
    model[0].weight.grad = gradient = torch.ones(8, 3)
    before = {name: x.clone() for name, x in model.state_dict().items()}
    failure(summing, model)
    assert all(torch.equal(x, before[name]) for name, x in model.state_dict().items())
    assert model[0].weight.grad is gradient and gradient.eq(1).all() and model[0].bias.grad is None


def test_a_step_that_leaves_no_gradient_does_not_pass():
    with pytest.raises(ValueError, match="the step gives no gradient"):
        passes(lambda model, parts: (summing(model, parts), model.zero_grad()))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"example": (TABLE[0], TABLE[1][:3])}, "4 samples in x0, and 3 in x1"),
        ({"example": ["text"]}, "no torch tensor"),
        ({"micro_batches": 1}, "nothing is split"),
        ({"data": "split"}, '"sharded" or "replicated"'),
        ({"ranks": 0}, "ranks must be a whole number"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        jacfuzz.assert_same_gradients(summing, network(), **{"example": TABLE, **options})


def test_a_finding_is_saved_replayed_and_accepted(monkeypatch):
    monkeypatch.setattr(_settings.current, "reports", Path("reports"))
    failure(averaging)
    assert "Found at run 1," in failure(averaging)
    [path] = Path("reports").glob("*.json")
    report = json.loads(path.read_text())
    assert sorted(report["case"]["cut"]["segment_ids"]) in ([0, 0, 1], [0, 1, 1])
    again = jacfuzz.replay(averaging, path, model=network(), example=TABLE)
    assert again.fingerprint == report["fingerprint"]
    assert jacfuzz.replay(summing, path, model=network(), example=TABLE)
    entry = {"fingerprint": report["fingerprint"], "reason": "known"}
    Path("baseline.json").write_text(json.dumps({"format": 1, "known": [entry]}))
    monkeypatch.setattr(_settings.current, "baseline", Path("baseline.json"))
    assert len(passes(averaging).accepted) == 1


def test_three_ranks_tell_a_factor_of_two_from_their_number():
    options = {"ranks": 3, "parallelize": DistributedDataParallel}
    assert passes(summing_over_ranks, **options)
    message = failure(summing, **options)
    assert "Every gradient is 0.333 times the whole batch's, with 3 ranks" in message
    names = {"model": network(), "DistributedDataParallel": DistributedDataParallel}
    with pytest.raises(Exception, match="on rank"):
        exec(script_in(message), {**names, "summing": summing})
    exec(script_in(message), {**names, "summing": summing_over_ranks})


def test_ranks_that_are_never_reduced_disagree():
    assert "The ranks disagree" in failure(summing, ranks=2)
    assert passes(summing, ranks=2, data="replicated")


def fsdp(model):
    from torch.distributed.fsdp import FullyShardedDataParallel

    return FullyShardedDataParallel(model, device_id=torch.device("cpu"))


def fsdp2(model):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16)
    return fully_shard(model, mesh=init_device_mesh("cpu", (2,)), mp_policy=policy)


@pytest.mark.parametrize("parallelize", [fsdp, fsdp2])
def test_sharded_weights_need_no_map(parallelize):
    options = {"ranks": 2, "parallelize": parallelize, "runs": 12}
    assert passes(summing_over_ranks, **options)
    assert "half of the whole batch's" in failure(summing, **options)


def test_the_entries_of_a_model_in_half_precision_are_found_too():
    model = nn.Sequential(nn.Linear(3, 64), nn.Tanh(), nn.Linear(64, 2)).bfloat16()
    example = TABLE[0].bfloat16(), TABLE[1]
    options = {"ranks": 2, "parallelize": DistributedDataParallel, "runs": 12}
    assert jacfuzz.assert_same_gradients(summing_over_ranks, model, example=example, **options)
    assert "half of" in failure(summing, model, example, **options)


def troubled(model, parts, trouble):
    if dist.get_rank() == 1:
        trouble()
    summing_over_ranks(model, parts)


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        (lambda: 1 / 0, "rank 1 raises ZeroDivisionError"),
        (lambda: os.kill(os.getpid(), signal.SIGSEGV), "rank 1 was killed by signal 11"),
        (signal.pause, "a deadlock holds rank 0 and rank 1"),
    ],
)
def test_a_rank_that_fails_is_a_finding(trouble, words, monkeypatch):
    monkeypatch.setattr(rank_groups, "_IDLE_SECONDS", 1)
    step = partial(troubled, trouble=trouble)
    assert words in failure(step, ranks=2, parallelize=DistributedDataParallel)
    assert_no_child_is_left()


def test_ctrl_c_leaves_no_rank_behind():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    step = partial(troubled, trouble=partial(os.kill, os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        passes(step, ranks=2, parallelize=DistributedDataParallel)
    assert_no_child_is_left()


def classifying(model, parts, limit=None):
    samples = sum(len(y) for _, y in parts)
    for x, y in parts:
        (nn.functional.cross_entropy(model(x), y) * len(y) / samples).backward()
        if limit:
            nn.utils.clip_grad_norm_(model.parameters(), limit)


def test_a_classifier_may_count_its_samples_but_not_clip_inside_the_loop():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 8), nn.GELU(), nn.Linear(8, 4))
    example = TABLE[0], torch.tensor([0, 3, 1, 2])
    assert jacfuzz.assert_same_gradients(classifying, model, example=example)
    assert "depends on how the work is split" in failure(
        partial(classifying, limit=2), model, example
    )
