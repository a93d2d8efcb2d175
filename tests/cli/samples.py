"""Small cases, and what the tests of several commands ask about a run."""

import json
import time
from pathlib import Path

SEGMENT_FAULT = ("--ops", "segment_max", "--fault", "segment-max-empty")


def one_op(op="sin", data=(0.5, 1.5), **fields):
    return {
        "format": 1,
        "inputs": [{"name": "x", "dtype": "f64", "shape": [len(data)], "data": list(data)}],
        "program": [{"out": "y", "op": op, "args": ["x"]}],
        **fields,
    }


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def save(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def contents(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def reports_in(folder):
    return [read(path) for path in sorted(folder.glob("[!.]*.json"))]


def errors(reports):
    return [report for report in reports if report["severity"] == "error"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited a minute in vain"
        time.sleep(0.02)


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
