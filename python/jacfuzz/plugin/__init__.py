"""The pytest plugin: settings for a test run's checks, and `--jacfuzz`.

Every run of pytest imports this, so all else waits for the flag.
"""

from __future__ import annotations

import math
import shlex
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from .. import _settings

_OPTIONS = {
    "seed": ("N", "the seed of every check that names none (default: 0)"),
    "seconds": ("S", "the time for each function whose check names no limit"),
    "baseline": ("FILE", "a baseline of findings that fail no test"),
    "reports": ("FOLDER", "also write each finding there, for `jacfuzz triage`"),
}
_LISTS = {
    "ignore": ("PATTERN", "functions that --jacfuzz does not check"),
    "options": ("'PATTERN KEY=VALUE...'", "their rtol, atol, order, modes or inputs to ignore"),
}


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("jacfuzz", "checking derivatives")
    group.addoption(
        "--jacfuzz",
        action="store_true",
        help="record the custom derivatives that the tests call, and then fuzz each",
    )
    for name, (metavar, text) in _OPTIONS.items():
        group.addoption(f"--jacfuzz-{name}", metavar=metavar, help=text)
        parser.addini(f"jacfuzz_{name}", text, **_ini_type(name))
    for name, (metavar, text) in _LISTS.items():
        group.addoption(f"--jacfuzz-{name}", metavar=metavar, help=text, action="append")
        parser.addini(f"jacfuzz_{name}", text, type="linelist")


def _ini_type(name: str) -> dict[str, Any]:
    """From version 9 on, pytest holds a value in TOML against its type."""
    typed = int(pytest.__version__.partition(".")[0]) >= 9 and name in ("seed", "seconds")
    return {"type": "int" if name == "seed" else "float", "default": None} if typed else {}


@pytest.hookimpl(tryfirst=True)  # type: ignore[untyped-decorator]
def pytest_load_initial_conftests(early_config: Any) -> None:
    """A conftest.py may import the project, which then keeps what it finds in the framework."""
    if early_config.known_args_namespace.jacfuzz:
        _start(early_config)


def pytest_configure(config: Any) -> None:
    before = _settings.current
    config.add_cleanup(lambda: setattr(_settings, "current", before))
    _settings.current = _settings.Settings(
        root=config.rootpath,
        seed=_number(config, "seed", int, lambda seed: 0 <= seed < 2**64) or 0,
        seconds=_number(config, "seconds", float, lambda seconds: 0 < seconds < math.inf),
        baseline=_path(config, "baseline"),
        reports=_path(config, "reports"),
    )
    baseline = _settings.current.baseline
    if baseline is not None and not baseline.is_file():
        raise pytest.UsageError(f"jacfuzz: the baseline {baseline} is not a file")
    if (reports := _settings.current.reports) is not None:
        try:
            reports.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=reports).close()
        except OSError as error:
            raise pytest.UsageError(
                f"jacfuzz: cannot write to {reports}: {error.strerror}"
            ) from None
    if config.getoption("jacfuzz"):
        _start(config)
        run = config.pluginmanager.get_plugin("jacfuzz-run")
        run.ignored = _lines(config, "ignore")
        run.options = list(map(_function_options, _lines(config, "options")))


def _lines(config: Any, name: str) -> list[str]:
    return [*config.getini(f"jacfuzz_{name}"), *(config.getoption(f"jacfuzz_{name}") or ())]


def _function_options(line: str) -> tuple[str, dict[str, Any]]:
    """Such as "mylib.Solve rtol=1e-3 ignore=eps,scale"."""
    readers: dict[str, Any] = {"rtol": float, "atol": float, "order": int}
    readers["modes"] = readers["ignore"] = lambda text: text.split(",")
    try:
        pattern, *words = shlex.split(line)
        pairs = [word.partition("=") for word in words]
        return pattern, {key: readers[key](value) for key, _, value in pairs}
    except (KeyError, ValueError) as error:
        expected = f"a pattern, and KEY=VALUE for any of {', '.join(readers)}"
        raise pytest.UsageError(
            f"jacfuzz: bad options {line!r} at {error}; expected {expected}"
        ) from None


def _start(config: Any) -> None:
    if not config.pluginmanager.has_plugin("jacfuzz-run"):
        from .run import Run

        config.pluginmanager.register(Run(config), "jacfuzz-run")


def _number(config: Any, name: str, kind: type, fits: Callable[[Any], bool]) -> Any:
    try:
        text = config.getoption(f"jacfuzz_{name}") or config.getini(f"jacfuzz_{name}")
        if text in (None, ""):
            return None
        if fits(kind(text)):
            return kind(text)
        cause = f"{text!r} is out of range"
    except (TypeError, ValueError) as error:
        cause = str(error)
    raise pytest.UsageError(f"jacfuzz: bad {name}: {cause}")


def _path(config: Any, name: str) -> Path | None:
    """A flag counts from where pytest was started, and a setting from its file."""
    if flag := config.getoption(f"jacfuzz_{name}"):
        return Path(config.invocation_params.dir, flag)
    setting = config.getini(f"jacfuzz_{name}")
    folder = config.inipath.parent if config.inipath else config.rootpath
    return Path(folder, setting) if setting else None
