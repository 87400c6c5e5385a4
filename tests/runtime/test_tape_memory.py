"""What tapes keep, and when they let go."""

import gc
import subprocess
import sys
import textwrap
import weakref

import numpy as np
import pytest

import tapeflow as tf


def tracked_buffer():
    """A tensor, and a reference that is dead once nothing holds its memory."""
    array = np.ones(4, "float32")
    return tf.experimental.dlpack.from_dlpack(array), weakref.ref(array)


def test_only_what_the_gradient_needs_is_kept():
    x = tf.Variable(tf.ones([4]))
    (term, term_memory), (factor, factor_memory) = tracked_buffer(), tracked_buffer()
    with tf.GradientTape() as tape:
        y = (x + term) * factor
    del term, factor
    assert term_memory() is None
    assert factor_memory() is not None
    tape.gradient(y, x)
    assert factor_memory() is None


def test_a_branch_that_nothing_uses_is_freed_at_once():
    x, (factor, memory) = tf.Variable(tf.ones([4])), tracked_buffer()
    with tf.GradientTape(persistent=True):
        unused = tf.exp(x * factor)
        del factor, unused
        assert memory() is None


def test_values_are_freed_during_the_backward_pass():
    x, (factor, memory) = tf.Variable(tf.ones([4])), tracked_buffer()
    seen = []

    @tf.custom_gradient
    def probe(value):
        return value, lambda upstream: seen.append(memory()) or upstream

    with tf.GradientTape() as tape:
        y = probe(x) * factor
    del factor
    tape.gradient(y, x)
    assert seen == [None]


def test_a_result_that_outlives_its_tape_keeps_nothing():
    x, (factor, memory) = tf.Variable(tf.ones([4])), tracked_buffer()
    with tf.GradientTape(), tf.GradientTape():
        y = tf.tanh(x * factor)
    del factor
    assert memory() is None
    assert y.shape == (4,)


def test_forward_mode_keeps_no_history():
    x, (factor, memory) = tf.ones([4]), tracked_buffer()
    with tf.autodiff.ForwardAccumulator(x, x) as accumulator:
        y = tf.exp(x * factor)
        del factor
        assert memory() is None
    np.testing.assert_allclose(accumulator.jvp(y), np.e, rtol=1e-6)


def test_recompute_grad_keeps_no_inner_value():
    memories = []

    @tf.recompute_grad
    def block(x):
        factor, memory = tracked_buffer()
        memories.append(memory)
        return x * factor

    x = tf.Variable(tf.ones([4]))
    with tf.GradientTape() as tape:
        y = block(x)
    assert memories[0]() is None
    np.testing.assert_array_equal(tape.gradient(y, x), 1)


def test_a_tape_in_a_cycle_is_collected():
    def record():
        x = tf.Variable(1.0)
        with tf.GradientTape() as tape:
            tape.result = tf.custom_gradient(
                lambda value: (value, lambda upstream: tape and upstream)
            )(x)
        return weakref.ref(x)

    variable = record()
    gc.collect()
    assert variable() is None


@pytest.mark.parametrize("differentiates", [True, False])
def test_a_chain_of_100_000_ops(differentiates):
    x = tf.Variable(1.0, dtype=tf.float64)
    with tf.GradientTape() as tape:
        y = x
        for _ in range(100_000):
            y = y * 1.00001
    if differentiates:
        assert float(tape.gradient(y, x)) == pytest.approx(1.00001**100_000)
    reference = weakref.ref(y)
    del y
    assert reference() is None


def test_an_embedding_is_updated_in_place_from_a_sparse_gradient():
    table = tf.Variable(tf.ones([100_000, 4], tf.float16))

    def address():
        return np.asarray(table.read_value()).ctypes.data

    before = address()
    with tf.GradientTape() as tape:
        loss = tf.nn.embedding_lookup(table, [7, 9]) + tf.gather(table, [7, 7])
    gradient = tape.gradient(loss, table)
    tf.optimizers.SGD(0.25).apply_gradients([(gradient, table)])
    assert gradient.values.shape == (4, 4)
    assert address() == before
    assert table[6:10, 0].numpy().tolist() == [1, 0.25, 1, 0.75]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat_over_100_000_training_steps():
    script = """
        from pathlib import Path
        import tapeflow as tf

        w, x = tf.Variable(tf.ones([8, 3])), tf.ones([4, 8])
        for step in range(100_001):
            with tf.GradientTape() as tape:
                logits = tf.tanh(x @ w[:])
                loss = tf.nn.sparse_softmax_cross_entropy_with_logits([0, 1, 2, 0], logits)
            w.assign_sub(0.01 * tape.gradient(loss, w))
            if step in (2000, 100_000):
                print(Path("/proc/self/statm").read_text().split()[1])
    """
    output = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], text=True)
    early_pages, late_pages = map(int, output.split())
    assert late_pages - early_pages < 64
