"""Gradients of products, solvers and decompositions. All but matmul's hold for complex numbers."""

import math

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import Shape
from tapeflow._src.base.gradients import gradient
from tapeflow._src.base.overloads import conjugate
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import ones
from tapeflow._src.ops.diagonals import band_part, diag, diag_part, set_diag
from tapeflow._src.ops.reductions import reduce_any
from tapeflow._src.ops.shapes import adjoint
from tapeflow._src.ops.sizes import branch_on
from tapeflow._src.ops.solvers import inv
from tapeflow._src.values.conversion import cast_tensor


def _adjoint_times(a: Tensor, b: Tensor) -> Tensor:
    return p.matmul(conjugate(a), b, True, False)


def _times_adjoint(a: Tensor, b: Tensor) -> Tensor:
    return p.matmul(a, conjugate(b), False, True)


@gradient(p.matmul, "a")
def matmul_a(g: Tensor, b: Tensor, transpose_a: int, transpose_b: int) -> Tensor:
    return (
        p.matmul(b, g, transpose_b, True) if transpose_a else p.matmul(g, b, False, not transpose_b)
    )


@gradient(p.matmul, "b")
def matmul_b(
    g: Tensor, a: Tensor, b_shape: Shape | Tensor, transpose_a: int, transpose_b: int
) -> Tensor:
    if isinstance(b_shape, tuple) and len(b_shape) == 2 < (a.ndim or 0) and not transpose_a:
        # One tall product, in place of a product for each matrix and a sum over them.
        a, g = (p.reshape(each, (math.prod(each._dims[:-1]), each._dims[-1])) for each in (a, g))
    return (
        p.matmul(g, a, True, transpose_a) if transpose_b else p.matmul(a, g, not transpose_a, False)
    )


@gradient(p.solve, "b")
def solve_b(g: Tensor, a: Tensor) -> Tensor:
    return p.solve(adjoint(a), g)


@gradient(p.solve, "a")
def solve_a(g: Tensor, a: Tensor, result: Tensor) -> Tensor:
    return -_times_adjoint(solve_b(g, a), result)


@gradient(p.triangular_solve, "b")
def triangular_solve_b(g: Tensor, a: Tensor, lower: int) -> Tensor:
    return p.triangular_solve(adjoint(a), g, not lower)


@gradient(p.triangular_solve, "a")
def triangular_solve_a(g: Tensor, a: Tensor, result: Tensor, lower: int) -> Tensor:
    whole = -_times_adjoint(triangular_solve_b(g, a, lower), result)
    return band_part(whole, -1, 0) if lower else band_part(whole, 0, -1)


@gradient(p.det)
def det(g: Tensor, a: Tensor, result: Tensor) -> Tensor:
    """The cofactors: from the inverse where there is one, and otherwise from the SVD."""

    def by_svd() -> Tensor:
        s, u, v = p.svd.many(a, True, False)
        others = p.cumprod(s, -1, True, False) * p.cumprod(s, -1, True, True)
        scale = g * p.stop_gradient(conjugate(p.det(u)) * p.det(v))
        return _times_adjoint(u * (scale[..., None] * others)[..., None, :], v)

    def by_inverse() -> Tensor:
        return (g * conjugate(result))[..., None, None] * inv(a, adjoint=True)

    return branch_on(reduce_any(p.equal(result, 0)), by_svd, by_inverse)


@gradient(p.slogdet)
def slogdet(gs: list[Tensor], a: Tensor) -> Tensor:
    return gs[1][..., None, None] * inv(a, adjoint=True)


def _lower_with_half_diagonal(x: Tensor) -> Tensor:
    return band_part(set_diag(x, 0.5 * diag_part(x)), -1, 0)


def _symmetrized(x: Tensor) -> Tensor:
    return x + adjoint(x)


def _inverse_gaps(values: Tensor) -> Tensor:
    """1 / (values[j] - values[i]), but zero where only rounding parts the two."""
    row, column = values[..., None, :], values[..., :, None]
    last_bits = (2**-20 if values.dtype.real_dtype.size == 4 else 2**-49) * p.maximum(
        abs(row), abs(column)
    )
    return _reciprocal_above(row - column, _noise(values) + last_bits)


