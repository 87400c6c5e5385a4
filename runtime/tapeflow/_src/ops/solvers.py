"""Solvers and decompositions of stacks of matrices. They compute in float64 whatever the dtype."""

from typing import Any, Literal, NamedTuple, overload

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike, named_in_types
from tapeflow._src.base.arguments import describe, floats, same_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.precision import is_half
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.creation import eye
from tapeflow._src.ops.diagonals import diag, matrices
from tapeflow._src.ops.products import matmul
from tapeflow._src.ops.reductions import reduce_any
from tapeflow._src.ops.shapes import broadcast_shapes, matrix_transpose
from tapeflow._src.ops.sizes import as_number, branch_on, larger, ranked, smaller
from tapeflow._src.values.conversion import cast, cast_tensor


@export("types.SignAndLog")
@named_in_types
class SignAndLog(NamedTuple):
    """What tf.linalg.slogdet returns."""

    sign: Tensor
    log_abs_determinant: Tensor


@export("types.QR")
@named_in_types
class QR(NamedTuple):
    """What tf.linalg.qr returns."""

    q: Tensor
    r: Tensor


def _system(matrix: TensorLike, rhs: TensorLike, adjoint: bool) -> list[Tensor]:
    a, b = map(matrices, same_dtype(matrix, rhs))
    batch = broadcast_shapes(a._dims[:-2], b._dims[:-2])
    return [
        p.broadcast_to(x, batch + x._dims[-2:])
        for x in (matrix_transpose(a, conjugate=True) if adjoint else a, b)
    ]


