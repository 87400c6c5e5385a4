"""Gradients at zeros, ties, infinities and the ends of the range, and gradients that are absent."""

import numpy as np
import pytest
from modes import MODES, in_mode
from numpy.testing import assert_allclose, assert_array_equal

import tapeflow as tf

INF = np.inf
each_mode = pytest.mark.parametrize("mode", MODES)


def derivative(function):
    def slope(x):
        x = tf.convert_to_tensor(x)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, x)

    return slope


def masked_rows(x):
    return tf.reduce_logsumexp(tf.reduce_logsumexp(x + [[0], [-INF]], 1))  # noqa: RUF005


def masked_class(x):
    return tf.nn.softmax_cross_entropy_with_logits([0.0, 1.0], x - [INF, 0])


# A function, and its gradient at [0, 0].
AT_ZERO = {
    "powers": (lambda x: 3 * x[..., None] ** tf.range(3.0), 3),
    "power of 0": (lambda x: x**0, 0),
    "slope of a power of 1": (derivative(lambda x: x**1), 0),
    "curvature of a square": (derivative(derivative(lambda x: x**2)), 0),
    "unused root": (lambda x: 0 * x**0.5, 0),
    "exponent of 0": (lambda x: 0.0 ** (x - 1), 0),
    "angle": (lambda x: tf.atan2(x, x), 0),
    "length": (tf.math.reduce_euclidean_norm, 0),
    "std": (tf.math.reduce_std, 0),
    "std of equals": (lambda x: tf.math.reduce_std(x + 3), 0),
    "global norm": (lambda x: tf.linalg.global_norm([x, x]), 0),
    "norm of order 3": (lambda x: tf.norm(x, 3), 0),
    "norm of order 1/2": (lambda x: tf.norm(x + tf.constant([0.0, 1.0]), 0.5), [0, 1]),
    "clip": (lambda x: tf.clip_by_norm(x, 1.0), 1),
    "clip to 0": (lambda x: tf.clip_by_norm(x, 0.0), 1),
    "clip to infinity": (lambda x: tf.clip_by_norm(x + 1, INF), 1),
    "global clip": (lambda x: tf.clip_by_global_norm([x], 1.0)[0], 1),
    "global clip to infinity": (lambda x: tf.clip_by_global_norm([x + 1], INF)[0], 1),
    "empty length": (lambda x: tf.norm(x[:0]) + tf.norm(x[:0], 3), 0),
    "masked rows": (masked_rows, 0.5),
    "masked class": (masked_class, 0),
}


@each_mode
@pytest.mark.parametrize("name", AT_ZERO)
def test_no_nan_at_zero(name, mode):
    function, expected = AT_ZERO[name]
    x = tf.zeros(2)
    assert not any(np.isnan(y).any() for y in tf.nest.flatten(in_mode(mode, function)(x)))
    assert_allclose(in_mode(mode, derivative(function))(x), expected, equal_nan=False)


def test_a_certain_and_right_logit_costs_nothing():
    labels, logits = [0.0, 1.0, 1.0], [-INF, INF, -INF]
    assert_array_equal(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits), [0, 0, INF])
    assert_array_equal(tf.nn.weighted_cross_entropy_with_logits(labels, logits, 2.0), [0, 0, INF])


@each_mode
@pytest.mark.parametrize(
    "scale", [np.float32(1e30), np.float32(1e-30), np.float64(1e200), np.float64(1e-200)]
)
def test_lengths_whose_squares_leave_the_range(scale, mode):
    x = tf.constant(np.array([3, -4], scale.dtype) * scale)
    for function, expected in [
        (tf.norm, 5 * scale),
        (lambda x: tf.norm(x, 3), 91 ** (1 / 3) * scale),
        (lambda x: tf.linalg.global_norm([x[:1], x[1:]]), 5 * scale),
        (tf.math.reduce_std, 3.5 * scale),
        (lambda x: tf.math.l2_normalize(x, epsilon=0), [0.6, -0.8]),
        (lambda x: tf.clip_by_norm(x, scale), [0.6 * scale, -0.8 * scale]),
        (derivative(tf.norm), [0.6, -0.8]),
        (derivative(lambda x: tf.atan2(x[0], x[1])), [-0.16 / scale, -0.12 / scale]),
    ]:
        assert_allclose(in_mode(mode, function)(x), expected, rtol=1e-5)


@each_mode
def test_each_row_of_a_norm_has_its_own_range(mode):
    rows = tf.constant([[-1e30], [0], [-2], [INF], [np.nan]])
    for axis in (1, []):
        lengths = in_mode(mode, lambda x, axis=axis: tf.math.reduce_euclidean_norm(x, axis))(rows)
        assert_array_equal(tf.reshape(lengths, [5, 1]), abs(rows))


def test_repeated_rows_count_as_their_sum_in_norms_and_limits():
    rows = tf.IndexedSlices([[1.0], [2.0], [4.0]], [0, 0, 1], [2, 1])
    assert float(tf.linalg.global_norm([rows])) == 5
    for clipped in (tf.clip_by_norm(rows, 1.0), tf.clip_by_global_norm([rows], 1.0)[0][0]):
        assert_allclose(tf.convert_to_tensor(clipped), [[0.6], [0.8]], rtol=1e-6)
    assert_array_equal(tf.convert_to_tensor(tf.clip_by_value(rows, 0, 2)), [[2], [2]])


