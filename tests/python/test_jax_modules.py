"""Flax and Equinox, jaxtyping, and jit."""

import functools

import equinox as eqx
import jacfuzz
import jax
import jax.numpy as jnp
import pytest
from flax import linen, nnx
from jaxtyping import Array, Float, Int

X = jnp.array([0.3, -1.2, 0.8])


def scaled(x, factor):
    return jax.lax.stop_gradient(x) + factor * (x - jax.lax.stop_gradient(x))


class EquinoxGain(eqx.Module):
    weight: Array
    factor: float

    def __call__(self, x, key=None):
        return x * scaled(self.weight, self.factor)


class NnxGain(nnx.Module):
    def __init__(self, factor):
        self.weight, self.factor = nnx.Param(jnp.ones(3)), factor

    def __call__(self, x):
        return x * scaled(self.weight[...], self.factor)


class LinenGain(linen.Module):
    factor: float

    @linen.compact
    def __call__(self, x):
        return x * scaled(self.param("weight", linen.initializers.ones, (3,)), self.factor)


def linen_variables():
    return LinenGain(1).init(jax.random.key(0), X)


MODULES = {
    "equinox": lambda k: eqx.nn.Sequential([eqx.nn.Lambda(jnp.sin), EquinoxGain(jnp.ones(3), k)]),
    "nnx": lambda k: nnx.Sequential(nnx.Linear(3, 3, rngs=nnx.Rngs(0)), NnxGain(k)),
    "bound": lambda k: LinenGain(k).bind(linen_variables()),
    "partial": lambda k: functools.partial(LinenGain(k).apply, linen_variables()),
}


@pytest.mark.parametrize("kind", MODULES)
def test_weights_are_checked(kind):
    assert jacfuzz.check(MODULES[kind](1.0), X).verdict == "ok"
    report = jacfuzz.check(MODULES[kind](2.0), X)
    assert report.verdict == "wrong_gradient" and ".weight[" in report.summary
    assert report.submodule == ("layers.1" if kind in ("equinox", "nnx") else None)


def test_the_state_of_a_module_is_left_as_it_was():
    norm = nnx.BatchNorm(3, rngs=nnx.Rngs(0))
    jacfuzz.assert_gradients(norm, "x: float[4 3] in -3..3", runs=6)
    assert not norm.mean[...].any()


def test_annotations_give_the_signature_and_tie_an_examples_sizes():
    def f(x: Float[Array, "rows 3"], ids: Int[Array, "picks"]):  # noqa: F722, F821
        return jnp.sin(x) * len(ids)

    assert jacfuzz.fuzz(f, runs=2).signature == "x: float[rows 3], ids: int[picks]"
    example = jnp.stack([X, -X, 2 * X]), jnp.array([5, 7, 5])
    assert jacfuzz.fuzz(f, example=example, runs=2).signature == (
        "x: float[rows 3], ids: i32[picks] in 5..7"
    )


def test_an_index_is_tied_to_its_axis_though_jax_never_raises():
    example = jnp.stack([X, -X]), jnp.array([0, 1, 1, 0])
    signature = jacfuzz.fuzz(lambda x, i: x[:, i], example=example, runs=2).signature
    assert signature == "x: float[n m], i: i32[k] in 0..m-1"


def test_a_jitted_function_is_held_against_its_eager_self():
    f = jax.jit(lambda x: jnp.sin(x) + (not jax.config.jax_disable_jit))
    assert jacfuzz.check(f, X).verdict == "wrong_value"
    assert [e.verdict for e in jacfuzz.fuzz(f, "x: float[3]", runs=3).errors] == ["wrong_value"]
