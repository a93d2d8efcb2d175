import json

import jacfuzz
import jax
import jax.numpy as jnp
import numpy as np
import pytest


class Kit:
    sin, cos, abs, log, exp, sqrt = jnp.sin, jnp.cos, jnp.abs, jnp.log, jnp.exp, jnp.sqrt
    where, has_vmap, sin_module = jnp.where, True, "jax.numpy"

    def tensor(data, dtype="float64"):
        with jax.enable_x64(True):
            return jnp.array(data, dtype)

    def custom(value, vjp):
        f = jax.custom_vjp(lambda x: value(x))
        f.defvjp(lambda x: (value(x), x), lambda x, g: (vjp(g, x),))
        return f

    def opaque(x):
        return jnp.array(np.sin(np.asarray(x)))

    def noise(x):
        return np.random.uniform(size=x.shape)

    def transformed(x):
        return isinstance(x, jax.core.Tracer)


POINT = Kit.tensor([[0.3, -1.2], [0.5, 2.0]])


def test_a_wrong_custom_jvp_spoils_both_modes():
    f = jax.custom_jvp(lambda x: jnp.sin(x))
    f.defjvps(lambda t, y, x: t * jnp.sin(x))
    report = jacfuzz.check(f, POINT)
    assert (report.verdict, report.modes) == ("wrong_gradient", ["reverse", "forward"])


def test_a_wrong_batching_rule_is_vmaps_fault():
    def f(x):
        batched = jax.custom_batching.custom_vmap(lambda x: x)
        batched.def_vmap(lambda size, mapped, x: (x[::-1], True))
        return x * batched(jax.lax.stop_gradient(jnp.round(x)))

    point = Kit.tensor([0.3, 1.2])
    assert jacfuzz.check(f, point).verdict == "ok"
    assert jacfuzz.check(f, point, vmap=True).modes == ["vmap"]


def test_the_x64_flag_is_left_as_found():
    seen = set()
    jacfuzz.fuzz(
        lambda x: seen.add(x.dtype.name) or jnp.sin(x),
        "x: float[2]",
        runs=20,
        dtypes=["f32", "f64"],
    )
    assert seen == {"float32", "float64"}
    assert jnp.zeros(1).dtype == jnp.float32


def test_a_sampler_is_judged_only_where_its_parameters_are_valid(program, tmp_path):
    for name, stddev in (("a", 1), ("b", -1)):
        numbers = {"mean": 0, "stddev": stddev, "low": -1, "high": 2}
        inputs = [{"name": k, "dtype": "f64", "shape": [], "data": [x]} for k, x in numbers.items()]
        steps = [{"out": "y", "op": "truncated_normal", "args": list(numbers)}]
        case = {"format": 1, "inputs": inputs, "program": steps, "wrt": ["high"]}
        (tmp_path / f"{name}.json").write_text(json.dumps(case))
    _, reports = program("replay", "a.json", "b.json")
    assert [report["verdict"] for report in reports] == ["ok", "out_of_domain"]


def test_a_random_key_is_passed_on():
    def f(x, key):
        return x * jax.random.normal(key, x.shape, "float32")

    assert jacfuzz.check(f, POINT, jax.random.key(0)).verdict == "ok"


def test_large_terms_that_cancel_in_an_exponent_only_lose_precision():
    report = jacfuzz.check(jax.scipy.special.log_ndtr, Kit.tensor([-3e6]))
    assert report.verdict == "precision_loss"


def test_reciprocals_that_cancel_only_lose_precision():
    for x in np.geomspace(1e-14, 1e-11, 12):
        assert jacfuzz.check(lambda x: jnp.sin(x) / x, Kit.tensor([x])).severity != "error"


def test_a_sawtooth_finer_than_the_floats_owes_no_finite_slope():
    assert jacfuzz.check(jnp.fmod, Kit.tensor(3e200), Kit.tensor(2e-150)).severity == "none"
    x, y = Kit.tensor([1, 1e16], "float32"), Kit.tensor([2, 1e-23], "float32")
    assert jacfuzz.check(jax.lax.rem, x, y).severity == "none"


