"""Row splits: the vector of where each row starts among the values, and where the last ends."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import describe
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.sizes import Size, size_at, with_rank
from tapeflow._src.sparse.layout import longs, taken
from tapeflow._src.values.conversion import cast_tensor, hinted


def as_partition(value: TensorLike) -> Tensor:
    x = with_rank(hinted(value, dtypes.int64), 1)
    if x.ndim != 1 or x.dtype not in (dtypes.int32, dtypes.int64):
        raise error(ValueError, f"rows are given by a vector of int32 or int64, not {describe(x)}")
    return x


def check(splits: Tensor, count: Size) -> None:
    require(size_at(splits, 0) > 0, "row_splits must not be empty")
    require(splits[:1] == 0, "row_splits must start with 0")
    require(lengths_of(splits) >= 0, "the lengths of rows must not be negative")
    require(longs(splits[-1:]) == count, "the rows must hold all {} values", count)


def lengths_of(splits: Tensor) -> Tensor:
    return splits[1:] - splits[:-1]


def of_lengths(lengths: Tensor) -> Tensor:
    return p.concat([to_tensor([0], lengths.dtype), p.cumsum(lengths, 0, False, False)], 0)


def of_row_ids(ids: Tensor, count: Size) -> Tensor:
    return cast_tensor(p.search_sorted(longs(ids), count_to(count + 1), False), ids.dtype)


def row_ids(splits: Tensor) -> Tensor:
    """The row of each value, as int64."""
    wide = longs(splits)
    return p.search_sorted(wide[1:], count_to(wide[-1]), True)


def coordinates(splits: Tensor) -> tuple[Tensor, Tensor]:
    """The row of each value, and its place in that row."""
    rows = row_ids(splits)
    return rows, count_to(size_at(rows, 0)) - taken(longs(splits), rows)


def runs(starts: Tensor, lengths: Tensor, step: int = 1) -> tuple[Tensor, Tensor]:
    """The places of rows that begin at `starts`, and their splits."""
    splits = of_lengths(lengths)
    rows, columns = coordinates(splits)
    return taken(longs(starts), rows) + columns * step, splits


def longest(splits: Tensor) -> Tensor:
    return p.maximum(p.reduce_max(longs(lengths_of(splits)), False, 0), 0)


def sliced(splits: Tensor, part: slice) -> tuple[Tensor, Tensor]:
    """The places and the splits of the same slice of each row."""
    lengths, step = longs(lengths_of(splits)), 1 if part.step is None else int(part.step)
    if not step:
        raise error(ValueError, "the step of a slice must not be 0")
    low, high = (lengths * 0, lengths) if step > 0 else (lengths * 0 - 1, lengths - 1)

    def bound(given: TensorLike | None, otherwise: Tensor) -> Tensor:
        if given is None:
            return otherwise
        at = longs(given)
        return p.minimum(p.maximum(p.select(at < 0, at + lengths, at), low), high)

    first = bound(part.start, low if step > 0 else high)
    end = bound(part.stop, high if step > 0 else low)
    counts = cast_tensor(p.maximum(-((first - end) // step), 0), splits.dtype)
    return runs(longs(splits[:-1]) + first, counts, step)
