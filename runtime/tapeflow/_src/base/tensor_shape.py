"""Shapes, which may be known only in part."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator
from typing import Any, overload

from tapeflow._src.base.aliases import Shape, ShapeLike
from tapeflow._src.export import export


def _dimension(value: Any) -> int | None:
    if value is None:
        return None
    size = operator.index(value)
    if size < 0:
        raise ValueError(f"a dimension must be at least 0, or None if unknown, not {size}")
    return size


@export("TensorShape")
class TensorShape:
    """A sequence of sizes. An unknown size is None, and `TensorShape(None)` has unknown rank."""

    __slots__ = ("_dims",)
    _dims: tuple[Any, ...] | None

    def __init__(self, dims: ShapeLike) -> None:
        given: Any = dims
        if given is None or isinstance(given, TensorShape):
            self._dims = None if given is None else given._dims
            return
        try:
            sizes = iter(given)
        except TypeError:
            sizes = iter([given])
        self._dims = tuple(map(_dimension, sizes))

    @property
    def rank(self) -> int | None:
        """The number of dimensions, if known."""
        return None if self._dims is None else len(self._dims)

    @property
    def ndims(self) -> int | None:
        """The same as `rank`."""
        return self.rank

    @property
    def dims(self) -> list[Any] | None:
        """The sizes, if the rank is known."""
        return None if self._dims is None else list(self._dims)

    def as_list(self) -> list[Any]:
        """The sizes. Raises ValueError if the rank is unknown."""
        return list(self)

    def is_fully_defined(self) -> bool:
        """Whether the rank and every size are known."""
        return self._dims is not None and None not in self._dims

    def num_elements(self) -> int | None:
        """The product of the sizes, if all are known."""
        return math.prod(self) if self.is_fully_defined() else None

    def is_compatible_with(self, other: ShapeLike) -> bool:
        """Whether some full shape fits both."""
        mine, theirs = self._dims, TensorShape(other)._dims
        if mine is None or theirs is None:
            return True
        return len(mine) == len(theirs) and all(
            a is None or b is None or a == b for a, b in zip(mine, theirs, strict=True)
        )

    def assert_is_compatible_with(self, other: ShapeLike) -> None:
        """Raise ValueError unless `is_compatible_with`."""
        if not self.is_compatible_with(other):
            raise ValueError(f"shapes {self} and {TensorShape(other)} are incompatible")

    def assert_is_fully_defined(self) -> None:
        """Raise ValueError unless `is_fully_defined`."""
        if not self.is_fully_defined():
            raise ValueError(f"shape {self} is not fully defined")

    def assert_has_rank(self, rank: int) -> None:
        """Raise ValueError if the rank is known to be another."""
        if self.rank not in (None, rank):
            raise ValueError(f"shape {self} must have rank {rank}")

    def merge_with(self, other: ShapeLike) -> TensorShape:
        """What the two say together. Raises ValueError if they disagree."""
        self.assert_is_compatible_with(other)
        theirs = TensorShape(other)
        if self._dims is None or theirs._dims is None:
            return theirs if self._dims is None else self
        return TensorShape([b if a is None else a for a, b in zip(self, theirs, strict=True)])

    def most_specific_compatible_shape(self, other: ShapeLike) -> TensorShape:
        """What the two have in common."""
        theirs = TensorShape(other)
        if self.rank is None or self.rank != theirs.rank:
            return TensorShape(None)
        return TensorShape([a if a == b else None for a, b in zip(self, theirs, strict=True)])

    def with_rank(self, rank: int) -> TensorShape:
        """This shape, known to have that rank. Raises ValueError if it has another."""
        return self.merge_with([None] * rank)

    def with_rank_at_least(self, rank: int) -> TensorShape:
        """This shape. Raises ValueError if its rank is known to be lower."""
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        """This shape. Raises ValueError if its rank is known to be higher."""
        if self.rank is not None and self.rank > rank:
            raise ValueError(f"shape {self} must have rank at most {rank}")
        return self

    def concatenate(self, other: ShapeLike) -> TensorShape:
        """These sizes, then those of `other`."""
        mine, theirs = self._dims, TensorShape(other)._dims
        return TensorShape(None if mine is None or theirs is None else mine + theirs)

    def __add__(self, other: ShapeLike) -> TensorShape:
        return self.concatenate(other)

    def __radd__(self, other: ShapeLike) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def _known_dims(self) -> tuple[Any, ...]:
        if self._dims is None:
            raise ValueError("the rank of this shape is unknown")
        return self._dims

    def __len__(self) -> int:
        return len(self._known_dims())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._known_dims())

    def __bool__(self) -> bool:
        return self._dims is not None

    @overload
    def __getitem__(self, key: int) -> Any: ...
    @overload
    def __getitem__(self, key: slice) -> TensorShape: ...
    def __getitem__(self, key: int | slice) -> Any:
        item = None if self._dims is None else self._dims[key]
        return TensorShape(item) if isinstance(key, slice) else item

    def __eq__(self, other: Any) -> bool:
        try:
            return self._dims == TensorShape(other)._dims
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(self._dims)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self._dims,)

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        return "<unknown>" if self._dims is None else str(self._dims)


def from_checked_dims(dims: Shape) -> TensorShape:
    shape = object.__new__(TensorShape)
    shape._dims = dims
    return shape


def with_wildcards(sizes: Iterable[int | None]) -> tuple[int, ...]:
    """As native code takes sizes: with -1 for each that is unknown."""
    return tuple([-1 if size is None else size for size in sizes])
