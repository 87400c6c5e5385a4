"""Decompositions of the matrices that trouble them, judged by rebuilding the input."""

import numpy as np
import pytest

import tapeflow as tf

_rng = np.random.default_rng(0)
MATRICES = {
    "tall": _rng.normal(size=(60, 35)),
    "wide": _rng.normal(size=(7, 40)),
    "rank two": _rng.normal(size=(12, 2)) @ _rng.normal(size=(2, 12)),
    "zero": np.zeros((4, 3)),
    "identity": np.eye(5),
    "nilpotent": np.eye(6, k=1),
    "hilbert": 1 / (1 + np.add.outer(np.arange(14), np.arange(14))),
    "huge": 1e200 * _rng.normal(size=(5, 5)),
    "tiny": 1e-200 * _rng.normal(size=(5, 5)),
}
each_matrix = pytest.mark.parametrize("a", MATRICES.values(), ids=MATRICES)


def assert_close(got, want, a):
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-12 * abs(a).max())


def assert_orthonormal(*factors):
    for q in factors:
        np.testing.assert_allclose(q.T @ q, np.eye(q.shape[1]), atol=1e-12)


@each_matrix
@pytest.mark.parametrize("full", [False, True])
def test_svd(a, full):
    s, u, v = map(np.asarray, tf.linalg.svd(a, full))
    assert_close(s, np.linalg.svd(a, compute_uv=False), a)
    assert_close(u[:, : len(s)] * s @ v[:, : len(s)].T, a, a)
    assert_orthonormal(u, v)


@each_matrix
@pytest.mark.parametrize("full", [False, True])
def test_qr(a, full):
    q, r = map(np.asarray, tf.linalg.qr(a, full))
    assert_close(q @ np.triu(r), a, a)
    assert_orthonormal(q)


@each_matrix
def test_eigh(a):
    square = a[: min(a.shape), : min(a.shape)]
    symmetric = square + square.T
    values, vectors = map(np.asarray, tf.linalg.eigh(np.tril(symmetric)))
    assert_close(values, np.linalg.eigvalsh(symmetric), a)
    assert_close(vectors * values @ vectors.T, symmetric, a)
    assert_orthonormal(vectors)


@pytest.mark.parametrize("name", ["svd", "qr", "eigh"])
def test_nan_gives_nan_rather_than_a_hang(name):
    assert all(
        np.isnan(part).all() for part in getattr(tf.linalg, name)([[1.0, 0.0], [np.nan, 1.0]])
    )
