"""What the case reader takes, and how it refuses the rest."""

import json
import math

import pytest
from samples import one_op, save

TEXT = json.dumps(one_op(note="naïve 😀"), indent=2, ensure_ascii=False)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-le"),
        TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("f64", "float64").encode(),
        TEXT.replace('"format": 1', '"format": 1.0, "order": null').encode(),
    ],
    ids=["bom", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "crlf", "float64", "loose"],
)
def test_ordinary_spellings_give_the_same_case(jacfuzz, tmp_path, content):
    (tmp_path / "my case.json").write_bytes(content)
    [report] = jacfuzz("replay", "my case.json", "--json", code=0).json
    assert report["case"] == {**json.loads(TEXT), "wrt": ["x"]}


def with_input(**fields):
    case = one_op()
    case["inputs"][0].update(fields)
    return case


def with_step(**fields):
    case = one_op()
    case["program"][0].update(fields)
    return case


def with_other(dtype, data, **fields):
    case = one_op(**fields)
    case["inputs"].append({"name": "k", "dtype": dtype, "shape": [len(data)], "data": data})
    return case


def replayed(jacfuzz, tmp_path, case):
    [report] = jacfuzz("replay", save(tmp_path / "case.json", case), "--json").json
    return report


def test_nested_data_is_row_major(jacfuzz, tmp_path):
    case = with_input(shape=[2, 3], data=[[1, 2, 3], [4, 5, 6]])
    assert replayed(jacfuzz, tmp_path, case)["case"]["inputs"][0]["data"] == [1, 2, 3, 4, 5, 6]


def test_bare_nan_and_infinity(jacfuzz, tmp_path):
    report = replayed(jacfuzz, tmp_path, one_op(data=[math.nan, math.inf, -math.inf]))
    assert report["case"]["inputs"][0]["data"] == ["nan", "inf", "-inf"]


def test_a_negative_vmap_axis_counts_from_the_end(jacfuzz, tmp_path):
    case = {**with_input(shape=[1, 2]), "vmap": {"x": -1}}
    assert replayed(jacfuzz, tmp_path, case)["values"][0]["shape"] == [2, 1]


def test_a_large_case_is_within_the_limits(jacfuzz, tmp_path):
    case = one_op(data=[0.5 + i / 2e5 for i in range(120_000)])
    assert replayed(jacfuzz, tmp_path, case)["verdict"] == "ok"


def outer_product(size):
    case = with_other("f64", [1] * size)
    case["inputs"][0].update(shape=[size, 1], data=[1] * size)
    case["program"] = [{"out": "y", "op": "multiply", "args": ["x", "k"]}]
    return case


