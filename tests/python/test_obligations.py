"""A run passes only if it has checked all that it owes, and the clock has no say in that."""

import json
import threading
import time

import jacfuzz
import pytest
from jacfuzz import _run, _settings
from jacfuzz.frameworks.adapter import Framework
from jacfuzz.protocol.lines import line


def binds_of(monkeypatch, f, delay):
    cases, serve = [], _run._Caller.serve

    def recording(caller, request):
        if request["request"] == "bind":
            cases.append(line(request["case"]))
        elif request["request"] == "values":
            time.sleep(delay)
        return serve(caller, request)

    with monkeypatch.context() as patch:
        patch.setattr(_run._Caller, "serve", recording)
        result = jacfuzz.fuzz(f, "x: float[n]", dtypes="f32", modes="reverse")
    return cases, result.checked


def test_a_default_run_visits_the_same_cases_when_the_function_is_slower(kit, monkeypatch):
    def slower(x):
        time.sleep(0.3 if x.shape[0] in (33, 129) and x.shape not in compiled else 0)
        compiled.append(x.shape)
        return kit.sin(x)

    compiled = []
    cases, checked = binds_of(monkeypatch, lambda x: kit.sin(x), 0)
    assert binds_of(monkeypatch, slower, 0.002) == (cases, checked)
    assert checked["sizes"] == {"n": 8193}


def test_sizes_stop_growing_where_only_the_backward_pass_is_costly(kit, framework):
    if framework == "torch" and not hasattr(pytest.importorskip("torch"), "func"):
        pytest.skip("PyTorch 1 cannot count ops")

    def by_all_pairs(g, x):
        pairs = x[:, None, None] * x[None, :, None] * x[None, None, :16]
        return g * kit.cos(x) * kit.exp(0 * pairs)[:, 0, 0]

    def largest_size(vjp):
        f, options = kit.custom(kit.sin, vjp), {"dtypes": "f32", "modes": "reverse"}
        return jacfuzz.assert_gradients(f, "x: float[n] in -3..3", **options).checked["sizes"]["n"]

    assert 129 <= largest_size(by_all_pairs) < 8193
    assert largest_size(lambda g, x: g * kit.cos(x)) == 8193


def test_a_run_that_its_seconds_end_too_soon_does_not_pass(kit):
    def slow_when_large(x):
        time.sleep(1.2 if x.shape[0] > 32 else 0)
        return kit.sin(x)

    with pytest.raises(ValueError, match="the clock ended the run before it had checked"):
        jacfuzz.fuzz(slow_when_large, "x: float[n]", seconds=0.1)


def test_a_backward_pass_that_hangs_is_an_error(kit, monkeypatch):
    monkeypatch.setattr(_run, "_LEAST_HANG_SECONDS", 2)
    f = kit.custom(kit.sin, lambda g, x: threading.Event().wait())
    with pytest.raises(AssertionError, match=r"timeout in .* \(reverse\)"):
        jacfuzz.assert_gradients(f, "x: float[3]", seconds=1)
    assert jacfuzz.check(kit.sin, kit.tensor([0.5]))


def test_ignore_waives_an_argument_and_refuses_an_unknown_name(kit):
    doubled = kit.custom(kit.sin, lambda g, x: 2 * g * kit.cos(x))

    def f(x, params):
        return x * doubled(params["gain"])

    example = kit.tensor([0.3, -0.4], "float32"), {"gain": kit.tensor([0.7, -0.1], "float32")}
    assert jacfuzz.check(f, *example).verdict == "wrong_gradient"
    for pattern in "params", "params.gain", "*gain":
        assert jacfuzz.check(f, *example, ignore=pattern)
    result = jacfuzz.fuzz(f, example=example, ignore=["params.*"], runs=5)
    assert result and "input params_gain" in result.checked["left_out"]
    assert jacfuzz.fuzz(lambda x, w: x * doubled(w), "x: float[2], w: float[2]", ignore="w", runs=5)
    with pytest.raises(ValueError, match=r"ignore: .gian. matches no argument"):
        jacfuzz.fuzz(f, example=example, ignore=["gian"], runs=5)


def test_the_example_is_checked_even_if_the_signature_leaves_it_out(kit):
    f = kit.custom(kit.sin, lambda g, x: g * kit.cos(x) * (2 if x.shape[0] == 7 else 1))
    example = (kit.tensor([0.1 * k for k in range(1, 8)], "float32"),)
    assert jacfuzz.fuzz(f, "x: float[n], n in 1..4", example=example, runs=5).errors


def test_an_example_that_cannot_be_checked_fails_the_run_unless_it_is_waived(kit):
    options = {"example": (kit.tensor([-1.0, -2.0], "float32"),), "runs": 30}
    with pytest.raises(ValueError, match=r'the example itself .* ignore=\["example"\]'):
        jacfuzz.fuzz(kit.log, "x: float[2] in 1..2", **options)
    assert jacfuzz.fuzz(kit.log, "x: float[2] in 1..2", ignore="example", **options)


def test_logits_with_an_infinite_entry_are_differentiated(kit):
    doubled = kit.custom(kit.exp, lambda g, x: 2 * g * kit.exp(x))
    example = kit.tensor([0.5, -1.0, -float("inf")], "float32"), kit.tensor([1.0], "float32")
    assert jacfuzz.fuzz(lambda x, w: doubled(x) * w, example=example, runs=3).errors


def wrong_and_its_namesake(kit):
    def first():
        def f(x):
            return kit.custom(kit.sin, lambda g, x: g)(x)

        return f

    def f(x):
        return kit.custom(kit.cos, lambda g, x: g)(x)

    return first(), f


def test_a_baseline_entry_accepts_its_own_function_and_no_namesake(kit, tmp_path, monkeypatch):
    def accepted(fingerprint):
        path = tmp_path / "known.json"
        path.write_text(
            json.dumps({"format": 1, "known": [{"fingerprint": fingerprint, "reason": "-"}]})
        )
        monkeypatch.setattr(_settings.current, "baseline", path)
        return [bool(jacfuzz.fuzz(f, "x: float[2]", runs=1)) for f in wrong_and_its_namesake(kit)]

    [report] = jacfuzz.fuzz(wrong_and_its_namesake(kit)[0], "x: float[2]", runs=1).errors
    assert accepted(report.fingerprint) == [True, False]
    assert accepted(report.to_dict()["fingerprint_by_name"])[0]


def test_a_device_that_does_not_exist_is_refused(kit, framework):
    device = {"torch": "cuda:77", "jax": "cpu:77", "tensorflow": "/GPU:77"}[framework]
    with pytest.raises(ValueError, match=f"there is no device '{device}'"):
        jacfuzz.check(kit.sin, kit.tensor([0.5]), device=device)


def test_the_core_of_an_adapter_has_at_most_ten_members():
    members = {*Framework.__annotations__, *vars(Framework)}
    assert len([name for name in members if not name.startswith("_")]) <= 10
