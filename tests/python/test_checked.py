"""A pass means that it was checked, and an error is worth reading."""

import random
import threading
import time
import warnings

import jacfuzz
import numpy as np
import pytest

SIGNATURE = "x: float[3] in -3..3"


def only(dtype, f):
    def guarded(x):
        if not str(x.dtype).replace("'>", "").endswith(dtype):
            raise TypeError(f"expected {dtype}")
        return f(x)

    return guarded


def test_a_result_says_what_was_checked(kit):
    checked = jacfuzz.assert_gradients(kit.sin, SIGNATURE, runs=40, dtypes=["f32"]).checked
    assert (checked["modes"], checked["orders"]) == (["reverse", "forward"], [1])
    assert checked["dtypes"] == ["f32"]


def test_modes_leaves_the_other_out(kit):
    wrong = kit.custom(kit.sin, lambda g, x: g)
    report = jacfuzz.check(kit.sin, kit.tensor([0.5]), modes="reverse")
    assert report.checked["modes"] == ["reverse"] and "forward" in report.checked["left_out"]
    assert jacfuzz.check(wrong, kit.tensor([0.5]), modes="reverse").modes == ["reverse"]
    with pytest.raises(ValueError, match="modes must list"):
        jacfuzz.check(kit.sin, kit.tensor([0.5]), modes=["backward"])


def test_a_named_dtype_has_to_pass(kit):
    f = only("float32", kit.sin)
    assert jacfuzz.assert_gradients(f, SIGNATURE, runs=40).checked["dtypes"] == ["f32"]
    with pytest.raises(ValueError, match="nothing was checked in f64"):
        jacfuzz.assert_gradients(f, SIGNATURE, runs=40, dtypes=["f32", "f64"])


def test_kinks_alone_are_no_pass(kit):
    with pytest.raises(ValueError, match="nothing was checked"):
        jacfuzz.assert_gradients(lambda x: kit.abs(x), "x: f32[1] in 0..0", runs=20)


@pytest.mark.parametrize(("short", "dtype"), [("f16", "float16"), ("f32", "float32")])
@pytest.mark.parametrize("factor", [-1, 0, 2])
def test_a_gross_fault_shows_without_f64(kit, f16, short, dtype, factor):
    f = only(dtype, kit.custom(kit.sin, lambda g, x: factor * g * kit.cos(x)))
    with pytest.raises(AssertionError, match="wrong_gradient"):
        jacfuzz.assert_gradients(f, f"x: {short}[3] in -3..3", runs=20, modes="reverse")


def test_the_words_of_an_exception_decide_nothing(kit):
    def refuse(g, x):
        raise NotImplementedError("this layout is not supported")

    report = jacfuzz.check(kit.custom(kit.sin, refuse), kit.tensor([0.5]))
    assert (report.verdict, report.modes[0]) == ("exception", "reverse")


def test_a_nan_between_bounded_slopes_is_wrong(kit):
    report = jacfuzz.check(lambda x: kit.sqrt(x[0] * x[0] + x[1] * x[1]), kit.tensor([0.0, 0.0]))
    assert (report.verdict, report.severity, report.trigger) == ("wrong_at_kink", "error", ["zero"])


def test_ties_share_their_gradient(kit):
    def larger(x):
        return kit.where(x[:1] > x[1:], x[:1], x[1:])

    def verdict(share):
        f = kit.custom(larger, lambda g, x: kit.where(x == larger(x), share(x) * g + 0 * x, 0 * x))
        return jacfuzz.check(f, kit.tensor([0.7, 0.7]), modes="reverse").verdict

    assert verdict(lambda x: 1) == "wrong_at_kink"
    assert verdict(lambda x: kit.where(x[0] == x[1], 0 * x + 0.5, 0 * x + 1)) == "kink"


def test_extreme_values_warn_unless_the_range_has_them(kit):
    f = kit.custom(lambda x: 2 * x, lambda g, x: kit.where(kit.abs(x) > 1e6, g / 0.0, 2 * g))
    options = {"runs": 150, "dtypes": ["f64"], "modes": "reverse"}
    result = jacfuzz.assert_gradients(f, "x: float[2]", **options)
    assert any(report.to_dict().get("beyond_ordinary") for report in result.warnings)
    with pytest.raises(AssertionError, match="nonfinite_gradient"):
        jacfuzz.assert_gradients(f, "x: float[2] in -1e9..1e9", **options)


def test_a_dead_zone_is_no_error(kit):
    def f(x):
        return kit.where(kit.abs(x) > 1e-18, x, 0 * x)

    assert jacfuzz.check(f, kit.tensor([0.0])).severity == "none"


def test_a_random_function_is_checked_and_the_state_put_back(kit):
    def f(x):
        return x * (1 + random.random() + np.random.uniform() + kit.noise(x))

    before = random.getstate(), np.random.get_state()[2]
    assert jacfuzz.check(f, kit.tensor([0.5])).verdict == "ok"
    assert (random.getstate(), np.random.get_state()[2]) == before


def test_a_finding_that_does_not_recur_is_flaky(kit, framework):
    if framework == "jax":
        pytest.skip("a compiled rule does not count its calls")
    calls = iter(range(10**9))
    f = kit.custom(kit.sin, lambda g, x: g * kit.cos(x) * (2 if next(calls) == 0 else 1))
    with pytest.warns(match="flaky"):
        result = jacfuzz.assert_gradients(f, "x: f64[3] in -1..1", runs=40, modes="reverse")
    assert [report.flaky for report in result.warnings] == [True]


def test_a_run_that_the_clock_cuts_short_does_not_pass(kit):
    def slow(x):
        time.sleep(2.5)  # Longer than the time that obligations get beyond `seconds`.
        return kit.sin(x)

    with pytest.raises(ValueError, match="checked|clock"):
        jacfuzz.assert_gradients(slow, SIGNATURE, seconds=0.2)


def test_two_lambdas_have_two_fingerprints(kit):
    wrong = kit.custom(kit.sin, lambda g, x: g)
    lambdas = [lambda x: wrong(x), lambda x: 2 * wrong(x)]
    assert len({jacfuzz.check(f, kit.tensor([0.5])).fingerprint for f in lambdas}) == 2


def test_threads_leave_the_warning_filters_alone(kit):
    def run():
        verdicts.append(jacfuzz.check(kit.sin, kit.tensor([0.5])).verdict)

    verdicts = []
    run()
    before = list(warnings.filters)
    threads = [threading.Thread(target=run) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert verdicts == ["ok"] * 4 and warnings.filters == before


def test_the_first_cases_pass_one_tensor_twice(kit):
    def f(a, b):
        return kit.custom(kit.sin, lambda g, x: 2 * g * kit.cos(x))(a) if a is b else a * b

    assert not jacfuzz.fuzz(f, "a: float[n], b: float[n]", runs=40, fail_fast=True)
