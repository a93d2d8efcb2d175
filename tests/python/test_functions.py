"""The frameworks' own functions, from the tables in functions/."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from jacfuzz.frameworks.dialect import Variable
from jacfuzz.worker.functions import Form

REACH = {"torch": 400, "jax": 250, "tensorflow": 200}
LEAKY = {
    "torch": ("torch.nn.functional.leaky_relu", "negative_slope"),
    "jax": ("jax.nn.leaky_relu", "negative_slope"),
    "tensorflow": ("tf.nn.leaky_relu", "alpha"),
}
TOP_K = {"torch": "torch.topk", "jax": "jax.lax.top_k", "tensorflow": "tf.math.top_k"}
EINSUM = {"torch": "torch.einsum", "jax": "jax.numpy.einsum", "tensorflow": "tf.einsum"}


def call(op, *vectors, attrs=None, **fields):
    inputs = [
        {"name": f"x{i}", "dtype": "f64", "shape": [len(data)], "data": data}
        for i, data in enumerate(vectors)
    ]
    step = {"out": "y", "op": op, "args": [x["name"] for x in inputs], "attrs": attrs or {}}
    path = Path(f"{len(list(Path().iterdir()))}.json")
    path.write_text(json.dumps({"inputs": inputs, "program": [step], **fields}))
    return path


def form(parameters, call=""):
    """Names of tensors are in capitals, and `A` is triangular."""
    described = [
        {
            "name": word.strip("?").lower(),
            "optional": word.endswith("?"),
            "is_tensor": word.isupper(),
            "projection": "tril" if word[0] == "A" else "",
        }
        for word in parameters.split()
    ]
    return Form({"name": "f", "signature": "", "call": call, "parameters": described})


def test_a_line_becomes_a_call():
    p, q = Variable("p"), Variable("q")
    plain = form("X k W? A? by")
    assert plain.call([p], {"k": 1, "by": None}) == "f(p, 1, by=None)"
    assert plain.call([p, q], {"k": 2, "w": None, "by": (1, 2)}) == "f(p, 2, a=tril(q), by=(1, 2))"
    assert plain.call([p], {"k": 1}) is None
    assert plain.call([p], {"k": 1, "by": None, "out": 1}) is None
    spelled = form("X mode? n?", 'g(x.n, "x", mode=mode, **options)')
    assert spelled.call([p], {"n": 1}) == 'g(p.n, "x", mode=None, n=1)'


def test_the_target_lists_its_functions(program, framework):
    code, ops = program("ops")
    functions = {op["name"]: op for op in ops if "signatures" in op}
    assert code == 0 and len(functions) >= REACH[framework]
    assert LEAKY[framework][1] in functions[LEAKY[framework][0]]["signatures"][0]


def test_options_reach_the_function_and_nothing_else_is_called(program, framework):
    op, slope = LEAKY[framework]
    hostile = "'); open('ran', 'w') #"
    cases = [
        call(op, [-2, 3], attrs={slope: 0.25}),
        call(op, [-2, 3], attrs={slope: 0.25}, compiled=True),
        call(op, [-2, 3], attrs={"name": "x"}),
        call("os.system", [1]),
        call(EINSUM[framework], [1], [2], attrs={"equation": hostile}),
    ]
    _, reports = program("replay", *cases)
    compiled = "unsupported" if reports[0]["target"]["version"].startswith("1.") else "ok"
    verdicts = ["ok", compiled, "unsupported", "unsupported", "out_of_domain"]
    assert [report["verdict"] for report in reports] == verdicts
    assert reports[0]["jacobians"]["reverse"] == [[0.25, 0], [0, 1]]
    assert not Path("ran").exists()


def test_steps_that_a_tiny_constant_makes_finer_than_the_floats_are_no_error(program):
    _, [report] = program("replay", call("floor_divide", [1], [1e-16], wrt=["x0"]))
    assert report["severity"] != "error"


def test_a_campaign_decides_cases_of_each_function(program, framework):
    ops = [LEAKY[framework][0], TOP_K[framework]]
    _, summary = program("fuzz", "--ops", ",".join(ops), "--runs", 150, "--seed", 1)
    assert sorted(summary["ops"]) == sorted(ops)
    assert summary["never_decided"] == [] and summary["verdicts"]["ok"] >= 50


def test_a_step_on_constants_does_not_hide_the_fault_of_another(program, framework):
    op, data = ("digamma", [-779.25] * 4) if framework == "jax" else ("det", [1.0] * 4)
    inputs = [
        {"name": "x", "dtype": "f64", "shape": [2, 2], "data": data},
        {"name": "c", "dtype": "f64", "shape": [], "data": [0.5]},
    ]
    steps = [("k", "exp", ["c"]), ("y", op, ["x"]), ("z", "multiply", ["y", "k"])]
    case = {"inputs": inputs, "program": [dict(zip(("out", "op", "args"), s)) for s in steps]}
    Path("case.json").write_text(json.dumps({**case, "wrt": ["x"]}))
    code, [report] = program("replay", "case.json")
    assert (code, report["op"]) == (1, op)


def test_kept_findings_replay_as_known_and_their_scripts_run(program, framework, root):
    folder = root / "reports" / framework
    _, [plain] = program("replay", call(LEAKY[framework][0], [1]))
    version = plain["target"]["version"]
    stored = {path: json.loads(path.read_text()) for path in folder.glob(f"{framework}-*.json")}
    kept = sorted(path for path, report in stored.items() if report["target"]["version"] == version)
    if not kept:
        pytest.skip("the findings are of other versions")
    reports = [stored[path] for path in kept]
    baseline = folder / f"baseline-{version}.json"
    known = {entry["fingerprint"] for entry in json.loads(baseline.read_text())["known"]}
    assert {report["fingerprint"] for report in reports} <= known

    step = max(1, len(kept) // 3)
    code, again = program("replay", *kept[::step], "--baseline", baseline)
    assert code == 0
    symptoms = [[r["fingerprint"][3:15] for r in each] for each in (again, reports[::step])]
    assert symptoms[0] == symptoms[1]
    assert [r["script"] for r in again] == [r["script"] for r in reports[::step]]
    command = [sys.executable, root / "scripts/kept-reports", "check", "--sample", "12"]
    assert subprocess.run(command).returncode == 0
