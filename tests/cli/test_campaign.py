"""fuzz and merge."""

import json
import os
from xml.etree import ElementTree

import pytest
from samples import SEGMENT_FAULT, contents, errors, one_op, reports_in

SMOOTH = ("--ops", "sin,cos,add,sum")


def test_a_campaign_reports_a_fault_once_and_goes_on(jacfuzz, tmp_path):
    result = jacfuzz("fuzz", *SEGMENT_FAULT, "--runs", 2000, "--seed", 1, "--json", code=1)
    summary = result.json
    assert summary["runs"] == sum(summary["verdicts"].values()) == 2000
    assert summary["seed"] == 1
    assert 0 <= summary["mpfr_seconds"] < summary["cpu_seconds"]
    assert "new error: nonfinite_gradient in segment_max (forward)" in result.stderr
    found = errors(summary["findings"])
    assert {(report["op"], *report["modes"]) for report in found} == {("segment_max", "forward")}
    hits = sum(sum(report["hits"].values()) for report in found)
    assert hits == summary["verdicts"]["nonfinite_gradient"] > 100

    saved = reports_in(tmp_path / "jacfuzz-out" / "reports")
    assert {report["fingerprint"]: report["hits"] for report in saved} == {
        report["fingerprint"]: report["hits"] for report in summary["findings"]
    }
    replayed = jacfuzz("replay", "jacfuzz-out", *SEGMENT_FAULT[2:], "--json", code=1).json
    assert [r["fingerprint"] for r in replayed] == [r["fingerprint"] for r in saved]


def test_two_faults_in_one_op_are_two_findings_under_any_seed(unruly):
    def findings(seed):
        words = ("fuzz", "--ops", "two_faults", "--runs", 400, "--seed", seed, "--json")
        found = errors(unruly(*words, code=1).json["findings"])
        return [(r["modes"], r["case"], r["fingerprint"]) for r in found]

    first = findings(1)
    assert [found[:2] for found in first] == [
        (["reverse"], one_op("two_faults", [1, 2, 3], wrt=["x"])),
        (["forward"], one_op("two_faults", [1, 2], wrt=["x"])),
    ]
    assert findings(2) == findings(3) == findings(4) == first


def test_the_summary_shows_what_was_reached(jacfuzz):
    reach = jacfuzz("fuzz", *SMOOTH, "--runs", 3000, "--seed", 1, "--json", code=0).json["reach"]
    assert reach["sin"]["dtypes"] == ["f16", "bf16", "f32", "f64"]
    assert reach["sin"]["orders"] == [1, 2, 3]
    text = jacfuzz("fuzz", *SMOOTH, "--runs", 3000, "--seed", 1, "--reach", code=0).stdout
    [row] = [line.split() for line in text.splitlines() if line.startswith("sin ")]
    assert row[1:3] == [str(reach["sin"]["runs"]), str(reach["sin"]["verdicts"]["ok"])]
    assert "3000 runs in" in text


def test_an_op_that_is_never_decided_is_named(unruly):
    result = unruly("fuzz", "--ops", "refuse,sin", "--runs", 300, "--seed", 1, code=0)
    assert "Never decided: refuse\n" in result.stdout
    assert "nothing was checked" in unruly("fuzz", "--ops", "refuse", "--runs", 50, code=2).stderr


@pytest.mark.parametrize("limit", ["--runs", "--time"])
def test_a_campaign_of_nothing_is_not_green(jacfuzz, limit):
    assert jacfuzz("fuzz", limit, 0, "--json", code=2).json["runs"] == 0


@pytest.mark.parametrize("flags", [(), ("--no-guidance",)])
def test_a_seed_repeats_its_campaign(jacfuzz, flags):
    def campaign(seed):
        scope = ("--ops", "segment_max,tanh,matmul,sort,cond", *SEGMENT_FAULT[2:])
        words = ("fuzz", *scope, *flags, "--runs", 800, "--seed", seed, "--json")
        summary = jacfuzz(*words).json
        return summary["findings"], summary["reach"]

    assert campaign(7) == campaign(7) != campaign(8)


def test_jobs_share_the_runs_exactly(jacfuzz):
    summary = jacfuzz("fuzz", *SEGMENT_FAULT, "--runs", 1001, "--jobs", 3, "--json", code=1).json
    assert summary["runs"] == 1001
    hits = sum(sum(report["hits"].values()) for report in errors(summary["findings"]))
    assert hits == summary["verdicts"]["nonfinite_gradient"]


def test_zero_jobs_is_one_for_each_core(jacfuzz):
    stderr = jacfuzz("fuzz", *SMOOTH, "--runs", 100, "--seed", 1, "--jobs", 0, code=0).stderr
    assert f", {len(os.sched_getaffinity(0))} job" in stderr


def test_time_ends_a_campaign_that_shows_progress(jacfuzz):
    result = jacfuzz("fuzz", *SMOOTH, "--time", 1.5, "--seed", 1, "--json", code=0)
    assert result.json["seconds"] >= 1.5
    assert "a second" in result.stderr


def test_fail_fast_stops_at_the_first_new_error(jacfuzz):
    words = ("fuzz", *SEGMENT_FAULT, "--runs", 1000, "--seed", 1, "--json")
    summary = jacfuzz(*words, "--fail-fast", code=1).json
    [finding] = errors(summary["findings"])
    assert summary["runs"] == finding["first_run"] < 1000

    jacfuzz(*words, code=1)
    jacfuzz("triage", "jacfuzz-out", "--write-baseline", "known.json")
    assert jacfuzz(*words, "--fail-fast", "--baseline", "known.json", code=0).json["runs"] == 1000


