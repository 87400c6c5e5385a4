"""Sorting and searching. NaN counts as the largest value."""

from collections.abc import Callable
from typing import NamedTuple

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, TensorLike, named_in_types
from tapeflow._src.base.arguments import floats, index_dtype, one_of
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.primitives import FAIL, SKIP, WHOLE_AXIS, p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to, full
from tapeflow._src.ops.shapes import along_last
from tapeflow._src.ops.sizes import (
    all_of,
    are_equal,
    as_number,
    as_size,
    count_of,
    is_known,
    size_at,
    with_rank,
)
from tapeflow._src.ops.unary import is_finite
from tapeflow._src.values.conversion import cast_tensor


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
    """`indices` has the shape of the result."""
    if x.ndim is not None:
        return p.gather(x, indices, x.ndim - 1, x.ndim - 1, False, policy)
    rows, shape = p.reshape(x, (count_of(p.shape(x)[:-1]), size_at(x, -1))), p.shape(indices)
    places = p.reshape(indices, (rows._dims[0], -1))
    return p.reshape(p.gather(rows, places, 1, 1, False, policy), shape)


def ordering(x: Tensor, *, descending: bool) -> Tensor:
    """The indices that sort the last axis."""
    length = x.shape[-1] if x.ndim else None
    return p.argsort(x, WHOLE_AXIS if length is None else length, descending)


def _sorter(direction: str) -> Callable[[Tensor], Tensor]:
    descending = one_of("direction", direction, ("ASCENDING", "DESCENDING"))
    return lambda rows: ordering(rows, descending=bool(descending))


@export("sort")
def sort(
    values: TensorLike, axis: IntLike = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    """The values in order along an axis."""
    order = _sorter(direction)
    return along_last(lambda rows: take_along_last(rows, order(rows)), to_tensor(values), axis)


@export("argsort")
def argsort(
    values: TensorLike,
    axis: IntLike = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The int32 indices that sort the values along an axis. The sort is always stable."""
    return p.cast(along_last(_sorter(direction), to_tensor(values), axis), dtypes.int32)


@export("math.invert_permutation")
def invert_permutation(x: TensorLike, name: str | None = None) -> Tensor:
    """The vector y for which `y[x[i]] == i`."""
    order = with_rank(to_tensor(x), 1)
    require(order.ndim == 1 and order.dtype.is_integer, "expected integers, not {kind}", order)
    inverse = ordering(order, descending=False)
    sorted_ = cast_tensor(take_along_last(order, inverse), dtypes.int64)
    require(sorted_ == count_to(size_at(order, 0)), "{} is not a permutation", order)
    return cast_tensor(inverse, order.dtype)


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
    count = as_size(k)
    if is_known(count) and count >= 0:
        indices = p.argsort(x, count, True)
    else:
        fits = all_of((count >= 0, count <= size_at(x, -1)))
        require(fits, "k is {}, but must be from 0 to the length of a row of {kind}", count, x)
        indices = ordering(x, descending=True)[..., :count]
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
    scores, labels = with_rank(floats(predictions), 2), with_rank(to_tensor(targets), 1)
    fits = scores.ndim == 2 and are_equal(labels._dims, scores._dims[:1])
    require(fits, "{kind} must be a matrix with a row for each of {kind}", scores, labels)
    own = take_along_last(scores, labels, SKIP)
    higher = p.reduce_sum(p.cast(scores > own[:, None], dtypes.int64), False, 1)
    classes = as_number(scores._dims[1], labels.dtype)
    is_valid: Tensor = (
        (labels >= 0) & (labels < classes) & p.reduce_all(is_finite(scores), False, 1)
    )
    return is_valid & p.less(higher, as_size(k))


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
    values = with_rank(p.stop_gradient(x), 1)
    firsts, groups = p.unique.many(values)
    return Unique(
        p.gather(values, firsts, 0, 0, False, FAIL), cast_tensor(groups, index_dtype(out_idx))
    )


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
