"""assert_same_gradients on JAX."""

import jacfuzz
import jax
import jax.numpy as jnp
import numpy as np
import pytest

WEIGHTS = {"w": jnp.arange(6.0).reshape(3, 2) / 7, "b": jnp.ones(2)}
BATCH = {"x": np.random.default_rng(0).normal(size=(4, 3)).astype("float32")}


@jax.jit
@jax.grad
def gradient(weights, x):
    keeps = jax.random.bernoulli(jax.random.key(0), 0.5, x.shape)
    return jnp.tanh(x * keeps @ weights["w"] + weights["b"]).sum()


def summing(weights, parts):
    return jax.tree.map(lambda *terms: sum(terms), *(gradient(weights, p["x"]) for p in parts))


def test_dropout_is_switched_off_for_the_run_alone():
    before = gradient(WEIGHTS, BATCH["x"])
    result = jacfuzz.assert_same_gradients(summing, WEIGHTS, example=BATCH, runs=10)
    assert "dropout" in result.checked["left_out"]
    assert np.array_equal(gradient(WEIGHTS, BATCH["x"])["w"], before["w"])


def test_a_fault_is_named_and_its_script_shows_it():
    def first_alone(weights, parts):
        return summing(weights, parts[:1])

    with pytest.raises(AssertionError, match="Only the first micro-batch counts") as caught:
        jacfuzz.assert_same_gradients(first_alone, WEIGHTS, example=BATCH)
    script = "\n".join(line[4:] for line in str(caught.value).splitlines() if line[:4] == "    ")
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        exec(script, {"model": WEIGHTS, "first_alone": first_alone})


def test_a_step_has_to_return_its_gradients():
    with pytest.raises(ValueError, match="must return the gradients as a pytree like the model"):
        jacfuzz.assert_same_gradients(lambda weights, parts: 0.5, WEIGHTS, example=BATCH)
    with pytest.raises(ValueError, match="need PyTorch"):
        jacfuzz.assert_same_gradients(summing, WEIGHTS, example=BATCH, ranks=2)
