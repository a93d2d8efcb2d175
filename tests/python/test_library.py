"""A campaign on a table of the user's own functions."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

OPS = """
from test_{framework} import Kit as kit

one = kit.cos(kit.tensor(0.0))  # Starts the framework's threads.
sound = kit.custom(kit.sin, lambda g, x: g * kit.cos(x))
doubled = kit.custom(kit.sin, lambda g, x: 2 * g * kit.cos(x))

def _unfinished(g, x):
    raise NotImplementedError("not implemented")

unfinished = kit.custom(kit.sin, _unfinished)
"""


@pytest.fixture(autouse=True)
def library(framework, monkeypatch, tmp_path):
    (tmp_path / "site/mylib").mkdir(parents=True)
    (tmp_path / "site/mylib/__init__.py").touch()
    (tmp_path / "site/mylib/ops.py").write_text(OPS.format(framework=framework))
    (tmp_path / "site/mylib/broken.py").write_text("import absent_dependency")
    folders = tmp_path / "site", Path(__file__).parent, os.environ["PYTHONPATH"]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, folders)))


def test_a_campaign_finds_the_faults_and_they_replay(program):
    Path("table.txt").write_text(
        "mylib.ops.sound(mylib: float[2] in -3..3)\r\n"
        "mylib.twice(x: float[2] in -3..3, by: 1|2) -> mylib.ops.doubled(x * by)\r\n"
        "mylib.ops.unfinished (x: float[2] in -3..3)\r\n",
        encoding="utf-8-sig",
    )
    code, summary = program(
        "fuzz",
        "--functions",
        "table.txt",
        "--runs",
        160,
        "--seed",
        1,
        "--reports",
        "found",
        "--sarif",
        "found.sarif",
    )
    assert code == 1 and len(summary["ops"]) == 3
    reports = {(r := json.loads(p.read_text()))["op"]: r for p in Path("found").glob("*.json")}
    verdicts = {op: report["verdict"] for op, report in reports.items()}
    assert verdicts == {"mylib.twice": "wrong_gradient", "mylib.ops.unfinished": "exception"}

    results = json.loads(Path("found.sarif").read_text())["runs"][0]["results"]
    places = [result["locations"][0]["physicalLocation"] for result in results]
    assert any(place["artifactLocation"]["uri"].endswith(".py") for place in places)

    report = reports["mylib.twice"]
    script = subprocess.run([sys.executable, "-c", report["script"]], capture_output=True)
    assert b"AssertionError" in script.stderr
    _, _, name, *flags = shlex.split(report["replay"])
    assert program("replay", Path("found", name), *flags[2:])[0] == 1
    assert program("replay", Path("found", name))[1][0]["verdict"] == "unsupported"


def test_a_function_that_is_never_decided_fails_the_campaign(program, framework, capsys):
    if framework != "torch":
        pytest.skip("one framework is enough")
    Path("table.txt").write_text(
        "mylib.ops.sound(x: float[2])\nmylib.miscalled(x: float[2]) -> mylib.ops.sound(x, x)"
    )
    assert program("fuzz", "--functions", "table.txt", "--runs", 20)[0] == 2
    assert "mylib.miscalled was not checked" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("mylib.ops.missing(x: float[n])", "has no attribute 'missing'"),
        ("mylib.broken.f(x: float[n])", "No module named 'absent_dependency'"),
        ("f(x: float[n])", "with its module"),
        ("import mylib as m", "without an alias"),
    ],
)
def test_a_bad_line_is_named(program, framework, capsys, line, cause):
    if framework != "torch":
        pytest.skip("one framework is enough")
    Path("table.txt").write_text(f"# Mine.\n{line}\n")
    assert program("fuzz", "--functions", "table.txt")[0] == 2
    message = capsys.readouterr().err
    assert "table.txt, line 2: " in message and cause in message
