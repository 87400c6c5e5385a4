"""Each path of the matrix product. Small integers make every sum exact."""

import itertools

import numpy as np
import pytest

import tapeflow as tf

SIZES = {
    "packs both": (150, 300, 530),
    "two column blocks": (14, 20, 1100),
    "streams b": (7, 50, 301),
    "dots": (3, 4200, 19),
    "matrix times vector": (77, 90, 1),
    "deep": (13, 1030, 33),
}


def check(m, k, n, dtype):
    rng = np.random.default_rng([m, k, n])
    a, b = (rng.integers(-3, 4, shape).astype(dtype) for shape in ((m, k), (k, n)))
    for flip_a, flip_b in itertools.product((False, True), repeat=2):
        got = tf.matmul(a.T if flip_a else a, b.T if flip_b else b, flip_a, flip_b)
        assert np.array_equal(got, a @ b), (m, k, n, flip_a, flip_b)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("path", SIZES)
def test_blocked_paths(path, dtype, isa):
    check(*SIZES[path], dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_edge_of_the_tile(dtype, isa):
    for m, n in itertools.product(range(1, 15), range(1, 70)):
        check(m, 5, n, dtype)


def test_padding_does_not_spread_an_infinity(isa):
    a, b = np.ones((7, 3), "float32"), np.ones((3, 5), "float32")
    a[2, 1] = np.inf
    np.testing.assert_array_equal(tf.matmul(a, b), np.einsum("ik,kj", a, b))
