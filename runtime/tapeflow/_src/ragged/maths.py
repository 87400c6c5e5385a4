"""What reductions, casts and selections do with ragged tensors."""

import functools
from collections.abc import Callable
from typing import Any

from tapeflow._native import Primitive, Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntsLike
from tapeflow._src.base.arguments import as_ints, checked_axis
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import error
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import p
from tapeflow._src.control.folds import map_fn
from tapeflow._src.control.statements import while_loop
from tapeflow._src.control.tensor_array import TensorArray
from tapeflow._src.ops import reductions, segments, shapes
from tapeflow._src.ops.clipping import clip_by_value
from tapeflow._src.ops.creation import count_to, full, one_hot, ones_like, zeros_like
from tapeflow._src.ops.sizes import Size, size_at
from tapeflow._src.ragged import splits as partitions
from tapeflow._src.ragged.making import expand_dims
from tapeflow._src.ragged.operators import elementwise, map_flat_values
from tapeflow._src.ragged.spec import RaggedTensorSpec
from tapeflow._src.ragged.tensor import MaybeRagged, RaggedTensor, assembled, row_count
from tapeflow._src.sparse import counting
from tapeflow._src.sparse.layout import longs, taken
from tapeflow._src.values.composite import variant
from tapeflow._src.values.conversion import cast, cast_tensor
from tapeflow._src.values.tensor_spec import TensorSpec

_Dense = Callable[[Tensor, IntsLike | None], Tensor]
_Segments = Callable[[Tensor, Tensor, Size], Tensor]


def reduced(
    x: RaggedTensor, axis: IntsLike | None, keepdims: bool, dense: _Dense, in_segments: _Segments
) -> MaybeRagged:
    """`dense` reduces an axis of a dense tensor, and `in_segments` the values that share an id."""
    if axis is None and not keepdims:
        return dense(x.flat_values, None)
    rank, result = len(x.shape), x
    axes = (
        range(rank) if axis is None else {checked_axis(n, rank, ValueError) for n in as_ints(axis)}
    )
    for each in sorted(axes, reverse=True):
        result = _along(result, each, dense, in_segments)
        result = expand_dims(result, each) if keepdims else result
    return result


def _along(x: MaybeRagged, axis: int, dense: _Dense, in_segments: _Segments) -> MaybeRagged:
    if not isinstance(x, RaggedTensor):
        return dense(x, axis)
    if axis > 1:
        return x.with_values(_along(x.values, axis - 1, dense, in_segments))
    if axis == 1:
        return _combined(x.values, partitions.row_ids(x.row_splits), row_count(x), in_segments)
    return _combined(x, count_to(row_count(x)) * 0, 1, in_segments).values


def _combined(x: MaybeRagged, ids: Tensor, count: Size, in_segments: _Segments) -> MaybeRagged:
    """Rows that share an id are combined place by place."""
    if not isinstance(x, RaggedTensor):
        return in_segments(x, ids, count)
    longest = p.maximum(segments.unsorted_segment_max(x.row_lengths(), ids, count), 0)
    splits, (rows, columns) = partitions.of_lengths(longest), partitions.coordinates(x.row_splits)
    places = taken(taken(longs(splits), ids), rows) + columns
    return assembled(_combined(x.values, places, longs(splits[-1]), in_segments), splits)


def _any_in(x: Tensor, ids: Tensor, count: Size) -> Tensor:
    return segments.unsorted_segment_max(cast_tensor(x, dtypes.int32), ids, count) > 0


_IN_SEGMENTS: dict[Primitive, tuple[_Dense, _Segments]] = {
    p.reduce_sum: (reductions.reduce_sum, segments.unsorted_segment_sum),
    p.reduce_prod: (reductions.reduce_prod, segments.unsorted_segment_prod),
    p.reduce_max: (reductions.reduce_max, segments.unsorted_segment_max),
    p.reduce_min: (reductions.reduce_min, segments.unsorted_segment_min),
    p.reduce_any: (reductions.reduce_any, _any_in),
    p.reduce_all: (reductions.reduce_all, lambda x, ids, count: ~_any_in(~x, ids, count)),
}


