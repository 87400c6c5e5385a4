"""float16 and bfloat16, where the true result fits the dtype but a step on the way does not."""

import numpy as np
import pytest
from op_samples import SAMPLES

import tapeflow as tf

each_half = pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16], ids=lambda each: each.name)
EPSILONS = {tf.float16: 2**-10, tf.bfloat16: 2**-7}
SOLVERS = (
    "solve triangular_solve inv det slogdet logdet cholesky cholesky_solve qr svd eigh eigvalsh"
)
NO_BFLOAT16 = {f"linalg.{name}" for name in SOLVERS.split()}
# No complex dtype has halves as its parts.
THROUGH_COMPLEX = {"complex", "math.real", "math.imag", "math.angle", "math.conj"}


def as_doubles(x):
    return tf.cast(tf.convert_to_tensor(x), tf.float64).numpy()


def results_and_gradients(function, xs):
    with tf.GradientTape() as tape:
        tape.watch(xs)
        ys = function(*xs)
    assert all(y.dtype is xs[0].dtype for y in ys)
    seeds = [np.resize([1.0, -0.5, 0.25, 2, 0.75], tuple(y.shape)) for y in ys]
    gradients = tape.gradient(ys, xs, seeds, "zero")
    assert all(g.dtype is xs[0].dtype for g in gradients)
    return list(map(as_doubles, ys)), list(map(as_doubles, gradients))


def fits(arrays, dtype):
    """False too where the op is not defined, and gives NaN."""
    return all(abs(each).max() < dtype.max / 2 for each in arrays)


@each_half
@pytest.mark.parametrize("scale", [1, 2**-7, 2**8, 2**12])
@pytest.mark.parametrize("key", SAMPLES)
def test_every_op_agrees_with_float64(key, scale, dtype):
    function, arrays = SAMPLES[key]
    xs = [tf.cast(x * scale, dtype) for x in arrays]
    name = key.split()[0]
    if name in THROUGH_COMPLEX or (dtype is tf.bfloat16 and name in NO_BFLOAT16):
        with pytest.raises((tf.errors.InvalidArgumentError, TypeError)):
            function(*xs)
        return
    found = results_and_gradients(function, xs)
    expected = results_and_gradients(function, [tf.cast(x, tf.float64) for x in xs])
    for what, got, want in zip(["result", "gradient"], found, expected, strict=True):
        if not fits(want, dtype):
            return
        for a, b in zip(got, want, strict=True):
            error = 8 * EPSILONS[dtype] * abs(b).max() + 2**-21
            np.testing.assert_allclose(a, b, rtol=0, atol=error, err_msg=what)


COUNT = 4096  # A running sum of ones stops at 2048 in float16, and at 256 in bfloat16.
IDS = np.zeros(COUNT, "int32")


def in_a_loop(term, x, count):
    def step(i, total):
        return i + 1, total + tf.reduce_sum(tf.cast(term(x), tf.float32))

    return tf.while_loop(lambda i, _: i < count, step, (0, 0.0))[1]


def read_often(array, count):
    return [array.read(0) for _ in range(count)]


SUMS_OF_ONES = {
    "add_n": lambda ones: tf.add_n(tf.unstack(ones)),
    "cumsum": lambda ones: tf.cumsum(ones)[-1],
    "segment_sum": lambda ones: tf.math.segment_sum(ones, IDS),
    "segment_mean": lambda ones: tf.math.segment_mean(ones * 64, IDS) * 64,
    "unsorted_segment_mean": lambda ones: tf.math.unsorted_segment_mean(ones, IDS, 1) * COUNT,
    "bincount": lambda ones: tf.math.bincount(IDS, ones),
    "scatter_nd": lambda ones: tf.scatter_nd(IDS[:, None], ones, [1]),
    "scatter_sub": lambda ones: -tf.tensor_scatter_nd_sub(0 * ones[:1], IDS[:, None], ones),
    "logsumexp": lambda ones: (
        tf.reduce_logsumexp(0 * tf.tile(ones, [32])) * (COUNT / np.log(2**17))
    ),
    "variance": lambda ones: tf.math.reduce_variance(tf.pad(ones[:1] * 4096, [[0, COUNT - 1]])),
    "l2_loss": lambda ones: tf.nn.l2_loss(tf.tile(ones, [16])) / 8,
    "linspace": lambda ones: tf.linspace(-ones[0] * 40960, ones[0] * 40960, 21)[11],
    "dropout": lambda ones: (
        tf.reduce_mean(tf.nn.dropout(tf.tile(ones, [999]), 0.99, seed=1)) * COUNT
    ),
}
USES = {
    "lookup": lambda x, n: tf.nn.embedding_lookup(x, IDS[:n]),
    "gather_nd": lambda x, n: tf.gather_nd(x, IDS[:n, None]),
    "repeat": lambda x, n: tf.repeat(x[:1], n),
    "dense terms": lambda x, n: [x * 1 for _ in range(n)],
    "slices": lambda x, n: [x[0] for _ in range(n)],
    "lookups and a slice": lambda x, n: [0 * x[0], *(tf.gather(x, 0) for _ in range(n))],
    "reads": lambda x, n: read_often(tf.TensorArray(x.dtype, 2).unstack([x, x]), n),
    "loop": lambda x, n: in_a_loop(lambda x: x * 1, x, n),
    "loop of slices": lambda x, n: in_a_loop(lambda x: x[0], x, n),
    "loop of lookups": lambda x, n: in_a_loop(lambda x: tf.gather(x, 0), x, n),
}


