"""Matrix products and contractions."""

import math
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import DTypeLike, TensorLike
from tapeflow._src.base.arguments import as_int, as_ints, checked_axis, describe, same_dtype
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.overloads import conjugate
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.shapes import expand_dims, permute
from tapeflow._src.ops.sizes import all_of, are_equal, have_same_shape, ranked, size_at
from tapeflow._src.values.conversion import cast_tensor


@export("linalg.matmul", "matmul")
def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: DTypeLike | None = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of the last two axes, with the others broadcast.

    With `output_type`, the operands are converted to it first. The `is_sparse` and `grad` arguments
    are hints about speed, which change no result.
    """
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise error(ValueError, "an operand cannot be both transposed and adjointed")
    if output_type is not None:
        a, b = (cast_tensor(each, as_dtype(output_type)) for each in same_dtype(a, b))
    if adjoint_a or adjoint_b:
        a, b = same_dtype(to_tensor(a), b)
        a, b = conjugate(a) if adjoint_a else a, conjugate(b) if adjoint_b else b
    return p.matmul(
        a if type(a) is Tensor else to_tensor(a),
        b,
        transpose_a or adjoint_a,
        transpose_b or adjoint_b,
    )


@export("linalg.matvec")
def matvec(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of matrices and vectors."""
    matrices, vectors = same_dtype(a, b)
    columns = matmul(matrices, expand_dims(vectors, -1), transpose_a, adjoint_a=adjoint_a)
    return columns[..., 0] if columns.ndim is None else p.reshape(columns, columns._dims[:-1])


def _paired_axes(a: Tensor, b: Tensor, axes: Any) -> tuple[list[int], list[int]]:
    if not hasattr(axes, "__len__"):
        count = as_int(axes)
        if not 0 <= count <= min(a.ndim, b.ndim):
            raise error(
                ValueError, f"cannot contract {count} axes of {describe(a)} and {describe(b)}"
            )
        return list(range(a.ndim - count, a.ndim)), list(range(count))
    if len(axes) != 2 or len(as_ints(axes[0])) != len(as_ints(axes[1])):
        raise error(ValueError, f"axes must be a number, or two lists of one length, not {axes}")
    return [checked_axis(i, a.ndim) for i in as_ints(axes[0])], [
        checked_axis(i, b.ndim) for i in as_ints(axes[1])
    ]


@export("linalg.tensordot", "tensordot")
def tensordot(a: TensorLike, b: TensorLike, axes: TensorLike, name: str | None = None) -> Tensor:
    """Sum the products over paired axes: two lists of them, or so many last of a and first of b."""
    x, y = map(ranked, same_dtype(a, b))
    x_axes, y_axes = _paired_axes(x, y, axes)
    fits = are_equal([x._dims[i] for i in x_axes], [y._dims[i] for i in y_axes])
    require(fits, "axes {} of {kind} do not match axes {} of {kind}", x_axes, x, y_axes, y)
    return contract(x, y, ([], []), (x_axes, y_axes))


def contract(
    x: Tensor, y: Tensor, batch: tuple[list[int], list[int]], summed: tuple[list[int], list[int]]
) -> Tensor:
    """One matmul whose result has the batch axes, then the other axes of x, then those of y."""
    left, left_sizes, left_transposed = _as_matrices(x, batch[0], summed[0])
    right, right_sizes, right_transposed = _as_matrices(y, batch[1], summed[1])
    product = p.matmul(left, right, left_transposed, not right_transposed)
    return p.reshape(product, (*product._dims[:-2], *left_sizes, *right_sizes))


def _as_matrices(x: Tensor, batch: list[int], summed: list[int]) -> tuple[Tensor, list[int], bool]:
    """[batch..., free, summed], or its transpose if that saves a copy; and the free sizes."""
    free = [axis for axis in range(x.ndim) if axis not in batch and axis not in summed]
    is_transposed = batch + summed + free == list(range(x.ndim))
    groups = (summed, free) if is_transposed else (free, summed)
    shape = [x._dims[axis] for axis in batch] + [
        math.prod(x._dims[axis] for axis in group) for group in groups
    ]
    return (
        p.reshape(permute(x, batch + groups[0] + groups[1]), shape),
        [x._dims[axis] for axis in free],
        is_transposed,
    )


@export("linalg.cross")
def cross(a: TensorLike, b: TensorLike, name: str | None = None) -> Tensor:
    """The cross product of vectors of length 3, along the last axis of two tensors of one shape."""
    x, y = same_dtype(a, b)
    fits = x.ndim != 0 and all_of([have_same_shape(x, y), size_at(x, -1) == 3])
    require(fits, "expected one shape that ends in 3, not {kind} and {kind}", x, y)

    def turned(vectors: Tensor, by: int) -> Tensor:
        return p.concat([vectors[..., by:], vectors[..., :by]], -1)

    return turned(x, 1) * turned(y, 2) - turned(x, 2) * turned(y, 1)
