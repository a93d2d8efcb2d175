"""pytest --jacfuzz, and the settings that it shares with assert_gradients."""

import importlib.util
import json
import os
import subprocess
import sys

import pytest

RULES = {
    "torch": """
import torch

def rule(name, slope):
    class Rule(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, label):
            ctx.save_for_backward(x)
            return x.sin()

        @staticmethod
        def backward(ctx, g):
            return g * slope(*ctx.saved_tensors), None

    Rule.__qualname__ = name
    return Rule.apply

right = rule("right", torch.cos)
wrong = rule("wrong", lambda x: x.cos() * (x != 0))
X = torch.tensor([0.3, -1.2, 0.8], requires_grad=True)
""",
    "jax": """
import jax, jax.numpy as jnp

def rule(name, slope):
    def value(x, label):
        return jnp.sin(x)

    value.__qualname__ = name
    f = jax.custom_vjp(value, nondiff_argnums=(1,))
    f.defvjp(lambda x, label: (jnp.sin(x), x), lambda label, x, g: (g * slope(x),))
    return f

right = rule("right", jnp.cos)
wrong = rule("wrong", lambda x: jnp.cos(x) * (x != 0))
X = jnp.array([0.3, -1.2, 0.8])
""",
    "tensorflow": """
import tensorflow as tf

def rule(name, slope):
    def value(x, label=None):
        return tf.sin(x), lambda g: g * slope(x)

    value.__qualname__ = name
    return lambda x, label: tf.custom_gradient(value)(x, label=label)

right = rule("right", tf.cos)
wrong = rule("wrong", lambda x: tf.cos(x) * tf.cast(x != 0, x.dtype))
X = tf.constant([0.3, -1.2, 0.8])
""",
}
CALLS = """
from rules import *

def test_right():
    right(X, "text")

def test_wrong():
    wrong(X, "text")
"""


@pytest.fixture
def run(tmp_path, framework):
    """Runs pytest in a folder below the root of a small project."""
    (tmp_path / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/rules.py").write_text(RULES[framework])

    def run(tests, *flags):
        (tmp_path / "tests/test_it.py").write_text(tests)
        command = [sys.executable, "-m", "pytest", "-q", "-p", "jacfuzz.plugin", *flags]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST")}
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        done = subprocess.run(command, cwd="tests", env=environment, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.fixture
def once(framework):
    if framework != "torch":
        pytest.skip("this part of the plugin knows no framework")


def test_a_recorded_rule_is_fuzzed_and_a_new_error_fails_the_run(run, tmp_path):
    code, output = run(CALLS, "--jacfuzz", "--jacfuzz-reports=found", "--jacfuzz-seconds=3")
    assert code == 1 and "2 passed" in output, output
    assert "ERROR       rules.wrong: wrong_gradient" in output
    assert "ok          rules.right: " in output and "cases passed; reverse" in output
    [report] = (tmp_path / "tests/found").glob("*.json")
    assert json.loads(report.read_text())["function"] == "rules.wrong"
    assert list(tmp_path.glob(".jacfuzz/*/*.json")) and not (tmp_path / "tests/.jacfuzz").exists()


def test_settings_from_pyproject_reach_assert_gradients(once, run, tmp_path):
    tests = """
import jacfuzz
from rules import *

def test_it():
    result = jacfuzz.assert_gradients(wrong, example=(X, "text"), runs=40)
    assert result.seed == 5 and len(result.accepted) == 1
"""
    settings = tmp_path / "pyproject.toml"
    settings.write_text('[tool.pytest.ini_options]\njacfuzz_seed = 5\njacfuzz_reports = "found"\n')
    assert run(tests)[0] == 1
    triage = [sys.executable, "-m", "jacfuzz", "triage", "found"]
    assert "wrong_gradient" in subprocess.run(triage, capture_output=True, text=True).stdout
    [report] = tmp_path.glob("found/*.json")
    entry = {"fingerprint": json.loads(report.read_text())["fingerprint"], "reason": "known"}
    (tmp_path / "known.json").write_text(json.dumps({"format": 1, "known": [entry]}))
    settings.write_text(settings.read_text() + 'jacfuzz_baseline = "known.json"\n')
    code, output = run(tests)
    assert code == 0, output


def test_finding_nothing_fails_and_without_the_flag_nothing_is_imported(once, run):
    tests = """
import sys

def test_it():
    assert not {"torch", "jax", "tensorflow"} & set(sys.modules)
"""
    code, output = run(tests, "--jacfuzz")
    assert code == 1 and "1 passed" in output and "nothing to check" in output
    assert run(tests.replace('"jax"', '"numpy"'))[0] == 0
    code, output = run(tests, "--jacfuzz-seconds=soon")
    assert code == 4 and "bad seconds" in output and "soon" in output


@pytest.mark.skipif(not importlib.util.find_spec("xdist"), reason="needs xdist")
def test_workers_report_custom_ops_and_gradcheck_and_leave_dynamo_working(once, run):
    tests = """
from rules import *

@torch.library.custom_op("mine::double", mutates_args=())
def double(x: torch.Tensor) -> torch.Tensor:
    return 2 * x

double.register_autograd(lambda ctx, g: g)

def test_op():
    torch.ops.mine.double(X)

def test_gradcheck():
    assert torch.autograd.gradcheck(torch.tanh, X.double())

def test_compiled():
    torch.compile(lambda x: right(x, "text"), backend="eager", fullgraph=True)(X)
"""
    code, output = run(tests, "--jacfuzz", "-p", "xdist.plugin", "-n", "2", "--jacfuzz-seconds=2")
    assert code == 1 and "3 passed" in output, output
    assert (
        "ERROR       mine::double" in output
        and "tanh in tests/test_it.py::test_gradcheck" in output
    )