@export("linalg.solve")
def solve(
    matrix: TensorLike, rhs: TensorLike, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """The x with `matrix @ x == rhs`. A singular matrix is an error."""
    a, b = same_dtype(matrix, rhs)
    return p.solve(matrix_transpose(matrices(a), conjugate=True) if adjoint else a, b)


@export("linalg.triangular_solve")
def triangular_solve(
    matrix: TensorLike,
    rhs: TensorLike,
    lower: bool = True,
    adjoint: bool = False,
    name: str | None = None,
) -> Tensor:
    """`solve` that reads only the lower or the upper triangle."""
    return p.triangular_solve(*_system(matrix, rhs, adjoint), bool(lower) != bool(adjoint))


@export("linalg.inv")
def inv(input: TensorLike, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The inverse. A singular matrix is an error."""
    a = matrices(input)
    return solve(a, eye(a._dims[-1], batch_shape=a._dims[:-2], dtype=a.dtype), adjoint)


@export("linalg.det")
def det(input: TensorLike, name: str | None = None) -> Tensor:
    """The determinant."""
    return p.det(input)


@export("linalg.slogdet")
def slogdet(input: TensorLike, name: str | None = None) -> SignAndLog:
    """The sign of the determinant and the logarithm of its absolute value."""
    return SignAndLog(*p.slogdet.many(input))


@export("linalg.logdet")
def logdet(matrix: TensorLike, name: str | None = None) -> Tensor:
    """The logarithm of the determinant of a positive definite matrix."""
    return 2 * slogdet(cholesky(matrix)).log_abs_determinant


@export("linalg.cholesky")
def cholesky(input: TensorLike, name: str | None = None) -> Tensor:
    """The lower triangular L with `L @ L' == input`, or NaN if that is not positive definite."""
    return p.cholesky(input)


@export("linalg.cholesky_solve")
def cholesky_solve(chol: TensorLike, rhs: TensorLike, name: str | None = None) -> Tensor:
    """`solve`, given the matrix's Cholesky factor."""
    return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True)


@export("linalg.qr")
def qr(input: TensorLike, full_matrices: bool = False, name: str | None = None) -> QR:
    """An orthonormal q and an upper triangular r whose product is the input."""
    return QR(*p.qr.many(input, bool(full_matrices)))


@overload
def svd(
    tensor: TensorLike,
    full_matrices: bool = False,
    compute_uv: Literal[True] = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]: ...
@overload
def svd(
    tensor: TensorLike,
    full_matrices: bool = False,
    compute_uv: bool = True,
    name: str | None = None,
) -> Any: ...
@export("linalg.svd")
def svd(
    tensor: TensorLike,
    full_matrices: bool = False,
    compute_uv: bool = True,
    name: str | None = None,
) -> Any:
    """(s, u, v) with `tensor == u @ diag(s) @ v'` and s descending, or else only s."""
    s, u, v = p.svd.many(tensor, bool(compute_uv), bool(full_matrices))
    s = cast_tensor(s, s.dtype.real_dtype)
    return (s, u, v) if compute_uv else s


@export("linalg.eigh")
def eigh(tensor: TensorLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Ascending eigenvalues and eigenvectors of a Hermitian matrix, from its lower triangle."""
    values, vectors = p.eigh.many(tensor, True)
    return values, vectors


@export("linalg.eigvalsh")
def eigvalsh(tensor: TensorLike, name: str | None = None) -> Tensor:
    """The eigenvalues of `eigh`."""
    return p.eigh(tensor, False)


def _rounding_error(a: Tensor, margin: int) -> Any:
    """Singular values under this share of the largest are noise, as a float64."""
    if is_half(a):  # Only the input was rounded, and a margin would leave nothing.
        return 2**-10 if a.dtype is dtypes.float16 else 2**-7
    longer_side = as_number(larger(*a._dims[-2:]), dtypes.float64)
    return margin * longer_side * float(np.finfo(a.dtype.name).eps)


@export("linalg.matrix_rank")
def matrix_rank(
    a: TensorLike,
    tol: TensorLike | None = None,
    validate_args: bool = False,
    name: str | None = None,
) -> Tensor:
    """How many singular values exceed `tol`, which by default is their rounding error."""
    x = matrices(floats(a, TypeError))
    s = svd(p.stop_gradient(p.cast(x, dtypes.float64)), compute_uv=False)
    noise = _rounding_error(x, 1) * p.reduce_max(s, True, -1)
    least = noise if tol is None else cast(tol, s.dtype)
    return p.reduce_sum(p.cast(s > least, dtypes.int32), False, -1)


@export("linalg.pinv")
def pinv(
    a: TensorLike,
    rcond: TensorLike | None = None,
    validate_args: bool = False,
    name: str | None = None,
) -> Tensor:
    """The pseudo-inverse. Singular values under `rcond` times the largest count as zero.

    The arguments are always validated.
    """
    x = ranked(floats(a, TypeError))
    if x.ndim < 2:
        raise error(ValueError, f"expected a matrix or a stack of them, not {describe(x)}")
    noise = _rounding_error(x, 10)
    return _pinv(x, noise, None if rcond is None else to_tensor(rcond, x.dtype))


def _pinv(x: Tensor, noise: Any, rcond: Tensor | None = None) -> Tensor:
    wide = cast_tensor(x, dtypes.float64)
    s, u, v = svd(p.stop_gradient(wide))
    largest = p.reduce_max(s, True, -1)
    is_real = s > noise * largest
    if rcond is None:
        return cast_tensor(_pinv_of_fixed_rank(wide, p.select(is_real, s, np.inf), u, v), x.dtype)
    is_kept = s > cast_tensor(rcond, s.dtype)[..., None] * largest

    def truncated() -> Tensor:
        s, u, v = svd(wide)
        return p.matmul(v / p.select(is_kept, s, np.inf)[..., None, :], u, False, True)

    def whole() -> Tensor:
        return _pinv_of_fixed_rank(wide, p.select(is_kept, s, np.inf), u, v)

    return cast_tensor(branch_on(reduce_any(is_real & ~is_kept), truncated, whole), x.dtype)


def _pinv_of_fixed_rank(a: Tensor, s: Tensor, u: Tensor, v: Tensor) -> Tensor:
    """v / s @ u', given as constants, with s infinite where it counts as zero.

    The SVD has no gradient where two of s are equal, but the pseudo-inverse does. For any bases
    of a's columns and rows, it is `rows @ inv(columns' @ a @ rows) @ columns'`.
    """
    change = a - p.stop_gradient(a)  # Zero, but for its gradient.
    row, is_kept = s[..., None, :], s < np.inf
    columns = p.select(is_kept[..., None, :], u, 0) + change @ v / row
    rows = p.select(is_kept[..., None, :], v, 0) + p.matmul(change, u, True, False) / row
    middle = p.matmul(columns, a @ rows, True, False)
    middle = diag(p.select(is_kept, s, 1)) + (middle - p.stop_gradient(middle))
    return rows @ p.solve(middle, matrix_transpose(columns))


@export("linalg.lstsq")
def lstsq(
    matrix: TensorLike,
    rhs: TensorLike,
    l2_regularizer: TensorLike = 0.0,
    fast: bool = True,
    name: str | None = None,
) -> Tensor:
    """The x of least norm that minimizes `|matrix @ x - rhs|^2 + l2_regularizer * |x|^2`.

    `fast` solves the normal equations, which needs full rank. Without it any rank will do, and as
    in TensorFlow the regularizer is not applied.
    """
    a, b = _system(matrix, rhs, adjoint=False)
    rows, columns = a._dims[-2:]
    if not fast:
        return _pinv(floats(a), _rounding_error(a, 1)) @ b
    if a.dtype is b.dtype and a.dtype.is_floating and a.dtype is not dtypes.float64:
        weight = to_tensor(l2_regularizer, a.dtype)
        matrix, rhs, weight = (p.cast(each, dtypes.float64) for each in (a, b, weight))
        return p.cast(lstsq(matrix, rhs, weight), a.dtype)
    ridge = eye(smaller(rows, columns), dtype=a.dtype) * l2_regularizer

    def tall() -> Tensor:
        factor = cholesky(matmul(a, a, adjoint_a=True) + ridge)
        return cholesky_solve(factor, matmul(a, b, adjoint_a=True))

    def wide() -> Tensor:
        factor = cholesky(matmul(a, a, adjoint_b=True) + ridge)
        return matmul(a, cholesky_solve(factor, b), adjoint_a=True)

    return branch_on(rows >= columns, tall, wide)
