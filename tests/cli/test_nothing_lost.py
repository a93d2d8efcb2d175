"""Signals, full disks, shared folders, and ops that crash or hang."""

import json
import os
import resource
import signal
from contextlib import contextmanager

import pytest
from reporting import validate
from samples import (
    SEGMENT_FAULT,
    children_of,
    contents,
    errors,
    is_running,
    one_op,
    reports_in,
    save,
    wait_until,
)

CAMPAIGN = ("fuzz", *SEGMENT_FAULT, "--reports", "reports", "--corpus", "corpus", "--json")


@contextmanager
def endless_campaign(jacfuzz, tmp_path):
    """Gives the process, in a group of its own, once it has saved an error."""
    with jacfuzz.start(*CAMPAIGN, "--time", 600, "--jobs", 2, start_new_session=True) as process:
        try:
            wait_until(lambda: errors(reports_in(tmp_path / "reports")))
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_gives_the_summary(jacfuzz, tmp_path, number):
    with endless_campaign(jacfuzz, tmp_path) as process:
        os.killpg(process.pid, number)
        summary = json.loads(process.communicate(timeout=60)[0])
    assert process.returncode == 1
    assert {report["verdict"] for report in errors(summary["findings"])} == {"nonfinite_gradient"}
    assert len(summary["findings"]) == len(reports_in(tmp_path / "reports"))


def test_sigkill_leaves_no_job_and_no_damage(jacfuzz, tmp_path):
    with endless_campaign(jacfuzz, tmp_path) as process:
        jobs = children_of(process.pid)
        assert len(jobs) == 2
    wait_until(lambda: not any(map(is_running, jobs)))
    jacfuzz("replay", "reports", "corpus", *SEGMENT_FAULT[2:], code=1)
    jacfuzz(*CAMPAIGN, "--runs", 300, code=1)
    assert max(len(report["hits"]) for report in reports_in(tmp_path / "reports")) == 2


def test_a_job_that_is_killed_from_outside_blames_no_op(jacfuzz, tmp_path):
    with endless_campaign(jacfuzz, tmp_path) as process:
        jobs = children_of(process.pid)
        os.kill(jobs[0], signal.SIGKILL)
        wait_until(lambda: set(children_of(process.pid)) - set(jobs))
        process.send_signal(signal.SIGINT)
        summary = json.loads(process.communicate(timeout=60)[0])
    assert "crash" not in summary["verdicts"]


def test_two_campaigns_share_a_folder(jacfuzz, tmp_path):
    processes = [jacfuzz.start(*CAMPAIGN, "--runs", 1500, "--seed", seed) for seed in (1, 2)]
    summaries = [json.loads(process.communicate(timeout=120)[0]) for process in processes]
    assert [process.returncode for process in processes] == [1, 1]
    expected = {}
    for finding in summaries[0]["findings"] + summaries[1]["findings"]:
        expected.setdefault(finding["fingerprint"], {}).update(finding["hits"])
    assert {r["fingerprint"]: r["hits"] for r in reports_in(tmp_path / "reports")} == expected


@pytest.mark.parametrize(("room", "folder"), [(0, "corpus"), (400, "reports")])
def test_a_full_disk_is_an_error_that_damages_nothing(jacfuzz, tmp_path, room, folder):
    jacfuzz(*CAMPAIGN, "--runs", 300, "--seed", 1, code=1)
    before = contents(tmp_path / "reports")

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    words = (*CAMPAIGN, "--time", 600, "--seed", 2)
    if folder == "corpus":
        words += ("--ops", "sin", "--corpus", "corpus/new")
    result = jacfuzz(*words, code=2, preexec_fn=fill_disk)
    assert f"cannot write {folder}/" in result.stderr
    assert contents(tmp_path / "reports") == before
    assert not list(tmp_path.rglob("*.tmp"))
    jacfuzz(*CAMPAIGN, "--runs", 300, "--seed", 3, code=1)


def test_a_crash_is_a_minimised_finding_and_the_campaign_goes_on(unruly):
    words = ("fuzz", "--ops", "crash_in_jvp,sin", "--runs", 400, "--seed", 1, "--json")
    summary = unruly(*words, code=1).json
    assert summary["runs"] == 400
    assert summary["verdicts"]["crash"] > 1
    found = errors(summary["findings"])
    assert {(r["verdict"], r["op"]) for r in found} == {("crash", "crash_in_jvp")}
    assert all(len(report["case"]["program"]) == 1 for report in found)
    assert ["forward"] in [report["modes"] for report in found]
    replayed = errors(unruly("replay", "jacfuzz-out", "--json", code=1).json)
    assert {r["fingerprint"] for r in replayed} == {r["fingerprint"] for r in found}


def test_a_hang_is_a_finding(unruly):
    words = ("fuzz", "--ops", "hang_in_vjp", "--runs", 500, "--seed", 1, "--timeout", 0.5)
    [report] = errors(unruly(*words, "--fail-fast", "--json", code=1).json["findings"])
    assert (report["verdict"], report["op"]) == ("timeout", "hang_in_vjp")


def test_time_ends_a_campaign_that_hangs(unruly):
    words = ("fuzz", "--ops", "hang_in_vjp", "--time", 0.5, "--seed", 1, "--timeout", 3600)
    result = unruly(*words, "--json")
    assert result.json["findings"] == []
    assert "hang_in_vjp" in result.stderr


def test_replay_survives_crashes_and_hangs(unruly, tmp_path):
    for i, op in enumerate(["crash_in_jvp", "sin", "hang_in_vjp", "exit_at_two", "cos"]):
        save(tmp_path / "in" / f"{i}.json", one_op(op, [1, 2, 3]))
    reports = unruly("replay", "in", "--timeout", 0.5, "--json", code=1).json
    for report in reports:
        validate(report, "report")
    assert [(report["verdict"], report["modes"]) for report in reports] == [
        ("crash", ["forward"]),
        ("ok", []),
        ("timeout", ["reverse"]),
        ("crash", []),
        ("ok", []),
    ]


def test_a_killed_replay_leaves_no_hanging_child(unruly, tmp_path):
    case = save(tmp_path / "case.json", one_op("hang_in_vjp", [1, 2, 3]))
    with unruly.start("replay", case, "--timeout", 3600) as process:
        try:
            wait_until(lambda: children_of(process.pid))
            [child] = children_of(process.pid)
        finally:
            process.kill()
    wait_until(lambda: not is_running(child))


def test_minimize_survives_a_crash(unruly, tmp_path):
    save(tmp_path / "case.json", one_op("exit_at_two", [0.3, 2, 7]))
    unruly("minimize", "case.json", "-o", "small.json", code=0)
    assert json.loads((tmp_path / "small.json").read_text())["inputs"][0]["data"] == [2]
