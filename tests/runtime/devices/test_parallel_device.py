"""The parallel device, on local components and on remote ones."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tapeflow as tf


@pytest.fixture
def device(pair):
    return tf.distribute.ParallelDevice(pair)


def lists(device, x):
    return [part.numpy().tolist() for part in device.unpack(x)]


def test_each_component_computes_on_its_own_value(device, pair, staged):
    x = device.pack([np.ones(2), np.arange(2.0)])
    with device:
        y = staged(lambda x: x * 2 + tf.cast(device.device_ids, x.dtype))(x)
    assert (y.device, y.shape, device.components) == (device.name, (2,), tuple(pair))
    assert [part.device for part in device.unpack(y)] == pair
    assert lists(device, y) == [[2, 2], [1, 3]]
    assert lists(device, y + 1) == [[3, 3], [2, 4]]


def test_packing_and_unpacking_inside_a_function(device, staged):
    @staged
    def swapped_doubles(a, b):
        x = device.pack([{"x": a}, {"x": b}])["x"]
        with device:
            x *= 2
        return device.unpack(x)[::-1]

    assert_array_equal(swapped_doubles(tf.constant(1), tf.constant(5)), [10, 2])


def test_components_may_differ_in_shape(device, staged):
    x = device.pack([tf.ones([2, 3]), tf.fill([5, 3], 2.0)])
    weight = tf.constant([1.0, 2.0, 3.0])
    assert x.shape.as_list() == [None, 3]
    with device, tf.GradientTape() as tape:
        tape.watch(weight)
        rows = tf.shape(x)[0]
        mean = staged(lambda x: tf.reduce_mean(tf.reshape(x * weight, [-1])[1:]))(x)
    assert lists(device, rows) == [2, 5]
    assert_allclose(lists(device, mean), [11 / 5, 58 / 14], rtol=1e-6)
    expected = [np.array([1, 2, 2]) / 5, np.array([8, 10, 10]) / 14]
    assert_allclose(lists(device, tape.gradient(mean, weight)), expected, rtol=1e-6)


def test_components_may_differ_in_rank(device):
    x = device.pack([tf.ones(3), tf.ones([2, 2])])
    assert x.shape.rank is None
    assert lists(device, tf.reduce_sum(x + 1)) == [6, 8]


def test_each_replica_has_its_own_variable(device, staged):
    with device:
        v = tf.Variable(device.pack([1.0, 10.0]))
        staged(lambda: v.assign_add(v))()
    v.assign_add(1.0)
    assert lists(device, v) == [3, 21]
    assert "numpy=21.0" in repr(v)


def test_each_replica_takes_its_own_way_through_a_function(device):
    @tf.function
    def collatz_steps(n):
        steps = 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        return steps

    with device:
        assert lists(device, collatz_steps(device.pack([6, 7]))) == [8, 16]


def test_each_replica_draws_its_own_random_numbers(device, staged):
    generator = tf.random.Generator.from_seed(1)
    with device:
        for draw in (lambda: tf.random.normal([4]), lambda: generator.normal([4])):
            first, second = lists(device, staged(draw)())
            assert first != second
        first, second = lists(device, tf.random.stateless_normal([4], [1, 2]))
    assert first == second


def test_one_value_can_be_read_only_if_the_replicas_agree(device):
    x = device.pack([1.0, 2.0])
    assert float(device.all_reduce("sum", x)) == 3
    assert f"{device.broadcast(x):.2f}" == "1.00"
    assert "numpy=2.0" in repr(x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="each replica has its own"):
        x.numpy()


COLLECTIVES = {
    "sum": (lambda d, x: d.all_reduce("sum", x), lambda a, b: a + b),
    "mean": (lambda d, x: d.all_reduce(tf.distribute.ReduceOp.MEAN, x), lambda a, b: (a + b) / 2),
    "broadcast": (lambda d, x: d.broadcast(x, source=1), lambda a, b: b + 0 * a),
    "gather": (lambda d, x: d.all_gather(x, axis=1), lambda a, b: tf.concat([a, b], 1)),
}


@pytest.mark.parametrize("name", COLLECTIVES)
def test_collectives_and_two_orders_of_their_gradients(device, staged, name):
    collective, on_one_device = COLLECTIVES[name]
    inputs = [tf.constant(each) for each in np.random.default_rng(0).normal(size=(2, 2, 40))]

    @staged
    def in_parallel(a, b):
        x = device.pack([a, b])
        with device:
            y = tf.sin(collective(device, x * x) * tf.cast(device.device_ids + 1, x.dtype))
        return device.unpack(y)

    def derivatives(function):
        with tf.GradientTape() as outer:
            outer.watch(inputs)
            with tf.GradientTape() as inner:
                inner.watch(inputs)
                outputs = function(*inputs)
            first = inner.gradient(outputs, inputs)
            size = [tf.square(each) for each in first]
        with tf.GradientTape() as alone:
            alone.watch(inputs)
            again = function(*inputs)
        return [*outputs, *first, *outer.gradient(size, inputs), *alone.gradient(again, inputs)]

    expected = derivatives(lambda a, b: [tf.sin(on_one_device(a * a, b * b) * k) for k in (1, 2)])
    for found, wanted in zip(derivatives(in_parallel), expected, strict=True):
        assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)


def test_gathering_components_of_different_sizes_and_its_gradient(device, staged):
    x = device.pack([tf.constant([1.0]), tf.constant([2.0, 3.0])])
    with device, tf.GradientTape() as tape:
        tape.watch(x)
        y = staged(lambda x: tf.square(device.all_gather(x)))(x)
    assert lists(device, y) == [[1, 4, 9]] * 2
    assert lists(device, tape.gradient(y, x)) == [[4], [8, 12]]


def test_a_collective_inside_a_loop(device):
    @tf.function
    def grow(x):
        while device.all_reduce("sum", x) < 20:
            x += device.broadcast(x)
        return x

    with device:
        assert lists(device, grow(device.pack([1, 3]))) == [16, 18]


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failure_on_one_replica_leaves_none_waiting(device, pair, staged, failing):
    with device:
        total = tf.Variable(0.0)

    @staged
    def step(index):
        total.assign_add(device.all_reduce("sum", tf.gather([1.0, 2.0], index)))

    with device:
        with pytest.raises(tf.errors.InvalidArgumentError, match="9") as caught:
            step(device.pack([0, 9] if failing else [9, 0]))
        assert pair[failing] in caught.value.__notes__[0]
        assert __file__ in str(caught.value)
        assert lists(device, total) == [0, 0]
        step(device.pack([0, 1]))
    assert lists(device, total) == [3, 3]


def test_adding_components_of_different_shapes_is_refused(device):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"float32\[1\] and float32\[2\]"):
        device.all_reduce("sum", device.pack([tf.ones(1), tf.ones(2)]))


def test_local_replicas_run_at_the_same_time():
    device, meeting = tf.distribute.ParallelDevice(["CPU:0", "CPU:1"]), threading.Barrier(2)

    @tf.function
    def meet():
        return tf.numpy_function(lambda: np.int32(meeting.wait(timeout=120)), [], tf.int32)

    with device:
        assert sorted(lists(device, meet())) == [0, 1]


def test_local_and_remote_components_together(workers, staged):
    device = tf.distribute.ParallelDevice([workers[0], "CPU:0", workers[1]])
    x = device.pack([tf.fill([100], value) for value in (1.0, 2.0, 4.0)])
    with device:
        y = staged(lambda x: device.all_reduce("sum", x)[0] - x[0])(x)
    assert lists(device, y) == [6, 5, 3]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda d: tf.distribute.ParallelDevice([]), "one or more devices"),
        (lambda d: tf.distribute.ParallelDevice("CPU:0"), "one or more devices"),
        (lambda d: tf.distribute.ParallelDevice(["CPU:1", "/cpu:1"]), "comes twice"),
        (lambda d: tf.distribute.ParallelDevice([d, "CPU:2"]), "cannot be a component"),
        (lambda d: d.pack([1.0]), "1 values for 2 components"),
        (lambda d: d.pack([1.0, 1]), "cannot pack"),
        (lambda d: d.all_reduce("max", 1.0), "'sum' or 'mean'"),
        (lambda d: d.broadcast(1.0, source=2), "no replica 2"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake(tf.distribute.ParallelDevice(["CPU:0", "CPU:1"]))


def test_eager_control_flow_and_callbacks_see_each_replicas_value(device, capsys):
    x, offset = device.pack([1.0, 6.0]), device.pack([10.0, 20.0])
    with device:
        with tf.GradientTape() as tape:
            tape.watch(x)
            chosen = tf.cond(x > 3, lambda: x * x + offset, lambda: -x)
        (doubled,) = tf.while_loop(lambda y: y < 20, lambda y: [2 * y], [x])
        halved = tf.numpy_function(lambda a: a / 2, [x], tf.float32)
        tf.print("x is", x)
    results = [lists(device, each) for each in (chosen, tape.gradient(chosen, x), doubled, halved)]
    assert results == [[-1, 56], [-1, 12], [32, 24], [0.5, 3]]
    assert sorted(capsys.readouterr().err.splitlines()) == ["x is 1", "x is 6"]


def test_replicas_that_disagree_about_entering_a_collective_get_an_error(device):
    @tf.function
    def lopsided(x):
        return device.all_reduce("sum", x) if x > 1 else x

    with device, pytest.raises(tf.errors.InvalidArgumentError, match="replicas disagree"):
        lopsided(device.pack([1, 2]))
