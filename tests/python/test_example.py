"""An example call in place of a signature."""

import jacfuzz
import numpy as np
import pytest


def numbers(kit, *shape):
    return kit.tensor(np.random.default_rng(1).normal(size=shape).tolist(), "float32")


def test_a_fault_that_the_example_does_not_show_is_found_with_the_signature(kit):
    f = kit.custom(kit.sin, lambda g, x: kit.where(x == 0, 0 * g, g * kit.cos(x)))
    assert jacfuzz.check(f, numbers(kit, 2, 3)).verdict == "ok"
    with pytest.raises(AssertionError, match=r'inferred as "\w+: float\[n m\]"'):
        jacfuzz.assert_gradients(f, example=(numbers(kit, 2, 3),))


def test_nested_and_keyword_arguments_and_those_that_are_no_tensors(kit, capsys):
    wrong = kit.custom(kit.sin, lambda g, x: g)

    def f(batch, name, *, gain):
        assert name == "plain"
        return batch["x"][0] * batch["x"][1] * wrong(gain)

    given = {
        "example": ({"x": [numbers(kit, 3), 2]}, "plain"),
        "kwargs": {"gain": numbers(kit, 3)},
    }
    result = jacfuzz.fuzz(f, runs=5, fail_fast=True, **given)
    assert result.signature == "batch_x_0: float[n], gain: float[n]"
    [report] = result.errors
    assert "/ d gain[0]" in report.summary
    assert jacfuzz.replay(f, report, **given).verdict == "wrong_gradient"
    with pytest.raises(AssertionError):
        exec(report.script, {"f": f})
    assert "wrong_gradient" in capsys.readouterr().out
    corrected = jacfuzz.fuzz(f, "a: float[n], b: float[n] fixed", runs=20, **given)
    assert not corrected.errors and "input b" in corrected.checked["left_out"]
    with pytest.raises(ValueError, match="signature has 1 tensor, and the example has 2"):
        jacfuzz.fuzz(f, "a: float[n]", **given)


def test_a_dict_holds_keyword_arguments(kit):
    result = jacfuzz.fuzz(lambda x, by: x * by, example={"by": 2, "x": numbers(kit, 3)}, runs=20)
    assert result.signature == "x: float[n]"


def test_an_example_that_does_not_work_is_refused_with_the_cause(kit):
    with pytest.raises(ValueError, match="fails on the example: KeyError: 'missing'"):
        jacfuzz.fuzz(lambda x: {}["missing"], example=(numbers(kit, 3),))
    with pytest.raises(TypeError, match="say what <lambda> takes"):
        jacfuzz.fuzz(lambda x: x)


def test_a_tensor_that_is_held_is_named(kit):
    mask = kit.tensor([0.0, -np.inf, 0.0], "float32")
    result = jacfuzz.fuzz(
        lambda x, mask: kit.exp(x + mask), example=(numbers(kit, 3), mask), runs=20
    )
    assert result.signature.startswith("x: f") and result.signature.endswith("[3]")
    assert "infinite" in result.checked["left_out"]["input mask"]


def test_a_function_of_symmetric_matrices_is_judged_along_them(kit):
    skew = kit.tensor([[0.0, 1.0], [-1.0, 0.0]], "float32")
    rule = kit.custom(kit.sin, lambda g, a: g * kit.cos(a) + skew * (g[0, 0] + g[1, 1]))
    result = jacfuzz.assert_gradients(
        lambda a: rule(a + 0 * skew), example=(kit.tensor([[1, 2], [2, -3]], "float32"),), runs=10
    )
    assert result.signature.endswith("symmetric")
