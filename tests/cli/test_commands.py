"""replay, ops, faults, and the parsing of flags."""

import json
from xml.etree import ElementTree

import jsonschema
import pytest
from samples import one_op, save

FAULT = ("--fault", "segment-max-empty")


def test_the_saved_cases_have_their_verdicts(jacfuzz, cases):
    expected = {
        "callback-vmap": "ok",
        "pow-third-order": "ok",
        "segment-max-empty": "ok",
        "softmax-mask": "precision_loss",
        "truncated-normal-tail": "ok",
    }
    reports = jacfuzz("replay", *(cases / f"{name}.json" for name in expected), "--json", code=0)
    assert [report["verdict"] for report in reports.json] == list(expected.values())


def test_the_stored_inputs_still_open(jacfuzz, root):
    inputs = root / "corpus" / "inputs"
    assert len(jacfuzz("replay", inputs, "--json", code=0).json) == len(list(inputs.iterdir()))


@pytest.mark.parametrize(
    ("fault", "verdict", "mode"),
    [
        ("segment-max-empty", "nonfinite_gradient", "forward"),
        ("truncated-normal-tail", "nonfinite_gradient", "forward"),
        ("callback-vmap", "wrong_gradient", "vmap"),
    ],
)
def test_a_fault_fails_its_case(jacfuzz, cases, fault, verdict, mode):
    [report] = jacfuzz("replay", cases / f"{fault}.json", "--fault", fault, "--json", code=1).json
    assert (report["verdict"], report["modes"]) == (verdict, [mode])
    [listed] = [entry for entry in jacfuzz("faults", "--json").json if entry["name"] == fault]
    assert (listed["op"], listed["verdict"], listed["modes"]) == (report["op"], verdict, [mode])


def test_a_report_gives_only_its_case(jacfuzz, cases, tmp_path):
    [first] = jacfuzz("replay", cases / "segment-max-empty.json", *FAULT, "--json", code=1).json
    [second] = jacfuzz(
        "replay", save(tmp_path / "report.json", first), "--target", "engine", "--json", code=0
    ).json
    assert second["verdict"] == "ok"
    assert second["case"] == first["case"]


