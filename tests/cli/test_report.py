"""What a report holds, and how a folder keeps it."""

import json
import math
import os
import subprocess

import pytest
from reporting import CAMPAIGN, FAULT, FAULTY_CASE, error_report, validate
from samples import one_op, read, reports_in, save


def errors_in(folder):
    return [path for path in sorted(folder.glob("*.json")) if read(path)["severity"] == "error"]


def run_in_shell(jacfuzz, command, folder):
    path = f"{jacfuzz.path.parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["sh", "-c", command], cwd=folder, env={**os.environ, "PATH": path}, capture_output=True
    )


def test_an_error_names_its_mode_and_worst_entry(jacfuzz):
    report = error_report(jacfuzz)
    validate(report, "report")
    assert (report["op"], report["modes"]) == ("segment_max", ["forward"])
    assert report["target"]["fault"] == FAULT

    # Segment 0 is empty. In segment 1 the winners are data[1, 0], data[1, 1] and data[0, 2].
    exact = [[0] * 6] * 3 + [[int(column == winner) for column in range(6)] for winner in (3, 4, 2)]
    jacobians = report["jacobians"]
    assert jacobians["reverse"] == exact
    assert jacobians["numeric"] == [pytest.approx(row) for row in exact]
    assert jacobians["forward"] == [["nan"] * 6] * 3 + exact[3:]

    mismatch = report["mismatch"]
    assert (mismatch["count"], mismatch["total"]) == (18, 36)
    worst = mismatch["worst"]
    assert (worst["mode"], worst["got"], worst["expected"]) == ("forward", "nan", 0)
    assert worst["output"] == {"name": "y", "index": list(divmod(worst["row"], 3))}
    assert worst["inputs"] == [{"name": "data", "index": list(divmod(worst["column"], 3))}]
    assert "segment_max" in report["summary"] and "jvp" in report["summary"]


@pytest.mark.parametrize(
    "op, data, fields, verdict",
    [
        ("exp", [0, 1], {}, "ok"),
        ("exp", [0, 1], {"order": 3}, "ok"),
        ("exp", [0.5] * 101, {}, "ok"),
        ("abs", [0, 1], {}, "kink"),
        ("log", [-1], {}, "out_of_domain"),
    ],
)
def test_a_case_that_is_no_finding_has_a_full_report(jacfuzz, tmp_path, op, data, fields, verdict):
    case = save(tmp_path / "case.json", one_op(op, data, **fields))
    (report,) = jacfuzz("replay", case, "--json").json
    validate(report, "report")
    assert (report["verdict"], report["severity"], report["modes"]) == (verdict, "none", [])
    assert ("directions" in report) == (len(data) ** 2 > 10_000)
    if op == "exp" and len(data) == 2:
        assert report["jacobians"]["forward"] == [[1, 0], [0, pytest.approx(math.e)]]


@pytest.mark.parametrize(
    "fault", ["atan2-vmap-order", "callback-vmap", "solve-vector", "log1p-detached"]
)
def test_each_kind_of_finding_follows_the_schema(jacfuzz, tmp_path, fault):
    [planted] = [entry for entry in jacfuzz("faults", "--json").json if entry["name"] == fault]
    words = ("--fault", fault, "--ops", planted["op"], "--runs", 5000, "--seed", 1, "--fail-fast")
    jacfuzz("fuzz", *words, "--reports", "reports", code=1)
    [path] = errors_in(tmp_path / "reports")
    validate(read(path), "report")
    assert (read(path)["verdict"], read(path)["modes"]) == (planted["verdict"], planted["modes"])


def test_the_regression_cases_give_reports_that_follow_the_schema(jacfuzz, cases):
    for report in jacfuzz("replay", cases, "--json", code=0).json:
        validate(report, "report")


def test_the_kept_reports_replay_by_their_own_commands(jacfuzz, root):
    kept = reports_in(root / "reports")
    assert len(kept) >= 4
    for report in kept:
        validate(report, "report")
        done = run_in_shell(jacfuzz, report["replay"] + " --json", root / "reports")
        [again] = json.loads(done.stdout)
        assert again["fingerprint"][3:15] == report["fingerprint"][3:15]
        assert done.returncode == (report["severity"] == "error")


