"""The eigenvalues and the LU factors of any square matrix, computed in double precision."""

from typing import NamedTuple

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, TensorLike, named_in_types
from tapeflow._src.base.arguments import describe, index_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.overloads import conjugate
from tapeflow._src.base.primitives import FAIL, WHOLE_AXIS, p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Shape, Value
from tapeflow._src.graph.shapes.algebra import require
from tapeflow._src.graph.shapes.linalg import cholesky as like_square
from tapeflow._src.ops.complex_parts import COMPLEXES, PARTS, complex_dtype, real
from tapeflow._src.ops.creation import eye
from tapeflow._src.ops.diagonals import band_part, diag, diag_part, matrices
from tapeflow._src.ops.products import matmul
from tapeflow._src.ops.shapes import adjoint, broadcast_shapes
from tapeflow._src.ops.solvers import solve, triangular_solve
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array
from tapeflow._src.values.conversion import cast_tensor


@export("types.LU")
@named_in_types
class LU(NamedTuple):
    """What tf.linalg.lu returns."""

    lu: Tensor
    p: Tensor


def square_shape(a: Value) -> Shape:
    require_dtype(a, *PARTS, *COMPLEXES)
    return like_square(a)[1]


def in_double(a: Array) -> Array:
    return a.astype(np.promote_types(a.dtype, np.float64))


def _eig_rule(a: Value, *, has_vectors: bool) -> list[Kind]:
    shape, dtype = square_shape(a), complex_dtype(a.dtype)
    return [(dtype, shape and shape[:-1]), (dtype, shape)][: 2 if has_vectors else 1]


@host_primitive("linalg.eig", _eig_rule)
def _eig(a: Array, *, has_vectors: bool) -> Array | tuple[Array, Array]:
    wide = in_double(a)
    values, vectors = np.linalg.eig(wide) if has_vectors else (np.linalg.eigvals(wide), wide)
    order = np.lexsort([values.imag, values.real, abs(values)], -1)
    ordered = np.take_along_axis(values, order, -1)
    return (
        (ordered, np.take_along_axis(vectors, order[..., None, :], -1)) if has_vectors else ordered
    )


@_eig.gradient()
def _eig_gradient(gs: list[Tensor], a: Tensor, results: list[Tensor], has_vectors: bool) -> Tensor:
    """For a loss that does not depend on the phases of the vectors, which are arbitrary."""
    values, vectors = results if has_vectors else eig(a)
    middle, vectors_adjoint = diag(gs[0]), adjoint(vectors)
    if has_vectors:
        overlaps = vectors_adjoint @ gs[1]
        stretches = p.cast(real(diag_part(overlaps)), values.dtype)[..., None, :]
        gaps = conjugate(values[..., None, :] - values[..., :, None])
        middle += p.divide_no_nan(overlaps - vectors_adjoint @ vectors * stretches, gaps)
    return cast_tensor(solve(vectors_adjoint, middle @ vectors_adjoint), a.dtype)


def _inexact(value: TensorLike) -> Tensor:
    x = to_tensor(value)
    if x.dtype not in (*PARTS, *COMPLEXES):
        raise error(ValueError, f"expected float32, float64 or complex numbers, not {describe(x)}")
    return x


