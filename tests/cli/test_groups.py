"""Ranking, groups, accepting and comparing, on real findings in PyTorch."""

import collections
import shutil

import pytest
from reporting import FAULT, ROOT, error_report, renumbered, validate
from samples import read, save

KEPT = ROOT / "tests" / "cli" / "findings"


@pytest.fixture
def kept(jacfuzz):
    return jacfuzz("triage", KEPT, "--json", code=1).json


def group_of(kept, op, verdict, modes, order=1):
    wanted = op, verdict, modes.split(), order
    [group] = {
        r["group"] for r in kept if (r["op"], r["verdict"], r["modes"], r["order"]) == wanted
    }
    return group


def test_silent_wrong_numbers_come_first_and_extremes_last(kept):
    harms = list(dict.fromkeys(report["harm"] for report in kept))
    assert harms[:4] == ["wrong number", "crash or hang", "NaN", "exception"]
    assert harms[-1] == "NaN at extremes"
    orders = [report["order"] for report in kept if report["harm"] == "wrong number"]
    assert orders == sorted(orders) and set(orders) == {1, 2}


def test_one_fault_is_one_group_and_distinct_ones_are_not(kept):
    assert 0.4 < len({report["group"] for report in kept}) / len(kept) < 0.6
    singular = group_of(kept, "det", "wrong_gradient", "reverse forward")
    assert singular == group_of(kept, "torch.linalg.det", "wrong_gradient", "forward")
    assert singular != group_of(kept, "torch.det", "nonfinite_gradient", "reverse")
    softmax = group_of(kept, "softmax", "exception", "reverse", 2)
    assert softmax == group_of(kept, "torch.special.logsumexp", "exception", "reverse", 2)
    assert softmax != group_of(kept, "torch.norm", "exception", "reverse", 2)
    tied = group_of(kept, "segment_max", "wrong_gradient", "reverse")
    assert tied == group_of(kept, "torch.scatter_reduce", "wrong_gradient", "reverse")
    assert tied != group_of(kept, "torch.scatter_reduce", "wrong_gradient", "forward")


def test_every_kept_report_says_what_was_got_and_what_was_expected():
    for path in (ROOT / "reports").glob("*/*-*-*.json"):
        report = read(path)
        mismatch = report["mismatch"]
        assert mismatch["got"] != mismatch["expected"], path
        assert (
            mismatch["count"] > 0 or not report["verdict"].startswith("wrong") or report["detail"]
        ), path
    validate(report, "report")


def test_a_group_is_accepted_with_its_reason(jacfuzz, kept, tmp_path):
    sizes = collections.Counter(report["group"] for report in kept)
    [(group, size)] = sizes.most_common(1)
    text = jacfuzz("triage", KEPT, code=1).stdout
    assert f"{group} +{size - 1}" in text and f"in {len(sizes)} groups" in text
    assert jacfuzz("triage", KEPT, "--all", code=1).stdout.count(group) == size

    jacfuzz(
        "triage", KEPT, "--write-baseline", "known.json", "--accept", group, "--reason", "Filed."
    )
    one = next(report["fingerprint"] for report in kept if report["group"] != group)
    words = "triage", KEPT, "--baseline", "known.json"
    jacfuzz(*words, "--accept", one, "--reason", "Meant.")
    reasons = collections.Counter(r.get("accepted") for r in jacfuzz(*words, "--json").json)
    assert (reasons["Filed."], reasons["Meant."]) == (size, 1)
    validate(read(tmp_path / "known.json"), "baseline")

    before = (tmp_path / "known.json").read_text()
    assert "say why" in jacfuzz(*words, "--accept", one, code=2).stderr
    assert '"g-0"' in jacfuzz(*words, "--accept", f"{one},g-0", "--reason", "No.", code=2).stderr
    assert (tmp_path / "known.json").read_text() == before


def test_compare_calls_mended_only_what_replays_as_ok(jacfuzz, tmp_path):
    error = error_report(jacfuzz)
    staying, added = renumbered(error, 1, op="a"), renumbered(error, 2, op="b")
    for folder, reports in ("old", [error, staying]), ("new", [staying, added]):
        for k, report in enumerate(reports):
            save(tmp_path / folder / f"{k}.json", report)

    def changes(*flags):
        lists = jacfuzz("compare", "old", "new", "--json", *flags, code=1).json
        return {key: [report["op"] for report in found] for key, found in lists.items() if found}

    assert changes() == {"new": ["b"], "stays": ["a"], "not_seen": ["segment_max"]}
    assert changes("--target", "engine")["mended"] == ["segment_max"]
    assert changes("--target", "engine", "--fault", FAULT)["stays"] == ["a", "segment_max"]
    assert (
        "New: 0. Mended: 0. Not seen again: 0. Stays: 2."
        in jacfuzz("compare", "old", "old", code=0).stdout
    )


def test_compare_matches_fingerprints_of_both_schemes(jacfuzz, tmp_path):
    [stored] = (ROOT / "reports").glob("engine-segment_max-*.json")
    assert read(stored)["fingerprint"].startswith("v1-")
    (tmp_path / "old").mkdir()
    shutil.copy(stored, tmp_path / "old")
    save(tmp_path / "new" / "report.json", error_report(jacfuzz))
    for pair in ("old", "new"), ("new", "old"):
        assert "Not seen again: 0. Stays: 1." in jacfuzz("compare", *pair, code=0).stdout


def test_only_the_tables_make_aliases(jacfuzz, tmp_path):
    error = {**error_report(jacfuzz), "target": {"name": "jax", "version": "1"}}
    stats = "jax.scipy.stats."
    ops = "jax.lax.acos", "jax.numpy.arccos", f"{stats}laplace.cdf", f"{stats}norm.cdf"
    for k, op in enumerate(ops):
        save(tmp_path / "found" / f"{k}.json", renumbered(error, k, op=op))
    groups = {r["op"]: r["group"] for r in jacfuzz("triage", "found", "--json").json}
    assert groups[ops[0]] == groups[ops[1]]
    assert len(set(groups.values())) == 3


def test_a_report_of_a_users_function_says_how_to_replay_it(jacfuzz, tmp_path):
    report = save(tmp_path / "report.json", {**error_report(jacfuzz), "function": "swish"})
    assert "jacfuzz.replay in Python" in jacfuzz("replay", report, code=2).stderr


def test_a_missing_folder_is_not_an_empty_one(jacfuzz):
    done = jacfuzz("triage", "absent", code=2)
    assert "absent" in done.stderr and "No findings" not in done.stdout


def test_a_report_of_a_planted_fault_does_not_pass_without_it(jacfuzz, tmp_path):
    report = save(tmp_path / "report.json", error_report(jacfuzz))
    assert f"--fault {FAULT}" in jacfuzz("replay", report, code=2).stderr
    jacfuzz("replay", report, "--fault", FAULT, code=1)
    jacfuzz("replay", report, "--target", "engine", code=0)
