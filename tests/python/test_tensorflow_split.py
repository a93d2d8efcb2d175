"""assert_same_gradients on TensorFlow."""

import jacfuzz
import numpy as np
import pytest
import tensorflow as tf

X = tf.constant(np.random.default_rng(0).normal(size=(4, 3)), tf.float32)


def network(inner):
    model = tf.keras.Sequential([tf.keras.layers.Dense(4, "tanh"), inner, tf.keras.layers.Dense(2)])
    model(X)
    return model


def step(model, parts, divides=False):
    with tf.GradientTape() as tape:
        loss = sum(tf.reduce_sum(model(x, training=True) ** 2) for x in parts)
        loss /= len(parts) if divides else 1
    return tape.gradient(loss, model.trainable_variables)


def test_dropout_hides_no_fault_and_is_back_afterwards():
    model = network(tf.keras.layers.Dropout(0.5))
    before = model.get_weights()
    assert jacfuzz.assert_same_gradients(step, model, example=X, runs=12)
    with pytest.raises(AssertionError, match="Every gradient is half of the whole batch's"):
        jacfuzz.assert_same_gradients(lambda m, parts: step(m, parts, True), model, example=X)
    assert all(map(np.array_equal, model.get_weights(), before))
    assert not np.array_equal(model(X, training=True), model(X))


def test_batch_norm_is_named():
    model = network(tf.keras.layers.BatchNormalization(name="norm"))
    with pytest.raises(AssertionError, match=r"the layer norm \(BatchNormalization\) mixes"):
        jacfuzz.assert_same_gradients(step, model, example=X)
