"""Reductions over the rows that share a segment id."""

from tapeflow._native import Primitive, Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, TensorLike
from tapeflow._src.base.arguments import shape_of
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import SKIP, SKIP_NEGATIVE, p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import full
from tapeflow._src.ops.reductions import reduce_max
from tapeflow._src.ops.sizes import Size, are_equal, as_size, larger, size_at, smaller, with_rank
from tapeflow._src.values.composite import NotDense
from tapeflow._src.values.conversion import cast_tensor, hinted


def _combine(
    scatter: Primitive, start: float, x: Tensor, ids: TensorLike, count: IntLike
) -> Tensor:
    indices = hinted(ids, dtypes.int64)
    if x.ndim is None or indices.ndim is None:
        row = p.shape(x)[size_at(p.shape(indices), 0) :]
        table = full(p.concat([[as_size(count)], row], 0), start, x.dtype)
    else:
        table = full((as_size(count), *x._dims[indices.ndim :]), start, x.dtype)
    return scatter(table, indices, x, 0, 0, False, SKIP_NEGATIVE)


def _sizes(x: Tensor, ids: TensorLike, count: IntLike) -> Tensor:
    """The number of rows in each segment, shaped to broadcast against the segments."""
    indices = hinted(ids, dtypes.int64)
    ones = full(indices._dims + (1,) * (len(x._dims) - len(indices._dims)), 1, dtypes.int64)
    return _combine(p.scatter_add, 0, ones, indices, count)


def count_up_to(ids: Tensor) -> Size:
    """One more than the largest, or 0 if there are none."""
    return larger(as_size(reduce_max(cast_tensor(ids, dtypes.int64))), -1) + 1


def _sorted_count(x: Tensor, ids: TensorLike) -> Size:
    indices = with_rank(hinted(ids, dtypes.int64), 1)
    fits = x.ndim != 0 and are_equal(indices._dims, [size_at(x, 0)])
    require(fits, "there must be one id for each row of {kind}, not {kind}", x, indices)
    message = "segment ids must be sorted and not negative; otherwise use the unsorted ops"
    require(indices >= p.concat([[0], indices], 0)[:-1], message)
    return count_up_to(indices)


def _sorted_extreme(scatter: Primitive, sign: int, data: TensorLike, ids: TensorLike) -> Tensor:
    x = to_tensor(data)
    count = _sorted_count(x, ids)
    start = (
        -sign * float("inf") if x.dtype.is_floating else x.dtype.min if sign > 0 else x.dtype.max
    )
    return p.select(_sizes(x, ids, count) > 0, _combine(scatter, start, x, ids, count), 0)


@export("math.unsorted_segment_sum")
def unsorted_segment_sum(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """The sum of each segment. Rows with a negative id are dropped."""
    x = to_tensor(data)
    return _combine(p.scatter_add, 0, x, segment_ids, num_segments)


@export("math.unsorted_segment_mean")
def unsorted_segment_mean(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """The mean of each segment, or 0 if it is empty."""
    x = to_tensor(data)
    sums = unsorted_segment_sum(widened(x), segment_ids, num_segments)
    sizes = cast_tensor(p.maximum(_sizes(x, segment_ids, num_segments), 1), sums.dtype)
    return narrowed(sums / sizes, x)


@export("math.unsorted_segment_sqrt_n")
def unsorted_segment_sqrt_n(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """The sum of each segment over the square root of its size, or 0 if it is empty."""
    x = to_tensor(data)
    sums = unsorted_segment_sum(widened(x), segment_ids, num_segments)
    sizes = cast_tensor(p.maximum(_sizes(x, segment_ids, num_segments), 1), sums.dtype)
    return narrowed(sums * p.rsqrt(sizes), x)


@export("math.unsorted_segment_max")
def unsorted_segment_max(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """The maximum of each segment, or the dtype's lowest finite value if it is empty."""
    x = to_tensor(data)
    return _combine(p.scatter_max, x.dtype.min, x, segment_ids, num_segments)


@export("math.unsorted_segment_min")
def unsorted_segment_min(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """The minimum of each segment, or the dtype's highest finite value if it is empty."""
    x = to_tensor(data)
    return _combine(p.scatter_min, x.dtype.max, x, segment_ids, num_segments)


@export("math.unsorted_segment_prod")
def unsorted_segment_prod(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, name: str | None = None
) -> Tensor:
    """The product of each segment, or 1 if it is empty."""
    return _combine(p.scatter_multiply, 1, to_tensor(data), segment_ids, num_segments)


@export("math.segment_prod")
def segment_prod(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """The product of each segment, or 1 if it is empty. The ids must be sorted."""
    x = to_tensor(data)
    return unsorted_segment_prod(x, segment_ids, _sorted_count(x, segment_ids))


@export("math.segment_sum")
def segment_sum(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """The sum of each segment, or 0 if it is empty. The ids must be sorted."""
    x = to_tensor(data)
    return unsorted_segment_sum(x, segment_ids, _sorted_count(x, segment_ids))


@export("math.segment_mean")
def segment_mean(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """The mean of each segment, or 0 if it is empty. The ids must be sorted."""
    x = to_tensor(data)
    return cast_tensor(
        unsorted_segment_mean(x, segment_ids, _sorted_count(x, segment_ids)), x.dtype
    )


@export("math.segment_max")
def segment_max(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """The maximum of each segment, or 0 if it is empty. The ids must be sorted."""
    return _sorted_extreme(p.scatter_max, 1, data, segment_ids)


@export("math.segment_min")
def segment_min(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    """The minimum of each segment, or 0 if it is empty. The ids must be sorted."""
    return _sorted_extreme(p.scatter_min, -1, data, segment_ids)


@export("math.bincount")
def bincount(
    arr: TensorLike,
    weights: TensorLike | None = None,
    minlength: IntLike | None = None,
    maxlength: IntLike | None = None,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    """How often each integer occurs, or the sum of its weights. `axis=-1` counts in each row."""
    if weights is not None and binary_output:
        raise error(ValueError, "pass weights or binary_output, not both")
    if axis not in (None, 0, -1):
        raise error(ValueError, f"axis must be None, 0 or -1, not {axis}")
    try:
        values = cast_tensor(to_tensor(arr), dtypes.int64)
    except NotDense as refusal:
        return refusal.instead(
            bincount, arr, weights, minlength, maxlength, dtype, axis, binary_output
        )
    require(values >= 0, "the values must not be negative")
    length = larger(count_up_to(values), 0 if minlength is None else as_size(minlength))
    if maxlength is not None:
        length = smaller(length, as_size(maxlength))
    terms = full(shape_of(values), 1, as_dtype(dtype)) if weights is None else to_tensor(weights)
    rows = values._dims[:-1] if axis == -1 else ()
    scatter = p.scatter_max if binary_output else p.scatter_add
    return scatter(
        full((*rows, length), 0, terms.dtype), values, terms, len(rows), len(rows), False, SKIP
    )