@each_half
@pytest.mark.parametrize("name", SUMS_OF_ONES)
def test_every_term_counts(name, dtype):
    total = SUMS_OF_ONES[name](tf.ones(COUNT, dtype))
    assert total.dtype is dtype
    np.testing.assert_allclose(as_doubles(total), COUNT, rtol=2e-2)


@pytest.mark.parametrize(
    ("dtype", "count", "stage"),
    [(tf.float16, COUNT, lambda function: function), (tf.bfloat16, 320, tf.function)],
    ids=["eager float16", "traced bfloat16"],
)
@pytest.mark.parametrize("size", [2, 5000])
@pytest.mark.parametrize("name", USES)
def test_every_use_counts_in_a_gradient(name, size, dtype, count, stage):
    def slope(x):
        with tf.GradientTape() as tape:
            y = USES[name](x, count)
        return tf.convert_to_tensor(tape.gradient(y, x))

    gradient = stage(slope)(tf.Variable(tf.ones(size, dtype)))
    assert (gradient.dtype, float(gradient[0])) == (dtype, count)


@each_half
@pytest.mark.parametrize("stage", [lambda function: function, tf.function])
def test_tensor_arrays_and_loops_have_every_derivative(stage, dtype):
    def cubed(x):
        pieces = tf.TensorArray(dtype, 2).split(x, [1, 1])
        rows = tf.map_fn(lambda row: row * row, pieces.write(0, pieces.read(0)).concat())
        return rows * x

    def slope(function, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, x)

    x = tf.constant([1, 2], dtype)
    with tf.autodiff.ForwardAccumulator(x, x) as forward:
        y = stage(cubed)(x)
    curvature = stage(lambda x: slope(lambda x: slope(cubed, x), x))(x)
    assert [as_doubles(each).tolist() for each in (forward.jvp(y), curvature)] == [[3, 24], [6, 12]]


@each_half
def test_a_variable_takes_every_row(dtype):
    total = tf.Variable(tf.zeros(1, dtype))
    assert float(total.scatter_add(tf.IndexedSlices(tf.ones(COUNT, dtype), IDS))[0]) == COUNT


@each_half
def test_means_and_ties_of_many_elements_share_their_gradient(dtype):
    x = tf.Variable(tf.ones(3 * 2**20, dtype))
    for reduce in (tf.reduce_mean, tf.reduce_max):
        with tf.GradientTape() as tape:
            y = reduce(x) * 3072
        assert float(tape.gradient(y, x)[0]) == 2**-10


def test_small_products_count_in_the_gradient_of_a_broadcast_factor():
    factor, small = tf.Variable(1, dtype=tf.float16), tf.fill([2**16], tf.cast(2**-13, tf.float16))
    with tf.GradientTape() as tape:
        y = factor * small
    assert float(tape.gradient(y, factor, small)) == 2**-10


@each_half
def test_batch_normalization_far_from_zero(dtype):
    x = tf.constant([1016.0, 1024.0], dtype)
    y = tf.nn.batch_normalization(x, x[0], tf.cast(2**-14, dtype), None, None, 1e-12)
    np.testing.assert_allclose(as_doubles(y), [0, 1024], atol=0.1)


def test_clipping_by_a_global_norm_that_is_past_the_range():
    (clipped,), norm = tf.clip_by_global_norm([tf.constant([45000, 60000], tf.float16)], 1.0)
    assert norm.dtype is tf.float16
    np.testing.assert_allclose(as_doubles(clipped), [0.6, 0.8], rtol=2e-3)


@each_half
def test_the_pseudo_inverse_of_a_large_identity(dtype):
    np.testing.assert_array_equal(as_doubles(tf.linalg.pinv(tf.eye(120, dtype=dtype))), np.eye(120))


def test_uniform_draws_between_bounds_whose_distance_overflows():
    draws = tf.random.stateless_uniform([1000], [1, 2], -6e4, 6e4, tf.float16).numpy()
    assert -6e4 <= draws.min() < -5e4
    assert 5e4 < draws.max() <= 6e4


def test_normalizing_by_a_norm_that_overflows():
    direction, _ = tf.linalg.normalize(tf.constant([6e4, 6e4], tf.float16))
    np.testing.assert_allclose(direction, 0.5**0.5, rtol=1e-3)
