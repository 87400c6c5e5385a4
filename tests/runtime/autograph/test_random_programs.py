"""Eager, traced and optimized runs of random programs give the same results and gradients.

Set TAPEFLOW_TEST_PROGRAMS to try more of them.
"""

import os

import numpy as np
import pytest
from autograph.programs import load, source_of

import tapeflow as tf

COUNT = int(os.environ.get("TAPEFLOW_TEST_PROGRAMS", "21"))


@pytest.fixture
def set_optimizing():
    def choose(is_on):
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not is_on})

    yield choose
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": None})


def differentiated(function, total):
    """Gives the gradients of the first result in its place, and then all the results."""

    def run(x, y, rows, n):
        with tf.GradientTape() as tape:
            tape.watch([x, y, rows])
            results = function(x, y, rows, n)
            target = tf.sin(results[0])
        gradients = tape.gradient(target, [x, y, rows, total], unconnected_gradients="zero")
        return *map(tf.convert_to_tensor, gradients), *results

    return run


def outcomes(function, total, seed):
    rng, found = np.random.default_rng(seed), []
    for n in range(4):
        total.assign(0.5)
        floats = (tf.constant(rng.uniform(-1, 1, shape)) for shape in (3, 3, (2, 3)))
        found += [*function(*floats, tf.constant(n)), total.read_value()]
    return found


@pytest.mark.parametrize("seed", range(COUNT))
def test_program(seed, tmp_path, set_optimizing):
    source, total = source_of(seed), tf.Variable(0.5, dtype=tf.float64)
    module = load(source, tmp_path / "program.py")

    def program(x, y, rows, n):
        return module.run(x, y, rows, n, seed % 2 == 0, total)

    def traced(function):
        shapes = ([None], [None], [None, None]) if seed % 3 == 0 else ([3], [3], [2, 3])
        specs = [tf.TensorSpec(shape, tf.float64) for shape in shapes]
        return tf.function(function, [*specs, tf.TensorSpec([], tf.int32)])

    def gradient(function):
        return differentiated(function, total)

    # The gradient is taken inside the function, through it, or at second order both ways.
    eager, graph = [
        (gradient(program), traced(gradient(program))),
        (gradient(program), gradient(traced(program))),
        (gradient(program), traced(gradient(traced(program)))),
        (gradient(gradient(program)), gradient(traced(gradient(program)))),
    ][seed % 7 // 2]
    expected = outcomes(eager, total, seed)
    for is_optimizing in (False, True):
        set_optimizing(is_optimizing)
        for got, want in zip(outcomes(graph, total, seed), expected, strict=True):
            np.testing.assert_allclose(got, want, 1e-9, 1e-11, err_msg=source, strict=True)
