"""What tracing knows of shapes, and which mistakes it sees. `-m peer` asks TensorFlow the same."""

import numpy as np
import pytest

import tapeflow

N = None

# For x of shape [None, 4], images of [None, 8, None, 3], any rank in `a`, and an unknown integer n.
SHAPES = {
    "x + tf.ones([5, 1])": [5, 4],
    "x[:, :1] * x[:1]": [N, 4],
    "tf.where(x > 0, x, tf.ones([3, 1, 1]))": [3, N, 4],
    "tf.matmul(x, x, transpose_a=True)": [4, 4],
    "tf.reshape(x, [-1])": [N],
    "tf.reshape(tf.ones([6, 2]), [n, 3])": [4, 3],
    "tf.reshape(a, [2, -1, 3])": [2, N, 3],
    "tf.reshape(a, tf.shape(x))": [N, 4],
    "tf.reshape(a, tf.concat([tf.shape(x)[:1], [2, 2]], 0))": [N, 2, 2],
    "tf.reshape(a, tf.stack([n, tf.shape(x)[1] * 2]))": [N, 8],
    "tf.zeros([n, 3])": [N, 3],
    "tf.zeros(tf.shape(images)[1:])": [8, N, 3],
    "tf.fill([tf.shape(x)[1], n], 1.0)": [4, N],
    "tf.zeros_like(x)": [N, 4],
    "tf.zeros_like(a)": None,
    "tf.shape(x)": [2],
    "tf.shape(a)": [N],
    "tf.size(a)": [],
    "tf.range(n)": [N],
    "tf.range(tf.shape(x)[1])": [4],
    "tf.eye(n, 3)": [N, 3],
    "tf.linspace(0.0, 1.0, n)": [N],
    "tf.one_hot(tf.range(n), 7)": [N, 7],
    "tf.sequence_mask([1, 2], n)": [2, N],
    "tf.expand_dims(x, 1)": [N, 1, 4],
    "tf.squeeze(x, 0)": [4],
    "tf.squeeze(x)": None,
    "tf.transpose(a, [1, 0])": [N, N],
    "tf.broadcast_to(x, [2, n, 4])": [2, N, 4],
    "tf.concat([x, tf.ones([3, 4]), a], 0)": [N, 4],
    "tf.concat([x, tf.ones([3, 1])], 1)": [3, 5],
    "tf.stack([x, tf.ones([3, 4])], 1)": [3, 2, 4],
    "tf.unstack(x, num=2)[1]": [4],
    "tf.split(x, 2, 1)[0]": [N, 2],
    "tf.split(x, [1, -1])[0]": [1, 4],
    "tf.tile(x, [n, 2])": [N, 8],
    "tf.repeat(x, 3, axis=1)": [N, 12],
    "tf.pad(x, [[n, 0], [1, 2]])": [N, N],
    "tf.pad(x, [[1, 0], [1, 2]], 'REFLECT')": [N, 7],
    "tf.roll(x, n, 1)": [N, 4],
    "x[n]": [4],
    "x[:n, ::-2]": [N, 2],
    "images[..., n, None]": [N, 8, N, 1],
    "tf.slice(x, [n, 1], [2, -1])": [2, 3],
    "tf.gather(x, [[0, 1, 0]])": [1, 3, 4],
    "tf.gather_nd(images, [[0, 1]])": [1, N, 3],
    "tf.boolean_mask(x, x[:, 0] > 0)": [N, 4],
    "tf.where(x > 0)": [N, 2],
    "tf.unique(x[0]).idx": [4],
    "tf.scatter_nd([[0]], [1.0], [n])": [N],
    "tf.reduce_sum(a)": [],
    "tf.reduce_mean(images, tf.range(1, tf.rank(images)), keepdims=True)": [N, 1, 1, 1],
    "tf.argmax(x, 1)": [N],
    "tf.sort(x, 0)": [N, 4],
    "tf.math.top_k(x, 2).values": [N, 2],
    "tf.math.top_k(x, n).indices": [N, N],
    "tf.math.unsorted_segment_sum(x, tf.range(n), 3)": [3, 4],
    "tf.einsum('bi,bj->bij', x, x)": [N, 4, 4],
    "tf.tensordot(images, tf.ones([3, 5]), 1)": [N, 8, N, 5],
    "tf.linalg.diag(x)": [N, 4, 4],
    "tf.linalg.inv(tf.ones([n, 2, 2]))": [N, 2, 2],
    "tf.linalg.svd(x)[1]": [N, N],
    "tf.nn.conv2d(images, tf.ones([3, 3, 3, 5]), 2, 'VALID')": [N, 3, N, 5],
    "tf.nn.conv2d(a, tf.ones([3, 3, 3, 5]), 1, 'SAME')": [N, N, N, 5],
    "tf.nn.max_pool2d(images, 2, 3, 'SAME')": [N, 3, N, 3],
    "tf.nn.dropout(x, 0.5)": [N, 4],
    "tf.random.normal([n, 2])": [N, 2],
    "tf.random.categorical(x, 3)": [N, 3],
    "tf.ensure_shape(a, [N, 2]) + x[:, :1]": [N, 2],
}
MISTAKES = {
    "x + tf.ones([3])": ValueError,
    "x @ tf.ones([3, 2])": ValueError,
    "x[:, 4]": ValueError,
    "x[0, 0, 0]": ValueError,
    "tf.reshape(tf.ones([7]), [n, 2, -1, -1])": ValueError,
    "tf.concat([x, images], 0)": ValueError,
    "tf.concat([x, x[:, :2]], 0)": ValueError,
    "tf.stack([x, x[:, :2]])": ValueError,
    "tf.split(x, 3, 1)": ValueError,
    "tf.unstack(x)": ValueError,
    "tf.squeeze(x, 1)": ValueError,
    "tf.transpose(x, [0, 2, 1])": ValueError,
    "tf.reduce_sum(x, 2)": ValueError,
    "tf.add_n([x, x[:, :1]])": ValueError,
    "tf.math.top_k(x, 5)": ValueError,
    "tf.linalg.inv(tf.ones([n, 2, 3]))": ValueError,
    "tf.nn.bias_add(x, tf.ones([3]))": ValueError,
    "tf.nn.conv2d(images, tf.ones([1, 1, 2, 1]), 1, 'SAME')": ValueError,
    "tf.ensure_shape(x, [N, 5])": ValueError,
    "x + n": TypeError,
    "tf.matmul(x, tf.ones([4, 1], tf.float64))": TypeError,
    "tf.sqrt(n)": TypeError,
    "tf.gather(x, x)": TypeError,
    "tf.logical_not(x)": TypeError,
    "x[x[0, 0]]": TypeError,
}


