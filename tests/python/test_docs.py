"""The docs' commands for a framework."""

import os
import shutil
from pathlib import Path

import pytest

NORMS = """
def rms_norm(x, w, eps=1e-6):
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * w
"""
NATIVE = """
import torch
library = torch.library.Library("mylib", "DEF")
library.define("swiglu(Tensor x, Tensor gate) -> Tensor")
library.impl("swiglu", lambda x, gate: x * gate * gate.sigmoid(), "CompositeImplicitAutograd")
"""


def test_the_commands_run(program, framework, docs, root, monkeypatch, capsys):
    if framework == "torch" and not hasattr(__import__("torch"), "compile"):
        pytest.skip("they are for PyTorch 2")
    shutil.copytree(root / "corpus/cases", "corpus/cases")
    shutil.copytree(root / "reports", "reports", ignore=shutil.ignore_patterns(f"{framework}-*"))
    for folder in "jacfuzz-out/reports", "before/reports", "after/reports":
        Path(folder).mkdir(parents=True)
        shutil.copy(next(root.glob("reports/torch/torch-det-wrong_gradient-*")), folder)
    Path("mylib").mkdir()
    Path("mylib/norms.py").write_text(NORMS)
    Path("mylib/native.py").write_text(NATIVE)
    Path("mylib.txt").write_text(dict(docs.blocks("text"))["frameworks"])
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([os.getcwd(), os.environ["PYTHONPATH"]]))

    commands = list(docs.commands(framework))
    assert commands
    for words in commands:
        at = words.index("--target")
        code, _ = program(*(word for word in words[:at] + words[at + 2 :] if word != "--json"))
        assert code in (0, 1), (words, capsys.readouterr().err)
