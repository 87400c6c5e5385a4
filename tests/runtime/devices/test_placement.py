"""Ops, variables, functions and tapes on two devices, be they local or remote."""

import copy
import pickle
import sys
import warnings

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tapeflow as tf

HOST = "/job:localhost/replica:0/task:0/device:CPU:0"
A = np.random.default_rng(0).normal(size=(12, 12)).astype(np.float32)


def on(device, function, *arguments):
    with tf.device(device):
        return function(*arguments)


def test_results_are_on_the_device_of_the_block(pair):
    x = on(pair[0], tf.constant, A)
    y = on(pair[1], lambda: x @ x + 1)
    assert (x.device, y.device) == tuple(pair)
    assert (y.shape, y.dtype) == ((12, 12), tf.float32)
    assert_allclose(y, A @ A + 1, atol=1e-5)
    assert on(HOST, tf.identity, y).device == HOST


def test_a_tensor_elsewhere_acts_as_any_other(pair):
    x = on(pair[0], tf.range, 3)
    assert [int(each) for each in x] == [0, 1, 2]
    assert (len(x), bool(x[1]), float(x[2]), f"{x[2]:02}") == (3, True, 2.0, "02")
    assert repr(x) == repr(tf.range(3))
    assert_array_equal(np.from_dlpack(x), [0, 1, 2])
    assert_array_equal(pickle.loads(pickle.dumps(x)), [0, 1, 2])
    assert tf.zeros(x[1:]).shape == (1, 2)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int64, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 3), (2,), (40, 3)])
def test_every_kind_of_value_survives_the_trip(pair, dtype, shape):
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    moved = on(pair[1], tf.identity, on(pair[0], tf.identity, array))
    assert_array_equal(moved.numpy(), array, strict=True)


def test_shapes_that_depend_on_the_data(pair, staged):
    @staged
    def distinct_positives(x):
        return tf.unique(tf.boolean_mask(x, x > 0))[0]

    result = on(pair[0], distinct_positives, tf.constant([3, -1, 3, 5]))
    assert result.shape == (2,)
    assert_array_equal(result, [3, 5])


def test_a_variable_stays_where_it_was_made(pair, staged):
    v = on(pair[0], tf.Variable, [1.0, 2.0, 3.0])
    before = v.read_value()

    @staged
    def change(delta):
        v.assign_add(delta)
        v.scatter_nd_update([[0]], [10.0])
        seen = v + 0
        v.assign(v * 2)
        return seen

    seen = on(pair[1], change, tf.ones(3))
    assert (v.device, seen.device) == tuple(pair)
    assert_array_equal([before, seen, v], [[1, 2, 3], [10, 3, 4], [20, 6, 8]])
    assert_array_equal(copy.deepcopy(v), [20, 6, 8])


def test_a_variable_may_change_its_shape(pair, staged):
    with tf.device(pair[0]):
        v = tf.Variable([1], shape=[None])
    staged(lambda: v.assign(tf.concat([v, v], 0)))()
    v.assign_add([1, 2])
    assert_array_equal(v, [2, 3])


def test_blocks_inside_a_function(pair, staged):
    @staged
    def spread(x):
        first = on(pair[0], tf.square, x)
        return first, on(pair[1], tf.add, first, x), x + 1

    first, second, rest = spread(tf.constant([2.0, 3.0]))
    assert [first.device, second.device, rest.device] == [*pair, HOST]
    assert_array_equal([first, second, rest], [[4, 9], [6, 12], [3, 4]])


def test_one_trace_serves_every_device(pair):
    captured = on(pair[1], tf.identity, A)
    function = tf.function(lambda x: (x + captured, x, tf.constant(7)))
    for device in (*pair, HOST):
        results = on(device, function, tf.constant(A))
        assert [each.device for each in results] == [device] * 3
        assert_array_equal(results[0], 2 * A)
    assert function.experimental_get_tracing_count() == 1


def test_control_flow_that_spans_devices(pair, staged):
    even, odd = (on(device, tf.Variable, 0) for device in pair)

    @staged
    def tally(count):
        for i in tf.range(count):
            if i % 2 == 0:
                even.assign_add(i)
            else:
                odd.assign_add(i)
        return even - odd

    assert (int(tally(tf.constant(6))), int(even), int(odd)) == (-3, 6, 9)


def test_printing_and_callbacks_happen_in_this_process(pair, capsys):
    seen = []

    @tf.function
    def noisy(x):
        for i in tf.range(2):
            tf.print("round", i, output_stream=sys.stdout)
        return tf.numpy_function(lambda a: seen.append(a) or a + 1, [x * 2], tf.int32) * 10

    assert int(on(pair[0], noisy, tf.constant(3))) == 70
    assert (capsys.readouterr().out, seen) == ("round 0\nround 1\n", [6])


def test_a_tensor_array_moves_between_devices(pair):
    items = tf.TensorArray(tf.float32, size=3).write(0, [1.0])
    items = on(pair[0], items.write, 1, [2.0])
    items = on(pair[1], items.write, 2, [3.0])
    assert_array_equal(items.stack(), [[1], [2], [3]])


