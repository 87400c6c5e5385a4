"""Strings, complex numbers and host primitives on other devices."""

import numpy as np
import pytest

import tapeflow as tf

SAMPLES = {
    "string": np.array([[b"a", b"\0"], [b"a", b"b" * 99]], object),
    "complex128": np.array([[1j, 2], [1j, 3 + 4j]]),
}


@pytest.mark.parametrize("array", SAMPLES.values(), ids=SAMPLES)
def test_replicas_compute_with_them(strategy, staged, array):
    with strategy.scope():
        v = tf.Variable(array[0])

    @staged
    def step(x):
        row = x[tf.distribute.get_replica_context().replica_id_in_sync_group]
        return tf.where(row == v, row, row + v)

    results = strategy.experimental_local_results(strategy.run(step, [tf.constant(array)]))
    expected = np.where(array == array[0], array, array + array[0])
    assert [each.numpy().tolist() for each in results] == expected.tolist()


def test_a_host_primitive_runs_on_its_operands_device_with_a_gradient(pair, staged):
    with tf.device(pair[1]):
        x = tf.Variable([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        y = staged(lambda: tf.signal.irfft(tf.signal.rfft(x) * 2, [3]))()
    assert y.device == staged(lambda: x * 2)().device
    np.testing.assert_allclose([y, tape.gradient(y, x)], [[2, 4, 6], [2, 2, 2]], 1e-6)
