"""The triage command and baselines."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from reporting import (
    AWKWARD,
    CAMPAIGN,
    FAULT,
    FAULTY_CASE,
    baseline,
    error_report,
    renumbered,
    validate,
    warning_report,
)
from samples import read, save


@pytest.fixture
def error(jacfuzz, tmp_path):
    return read(save(tmp_path / "reports" / "error.json", error_report(jacfuzz)))


@pytest.fixture
def warning(jacfuzz, tmp_path):
    return read(save(tmp_path / "reports" / "a-warning.json", warning_report(jacfuzz)))


def table(stdout):
    rows = stdout[stdout.index("STATUS") :].split("\n\n")[0].splitlines()[1:]
    return [row.split()[:4] for row in rows]


def test_findings_are_ordered_and_marked(jacfuzz, tmp_path, error, warning):
    save(tmp_path / "reports" / "b.json", renumbered(error, 1, modes=["reverse"]))
    save(tmp_path / "reports" / "below" / "c.json", renumbered(error, 2, op="add"))
    known = baseline(tmp_path / "reports" / "baseline.json", {error["fingerprint"]: "Filed."})
    assert table(jacfuzz("triage", "reports", "--baseline", known, code=1).stdout) == [
        ["new", "error", "add", "forward"],
        ["new", "error", "segment_max", "reverse"],
        ["known", "error", "segment_max", "forward"],
        ["new", "warning", warning["op"], ",".join(warning["modes"])],
    ]


def test_a_finding_shows_its_case_worst_entry_and_command(jacfuzz, error):
    stdout = jacfuzz("triage", "reports", code=1).stdout
    assert "error: nonfinite_gradient in segment_max (forward)" in stdout
    assert "data: f64[2, 3] = [[1, 2, 3], [4, 5, 0.5]]" in stdout
    assert "y = segment_max(data, ids, num_segments=2)" in stdout
    assert "forward gives nan, expected 0" in stdout
    assert f"jacfuzz replay reports/error.json --target engine --fault {FAULT}" in stdout


def test_json_has_one_report_for_each_fingerprint(jacfuzz, tmp_path, error, warning):
    save(tmp_path / "a" / "x.json", {**error, "hits": {"a": 2, "b": 1}})
    save(tmp_path / "b" / "x.json", {**error, "hits": {"b": 5}})
    reports = jacfuzz("triage", "a", "b", "a", "reports", "--json", code=1).json
    assert [(report.pop("harm"), report.pop("group")[:2]) for report in reports] == [
        ("NaN", "g-"),
        ("warning", "g-"),
    ]
    assert reports == [{**error, "hits": {"a": 2, "b": 5}}, warning]


def test_only_new_errors_fail_unless_warnings_should(jacfuzz, tmp_path, error, warning):
    known = baseline(tmp_path / "known.json", {error["fingerprint"]: "Filed."})
    reports = jacfuzz("triage", "reports", "--baseline", known, "--json", code=0).json
    assert [report.get("accepted") for report in reports] == ["Filed.", None]
    jacfuzz("triage", "reports", "--baseline", known, "--fail-on", "warning", code=1)
    baseline(known, {error["fingerprint"]: "Filed.", warning["fingerprint"]: "Needs f64."})
    jacfuzz("triage", "reports", "--baseline", known, "--fail-on", "warning", code=0)


def test_an_empty_folder_passes_and_a_missing_one_does_not(jacfuzz, tmp_path):
    (tmp_path / "empty").mkdir()
    assert jacfuzz("triage", "empty", "--json", code=0).json == []
    assert "missing" in jacfuzz("triage", "missing", code=2).stderr


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda report: json.dumps(report)[:100], "line 1"),
        (lambda report: "[]", "object"),
        (lambda report: json.dumps({**report, "format": 2}), "newer"),
        (lambda report: json.dumps({**report, "verdict": "wrong_gradeint"}), "wrong_gradient"),
        (lambda report: json.dumps({**report, "verdict": "ok"}), "not a finding"),
        (lambda report: json.dumps({**report, "hits": {"a": -1}}), "hits.a"),
        (lambda report: json.dumps({**report, "case": {"format": 1}}), "case"),
        (lambda report: json.dumps(report["case"]), "not a report"),
    ],
)
def test_a_bad_file_is_named_and_the_rest_are_shown(jacfuzz, tmp_path, error, change, cause):
    (tmp_path / "reports" / "bad.json").write_text(change(error))
    result = jacfuzz("triage", "reports", "--json", code=2)
    [shown] = result.json
    assert shown.items() >= error.items()
    assert "bad.json" in result.stderr and cause in result.stderr


def test_control_characters_do_not_reach_the_terminal(jacfuzz, tmp_path, error):
    report = renumbered(error, 1, op=AWKWARD, summary=AWKWARD, target={"name": AWKWARD})
    save(tmp_path / "reports" / "\x1b[2J.json", report)
    (tmp_path / "reports" / "\x1b[1J.json").write_text("\x1b[2J")
    known = baseline(tmp_path / "known.json", {"v1-0": AWKWARD})
    result = jacfuzz("triage", "reports", "--baseline", known, code=2)
    assert "\x1b" not in result.stdout + result.stderr
    assert "größe \\x1b[2J" in result.stdout


def test_a_written_baseline_accepts_the_fault_under_any_seed(jacfuzz, tmp_path):
    jacfuzz(*CAMPAIGN, "--seed", 1, "--reports", "reports", code=1)
    jacfuzz("triage", "reports", "--write-baseline", "known.json", code=0)
    validate(read(tmp_path / "known.json"), "baseline")
    jacfuzz(*CAMPAIGN, "--seed", 2, "--baseline", "known.json", code=0)
    jacfuzz("replay", FAULTY_CASE, "--fault", FAULT, "--baseline", "known.json", code=0)
    other = FAULTY_CASE.with_name("callback-vmap.json")
    jacfuzz("replay", other, "--fault", "callback-vmap", "--baseline", "known.json", code=1)


def test_baselines_that_are_written_at_once_lose_no_entry(jacfuzz, tmp_path, error):
    def accept(number):
        folder = save(tmp_path / str(number) / "report.json", renumbered(error, number)).parent
        jacfuzz("triage", folder, "--write-baseline", "known.json", code=0)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(accept, range(32)))
    assert len(read(tmp_path / "known.json")["known"]) == 32


def test_writing_narrows_an_entry_that_knows_a_function_by_name(jacfuzz, tmp_path, error):
    by_name, own, other = (f"v2-{number:012x}00" for number in range(3))
    for fingerprint in own, other:
        report = {**error, "fingerprint": fingerprint, "fingerprint_by_name": by_name}
        save(tmp_path / fingerprint / "report.json", report)
    known = baseline(tmp_path / "known.json", {by_name: "Intended."})
    jacfuzz("triage", own, "--baseline", known, code=0)
    jacfuzz("triage", own, "--write-baseline", known, code=0)
    assert [(x["fingerprint"], x["reason"]) for x in read(known)["known"]] == [(own, "Intended.")]
    jacfuzz("triage", other, "--baseline", known, code=1)


def test_rewriting_keeps_reasons_and_names_what_is_gone(jacfuzz, tmp_path, error, warning):
    entries = [
        {"fingerprint": error["fingerprint"], "reason": "Filed.", "ticket": 7},
        {"fingerprint": "v1-0123456789ab", "reason": "Rare."},
    ]
    path = save(tmp_path / "known.json", {"format": 1, "known": entries})
    other = baseline(tmp_path / "other.json", {warning["fingerprint"]: "Needs f64."})
    result = jacfuzz("triage", "reports", "--baseline", other, "--write-baseline", path, code=0)
    assert "no longer seen:\n  v1-0123456789ab  (Rare.)" in result.stdout
    *kept, added = read(path)["known"]
    assert kept == entries
    assert (added["fingerprint"], added["reason"]) == (warning["fingerprint"], "Needs f64.")

    before = path.read_bytes()
    jacfuzz("triage", "reports", "--write-baseline", path, code=0)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "document, cause",
    [
        ({"format": 2, "entries": []}, "newer"),
        ({"format": 1}, '"known" is missing'),
        ({"format": 1, "known": [{"fingerprint": "v1-0"}]}, 'known[0]: the field "reason"'),
        ({"format": 1, "known": [{"fingerprint": "v1-0", "reason": " "}]}, "known[0].reason"),
        ({"format": 1, "known": ["v1-0"]}, "known[0]"),
    ],
)
@pytest.mark.parametrize("flag", ["--baseline", "--write-baseline"])
def test_a_bad_baseline_is_refused_and_left_alone(jacfuzz, tmp_path, error, flag, document, cause):
    path = save(tmp_path / "known.json", document)
    stderr = jacfuzz("triage", "reports", flag, path, code=2).stderr
    assert "known.json" in stderr and cause in stderr
    assert read(path) == document


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_may_come_from_a_windows_editor(jacfuzz, tmp_path, error, encoding):
    known = [{"fingerprint": f" {error['fingerprint']} ", "reason": "Größe"}]
    text = json.dumps({"format": 1, "known": known}, indent=2, ensure_ascii=False)
    (tmp_path / "known.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    (report,) = jacfuzz("triage", "reports", "--baseline", "known.json", "--json", code=0).json
    assert report["accepted"] == "Größe"
