"""Gradients through cond, while and calls equal those of the same Python run eagerly."""

import numpy as np
import pytest

import tapeflow as tf

WEIGHT = tf.Variable([0.7, -0.4], dtype=tf.float64)
TABLE = tf.Variable(np.linspace(-1, 1, 6).reshape(3, 2))
COUNTER = tf.Variable(0.0, dtype=tf.float64, trainable=False)


def repeat(times, step, state):
    return tf.while_loop(lambda i, _: i < times, lambda i, s: (i + 1, step(i, s)), (0, state))[1]


def branches(x):
    return tf.cond(x[0] > 0, lambda: tf.sin(x * WEIGHT) * x, lambda: tf.exp(x))


def nested_branches(x):
    return tf.cond(x[1] > 0, lambda: branches(x * x), lambda: branches(x) * branches(-x))


def loop(x):
    return repeat(3, lambda _, y: tf.tanh(y * WEIGHT) + x, x)


def loop_that_never_runs(x):
    return repeat(0, lambda _, y: y * x, tf.sin(x))


def nested_loops(x):
    return repeat(3, lambda i, y: repeat(i, lambda _, z: tf.sin(z * x), y) * y, x)


def branch_in_loop(x):
    return repeat(4, lambda i, y: tf.cond(i % 2 == 0, lambda: y * x, lambda: tf.cos(y)), x)


def loop_in_branch(x):
    return tf.cond(x[0] > 0, lambda: loop(x), lambda: x * x * x)


def values_that_swap_places(x):
    return repeat(4, lambda _, s: (s[1], s[2], tf.sin(s[0])), (tf.ones_like(x), x * x, x))[0]


def value_that_is_overwritten(x):
    return repeat(2, lambda _, y: tf.sin(x), tf.exp(x))


def unused_value_with_an_infinite_slope(x):
    return repeat(2, lambda _, s: (tf.sin(s[0]), tf.sqrt(s[0] * 0)), (x, x))[0]


def rows_of_a_table(x):
    return repeat(4, lambda i, y: tf.sin(y) * tf.gather(TABLE, i % 3), x)


