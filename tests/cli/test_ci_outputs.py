"""JUnit, SARIF, the job summary and the workflow."""

import os
import subprocess
from xml.etree import ElementTree

import yaml
from markdown_it import MarkdownIt
from reporting import AWKWARD, FAULT, FAULTY_CASE, baseline, error_report, validate
from samples import one_op, read, save

CAMPAIGN = ["fuzz", "--fault", FAULT, "--ops", "segment_max,negative", "--runs", 1000, "--seed", 1]
OUTPUTS = ["--junit", "fuzz.xml", "--sarif", "fuzz.sarif", "--summary", "summary.md"]


def junit_tests(path):
    """Each test's only child, by the test's name, after checking the counts."""
    top = ElementTree.parse(path).getroot()
    assert "skipped" not in top.attrib
    assert all(len(x.get("time", "").partition(".")[2]) <= 3 for x in top.iter())
    top.set("skipped", str(len(list(top.iter("skipped")))))
    for suite in [top, *top]:
        counts = {
            "tests": "testcase",
            "failures": "failure",
            "errors": "error",
            "skipped": "skipped",
        }
        for attribute, tag in counts.items():
            assert int(suite.get(attribute)) == len(list(suite.iter(tag)))
    tests = {test.get("name"): child for test in top.iter("testcase") for (child,) in [test]}
    assert len(tests) == int(top.get("tests"))
    return tests


def finding_test(tests):
    (test,) = (test for name, test in tests.items() if "nonfinite_gradient-forward" in name)
    return test


def sarif_result(path):
    sarif = read(path)
    assert sarif["version"] == "2.1.0"
    (run,) = sarif["runs"]
    (result,) = (result for result in run["results"] if result["ruleId"] == "nonfinite_gradient")
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert rule["id"] == result["ruleId"]
    assert all(rule[part]["text"] for part in ("shortDescription", "fullDescription", "help"))
    assert run["automationDetails"]["id"] == "jacfuzz/engine/"
    return result


def rendered(path):
    html = MarkdownIt("commonmark").enable("table").render(path.read_text(encoding="utf-8"))
    return ElementTree.fromstring(f"<body>{html}</body>")


def table_rows(page):
    return [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]


def test_a_new_error_fails_in_every_output(jacfuzz, tmp_path, root):
    (tmp_path / "summary.md").write_text("An earlier step.\n\n")
    summary = jacfuzz(*CAMPAIGN, *OUTPUTS, "--json", code=1).json
    (finding,) = (report for report in summary["findings"] if report["severity"] == "error")

    tests = junit_tests(tmp_path / "fuzz.xml")
    assert (tests["segment_max"].tag, tests["negative"].tag) == ("failure", "system-out")
    failure = finding_test(tests)
    assert (failure.tag, failure.get("message")) == ("failure", finding["summary"])
    assert "jacfuzz replay " in failure.text

    result = sarif_result(tmp_path / "fuzz.sarif")
    assert (result["level"], result["suppressions"]) == ("error", [])
    assert result["partialFingerprints"] == {"primaryLocationLineHash": finding["fingerprint"]}
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"].startswith("ops/")
    lines = (root / place["artifactLocation"]["uri"]).read_text().splitlines()
    assert 1 <= place["region"]["startLine"] <= len(lines)
    assert any('"segment_max"' in line for line in lines)

    page = rendered(tmp_path / "summary.md")
    assert page[0].text == "An earlier step."
    assert page[1].text.endswith(": failed")
    rows = table_rows(page)
    assert rows[1][:3] == ["new", "error", "nonfinite_gradient in segment_max (forward)"]
    (reach,) = (row for row in rows if row[0] == "negative")
    assert int(reach[1]) == summary["ops"]["negative"]
    assert "f64" in reach[2] and "1" in reach[3] and "ok" in reach[4]


