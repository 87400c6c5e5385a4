import copy
import json
from pathlib import Path

import numpy as np
import pytest
from training_programs import SETTINGS, train

import tapeflow as tf

# What `train` gives with TensorFlow 2.22 and Keras 3. test_with_peers.py checks that it still does.
RECORDED = json.loads((Path(__file__).parent / "samples" / "keras_weights.json").read_text())


@pytest.mark.parametrize(("run", "expected"), list(zip(SETTINGS, RECORDED, strict=True)), ids=str)
def test_updates_are_those_of_keras(run, expected):
    np.testing.assert_allclose(train(tf, *run), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("shape", [[2], [None], None], ids=str)
@pytest.mark.parametrize(("run", "expected"), list(zip(SETTINGS, RECORDED, strict=True)), ids=str)
def test_traced_updates_are_those_of_keras(run, expected, shape):
    traced = tf.function(input_signature=[tf.TensorSpec(shape, tf.int32)])
    np.testing.assert_allclose(train(tf, *run, traced), expected, rtol=1e-4, atol=1e-5)


def test_a_traced_loop_follows_a_schedule_and_a_rate_that_is_set():
    v = tf.Variable(0.0)
    scheduled = tf.optimizers.SGD(lambda step: 1.0 if step < 2 else 10.0)
    settable = tf.optimizers.SGD(100)

    @tf.function
    def step():
        for _ in tf.range(3):
            scheduled.apply_gradients([(1.0, v)])
        settable.apply_gradients([(1.0, v)])
        settable.learning_rate = settable.learning_rate * 10

    assert [step() or float(v) for _ in range(2)] == [-112, -1142]


@pytest.mark.parametrize(("name", "settings"), SETTINGS, ids=str)
def test_build_makes_all_the_state_that_updates_need(name, settings):
    v, built, unbuilt = (
        tf.Variable([1.0]),
        *(getattr(tf.optimizers, name)(**settings) for _ in "ab"),
    )
    built.build([v])
    for _ in range(2):
        unbuilt.apply([[1.0]], [v])
    assert sorted(x.name for x in built.variables) == sorted(x.name for x in unbuilt.variables)


def test_the_rate_can_be_set_or_scheduled():
    v, optimizer = tf.Variable(0.0), tf.optimizers.SGD(lambda step: 1 / (1 + int(step)))
    for _ in range(2):
        optimizer.apply_gradients([(1.0, v)])
    optimizer.learning_rate = 2
    optimizer.apply_gradients([(1.0, v)])
    assert (float(v), int(optimizer.iterations)) == (-3.5, 3)


def test_decay_spares_excluded_variables_and_constraints_apply():
    bias, kept = tf.Variable(1.0, name="bias"), tf.Variable(1.0)
    bounded = tf.Variable(1.0, constraint=lambda value: tf.maximum(value, 0.75))
    optimizer = tf.optimizers.SGD(1.0, weight_decay=0.5)
    optimizer.exclude_from_weight_decay([kept], ["^bias"])
    optimizer.apply([0.0] * 3, [bias, kept, bounded])
    assert [float(each) for each in (bias, kept, bounded)] == [1, 1, 0.75]


def test_a_gradient_that_does_not_fit_changes_nothing():
    first, second, optimizer = tf.Variable([1.0]), tf.Variable([1.0]), tf.optimizers.Adam()
    with pytest.raises(ValueError, match="does not fit"):
        optimizer.apply_gradients([([1.0], first), ([1.0, 2.0], second)])
    with pytest.raises(ValueError, match="no variable has a gradient"):
        optimizer.apply_gradients([(None, first)])
    assert (first.numpy(), int(optimizer.iterations)) == (1, 0)


def test_a_copy_goes_on_like_the_original():
    pair = tf.Variable([1.0]), tf.optimizers.Adam(0.1)
    pair[1].apply_gradients([([3.0], pair[0])])
    pairs = [pair, copy.deepcopy(pair)]
    for variable, optimizer in pairs:
        optimizer.apply_gradients([([-1.0], variable)])
    assert pairs[0][0] == pairs[1][0]
