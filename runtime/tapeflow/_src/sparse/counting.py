"""How often each value occurs in each row, and which values two rows share."""

from collections.abc import Callable
from typing import Any, TypeAlias

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, TensorLike
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export, namespace
from tapeflow._src.ops import segments
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to, full
from tapeflow._src.ops.reductions import reduce_max
from tapeflow._src.ops.sizes import are_same_shape, size_at
from tapeflow._src.sparse import indices as indexing
from tapeflow._src.sparse.layout import longs, taken, to_dense, where_true
from tapeflow._src.sparse.maths import merged
from tapeflow._src.sparse.tensor import SparseTensor, parts_of
from tapeflow._src.values.composite import NotDense, variant
from tapeflow._src.values.conversion import cast_tensor

namespace("sets", doc="The last axis of a tensor as a set.", lazy=True)

_Sets: TypeAlias = "SparseTensor | TensorLike"
_FIRST, _SECOND = 1, 2  # Their sum tells which sets have a member.


def terms_of(values: Tensor, weights: Tensor, is_binary: bool) -> Tensor:
    """An empty tensor of weights stands for ones."""
    flat, count = p.reshape(weights, (-1,)), size_at(values, 0)
    require(values >= 0, "the values must not be negative")
    require(
        (size_at(flat, 0) == 0) | (size_at(flat, 0) == count),
        "there must be one weight for each value",
    )
    ones = full((count,), 1, weights.dtype)
    return ones if is_binary else p.concat([flat, ones], 0)[:count]


def counted(
    outer: Tensor,
    shape: Tensor,
    values: Tensor,
    weights: Tensor,
    is_binary: bool,
    least: int,
    most: int,
) -> tuple[Tensor, ...]:
    ids, terms = longs(values), terms_of(values, weights, is_binary)
    size = most if most >= 0 else p.maximum(p.maximum(reduce_max(ids), 0) + 1, least)
    places, kept = p.concat([outer, ids[:, None]], 1), where_true(ids < size)
    combine = segments.unsorted_segment_max if is_binary else segments.unsorted_segment_sum
    return parts_of(
        merged(
            taken(places, kept),
            taken(terms, kept),
            p.concat([shape, longs(size)[None]], 0),
            combine,
        )
    )


def entries_of(x: SparseTensor | TensorLike) -> tuple[Tensor, Tensor, Tensor]:
    """The coordinates of each value's row, the shape that the rows make, and the values."""
    if isinstance(x, SparseTensor):
        return x.indices[:, :-1], x.dense_shape[:-1], x.values
    try:
        dense = to_tensor(x)
    except NotDense as refusal:
        return refusal.instead(entries_of, x)
    indices = p.where(full(p.shape(dense), 1, dtypes.bool))
    return indices[:, :-1], p.shape(dense)[:-1], p.reshape(dense, (-1,))


@export("sparse.bincount")
def bincount(
    values: SparseTensor | TensorLike,
    weights: SparseTensor | TensorLike | None = None,
    axis: int | None = 0,
    minlength: int | None = None,
    maxlength: int | None = None,
    binary_output: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """`tf.math.bincount` as a sparse tensor. `axis=-1` counts in each row."""
    if weights is not None and binary_output:
        raise error(ValueError, "pass weights or binary_output, not both")
    if axis not in (None, 0, -1):
        raise error(ValueError, f"axis must be None, 0 or -1, not {axis}")
    outer, shape, flat = entries_of(values)
    if axis != -1:
        outer, shape = outer[:, :0], shape[:0]
    dtype = dtypes.int32 if flat.dtype is dtypes.int32 else dtypes.int64
    terms = to_tensor([], dtype) if weights is None else entries_of(weights)[2]
    least, most = minlength or 0, -1 if maxlength is None else maxlength
    return SparseTensor(*counted(outer, shape, flat, terms, binary_output, least, most))


@variant(SparseTensor, segments.bincount)
def dense_counts(
    x: Any, weights: Any, least: Any, most: Any, dtype: DTypeLike, axis: int | None, is_binary: bool
) -> Tensor:
    counts = to_dense(bincount(x, weights, axis, least, most, is_binary))
    length = size_at(segments.bincount(entries_of(x)[2], None, least, most), 0)
    return cast_tensor(counts, as_dtype(dtype) if weights is None else counts.dtype)[..., :length]


@export("sets.intersection")
def intersection(a: _Sets, b: _Sets, validate_indices: bool = True) -> SparseTensor:
    """For each row of integers, those that both have, in ascending order."""
    return _members(a, b, lambda owners: p.equal(owners, _FIRST + _SECOND))


@export("sets.union")
def union(a: _Sets, b: _Sets, validate_indices: bool = True) -> SparseTensor:
    """For each row of integers, those that either has, in ascending order."""
    return _members(a, b, lambda owners: owners > 0)


@export("sets.difference")
def difference(
    a: _Sets, b: _Sets, aminusb: bool = True, validate_indices: bool = True
) -> SparseTensor:
    """For each row of integers, those that only `a` has, or without `aminusb` only `b`."""
    return _members(a, b, lambda owners: p.equal(owners, _FIRST if aminusb else _SECOND))


def _members(a: _Sets, b: _Sets, keeps: Callable[[Tensor], Tensor]) -> SparseTensor:
    first, second = entries_of(a), entries_of(b)
    dtype = first[2].dtype
    if not dtype.is_integer or second[2].dtype is not dtype:
        raise error(TypeError, "the sets must hold integers of one dtype")
    require(are_same_shape(first[1], second[1]), "all sizes but the last must be the same")
    members = [
        indexing.distinct(p.concat([outer, longs(values)[:, None]], 1))
        for outer, _, values in (first, second)
    ]
    either, numbers = indexing.distinct.many(p.concat(members, 0))
    marks = p.select(count_to(size_at(numbers, 0)) < size_at(members[0], 0), _FIRST, _SECOND)
    shared = taken(either, where_true(keeps(segments.bincount(numbers, marks))))
    rows = indexing.distinct.many(shared[:, :-1])[1]
    places = count_to(size_at(rows, 0)) - p.search_sorted(rows, rows, False)
    width = p.maximum(reduce_max(places), -1) + 1
    return SparseTensor(
        p.concat([shared[:, :-1], places[:, None]], 1),
        cast_tensor(shared[:, -1], dtype),
        p.concat([first[1], width[None]], 0),
    )
