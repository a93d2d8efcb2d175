"""A campaign reports only what a fresh worker shows again."""

import sys
from pathlib import Path

import pytest

# Stands in for the interpreter. PyTorch is the real one, but the slope of its sin is off by 1 in
# the first few workers.
SPOILED = """#!{python}
import functools, os, sys, torch
@functools.lru_cache
def is_spoiled(pid):
    with open("workers", "a") as log:
        log.write(".")
        return log.tell() <= {spoiled}
real = torch.sin
torch.sin = lambda x: real(x) + (x - x.detach()) if is_spoiled(os.getpid()) else real(x)
code, sys.argv = sys.argv[2], sys.argv[2:]
exec(code, {{}})
"""


@pytest.mark.parametrize(("spoiled", "reported"), [(1, []), (2, ["wrong_gradient"])])
def test_a_finding_needs_a_second_worker(program, framework, tmp_path, spoiled, reported):
    if framework != "torch":
        pytest.skip("the campaign's part is the same for every framework")
    python = tmp_path / "python"
    python.write_text(SPOILED.format(python=sys.executable, spoiled=spoiled))
    python.chmod(0o755)
    code, summary = program("fuzz", "--ops", "sin", "--runs", 5, "--seed", 1, python=python)
    errors = [report for report in summary["findings"] if report["severity"] == "error"]
    assert [report["verdict"] for report in errors] == reported
    assert code == len(reported)
    # The worker whose finding did not recur is replaced.
    assert Path("workers").read_text() == (".." if reported else "...")