@pytest.mark.parametrize("scale", [1e-15, 1e-6, 1e15])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "vectors",
    [lambda a: tf.linalg.svd(a)[1], lambda a: tf.linalg.eigh(a[:2])[1]],
    ids=["svd", "eigh"],
)
def test_the_vectors_of_a_decomposition_do_not_depend_on_the_scale(vectors, dtype, scale):
    a = np.array([[2.0, 1.0], [0.5, 1.0], [1.0, -1.0]], dtype)
    expected = derivative(lambda a: vectors(a)[0, 0] ** 2)(a)
    assert_allclose(derivative(lambda a: vectors(a * scale)[0, 0] ** 2)(a), expected, atol=1e-5)


def nearest_rotation(a):
    _, u, v = tf.linalg.svd(a)
    return tf.matmul(u, v, transpose_b=True)


@pytest.mark.parametrize(
    "function",
    [
        nearest_rotation,
        tf.linalg.pinv,
        derivative(lambda a: tf.linalg.pinv(a) ** 2),
        lambda a: tf.linalg.pinv(a, rcond=1e-3),
        lambda a: tf.linalg.pinv(tf.matmul(a[:, :2], a[:, :2], transpose_b=True)),
        lambda a: tf.linalg.lstsq(a, a * a, fast=False),
    ],
)
def test_what_is_smooth_at_equal_singular_values_has_its_gradient(function):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    for a in (np.eye(3), rotation):
        tf.test.assert_gradients_close(function, [a])


def in_pieces(x):
    return tf.split(x, 2)


def in_branches(x):
    doubled = 2 * x
    return tf.cond(x[0] < 1, lambda: (x[:1], doubled), lambda: (doubled[:1] / 2, x))


def in_rounds(x):
    def step(i, first, second):
        return i + 1, second, first * 1

    first, second = tf.while_loop(lambda i, *_: i < 2, step, (0, x * 1, x + 1))[1:]
    return first[:1], second


def with_a_custom_gradient(x):
    return tf.custom_gradient(lambda x: ((x * [1, 0], x + 1), lambda g, h: g * [1, 0] + h))(x)


@each_mode
@pytest.mark.parametrize("parts", [in_pieces, in_branches, in_rounds, with_a_custom_gradient])
def test_an_unused_result_of_a_call_sends_no_gradient(parts, mode):
    x, other = tf.Variable([0.0, 0.0]), tf.Variable([0.0])
    heads = in_mode(mode, lambda x, other: (*parts(x), tf.math.log(x), 2 * other))
    with tf.GradientTape() as tape:
        first = heads(tf.identity(x), tf.identity(other))[0]
    of_x, of_other = tape.gradient(first, [x, other])
    assert_array_equal(of_x, [1, 0])
    assert of_other is None


def test_forward_mode_takes_a_clipped_custom_gradient_where_it_is_linear():
    triple = tf.custom_gradient(lambda x: (3 * x, lambda g: tf.clip_by_value(3 * g, -1.0, 1.0)))
    x = tf.constant(1.0)
    with tf.autodiff.ForwardAccumulator(x, 1.0) as forward:
        y = triple(x)
    assert float(forward.jvp(y)) == 3


@each_mode
@pytest.mark.parametrize(
    "wrong",
    [
        lambda g: tf.ones([3, 3]),
        lambda g: g[:1],
        lambda g: tf.stack([g, g]),
        lambda g: tf.cast(g, tf.float64),
        lambda g: tf.IndexedSlices(tf.ones([1, 3]), [0], [2, 3]),
    ],
)
def test_a_custom_gradient_that_does_not_fit_is_refused(wrong, mode):
    double = tf.custom_gradient(lambda x: (2 * x, wrong))
    for slope in (in_mode(mode, derivative(double)), derivative(in_mode(mode, double))):
        with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="custom gradient"):
            slope(tf.ones(2))


@each_mode
def test_the_custom_gradient_of_a_constant_need_not_fit(mode):
    scaled = tf.custom_gradient(lambda x, factor: (x * factor, lambda g: (g * factor, g * x)))
    function = in_mode(mode, lambda x: scaled(x, tf.constant(3.0)))
    assert_array_equal(derivative(function)(tf.ones(2)), [3, 3])


@each_mode
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("function", "values", "slopes"),
    [
        (tf.nn.silu, [0, INF], [0, 1]),
        (lambda x: tf.nn.gelu(x, approximate=True), [0, INF], [0, 1]),
        (tf.nn.softsign, [-1, 1], [0, 0]),
        (tf.nn.gelu, [0, INF], [0, 1]),
        (lambda x: tf.nn.silu(x, 2.0), [0, INF], [0, 1]),
    ],
)
def test_activations_have_their_limits_at_infinity(function, values, slopes, dtype, mode):
    x = tf.constant([-INF, INF], dtype)
    assert_array_equal(in_mode(mode, function)(x), values)
    assert_array_equal(in_mode(mode, derivative(function))(x), slopes)
