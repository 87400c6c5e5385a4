"""Sorting values into groups and bins, and putting groups together again."""

from collections.abc import Sequence

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, TensorLike
from tapeflow._src.base.arguments import as_int, same_dtype, shape_of, zero
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import full
from tapeflow._src.ops.segments import bincount, count_up_to
from tapeflow._src.ops.sizes import as_number, as_size, count_of, have_same_shape, size_at
from tapeflow._src.ops.slicing import boolean_mask
from tapeflow._src.ops.unary import is_nan
from tapeflow._src.values.conversion import cast, cast_tensor, hinted


def _rows(data: Tensor, indices: Tensor) -> Tensor:
    """One for each index."""
    rest = p.shape(data)[size_at(p.shape(indices), 0) :]
    return p.reshape(data, p.concat([[count_of(shape_of(indices))], rest], 0))


@export("dynamic_partition")
def dynamic_partition(
    data: TensorLike, partitions: TensorLike, num_partitions: IntLike, name: str | None = None
) -> list[Tensor]:
    """For each partition, the slices of `data` that have its number."""
    x, numbers, count = to_tensor(data), hinted(partitions, dtypes.int32), as_int(num_partitions)
    require((numbers >= 0) & (numbers < count), "a partition is not in [0, {})", count)
    rows, labels = _rows(x, numbers), p.reshape(numbers, (-1,))
    return [boolean_mask(rows, p.equal(labels, each)) for each in range(count)]


@export("dynamic_stitch")
def dynamic_stitch(
    indices: Sequence[TensorLike], data: Sequence[TensorLike], name: str | None = None
) -> Tensor:
    """Puts the slices of each of `data` at its `indices`. The last one for a place stays."""
    numbers = [hinted(each, dtypes.int32) for each in indices]
    require(len(numbers) == len(data) > 0, "there must be as many indices as data, and some")
    rows = p.concat(list(map(_rows, same_dtype(*data), numbers)), 0)
    places = p.concat([p.reshape(each, (-1,)) for each in numbers], 0)
    shape = p.concat([[count_up_to(places)], p.shape(rows)[1:]], 0)
    return p.scatter_update(
        p.broadcast_to(zero(rows.dtype), shape), places, rows, 0, 0, False, FAIL
    )


@export("histogram_fixed_width_bins")
def histogram_fixed_width_bins(
    values: TensorLike,
    value_range: TensorLike,
    nbins: IntLike = 100,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """The bin of each value. Those beyond the range go to the first or the last."""
    x, ends = (cast_tensor(each, dtypes.float64) for each in same_dtype(values, value_range))
    require(as_size(nbins) > 0, "nbins must be positive, not {}", nbins)
    require(ends[0] < ends[1], "the range {} is empty", ends)
    require(~is_nan(x), "the values must not be NaN")
    bins = as_number(as_size(nbins), dtypes.float64)
    places = (x - ends[0]) / ((ends[1] - ends[0]) / bins)
    return p.cast(p.minimum(p.maximum(places, 0), bins - 1), as_dtype(dtype))


@export("histogram_fixed_width")
def histogram_fixed_width(
    values: TensorLike,
    value_range: TensorLike,
    nbins: IntLike = 100,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """How many values fall into each of `nbins` equal bins."""
    places = histogram_fixed_width_bins(values, value_range, nbins, dtypes.int64)
    return bincount(places, None, nbins, nbins, dtype)


@export("math.confusion_matrix")
def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: IntLike | None = None,
    weights: TensorLike | None = None,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """How often the label of each row met the prediction of each column, or the weights' sum."""
    rows, columns = (p.reshape(cast(x, dtypes.int64), (-1,)) for x in (labels, predictions))
    require(have_same_shape(rows, columns), "there must be one prediction for each label")
    both = p.concat([rows, columns], 0)
    count = count_up_to(both) if num_classes is None else as_size(num_classes)
    require((both >= 0) & (both < count), "labels and predictions must be in [0, {})", count)
    terms = full(shape_of(rows), 1, as_dtype(dtype)) if weights is None else cast(weights, dtype)
    sums = bincount(rows * count + columns, p.reshape(terms, (-1,)), count * count)
    return p.reshape(sums, (count, count))


@export("unravel_index")
def unravel_index(indices: TensorLike, dims: TensorLike, name: str | None = None) -> Tensor:
    """For places in a flattened array of shape `dims`, a row of coordinates for each axis."""
    places, sizes = same_dtype(indices, dims)
    count = as_number(count_of(sizes), places.dtype)
    require((places >= 0) & (places < count), "an index is outside the shape {}", sizes)
    column = (-1,) if places.ndim == 0 else (-1, 1)
    strides = p.reshape(p.cumprod(sizes, 0, True, True), column)
    return places // strides % p.reshape(sizes, column)