def test_the_replay_command_survives_the_shell(jacfuzz, tmp_path):
    name = "-it's $(touch x) a; case.json"
    save(tmp_path / name, read(FAULTY_CASE))
    (report,) = jacfuzz("replay", f"./{name}", "--fault", FAULT, "--json", code=1).json
    assert run_in_shell(jacfuzz, report["replay"], tmp_path).returncode == 1
    assert not (tmp_path / "x").exists()


def test_seeds_share_one_small_file_that_replays(jacfuzz, tmp_path):
    folder = tmp_path / "reports"
    first = jacfuzz(*CAMPAIGN, "--seed", 1, "--reports", folder, "--json", code=1).json
    second = jacfuzz(*CAMPAIGN, "--seed", 2, "--reports", folder, "--json", code=1).json
    (path,) = errors_in(folder)
    report = read(path)
    validate(report, "report")
    assert path.name.startswith("engine-segment_max-nonfinite_gradient-forward-")
    assert report["fingerprint"] == error_report(jacfuzz)["fingerprint"]
    met = first["verdicts"]["nonfinite_gradient"] + second["verdicts"]["nonfinite_gradient"]
    assert sum(report["hits"].values()) == met
    assert len(path.read_text().splitlines()) < 60
    assert run_in_shell(jacfuzz, report["replay"], folder).returncode == 1


def test_campaigns_at_the_same_time_lose_no_count(jacfuzz, tmp_path):
    folder = tmp_path / "reports"
    started = [jacfuzz.start(*CAMPAIGN, "--seed", s, "--reports", folder) for s in range(1, 5)]
    for campaign in started:
        campaign.communicate()
        assert campaign.returncode == 1
    (path,) = errors_in(folder)
    assert len(read(path)["hits"]) == 4
    assert all(entry.name.startswith("engine-") for entry in folder.iterdir())


def test_merges_at_the_same_time_lose_no_count(jacfuzz, tmp_path):
    report = error_report(jacfuzz)
    hits = {f"job{i}": i + 1 for i in range(16)}
    for job, count in hits.items():
        save(tmp_path / job / "report.json", {**report, "hits": {job: count}})
    for merge in [jacfuzz.start("merge", "all", job) for job in hits]:
        merge.communicate()
        assert merge.returncode == 0
    (path,) = errors_in(tmp_path / "all")
    assert read(path)["hits"] == hits


def test_merging_keeps_the_smaller_case_and_added_fields_in_any_order(jacfuzz, tmp_path):
    save(tmp_path / "a" / "large.json", {**error_report(jacfuzz), "hits": {"a": 3}, "ticket": 7})
    jacfuzz(*CAMPAIGN, "--seed", 1, "--reports", "b", code=1)
    jacfuzz("merge", "ab", "a", "b", code=0)
    jacfuzz("merge", "ba", "b", "a", code=0)
    jacfuzz("merge", "ba", "ab", "a", code=0)
    (ab,), (ba,), (small,) = (errors_in(tmp_path / name) for name in ("ab", "ba", "b"))
    assert ab.read_bytes() == ba.read_bytes()
    assert read(ab) == {**read(small), "hits": {**read(small)["hits"], "a": 3}, "ticket": 7}


@pytest.mark.parametrize("content", ['{"format": 1, "verd', json.dumps({"format": 2})])
def test_a_file_that_cannot_be_merged_is_named_and_kept(jacfuzz, tmp_path, content):
    jacfuzz(*CAMPAIGN, "--seed", 1, "--reports", "reports", code=1)
    (path,) = errors_in(tmp_path / "reports")
    path.write_text(content)
    for seed in (2, 3):
        assert path.name in jacfuzz(*CAMPAIGN, "--seed", seed, "--reports", "reports").stderr
    assert path.read_text() == content
    assert len(read(path.with_suffix(".2.json"))["hits"]) == 2
