"""Tridiagonal matrices, given in one of three formats.

"compact" has the rows super-, main and subdiagonal, in which the last of the first and the first of
the last are ignored. "sequence" is the three apart, and "matrix" is the whole.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import one_of, refuse, same_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.overloads import conjugate
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import require, same_shape
from tapeflow._src.linalg.factors import in_double
from tapeflow._src.linalg.functions import scipy_linalg
from tapeflow._src.ops import checks
from tapeflow._src.ops.complex_parts import COMPLEXES, PARTS
from tapeflow._src.ops.creation import zeros_like
from tapeflow._src.ops.diagonals import diag_part, matrices
from tapeflow._src.ops.shapes import matrix_transpose
from tapeflow._src.ops.sizes import are_equal, ranked, size_at
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

_Diagonals: TypeAlias = TensorLike | Sequence[TensorLike]


def _parted(diagonals: _Diagonals, form: str) -> tuple[Tensor, Tensor, Tensor]:
    """The three, of which the outer two are one shorter than the main one."""
    one_of("diagonals_format", form, ("compact", "sequence", "matrix"))
    if form == "sequence":
        if not isinstance(diagonals, (list, tuple)) or len(diagonals) != 3:
            raise error(ValueError, "expected a list of the super-, main and subdiagonal")
        above, main, below = same_dtype(*diagonals)
    else:
        whole = matrices(to_tensor(diagonals))
        rows = whole._dims[-1] if form == "matrix" else 3
        message = "{kind} is not in the " + form + " format"
        checks.require(whole._dims[-2] == rows, message, whole, kind=ValueError)
        if form == "matrix":
            return diag_part(whole[..., :-1, 1:]), diag_part(whole), diag_part(whole[..., 1:, :-1])
        above, main, below = (whole[..., row, :] for row in range(3))
    size = size_at(main, -1)
    for outer in (above, below):
        fits = (size_at(outer, -1) == size) | (size_at(outer, -1) == size - 1)
        checks.require(fits, "{kind} does not fit beside {kind}", outer, main, kind=ValueError)
    return above[..., : size - 1], main, below[..., size_at(below, -1) - size + 1 :]


def _solve_rule(above: Value, main: Value, below: Value, rhs: Value) -> Kind:
    require_dtype(main, *PARTS, *COMPLEXES)
    for other in (above, below, rhs):
        require_dtype(other, main.dtype)
    require(main.shape != () and (rhs.shape is None or len(rhs.shape) > 1), "too few dimensions")
    same_shape(main.shape, rhs.shape and rhs.shape[:-1])
    return rhs.kind


@host_primitive("linalg.tridiagonal_solve", _solve_rule)
def _solve(above: Array, main: Array, below: Array, rhs: Array) -> Array:
    if not rhs.size:
        return rhs
    bands = in_double(np.zeros((3, *main.shape), main.dtype))
    bands[0, ..., 1:], bands[1], bands[2, ..., :-1] = above, main, below
    solve_banded, solutions = scipy_linalg().solve_banded, np.full_like(rhs, np.nan)
    for index in np.ndindex(main.shape[:-1]):
        with contextlib.suppress(np.linalg.LinAlgError):
            solutions[index] = solve_banded(
                (1, 1), bands[:, *index], rhs[index], check_finite=False
            )
    return solutions


@_solve.gradient("rhs")
def _by_rhs(g: Tensor, above: Tensor, main: Tensor, below: Tensor) -> Tensor:
    return _solve(conjugate(below), conjugate(main), conjugate(above), g)


def _by_diagonal(rows: slice, columns: slice) -> Callable[..., Tensor]:
    def gradient(g: Tensor, above: Tensor, main: Tensor, below: Tensor, result: Tensor) -> Tensor:
        terms = _by_rhs(g, above, main, below)[..., rows, :] * conjugate(result[..., columns, :])
        return -p.reduce_sum(terms, False, -1)

    return gradient


_solve.gradient("above")(_by_diagonal(slice(-1), slice(1, None)))
_solve.gradient("main")(_by_diagonal(slice(None), slice(None)))
_solve.gradient("below")(_by_diagonal(slice(1, None), slice(-1)))


@export("linalg.tridiagonal_solve")
def tridiagonal_solve(
    diagonals: _Diagonals,
    rhs: TensorLike,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
    perturb_singular: bool = False,
) -> Tensor:
    """`solve` for matrices or vectors, with NaN for a singular system. It needs SciPy.

    It always pivots. `diagonals_format` is "compact", "sequence" or "matrix", as in TensorFlow.
    """
    refuse("perturb_singular", perturb_singular)
    above, main, below = _parted(diagonals, diagonals_format)
    b = ranked(to_tensor(rhs, main.dtype))
    b = conjugate(b) if conjugate_rhs else b
    if b.ndim == main.ndim:
        return _solve(above, main, below, b[..., None])[..., 0]
    return _solve(above, main, below, matrix_transpose(b) if transpose_rhs else b)


@export("linalg.tridiagonal_matmul")
def tridiagonal_matmul(
    diagonals: _Diagonals,
    rhs: TensorLike,
    diagonals_format: str = "compact",
    name: str | None = None,
) -> Tensor:
    """The product of a matrix, given as for `tridiagonal_solve`, and `rhs`."""
    above, main, below = (each[..., None] for each in _parted(diagonals, diagonals_format))
    b = matrices(to_tensor(rhs, main.dtype))
    checks.require(are_equal(main._dims[:-1], b._dims[:-1]), "{kind} has the wrong shape", b)
    edge = zeros_like(b[..., :1, :])
    from_next = p.concat([above * b[..., 1:, :], edge], -2)
    return from_next + main * b + p.concat([edge, below * b[..., :-1, :]], -2)