@export("linalg.eig", "eig")
def eig(tensor: TensorLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Complex eigenvalues, by ascending magnitude, and eigenvectors of length 1 as columns."""
    values, vectors = _eig.many(_inexact(tensor), has_vectors=True)
    return values, vectors


@export("linalg.eigvals", "eigvals")
def eigvals(tensor: TensorLike, name: str | None = None) -> Tensor:
    """The eigenvalues of `eig`."""
    return _eig(_inexact(tensor), has_vectors=False)


def _lu_rule(a: Value) -> list[Kind]:
    shape = square_shape(a)
    return [(a.dtype, shape), (dtypes.int64, shape and shape[:-1])]


@host_primitive("linalg.lu", _lu_rule)
def _lu(a: Array) -> tuple[Array, Array]:
    """Crout's order, in which each step is two products of a matrix and a vector."""
    if not a.size:
        return a, np.zeros(a.shape[:-1])
    size = a.shape[-1]
    work = in_double(a).reshape(-1, size, size)
    each, order = np.arange(len(work)), np.tile(np.arange(size), (len(work), 1))
    for k in range(size):
        work[:, k:, k] -= (work[:, k:, :k] @ work[:, :k, k, None])[..., 0]
        pivots = k + abs(work[:, k:, k]).argmax(1)
        for rows in (work, order):
            rows[each, k], rows[each, pivots] = rows[each, pivots], rows[each, k]
        require(work[:, k, k].all(), "the matrix is not invertible")
        work[:, k + 1 :, k] /= work[:, k, k, None]
        work[:, k, k + 1 :] -= (work[:, k, None, :k] @ work[:, :k, k + 1 :])[:, 0]
    return work.reshape(a.shape), order.reshape(a.shape[:-1])


def _triangles(lower_upper: Tensor) -> tuple[Tensor, Tensor]:
    upper = band_part(lower_upper, 0, -1)
    return lower_upper - upper + eye(upper._dims[-1], dtype=upper.dtype), upper


def _rows_in_order(x: Tensor, order: Tensor) -> Tensor:
    batch = broadcast_shapes(x._dims[:-2], order._dims[:-1])
    rows, places = (
        p.broadcast_to(x, batch + x._dims[-2:]),
        p.broadcast_to(order, batch + x._dims[-2:-1]),
    )
    return p.gather(rows, places, len(batch), len(batch), False, FAIL)


def _rows_put_back(x: Tensor, order: Tensor) -> Tensor:
    return _rows_in_order(x, p.argsort(order, WHOLE_AXIS, False))


@_lu.gradient()
def _lu_gradient(g: Tensor, results: list[Tensor]) -> Tensor:
    (lower, upper), g_upper = _triangles(matrices(results[0])), band_part(g, 0, -1)
    by_lower = matmul(lower, g - g_upper, adjoint_a=True)
    middle = by_lower + band_part(matmul(g_upper, upper, adjoint_b=True) - by_lower, 0, -1)
    left = triangular_solve(lower, middle, adjoint=True)
    return _rows_put_back(adjoint(triangular_solve(upper, adjoint(left), lower=False)), results[1])


@export("linalg.lu")
def lu(input: TensorLike, output_idx_type: DTypeLike = dtypes.int32, name: str | None = None) -> LU:
    """L and U in one matrix, without L's diagonal of ones, and p such that `L @ U == input[p]`.

    A singular matrix is an error.
    """
    factors, order = _lu.many(input)
    return LU(factors, cast_tensor(order, index_dtype(output_idx_type)))


@export("linalg.lu_reconstruct")
def lu_reconstruct(
    lower_upper: TensorLike, perm: TensorLike, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """The matrix of which `lu` gave these."""
    lower, upper = _triangles(matrices(lower_upper))
    return _rows_put_back(lower @ upper, to_tensor(perm))


@export("linalg.lu_solve")
def lu_solve(
    lower_upper: TensorLike,
    perm: TensorLike,
    rhs: TensorLike,
    validate_args: bool = False,
    name: str | None = None,
) -> Tensor:
    """`solve`, given the results of `lu`."""
    lower, upper = _triangles(matrices(lower_upper))
    permuted = _rows_in_order(matrices(to_tensor(rhs, upper.dtype)), to_tensor(perm))
    return triangular_solve(upper, triangular_solve(lower, permuted), lower=False)


@export("linalg.lu_matrix_inverse")
def lu_matrix_inverse(
    lower_upper: TensorLike, perm: TensorLike, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """`inv`, given the results of `lu`."""
    factors = matrices(lower_upper)
    return lu_solve(factors, perm, eye(factors._dims[-1], dtype=factors.dtype))
