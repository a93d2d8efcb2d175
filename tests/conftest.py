"""The examples in the docs, for the tests that run them."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


class Docs:
    pages = (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))

    def blocks(self, language):
        """Pairs of a page's name and the code."""
        pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
        return [(p.stem, code) for p in self.pages for code in pattern.findall(p.read_text())]

    def commands(self, target):
        """The arguments of each jacfuzz command for a target, with campaigns cut short."""
        for _, code in self.blocks("sh"):
            for line in code.replace("\\\n", " ").replace("$(nproc)", "2").splitlines():
                words = shlex.split(re.sub(r"--time \d+|--python \S+", "", line), comments=True)
                named = words[words.index("--target") + 1] if "--target" in words else "engine"
                if words[:1] == ["jacfuzz"] and named == target:
                    yield words[1:] + ["--runs", "40", "--seed", "1"] * (words[1] == "fuzz")


@pytest.fixture(scope="session")
def docs():
    return Docs()
