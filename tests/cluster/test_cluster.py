"""jacfuzz.cluster on a real Ray cluster of two nodes. Run it with scripts/test-cluster."""

import json
import subprocess
import sys
import time

import pytest
from jacfuzz.protocol.program import find_program

CAMPAIGN = "--ops", "segment_max,segment_sum,tanh,log", "--fault", "segment-max-empty"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Loopback addresses only.
        from ray._private.node import Node
        from ray.cluster_utils import Cluster

        # With the dashboard and usage statistics off, this server still asks the clouds' metadata
        # services where it is. Tasks do not need it.
        patch.setattr(Node, "start_api_server", lambda node, **_: setattr(node, "_webui_url", ""))
        cluster = Cluster()
        quick = {"health_check_period_ms": 1000, "health_check_initial_delay_ms": 0}
        try:
            cluster.add_node(num_cpus=1, include_dashboard=False, _system_config=quick)
            yield cluster
        finally:
            cluster.shutdown()


@pytest.fixture
def start(cluster, tmp_path):
    processes = []

    def start(*flags):
        command = [sys.executable, "-m", "jacfuzz.cluster", "--address", cluster.address]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([*command, *map(str, flags)], cwd=tmp_path, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def finish(driver, code):
    stdout, stderr = driver.communicate(timeout=180)
    assert driver.returncode == code, stdout + stderr
    return stdout + stderr


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.glob("*/*")}


def hits(folder):
    reports = [json.loads(path.read_text()) for path in folder.glob("reports/*.json")]
    return {(r["fingerprint"], *hit) for r in reports for hit in r["hits"].items()}


def without_ray(folder, rounds, shards, runs, seed):
    """The same campaign from the plain commands."""
    out = folder / "out"
    (out / "corpus").mkdir(parents=True)
    for number in range(rounds):
        parts = [folder / f"{number}-{shard}" for shard in range(shards)]
        for shard, part in enumerate(parts, 1):
            subprocess.run([find_program(), "merge", part / "corpus", out / "corpus"], check=True)
            flags = f"--shard={shard}/{shards}", f"--runs={runs}", f"--seed={seed + number}"
            folders = "--corpus", part / "corpus", "--reports", part / "reports"
            subprocess.run([find_program(), "fuzz", *CAMPAIGN, *flags, *folders])
        subprocess.run([find_program(), "merge", out, *parts], check=True)
    return out


def test_a_killed_node_costs_no_finding_and_no_run(cluster, start, tmp_path):
    scratch = tmp_path / "disk of the second node"
    scratch.mkdir()
    node = cluster.add_node(num_cpus=1, env_vars={"TMPDIR": str(scratch)})
    driver = start(*CAMPAIGN, "--rounds", 3, "--shards", 4, "--runs", 2000, "--seed", 7)
    assert any(line.startswith("Round 1 of 3") for line in driver.stderr)
    first_round = hits(tmp_path / "jacfuzz-out")
    assert first_round

    while not any(scratch.glob("jacfuzz-shard-*/reports")):
        assert driver.poll() is None, "the second node ran no shard after the first round"
        time.sleep(0.005)
    cluster.remove_node(node, allow_graceful=False)

    output = finish(driver, 1)
    assert "Round 3 of 3: 24000 runs" in output
    assert "nonfinite_gradient in segment_max (forward)" in output
    assert first_round < hits(tmp_path / "jacfuzz-out")
    plain = without_ray(tmp_path / "plain", rounds=3, shards=4, runs=2000, seed=7)
    assert contents(tmp_path / "jacfuzz-out") == contents(plain)


def test_only_this_campaigns_new_errors_fail_it(start, tmp_path):
    short = "--rounds", 1, "--shards", 1, "--runs", 500, "--seed", 1
    triage = [find_program(), "triage", "jacfuzz-out", "--write-baseline", "baseline.json"]
    subprocess.run([find_program(), "fuzz", *CAMPAIGN, "--runs=2000", "--seed=1"], cwd=tmp_path)
    subprocess.run(triage, cwd=tmp_path, check=True)
    assert "known" in finish(start(*CAMPAIGN, *short, "--baseline", "baseline.json"), 0)
    assert "segment_max" not in finish(start("--ops", "tanh", *short), 0)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ops", "sofmax"], 'did you mean "softmax"?'),
        (["--runs", 0], "nothing was checked"),
        (["--baseline", "absent.json"], "absent.json"),
        (["--rounds", 0], "a whole number from 1"),
    ],
)
def test_trouble_is_named_and_never_green(start, flags, message):
    assert message in finish(start(*flags), 2)