def _noise(values: Tensor) -> Tensor:
    """The error of a decomposition, which works in float64, in each of its values."""
    return 2**-49 * p.reduce_max(abs(values), True, -1)[..., None]


def _reciprocal_above(x: Tensor, least: Tensor) -> Tensor:
    return p.divide_no_nan(1, p.select(abs(x) > least, x, 0))


@gradient(p.cholesky)
def cholesky(g: Tensor, result: Tensor) -> Tensor:
    inverse = p.triangular_solve(result, diag(ones(result._dims[:-1], g.dtype)), True)
    middle = _lower_with_half_diagonal(_adjoint_times(result, g))
    return 0.5 * _symmetrized(_adjoint_times(inverse, middle) @ inverse)


def _square_qr(q: Tensor, r: Tensor, gq: Tensor, gr: Tensor) -> Tensor:
    middle = _symmetrized(_lower_with_half_diagonal(_times_adjoint(r, gr) - _adjoint_times(gq, q)))
    return adjoint(p.triangular_solve(r, adjoint(gq + q @ middle), False))


@gradient(p.qr)
def qr(gs: list[Tensor], a: Tensor, results: list[Tensor]) -> Tensor:
    (q, r), (gq, gr), (rows, columns) = results, gs, a._dims[-2:]
    message = "the full QR of a tall matrix has no gradient; use full_matrices=False"
    require(q._dims[-1] <= columns, message, kind=NotImplementedError)

    def wide() -> Tensor:
        extra, g_extra = a[..., rows:], gr[..., rows:]
        square = _square_qr(q, r[..., :rows], gq + _times_adjoint(extra, g_extra), gr[..., :rows])
        return p.concat([square, q @ g_extra], -1)

    return branch_on(rows >= columns, lambda: _square_qr(q, r, gq, gr), wide)


@gradient(p.eigh)
def eigh(gs: list[Tensor], a: Tensor, results: list[Tensor], has_vectors: int) -> Tensor:
    """Only the lower triangle is read, so the upper one's share is folded into it."""
    values, vectors = results if has_vectors else p.eigh.many(a, True)
    middle = diag(gs[0])
    if has_vectors:
        middle += _inverse_gaps(values) * _adjoint_times(vectors, gs[1])
    return _lower_with_half_diagonal(_symmetrized(_times_adjoint(vectors @ middle, vectors)))


def _singular_vectors(s: Tensor, u: Tensor, gu: Tensor, v: Tensor) -> Tensor:
    """What the gradient of the left singular vectors adds. `v` is in the thin form."""
    rank = s._dims[-1]
    message = "the full SVD of this shape has no gradient; use full_matrices=False"
    require(u._dims[-1] <= rank + 1, message, kind=NotImplementedError)
    (u, spare), (gu, g_spare) = (p.split.many(each, (rank, -1), -1) for each in (u, gu))
    overlap, row = _adjoint_times(u, gu), s[..., None, :]
    # s[j] / (s[j]^2 - s[i]^2) in partial fractions, of which one lasts where the two are equal.
    weights = 0.5 * (_inverse_gaps(s) + _reciprocal_above(row + s[..., :, None], _noise(s)))
    inside = u @ (weights * (overlap - adjoint(overlap)))
    if (u._dims[-2] == rank) is True:
        return _times_adjoint(inside, v)
    outside = gu - u @ overlap - spare @ _adjoint_times(g_spare, u)
    return _times_adjoint(inside + outside * _reciprocal_above(row, _noise(s)), v)


@gradient(p.svd)
def svd(gs: list[Tensor], a: Tensor, results: list[Tensor], has_vectors: int) -> Tensor:
    s, u, v = results if has_vectors else p.svd.many(a, True, False)
    thin_u, thin_v = u[..., : s._dims[-1]], v[..., : s._dims[-1]]
    g_real = cast_tensor(cast_tensor(gs[0], a.dtype.real_dtype), a.dtype)
    total = _times_adjoint(thin_u * g_real[..., None, :], thin_v)
    if not has_vectors:
        return total
    return (
        total
        + _singular_vectors(s, u, gs[1], thin_v)
        + adjoint(_singular_vectors(s, v, gs[2], thin_u))
    )
