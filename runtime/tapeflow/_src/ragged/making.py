"""Making ragged tensors: of lists, of ranges, and of parts of others."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tapeflow._native import to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import as_ints, checked_axis, index_along, index_dtype
from tapeflow._src.base.dtypes import optional_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops import creation, joining, lookup, shapes
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.sizes import are_equal, ranked
from tapeflow._src.ragged import splits as partitions
from tapeflow._src.ragged.operators import require_same_rows
from tapeflow._src.ragged.spec import MAX_RAGGED_RANK
from tapeflow._src.ragged.tensor import (
    MaybeRagged,
    RaggedTensor,
    as_rows,
    assembled,
    levels_of,
    row_count,
    rows_at,
    with_ragged_rank,
)
from tapeflow._src.sparse.layout import longs, taken, where_true
from tapeflow._src.values.composite import variant
from tapeflow._src.values.conversion import cast_tensor, convert_to_tensor


@export("ragged.constant")
def constant(
    pylist: Any,
    dtype: DTypeLike | None = None,
    ragged_rank: int | None = None,
    inner_shape: Sequence[int] | None = None,
    name: str | None = None,
    row_splits_dtype: DTypeLike = dtypes.int64,
) -> MaybeRagged:
    """Of nested lists. By default, every dimension but the first and `inner_shape` is ragged."""
    if not _is_list(pylist):
        return convert_to_tensor(pylist, dtype)
    layers = [list(pylist)]
    while any(map(_is_list, layers[-1])):
        if not all(map(_is_list, layers[-1])) or len(layers) > MAX_RAGGED_RANK:
            reason = f"at one depth, of at most {MAX_RAGGED_RANK + 1}"
            raise error(ValueError, f"all the values must be nested {reason}")
        layers.append(list(itertools.chain.from_iterable(layers[-1])))
    if ragged_rank is None:
        ragged_rank = max(len(layers) - 1 - len(inner_shape or ()), 0)
    if ragged_rank < 0 or (ragged_rank >= len(layers) and layers[-1]):
        raise error(ValueError, f"ragged_rank must be from 0 to {len(layers) - 1} for these lists")
    layers += [[]] * (ragged_rank + 1 - len(layers))
    if len({isinstance(each, (str, bytes)) for each in layers[-1]}) > 1:
        raise error(ValueError, "the values must be all text or all numbers")
    x: MaybeRagged = convert_to_tensor(layers[ragged_rank], dtype)
    if inner_shape is not None:
        x.shape[1:].assert_is_compatible_with(inner_shape if layers[-1] else None)
        x = p.reshape(x, (len(layers[ragged_rank]), *inner_shape))
    for rows in layers[:ragged_rank][::-1]:
        splits = [0, *itertools.accumulate(map(len, rows))]
        x = assembled(x, to_tensor(splits, index_dtype(row_splits_dtype)))
    return x


def _is_list(value: object) -> bool:
    return isinstance(value, (list, tuple)) or (isinstance(value, np.ndarray) and value.ndim > 0)


def maybe_ragged(value: Any, dtype: DTypeLike | None = None) -> MaybeRagged:
    """Lists whose rows differ in length become ragged."""
    if isinstance(value, RaggedTensor):
        return value
    try:
        return to_tensor(value, optional_dtype(dtype))
    except ValueError:
        if not isinstance(value, (list, tuple)):
            raise
        return constant(value, dtype)


@export("ragged.range")
def range_(
    starts: TensorLike,
    limits: TensorLike | None = None,
    deltas: TensorLike = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    row_splits_dtype: DTypeLike = dtypes.int64,
) -> RaggedTensor:
    """A row like `tf.range` for each start, limit and delta, which are vectors or scalars."""
    bounds, own = creation.range_bounds(starts, limits, deltas, dtype)
    first, limit, step = (p.reshape(cast_tensor(each, own), (-1,)) for each in bounds)
    require(step != 0, "deltas must not be zero")
    span = (
        -((longs(first) - longs(limit)) // longs(step))
        if own.is_integer
        else p.ceil((limit - first) / step)
    )
    lengths = cast_tensor(p.maximum(span, 0), dtypes.int64)
    splits = partitions.of_lengths(lengths)
    require(splits >= 0, "the ranges are too long")
    rows, columns = partitions.coordinates(splits)
    first, step = (taken(p.broadcast_to(each, p.shape(lengths)), rows) for each in (first, step))
    values = first + cast_tensor(columns, own) * step
    return assembled(values, cast_tensor(splits, index_dtype(row_splits_dtype)))


@export("ragged.boolean_mask")
def boolean_mask(data: MaybeRagged, mask: MaybeRagged, name: str | None = None) -> MaybeRagged:
    """The items where the mask is true. Unlike `tf.boolean_mask`, it keeps every dimension."""
    x, keeps = maybe_ragged(data), maybe_ragged(mask, dtypes.bool)
    if len(keeps.shape) == 1:
        require(row_count(keeps) == row_count(x), "there must be one bool for each item")
        return rows_at(x, where_true(keeps))
    x, keeps = as_rows(x), as_rows(keeps)
    require_same_rows(*(assembled(each.row_splits, each.row_splits) for each in (x, keeps)))
    values = boolean_mask(x.values, keeps.values)
    if len(keeps.shape) > 2:
        return x.with_values(values)
    kept_before = partitions.of_lengths(cast_tensor(keeps.values, x.row_splits.dtype))
    return assembled(values, taken(kept_before, x.row_splits))


@variant(RaggedTensor, p.concat)
def concat(values: Sequence[MaybeRagged], axis: IntLike) -> MaybeRagged:
    dtype = next(each.dtype for each in values if isinstance(each, RaggedTensor))
    pieces = [maybe_ragged(each, dtype) for each in values]
    if len({len(each.shape) for each in pieces}) > 1:
        raise error(ValueError, "the tensors must all have one rank")
    rank = max(len(levels_of(each)) for each in pieces)
    pieces = [with_ragged_rank(each, rank) for each in pieces]
    if len({each.row_splits.dtype for each in pieces}) > 1:
        pieces = [each.with_row_splits_dtype(dtypes.int64) for each in pieces]
    return _joined(pieces, checked_axis(axis, len(pieces[0].shape), ValueError))


def _joined(pieces: list[MaybeRagged], axis: int) -> MaybeRagged:
    first = pieces[0]
    if not isinstance(first, RaggedTensor):
        return p.concat(pieces, axis)
    if axis == 0:
        lengths = p.concat([each.row_lengths() for each in pieces], 0)
        width = first._width if len({each._width for each in pieces}) == 1 else None
        return assembled(
            _joined([x.values for x in pieces], 0), partitions.of_lengths(lengths), width
        )
    if axis > 1:
        for other in pieces[1:]:
            require_same_rows(
                *(assembled(each.row_splits, each.row_splits) for each in (first, other))
            )
        return first.with_values(_joined([each.values for each in pieces], axis - 1))
    counts = [row_count(each) for each in pieces]
    require(are_equal(counts, counts[:1] * len(counts)), "the numbers of rows differ")
    in_turn = creation.count_to(counts[0])[:, None] + creation.count_to(len(pieces)) * counts[0]
    rows = rows_at(_joined(pieces, 0), p.reshape(in_turn, (-1,)))
    return assembled(rows.values, rows.row_splits[:: len(pieces)])


@variant(RaggedTensor, joining.tile)
def _tile(x: MaybeRagged, counts: IntsLike) -> MaybeRagged:
    multiples = as_ints(counts)
    if len(multiples) != len(x.shape) or min(multiples) < 0:
        raise error(ValueError, f"expected {len(x.shape)} multiples of at least 0, not {multiples}")
    for axis, count in enumerate(multiples):
        x = concat([x] * count or [x[index_along(axis, slice(0))]], axis)
    return x


@variant(RaggedTensor, joining.reverse)
def _reverse(x: RaggedTensor, axis: IntsLike) -> MaybeRagged:
    axes = {checked_axis(each, len(x.shape)) for each in as_ints(axis)}
    return x[tuple(slice(None, None, -1 if i in axes else None) for i in range(len(x.shape)))]


@variant(RaggedTensor, shapes.expand_dims)
def expand_dims(x: MaybeRagged, axis: IntLike) -> MaybeRagged:
    return x[(*[slice(None)] * checked_axis(axis, len(x.shape) + 1, ValueError), None)]


@export("ragged.stack")
@variant(RaggedTensor, joining.stack)
def stack(values: Sequence[MaybeRagged], axis: int = 0, name: str | None = None) -> MaybeRagged:
    """Join tensors of one rank, and of any sizes, along a new axis."""
    pieces = [maybe_ragged(each) for each in values]
    if not pieces:
        raise error(ValueError, "there must be at least one tensor")
    rank = len(pieces[0].shape)
    if not rank:
        return joining.stack(pieces, axis)
    return concat([with_ragged_rank(expand_dims(each, axis), rank) for each in pieces], axis)


@variant(RaggedTensor, lookup.gather)
def gather(
    params: MaybeRagged, indices: MaybeRagged, axis: IntLike | None, batch: int
) -> MaybeRagged:
    if batch or checked_axis(axis or 0, len(maybe_ragged(params).shape)):
        raise error(NotImplementedError, "ragged tensors are gathered along the first axis only")
    if isinstance(indices, RaggedTensor):
        return indices.with_flat_values(lookup.gather(params, indices.flat_values))
    places = ranked(longs(indices))
    if places.ndim > 1:
        return gather(params, with_ragged_rank(places, places.ndim - 1), 0, 0)
    rows = rows_at(params, p.reshape(places, (-1,)))
    return rows if places.ndim else rows.values
