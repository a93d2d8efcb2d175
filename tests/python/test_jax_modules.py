"""Flax and Equinox, jaxtyping, and jit."""

import functools
import os
import subprocess
import sys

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


def doubled_in(k):
    return jax.lax.stop_gradient(k) + 2 * (k - jax.lax.stop_gradient(k))


def test_a_python_float_is_differentiated_unless_the_function_needs_a_number():
    x = jnp.array([0.3, -1.2])
    assert (
        jacfuzz.check(lambda p: jnp.sin(doubled_in(p["k"]) * p["x"]), {"k": 0.7, "x": x}).verdict
        == "wrong_gradient"
    )
    assert jacfuzz.check(jax.jit(lambda x, k: x * k, static_argnums=1), x, 0.7)
    result = jacfuzz.fuzz(lambda x, k: x * doubled_in(k), "x: float[2]", example=(x, 0.7), runs=3)
    assert result and "Python floats" in result.checked["left_out"]


def test_the_leaves_of_a_registered_class_are_differentiated():
    class Node:
        def __init__(self, k):
            self.k = k

    jax.tree_util.register_pytree_node(Node, lambda n: ((n.k,), None), lambda _, ks: Node(*ks))
    assert jacfuzz.check(lambda node: jnp.sin(node.k), Node(jnp.ones(2)))
    assert not jacfuzz.check(lambda node: doubled_in(node.k), Node(jnp.ones(2)))


def test_the_variables_behind_a_lambda_are_weights():
    variables, x = {"params": {"w": jnp.array([0.5, 2.0])}}, jnp.array([0.3, -1.2])
    assert jacfuzz.check(lambda x: x * variables["params"]["w"], x)
    report = jacfuzz.check(lambda x: x * doubled_in(variables["params"]["w"]), x)
    assert "self.variables.w" in report.summary


def test_a_function_on_two_devices_is_checked():
    script = """
import jacfuzz, jax, numpy as np
from jax.sharding import Mesh, PartitionSpec as P
local = lambda w, x: jax.lax.pmean(jax.numpy.tanh(x @ w).mean(), "d")
mesh = Mesh(np.array(jax.devices()), ("d",))
f = jax.shard_map(local, mesh=mesh, in_specs=(P(), P("d")), out_specs=P())
jacfuzz.assert_gradients(f, "w: f32[3 2], x: f32[4 3]", runs=60)
"""
    environment = {**os.environ, "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