def test_a_known_error_fails_in_none_and_its_reason_stays_text(jacfuzz, tmp_path):
    reasons = {error_report(jacfuzz)["fingerprint"]: AWKWARD, "v1-0123456789ab": AWKWARD}
    jacfuzz(*CAMPAIGN, *OUTPUTS, "--baseline", baseline(tmp_path / "known.json", reasons), code=0)
    shown = AWKWARD.replace("\x1b", "\\x1b")

    tests = junit_tests(tmp_path / "fuzz.xml")
    assert not {"failure", "error"} & {test.tag for test in tests.values()}
    assert finding_test(tests).attrib == {"message": f"Known: {shown}"}

    result = sarif_result(tmp_path / "fuzz.sarif")
    assert result["level"] == "note"
    assert result["suppressions"] == [{"kind": "external", "justification": AWKWARD}]

    page = rendered(tmp_path / "summary.md")
    assert page[0].text.endswith(": passed")
    assert table_rows(page)[1][0] == f"known: {shown}"
    assert f"v1-0123456789ab  ({shown})" in page.find("pre/code").text


def test_ops_that_were_never_decided_do_not_pass(jacfuzz, tmp_path):
    summary = jacfuzz("fuzz", "--runs", 5, "--seed", 1, *OUTPUTS, "--json").json
    tests = junit_tests(tmp_path / "fuzz.xml")
    ops = [op["name"] for op in jacfuzz("ops", "--json").json]
    unreached = [op for op in ops if not summary["ops"].get(op)]
    assert {tests[op].tag for op in unreached} == {"skipped"}
    text = "".join(rendered(tmp_path / "summary.md").itertext())
    assert set(unreached) <= set(text.split("Never decided: ")[1].splitlines()[0].split(", "))


def test_replay_has_a_test_for_each_case(jacfuzz, tmp_path):
    save(tmp_path / "cases" / "<ok> & \x01.json", one_op("exp", [1]))
    save(tmp_path / "cases" / "undecided.json", one_op("log", [-1]))
    save(tmp_path / "cases" / "bad.json", one_op("epx", [1]))
    save(tmp_path / "cases" / "error.json", read(FAULTY_CASE))
    jacfuzz("replay", "cases", "--fault", FAULT, "--junit", "replay.xml", code=2)
    tests = junit_tests(tmp_path / "replay.xml")
    assert {name: test.tag for name, test in tests.items()} == {
        "cases/<ok> & \\x01.json": "system-out",
        "cases/undecided.json": "skipped",
        "cases/bad.json": "error",
        "cases/error.json": "failure",
    }
    assert "jacfuzz replay cases/error.json" in tests["cases/error.json"].text


def test_a_replay_that_decides_nothing_is_an_error(jacfuzz, tmp_path):
    case = save(tmp_path / "case.json", one_op("log", [-1]))
    jacfuzz("replay", case, "--junit", "replay.xml", code=2)
    assert junit_tests(tmp_path / "replay.xml")["replay"].tag == "error"


def test_the_commands_of_the_workflow_run(jacfuzz, tmp_path, root):
    job = yaml.safe_load((root / ".github/workflows/fuzz.yml").read_text())["jobs"]["campaign"]
    validate(read(root / job["env"]["BASELINE"]), "baseline")
    links = {"build": jacfuzz.path.parent, "corpus": root / "corpus", ".github": root / ".github"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    out = tmp_path / "jacfuzz-out"
    save(out / "reports" / "earlier.json", error_report(jacfuzz))
    # nproc obeys OMP_NUM_THREADS.
    settings = {"FUZZ_SECONDS": "1", "GITHUB_STEP_SUMMARY": "summary.md", "OMP_NUM_THREADS": "2"}

    for step in job["steps"]:
        if "build/jacfuzz" in step.get("run", ""):
            env = {**os.environ, **job["env"], **settings}
            done = subprocess.run(["bash", "-ec", step["run"]], cwd=tmp_path, env=env)
            # An unseeded campaign may find something.
            assert done.returncode in ((0, 1) if step["name"] == "Fuzz" else (0,)), step["name"]

    for name in ("replay.xml", "fuzz.xml", "fuzz.sarif", "findings.html", "../summary.md"):
        assert (out / name).stat().st_size > 0
    assert any(path.is_file() for path in (out / "corpus").iterdir())
