"""Failures that a test has met, kept so that its next run tries them first."""

from __future__ import annotations

import hashlib
import json
import os
import re
import tempfile
import warnings
from pathlib import Path

from . import _settings
from ._call_script import TOO_LONG
from ._cases import Json
from ._results import Report


def folder_for(test: str | None, *keys: str) -> Path | None:
    """Below the root, for a test's call with these keys. By default the test is the running one,
    and outside pytest there is no folder."""
    current = os.environ.get("PYTEST_CURRENT_TEST", "")
    test = test or current.rpartition(" ")[0] or current  # It ends with the phase, as in "(call)".
    if not test:
        return None
    digest = hashlib.sha256(json.dumps([test, *keys]).encode()).hexdigest()[:12]
    label = re.sub(r"[^\w-]+", "_", test.rpartition("::")[2], flags=re.ASCII)[:60]
    return Path(".jacfuzz", f"{label}-{digest}")


def load(folder: Path) -> dict[str, Json]:
    """The saved cases, by their files' paths."""
    cases = {}
    # A test that ran from another folder than the root may have saved there.
    places = {(base / folder).resolve(): base / folder for base in (_settings.current.root, Path())}
    for path in sorted(path for place in places.values() for path in place.glob("*.json")):
        try:
            cases[str(path)] = json.loads(path.read_bytes(), parse_constant=str)["case"]
        except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
            warn_unreadable(str(path), repr(error))
    return cases


def warn_unreadable(path: str, cause: str) -> None:
    warnings.warn(f"jacfuzz cannot replay {path}: {cause}", stacklevel=2)


def save(folder: Path, report: Report) -> Path | None:
    """Only warns if the folder cannot be written, since that must not hide the failure itself."""
    document, folder = report.to_dict(), _settings.current.root / folder
    path = folder / f"{document['fingerprint']}.json"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder.parent / ".gitignore").exists():
            (folder.parent / ".gitignore").write_text("*\n")
        with tempfile.NamedTemporaryFile("w", dir=folder, prefix=".", delete=False) as file:
            json.dump(document, file, indent=1)
        os.replace(file.name, path)
    except OSError as error:
        warnings.warn(f"jacfuzz cannot save {path}: {error}", stacklevel=2)
        return None
    return path.resolve()


def with_its_file(report: Report, path: Path | None = None) -> Report:
    """An error whose case is too long to print names a file that holds it. If it has not been saved
    yet, that is a temporary one."""
    if report.severity != "error" or TOO_LONG not in report.script:
        return report
    try:
        if path is None:
            with tempfile.NamedTemporaryFile(
                "w", prefix="jacfuzz-", suffix=".json", delete=False
            ) as file:
                json.dump(report.to_dict(), file)
            path = Path(file.name)
    except OSError as error:
        warnings.warn(f"jacfuzz cannot save the failing case: {error}", stacklevel=2)
        return report
    line = f"report = {str(path)!r}  # The case is too long to print."
    return report._with(script=report.script.replace(TOO_LONG, line))