def test_cases_fit_the_schema_as_saved_and_as_written(jacfuzz, cases, root):
    schema = json.loads((root / "schemas" / "case.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    jacfuzz("fuzz", "--runs", 200, "--seed", 1, "--corpus", "corpus")
    reports = jacfuzz("replay", cases, "corpus", "--json").json
    assert len(reports) > 50
    saved = [json.loads(path.read_text()) for path in cases.glob("*.json")]
    for case in saved + [report["case"] for report in reports]:
        validator.validate(case)
    assert not validator.is_valid(one_op(order=4))


def test_one_bad_file_does_not_stop_the_rest(jacfuzz, tmp_path):
    save(tmp_path / "in" / "a.json", one_op())
    save(tmp_path / "in" / "b.json", one_op("sine"))
    save(tmp_path / "in" / "deeper" / "c.json", one_op("cos"))
    save(tmp_path / "in" / ".hidden.json", [])
    (tmp_path / "in" / "README.md").write_text("Not a case.")
    result = jacfuzz("replay", "in", "gone.json", "--json", "--junit", "out/junit.xml", code=2)
    assert [report["verdict"] for report in result.json] == ["ok", "ok"]
    assert [line.split(": ")[1] for line in result.stderr.splitlines()] == [
        "in/b.json",
        "gone.json",
    ]
    junit = ElementTree.parse(tmp_path / "out" / "junit.xml")
    assert len(junit.findall(".//testcase")) == 4


def test_a_run_that_decides_nothing_is_not_green(jacfuzz, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "nothing was checked" in jacfuzz("replay", "empty", code=2).stderr
    save(tmp_path / "in" / "a.json", one_op("call"))
    save(tmp_path / "in" / "b.json", one_op("torch.special.i0"))
    save(tmp_path / "in" / "c.json", one_op("log", [-1]))
    verdicts = [report["verdict"] for report in jacfuzz("replay", "in", "--json", code=2).json]
    assert verdicts == ["unsupported", "unsupported", "out_of_domain"]
    save(tmp_path / "in" / "d.json", one_op())
    assert "only 1 of 4 cases were decided" in jacfuzz("replay", "in", code=2).stderr
    for name in "ef":
        save(tmp_path / "in" / f"{name}.json", one_op())
    jacfuzz("replay", "in", code=0)


def test_the_engine_does_not_stand_in_for_another_target(jacfuzz, tmp_path):
    save(tmp_path / "case.json", one_op())
    [report] = jacfuzz("replay", "case.json", "--json").json
    save(tmp_path / "report.json", {**report, "target": {"name": "torch", "version": "2"}})
    assert "--target" in jacfuzz("replay", "report.json", code=2).stderr
    jacfuzz("replay", "report.json", "--target", "engine", code=0)


def test_a_warning_fails_only_on_request(jacfuzz, cases):
    jacfuzz("replay", cases / "softmax-mask.json", code=0)
    jacfuzz("replay", cases / "softmax-mask.json", "--fail-on", "warning", code=1)


def test_a_baseline_accepts_a_finding_and_notices_its_fix(jacfuzz, cases, tmp_path):
    [report] = jacfuzz("replay", cases / "segment-max-empty.json", *FAULT, "--json").json
    save(tmp_path / "in" / "report.json", report)
    jacfuzz("triage", "in", "--write-baseline", "in/baseline.json")
    jacfuzz("replay", "in", *FAULT, code=1)
    jacfuzz("replay", "in", *FAULT, "--baseline", "in/baseline.json", code=0)
    fixed = jacfuzz("replay", "in", "--target", "engine", "--baseline", "in/baseline.json", code=0)
    assert report["fingerprint"] in fixed.stdout


def test_repeat_flags_a_verdict_that_varies(jacfuzz, unruly, tmp_path):
    save(tmp_path / "steady.json", one_op())
    [report] = jacfuzz("replay", "steady.json", "--repeat", 300, "--json", code=0).json
    assert "varies" not in report
    save(tmp_path / "flaky.json", one_op("wrong_at_first"))
    result = unruly("replay", "flaky.json", "--repeat", 300, "--json", code=1)
    assert "flaky.json: the verdict varies" in result.stderr
    assert result.json[0]["verdict"] == "wrong_gradient"
    assert sum(result.json[0]["varies"].values()) == 300


def test_ops_lists_the_catalogue(jacfuzz):
    ops = {op["name"]: op for op in jacfuzz("ops", "--json", code=0).json}
    assert ops["segment_max"]["attrs"] == ["num_segments"]
    table = jacfuzz("ops", code=0).stdout.splitlines()
    assert [line.split()[0] for line in table[1:]] == list(ops)


def test_version_and_help(jacfuzz):
    assert jacfuzz("--version", code=0).stdout.startswith("jacfuzz ")
    assert "--shard" in jacfuzz("fuzz", "--help", code=0).stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "Usage"),
        ("minimise", 'did you mean "minimize"'),
        ("replay", "PATH"),
        ("fuzz --sed 1", 'did you mean "--seed"'),
        ("fuzz --ops sin,sofmax", 'did you mean "softmax"'),
        ("fuzz --target pytorch", 'did you mean "torch"'),
        ("fuzz --fault segment_max_empty", 'did you mean "segment-max-empty"'),
        ("fuzz --target jax --fault segment-max-empty", "only in the engine"),
        ("fuzz --target torch --python no-such-python", "no-such-python"),
        ("fuzz --fail-on warnings", 'did you mean "warning"'),
        ("fuzz --runs -1", "--runs"),
        ("fuzz --seed 1.5", "--seed"),
        ("fuzz --time nan", "--time"),
        ("fuzz --shard 0/2", "--shard"),
        ("fuzz --shard 3/2", "--shard"),
        ("fuzz --shard 2", "--shard"),
        ("fuzz --baseline gone.json", "gone.json"),
        ("fuzz --junit .", "folder"),
        ("replay a.json --repeat 0", "--repeat"),
    ],
)
def test_bad_usage(jacfuzz, command, message):
    result = jacfuzz(*command.split(), code=2)
    assert message in result.stderr
    assert result.stdout == ""