def _reduce(primitive: Primitive, x: RaggedTensor, keepdims: bool, axis: IntsLike | None) -> Any:
    return reduced(x, axis, keepdims, *_IN_SEGMENTS[primitive])


@variant(RaggedTensor, reductions.reduce_mean)
def _mean(x: RaggedTensor, axis: IntsLike | None, keepdims: bool) -> MaybeRagged:
    """As in TensorFlow, that of an empty row is NaN, and that of integers a float64."""
    flat = x.flat_values
    terms = cast_tensor(flat, dtypes.float64) if flat.dtype.is_integer else widened(flat)
    total, count = (
        _reduce(p.reduce_sum, x.with_flat_values(each), keepdims, axis)
        for each in (terms, full(p.shape(terms), 1, terms.dtype))
    )
    mean = total / count
    return mean if flat.dtype.is_integer else elementwise(lambda y: narrowed(y, flat), mean)


@variant(RaggedTensor, shapes.shape_)
class RaggedShape:
    """What `tf.shape` gives: the size of each dimension that has one, by its index."""

    def __init__(self, x: RaggedTensor, dtype: DType) -> None:
        self._sizes, self._known = x.bounding_shape(out_type=dtype), x.shape

    def __getitem__(self, axis: int) -> Tensor:
        place = checked_axis(axis, len(self._known), IndexError)
        if place and self._known[place] is None:
            raise error(ValueError, f"dimension {place} may be ragged; use x.bounding_shape()")
        return self._sizes[place]


@variant(RaggedTensor, one_hot)
def _one_hot(x: RaggedTensor, depth: int, on: Any, off: Any, axis: int | None, dtype: Any) -> Any:
    if axis not in (None, -1, len(x.shape)):
        raise error(ValueError, "the new axis of a ragged tensor must be the last")
    return x.with_flat_values(one_hot(x.flat_values, depth, on, off, None, dtype))


@variant(RaggedTensor, map_fn)
def _map_rows(function: Callable[[Any], Any], x: RaggedTensor, signature: Any) -> Any:
    """Dense results of any lengths are the rows of a ragged tensor, unless `signature` is dense."""
    count = row_count(x)
    if signature is not None and not isinstance(signature, RaggedTensorSpec):
        return map_fn(lambda i: function(x[i]), count_to(count), fn_output_signature=signature)

    def append(i: Tensor, rows: TensorArray, lengths: TensorArray) -> tuple[Any, ...]:
        row = to_tensor(function(x[i]))
        return i + 1, rows.write(i, row), lengths.write(i, longs(size_at(row, 0)))

    like = TensorSpec(x.shape[1:], x.dtype) if signature is None else signature
    shape = None if like.shape.rank is None else [None, *like.shape[1:]]
    rows = TensorArray(like.dtype, count, infer_shape=False, element_shape=shape)
    lengths = TensorArray(dtypes.int64, count, element_shape=[])
    _, rows, lengths = while_loop(lambda i, *_: i < count, append, (longs(0), rows, lengths))
    return RaggedTensor.from_row_lengths(rows.concat(), lengths.stack())


variant(RaggedTensor, segments.bincount)(counting.dense_counts)
variant(RaggedTensor, counting.entries_of)(lambda x: counting.entries_of(x.to_sparse()))
for _primitive in _IN_SEGMENTS:
    variant(RaggedTensor, _primitive)(functools.partial(_reduce, _primitive))
for _primitive in vars(p).values():
    if _primitive is p.select or (_primitive.shape_class != "other" and not _primitive.attributes):
        variant(RaggedTensor, _primitive)(functools.partial(elementwise, _primitive))
for _op in (zeros_like, ones_like):
    variant(RaggedTensor, _op)(functools.partial(map_flat_values, _op))
variant(RaggedTensor, clip_by_value)(functools.partial(elementwise, clip_by_value))
variant(RaggedTensor, shapes.size)(lambda x, dtype: shapes.size(x.flat_values, dtype))
variant(RaggedTensor, shapes.rank)(lambda x: shapes.rank(x.flat_values) + x.ragged_rank)
variant(RaggedTensor, cast)(lambda x, dtype: x.with_flat_values(cast_tensor(x.flat_values, dtype)))
