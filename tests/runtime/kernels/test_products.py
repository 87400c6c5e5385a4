"""Each path of the matrix product. Small integers make every sum exact."""

import itertools

import numpy as np
import pytest

import tapeflow as tf
from tapeflow._src.base.primitives import p
from tapeflow._src.passes.products import Action

ADD, MULTIPLY, AT_LEAST, AT_MOST = map(int, Action)

SIZES = {
    "keeps the panels of b": (530, 37, 75),
    "two column blocks": (150, 500, 1045),
    "packs a": (25, 530, 2051),
    "slabs": (9, 8300, 21),
    "streams b": (7, 250, 301),
    "streams b in slabs": (3, 1031, 270),
    "dots": (3, 4200, 19),
    "matrix times vector": (77, 90, 1),
    "one row": (1, 45, 1501),
    "a lone last row": (13, 500, 101),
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


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_edge_of_a_packed_panel(dtype, isa):
    rng = np.random.default_rng(0)
    for n, flip in itertools.product([*range(1, 70, 3), 127, 128, 129], (False, True)):
        a, b = (rng.integers(-3, 4, x).astype(dtype) for x in ((5 + n % 9, 131), (131, n)))
        steady = tf.constant(b.T if flip else b)
        for _ in range(3):
            assert np.array_equal(tf.matmul(a, steady, transpose_b=flip), a @ b), (n, flip)


def test_padding_does_not_spread_an_infinity(isa):
    a, b = np.ones((7, 3), "float32"), np.ones((3, 5), "float32")
    a[2, 1] = np.inf
    np.testing.assert_array_equal(tf.matmul(a, b), np.einsum("ik,kj", a, b))


def fractions(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype("float32")


@pytest.mark.parametrize("path", SIZES)
def test_a_fused_product_has_the_bits_of_separate_ops(path, isa):
    m, k, n = SIZES[path]
    a, b = tf.constant(fractions(m, k)), tf.constant(fractions(n, k))
    for right, flip in ((b, True), (tf.transpose(b), False)):
        plain = tf.matmul(a, right, transpose_b=flip)
        scale, addend = fractions(n), fractions(m, n)
        expected = tf.minimum(tf.nn.relu(plain * scale + addend), 0.5)
        operands = [a, right, scale, addend, np.float32(0), np.float32(0.5)]
        for _ in range(3):  # By then the right operand is packed.
            fused = p.fused_matmul(operands, (MULTIPLY, ADD, AT_LEAST, AT_MOST, False, flip))
            assert np.array_equal(fused, expected)


@pytest.mark.parametrize("operand", [(), (1, 1), (9,), (1, 9), (7, 1), (7, 9), (3, 7, 9)])
@pytest.mark.parametrize(("stack", "depth"), [((), 5), ((3,), 5), ((3,), 0)])
def test_a_fused_product_broadcasts(stack, depth, operand):
    a, b, c = fractions(3, 7, depth), fractions(*stack, depth, 9), fractions(*operand)
    fused = p.fused_matmul([a, b, c, c], (ADD, MULTIPLY, False, False))
    assert np.array_equal(fused, (tf.matmul(a, b) + c) * c)


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ((5, 2, 4), (ADD, False, False), "cannot broadcast an operand"),
        ((4,), (AT_MOST, False, False), "a limit must be a scalar"),
        ((4,), (9, False, False), "there is no action 9"),
        ((4,), (ADD, False), "a flag for each factor"),
    ],
)
def test_a_fused_product_checks_its_steps(shape, settings, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        p.fused_matmul([fractions(2, 3), fractions(3, 4), fractions(*shape)], settings)


@pytest.mark.parametrize("path", SIZES)
def test_products_depend_neither_on_the_threads_nor_on_packing(path, set_threads):
    m, k, n = SIZES[path]
    a, b, addend, outcomes = fractions(m, k), tf.constant(fractions(k, n)), fractions(m, n), set()
    for threads in (1, 3, 2, 1, 3, 8):
        set_threads(threads)
        outcomes.add(p.fused_matmul([a, b, addend], (ADD, False, False)).numpy().tobytes())
    assert len(outcomes) == 1


def test_a_long_product_keeps_its_precision(isa):
    a, b = abs(fractions(400_000, 7)) + 1, abs(fractions(400_000, 9)) + 1
    np.testing.assert_allclose(tf.matmul(a, b, True), a.T.astype(float) @ b, rtol=3e-7)
