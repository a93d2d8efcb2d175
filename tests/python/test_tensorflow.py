import json
from pathlib import Path

import jacfuzz
import numpy as np
import pytest
import tensorflow as tf


class Kit:
    sin, cos, abs, log, exp, sqrt = tf.sin, tf.cos, tf.abs, tf.math.log, tf.exp, tf.sqrt
    where, has_vmap, sin_module = tf.where, True, "tensorflow.math"

    def tensor(data, dtype="float64"):
        return tf.cast(tf.constant(np.array(data)), dtype)

    def custom(value, vjp):
        return tf.custom_gradient(lambda x: (value(x), lambda g: vjp(g, x)))

    def opaque(x):
        return tf.raw_ops.NextAfter(x1=tf.raw_ops.PreventGradient(input=x), x2=x)

    def noise(x):
        return tf.random.uniform(x.shape, dtype=x.dtype)

    def transformed(x):
        return not tf.executing_eagerly()


def test_a_keras_layer_is_checked_in_both_dtypes():
    layer = tf.keras.layers.Dense(2, activation="tanh")
    assert jacfuzz.check(layer, Kit.tensor([[0.3, -1.2, 0.8]], "float32")).verdict == "ok"
    result = jacfuzz.assert_gradients(layer, "x: float[2 3]", runs=20)
    assert result.verdicts["ok"] > 10
    assert layer.compute_dtype == "float32"


def test_sparse_gradients_and_a_result_that_is_returned_twice():
    def f(x):
        y = tf.gather(x, [1, 1, 0]) ** 2
        return y, y

    assert jacfuzz.check(f, Kit.tensor([0.3, -1.2])).verdict == "ok"


def test_the_detail_of_an_exception_in_a_graph_is_its_cause_and_not_the_stack():
    @tf.function
    def failing(g):
        tf.debugging.Assert(tf.reduce_any(tf.math.is_nan(g)), ["the true cause"])
        return g

    report = jacfuzz.check(Kit.custom(tf.sin, lambda g, x: failing(g)), Kit.tensor([0.5]))
    detail = report.to_dict()["detail"]
    assert "the true cause" in detail and "File" not in detail


@pytest.mark.parametrize("op", ["matmul", "solve"])
def test_a_mapped_matrix_is_a_batch_of_vectors(program, op):
    inputs = [
        {"name": name, "dtype": "f64", "shape": [2, 2], "data": [3, 1, 0.5, 2]} for name in "ab"
    ]
    step = {"out": "y", "op": op, "args": ["a", "b"]}
    case = {"inputs": inputs, "program": [step], "vmap": {"b": 0}}
    Path("case.json").write_text(json.dumps(case))
    _, [report] = program("replay", "case.json")
    assert report["verdict"] == "ok"


@pytest.mark.skipif(tf.__version__ != "2.9.1", reason="these are bugs of 2.9.1")
def test_the_known_bugs_replay(program, root):
    expected = {
        "softmax-mask": ("precision_loss", None),
        "segment-max-empty": ("nonfinite_gradient", ["forward"]),
        "truncated-normal-tail": ("nonfinite_gradient", ["forward"]),
        "callback-vmap": ("wrong_gradient", ["vmap"]),
    }
    _, reports = program("replay", *(root / "corpus/cases" / f"{name}.json" for name in expected))
    by_op = {report["case"]["program"][0]["op"]: report for report in reports}
    for name, (verdict, modes) in expected.items():
        case = json.loads((root / "corpus/cases" / f"{name}.json").read_text())
        report = by_op[case["program"][0]["op"]]
        assert report["verdict"] == verdict and modes in (None, report["modes"]), name


def test_a_widened_layer_keeps_what_was_assigned_to_it():
    class Scale(tf.keras.layers.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self.factor = 1.0

        def call(self, x):
            return self.factor * x

    layer = Scale()
    layer.factor = 3.0
    report = jacfuzz.check(layer, Kit.tensor([[0.5]], "float32"))
    assert (report.verdict, report.to_dict()["jacobians"]["numeric"]) == (
        "ok",
        [[pytest.approx(3)]],
    )
