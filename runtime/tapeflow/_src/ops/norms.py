"""Norms of vectors and matrices."""

import math
from collections.abc import Sequence
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import IntsLike, TensorLike
from tapeflow._src.base.arguments import as_ints, axis_of, floats
from tapeflow._src.base.errors import error
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.reductions import reduce_euclidean_norm, reduce_max, reduce_sum
from tapeflow._src.ops.shapes import permute, squeeze
from tapeflow._src.ops.sizes import ranked
from tapeflow._src.values.conversion import cast_tensor
from tapeflow._src.values.indexed_slices import IndexedSlices, without_repeats


def _vector_norm(x: Tensor, order: Any, axes: list[int] | None) -> Tensor:
    if order in ("euclidean", "fro", 2):
        return reduce_euclidean_norm(x, axes, keepdims=True)
    if order == 1:
        return reduce_sum(abs(x), axes, keepdims=True)
    if order == math.inf:
        return reduce_max(abs(x), axes, keepdims=True)
    sizes = abs(widened(x))
    # Scaling keeps the powers in range, and the selections keep infinite slopes from zeros.
    peak = reduce_max(p.stop_gradient(sizes), axes, keepdims=True)
    scale = p.select((peak > 0) & (peak < math.inf), peak, 1)
    powers = (p.select(p.equal(sizes, 0), 0, sizes) / scale) ** order
    return narrowed(reduce_sum(powers, axes, keepdims=True) ** (1 / order) * scale, x)


def _matrix_norm(x: Tensor, order: Any, axes: list[int]) -> Tensor:
    if order == 2:
        others = [axis for axis in range(ranked(x).ndim) if axis not in axes]
        values = p.svd(permute(widened(x), others + axes), False, False)
        largest = narrowed(reduce_max(cast_tensor(values, values.dtype.real_dtype), -1), x)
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
    if ord not in (1, math.inf) and not x.dtype.is_complex:
        floats(x, ValueError)
    is_entrywise = not is_matrix or isinstance(ord, str)
    result = _vector_norm(x, ord, axes) if is_entrywise or not axes else _matrix_norm(x, ord, axes)
    if keepdims:
        return result
    return squeeze(result, axes) if axes else p.reshape(result, ())


@export("linalg.normalize")
def normalize(
    tensor: TensorLike,
    ord: str | float = "euclidean",
    axis: IntsLike | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The tensor divided by its `norm`, and that norm with its dimensions kept."""
    x = to_tensor(tensor)
    wide = widened(x)
    length = cast_tensor(norm(wide, ord, axis, keepdims=True), wide.dtype)
    return narrowed(wide / length, x), narrowed(length, x)


@export("linalg.global_norm")
def global_norm(t_list: Sequence[TensorLike | None], name: str | None = None) -> Tensor:
    """The Euclidean norm of all the tensors' elements together. None is skipped."""
    return narrowed_norm(wide_global_norm(t_list), t_list)


def wide_global_norm(t_list: Sequence[TensorLike | None]) -> Tensor:
    if not isinstance(t_list, Sequence):
        raise error(TypeError, f"expected a list of tensors, not a {type(t_list).__name__}")
    parts = (stored_values(merged(each)) for each in t_list if each is not None)
    return reduce_euclidean_norm([reduce_euclidean_norm(widened(each)) for each in parts])


def narrowed_norm(length: Tensor, t_list: Sequence[TensorLike | None]) -> Tensor:
    """In the dtype of the first tensor."""
    first = next((each for each in t_list if each is not None), None)
    return length if first is None else narrowed(length, stored_values(first))


def merged(value: TensorLike) -> TensorLike:
    """The rows of IndexedSlices that go to one place count as their sum."""
    return without_repeats(value) if isinstance(value, IndexedSlices) else value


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
    given = to_tensor(x)
    wide = widened(given)
    length = reduce_euclidean_norm(wide, dim if axis is None else axis, keepdims=True)
    length = cast_tensor(length, wide.dtype.real_dtype)
    least = p.sqrt(to_tensor(widened(epsilon), length.dtype))
    divisor = p.maximum(length, least)
    # Multiplying is faster. The reciprocal is taken near 1, where its slope cannot underflow.
    fixed = p.minimum(p.stop_gradient(divisor), divisor.dtype.max)
    return narrowed(wide * cast_tensor(p.reciprocal(divisor / fixed) / fixed, wide.dtype), given)
