"""Sizes and axes that a graph computes give what they do eagerly."""

import numpy as np
import pytest

import tapeflow as tf

N = None

# Each takes its sizes from the integer n.
SIZED_BY_A_TENSOR = [
    "tf.ones([n, 2]), tf.fill([n], 1.5), tf.eye(n, n + 1, [n]), tf.range(1, n * 2, n)",
    "tf.linspace(x[0], x[1], n), tf.one_hot([0, 1], n), tf.sequence_mask([1, 2], n)",
    "x[n], x[-n:, :n], x[::n], x[n, ::-n], tf.strided_slice(x, [n], [5], [n])",
    "tf.slice(x, [n, 0], [n - 1, -1]), tf.split(x, [n, -1]), tf.split(x, tf.stack([n, 5 - n]))",
    "tf.tile(x, [n, 1]), tf.repeat(x, n, 1), tf.repeat(x[0], [n, 0, 1, n]), tf.roll(x, -n, 0)",
    "[tf.pad(x, [[n, 0], [1, n]], mode) for mode in ('CONSTANT', 'REFLECT', 'SYMMETRIC')]",
    "tf.pad(x, tf.fill([2, 2], n)), tf.reshape(x[:n], [-1, n]), tf.broadcast_to(x, [n, 5, 4])",
    "tf.math.top_k(x, n), tf.math.in_top_k([0, 1, 2, 3, 0], x, n), tf.linalg.band_part(x, n, -n)",
    "tf.math.unsorted_segment_mean(x, [0, 0, 0, 0, 0], n), tf.scatter_nd([[0]], [1.0], [n])",
    "tf.math.bincount([n, 1, n], minlength=n + 2), tf.math.bincount([n, 0], maxlength=n)",
    "tf.math.segment_max(x, [0, 0, n, n, n]), tf.linalg.diag(x[0], num_rows=4 + n)",
    "tf.nn.conv1d_transpose(x[None], tf.ones([1, n, 4]), [1, 5, n], 1)",
    "tf.random.stateless_normal([n, 2], [n, 7]), tf.random.stateless_categorical(x, n, [1, n])",
    "tf.random.stateless_uniform([4], [n, n], -n, n, tf.int32), tf.random.split([n, 0], n)",
    "tf.nn.dropout(x, tf.cast(n - n, tf.float32), [n // n, None])",
    "tf.shape_n([x, x[:n]]), tf.broadcast_dynamic_shape(tf.shape(x[:n, :1]), [7, 1, n])",
]
# Each takes its axes from n, for y of rank 4.
AXIS_FROM_A_TENSOR = [
    "tf.reduce_sum(y, n), tf.reduce_max(tf.round(y), [0, n], True), tf.reduce_prod(y, tf.range(n))",
    "tf.reduce_mean(y, tf.range(n, tf.rank(y))), tf.math.reduce_std(y, -n), tf.reduce_min(y, n)",
    "tf.argmax(y, n), tf.cumsum(y, -n, True), tf.math.cumprod(y, n), tf.nn.log_softmax(y, n)",
    "tf.sort(y, n), tf.argsort(y, -n, 'DESCENDING'), tf.gather(y, [[1, 0]], axis=n)",
    "tf.expand_dims(y, -n), tf.concat([y, y * y], n), tf.transpose(y)",
    "tf.transpose(y, tf.roll(tf.range(4), n, 0)), tf.transpose(y[:0], [n % 2, 1 - n % 2, -1, 2])",
]


def traced(expression):
    function = tf.function(lambda x, n: eval(expression, {"tf": tf, "x": x, "n": n}))
    return function.get_concrete_function(tf.TensorSpec([N, 4]), tf.TensorSpec([], tf.int32))


def check_against_eager(expression, name, shape, stated_shape):
    x = tf.constant(np.sin(np.arange(np.prod(shape))).reshape(shape), tf.float32)

    def function(x, n):
        with tf.GradientTape() as tape:
            tape.watch(x)
            results = tf.nest.flatten(eval(expression, {"tf": tf, name: x, "n": n}))
            targets = [tf.sin(each) for each in results if each.dtype.is_floating]
        return [*results, tf.convert_to_tensor(tape.gradient(targets, x, None, "zero"))]

    graph = tf.function(function, [tf.TensorSpec(stated_shape), tf.TensorSpec([], tf.int32)])
    for n in (1, 2, 3):
        for got, want in zip(graph(x, n), function(x, tf.constant(n)), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("expression", SIZED_BY_A_TENSOR)
def test_sizes_may_be_tensors(expression):
    check_against_eager(expression, "x", [5, 4], [N, N])


@pytest.mark.parametrize("stated_shape", [[2, 3, 4, 2], None], ids=str)
@pytest.mark.parametrize("expression", AXIS_FROM_A_TENSOR)
def test_axes_may_be_tensors(expression, stated_shape):
    check_against_eager(expression, "y", [2, 3, 4, 2], stated_shape)


@pytest.mark.parametrize(
    ("expression", "complaint"),
    [
        ("tf.reduce_sum(x, n + 1)", "out of range"),
        ("tf.reduce_sum(x, [n, 1])", "twice"),
        ("tf.transpose(x, [n, n])", "no permutation"),
        ("tf.concat([tf.ones([2, 3, 1]), tf.ones([3, 2, 1])], n + 1)", "differ outside"),
    ],
)
def test_a_wrong_axis_fails_when_the_graph_runs(expression, complaint):
    function = traced(expression)
    with pytest.raises(tf.errors.InvalidArgumentError, match=complaint):
        function(tf.ones([4, 4]), tf.constant(1))


def test_other_axes_must_be_known():
    with pytest.raises(TypeError, match="must be known while tracing"):
        traced("tf.split(x, 2, n)")


def test_a_check_that_waits_for_the_run_shows_the_sizes():
    take = tf.function(lambda n: tf.slice([1, 2, 3], [1], [n]))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"size \[7\] at \[1\]"):
        take(tf.constant(7))


@pytest.mark.parametrize("rows", [0, 2, 6])
@pytest.mark.parametrize("shape", [[N, 3], "static"])
def test_jacobians_of_any_size(shape, rows):
    x = tf.random.stateless_normal([rows, 3], [1, 2])
    unused = tf.Variable(1.0)

    def function(x):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape(persistent=True) as tape:
                tape.watch(x)
                y = tf.sin(x) * tf.reduce_sum(x, 1, keepdims=True)
            whole, nothing = tape.jacobian(y, [x, unused])
            each = tape.batch_jacobian(y, x)
        assert nothing is None or not rows
        return whole, each, outer.gradient([whole, each], x, None, "zero")

    graph = tf.function(function, [tf.TensorSpec(x.shape if shape == "static" else shape)])
    for got, want in zip(graph(x), function(x), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)
