"""These tests run on one real framework at a time: see scripts/test-frameworks."""

import importlib
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FRAMEWORKS = ("torch", "jax", "tensorflow")
# These run only the files that have their name.
OTHERS = ("mlx", "numpy")


def pytest_addoption(parser):
    installed = next((name for name in FRAMEWORKS if importlib.util.find_spec(name)), None)
    parser.addoption("--framework", choices=FRAMEWORKS + OTHERS, default=installed)
    parser.addoption("--wheel", action="store_true", help="also compile and install the package")


def pytest_ignore_collect(collection_path, config):
    name = collection_path.stem.removeprefix("test_")
    if name == "wheel":
        return not config.getoption("wheel") or None
    name = name.partition("_")[0]
    chosen = config.getoption("framework")
    is_particular = name in FRAMEWORKS + OTHERS or (chosen in OTHERS and collection_path.is_file())
    return (is_particular and name != chosen) or None


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def framework(pytestconfig):
    return pytestconfig.getoption("framework") or pytest.fail("no framework is installed")


@pytest.fixture(scope="session")
def kit(framework):
    """The same few helpers for each framework, from its own test file."""
    return importlib.import_module(f"test_{framework}").Kit


@pytest.fixture
def f16(kit):
    try:
        kit.sin(kit.tensor([0.5], "float16"))
    except RuntimeError:
        pytest.skip("this version has no sin in f16")


@pytest.fixture
def program(framework):
    """Runs a command on the framework's target, and gives the exit code and the JSON printed."""

    def run(*args, python=sys.executable):
        command = [sys.executable, "-m", "jacfuzz", *map(str, args), "--target", framework]
        environment = {**os.environ, "JACFUZZ_PYTHON": str(python)}
        done = subprocess.run([*command, "--json"], capture_output=True, env=environment)
        sys.stderr.write(done.stderr.decode(errors="replace"))
        return done.returncode, json.loads(done.stdout or "null")

    return run
