"""Products, diagonals, solvers and decompositions."""

import numpy as np

from generated.drawing import FLOATS, NUMBERS, WIDE, Case, call, generator

EQUATIONS = [
    "ij,jk->ik",
    "ij,kj",
    "bij,bjk->bik",
    "ij,ij->",
    "i,j->ij",
    "ii->i",
    "ii",
    "ijk->kij",
    "ijk->j",
    "...ij,...jk->...ik",
    "ab,bc,cd->ad",
    "bqhd,bkhd->bhqk",
    "iij,jk->ki",
    "a...,a...->...",
    "ij,j,jk->k",
]


def transposed(x, really=True):
    return np.swapaxes(x, -1, -2) if really else x


def well_conditioned(draw, rows, columns, batch=None):
    """With distinct singular values, so that the vectors are defined up to their signs."""
    shape, dtype = (
        (*(draw.shape(0, 2) if batch is None else batch), rows, columns),
        draw.dtype(WIDE),
    )
    x = draw.array(shape, dtype, -1, 1)
    steps = np.eye(*x.shape[-2:]) * (4 + 3 * np.arange(x.shape[-1]))
    return (x / 4 + steps).astype(dtype)


@generator
def matmul(draw):
    (m, k, n), batch = (draw.size() * draw.pick([1, 1, 3]) for _ in range(3)), draw.shape(0, 2)
    dtype, flip_a, flip_b = draw.dtype((*FLOATS, "int32", "int64")), draw.chance(), draw.chance()
    a = draw.array(draw.broadcastable(batch) + ((k, m) if flip_a else (m, k)), dtype, -1, 1)
    b = draw.array(draw.broadcastable(batch) + ((n, k) if flip_b else (k, n)), dtype, -1, 1)
    return call(
        "matmul", [a, b], lambda a, b: transposed(a, flip_a) @ transposed(b, flip_b), flip_a, flip_b
    )


@generator
def einsum(draw):
    equation, dtype, hidden = (
        draw.pick(EQUATIONS),
        draw.pick((*WIDE, "int32")),
        draw.shape(0, 2, least=1),
    )
    sizes = {letter: draw.size(1) for letter in "abcdhijkq"}
    shapes = [
        [
            size
            for letter in term
            for size in (draw.broadcastable(hidden) if letter == "." else [sizes[letter]])
        ]
        for term in equation.replace("...", ".").split("->")[0].split(",")
    ]
    arrays = [draw.array(shape, dtype, -1, 1) for shape in shapes]
    return Case(
        equation,
        lambda tf, *xs: tf.einsum(equation, *xs),
        arrays,
        lambda *xs: np.einsum(equation, *xs),
    )


@generator
def tensordot(draw):
    shared, dtype = draw.shape(0, 2), draw.pick(WIDE)
    a, b = (
        draw.array(draw.shape(0, 2) + shared, dtype),
        draw.array(shared + draw.shape(0, 2), dtype),
    )
    return call("tensordot", [a, b], lambda a, b: np.tensordot(a, b, len(shared)), len(shared))


@generator
def band_part(draw):
    x = draw.array(draw.shape(2), draw.pick(NUMBERS))
    lower, upper = draw.integer(-1, x.shape[-2]), draw.integer(-1, x.shape[-1])
    return call(
        "linalg.band_part",
        [x],
        lambda x: np.triu(np.tril(x, 99 if upper < 0 else upper), -99 if lower < 0 else -lower),
        lower,
        upper,
    )


@generator
def diagonals(draw):
    x = draw.array(draw.shape(2, least=1), draw.pick(NUMBERS))
    low, high = sorted(draw.integer(1 - x.shape[-2], x.shape[-1] - 1) for _ in range(2))
    if draw.chance(0.3):
        return call("linalg.diag_part", [x], lambda x: np.diagonal(x, low, -2, -1), k=low)
    band = {
        "k": (low, high),
        "align": draw.pick(["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"]),
    }

    def round_trip(tf, x):
        rows, columns = tf.shape(x)[-2], tf.shape(x)[-1]
        parts = tf.linalg.diag_part(x, padding_value=7, **band)
        return tf.linalg.diag(parts, num_rows=rows, num_cols=columns, **band), tf.linalg.set_diag(
            x * 0, parts, **band
        )

    if draw.chance():
        return call("linalg.diag_part", [x], None, padding_value=7, **band)
    return Case(
        f"diagonals {band}", round_trip, [x], lambda x: [np.triu(np.tril(x, high), low)] * 2
    )


@generator
def solve(draw):
    n, adjoint, lower = draw.size(1), draw.chance(), draw.chance()
    a = well_conditioned(draw, n, n)
    b = draw.array((*a.shape[:-1], draw.size(1)), a.dtype.name)
    if draw.chance():
        return call(
            "linalg.solve", [a, b], lambda a, b: np.linalg.solve(transposed(a, adjoint), b), adjoint
        )
    triangle = np.tril if lower else np.triu
    return call(
        "linalg.triangular_solve",
        [a, b],
        lambda a, b: np.linalg.solve(transposed(triangle(a), adjoint), b),
        lower,
        adjoint,
    )


@generator
def square_function(draw):
    name, n = draw.pick(["inv", "det", "slogdet", "cholesky", "eigvalsh"]), min(draw.size(1), 9)
    a = well_conditioned(draw, n, n)
    return call(f"linalg.{name}", [a], getattr(np.linalg, name))


@generator
def least_squares(draw):
    a = well_conditioned(draw, draw.size(1), draw.size(1))
    if draw.chance():
        return call("linalg.pinv", [a], np.linalg.pinv)
    b = draw.array((*a.shape[:-1], 2), a.dtype.name)
    return call("linalg.lstsq", [a, b], lambda a, b: np.linalg.pinv(a) @ b, fast=draw.chance())


@generator
def decomposition(draw):
    """Squares hide the signs of the vectors."""
    name, rows = draw.pick(["qr", "svd", "eigh"]), draw.size(1)
    a = well_conditioned(draw, rows, rows if name == "eigh" else draw.size(1))

    def expected(a):
        if name != "svd":
            return [part**2 for part in getattr(np.linalg, name)(a)]
        u, s, vt = np.linalg.svd(a, full_matrices=False)
        return s**2, u**2, transposed(vt) ** 2

    return Case(
        name, lambda tf, a: [part * part for part in getattr(tf.linalg, name)(a)], [a], expected
    )


@generator
def norm(draw):
    x, keepdims = draw.array(draw.shape(2, least=1), draw.dtype(WIDE)), draw.chance()
    axis = tuple(draw.rng.permutation(x.ndim)[:2].tolist()) if draw.chance() else draw.axis(x.shape)
    order = draw.pick([1, np.inf, "fro"] if isinstance(axis, tuple) else [1, 2, 3, np.inf])
    return call(
        "norm", [x], lambda x: np.linalg.norm(x, order, axis, keepdims), order, axis, keepdims
    )
