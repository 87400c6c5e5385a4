"""Kernels that work row by row, on lengths around those of a vector and of a group of rows."""

import itertools

import numpy as np
import pytest

import tapeflow as tf
from tapeflow._src.base.primitives import p

SHAPES = [(1, 1), (70, 3), (33, 10), (41, 67), (5, 1025), (3, 5000), (700, 101)]
TOLERANCE = {"float32": 2e-6, "float64": 1e-14}


def values(shape, dtype):
    return np.random.default_rng(shape).uniform(-4, 4, shape).astype(dtype)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("shape", SHAPES)
def test_softmax_and_cross_entropy(shape, dtype, isa):
    logits, upstream = values(shape, dtype), values(shape[:1], dtype)
    labels = np.random.default_rng(0).integers(shape[1], size=shape[0])
    wide, is_label = logits.astype(float), labels[:, None] == np.arange(shape[1])
    logs = wide - np.log(np.exp(wide).sum(1, keepdims=True))
    for got, expected in (
        (p.softmax(logits), np.exp(logs)),
        (p.log_softmax(logits), logs),
        (p.sparse_cross_entropy(logits, labels), -logs[is_label]),
        (
            p.sparse_cross_entropy_gradient(upstream, logits, labels),
            (np.exp(logs) - is_label) * upstream[:, None],
        ),
    ):
        np.testing.assert_allclose(got, expected, rtol=TOLERANCE[dtype], atol=TOLERANCE[dtype])


@pytest.mark.parametrize("label", [-1, 3])
def test_a_label_must_be_a_class(label):
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"label {label} is not in \[0, 3\)"):
        tf.nn.sparse_softmax_cross_entropy_with_logits([0, label], values((2, 3), "float32"))


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_gelu_by_tanh_and_its_slope(dtype, isa):
    x = np.linspace(-12, 12, 1001).astype(dtype)
    wide = x.astype(complex) + 1e-20j  # The imaginary part then carries the derivative.
    cube = float(np.float32(0.044715)) * wide**3
    expected = wide / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (wide + cube)))
    np.testing.assert_allclose(p.gelu_tanh(x), expected.real, atol=TOLERANCE[dtype])
    slope = p.gelu_tanh_gradient(tf.constant(2, dtype), x) / 2
    np.testing.assert_allclose(slope, expected.imag * 1e20, atol=2 * TOLERANCE[dtype])
    assert np.array_equal(p.gelu_tanh_gradient(1, tf.constant([-1e15, 1e15], dtype)), [0, 1])


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64"])
@pytest.mark.parametrize("shape", [*SHAPES, (9000, 13), (40, 3, 5)])
def test_a_repeated_row_on_either_side(shape, dtype, isa):
    whole, row = values(shape, dtype), values((1, *shape[1:]), dtype)
    assert np.array_equal(tf.subtract(whole, row), whole - row)
    assert np.array_equal(tf.less(row[0], whole), row < whole)


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float64"])
def test_every_edge_of_a_transpose(dtype, isa):
    large = [(1029, 256), (131, 2048), (3, 2**17)]  # With round strides, which are staged.
    for rows, columns in [*itertools.product([2, 3, 4, 7, 8, 9, 17, 64, 259], repeat=2), *large]:
        x = np.arange(2 * rows * columns).reshape(2, rows, columns).astype(dtype)
        assert np.array_equal(tf.transpose(x, [0, 2, 1]), x.transpose(0, 2, 1))