@pytest.fixture(params=["tapeflow", pytest.param("tensorflow", marks=pytest.mark.peer)])
def tf(request):
    return pytest.importorskip(request.param)


def trace(tf, expression):
    def function(x, images, a, n):
        return eval(expression, {"tf": tf, "N": N, "x": x, "images": images, "a": a, "n": n})

    specs = [*map(tf.TensorSpec, ([N, 4], [N, 8, N, 3], None)), tf.TensorSpec([], tf.int32)]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


@pytest.mark.parametrize("expression", SHAPES)
def test_shape_is_at_least_as_precise_as_in_tensorflow(tf, expression):
    shape, least = trace(tf, expression).structured_outputs.shape, SHAPES[expression]
    assert shape == shape.merge_with(least) if tf is tapeflow else shape == tf.TensorShape(least)


@pytest.mark.parametrize("expression", MISTAKES)
def test_mistake_is_seen_while_tracing(tf, expression):
    with pytest.raises(MISTAKES[expression]):
        trace(tf, expression)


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
]


@pytest.mark.parametrize("expression", SIZED_BY_A_TENSOR)
def test_sizes_may_be_tensors(expression):
    tf, x = tapeflow, tapeflow.constant(np.sin(np.arange(20.0)).reshape(5, 4), "float32")

    def function(x, n):
        with tf.GradientTape() as tape:
            tape.watch(x)
            results = tf.nest.flatten(eval(expression, {"tf": tf, "x": x, "n": n}))
        return [*results, tf.convert_to_tensor(tape.gradient(results, x, None, "zero"))]

    traced = tf.function(function, [tf.TensorSpec([N, N]), tf.TensorSpec([], tf.int32)])
    for n in (1, 2, 3):
        for got, want in zip(traced(x, n), function(x, tf.constant(n)), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-7, strict=True)


def test_an_axis_must_be_known():
    with pytest.raises(TypeError, match="must be known while tracing"):
        trace(tapeflow, "tf.reduce_sum(x, n)")


def test_a_check_that_waits_for_the_run_shows_the_sizes():
    take = tapeflow.function(lambda n: tapeflow.slice([1, 2, 3], [1], [n]))
    with pytest.raises(tapeflow.errors.InvalidArgumentError, match=r"size \[7\] at \[1\]"):
        take(tapeflow.constant(7))


@pytest.mark.parametrize("rows", [0, 2, 6])
@pytest.mark.parametrize("shape", [[N, 3], "static"])
def test_jacobians_of_any_size(shape, rows):
    tf, x = tapeflow, tapeflow.random.stateless_normal([rows, 3], [1, 2])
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

    traced = tf.function(function, [tf.TensorSpec(x.shape if shape == "static" else shape)])
    for got, want in zip(traced(x), function(x), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)