def slices_of_a_tensor(x):
    rows = tf.stack([x, x * x, tf.sin(x)])
    columns = tf.transpose(rows)
    return repeat(3, lambda i, y: y * rows[i] + rows[i // 2] * tf.gather(columns, i, axis=1), x)


def variable_written_in_the_loop(x):
    COUNTER.assign(1.0)
    return repeat(3, lambda _, y: tf.sin(y * COUNTER.assign_add(0.5)), x)


def growing_shape(x):
    grown = tf.while_loop(
        lambda y: tf.size(y) < 8,
        lambda y: [tf.concat([y, tf.sin(y) * y], 0)],
        [x],
        [tf.TensorShape([None])],
    )[0]
    return x * tf.reduce_sum(grown)


def arrays(x):
    array = tf.TensorArray(tf.float64, 3).write(0, x).write(1, x)
    array = repeat(2, lambda i, a: a.write(i + 1, tf.sin(a.read(i)) * x), array)
    return tf.reduce_prod(array.stack(), 0) + array.gather([1])[0]


def pieces(x):
    whole = tf.concat([x, tf.sin(x)], 0)
    array = tf.TensorArray(tf.float64, 2, infer_shape=False).split(whole, [1, 3])
    return x * tf.reduce_prod(array.write(0, array.read(1) ** 2).concat())


def scattered(x):
    return tf.TensorArray(tf.float64, 2).scatter([1, 0], tf.sin(x)).stack() * x


def folds(x):
    rows = tf.stack([x, x * x, WEIGHT])
    scanned = tf.scan(lambda total, row: tf.sin(total) * row, tf.map_fn(tf.cos, rows))
    return tf.foldr(tf.multiply, scanned) + tf.foldl(tf.multiply, rows, x)


def switch(x):
    index = tf.cast(x[0] > 0, tf.int32) * 7
    chosen = tf.switch_case(index, [lambda: tf.sin(x), lambda: x], default=lambda: x * x * x)
    return tf.case([(x[1] > 5, lambda: x), (x[1] < 5, lambda: chosen * x)])


@tf.custom_gradient
def doubled_slope(x):
    y = tf.sin(x)
    return y, lambda g: 2 * g * tf.cos(x) * y


def custom_gradient_in_a_loop(x):
    return repeat(2, lambda _, y: doubled_slope(y) * x, x)


def call_in_a_loop(x):
    inner = tf.function(branches)
    return repeat(2, lambda _, y: inner(y) + x, x)


def tape_in_a_loop(x):
    return repeat(2, lambda _, y: y - 0.1 * slope(loop)(y), x)


PROGRAMS = [
    *(branches, nested_branches, loop, loop_that_never_runs, nested_loops, branch_in_loop),
    *(loop_in_branch, values_that_swap_places, value_that_is_overwritten, rows_of_a_table),
    *(unused_value_with_an_infinite_slope, variable_written_in_the_loop, growing_shape, arrays),
    slices_of_a_tensor,
    *(pieces, scattered, folds, switch, custom_gradient_in_a_loop, call_in_a_loop, tape_in_a_loop),
]
POINTS = [tf.constant(each, tf.float64) for each in ([0.6, -0.3], [-0.8, 0.5])]


def slope(function):
    def differentiated(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        gradients = tape.gradient(y, [x, WEIGHT, TABLE], unconnected_gradients="zero")
        of_x, of_weight, of_table = map(tf.convert_to_tensor, gradients)
        return of_x + 2 * of_weight + 3 * tf.reduce_sum(of_table * of_table, 0)

    return differentiated


def tangent(function):
    def differentiated(x):
        with tf.autodiff.ForwardAccumulator(x, tf.cos(x)) as accumulator:
            y = function(x)
        return accumulator.jvp(y)

    return differentiated


def traced(function):
    return tf.function(function, autograph=False)


def traced_for_any_size(function):
    return tf.function(function, [tf.TensorSpec([None], tf.float64)], autograph=False)


def composed(steps, function):
    for step in reversed(steps):
        function = step(function)
    return function


@pytest.mark.parametrize(
    "steps",
    [
        (traced,),
        (traced, slope),
        (traced_for_any_size, slope),
        (slope, traced),
        (traced, slope, slope),
        (slope, traced, slope),
        (slope, slope, traced),
        (traced, tangent),
        (tangent, traced),
    ],
    ids=lambda steps: "-".join(each.__name__ for each in steps),
)
@pytest.mark.parametrize("program", PROGRAMS)
def test_equals_eager(program, steps):
    eager = composed([each for each in steps if each in (slope, tangent)], program)
    function = composed(steps, program)
    for x in POINTS:
        np.testing.assert_allclose(function(x), eager(x), rtol=1e-10, atol=1e-13, equal_nan=False)


def test_third_derivative_of_a_loop():
    third = slope(slope(slope(branch_in_loop)))
    np.testing.assert_allclose(traced(third)(POINTS[0]), third(POINTS[0]), rtol=1e-10)


def test_effects_in_a_differentiated_loop_happen_once():
    rounds = tf.Variable(0)

    def counted(x):
        return repeat(3, lambda _, y: (rounds.assign_add(1), y * x)[1], x)

    for steps in [(traced, slope, slope), (slope, traced), (slope, slope, traced)]:
        rounds.assign(0)
        composed(steps, counted)(POINTS[0])
        assert rounds == 3


def test_the_backward_pass_sees_the_random_numbers_of_the_forward_pass():
    @tf.function
    def noisy(x):
        return repeat(3, lambda _, y: y * tf.random.uniform([2], dtype=tf.float64), x)

    with tf.GradientTape() as tape:
        tape.watch(POINTS[0])
        y = noisy(POINTS[0])
    np.testing.assert_allclose(tape.gradient(y, POINTS[0]), y / POINTS[0])


def test_an_unused_result_of_a_call_leaves_its_source_unconnected():
    x, y = POINTS
    function = tf.function(lambda a, b: (a * 2, b * 3, tf.argmax(a)))
    for place, wanted in enumerate([[False, True], [True, False]]):
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            result = function(x, y)[place]
        assert [each is None for each in tape.gradient(result, [x, y])] == wanted


def test_the_gradient_of_a_lookup_stays_sparse_through_a_call():
    with tf.GradientTape() as tape:
        rows = tf.function(lambda: tf.gather(TABLE, [2]))()
    assert tape.gradient(rows, TABLE).indices == [2]


def test_a_custom_gradient_may_use_its_own_function():
    @tf.custom_gradient
    def tripled(x):
        return x * 3, tripled

    assert np.array_equal(slope(traced(tripled))(POINTS[0]), [3, 3])


def test_a_custom_gradient_that_cannot_be_traced_fails_only_when_used():
    @tf.custom_gradient
    def through_numpy(x):
        return x * 2, lambda g: g.numpy()

    function = traced(through_numpy)
    assert np.array_equal(function(POINTS[0]), POINTS[0] * 2)
    with pytest.raises(ValueError, match="custom gradient could not be traced"):
        slope(function)(POINTS[0])


def test_a_custom_gradient_may_branch_on_tensors():
    @tf.custom_gradient
    def clipped(x):
        def backward(g):
            if g[0] > 1:
                g = g / g[0]
            return g

        return (x if x[0] > 0 else -x), backward

    def program(x):
        return clipped(x) * 5

    for function in (tf.function(slope(program)), slope(tf.function(program))):
        assert np.array_equal(function(POINTS[1]), [1, 1])


def test_the_gradient_of_one_of_several_results_of_unknown_size():
    function = traced_for_any_size(lambda x: [tf.sin(each) for each in tf.split(x * 2, 2)])
    found = slope(lambda x: function(x)[0])(POINTS[0])
    np.testing.assert_allclose(found, [2 * np.cos(1.2), 0])
