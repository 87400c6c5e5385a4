import inspect

import numpy as np
import pytest
from optimizer.kit import assert_same_bits, checked_ops, floats, only, ops, optimized, traced

import tapeflow as tf

X, W, B = floats(600, 30, specials=False), floats(30, 30, specials=False), floats(30)


def test_a_chain_is_one_node_at_any_shape():
    def function(x, y):
        return tf.tanh(x * y + 0.5) * x + 2

    for spec in (tf.TensorSpec([600, 30]), tf.TensorSpec([None, 30])):
        assert checked_ops(lambda x: function(x, B), X, specs=[spec]) == ["fused_elementwise"]
    assert checked_ops(function, X, B, specs=[tf.TensorSpec(None)] * 2).count("tanh") == 0


def test_a_short_chain_of_small_tensors_is_faster_as_it_is():
    assert checked_ops(lambda b: tf.exp(b) + 1, B) == ["exp", "add"]


def test_work_on_a_smaller_operand_is_not_repeated():
    assert checked_ops(lambda x, b: (x + 1) * tf.exp(b), X, B) == ["exp", "fused_elementwise"]


def test_a_chain_does_not_reach_around_another_node():
    def function(x):
        a = tf.exp(x) + 1
        return a * tf.nn.softmax(a) + a

    assert checked_ops(function, X) == ["fused_elementwise", "softmax", "fused_elementwise"]


def test_a_long_chain_is_cut_into_programs():
    def function(x):
        for i in range(200):
            x = tf.tanh(x) + i
        return x

    left = checked_ops(function, X)
    assert set(left) == {"fused_elementwise"}
    assert len(left) <= 11


@pytest.mark.parametrize("sizes", [[None], [3]])
def test_an_error_in_a_chain_names_the_line_that_has_it(sizes):
    def function(x, y):
        y = tf.exp(y) * 2
        z = x + y
        return tf.tanh(z) * 2

    concrete = traced(function, tf.TensorSpec([None]), tf.TensorSpec(sizes))
    line = inspect.getsourcelines(function)[1] + 2
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"line {line}\\b"):
        concrete(floats(2), floats(3))


def test_an_update_is_one_pass_and_leaves_earlier_reads_alone():
    v = tf.Variable(X)

    def step(g):
        before = v.read_value()
        v.assign_sub(0.1 * g + 0.01 * v)
        return before

    assert ops(optimized(step, X)) == ["read_variable", "update_variable"]
    assert_same_bits(traced(step, X)(X + 1), X)
    assert_same_bits(v, X - (0.1 * (X + 1) + 0.01 * X))


def test_a_change_that_is_also_returned_is_still_computed():
    v = tf.Variable(X)

    def step(g):
        scaled = 0.1 * g
        v.assign_add(scaled + 1)
        return scaled

    assert_same_bits(traced(step, X)(X), 0.1 * X)
    assert_same_bits(v, X + (0.1 * X + 1))


@pytest.mark.parametrize(
    ("function", "left"),
    [
        (lambda x: x @ W + B, ["fused_matmul"]),
        (lambda x: tf.nn.relu(B + x @ W), ["fused_matmul"]),
        (lambda x: tf.nn.relu(tf.nn.bias_add(x @ W, B)), ["fused_matmul"]),
        (lambda x: x + x @ W, ["fused_matmul"]),
        (lambda x: tf.tanh(x @ W + x @ -W + B), ["matmul", "fused_matmul", "tanh"]),
        (lambda x: tf.nn.relu(x @ W + B) + B, ["fused_matmul"]),
        (lambda x: tf.nn.relu6((x @ W + B) * B + 2) + x, ["fused_matmul"]),
        (lambda x: tf.minimum(1.0, tf.maximum(x @ W * 0.5, -0.0)), ["fused_matmul"]),
        (lambda x: (x @ W - B) * B, ["negative", "fused_matmul"]),
        (lambda x: B - x @ W, ["matmul", "subtract"]),
        (lambda x: tf.maximum(0.0, x @ W), ["matmul", "maximum"]),
        (lambda x: tf.maximum(x @ W, np.nan), ["matmul", "maximum"]),
        (lambda x: tf.maximum(x @ W, B), ["matmul", "maximum"]),
        (
            lambda x: tf.reshape(x @ W, [-1, 5, 6]) * 2 + tf.reshape(B, [5, 6]),
            ["reshape", "fused_matmul", "reshape"],
        ),
        (lambda x: tf.reshape(x @ W, [-1, 5, 6]) + B[:6], ["matmul", "reshape", "add"]),
        (lambda x: [y := x @ W, y + B], ["matmul", "add"]),
        (lambda x: [y := x @ W + B, tf.nn.relu(y)], ["fused_matmul", "relu"]),
        (lambda x: x @ W + floats(2, 1, 1), ["matmul", "add"]),
    ],
)
def test_matmul_takes_the_sums_scalings_and_limits_that_follow(function, left):
    assert checked_ops(function, X) == left


