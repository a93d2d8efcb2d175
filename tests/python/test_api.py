import collections
import os
import signal
import subprocess
import sys
from pathlib import Path

import jacfuzz
import pytest

Pair = collections.namedtuple("Pair", "first second")


@pytest.fixture
def softplus(kit):
    """Its slope is inf / inf for a large input."""
    return kit.custom(
        lambda x: (x + kit.abs(x)) / 2 + kit.log(1 + kit.exp(-kit.abs(x))),
        lambda g, x: g * kit.exp(x) / (1 + kit.exp(x)),
    )


def test_nested_arguments_and_results(kit):
    def f(params, power, scale):
        return {"pair": Pair(params["w"] ** power, scale * params["b"][0]), "n": params["n"]}

    params = {"w": kit.tensor([2.0]), "b": [kit.tensor(1.0)], "n": kit.tensor([4], "int32")}
    report = jacfuzz.check(f, params, 3, kwargs={"scale": 0.5}).to_dict()
    assert report["verdict"] == "ok"
    assert report["jacobians"]["reverse"] == [[12, 0], [0, 0.5]]
    assert [value["data"] for value in report["values"]] == [[8], [0.5], [4]]


def test_vmap_over_given_axes(kit):
    x, w = kit.tensor([[1.0, 2.0], [3.0, 4.0]]), kit.tensor([10.0, 1.0])
    report = jacfuzz.check(lambda x, w: x * w, x, w, vmap=(1, None))
    if kit.has_vmap:
        assert (report.verdict, report.to_dict()["values"][0]["data"]) == ("ok", [10, 3, 20, 4])
    else:
        assert report.verdict == "unsupported"


def test_a_stated_tolerance_accepts_a_mismatch(kit):
    f = kit.custom(kit.sin, lambda g, x: 1.001 * g * kit.cos(x))
    assert jacfuzz.check(f, kit.tensor([0.5]), rtol=0.01).verdict == "ok"
    assert jacfuzz.check(f, kit.tensor([0.5]), rtol=1e-4).verdict == "wrong_gradient"


def test_fuzz_finds_a_rare_fault_and_its_report_replays(kit, softplus, capsys):
    result = jacfuzz.fuzz(softplus, "x: float[2]", runs=120, seed=1, dtypes=["f32"])
    error = next(error for error in result.errors if error.verdict == "nonfinite_gradient")
    assert result.runs == sum(result.verdicts.values()) == 120
    assert jacfuzz.replay(softplus, error).verdict == "nonfinite_gradient"
    assert jacfuzz.replay(kit.sin, error.to_dict()).severity != "error"

    pasted = error.script.replace('jax.config.update("jax_enable_x64", True)', "")
    with pytest.raises(AssertionError):
        exec(pasted, {"f": softplus, "Custom": type("Custom", (), {"apply": softplus})})
    assert "nonfinite_gradient" in capsys.readouterr().out


def test_a_replay_does_not_take_the_default_of_an_argument_that_was_given(kit):
    def f(x, kind="sound"):
        return kit.sin(x) if kind == "sound" else kit.custom(kit.sin, lambda g, x: g)(x)

    example = kit.tensor([1.0, -2.0]), "faulty"
    [error] = jacfuzz.fuzz(f, example=example, fail_fast=True).errors
    with pytest.raises(TypeError, match=r"\['kind'\].*example="):
        jacfuzz.replay(f, error)
    assert jacfuzz.replay(f, error, example=example).verdict == "wrong_gradient"


def test_fuzz_keeps_to_the_signature(kit):
    seen = set()

    def f(x, mask):
        seen.add((tuple(x.shape), tuple(mask.shape), str(x.dtype).count("32")))
        return kit.where(mask, x, -x)

    result = jacfuzz.fuzz(f, "x: float[n], mask: bool[n]", runs=30, dtypes=["f32"])
    assert not result.errors and result.verdicts["ok"] > 20
    assert all(x == mask and x[0] >= 1 for x, mask, _ in seen) and len(seen) > 2


def test_a_failure_is_saved_and_tried_first(softplus):
    with pytest.raises(AssertionError, match=r"(?s)reverse.*x = .*jacfuzz.check"):
        jacfuzz.assert_gradients(softplus, "x: float[2]", runs=500, seed=1)
    [saved] = Path(".jacfuzz").glob("*/*.json")
    (saved.parent / "damaged.json").write_text("{")
    with pytest.raises(AssertionError, match="at run 1,"), pytest.warns(match="damaged.json"):
        jacfuzz.assert_gradients(softplus, "x: float[2]", runs=1, seed=2)


@pytest.mark.parametrize(
    ("signature", "options", "message"),
    [
        ("x: flaot[n]", {}, "column 4: unknown type 'flaot'"),
        ("x: float[n], y: float[n]", {}, "(?s)nothing was checked.*TypeError"),
        ("x: float[2] in -2..-1", {}, "nothing was checked"),
        ("x: float[n]", {"dtypes": ["f33"]}, "f33"),
        ("x: float[n]", {"order": 4}, "order must be"),
        ("x: float[n]", {"runs": 0}, "runs must be"),
        ("x: float[n]", {"framework": "numpy"}, "framework must be"),
    ],
)
def test_a_run_that_checks_nothing_is_an_error(kit, signature, options, message):
    with pytest.raises(ValueError, match=message):
        jacfuzz.assert_gradients(lambda x: kit.log(x), signature, **{"runs": 10, **options})


def test_check_needs_a_float_tensor(kit):
    with pytest.raises(TypeError, match="got float"):
        jacfuzz.check(kit.sin, 1.0)
    with pytest.raises(ValueError, match="nothing to differentiate"):
        jacfuzz.check(kit.sin, kit.tensor([1], "int32"))


def test_ctrl_c_ends_a_run_and_its_program(kit):
    def f(x):
        os.kill(os.getpid(), signal.SIGINT)
        return kit.sin(x)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    with pytest.raises(KeyboardInterrupt):
        jacfuzz.fuzz(f, "x: float[n]", seconds=100)
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)


def test_importing_the_package_imports_no_framework(framework):
    code = f"import sys, jacfuzz; sys.exit({framework!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
