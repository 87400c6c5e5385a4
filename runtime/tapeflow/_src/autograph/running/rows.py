"""What a traced `for` goes over, and the calls in its header that make it."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import describe
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.base.primitives import p
from tapeflow._src.ops import creation
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.shapes import shape_
from tapeflow._src.ops.sizes import known_size
from tapeflow._src.tracing.trace import is_symbolic
from tapeflow._src.values.conversion import cast_tensor
from tapeflow._src.values.feeds import Feed


class Rows:
    """Items that are computed from their position. A length below zero counts as zero."""

    def __init__(self, length: Tensor, at: Callable[[Tensor], Any]) -> None:
        self.length, self.at = length, at

    def __iter__(self) -> Iterator[Any]:
        """For when they are zipped with Python values, which unrolls the loop."""
        length = known_size(self.length)
        if length is None:
            raise error(
                TypeError,
                "a tensor of unknown length cannot be zipped with Python values; "
                "make tensors of those too",
            )
        return (self.at(to_tensor(i, self.length.dtype)) for i in range(length))


class Stream:
    """Items whose number is not known. Both functions take the position, an int64."""

    def __init__(self, has: Callable[[Tensor], Tensor], at: Callable[[Tensor], Any]) -> None:
        self.has, self.at = has, at

    def __iter__(self) -> Iterator[Any]:
        """For when they are zipped with Python values, which then end the loop."""
        return (self.at(to_tensor(i, dtypes.int64)) for i in itertools.count())


def is_stream(value: object) -> bool:
    return isinstance(value, (Stream, Feed)) and not executing_eagerly()


def stream_of(iterable: Any) -> Stream:
    if isinstance(iterable, Stream):
        return iterable
    if isinstance(iterable, Feed):
        has_next, get_next = iterable._steps()
        return Stream(lambda _: has_next(), lambda _: get_next())
    rows = rows_of(iterable)
    length = cast_tensor(rows.length, dtypes.int64)
    return Stream(lambda i: i < length, lambda i: rows.at(cast_tensor(i, rows.length.dtype)))


def has_rows(value: object) -> bool:
    return isinstance(value, Rows) or is_symbolic(value)


def rows_of(iterable: Any) -> Rows:
    if isinstance(iterable, Rows):
        return iterable
    x = to_tensor(iterable)
    if x.ndim == 0:
        raise error(ValueError, f"the scalar {describe(x)} has no rows; to count, use tf.range")
    return Rows(shape_(x)[0], x.__getitem__)


def tensor_range(*arguments: Any, name: str = "range", **keywords: Any) -> Any:
    if executing_eagerly():
        return creation.range_(*arguments, **keywords)
    (start, limit, delta), dtype = creation.range_bounds(*arguments, **keywords)
    if any(bound.ndim for bound in (start, limit, delta)):
        raise error(ValueError, "start, limit and delta must be scalars")
    if dtype.is_integer and (known_size(start), known_size(delta)) == (0, 1):
        return Rows(limit, lambda i: cast_tensor(i, dtype))
    require(p.not_equal(delta, 0), "the step of a range must not be zero")
    if dtype.is_integer:
        length = -((start - limit) // delta)
    else:
        length = p.cast(p.ceil((limit - start) / delta), dtypes.int64)
    return Rows(length, lambda i: cast_tensor(start + cast_tensor(i, start.dtype) * delta, dtype))


def range_(*bounds: Any) -> Any:
    return tensor_range(*bounds) if any(map(is_symbolic, bounds)) else range(*bounds)


def enumerate_(iterable: Any, start: Any = 0) -> Any:
    if is_stream(iterable):
        stream = stream_of(iterable)
        return Stream(stream.has, lambda i: (i + start, stream.at(i)))
    if not has_rows(iterable):
        return enumerate(iterable, start)
    rows = rows_of(iterable)
    return Rows(rows.length, lambda i: (cast_tensor(i, dtypes.int32) + start, rows.at(i)))


def reversed_(iterable: Any) -> Any:
    if not has_rows(iterable):
        return reversed(iterable)
    rows = rows_of(iterable)
    last = rows.length - 1
    return Rows(rows.length, lambda i: rows.at(last - cast_tensor(i, last.dtype)))


def zip_(*iterables: Any, strict: bool = False) -> Any:
    if any(map(is_stream, iterables)) and all(is_stream(x) or has_rows(x) for x in iterables):
        return _zipped_streams(list(map(stream_of, iterables)), strict)
    sources = [rows_of(each) if has_rows(each) else each for each in iterables]
    if not sources or not all(isinstance(each, Rows) for each in sources):
        return zip(*sources, strict=strict)
    lengths = to_tensor([p.maximum(each.length, 0) for each in sources], dtypes.int64)
    shortest = p.reduce_min(lengths, False, 0)
    if strict:
        require(p.equal(lengths, shortest), "the lengths {} of the zipped tensors differ", lengths)
    return Rows(shortest, lambda i: tuple(each.at(i) for each in sources))


def _zipped_streams(streams: list[Stream], strict: bool) -> Stream:
    def has(i: Tensor) -> Tensor:
        each_has = to_tensor([each.has(i) for each in streams])
        all_have = p.reduce_all(each_has, False, 0)
        if strict:
            require(p.equal(each_has, all_have), "the lengths of the zipped datasets differ")
        return all_have

    return Stream(has, lambda i: tuple(each.at(i) for each in streams))
