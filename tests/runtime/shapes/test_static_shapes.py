"""What tracing knows of shapes, and which mistakes it sees. `-m peer` asks TensorFlow the same."""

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
    "tf.pad(x, [[n, 0], [1, 2]])": [N, 7],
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
    "tf.reshape(tf.ones([7]), [2, -1])": ValueError,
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
    "tf.zeros([x.shape[0], 2])": TypeError,
    "tf.reshape(x, [x.shape[0], -1])": TypeError,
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
