"""The short cuts of the backward pass and of the allocator."""

import threading

import numpy as np
import pytest

import tapeflow as tf
from tapeflow._src.base.primitives import p


def test_a_pass_may_start_within_another_over_the_same_nodes():
    @tf.custom_gradient
    def scaled_by_slope(value):
        return tf.identity(value), lambda g: g * tape.gradient(cube, x)

    x = tf.constant(2.0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        square = x * x
        cube = square * x
        total = square + cube + scaled_by_slope(cube)
    assert tape.gradient(total, x) == 4 + 12 + 12 * 12


def test_a_primitive_that_serves_as_a_gradient_takes_only_tensors():
    with pytest.raises(ValueError, match="only be given tensors"):
        p.floor.set_gradient("x", p.reshape, ("g", "x_shape"))
    assert not p.floor.differentiable


def test_small_tensors_outlive_the_thread_that_made_them():
    sizes, kept = range(1, 300, 7), []

    def replace_kept():
        kept[:] = [tf.ones([size]) * size for size in sizes for _ in range(20)]

    for _ in range(3):
        thread = threading.Thread(target=replace_kept)
        thread.start()
        thread.join()
    del kept[::2]
    kept += [tf.ones([size]) * size for size in sizes]
    assert all(np.array_equal(each, [len(each)] * len(each)) for each in kept)