def test_files_for_ci(jacfuzz, tmp_path):
    (tmp_path / "summary.md").write_text("An earlier step.\n")
    files = ("--junit", "ci/a b.xml", "--sarif", "ci/out.sarif", "--summary", "summary.md")
    jacfuzz("fuzz", *SEGMENT_FAULT, "--runs", 300, "--seed", 1, *files, code=1)
    assert ElementTree.parse(tmp_path / "ci" / "a b.xml").findall(".//failure")
    assert json.loads((tmp_path / "ci" / "out.sarif").read_text())["runs"][0]["results"]
    summary = (tmp_path / "summary.md").read_text()
    assert summary.startswith("An earlier step.\n")
    assert "nonfinite" in summary


def test_an_ops_noise_stays_out_of_the_json(unruly):
    result = unruly("fuzz", "--ops", "noisy", "--runs", 20, "--json", code=0)
    assert result.json["runs"] == 20
    assert "noise" in result.stderr


def test_the_corpus_carries_on(jacfuzz, tmp_path):
    jacfuzz("fuzz", *SEGMENT_FAULT, "--runs", 500, "--seed", 1, "--corpus", "all", code=1)
    failing = next((tmp_path / "all").glob("nonfinite_gradient-*"))
    (tmp_path / "few").mkdir()
    (tmp_path / "few" / "kept").write_bytes(failing.read_bytes())
    (tmp_path / "few" / "cut").write_bytes(failing.read_bytes()[:20])
    (tmp_path / "few" / "empty").touch()
    for seed in range(5):
        jacfuzz("fuzz", *SEGMENT_FAULT, "--runs", 1, "--seed", seed, "--corpus", "few", code=1)
    assert len(contents(tmp_path / "few")) == 3

    before = contents(tmp_path / "all")
    jacfuzz("fuzz", *SMOOTH, "--runs", 200, "--seed", 2, "--corpus", "all", code=0)
    assert before.items() < contents(tmp_path / "all").items()


def test_shards_split_the_ops_and_the_seeds(jacfuzz, tmp_path):
    def reach(shard, *flags):
        words = ("fuzz", *flags, "--shard", shard, "--runs", 100, "--seed", 1, "--json")
        return jacfuzz(*words).json["reach"]

    dealt = [op for i in (1, 2, 3) for op in reach(f"{i}/3")]
    assert sorted(dealt) == sorted(op["name"] for op in jacfuzz("ops", "--json").json)
    for shard in (1, 2):
        assert list(reach(f"{shard}/2", "--ops", "log", "--corpus", shard)) == ["log"]
    assert contents(tmp_path / "1") != contents(tmp_path / "2")


@pytest.fixture
def shards(jacfuzz):
    for name, seed in (("a", 1), ("b", 2), ("c", 3)):
        folders = ("--corpus", f"{name}/corpus", "--reports", f"{name}/reports")
        jacfuzz("fuzz", *SEGMENT_FAULT, "--runs", 400, "--seed", seed, *folders, code=1)
    return "a", "b", "c"


def test_merge_is_the_same_in_any_order_and_when_repeated(jacfuzz, tmp_path, shards):
    def merged(*stages):
        for stage in stages:
            jacfuzz("merge", "out", *stage, code=0)
        result = contents(tmp_path / "out")
        (tmp_path / "out").rename(tmp_path / f"done-{len(list(tmp_path.iterdir()))}")
        return result

    once = merged(shards)
    assert once == merged(shards[::-1]) == merged(shards, shards) == merged("c", "a", "b")
    assert {name.split("/")[0] for name in once} == {"corpus", "reports"}


def test_merge_adds_hits_and_prunes_the_corpus(jacfuzz, tmp_path, shards):
    def hits(folder):
        return sum(sum(report["hits"].values()) for report in reports_in(tmp_path / folder))

    jacfuzz("merge", "reports", *(f"{name}/reports" for name in shards), code=0)
    assert hits("reports") == sum(hits(f"{name}/reports") for name in shards)

    corpora = [f"{name}/corpus" for name in shards]
    before = [contents(tmp_path / corpus) for corpus in corpora]
    jacfuzz("merge", "corpus", *corpora, code=0)
    assert 0 < len(contents(tmp_path / "corpus")) < sum(map(len, before)) / 2
    assert before == [contents(tmp_path / corpus) for corpus in corpora]
    jacfuzz("replay", "corpus", *SEGMENT_FAULT[2:], code=1)

    jacfuzz("merge", "a/corpus", *corpora, code=0)
    assert contents(tmp_path / "a/corpus") == contents(tmp_path / "corpus")


def test_merge_names_what_it_cannot_use(jacfuzz, tmp_path, shards):
    (tmp_path / "a/corpus/newer").write_bytes(b"\x89JFZ\x02")
    (tmp_path / "b/reports/bad.json").write_text("{")
    result = jacfuzz("merge", "a", "b", "gone", code=2)
    assert all(name in result.stderr for name in ("a/corpus/newer", "b/reports/bad.json", "gone"))
    assert (tmp_path / "a/corpus/newer").exists()
    assert max(len(report["hits"]) for report in reports_in(tmp_path / "a/reports")) == 2


def test_the_summary_fits_on_a_screen_and_points_to_a_finding(jacfuzz):
    text = jacfuzz("fuzz", "--runs", 150, "--seed", 1, code=0).stdout
    assert len(text.splitlines()) < 24 and "To see a finding" in text