@pytest.mark.parametrize("persistent", [False, True])
def test_a_tape_follows_values_across_devices(pair, staged, persistent):
    def gradients(first, second):
        weight, x = on(first, tf.Variable, A), tf.constant(A[:3])

        @staged
        def loss_of(x):
            hidden = on(first, lambda: tf.tanh(x @ weight))
            for _ in tf.range(2):
                hidden = on(second, tf.sin, hidden)
            return on(second, lambda: tf.reduce_sum(hidden * x))

        with tf.GradientTape(persistent) as tape:
            tape.watch(x)
            loss = loss_of(x)
        return tape.gradient(loss, [weight, x])

    for found, expected in zip(gradients(*pair), gradients(HOST, HOST), strict=True):
        assert_allclose(found, expected, atol=1e-5)


def test_second_and_forward_derivatives(pair):
    x = on(pair[0], tf.constant, 3.0)
    with tf.autodiff.ForwardAccumulator(x, tf.constant(1.0)) as forward, tf.GradientTape() as outer:
        outer.watch(x)
        with tf.device(pair[1]), tf.GradientTape() as inner:
            inner.watch(x)
            y = x * x * x
        slope = inner.gradient(y, x)
    assert [float(v) for v in (slope, outer.gradient(slope, x), forward.jvp(slope))] == [27, 18, 18]


def test_an_error_is_that_of_a_local_op(pair, staged):
    def message_on(device, operation):
        with pytest.raises(tf.errors.InvalidArgumentError) as caught:
            on(device, operation, tf.ones([2, 3]))
        return str(caught.value)

    for operation in (staged(lambda x: tf.gather(x, tf.size(x))), lambda x: x @ x, tf.linalg.inv):
        assert message_on(pair[0], operation) == message_on(None, operation)
        assert __file__ in message_on(pair[0], operation)
    assert float(on(pair[0], tf.add, 1.0, 2.0)) == 3


def test_a_failed_assertion_stops_the_writes_after_it(pair):
    v = on(pair[0], tf.Variable, 1)

    @tf.function
    def set_positive(x):
        tf.Assert(x > 0, ["not positive"])
        v.assign(x)

    with pytest.raises(tf.errors.InvalidArgumentError, match="not positive"):
        on(pair[0], set_positive, tf.constant(-5))
    assert int(v) == 1


def test_the_explicit_policy_refuses_all_copies_but_identity(pair):
    x, ordinary, v = on(pair[0], tf.ones, 2), tf.ones(2), on(pair[1], tf.Variable, [0.0, 0.0])
    tf.config.experimental.set_device_policy("explicit")
    with tf.device(pair[1]):
        for refused in (lambda: x + 1, lambda: -ordinary, lambda: v.assign_add(x)):
            with pytest.raises(tf.errors.InvalidArgumentError, match="conflicting devices"):
                refused()
        with tf.GradientTape() as tape:
            y = tf.reshape(tf.identity(x) * [1.0, 2.0] * v, [2, 1]) + tf.random.normal([1])
        assert_array_equal(tape.gradient(y, v), [1, 2])


def test_the_warning_policy_names_the_line(pair):
    x = on(pair[0], tf.ones, 2)
    tf.config.experimental.set_device_policy("warn")
    with tf.device(pair[1]), pytest.warns(RuntimeWarning, match=f"is on {pair[0]}") as caught:
        assert_array_equal(x + 1, [2, 2])
    assert [each.filename for each in caught] == [__file__]
    with tf.device(pair[0]), warnings.catch_warnings(action="error"):
        assert_array_equal(x + 1, [2, 2])


def test_the_int32_policy_copies_only_int32(pair):
    integers, floats = on(pair[0], tf.range, 2), on(pair[0], tf.ones, 2)
    tf.config.experimental.set_device_policy("silent_for_int32")
    assert_array_equal(on(pair[1], tf.negative, integers), [0, -1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="conflicting devices"):
        on(pair[1], tf.negative, floats)


def test_an_optimizer_keeps_its_state_beside_the_variable(pair, staged):
    def trained(device):
        v, optimizer = on(device, tf.Variable, A), tf.optimizers.Adam(0.1)
        step = staged(lambda: optimizer.apply_gradients([(2 * v, v)]))
        for _ in range(3):
            step()
        assert [each.device for each in optimizer.variables[2:]] == [device] * 2
        return v

    assert_allclose(trained(pair[0]), trained(HOST), atol=1e-6)


def test_a_loop_may_use_a_tensor_that_it_captured_from_elsewhere(pair):
    table = on(pair[1], tf.identity, A)

    @tf.function
    def trace_of_table():
        total = 0.0
        for i in tf.range(12):
            total += table[i, i]
        return total

    assert_allclose(on(pair[0], trace_of_table), np.trace(A), rtol=1e-5)
