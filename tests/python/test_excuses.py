"""An excuse clears a sound function, and leaves the faulty one beside it an error."""

import random
import warnings

import jacfuzz
import pytest


def refusing_f64(f):
    def kernel(x):
        if "64" in str(x.dtype):
            raise TypeError("this kernel takes no float64")
        return f(x)

    return kernel


@pytest.fixture
def fuzz(framework):
    return lambda f, signature=None, runs=100, **options: jacfuzz.fuzz(
        f, signature, framework=framework, runs=runs, fail_fast=True, **options
    )


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_a_gradient_that_is_zero_above_a_threshold_is_an_error_without_f64(kit, fuzz, dtype):
    def relu(passes):
        value = refusing_f64(lambda x: kit.where(x > 0, x, 0 * x))
        return kit.custom(value, lambda g, x: kit.where(passes(x), g, 0 * g))

    assert not fuzz(relu(lambda x: x > 0), f"x: {dtype}[3]").errors
    [error] = fuzz(relu(lambda x: (x > 0) & (x < 6)), f"x: {dtype}[3]").errors
    assert error.verdict == "wrong_gradient"


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_an_argument_behind_a_small_factor_is_judged_on_its_own_scale(kit, dtype):
    def verdict(sign):
        branch = kit.custom(kit.sin, lambda g, w: sign * g * kit.cos(w))
        x, w = kit.tensor([0.5, -1.5], dtype), kit.tensor([0.3, 0.8], dtype)
        return jacfuzz.check(lambda x, w: x + 1e-5 * branch(w), x, w).verdict

    assert [verdict(1), verdict(-1)] == ["ok", "wrong_gradient"]


def test_the_magnitudes_of_an_example_are_ordinary(kit, fuzz):
    def errors(factor):
        def vjp(g, r):
            return -g * kit.where(kit.abs(r) < 1e-8, factor * 3e-10 / r**2, 3e-10 / r**2)

        energy = kit.custom(lambda r: 3e-10 / r, vjp)
        return fuzz(energy, example=(kit.tensor([3.8e-10, 5e-10]),), runs=50).errors

    assert (len(errors(1)), len(errors(2))) == (0, 1)


def test_a_wrong_number_is_an_error_at_large_values_and_a_warning_at_tiny_ones(kit, fuzz):
    def outcome(is_wrong):
        f = kit.custom(lambda x: 3 * x, lambda g, x: kit.where(is_wrong(kit.abs(x)), g, 3 * g))
        result = fuzz(f, "x: f64[3]", runs=300)
        return [error.summary for error in result.errors], bool(result.warnings)

    assert "state the range" in outcome(lambda size: size > 1e5)[0][0]
    assert "state the range" not in outcome(lambda size: size > 5)[0][0]
    assert outcome(lambda size: (size < 1e-7) & (size > 0)) == ([], True)


def test_each_warning_is_shown_once_and_in_one_line(kit, framework):
    f = kit.custom(lambda x: 3 * x, lambda g, x: kit.where((x > 0) & (x < 1e-7), g, 3 * g))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = jacfuzz.assert_gradients(f, "x: f64[3]", framework=framework, runs=300)
    shown = [str(each.message) for each in caught if each.category is jacfuzz.GradientWarning]
    assert shown == [f"jacfuzz: {report.summary}" for report in result.warnings]
    assert len(set(shown)) == len(shown) > 0 and "\n" not in "".join(shown)


def test_noise_between_calls_does_not_end_the_check(kit):
    draws = random.Random(0)  # It is not among the generators that are seeded for each call.

    def verdict(factor):
        def noisy(y):
            return y * (1 + 2e-7 * draws.uniform(-1, 1))

        f = kit.custom(lambda x: noisy(kit.sin(x)), lambda g, x: noisy(factor * g * kit.cos(x)))
        return jacfuzz.check(f, kit.tensor([0.5, 1.2], "float32")).verdict

    assert [verdict(1), verdict(1.5)] == ["ok", "wrong_gradient"]


def test_a_function_that_is_another_one_in_f64_is_judged_in_its_own_dtype(kit):
    def verdict(factor):
        def slope(x):
            return 2 if "64" in str(x.dtype) else 3

        f = kit.custom(lambda x: slope(x) * x, lambda g, x: factor * slope(x) * g)
        return jacfuzz.check(f, kit.tensor([0.0, 0.0], "float32")).verdict

    assert [verdict(1), verdict(1.5)] == ["ok", "wrong_gradient"]


def test_a_stated_tolerance_holds_for_the_calling_conventions(kit):
    def severity(floor):
        # Like a solver that stops at once if its right-hand side is small enough.
        f = kit.custom(
            lambda x: 2 * x, lambda g, x: kit.where(kit.abs(g) < 1e-6, floor + 0 * g, 2 * g)
        )
        return jacfuzz.check(f, kit.tensor([0.5]), atol=1e-5).severity

    assert [severity(0), severity(1e-3)] == ["none", "error"]


def test_an_edge_in_one_argument_excuses_no_nan_in_another(kit):
    def verdict(guard):
        def f(power, observed):
            return kit.where(observed == 0, 0 * power, power * kit.log(guard(observed)))

        return jacfuzz.check(f, kit.tensor([2.0]), kit.tensor([0.0])).verdict

    assert verdict(lambda x: kit.where(x == 0, x + 1, x)) in ("kink", "out_of_domain")
    assert verdict(lambda x: x) == "nonfinite_gradient"


def test_a_rare_value_is_not_taken_for_a_large_size(kit, fuzz):
    f = kit.custom(lambda x: kit.where(x > 3, 3 + 0 * x, x), lambda g, x: g)
    [error] = fuzz(f, "x: f32[n]").errors
    assert "large" not in error.trigger


def test_an_overflow_of_f16_is_a_warning_only_if_loss_scaling_avoids_it(kit, fuzz, f16):
    def errors(vjp):
        return fuzz(kit.custom(refusing_f64(lambda x: 2 * x), vjp), "x: f16[2] in 1..400").errors

    assert not errors(lambda g, x: 2 * (g * x * x) / x / x)
    [error] = errors(lambda g, x: 2 * g * (x * x) / (x * x))
    assert error.verdict == "nonfinite_gradient"
