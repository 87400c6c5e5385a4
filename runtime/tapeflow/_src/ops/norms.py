"""Norms of vectors and matrices."""

import math
from collections.abc import Sequence
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import IntsLike, TensorLike
from tapeflow._src.base.arguments import as_ints, axis_of, floats
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.reductions import reduce_max, reduce_sum
from tapeflow._src.ops.shapes import permute, squeeze
from tapeflow._src.ops.sizes import ranked
from tapeflow._src.values.indexed_slices import IndexedSlices


def euclidean_length(x: Tensor, axes: IntsLike | None) -> Tensor:
    """It keeps the reduced dimensions, and its gradient at zero is zero rather than NaN."""
    squares = reduce_sum(p.square(x), axes, keepdims=True)
    is_zero = p.equal(squares, 0)
    return p.select(is_zero, 0, p.sqrt(p.select(is_zero, 1, squares)))


def _vector_norm(x: Tensor, order: Any, axes: list[int] | None) -> Tensor:
    if order in ("euclidean", "fro", 2):
        return euclidean_length(x, axes)
    if order == 1:
        return reduce_sum(abs(x), axes, keepdims=True)
    if order == math.inf:
        return reduce_max(abs(x), axes, keepdims=True)
    return p.pow(reduce_sum(abs(x) ** order, axes, keepdims=True), 1 / order)


def _matrix_norm(x: Tensor, order: Any, axes: list[int]) -> Tensor:
    if order == 2:
        others = [axis for axis in range(ranked(x).ndim) if axis not in axes]
        largest = reduce_max(p.svd(permute(x, others + axes), False, False), -1)
        return p.reshape(largest, [1 if axis in axes else n for axis, n in enumerate(x._dims)])
    summed, maximized = axes if order == 1 else reversed(axes)
    return reduce_max(reduce_sum(abs(x), summed, keepdims=True), maximized, keepdims=True)


@export("linalg.norm", "norm")
def norm(
    tensor: TensorLike,
    ord: str | float = "euclidean",
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """The norm of the vectors along one axis, of the matrices over two, or of all elements.

    A vector's `ord` is "euclidean" or a positive number; a matrix's is "fro", 1, 2 or infinity.
    """
    x = to_tensor(tensor)
    axes = None if axis is None else [axis_of(x, each) for each in as_ints(axis)]
    is_matrix = axes is not None and len(axes) != 1
    if is_matrix and not len(axes or ()) == len(set(axes or ())) == 2:
        raise error(ValueError, f"axis must be None, one axis or two different ones, not {axis}")
    is_vector_order = ord == "euclidean" or (not isinstance(ord, str) and ord > 0)
    if not (ord in ("euclidean", "fro", 1, 2, math.inf) if is_matrix else is_vector_order):
        raise error(
            ValueError, f"there is no {'matrix' if is_matrix else 'vector'} norm of order {ord!r}"
        )
    if ord not in (1, math.inf):
        floats(x, ValueError)
    is_entrywise = not is_matrix or isinstance(ord, str)
    result = _vector_norm(x, ord, axes) if is_entrywise or not axes else _matrix_norm(x, ord, axes)
    if keepdims:
        return result
    return squeeze(result, axes) if axes else p.reshape(result, ())


@export("linalg.global_norm")
def global_norm(t_list: Sequence[TensorLike | None], name: str | None = None) -> Tensor:
    """The Euclidean norm of all the tensors' elements together. None is skipped."""
    if not isinstance(t_list, Sequence):
        raise error(TypeError, f"expected a list of tensors, not a {type(t_list).__name__}")
    squares = [reduce_sum(p.square(stored_values(each))) for each in t_list if each is not None]
    return p.sqrt(reduce_sum(squares))


def stored_values(value: TensorLike) -> Tensor:
    return value.values if isinstance(value, IndexedSlices) else to_tensor(value)


@export("math.l2_normalize", "linalg.l2_normalize", "nn.l2_normalize")
def l2_normalize(
    x: TensorLike,
    axis: IntsLike | None = None,
    epsilon: float = 1e-12,
    name: str | None = None,
    dim: IntsLike | None = None,
) -> Tensor:
    """x / sqrt(max(sum(x ** 2), epsilon)) along `axis`, of which `dim` is an older name."""
    if axis is not None and dim is not None:
        raise error(ValueError, "pass axis or dim, not both")
    tensor = to_tensor(x)
    squares = reduce_sum(p.square(tensor), dim if axis is None else axis, keepdims=True)
    return tensor * p.rsqrt(p.maximum(squares, epsilon))
