"""A baseline entry accepts a fault, and not a function."""

import pytest
from reporting import baseline, validate
from samples import read, save


def report_of(jacfuzz, fault):
    [planted] = [entry for entry in jacfuzz("faults", "--json").json if entry["name"] == fault]
    words = ("--fault", fault, "--ops", planted["op"], "--runs", 3000, "--seed", 1, "--fail-fast")
    findings = jacfuzz("fuzz", *words, "--json", code=1).json["findings"]
    return next(report for report in findings if report["severity"] == "error")


@pytest.mark.parametrize(("fault", "trigger"), [("max-tie", "tie"), ("abs-zero", "zero")])
def test_a_finding_names_its_trigger(jacfuzz, fault, trigger):
    report = report_of(jacfuzz, fault)
    validate(report, "report")
    assert (report["verdict"], report["trigger"]) == ("wrong_at_kink", [trigger])


def test_an_entry_accepts_only_its_trigger(jacfuzz, tmp_path):
    at_a_tie = report_of(jacfuzz, "max-tie")
    anywhere = {**at_a_tie, "trigger": [], "fingerprint": at_a_tie["fingerprint"][:-2] + "00"}
    rare, common = save(tmp_path / "a.json", at_a_tie), save(tmp_path / "b.json", anywhere)
    jacfuzz("triage", rare, "--write-baseline", "rare.json")
    jacfuzz("triage", rare, "--baseline", "rare.json", code=0)
    jacfuzz("triage", common, "--baseline", "rare.json", code=1)
    jacfuzz("triage", common, "--write-baseline", "common.json")
    jacfuzz("triage", rare, "--baseline", "common.json", code=0)


def test_a_baseline_of_the_first_scheme_works_and_is_upgraded(jacfuzz, cases, tmp_path):
    words = ("replay", cases / "segment-max-empty.json", "--fault", "segment-max-empty")
    known = baseline(tmp_path / "known.json", {"v1-8fd79d1fbbd2": "Filed.", "v1-0123": "Gone."})
    [report] = jacfuzz(*words, "--baseline", known, "--json", code=0).json
    jacfuzz("triage", save(tmp_path / "report.json", report), "--write-baseline", known)
    validate(read(known), "baseline")
    entries = {entry["reason"]: entry["fingerprint"] for entry in read(known)["known"]}
    assert entries == {"Filed.": report["fingerprint"], "Gone.": "v1-0123"}
    jacfuzz(*words, "--baseline", known, code=0)