def test_a_value_times_its_sigmoid_is_one_step():
    x = floats(7, 33)
    assert checked_ops(lambda x: tf.sigmoid(x) * x, x) == ["fused_swish"]
    assert checked_ops(lambda x: [y := tf.sigmoid(x), x * y], x) == ["sigmoid", "multiply"]


def test_a_layer_of_unknown_batch_size_is_fused():
    specs = [tf.TensorSpec([None, 30])]
    assert checked_ops(lambda x: tf.nn.relu(x @ W + B), X, specs=specs) == ["fused_matmul"]


def test_a_gradient_of_unknown_batch_size_is_as_lean_as_one_of_a_known_size():
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            h = tf.nn.relu(x @ W + B)
            h = (h - tf.reduce_max(tf.stop_gradient(h), 1, keepdims=True)) @ W * h + x
        return tape.gradient(h, x, x), tf.shape(x @ W, tf.int64)

    known = checked_ops(gradient, X)
    unknown = checked_ops(gradient, X, specs=[tf.TensorSpec([None, 30])])
    assert sorted(unknown) == sorted([*known, "shape"])
    assert known[0] == "fused_matmul"


def test_convolution_takes_a_bias_and_relu():
    def layer(images):
        return tf.nn.relu(tf.nn.conv2d(images, floats(3, 3, 2, 30, specials=False), 1, "SAME") + B)

    assert checked_ops(layer, floats(2, 6, 6, 2, specials=False)) == ["fused_convolve"]


@pytest.mark.parametrize(
    ("paddings", "value", "padding", "is_absorbed"),
    [
        ([[0, 0], [0, 1], [2, 3], [0, 0]], 0.0, "VALID", True),
        ([[0, 0], [1, 1], [1, 0], [0, 0]], 0.0, [[0, 0], [1, 2], [0, 1], [0, 0]], True),
        ([[0, 0], [1, 1], [1, 1], [0, 0]], 0.0, "SAME", False),
        ([[0, 0], [1, 1], [1, 1], [0, 0]], 1.0, "VALID", False),
        ([[1, 0], [1, 1], [1, 1], [0, 0]], 0.0, "VALID", False),
        ([[0, 0], [1, 1], [1, 1], [0, 2]], 0.0, "VALID", False),
    ],
)
def test_convolution_takes_the_zeros_around_its_images(paddings, value, padding, is_absorbed):
    def layer(images):
        padded = tf.pad(images, paddings, constant_values=value)
        return tf.nn.conv2d(padded, floats(3, 3, 2, 4, specials=False), 2, padding)

    assert (checked_ops(layer, floats(2, 6, 7, 2)) == ["convolve"]) == is_absorbed


def test_fusion_reaches_into_loops():
    def function(x):
        return tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, tf.tanh(h) * x + 1), (0, x))

    assert "fused_elementwise" in ops(only(optimized(function, X), "while").graphs[1])
    checked_ops(function, X)


@pytest.mark.parametrize(("size", "channels"), [(1, 70), (3, 8), (3, 32), (1, 600)])
def test_a_convolution_may_write_over_a_residual_that_nothing_else_reads(size, channels):
    filters = floats(size, size, channels, channels, specials=False)

    def block(images):
        residual, kept = tf.square(images), abs(images)
        inner = tf.nn.conv2d(images, filters, 1, "SAME") + residual
        return tf.nn.conv2d(inner, filters, 1, "SAME") + kept, kept

    images = floats(1, 8, 8, channels, specials=False)
    assert checked_ops(block, images).count("fused_convolve") == 2
