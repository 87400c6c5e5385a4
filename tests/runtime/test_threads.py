import multiprocessing
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tapeflow as tf


def heavy_results():
    def draw(*shape):
        return tf.random.stateless_normal(shape, [1, len(shape)])

    x, images, filters = draw(515, 700), draw(6, 20, 20, 8), draw(3, 3, 8, 12)
    with tf.GradientTape() as tape:
        tape.watch([images, filters])
        pooled = tf.nn.max_pool2d(tf.nn.conv2d(images, filters, 1, "SAME"), 3, 2, "SAME")
    results = [
        *(x, tf.exp(x) + x[0], tf.transpose(x), tf.nn.softmax(x), tf.sort(x), pooled),
        *(tf.reduce_sum(x, axis) for axis in (None, 0, 1)),
        *(tf.matmul(x[:rows], x, transpose_b=True) for rows in (2, 9, 515)),
        *(x[:5, :515] @ x, draw(3, 90, 90) @ draw(3, 90, 90)),
        *tape.gradient(pooled, [images, filters]),
    ]
    return [result.numpy().tobytes() for result in results]


def test_results_do_not_depend_on_the_number_of_threads(set_threads):
    set_threads(1)
    alone = heavy_results()
    for count in (2, 3, 8):
        set_threads(count)
        assert tf.config.threading.get_intra_op_parallelism_threads() == count
        assert heavy_results() == alone


@pytest.mark.parametrize("count", [-1, 10**6])
def test_a_senseless_number_of_threads_is_refused(count):
    with pytest.raises(ValueError, match="from 0 to 1024"):
        tf.config.threading.set_intra_op_parallelism_threads(count)


def test_python_threads_run_ops_and_tapes_at_once():
    expected = heavy_results()
    with ThreadPoolExecutor(4) as pool:
        assert all(result == expected for result in pool.map(lambda _: heavy_results(), range(8)))


def test_a_tape_sees_only_its_own_thread():
    x = tf.Variable(2.0)
    with tf.GradientTape() as tape, ThreadPoolExecutor(1) as pool:
        y = x * pool.submit(lambda: x * x).result()
    assert tape.gradient(y, x) == 4


def test_updates_of_a_variable_are_atomic():
    v = tf.Variable(tf.zeros([50_000]))

    def work(_):
        for _ in range(100):
            v.assign_add(tf.ones([50_000]))
            seen = v.read_value()
            assert tf.reduce_min(seen) == tf.reduce_max(seen)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (v.numpy() == 400).all()


@pytest.mark.parametrize("work", ["x @ x", "optimizer.apply([x[0]], [v])", "slope()"])
def test_a_daemon_thread_at_work_does_not_crash_the_exit(work):
    script = f"""
        import threading, time
        import tapeflow as tf

        x, v, optimizer = tf.ones([300, 300]), tf.Variable(tf.ones([300])), tf.optimizers.Adam()
        has_worked = threading.Event()

        def slope():
            with tf.GradientTape() as tape:
                y = tf.custom_gradient(lambda x: (x, lambda g: time.sleep(0.001) or g))(v * v)
            tape.gradient(y, v)

        def loop():
            while True:
                {work}
                has_worked.set()

        threading.Thread(target=loop, daemon=True).start()
        assert has_worked.wait(60)
    """
    assert subprocess.run([sys.executable, "-c", textwrap.dedent(script)]).returncode == 0


def _in_child(pipe):
    pipe.send((heavy_results(), tf.random.uniform([8]).numpy()))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_computes_and_draws_its_own_numbers(set_threads):
    set_threads(3)
    tf.random.set_seed(None)
    expected, context = heavy_results(), multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=_in_child, args=(theirs,), daemon=True)
    child.start()
    assert ours.poll(120)
    results, draws = ours.recv()
    child.join()
    assert results == expected
    assert not np.array_equal(draws, tf.random.uniform([8]))