def test_unoptimised_code_compiles_though_xla_lacks_one_of_its_options(monkeypatch):
    from jacfuzz.frameworks.jax import adapter

    monkeypatch.setitem(adapter._UNOPTIMISED_OPTIONS, "xla_no_such_option", True)
    adapter._unoptimised_options.cache_clear()
    assert adapter._staged(object(), lambda x: 2 * x, 3.0) == 6
    assert "xla_backend_optimization_level" in adapter._unoptimised_options()


def test_our_x64_does_not_change_a_low_precision_call():
    def f(x):
        return jax.lax.cond(x[0] > 0, lambda: x, lambda: x * jnp.ones(2))

    result = jacfuzz.assert_gradients(f, "x: float[2] in 1..2", runs=30)
    assert result.checked["dtypes"] == ["f32"] and "f64" in result.checked["left_out"]


def test_a_kernel_may_lose_the_tail_that_its_reference_keeps():
    def kernel(x):
        return x / 2 * (1 + jax.lax.erf(x / 2**0.5))

    report = jacfuzz.check(kernel, jnp.array([-7.0]), reference=lambda x: jax.nn.gelu(x, False))
    assert report.severity == "none"


def test_an_error_is_confirmed_with_few_eager_calls():
    eager_calls = []

    @jax.custom_vjp
    def wrong(x):
        return jnp.sin(x)

    def backward(x, g):
        eager_calls.extend([x] * (not isinstance(x, jax.core.Tracer)))
        return (2 * g * jnp.cos(x),)

    wrong.defvjp(lambda x: (wrong(x), x), backward)
    result = jacfuzz.fuzz(wrong, "x: float[n]", framework="jax", fail_fast=True)
    assert result.errors[0].verdict == "wrong_gradient"
    assert 1 <= len(eager_calls) <= 3


def test_a_mistake_of_the_compiled_search_alone_is_no_error():
    @jax.custom_vjp
    def sine(x):
        return jnp.sin(x)

    def backward(x, g):
        return ((2 if isinstance(x, jax.core.Tracer) else 1) * g * jnp.cos(x),)

    sine.defvjp(lambda x: (sine(x), x), backward)
    with pytest.raises(ValueError, match="a finding did not recur"):
        jacfuzz.fuzz(sine, "x: float[n]", framework="jax", runs=2, modes="reverse")


def test_a_loop_counts_as_compiled_again_unless_it_is_jitted():
    def loop(args):
        return [jax.lax.fori_loop(0, 3, lambda _, x: jnp.sin(x), args[0])]

    work = jacfuzz.frameworks.load("jax").parts.inspection.work
    assert work(loop, [jnp.ones(2)]).recompiled == 1
    assert work(jax.jit(loop), [jnp.ones(2)]).recompiled == 0


def test_a_default_run_compiles_few_programs():
    events = []

    def note(event, seconds, **_):
        events.append(event)

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        jacfuzz.assert_gradients(lambda x: jnp.tanh(x * jax.nn.softmax(x)), "x: float[n d]")
    finally:
        jax.monitoring.unregister_event_duration_listener(note)
    assert 0 < sum(event.endswith("backend_compile_duration") for event in events) <= 110


def test_the_recipe_for_a_random_key_passes(docs):
    [code] = [code for _, code in docs.blocks("python") if "import jax" in code]
    exec(code.replace("key(0)))", "key(0)), runs=40)"), names := {})
    names["test_dropout"]()


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_a_script_spells_random_keys_and_dtypes(make_key):
    def doubled(x, key, dtype, other):
        return (2 * x - jax.lax.stop_gradient(x)) * jax.random.normal(key, x.shape, dtype)

    x = jnp.ones(2)
    script = jacfuzz.check(doubled, x, make_key(3), jnp.float32, x.dtype).script
    with pytest.raises(AssertionError):
        exec(script, {"doubled": doubled})
