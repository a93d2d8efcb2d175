"""The frameworks as targets of the command line."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

# Stands in for the interpreter. The framework is the real one, but its sin misbehaves on inputs of
# certain lengths.
UNRULY = """#!{python}
import ctypes, functools, importlib, os, sys, time
top, *path = "{module}".split(".")
module = functools.reduce(getattr, path, importlib.import_module(top))
real = module.sin
def sin(x):
    print("noise {{" * 20000, flush=True)
    os.write(2, b"\\xff more noise\\n")
    if x.shape[0] == 2:
        ctypes.string_at(0)
    if x.shape[0] == 3:
        open("hanging", "w").write(str(os.getpid()))
        time.sleep(1000)
    return real(x)
module.sin = sin
code, sys.argv = sys.argv[2], sys.argv[2:]
exec(code, {{}})
"""


def write_case(name, program, data, **fields):
    inputs = [{"name": "x", "dtype": "f64", "shape": [len(data)], "data": data}]
    case = {"format": 1, "inputs": inputs + fields.pop("inputs", []), "program": program, **fields}
    Path(name).write_text(json.dumps(case))
    return name


def sine_case(length):
    return write_case(f"{length}.json", [{"out": "y", "op": "sin", "args": ["x"]}], [0.5] * length)


@pytest.fixture
def unruly(kit, tmp_path):
    path = tmp_path / "unruly python"
    path.write_text(UNRULY.format(python=sys.executable, module=kit.sin_module))
    path.chmod(0o755)
    return path


def test_a_crash_a_hang_and_noise_cost_one_case_each(program, unruly):
    cases = map(sine_case, (1, 2, 3, 4))
    code, reports = program("replay", *cases, "--timeout", 3, python=unruly)
    assert code == 1
    assert [report["verdict"] for report in reports] == ["ok", "crash", "timeout", "ok"]


def test_no_worker_outlives_its_parent(framework, unruly):
    command = ["replay", sine_case(3), "--target", framework, "--python", unruly]
    hanging = Path("hanging")
    with subprocess.Popen([sys.executable, "-m", "jacfuzz", *command]) as parent:
        while not (hanging.exists() and hanging.read_text()):
            assert parent.poll() is None
            time.sleep(0.1)
        parent.kill()
    for _ in range(100):
        try:
            if Path(f"/proc/{hanging.read_text()}/stat").read_text().split()[2] == "Z":
                return
        except OSError:
            return
        time.sleep(0.1)
    pytest.fail("the worker is still running")


def test_a_missing_interpreter_or_framework_is_exit_2(program, framework, tmp_path, capsys):
    assert program("ops", python=tmp_path / "nothing")[0] == 2
    assert "cannot run" in capsys.readouterr().err
    bare = tmp_path / "bare"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    bare.chmod(0o755)
    assert program("ops", python=bare)[0] == 2
    assert re.search(f"{framework} worker.*No module named", capsys.readouterr().err)


def test_a_campaign_decides_cases_and_cries_no_wolf(program):
    ops = "sin,add,matmul,sum,reshape"
    code, summary = program("fuzz", "--ops", ops, "--runs", 30, "--seed", 1)
    assert code == 0, summary["findings"]
    assert summary["runs"] == 30 and summary["verdicts"]["ok"] >= 15


def test_ops_mean_what_they_mean_in_the_engine(program):
    def tensor(name, shape, *data):
        return {"name": name, "dtype": "f64", "shape": shape, "data": data}

    def step(out, op, *args, **attrs):
        return {"out": out, "op": op, "args": args, "attrs": attrs}

    steps = [
        step("a", "clip", "x", "low", max=2.5),
        step("b", "reshape", "a", shape=[2, 2]),
        step("c", "flip", "b", axis=[0, -1]),
        step("d", "roll", "c", shift=1, axis=[0]),
        step("e", "permute_dims", "d", axes=[-1, 0]),
        step("y", "conv1d", "e", "taps"),
    ]
    inputs = [tensor("low", [], 0.5), tensor("taps", [1, 2, 1], 1, 10)]
    _, [report] = program("replay", write_case("case.json", steps, [0, 1, 2, 3], inputs=inputs))
    assert report["values"][0]["data"] == [6, 22.5]


def test_a_mask_that_absorbs_the_logits_loses_precision(program, framework, root):
    if framework == "tensorflow":
        pytest.skip("Keras 3 refuses the mask's shape")
    _, [report] = program("replay", root / "corpus/cases/softmax-mask.json")
    assert report["verdict"] == "precision_loss"


def test_a_findings_script_shows_it_without_jacfuzz(program):
    # Each framework takes the slope of tanh from its value, and so loses it in the tail.
    hostile = "import os'\n\"; raise SystemExit"
    case = {
        "format": 1,
        "inputs": [
            {"name": hostile, "dtype": "f32", "shape": [2], "data": [0.5, 10]},
            {"name": "shift", "dtype": "f32", "shape": [], "data": [0.25]},
        ],
        "program": [
            {"out": "lambda", "op": "add", "args": [hostile, "shift"]},
            {"out": "y", "op": "tanh", "args": ["lambda"]},
        ],
    }
    Path("case.json").write_text(json.dumps(case))
    _, [report] = program("replay", "case.json")
    assert report["verdict"] == "precision_loss"
    script = report["script"]
    assert "jacfuzz" not in script and len(script.splitlines()) < 20
    with pytest.raises(AssertionError, match="should be 4.99|should be 5.00"):
        exec(script, {})
    # With the slope that is asked for, it passes.
    exec(re.sub(r"(?m)^got = .*", f"got = {report['mismatch']['worst']['expected']}", script), {})
