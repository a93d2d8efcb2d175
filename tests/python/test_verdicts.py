"""Each verdict, from a small function of its kind. test_worker.py has crash and timeout."""

import math
import random

import jacfuzz
import pytest


def outcome(f, *args, **options):
    report = jacfuzz.check(f, *args, **options)
    return report.verdict, report.modes


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16"])
def test_ok(kit, dtype):
    report = jacfuzz.check(lambda x: x * x, kit.tensor([0.5, -1.25], dtype))
    assert (report.verdict, report.severity, report.modes) == ("ok", "none", [])
    for mode in ("reverse", "forward"):
        assert report.to_dict()["jacobians"][mode] == [[1, 0], [0, -2.5]]


def test_a_report_is_true_only_if_it_is_ok_and_a_result_without_errors(kit):
    x, wrong = kit.tensor([0.0]), kit.custom(kit.sin, lambda g, x: 2 * g)
    assert jacfuzz.check(kit.sin, x) and jacfuzz.fuzz(kit.sin, example=(x + 0.3,), runs=5)
    assert not jacfuzz.check(wrong, x) and not jacfuzz.fuzz(wrong, example=(x + 0.3,), runs=5)
    assert not jacfuzz.check(kit.abs, x)


def test_wrong_gradient(kit):
    f = kit.custom(kit.sin, lambda g, x: 1.001 * g * kit.cos(x))
    report = jacfuzz.check(f, kit.tensor([0.5]))
    assert (report.verdict, report.severity) == ("wrong_gradient", "error")
    assert report.modes[0] == "reverse"
    assert report.to_dict()["jacobians"]["numeric"] == [[pytest.approx(math.cos(0.5))]]


def test_wrong_gradient_at_order_two(kit):
    frozen = kit.custom(kit.cos, lambda g, x: 0 * g)
    f = kit.custom(kit.sin, lambda g, x: g * frozen(x))
    assert outcome(f, kit.tensor([0.5])) == ("ok", [])
    report = jacfuzz.check(f, kit.tensor([0.5]), order=2)
    assert (report.verdict, report.order, report.modes[0]) == ("wrong_gradient", 2, "reverse")
    assert outcome(kit.sin, kit.tensor([0.5]), order=2) == ("ok", [])


def test_an_empty_result_does_not_make_a_pole_an_error(kit):
    nothing = kit.tensor([])
    verdict, _ = outcome(lambda x: kit.sqrt(x) * nothing, kit.tensor([0.0]))
    assert verdict in ("kink", "ok")


def test_nonfinite_gradient(kit):
    def f(x):
        return kit.where(x > 0, x, kit.exp(x))

    assert outcome(f, kit.tensor([1000.0])) == ("nonfinite_gradient", ["reverse"])


def test_wrong_value(kit):
    def f(x):
        return x + (1 if kit.transformed(x) else 0)

    assert outcome(f, kit.tensor([0.5, 1.5]), vmap=kit.has_vmap)[0] == "wrong_value"


def test_exception(kit):
    report = jacfuzz.check(kit.custom(kit.sin, lambda g, x: [g][1]), kit.tensor([0.5]))
    assert (report.verdict, report.modes[0]) == ("exception", "reverse")
    assert "IndexError" in report.summary


def test_a_type_error_in_a_rule_is_no_refusal(kit):
    f = kit.custom(kit.sin, lambda g, x: g if (0,) < 1 else x)  # "not supported between instances"
    assert outcome(f, kit.tensor([0.5]))[0] == "exception"


def test_precision_loss(kit):
    f = kit.custom(lambda x: x - kit.sin(x), lambda g, x: g * (1 - kit.cos(x)))
    report = jacfuzz.check(f, kit.tensor([0.001], "float32"))
    assert (report.verdict, report.severity) == ("precision_loss", "warning")


def test_single_precision_noise_about_a_zero_is_no_error(kit):
    def constant(noise):
        f = kit.custom(lambda x: 0 * x + 1.1, lambda g, x: g * noise)
        return jacfuzz.check(f, kit.tensor([0.9])).verdict

    assert [constant(3e-9), constant(1e-4)] == ["precision_loss", "wrong_gradient"]


def test_a_function_that_refuses_f64_is_still_fuzzed(kit, framework):
    def sin(x):
        if "64" in str(x.dtype):
            raise TypeError("this kernel takes no float64")
        return kit.sin(x)

    def outcome(vjp):
        f = kit.custom(sin, vjp)
        return jacfuzz.fuzz(f, "x: f32[2] in -3..3", framework=framework, runs=100)

    sound = outcome(lambda g, x: g * kit.cos(x))
    assert not sound.errors and sound.verdicts["ok"] >= 75
    [error] = outcome(lambda g, x: kit.where(x == 1, 0 * g, g * kit.cos(x))).errors
    assert error.verdict == "wrong_gradient"


def test_a_slope_that_leaks_onto_a_round_plateau_is_wrong(kit):
    f = kit.custom(lambda x: kit.where(x < 3, x / 6 + 0.5, 0 * x + 1), lambda g, x: g / 6)
    assert jacfuzz.check(f, kit.tensor([5.0])).verdict == "wrong_gradient"


def test_kink(kit):
    assert outcome(kit.abs, kit.tensor([0.0, 1.0])) == ("kink", [])


def test_out_of_domain(kit):
    assert outcome(kit.log, kit.tensor([-1.0])) == ("out_of_domain", [])
    assert outcome(lambda x: x * math.sqrt(-1), kit.tensor([1.0])) == ("out_of_domain", [])


def test_unsupported(kit):
    assert outcome(kit.opaque, kit.tensor([0.5])) == ("unsupported", [])


def test_inconclusive(kit):
    draws = random.Random(0)  # It is not among the generators that are seeded for each call.
    assert outcome(lambda x: x * draws.random(), kit.tensor([0.5])) == ("inconclusive", [])
