"""The docs' Python examples, on sound functions."""

import runpy

import jacfuzz
import pytest
import torch

pytestmark = pytest.mark.skipif(not hasattr(torch, "func"), reason="they are for PyTorch 2")


def segment_mean(x, ids):
    counts = torch.bincount(ids, minlength=4).clamp(min=1)
    return x.new_zeros(4, x.shape[1]).index_add(0, ids, x) / counts[:, None]


def step(model, parts):
    for x in parts:
        model(x).square().sum().backward()


def test_every_example_passes(docs, root, monkeypatch):
    plain = runpy.run_path(str(root / "examples/kernel.py"))["plain_rms_norm"]
    torch.manual_seed(0)
    names = {
        "jacfuzz": jacfuzz,
        "x": torch.randn(5, 3),
        "ids": torch.tensor([0, 3, 1, 1, 2]),
        "logits": torch.randn(5, 4),
        "labels": torch.tensor([0, 3, 1, 1, 2]),
        "my_layer": torch.nn.Linear(3, 2),
        "segment_mean": segment_mean,
        "loss": torch.nn.functional.cross_entropy,
        "fused_norm": lambda x, w: plain(x.float(), w.float()).to(x.dtype),
        "plain_norm": plain,
        "fun": lambda x, data: x @ data @ x / 2,
        "jac": lambda x, data: (data + data.T) @ x / 2,
        "hess": lambda x, data: (data + data.T) / 2,
        "x0": [0, 0],
        "data": torch.randn(2, 2).double().numpy(),
        "step": step,
        "model": torch.nn.Linear(3, 2),
        "batch": torch.randn(6, 3),
    }
    results = []
    real = jacfuzz.assert_gradients
    monkeypatch.setattr(
        jacfuzz,
        "assert_gradients",
        lambda *args, **options: results.append(real(*args, runs=40, **options)),
    )
    # These show a failure or need JAX, and have tests of their own.
    blocks = [
        code
        for page, code in docs.blocks("python")
        if page not in ("kernels", "numpy") and "capped" not in code and "import jax" not in code
    ]
    for code in blocks:
        exec(code, scope := dict(names))
        for name in [name for name in scope if name.startswith("test_")]:
            scope[name]()
    assert len(results) == "".join(blocks).count("assert_gradients(") >= 5


def test_the_first_example_of_the_readme_fails_as_shown(docs, root):
    exec(docs.blocks("python")[0][1], names := {})
    torch.manual_seed(0)
    with pytest.raises(AssertionError) as failure:
        names["test_capped"]()
    summary = str(failure.value).splitlines()[1]
    assert summary in " ".join((root / "README.md").read_text().split())


def test_a_checkpoint_that_draws_anew_fails(docs):
    [code] = [code for _, code in docs.blocks("python") if "checkpoint(" in code]
    exec(code.replace("=False", "=False, preserve_rng_state=False"), names := {})
    with pytest.raises(AssertionError, match="wrong_gradient"):
        names["test_block"]()


def test_a_script_spells_dtypes_and_devices():
    def doubled(x, dtype, device, floor, shape):
        return (2 * x - x.detach()).to(device, dtype).clamp(min=floor).reshape(shape)

    options = torch.float64, torch.device("cpu"), float("-inf"), torch.Size([2])
    script = jacfuzz.check(doubled, torch.ones(2), *options).script
    with pytest.raises(AssertionError):
        exec(script, {"doubled": doubled})
