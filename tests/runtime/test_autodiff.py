"""Differentiation beyond the recorded cases."""

import numpy as np
import pytest

import tapeflow as tf


def test_a_persistent_tape_differentiates_its_own_gradient():
    x = tf.Variable(0.5, dtype=tf.float64)
    with tf.GradientTape(persistent=True) as tape:
        slope = tape.gradient(tf.tanh(x), x)
    assert float(tape.gradient(slope, x)) == pytest.approx(-2 * np.tanh(0.5) / np.cosh(0.5) ** 2)


def test_forward_mode_nests_in_itself_and_in_a_tape():
    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        with (
            tf.autodiff.ForwardAccumulator(x, 1.0) as outer,
            tf.autodiff.ForwardAccumulator(x, 1.0) as inner,
        ):
            y = x**4
    first = inner.jvp(y)
    second = outer.jvp(first)
    assert [float(each) for each in (first, second, tape.gradient(second, x))] == [32, 48, 48]


def test_forward_mode_follows_a_custom_gradient():
    doubled = tf.custom_gradient(lambda x: (tf.identity(x), lambda upstream: 2 * upstream))
    x = tf.constant([1.0, 2.0])
    with tf.autodiff.ForwardAccumulator(x, [3.0, 4.0]) as accumulator:
        y = doubled(x)
    assert accumulator.jvp(y).numpy().tolist() == [6, 8]


def test_identity_n_keeps_gradients_apart():
    x, y = tf.Variable(1.0), tf.Variable(1.0)
    with tf.GradientTape(persistent=True) as tape:
        first, second = tf.identity_n([x, y])
    assert tape.gradient(first, [x, y]) == [1, None]
    assert tape.gradient(second, [x, y]) == [None, 1]


@pytest.mark.parametrize("exclusive", [False, True])
def test_cumprod_has_its_true_gradient_at_zeros(exclusive):
    x = np.array([2.0, 0.0, 3.0, 0.5, 0.0, 4.0])
    tf.test.assert_gradients_close(lambda x: tf.math.cumprod(x, exclusive=exclusive), [x])


def test_the_determinant_of_a_singular_matrix_has_a_gradient():
    tf.test.assert_gradients_close(
        tf.linalg.det, [np.array([[[1.0, 2], [2, 4]], [[0, 1], [3, 1]]])]
    )


def test_a_wrong_gradient_is_caught_at_its_worst_element():
    wrong = tf.custom_gradient(
        lambda x: (x * x, lambda upstream: upstream * 2 * x * [[1, 1.01, 2]])
    )
    with pytest.raises(
        AssertionError, match=r"element 2 .* by x\[0\]\[0, 2\] is 4 on the tape, but 2"
    ):
        tf.test.assert_gradients_close(wrong, [np.ones((1, 3))])


@pytest.mark.parametrize("misuse", ["reset", "gradient"])
def test_a_gradient_function_cannot_pull_its_tape_away(misuse):
    x = tf.Variable(1.0)

    def backward(upstream):
        return tape.reset() if misuse == "reset" else tape.gradient(y, x)

    with tf.GradientTape() as tape:
        y = tf.custom_gradient(lambda value: (value, backward))(tf.exp(x))
    with pytest.raises(RuntimeError):
        tape.gradient(y, x)


def test_tapes_may_end_in_any_order():
    x, first, second = tf.Variable(3.0), tf.GradientTape(), tf.GradientTape()
    first.__enter__()
    with second:
        square = x * x
        first.__exit__(None, None, None)
        cube = square * x
    assert (first.gradient(square, x), second.gradient(cube, x)) == (6, 27)
