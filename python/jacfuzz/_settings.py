"""What a test run has set for all its checks. The pytest plugin fills this in."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass
class Settings:
    root: Path = Path()  # Failures are saved below it.
    seed: int = 0
    seconds: float | None = None
    baseline: Path | None = None
    reports: Path | None = None


current = Settings()
