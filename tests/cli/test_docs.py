"""The docs' commands for the engine, their JSON, and their links."""

import json
import re
import shutil

from samples import SEGMENT_FAULT, save


def test_the_commands_run(jacfuzz, docs, cases, tmp_path):
    shutil.copytree(cases, tmp_path / "corpus/cases")
    shutil.copy(cases / "softmax-mask.json", tmp_path / "big.json")
    jacfuzz("fuzz", *SEGMENT_FAULT, "--fail-fast", "--seed", 1, code=1)
    for folder in "findings", "corpus-cache", "shard-1", "shard-2", "shard-3", "shard-4":
        shutil.copytree(tmp_path / "jacfuzz-out", tmp_path / folder)
    save(tmp_path / "baseline.json", {"format": 1, "known": []})
    commands = list(docs.commands("engine"))
    assert len(commands) >= 10
    for words in commands:
        done = jacfuzz(*words)
        assert done.returncode in (0, 1), (words, done.stderr)


def test_the_case_and_the_baseline_are_read(jacfuzz, docs, tmp_path):
    paths = {
        page: save(tmp_path / f"{page}.json", json.loads(code))
        for page, code in docs.blocks("json")
    }
    [report] = jacfuzz("replay", paths["replay"], "--baseline", paths["ci"], "--json", code=0).json
    assert report["verdict"] == "ok"


def test_every_link_leads_somewhere(docs, root):
    def anchors(page):
        titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    for page in *docs.pages, root / "CHANGELOG.md":
        prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                path,
                anchor,
            )
