"""The weights of Keras layers and of tf.Module, and tf.function."""

import jacfuzz
import pytest
import tensorflow as tf

X = tf.constant([[0.3, -1.2, 0.8], [0.5, 2.0, -0.7]])


def scaled(x, factor):
    return tf.stop_gradient(x) + factor * (x - tf.stop_gradient(x))


class Gain(tf.keras.layers.Layer):
    def __init__(self, factor, **options):
        super().__init__(**options)
        self.factor = factor

    def build(self, shape):
        self.gain = self.add_weight(name="gain", shape=(shape[-1],), initializer="ones")

    def call(self, x):
        return x * scaled(tf.convert_to_tensor(self.gain), self.factor)

    def get_config(self):
        return {**super().get_config(), "factor": self.factor}


def test_a_report_names_the_weight_and_the_layer():
    model = tf.keras.Sequential([tf.keras.layers.Dense(3), Gain(2.0, name="last")])
    report = jacfuzz.check(model, X)
    assert "last.gain[" in report.summary and report.submodule == "last"


@pytest.mark.parametrize("given", [{"signature": "x: float[2 3]"}, {"example": (X,)}])
def test_a_layer_that_is_not_built_yet(given):
    jacfuzz.assert_gradients(Gain(1.0), runs=12, **given)
    assert jacfuzz.fuzz(Gain(2.0), runs=3, fail_fast=True, **given).errors


def test_the_variables_are_left_as_they_were():
    class Model(tf.Module):
        def __init__(self):
            self.gain, self.calls = tf.Variable([1.0, 2.0, 3.0]), tf.Variable(0, trainable=False)

        @tf.function
        def __call__(self, x):
            self.calls.assign_add(1)
            return tf.sin(x * self.gain)

    model = Model()
    jacfuzz.assert_gradients(model, "x: f32[2 3] in -1..1", runs=12)
    assert (model.gain.numpy().tolist(), model.calls.numpy()) == ([1, 2, 3], 0)


def test_a_traced_function_is_held_against_its_eager_self():
    f = tf.function(lambda x: tf.sin(x) + float(not tf.executing_eagerly()), autograph=False)
    assert jacfuzz.check(f, X).verdict == "wrong_value"
    assert not tf.config.functions_run_eagerly()


@pytest.mark.parametrize("factor, verdict", [(1, "ok"), (2, "wrong_gradient")])
def test_xla_may_choose_the_sign_of_a_vector(factor, verdict):
    f = tf.function(lambda x: tf.linalg.svd(scaled(x, factor)), jit_compile=True, autograph=False)
    assert jacfuzz.check(f, X, modes="reverse").verdict == verdict


def test_xla_has_no_choice_of_singular_values():
    def shifted(x):
        return tf.linalg.svd(x, compute_uv=False) + float(not tf.executing_eagerly())

    f = tf.function(shifted, jit_compile=True, autograph=False)
    assert jacfuzz.check(f, X, modes="reverse").verdict == "wrong_value"


def test_a_function_that_needs_a_graph_is_still_checked():
    f = tf.function(lambda x: tf.gradients(tf.sin(x), x)[0], autograph=False)
    assert jacfuzz.check(f, X, modes="reverse").verdict == "ok"


def test_a_variable_behind_a_lambda_is_a_weight():
    w, x = tf.Variable([0.5, 2.0]), tf.constant([0.3, -1.2])
    assert jacfuzz.check(lambda x: x * w, x)
    assert jacfuzz.check(lambda x: x * (2 * w - tf.stop_gradient(w)), x).verdict == "wrong_gradient"
    assert w.numpy().tolist() == [0.5, 2.0]


def test_every_call_of_a_dropout_layer_starts_from_the_same_seed():
    layer = tf.keras.layers.Dropout(0.5, seed=1)
    x = tf.constant([[0.3, -1.2, 0.8, 0.1, 0.6, -0.4]])
    assert jacfuzz.check(layer, x, kwargs={"training": True})


def test_a_costly_layer_gets_fewer_cases():
    model = tf.keras.Sequential([tf.keras.layers.Dense(3, "tanh") for _ in range(12)])
    assert jacfuzz.assert_gradients(model, "x: float[2 3]", modes="reverse").runs < 150
