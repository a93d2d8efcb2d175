"""pytest --jacfuzz, and the settings that it shares with assert_gradients."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import textwrap
from xml.etree import ElementTree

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
    code, output = run(CALLS, "--jacfuzz", "--jacfuzz-reports=found")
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
    code, output = run(tests, "--jacfuzz", "-p", "xdist.plugin", "-n", "2")
    assert code == 1 and "3 passed" in output, output
    assert (
        "ERROR       mine::double" in output
        and "tanh in tests/test_it.py::test_gradcheck" in output
    )


SUITE = """
import os
import types
import weakref
from unittest import mock

import pytest
import torch

SETTINGS = types.SimpleNamespace(fused=False)
CALLS = []
torch.manual_seed(0)  # Three numbers are a unit vector by chance now and then.

def x(*shape):
    return torch.randn(*shape, requires_grad=True)

def rule(name, forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type(name, (torch.autograd.Function,), {**methods, "__module__": __name__})

WrongForANumber = rule("WrongForANumber", lambda ctx, x, k: x * k, lambda ctx, g: (g, None))
twice = lambda ctx, x, note=None: x * 2
WrongUnderAPatch = rule("WrongUnderAPatch", twice, lambda ctx, g: g * (5 if SETTINGS.fused else 2))
WrongByAVariable = rule("WrongByAVariable", twice, lambda ctx, g: g * int(os.getenv("K", "2")))
Step = rule("Step", lambda ctx, x: (x > 0).to(x.dtype), lambda ctx, g: g)
Loose = rule("Loose", twice, lambda ctx, g: (g * 2.002, None))
Counted = rule("Counted", lambda ctx, x, note: CALLS.append(1) or +x, lambda ctx, g: (g, None))
Once = rule("Once", lambda ctx, x, items: x * next(items), lambda ctx, g: (g, None))

class WrongWhenCompiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, g):
        return g * 3

def test_numbers():
    for k in (1, 1.0, True, 1, 1, 4):
        WrongForANumber.apply(x(3), k)

def test_patches():
    WrongUnderAPatch.apply(x(3))
    with mock.patch.object(SETTINGS, "fused", True), mock.patch.dict(os.environ, K="3"):
        WrongUnderAPatch.apply(x(3))
        WrongByAVariable.apply(x(3))

def test_step():
    Step.apply(x(3))

def test_tolerance():
    assert torch.autograd.gradcheck(lambda x: Loose.apply(x, None), x(3).double(), rtol=1e-2)

def test_the_checks_disturb_nothing():
    note = torch.nn.Identity()
    gone = weakref.ref(note)
    Counted.apply(x(3), note)
    del note
    assert gone() is None and len(CALLS) == 1

def test_once():
    Once.apply(x(3), (k for k in [1]))

@pytest.mark.skipif(not hasattr(torch, "compile"), reason="needs PyTorch 2")
def test_compiled():
    torch.compile(lambda x: WrongWhenCompiled.apply(x.sin()), backend="eager", fullgraph=True)(x(3))
"""


def statuses(output):
    lines = output.partition("= jacfuzz =")[2].splitlines()
    found = (re.match(r"(.*?) +test_it\.(\w+): ", line) for line in lines)
    return {match[2]: match[1] for match in found if match}


def test_each_distinct_call_is_checked_in_the_state_of_its_test(once, run, tmp_path):
    code, output = run(SUITE, "--jacfuzz", "--junitxml=out.xml")
    found = statuses(output)
    wrong = {"WrongForANumber", "WrongUnderAPatch", "WrongByAVariable"}
    wrong |= {"WrongWhenCompiled"} if "skipped" not in output else set()
    others = {"Step": "surrogate", "Loose": "ok", "Counted": "ok", "Once": "not checked"}
    assert found == {**dict.fromkeys(wrong, "ERROR"), **others}, output
    assert "to waive it, pass --jacfuzz-ignore test_it.Once" in output
    assert code == 1 and output.splitlines()[-1].startswith(f"{len(wrong) + 1} failed, ")
    failures = ElementTree.parse(tmp_path / "tests/out.xml").findall(".//testcase[failure]")
    assert {case.get("name") for case in failures} == {f"test_it.{x}" for x in {*wrong, "Once"}}

    # Under CI=true, pytest repeats each failure in its short summary.
    details = output.partition("short test summary")[0]
    scripts = re.findall(r"^    import sys\n(?:    .*\n)+", details, re.MULTILINE)
    assert len(scripts) == len(wrong) - 2  # Two of them need a patch.
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(scripts[0])], capture_output=True)
    assert b"wrong_gradient" in done.stdout and b"AssertionError" in done.stderr


def test_a_rule_may_rely_on_the_values_of_a_constant(once, run):
    tests = """
