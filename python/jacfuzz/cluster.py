"""Runs a campaign on a Ray cluster: shards as tasks, in rounds that share one corpus."""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .protocol.program import find_program

# Ray runs a task again if its worker or its node dies.
_RETRIES = 10
_TROUBLE = 2

Files = dict[str, bytes]


class _ShardResult(NamedTuple):
    verdicts: dict[str, int]
    reports: Files
    new_inputs: Files
    problem: str  # Empty unless the shard could not do its work.


def _jacfuzz(*words: object, **options: Any) -> subprocess.CompletedProcess[str]:
    environment = {"JACFUZZ_PYTHON": sys.executable, **os.environ}
    command = [str(find_program()), *map(str, words)]
    return subprocess.run(command, env=environment, encoding="utf-8", errors="replace", **options)


def _read_files(folder: Path) -> Files:
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def _write_files(folder: Path, files: Files) -> Path:
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / Path(name).name).write_bytes(content)
    return folder


def _run_shard(flags: list[str], corpus: Files) -> _ShardResult:
    """Runs on any node. All that it reads and writes travels through Ray's object store."""
    with tempfile.TemporaryDirectory(prefix="jacfuzz-shard-") as scratch:
        inputs, reports = _write_files(Path(scratch, "corpus"), corpus), Path(scratch, "reports")
        folders = ["--corpus", inputs, "--reports", reports]
        done = _jacfuzz("fuzz", *flags, *folders, "--json", capture_output=True)
        summary = json.loads(done.stdout or "{}")
        problem = ""
        if done.returncode not in (0, 1) or not summary:
            last_words = done.stderr.splitlines()[-1:] or [f"exit status {done.returncode}"]
            problem = "; ".join(summary.get("problems") or last_words).removeprefix("jacfuzz: ")
        new = {name: data for name, data in _read_files(inputs).items() if name not in corpus}
        return _ShardResult(summary.get("verdicts", {}), _read_files(reports), new, problem)


class _Campaign:
    def __init__(self, ray: Any, options: argparse.Namespace) -> None:
        self.ray = ray
        self.options = options
        self.reports: Path = options.out / "reports"
        self.corpus: Path = options.out / "corpus"
        self.shards: int = options.shards or max(1, int(ray.cluster_resources().get("CPU", 0)))
        self.verdicts: Counter[str] = Counter()
        self.found: set[str] = set()
        self.problems: set[str] = set()

    def run(self) -> None:
        _say(f"Fuzzing in {self.shards} shards, seed {self.options.seed}.")
        for number in range(1, self.options.rounds + 1):
            self.run_round(number)
            if self.problems:
                return
            _say(
                f"Round {number} of {self.options.rounds}: {sum(self.verdicts.values())} runs, "
                f"{len(self.found)} findings, {len(os.listdir(self.corpus))} corpus inputs."
            )

    def run_round(self, number: int) -> None:
        # By default Ray would queue short shards on the driver's node, and leave the others idle.
        task = self.ray.remote(num_cpus=1, max_retries=_RETRIES, scheduling_strategy="SPREAD")(
            _run_shard
        )
        corpus = self.ray.put(_read_files(self.corpus))
        pending = [task.remote(self.flags(number, i + 1), corpus) for i in range(self.shards)]
        new_inputs: Files = {}
        while pending:
            [finished], pending = self.ray.wait(pending)
            try:
                shard: _ShardResult = self.ray.get(finished)
            except self.ray.exceptions.RayError as error:
                self.problems.add(f"a shard failed: {getattr(error, 'cause', error)}")
                continue
            self.merge(self.reports, shard.reports)
            self.found.update(shard.reports)
            self.verdicts.update(shard.verdicts)
            new_inputs.update(shard.new_inputs)
            if shard.problem:
                self.problems.add(shard.problem)
        self.merge(self.corpus, new_inputs)

    def flags(self, number: int, shard: int) -> list[str]:
        seed = (self.options.seed + number - 1) % 2**64
        passed = _flags(self.options, "target", "ops", "fault", "timeout", "time", "runs")
        return [*passed, f"--seed={seed}", f"--shard={shard}/{self.shards}"]

    def merge(self, folder: Path, files: Files) -> None:
        with tempfile.TemporaryDirectory(prefix="jacfuzz-merge-") as scratch:
            _write_files(Path(scratch), files)
            done = _jacfuzz("merge", "--", folder, scratch, capture_output=True)
        if done.returncode != 0:
            self.problems.add(done.stderr.strip().removeprefix("jacfuzz: "))

    def finish(self) -> int:
        """Judges this campaign's findings, and not those that the folder held before."""
        reports = [self.reports / name for name in sorted(self.found)]
        code = _triage(self.options, reports)
        counts = ", ".join(f"{count} {verdict}" for verdict, count in self.verdicts.most_common())
        print(f"{sum(self.verdicts.values())} runs, seed {self.options.seed}: {counts or 'none'}.")
        for problem in sorted(self.problems):
            _say(f"jacfuzz: {problem}")
        return _TROUBLE if self.problems else code


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _flags(options: argparse.Namespace, *names: str) -> list[str]:
    values = {name: getattr(options, name.replace("-", "_")) for name in names}
    return [f"--{name}={value}" for name, value in values.items() if value is not None]


def _triage(options: argparse.Namespace, reports: list[Path], **run_options: Any) -> int:
    with tempfile.TemporaryDirectory() as empty:
        policy = _flags(options, "baseline", "fail-on")
        return _jacfuzz("triage", *policy, "--", empty, *reports, **run_options).returncode


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, got {text!r}")
    return int(text)


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m jacfuzz.cluster", description=__doc__)
    add = parser.add_argument
    add("--address", help="the cluster (default: $RAY_ADDRESS, or the one on this machine)")
    add("--out", type=Path, default="jacfuzz-out", help="the folder of reports/ and corpus/")
    add("--shards", type=_positive, help="tasks in a round (default: the cluster's CPUs)")
    add("--rounds", type=_positive, default=3, help="(default: 3)")
    add("--seed", type=int, default=random.randrange(10**9), help="(default: a random one)")
    add("--time", metavar="SECONDS", help="of a shard in a round (default: 60, without --runs)")
    add("--runs", metavar="N", help="of a shard in a round")
    for name in ("target", "ops", "fault", "timeout", "baseline", "fail-on"):
        add(f"--{name}", help="as for jacfuzz fuzz")
    return parser.parse_args(argv)


def _run(options: argparse.Namespace) -> int:
    import ray

    # A bad baseline should fail now, and not at the end of a long campaign.
    if _triage(options, [], stdout=subprocess.DEVNULL) != 0:
        return _TROUBLE
    for name in ("reports", "corpus"):
        (options.out / name).mkdir(parents=True, exist_ok=True)
    # With "auto", Ray joins a cluster and never starts one.
    ray.init(options.address or os.environ.get("RAY_ADDRESS") or "auto", logging_level="WARNING")
    try:
        campaign = _Campaign(ray, options)
        try:
            campaign.run()
        except KeyboardInterrupt:
            campaign.problems.add("interrupted; the findings of finished shards are saved")
        return campaign.finish()
    finally:
        ray.shutdown()


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit code, as `jacfuzz fuzz` has it."""
    options = _parse(argv)
    try:
        return _run(options)
    except ModuleNotFoundError as error:
        _say(f"jacfuzz: {error}; install the package with its extra, as in pip install '.[ray]'")
    except Exception as error:  # Exit code 1 is kept for a finding.
        _say(f"jacfuzz: {str(error) or repr(error)}")
    return _TROUBLE


if __name__ == "__main__":
    sys.exit(main())
