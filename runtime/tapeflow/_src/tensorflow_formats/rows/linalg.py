"""Solvers, decompositions and functions of matrices."""

from tapeflow._native import Tensor
from tapeflow._src.base.primitives import p
from tapeflow._src.linalg import factors, functions, tridiagonal
from tapeflow._src.ops import solvers
from tapeflow._src.ops.creation import zeros
from tapeflow._src.tensorflow_formats.table import implements, row
from tapeflow._src.values.conversion import cast_tensor

row("Cholesky(input) -> output", solvers.cholesky)
row("LogMatrixDeterminant(input) -> sign, log_abs_determinant", solvers.slogdet)
row("Lu(input; output_idx_type=int32) -> lu, p", factors.lu)
row("MatrixDeterminant(input) -> output", solvers.det)
row("MatrixInverse(input; adjoint=False) -> output", solvers.inv)
row("MatrixLogarithm(input) -> output", functions.logm)
row("MatrixSolve(matrix:T, rhs:T; adjoint=False) -> output", solvers.solve)
row("MatrixSquareRoot(input) -> output", functions.sqrtm)
row(
    "MatrixTriangularSolve(matrix:T, rhs:T; lower=True, adjoint=False) -> output",
    solvers.triangular_solve,
)
row("Qr(input; full_matrices=False) -> q, r", solvers.qr)


def _absent(like: Tensor) -> Tensor:
    """What TensorFlow outputs for vectors that were not asked for."""
    return zeros([], like.dtype)


@implements("Eig(input; compute_v=True | Tout) -> e, v")
def _eig(a: Tensor, has_vectors: bool) -> tuple[Tensor, Tensor]:
    return factors.eig(a) if has_vectors else (values := factors.eigvals(a), _absent(values))


@implements("SelfAdjointEigV2(input; compute_v=True) -> e, v")
def _eigh(a: Tensor, has_vectors: bool) -> tuple[Tensor, Tensor]:
    return solvers.eigh(a) if has_vectors else (solvers.eigvalsh(a), _absent(a))


@implements("Svd(input; compute_uv=True, full_matrices=False) -> s, u, v")
def _svd(a: Tensor, has_vectors: bool, is_full: bool) -> tuple[Tensor, Tensor, Tensor]:
    s, u, v = p.svd.many(a, has_vectors, is_full)
    return (s, u, v) if has_vectors else (s, _absent(a), _absent(a))


@implements("MatrixSolveLs(matrix:T, rhs:T, l2_regularizer:float64; fast=True) -> output")
def _least_squares(a: Tensor, b: Tensor, weight: Tensor, is_fast: bool) -> Tensor:
    return solvers.lstsq(a, b, cast_tensor(weight, a.dtype), is_fast)


@implements("TridiagonalMatMul(superdiag:T, maindiag:T, subdiag:T, rhs:T) -> output")
def _tridiagonal_matmul(above: Tensor, main: Tensor, below: Tensor, rhs: Tensor) -> Tensor:
    return tridiagonal.tridiagonal_matmul(p.concat([above, main, below], -2), rhs)


@implements(
    "TridiagonalSolve(diagonals:T, rhs:T; perturb_singular=False | partial_pivoting) -> output"
)
def _tridiagonal_solve(diagonals: Tensor, rhs: Tensor, perturbs: bool) -> Tensor:
    return tridiagonal.tridiagonal_solve(diagonals, rhs, perturb_singular=perturbs)
