"""Products, solvers and decompositions, by LAPACK. As for reals, all but products are widened."""

import contextlib
from collections.abc import Callable

import numpy as np

from tapeflow._native import Primitive, Tensor
from tapeflow._src.base.overloads import conjugate
from tapeflow._src.base.primitives import p
from tapeflow._src.complex_maths.twins import twin
from tapeflow._src.ops.complex_parts import complex_, imag, real
from tapeflow._src.ops.solvers import inv
from tapeflow._src.tracing.host import HostPrimitive
from tapeflow._src.values.arrays import Array


def _matmul(a: Array, b: Array, transpose_a: int, transpose_b: int) -> Array:
    return (a.swapaxes(-1, -2) if transpose_a else a) @ (b.swapaxes(-1, -2) if transpose_b else b)


def _triangular_solve(a: Array, b: Array, lower: int) -> Array:
    """An upper triangle is its own LU factor, and a lower one becomes upper in reverse order."""
    if not lower:
        return np.linalg.solve(np.triu(a), b)
    return np.linalg.solve(np.tril(a)[..., ::-1, ::-1], b[..., ::-1, :])[..., ::-1, :]


def _cholesky(a: Array) -> Array:
    """One matrix that is not positive definite gives NaN, and spoils no other."""
    factors = np.tril(np.full_like(a, complex(np.nan, np.nan)))
    for index in np.ndindex(a.shape[:-2]):
        with contextlib.suppress(np.linalg.LinAlgError):
            factors[index] = np.linalg.cholesky(a[index])
    return factors


def _svd(a: Array, has_vectors: int, full: int) -> tuple[Array, Array, Array]:
    if not has_vectors:
        return np.linalg.svd(a, compute_uv=False), a[..., :0], a.swapaxes(-1, -2)[..., :0]
    u, s, v_adjoint = np.linalg.svd(a, bool(full))
    return s, u, v_adjoint.conj().swapaxes(-1, -2)


def _eigh(a: Array, has_vectors: int) -> tuple[Array, Array]:
    return np.linalg.eigh(a) if has_vectors else (np.linalg.eigvalsh(a), a[..., :0])


def _wide_twin(primitive: Primitive, compute: Callable[..., object]) -> HostPrimitive:
    def widened(a: Array, *others: object) -> object:
        return compute(a.astype(np.complex128), *others)

    return twin(primitive, widened, conjugates=False)


twin(p.matmul, _matmul)
_wide_twin(p.solve, np.linalg.solve)
_wide_twin(p.triangular_solve, _triangular_solve)
_wide_twin(p.det, np.linalg.det)
_wide_twin(p.cholesky, _cholesky)
_wide_twin(p.qr, lambda a, full: np.linalg.qr(a, "complete" if full else "reduced"))
_wide_twin(p.svd, _svd)
_wide_twin(p.eigh, _eigh)


@_wide_twin(p.slogdet, np.linalg.slogdet).gradient()
def _slogdet_gradient(gs: list[Tensor], a: Tensor, result: Tensor) -> Tensor:
    """Unlike a real sign, a complex one varies."""
    by_logarithm = complex_(real(gs[1]), imag(gs[0] * conjugate(result)))
    return by_logarithm[..., None, None] * inv(a, adjoint=True)
