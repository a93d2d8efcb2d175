import os
import subprocess
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests that compile jacfuzz")


@pytest.fixture(scope="session")
def full(request):
    if not request.config.getoption("--full"):
        pytest.skip("compiles all of jacfuzz; run scripts/test-package --full")


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Runs a command, by default in a scratch folder, and checks its exit code."""
    scratch = tmp_path_factory.mktemp("cwd")

    def run(*words, code=0, cwd=scratch, **variables):
        done = subprocess.run(
            list(map(str, words)),
            cwd=cwd,
            env={**os.environ, **{name: str(value) for name, value in variables.items()}},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        assert done.returncode == code, f"{words}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
        return done

    return run
