"""reference=, and real sizes."""

import json

import jacfuzz
import pytest
from test_checked import only

SIGNATURE = "x: f16[3] in -3..3"


def sine_kernel(kit, vjp, value=None):
    return only("float16", kit.custom(value or kit.sin, vjp))


def test_a_sound_kernel_passes(kit, f16):
    f = sine_kernel(kit, lambda g, x: g * kit.cos(x))
    result = jacfuzz.assert_gradients(f, SIGNATURE, reference=kit.sin, runs=40, modes="reverse")
    assert result.checked["dtypes"] == ["f16"] and result.verdicts["ok"] >= 30


def test_a_small_factor_is_named_and_replays(kit, f16):
    f = sine_kernel(kit, lambda g, x: 1.2 * g * kit.cos(x))
    [error] = jacfuzz.fuzz(f, SIGNATURE, reference=kit.sin, runs=5, modes="reverse").errors
    assert "dx is 1.2 times too large" in error.summary and "reference=" in error.script
    again = jacfuzz.replay(f, error, reference=kit.sin, modes="reverse")
    assert (again.verdict, again.fingerprint) == ("wrong_gradient", error.fingerprint)


def test_values_are_judged_too(kit, f16):
    f = sine_kernel(kit, lambda g, x: g * kit.cos(x), lambda x: kit.sin(x) + 0.1)
    report = jacfuzz.check(f, kit.tensor([0.5], "float16"), reference=kit.sin)
    assert report.verdict == "wrong_value" and "instead of 0.479426" in report.summary
    report = jacfuzz.check(kit.sin, kit.tensor([0.5, 1.0]), reference=lambda x: x[:1])
    assert report.verdict == "wrong_value" and "shapes" in report.summary


@pytest.mark.parametrize("copied", [False, True])
def test_a_wrong_reference_is_named(kit, copied):
    wrong = kit.custom(kit.sin, lambda g, x: 2 * g * kit.cos(x))
    report = jacfuzz.check(wrong if copied else kit.sin, kit.tensor([0.5]), reference=wrong)
    assert report.severity == "error" and report.to_dict()["reference_at_fault"]


def test_another_choice_at_a_kink_is_no_error(kit):
    f = kit.custom(kit.abs, lambda g, x: kit.where(x > 0, g, -g))
    report = jacfuzz.check(f, kit.tensor([0.0, 1.0]), reference=kit.abs, modes="reverse")
    assert report.verdict == "kink"


def test_a_reference_that_fails_is_no_pass(kit):
    with pytest.raises(ValueError, match="the reference fails: TypeError"):
        jacfuzz.assert_gradients(kit.sin, "x: f32[2]", reference=lambda: 0, runs=10)


def test_the_edge_of_a_tile_is_found_and_stored_as_a_recipe(kit):
    f = kit.custom(kit.sin, lambda g, x: g * kit.cos(x) * (1 if x.shape[0] <= 100 else 2))
    options = {"runs": 40, "modes": "reverse", "fail_fast": True}
    [error] = jacfuzz.fuzz(f, "x: f32[n] in -3..3", **options).errors
    assert "from n = 101 on, and right at 100" in error.summary and error.trigger == ["large"]
    stored = json.loads(json.dumps(error.to_dict()))
    assert "recipe" in stored["case"]["inputs"][0] and len(error.script) < 1000
    assert jacfuzz.replay(f, stored).to_dict()["values"] == stored["values"]


def test_sizes_grow_as_far_as_the_signature_allows(kit):
    seen = set()

    def f(x):
        seen.add(x.shape[0])
        return kit.sin(x)

    signature = "x: f32[n] in -3..3, n in 8..1000 multiple of 8"
    result = jacfuzz.assert_gradients(f, signature, runs=40, modes="reverse")
    assert result.checked["sizes"] == {"n": 1000}
    assert all(8 <= n <= 1000 and n % 8 == 0 for n in seen)


def test_a_check_past_the_limit_is_refused(kit):
    with pytest.raises(ValueError, match="2,000,001 elements, over the limit"):
        jacfuzz.check(kit.sin, kit.tensor([0.0] * 2_000_001))


@pytest.mark.parametrize(
    ("convention", "vjp"),
    [
        ("tiny_cotangent", lambda kit, g: kit.where(kit.abs(g) < 1e-6, 0 * g, g)),
        ("large_cotangent", lambda kit, g: kit.where(kit.abs(g) > 1e4, 0 * g, g)),
    ],
)
def test_the_size_of_a_cotangent_must_not_matter(kit, convention, vjp):
    f = kit.custom(lambda x: x + 1, lambda g, x: vjp(kit, g))
    assert (
        jacfuzz.check(f, kit.tensor([0.5]), modes="reverse").to_dict()["convention"] == convention
    )
