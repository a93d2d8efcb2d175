"""Fixtures for tests that run the real program."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("JACFUZZ_BIN", ROOT / "build" / "jacfuzz")).resolve()


class Result(subprocess.CompletedProcess):
    @property
    def json(self):
        """Standard output, which must be strict JSON."""

        def refuse(word):
            raise ValueError(f"{word} is not JSON")

        return json.loads(self.stdout, parse_constant=refuse)


class Program:
    """Runs a program in a scratch folder: `jacfuzz("replay", path, "--json", code=0).json`."""

    def __init__(self, path, folder):
        if not path.is_file():
            pytest.fail(f"{path} is missing: run scripts/build, or set JACFUZZ_BIN")
        self.path = path
        self.folder = folder

    def start(self, *args, **options):
        defaults = {
            "cwd": self.folder,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "errors": "replace",
        }
        return subprocess.Popen([self.path, *map(str, args)], **{**defaults, **options})

    def __call__(self, *args, code=None, timeout=180, **options):
        with self.start(*args, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert code in (None, process.returncode), f"exit {process.returncode}\n{stdout}\n{stderr}"
        return Result(process.args, process.returncode, stdout, stderr)


@pytest.fixture
def jacfuzz(tmp_path):
    return Program(BINARY, tmp_path)


@pytest.fixture
def unruly(tmp_path):
    """The program with extra ops that crash or hang, from tests/cli/unruly.cpp."""
    return Program(BINARY.parent / "tests" / "jacfuzz_unruly", tmp_path)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def cases():
    return ROOT / "corpus" / "cases"
