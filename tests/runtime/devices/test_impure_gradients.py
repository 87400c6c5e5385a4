"""Recomputed functions and py_function keep their draws on other devices and on replicas."""

import pytest
from numpy.testing import assert_array_equal

import tapeflow as tf


def noisy(x):
    return tf.nn.dropout(x, 0.5)


each_block = pytest.mark.parametrize(
    "block",
    [tf.recompute_grad(noisy), tf.py_function(noisy, Tout=tf.float32)],
    ids=["recompute_grad", "py_function"],
)


def value_and_slope(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return y, tape.gradient(y, x)


@each_block
def test_on_a_device(pair, staged, block):
    def looped(x):
        def step(i, y):
            return i + 1, tf.ensure_shape(block(y), [40])

        return tf.while_loop(lambda i, _: i < 2, step, (0, x))[1]

    with tf.device(pair[0]):
        assert_array_equal(*staged(value_and_slope)(looped, tf.ones(40)))
        assert_array_equal(*value_and_slope(staged(block), tf.ones(40)))


@each_block
def test_on_replicas(strategy, staged, block):
    with strategy.scope():
        weight = tf.Variable(tf.ones(40))

    def step():
        return value_and_slope(lambda weight: block(weight + 0), weight)

    ys, slopes = map(strategy.experimental_local_results, staged(lambda: strategy.run(step))())
    assert_array_equal(ys, slopes)
