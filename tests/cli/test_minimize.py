"""minimize: what is left of a case is what its fault needs."""

import json
import math
import random

import pytest
from samples import one_op, save


def floats(name, *shape, dtype="f64", zero_at=None):
    numbers = random.Random(name)
    data = [0 if i == zero_at else numbers.uniform(0.1, 2) for i in range(math.prod(shape))]
    return {"name": name, "dtype": dtype, "shape": shape, "data": data}


def listed(name, dtype, data):
    return {"name": name, "dtype": dtype, "shape": [len(data)], "data": data}


def step(out, op, *args, **attrs):
    return {"out": out, "op": op, "args": args, "attrs": attrs}


@pytest.fixture
def minimize(jacfuzz, tmp_path):
    """Gives the smaller case, after checking that it shows the same finding."""

    def run(fault, inputs, program, further_modes=(), **fields):
        path = save(tmp_path / "case.json", {"inputs": inputs, "program": program, **fields})
        [before] = jacfuzz("replay", path, "--fault", fault, "--json", code=1).json
        jacfuzz("minimize", path, "-o", path, "--fault", fault, code=0)
        [after] = jacfuzz("replay", path, "--fault", fault, "--json", code=1).json
        assert (after["verdict"], after["modes"]) == (
            before["verdict"],
            [*before["modes"], *further_modes],
        )
        assert after["op"] and before["op"] in (after["op"], None)
        return json.loads(path.read_text())

    return run


def tensors(case):
    return [(tensor["shape"], tensor["data"]) for tensor in case["inputs"]]


def test_a_long_program_ends_as_one_op_on_one_element(minimize):
    inputs = [floats("x", 4, 3, dtype="f32"), floats("w", 3, 2, dtype="f32")]
    program = [
        step("a", "matmul", "x", "w"),
        step("b", "tanh", "a"),
        step("unused", "exp", "a"),
        step("c", "segment_max", "b", "ids", num_segments=5),
        step("y", "sum", "c", axis=1),
    ]
    inputs.append(listed("ids", "i32", [3, 0, 3, 1]))
    small = minimize("segment-max-empty", inputs, program, order=2, probe_seed=7, note="Large.")
    assert tensors(small) == [([1], [1]), ([1], [0])]
    assert [(i["name"], i["dtype"]) for i in small["inputs"]] == [("b", "f64"), ("ids", "i32")]
    assert [(s["op"], s["attrs"]) for s in small["program"]] == [
        ("segment_max", {"num_segments": 2})
    ]
    assert set(small) == {"format", "inputs", "program", "wrt"}


def test_a_zero_that_is_the_trigger_stays(minimize):
    small = minimize("prod-zero", [floats("x", 6, 7, zero_at=23)], [step("y", "prod", "x")])
    assert tensors(small) == [([], [0])]


def test_an_argument_whose_singular_point_hides_a_mode_is_held_constant(minimize):
    inputs = [listed("a", "f64", [0]), listed("b", "f64", [0])]
    assert minimize("pow-zero", inputs, [step("y", "pow", "a", "b")], ["forward"])["wrt"] == ["a"]


def test_a_tie_stays_only_if_it_is_the_trigger(minimize):
    inputs = [listed("a", "f64", [0.3, 7.25]), listed("b", "f64", [1.9, 7.25])]
    small = minimize("logaddexp-tie", inputs, [step("y", "logaddexp", "a", "b")])
    assert tensors(small) == [([], [1]), ([], [1])]
    program = [step("y", "cumulative_sum", "x", axis=-2)]
    small = minimize("cumulative-sum-direction", [floats("x", 2, 4, 3)], program)
    assert tensors(small) == [([2], [1, 2])]
    assert "attrs" not in small["program"][0]


def test_a_size_ends_just_past_the_block_boundary(minimize):
    small = minimize("atan-remainder", [floats("x", 5, 2, 2)], [step("y", "atan", "x")])
    assert tensors(small) == [([17], [1] * 17)]


def test_a_dtype_or_a_vmap_that_is_the_trigger_stays(minimize):
    x = floats("x", 2, 3, dtype="bf16")
    small = minimize("sinh-bf16", [x], [step("y", "sinh", "x")], vmap={"x": 1})
    assert (tensors(small), small["inputs"][0]["dtype"]) == ([([], [1])], "bf16")
    assert "vmap" not in small
    small = minimize("callback-vmap", [x], [step("y", "callback_sin", "x")], vmap={"x": 1})
    assert (tensors(small), small["inputs"][0]["dtype"]) == ([([1], [1])], "f64")
    assert small["vmap"] == {"x": 0}


def test_lists_in_attributes_shrink_together(minimize):
    program = [step("y", "roll", "x", shift=[2, 5], axis=[0, 1])]
    small = minimize("roll-direction", [floats("x", 2, 4)], program)
    assert tensors(small) == [([3], [1, 2, 3])]
    assert small["program"][0]["attrs"] in ({"shift": [1]}, {"shift": [2]})


def test_a_step_that_only_makes_a_constant_goes(minimize):
    inputs = [floats("x", 1), floats("none", 0), listed("i", "i32", [0]), floats("v", 1)]
    program = [step("a", "scatter_add", "x", "j", "none"), step("y", "scatter_add", "a", "i", "v")]
    inputs.append(listed("j", "i32", []))
    small = minimize("scatter-add-constant", inputs, program, wrt=["none", "v"])
    assert len(small["program"]) == 1


def test_minimize_needs_a_finding(jacfuzz, tmp_path):
    result = jacfuzz("minimize", save(tmp_path / "ok.json", one_op()), "-o", "small.json", code=2)
    assert "the verdict is ok" in result.stderr
    assert not (tmp_path / "small.json").exists()