MALFORMED = {
    "op": (with_step(op="sofmax"), ["program[0].op", 'did you mean "softmax"']),
    "attribute": (
        with_step(op="softmax", attrs={"axes": 0}),
        ["program[0].attrs", 'did you mean "axis"'],
    ),
    "attribute type": (with_step(op="softmax", attrs={"axis": "last"}), ["program[0]", "axis"]),
    "axis": (with_step(op="softmax", attrs={"axis": 3}), ["program[0]", "axis"]),
    "field": (one_op(ordr=2), ['"ordr"', 'did you mean "order"']),
    "dtype": (with_input(dtype="f65"), ["inputs[0].dtype", "did you mean"]),
    "shape and data": (with_input(shape=[3]), ["inputs[0].data", "has 2", "needs 3"]),
    "ragged": (with_input(shape=[2, 2], data=[[1, 2, 3], [4]]), ["inputs[0].data[0]"]),
    "negative size": (with_input(shape=[-2]), ["inputs[0].shape[0]", "-2"]),
    "text as data": (with_input(data=[1, "two"]), ["inputs[0].data[1]", '"two"']),
    "undefined": (with_step(args=["z"]), ["program[0].args[0]", '"z" is undefined']),
    "defined twice": (with_step(out="x"), ["program[0].out", "twice"]),
    "arguments": (with_step(args=["x", "x"]), ["program[0].args", "got 2"]),
    "results": (with_step(out=["a", "b"]), ["program[0]"]),
    "outputs": (one_op(outputs=["z"]), ["outputs[0]", "undefined"]),
    "newer format": (one_op(format=2, novelty=1), ["format", "newer"]),
    "newer report": ({"format": 2, "case": one_op()}, ["format", "newer"]),
    "inside a report": ({"format": 1, "case": one_op(wrt=["z"])}, ["case.wrt[0]"]),
    "order": (one_op(order=4), ["order", "1 to 3"]),
    "integer wrt": (with_other("i32", [1], wrt=["k"]), ["wrt[0]", "i32"]),
    "no float": (with_input(dtype="i32", data=[1, 2]), ["wrt", "no float input"]),
    "fraction": (with_other("i32", [1.5]), ["inputs[1].data[0]", "1.5"]),
    "beyond i32": (with_other("i32", [2**31]), ["inputs[1].data[0]"]),
    "inexact i64": (with_other("i64", [2**53 + 1]), ["inputs[1].data[0]"]),
    "bool": (with_other("bool", [2]), ["inputs[1].data[0]"]),
    "vmap axis": (one_op(vmap={"x": 1}), ["vmap", "no axis 1"]),
    "vmap sizes": (with_other("f64", [1], vmap={"x": 0, "k": 0}), ["vmap", "size 1"]),
    "tolerance": (one_op(tolerance={"relative": -1}), ["tolerance"]),
    "no steps": (one_op(program=[]), ["program", "no steps"]),
    "not an object": ([1, 2], ["expected a case"]),
    "elements": (with_input(shape=[100_000, 100_000]), ["inputs[0].shape", "limit"]),
    "hollow": (with_input(shape=[0, 10**6, 10**6], data=[]), ["inputs[0].shape", "limit"]),
    "large result": (outer_product(2000), ["program", "limit"]),
    "rank": (with_input(shape=[1] * 8 + [2]), ["inputs[0].shape", "limit of 8"]),
    "steps": (one_op(program=one_op()["program"] * 1001), ["program", "limit of 1000"]),
    "long data": (
        b'{"wrt": [], "inputs": [{"data": [[0' + b",0" * 2_000_000 + b"]]}]}",
        ["inputs[0].data: ", "limit of 2000000"],
    ),
    "values": (b"[" + b"0," * 8_000_000, ["JSON values", "limit"]),
    "nesting": (b"[" * 1_000_000, ["nesting", "limit"]),
    "empty": (b"", ["empty"]),
    "cut short": (b'{"inputs": [\n{"name": "x', ["inputs[0]", "line 2"]),
    "trailing comma": (b'{"order": NaN, "wrt": ["x",\n]}', ["wrt", "line 2", "no comma"]),
    "comment": (b"// sin\n" + TEXT.encode(), ["line 1", "no comments"]),
    "fence": (b"```json\n" + TEXT.encode() + b"\n```", ["line 1", "Markdown fence"]),
    "after NaN": (b"[NaN, NaN, ?]", ["line 1, column 12"]),
    "repeated key": (b'{"order": 1, "order": 2}', ['"order" appears twice']),
    "latin-1": (b'{"note": "na\xefve"}', ["note", "UTF-8"]),
    "cut input": (b"\x89JFZ\x01\x05", ["cut short"]),
    "newer input": (b"\x89JFZ\x02", ["newer"]),
}


@pytest.mark.parametrize("kind", MALFORMED)
def test_a_malformed_case_is_refused_by_file_and_field(jacfuzz, tmp_path, kind):
    content, words = MALFORMED[kind]
    encoded = content if isinstance(content, bytes) else json.dumps(content).encode()
    (tmp_path / "bad.json").write_bytes(encoded)
    [line] = jacfuzz("replay", "bad.json", code=2).stderr.splitlines()
    assert line.startswith("jacfuzz: bad.json: ")
    assert [word for word in words if word not in line] == [], line


def test_a_huge_file_is_refused(jacfuzz, tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(1 << 32)
    assert "huge.json: the file size is over the limit" in jacfuzz("replay", ".", code=2).stderr