import torch

class Filter(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, taps):
        ctx.taps = taps
        return torch.conv1d(x, taps, padding=1)

    @staticmethod
    def backward(ctx, g):  # Right only for symmetric taps.
        return torch.conv1d(g, ctx.taps, padding=1), None

def test_it():
    x = torch.linspace(-1, 1, 7).reshape(1, 1, 7).requires_grad_()
    Filter.apply(x, torch.tensor([[[0.3, -0.8, LAST]]])).sum().backward()
"""
    code, output = run(tests.replace("LAST", "0.3"), "--jacfuzz")
    assert code == 0 and statuses(output) == {"Filter": "ok"}, output
    code, output = run(tests.replace("LAST", "0.45"), "--jacfuzz")
    assert code == 1 and statuses(output) == {"Filter": "ERROR"}, output
    assert "jacfuzz.check(f, x, torch.tensor([[[0.3" in output


def test_a_function_needs_a_call_at_or_beside_which_it_has_a_derivative(once, run):
    tests = """
from rules import *

class Relu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mask = x > 0
        return x.relu()

    @staticmethod
    def backward(ctx, g):
        return g * ctx.mask

def test_it():
    Relu.apply(torch.ones(2, requires_grad=True))
    for size in range(3, 8):
        Relu.apply(torch.zeros(size, requires_grad=True))
    Relu.apply(X[:1] * torch.nan)
    right(X * torch.nan, "text")
"""
    code, output = run(tests, "--jacfuzz")
    assert code == 1 and statuses(output) == {"Relu": "ok"}, output
    assert "not checked rules.right: it is only called outside its domain" in output


def test_settings_ignore_a_function_or_give_it_options(once, run):
    waivers = ["--jacfuzz-ignore=*.Once", "--jacfuzz-options=*.WrongForANumber rtol=0.9"]
    code, output = run(SUITE, "--jacfuzz", "-k", "once or numbers", *waivers)
    assert code == 0 and statuses(output) == {"Once": "ignored", "WrongForANumber": "ok"}, output
    code, output = run(SUITE, "--jacfuzz", "--jacfuzz-options=*.Once tolerance=1")
    assert code == 4 and "bad options" in output and "tolerance" in output


def test_a_reports_folder_that_cannot_be_written_is_refused(once, run):
    code, output = run(CALLS, "--jacfuzz", "--jacfuzz-reports=rules.py/found")
    assert code == 4 and "cannot write to" in output


@pytest.mark.skipif(not importlib.util.find_spec("xdist"), reason="needs xdist")
def test_a_worker_that_dies_in_a_check_fails_the_run(once, run):
    tests = """
import os
from rules import *

def test_it():
    rule("dies", lambda x: os._exit(0))(X, "text")
"""
    code, output = run(tests, "--jacfuzz", "-p", "xdist.plugin", "-n", "1")
    assert code == 1 and "it has died" in output, output


def test_values_under_jit_are_not_taken_to_be_positive(framework, run):
    if framework != "jax":
        pytest.skip("only JAX has jit")
    tests = """
from rules import *

def test_it():
    jax.jit(lambda x: rule("signless", lambda x: jnp.cos(x) * (x > 0))(x, "text"))(X)
"""
    code, output = run(tests, "--jacfuzz")
    assert code == 1 and "signless: wrong_gradient" in output, output


@pytest.mark.parametrize(("factor", "status"), [(2, "ok"), (3, "ERROR")])
def test_a_size_that_only_the_backward_pass_needs_is_kept(once, run, factor, status):
    tests = f"""
import torch

class Colours(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, g):
        return g * torch.tensor([2.0, 2.0, {factor}])

def test_it():
    Colours.apply(torch.randn(2, 3, requires_grad=True)).sum().backward()
"""
    assert re.search(rf"^{status} +test_it.Colours", run(tests, "--jacfuzz")[1], re.MULTILINE)
