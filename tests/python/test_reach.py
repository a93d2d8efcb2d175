"""Campaigns on complex and sparse tensors, layers, large sizes and compiled programs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

# Each rule is right but for one circumstance.
OPS = """
from test_{framework} import Kit as kit
{imports}

def wrong_if(condition):
    return kit.custom(kit.sin, lambda g, x: g * kit.cos(x) * (2 if condition(x) else 1))

long = wrong_if(lambda x: x.shape[0] > 100)
compiled = {compiled}
conjugate = kit.custom(kit.sin, lambda g, x: g * kit.cos({conjugate}))
"""
SPELLED = {
    "torch": {
        "imports": "import torch",
        "conjugate": "x",
        "compiled": "lambda x: x.sin() + (x - x.detach()) * torch.compiler.is_compiling()",
    },
    "jax": {"imports": "", "conjugate": "x.conj()", "compiled": "None"},
    "tensorflow": {
        "imports": "import tensorflow as tf",
        "conjugate": "x",
        "compiled": "lambda x: tf.sin(x if tf.executing_eagerly() else tf.stop_gradient(x))",
    },
}
SPARSE = {"torch": "x.to_dense()", "jax": "x.todense()", "tensorflow": "tf.sparse.to_dense(x)"}
LAYER = {
    "torch": "torch.nn.Linear",
    "jax": "flax.linen.Dense",
    "tensorflow": "tf.keras.layers.Dense",
}


@pytest.fixture(autouse=True)
def library(framework, monkeypatch, tmp_path):
    if __import__(framework).__version__.startswith(("1.", "2.9.")):
        pytest.skip("needs a current version")
    (tmp_path / "mylib.py").write_text(OPS.format(framework=framework, **SPELLED[framework]))
    folders = tmp_path, Path(__file__).parent, os.environ["PYTHONPATH"]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, folders)))


@pytest.fixture
def error_in(program):
    """The first error of a campaign on one line. Its script must fail."""

    def find(line, *flags):
        Path("table.txt").write_text(line)
        _, summary = program("fuzz", "--functions", "table.txt", "--fail-fast", "--seed", 1, *flags)
        [error] = [report for report in summary["findings"] if report["severity"] == "error"]
        script = subprocess.run([sys.executable, "-c", error["script"]], capture_output=True)
        assert b"AssertionError" in script.stderr
        return error

    return find


def test_a_missing_conjugate_shows_on_complex_input(error_in):
    error = error_in("mylib.conjugate(x: inexact[2] in -3..3)")
    assert error["verdict"] == "wrong_gradient" and error["case"]["inputs"][0]["complex"]


def test_a_script_makes_its_sparse_tensor(error_in, framework):
    call = f"mylib.wrong_if(lambda _: True)({SPARSE[framework]})"
    error = error_in(f"mylib.f(x: float[2 2] in 0.5..1 sparse) -> {call}")
    assert error["case"]["inputs"][0]["set"] == "sparse" and "as_sparse" in error["script"]


def test_sizes_grow_past_the_edge_of_a_tile(error_in, framework):
    if framework != "torch":
        pytest.skip("one framework is enough")
    error = error_in("mylib.long(x: float[n] in -3..3)")
    assert error["case"]["inputs"][0]["shape"] == [101] and error["trigger"] == ["large"]


def test_what_only_a_compiler_gets_wrong_is_named_so(error_in, framework):
    if framework == "jax":
        pytest.skip("a JAX function cannot tell that it is compiled")
    compiler = {"torch": "aot_eager", "tensorflow": "graph"}[framework]
    error = error_in("mylib.compiled(x: float[2] in -3..3)", "--compiler", compiler)
    assert error["case"]["compiled"] and "compiled" in error["trigger"]
    assert "only when the function is compiled" in error["summary"]


@pytest.mark.parametrize(
    "call",
    [
        "x * tf.random.stateless_normal(x.shape, (0, 0), dtype=x.dtype)",
        "tf.linalg.eigh(tf.linalg.diag(x) + 1)",
    ],
)
def test_a_compilers_own_choices_are_no_error(program, framework, call):
    if framework != "tensorflow":
        pytest.skip("only its ops depend on the compiler")
    Path("table.txt").write_text(f"mylib.long(x: float[3]) -> {call}")
    inputs = [{"name": "x", "dtype": "f64", "shape": [3], "data": [1, 2, 3]}]
    steps = [{"out": "y", "op": "mylib.long", "args": ["x"]}]
    for compiler, verdict in ("xla", "unsupported"), ("graph", "ok"):
        case = {"inputs": inputs, "program": steps, "compiled": compiler}
        Path("case.json").write_text(json.dumps(case))
        _, [report] = program("replay", "case.json", "--functions", "table.txt")
        assert report["verdict"] == verdict


def test_a_compiler_that_checks_nothing_fails_the_campaign(program, framework, capsys):
    if framework != "torch":
        pytest.skip("one framework is enough")
    assert program("fuzz", "--compiler", "inducter")[0] == 2
    assert 'did you mean "inductor"' in capsys.readouterr().err
    flags = "--ops", "torch.sparse.mm", "--compiler", "aot_eager", "--runs", 10, "--seed", 1
    assert program("fuzz", *flags)[0] == 2
    assert "nothing was checked under aot_eager" in capsys.readouterr().err


def test_a_layer_is_differentiated_in_its_weights(program, framework):
    inputs = [
        {"name": "x", "dtype": "f64", "shape": [1, 2], "data": [10, 100]},
        {"name": "weights", "dtype": "f64", "shape": [3], "data": [1, 2, 3]},
    ]
    step = {"out": "y", "op": LAYER[framework], "args": ["x", "weights"], "attrs": {"size": 1}}
    Path("case.json").write_text(json.dumps({"inputs": inputs, "program": [step]}))
    _, [report] = program("replay", "case.json")
    assert report["verdict"] == "ok"
    assert sorted(report["jacobians"]["reverse"][0][2:]) == [1, 10, 100]


def test_a_write_to_a_view_reaches_its_base_when_compiled(program, framework):
    if framework != "torch":
        pytest.skip("only PyTorch writes in place")
    steps = [
        {"out": "base", "op": "negative", "args": ["x"]},
        {"out": "view", "op": "slice", "args": ["base"], "attrs": {"start": 1}},
        {"out": "written", "op": "square_", "args": ["view"]},
    ]
    inputs = [{"name": "x", "dtype": "f64", "shape": [2], "data": [2, 3]}]
    case = {"inputs": inputs, "program": steps, "outputs": ["base"], "compiled": "aot_eager"}
    Path("case.json").write_text(json.dumps(case))
    _, [report] = program("replay", "case.json")
    assert report["verdict"] == "ok" and report["checked"]["modes"] == ["reverse"]
    assert report["jacobians"]["reverse"] == [[-1, 0], [0, 6]]
