"""Sorting and searching. NaN counts as the largest value."""

from typing import NamedTuple

from tapeflow._native import Tensor, to_tensor
from tapeflow._src import dtypes
from tapeflow._src.aliases import DTypeLike, IntLike, TensorLike, named_in_types
from tapeflow._src.arguments import as_int, checked_axis, describe, floats, index_dtype, one_of
from tapeflow._src.conversion import cast_tensor
from tapeflow._src.dtypes import as_dtype
from tapeflow._src.errors import invalid
from tapeflow._src.export import export
from tapeflow._src.ops.creation import full
from tapeflow._src.ops.shapes import swap_with_last
from tapeflow._src.ops.unary import is_finite
from tapeflow._src.primitives import FAIL, SKIP, p


@export("types.TopK")
@named_in_types
class TopK(NamedTuple):
    """What tf.math.top_k returns."""

    values: Tensor
    indices: Tensor


@export("types.Unique")
@named_in_types
class Unique(NamedTuple):
    """What tf.unique returns."""

    y: Tensor
    idx: Tensor


@export("types.UniqueWithCounts")
@named_in_types
class UniqueWithCounts(NamedTuple):
    """What tf.unique_with_counts returns."""

    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


def take_along_last(x: Tensor, indices: TensorLike, policy: int = FAIL) -> Tensor:
    return p.gather(x, indices, x.ndim - 1, x.ndim - 1, False, policy)


def _rows_and_order(values: TensorLike, axis: IntLike, direction: str) -> tuple[Tensor, Tensor]:
    descending = one_of("direction", direction, ("ASCENDING", "DESCENDING"))
    x = to_tensor(values)
    rows = swap_with_last(x, checked_axis(axis, x.ndim))
    return rows, p.argsort(rows, rows._dims[-1], descending)


@export("sort")
def sort(
    values: TensorLike, axis: IntLike = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    """The values in order along an axis."""
    return swap_with_last(take_along_last(*_rows_and_order(values, axis, direction)), axis)


@export("argsort")
def argsort(
    values: TensorLike,
    axis: IntLike = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The int32 indices that sort the values along an axis. The sort is always stable."""
    return swap_with_last(p.cast(_rows_and_order(values, axis, direction)[1], dtypes.int32), axis)


@export("math.top_k", "nn.top_k")
def top_k(
    input: TensorLike,
    k: IntLike = 1,
    sorted: bool = True,
    index_type: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> TopK:
    """The k largest values of each row, always largest first, and their indices."""
    x, dtype = to_tensor(input), as_dtype(index_type)
    indices = p.argsort(x, as_int(k), True)
    return TopK(
        take_along_last(x, indices),
        cast_tensor(indices, dtype if dtype is dtypes.int16 else index_dtype(dtype)),
    )


@export("math.in_top_k", "nn.in_top_k")
def in_top_k(
    targets: TensorLike, predictions: TensorLike, k: IntLike, name: str | None = None
) -> Tensor:
    """Whether fewer than k classes score higher than each row's target.

    False for a target that is out of range, and for a row that is not all finite.
    """
    scores, labels = floats(predictions), to_tensor(targets)
    if scores.ndim != 2 or labels._dims != scores._dims[:1]:
        raise invalid(
            f"{describe(scores)} must be a matrix with a row for each of {describe(labels)}"
        )
    own = take_along_last(scores, labels, SKIP)
    higher = p.reduce_sum(p.cast(scores > own[:, None], dtypes.int64), False, 1)
    is_valid = (
        (labels >= 0) & (labels < scores._dims[1]) & p.reduce_all(is_finite(scores), False, 1)
    )
    return is_valid & (higher < as_int(k))


@export("searchsorted")
def searchsorted(
    sorted_sequence: TensorLike,
    values: TensorLike,
    side: str = "left",
    out_type: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Where each value would go in its sorted row: to the "left" or "right" of its equals."""
    positions = p.search_sorted(sorted_sequence, values, one_of("side", side, ("left", "right")))
    return cast_tensor(positions, index_dtype(out_type))


@export("unique")
def unique(x: TensorLike, out_idx: DTypeLike = dtypes.int32, name: str | None = None) -> Unique:
    """The distinct values `y` of a vector in order of first appearance, with `y[idx] == x`."""
    values = p.stop_gradient(x)
    firsts, groups = p.unique.many(values)
    return Unique(take_along_last(values, firsts), cast_tensor(groups, index_dtype(out_idx)))


@export("unique_with_counts")
def unique_with_counts(
    x: TensorLike, out_idx: DTypeLike = dtypes.int32, name: str | None = None
) -> UniqueWithCounts:
    """`unique`, and how often each value occurs."""
    y, idx = unique(x, out_idx)
    counts = p.scatter_add(
        full(y._dims, 0, idx.dtype), idx, full(idx._dims, 1, idx.dtype), 0, 0, False, FAIL
    )
    return UniqueWithCounts(y, idx, counts)
