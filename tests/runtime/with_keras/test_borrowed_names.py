"""`tf.losses` and its kin are Keras's, and Keras takes tapeflow's optimizers."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras_kit import assert_same_weights, classifier, losses

import tapeflow
from tapeflow._src.missing import tensorflow_names

SETTINGS = [
    ("SGD", {"learning_rate": 0.1, "momentum": 0.5, "clipnorm": 0.1, "use_ema": True}),
    ("Adam", {"learning_rate": 0.1, "amsgrad": True, "gradient_accumulation_steps": 2}),
    ("AdamW", {"learning_rate": tf.optimizers.schedules.ExponentialDecay(0.1, 2, 0.5)}),
]


@pytest.mark.parametrize("root", [tf, tapeflow])
def test_the_names_are_those_of_keras(root):
    assert root.initializers.RandomNormal is keras.initializers.RandomNormal
    assert root.losses.Huber is keras.losses.Huber
    assert root.metrics.Mean is keras.metrics.Mean
    for name in set(tensorflow_names()["tf.optimizers"]) - set(dir(tapeflow.optimizers)):
        assert getattr(root.optimizers, name) is getattr(tf.keras.optimizers, name)


@pytest.mark.parametrize(("name", "settings"), SETTINGS)
def test_compile_takes_our_optimizer_with_its_settings(name, settings):
    optimizer = getattr(tapeflow.optimizers, name)(**settings)
    ours, theirs = classifier(optimizer), classifier(getattr(keras.optimizers, name)(**settings))
    assert losses(ours) == losses(theirs)
    assert_same_weights(ours, theirs, 0)
    assert ours.optimizer is optimizer


def test_a_rate_that_the_program_holds_still_counts():
    rate = tf.Variable(0.1)
    model = classifier(tf.optimizers.SGD(rate))
    rate.assign(0.0)
    losses(model)
    assert_same_weights(model, classifier(), 0)


def test_a_loss_scaler_takes_our_optimizer():
    scaler = tf.optimizers.LossScaleOptimizer(tf.optimizers.SGD(0.25))
    assert scaler.inner_optimizer.learning_rate == 0.25


def test_compile_refuses_to_drop_an_optimizers_state():
    optimizer = tf.optimizers.Adam()
    optimizer.apply_gradients([(1.0, tf.Variable(1.0))])
    with pytest.raises(ValueError, match=r"use tf\.keras\.optimizers\.Adam"):
        classifier(optimizer)


@pytest.mark.parametrize("wrap", [lambda step: step, tf.function])
def test_an_optimizer_of_keras_updates_plain_variables(wrap):
    weight, optimizer = tf.Variable([1.0, -1.0]), tf.optimizers.Adagrad(1.0, 0.0)
    wrap(lambda: optimizer.apply_gradients([(tf.constant([2.0, -3.0]), weight)]))()
    np.testing.assert_allclose(weight, [0, 0], atol=1e-6)


@pytest.mark.parametrize("name", ["RMSprop", "Adagrad", "Adadelta", "Adafactor"])
def test_an_optimizer_that_divides_trains_an_embedding(name):
    model = keras.Sequential([keras.layers.Embedding(5, 2), keras.layers.Flatten()])
    model.compile(getattr(tf.optimizers, name)(0.01), "mse")
    first, *_, last = losses(model, np.ones((4, 1), "int32"), np.ones((4, 2)))
    assert last < first
