"""A tensor whose rows have different lengths."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import checked_axis, index_dtype
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import SKIP, p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.reductions import reduce_all, reduce_max
from tapeflow._src.ops.sizes import (
    Size,
    are_equal,
    as_size,
    as_sizes,
    either,
    is_known,
    ranked,
    size_at,
)
from tapeflow._src.ragged import splits as partitions
from tapeflow._src.sparse.layout import default_for, longs, taken
from tapeflow._src.sparse.tensor import SparseTensor, parts_of, shaped
from tapeflow._src.values.conversion import cast_tensor, pack

# What is computed from a ragged tensor may be dense, by arguments that types do not tell apart.
MaybeRagged: TypeAlias = Any


@export("RaggedTensor")
class RaggedTensor:
    """Rows of different lengths: row `i` is `values[row_splits[i] : row_splits[i + 1]]`.

    The values may be ragged in turn. Operators work on the elements.
    """

    __module__ = "tapeflow"  # For pickles, as one may be made before its name is first used.
    __array_ufunc__ = None  # So that NumPy's operators defer to ours.

    _values: RaggedTensor | Tensor
    _splits: Tensor
    _width: int | None  # The length of every row, if the shape says so.

    def __init__(self) -> None:
        """Use tf.ragged.constant or a `from_` method to make one."""
        raise TypeError("use tf.ragged.constant or RaggedTensor.from_row_splits to make one")

    @classmethod
    def from_row_splits(
        cls,
        values: MaybeRagged,
        row_splits: TensorLike,
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedTensor:
        """Row `i` is `values[row_splits[i] : row_splits[i + 1]]`."""
        inner, splits = _as_values(values), partitions.as_partition(row_splits)
        if validate:
            partitions.check(splits, row_count(inner))
        if isinstance(inner, RaggedTensor):
            splits = cast_tensor(splits, inner._splits.dtype)
        return assembled(inner, splits)

    @classmethod
    def from_row_lengths(
        cls,
        values: MaybeRagged,
        row_lengths: TensorLike,
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedTensor:
        """Row `i` has the next `row_lengths[i]` values."""
        splits = partitions.of_lengths(partitions.as_partition(row_lengths))
        return cls.from_row_splits(values, splits, validate=validate)

    @classmethod
    def from_value_rowids(
        cls,
        values: MaybeRagged,
        value_rowids: TensorLike,
        nrows: IntLike | None = None,
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedTensor:
        """`values[i]` is in row `value_rowids[i]`, and those ascend."""
        ids = partitions.as_partition(value_rowids)
        count = as_size(p.concat([[-1], ids], 0)[-1] + 1 if nrows is None else nrows)
        if validate:
            require(ids >= p.concat([[0], ids], 0)[:-1], "row ids must ascend from 0 or more")
        return cls.from_row_splits(values, partitions.of_row_ids(ids, count), validate=validate)

    @classmethod
    def from_uniform_row_length(
        cls,
        values: MaybeRagged,
        uniform_row_length: IntLike,
        nrows: IntLike | None = None,
        validate: bool = True,
        name: str | None = None,
    ) -> RaggedTensor:
        """Each row has this many values."""
        inner, width = _as_values(values), as_size(uniform_row_length)
        count = row_count(inner) // either(width == 0, 1, width) if nrows is None else nrows
        rows = cls.from_row_splits(inner, count_to(as_size(count) + 1) * width, validate=validate)
        return assembled(inner, rows._splits, width if is_known(width) else None)

    @classmethod
    def from_nested_row_splits(
        cls,
        flat_values: TensorLike,
        nested_row_splits: Sequence[TensorLike],
        name: str | None = None,
        validate: bool = True,
    ) -> MaybeRagged:
        """`from_row_splits` for each ragged dimension, the outermost first."""
        wrap = functools.partial(cls.from_row_splits, validate=validate)
        return functools.reduce(wrap, nested_row_splits[::-1], _as_values(flat_values))

    @classmethod
    def from_tensor(
        cls,
        tensor: TensorLike,
        lengths: TensorLike | None = None,
        padding: TensorLike | None = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: DTypeLike = dtypes.int64,
    ) -> RaggedTensor:
        """The innermost rows are cut to `lengths`, or lose the `padding` at their ends."""
        x = ranked(tensor)
        if not 0 < ragged_rank < x.ndim or (lengths is not None and padding is not None):
            raise error(ValueError, "expected a rank above ragged_rank, and lengths or padding")
        count, width, *rest = x._dims
        values: MaybeRagged = p.reshape(x, (count * width, *rest))
        if ragged_rank > 1:
            values = cls.from_tensor(values, lengths, padding, ragged_rank - 1)
        rows = cls.from_uniform_row_length(values, width, count, validate=False)
        if ragged_rank == 1 and padding is not None:
            is_padding = reduce_all(x == default_for(x, padding), tuple(range(2, x.ndim)))
            lengths = reduce_max(p.select(is_padding, 0, count_to(width) + 1), 1)
        if ragged_rank == 1 and lengths is not None:
            kept = p.minimum(p.maximum(longs(lengths), 0), width)
            require(size_at(kept, 0) == count, "there must be one length for each row")
            places, splits = partitions.runs(rows.row_starts(), kept)
            rows = assembled(taken(values, places), splits)
        return rows.with_row_splits_dtype(row_splits_dtype)

    @classmethod
    def from_sparse(
        cls,
        st_input: SparseTensor,
        name: str | None = None,
        row_splits_dtype: DTypeLike = dtypes.int64,
    ) -> RaggedTensor:
        """Of a matrix in which the values of each row come first, and in order."""
        indices, values, shape = parts_of(st_input)
        st_input.shape.assert_has_rank(2)
        rows = cls.from_value_rowids(values, indices[:, 0], shape[0])
        columns = partitions.coordinates(rows._splits)[1]
        require(indices[:, 1] == columns, "the values of each row must come first, and in order")
        return rows.with_row_splits_dtype(row_splits_dtype)

    @property
    def values(self) -> MaybeRagged:
        """The rows, joined."""
        return self._values

    @property
    def row_splits(self) -> Tensor:
        """Where each row starts in `values`, and where the last ends."""
        return self._splits

    @property
    def flat_values(self) -> Tensor:
        """The innermost `values`, which are dense."""
        return self._values.flat_values if isinstance(self._values, RaggedTensor) else self._values

    @property
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        """The `row_splits` of each ragged dimension, the outermost first."""
        return tuple(level._splits for level in levels_of(self))

    @property
    def ragged_rank(self) -> int:
        """The number of dimensions that have row splits."""
        return len(levels_of(self))

    @property
    def dtype(self) -> DType:
        """The dtype of the values."""
        return self._values.dtype

    @property
    def shape(self) -> TensorShape:
        """With None for each ragged dimension."""
        count = self._splits.shape[0]
        rows = TensorShape([None if count is None else count - 1, self._width])
        return rows.concatenate(self._values.shape[1:])

    def get_shape(self) -> TensorShape:
        """`shape`."""
        return self.shape

    def nrows(self, out_type: DTypeLike | None = None, name: str | None = None) -> Tensor:
        """The number of rows."""
        return cast_tensor(longs(row_count(self)), index_dtype(out_type or self._splits.dtype))

    def row_starts(self, name: str | None = None) -> Tensor:
        """Where each row starts in `values`."""
        return self._splits[:-1]

    def row_limits(self, name: str | None = None) -> Tensor:
        """Where each row ends in `values`."""
        return self._splits[1:]

    def row_lengths(self, axis: int = 1, name: str | None = None) -> MaybeRagged:
        """The length of each list along an axis."""
        axis = axis if axis >= 0 else checked_axis(axis, len(self.shape), ValueError)
        if axis < 2:
            return partitions.lengths_of(self._splits) if axis else self.nrows()
        return self.with_values(as_rows(self._values).row_lengths(axis - 1))

    def value_rowids(self, name: str | None = None) -> Tensor:
        """The row of each of `values`."""
        return cast_tensor(partitions.row_ids(self._splits), self._splits.dtype)

    def bounding_shape(
        self,
        axis: IntsLike | None = None,
        name: str | None = None,
        out_type: DTypeLike | None = None,
    ) -> Tensor:
        """The shape of the smallest dense tensor that holds it, or the sizes of some axes."""
        sizes = pack([longs(size) for size in _bounds(self)])
        shape = cast_tensor(sizes, index_dtype(out_type or self._splits.dtype))
        return shape if axis is None else taken(shape, longs(axis) % len(self.shape))

    def with_values(self, new_values: MaybeRagged) -> RaggedTensor:
        """The same rows of other values."""
        inner = _as_values(new_values)
        if not inner.shape[:1].is_compatible_with(self._values.shape[:1]):
            raise error(
                ValueError, f"expected {self._values.shape[0]} values, not {inner.shape[0]}"
            )
        if isinstance(inner, RaggedTensor):
            inner = inner.with_row_splits_dtype(self._splits.dtype)
        return assembled(inner, self._splits, self._width)

    def with_flat_values(self, new_values: MaybeRagged) -> RaggedTensor:
        """The same nested rows of other innermost values."""
        if isinstance(self._values, RaggedTensor):
            new_values = self._values.with_flat_values(new_values)
        return self.with_values(new_values)

    def with_row_splits_dtype(self, dtype: DTypeLike) -> RaggedTensor:
        """With row splits of int32 or int64."""
        inner = self._values
        inner = inner.with_row_splits_dtype(dtype) if isinstance(inner, RaggedTensor) else inner
        return assembled(inner, cast_tensor(self._splits, index_dtype(dtype)), self._width)

    def merge_dims(self, outer_axis: int, inner_axis: int) -> MaybeRagged:
        """Make one dimension of these two and those between them."""
        rank = len(self.shape)
        outer, inner = (checked_axis(axis, rank, ValueError) for axis in (outer_axis, inner_axis))
        if outer > inner:
            raise error(ValueError, "outer_axis must not come after inner_axis")
        return functools.reduce(_merged_with_next, [outer] * (inner - outer), self)

    def to_tensor(
        self, default_value: TensorLike | None = None, name: str | None = None, shape: Any = None
    ) -> Tensor:
        """Padded with the default, and cut or padded to `shape`, where None keeps a size."""
        x, sizes = self, _bounds(self)
        if shape is not None and not (isinstance(shape, TensorShape) and shape.rank is None):
            is_listed = isinstance(shape, (list, tuple, TensorShape))
            wanted = as_sizes([-1 if n is None else n for n in shape] if is_listed else shape)
            if len(wanted) != len(sizes):
                raise error(ValueError, f"the shape must have {len(sizes)} sizes")
            sizes = [either(new < 0, old, new) for new, old in zip(wanted, sizes, strict=True)]
            inner = self.ragged_rank + 1
            if are_equal(sizes[inner:], self.flat_values._dims[1:]) is not True:
                x = with_ragged_rank(self, len(self.shape) - 1)
        padding = p.broadcast_to(default_for(self.flat_values, default_value), tuple(sizes))
        return p.scatter_update(padding, coordinates_of(x), x.flat_values, 0, 0, True, SKIP)

    def to_sparse(self, name: str | None = None) -> SparseTensor:
        """Every element, with its coordinates."""
        x = with_ragged_rank(self, len(self.shape) - 1)
        sparse = SparseTensor(
            coordinates_of(x), x.flat_values, self.bounding_shape(out_type=dtypes.int64)
        )
        return shaped(sparse, self.shape._dims)

    def to_list(self) -> list[Any]:
        """As nested lists."""
        inner, splits = self._values, self._splits.numpy().tolist()
        items = inner.to_list() if isinstance(inner, RaggedTensor) else inner.numpy().tolist()
        return [items[start:end] for start, end in itertools.pairwise(splits)]

    def numpy(self) -> Any:
        """An array of the rows, whose dtype is `object` unless they all have one length."""
        items, splits = self._values.numpy(), self._splits.numpy()
        if len(lengths := set(np.diff(splits).tolist())) <= 1:
            return items.reshape(len(splits) - 1, max(lengths, default=0), *items.shape[1:])
        return np.fromiter(np.split(items, splits[1:-1]), object)

    if TYPE_CHECKING:  # operators.py adds these.

        def __getitem__(self, key: Any) -> MaybeRagged:
            """A row can be picked, and every dimension sliced."""

        def __add__(self, other: Any) -> RaggedTensor:
            """Elementwise, like the other operators."""

        __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __and__ = __or__ = __xor__ = __add__

    def __iter__(self) -> Iterator[MaybeRagged]:
        if self.shape[0] is None:
            raise error(
                TypeError, "the rows cannot be counted while tracing; use tf.range(x.nrows())"
            )
        return (self[row] for row in range(self.shape[0]))

    def __bool__(self) -> NoReturn:
        raise error(TypeError, "a ragged tensor is neither true nor false; use tf.reduce_any")

    def __repr__(self) -> str:
        if any(part._handle for part in (self.flat_values, *self.nested_row_splits)):
            return f"tf.RaggedTensor(values={self._values}, row_splits={self._splits})"
        if np.prod(self.flat_values._dims) + row_count(self) > np.get_printoptions()["threshold"]:
            return f"<tf.RaggedTensor of shape {self.shape}, with {self.flat_values!r}>"
        return f"<tf.RaggedTensor {self.to_list()}>"


def assembled(values: MaybeRagged, splits: Tensor, width: int | None = None) -> RaggedTensor:
    """Of parts that are known to fit."""
    x = object.__new__(RaggedTensor)
    x._values, x._splits, x._width = values, splits, width
    return x


def _as_values(value: MaybeRagged) -> RaggedTensor | Tensor:
    inner = value if isinstance(value, RaggedTensor) else to_tensor(value)
    if inner.shape.rank == 0:
        raise error(ValueError, "the values of a ragged tensor must not be a scalar")
    return inner


def as_rows(x: RaggedTensor | Tensor) -> RaggedTensor:
    return x if isinstance(x, RaggedTensor) else RaggedTensor.from_tensor(x)


def with_ragged_rank(x: MaybeRagged, rank: int) -> MaybeRagged:
    """With row splits for at least so many dimensions."""
    if rank <= len(levels_of(x)):
        return x
    rows = as_rows(x)
    return rows.with_values(with_ragged_rank(rows._values, rank - 1))


def levels_of(x: RaggedTensor | Tensor) -> list[RaggedTensor]:
    return [x, *levels_of(x._values)] if isinstance(x, RaggedTensor) else []


def row_count(x: RaggedTensor | Tensor) -> Size:
    return size_at(x._splits, 0) - 1 if isinstance(x, RaggedTensor) else size_at(x, 0)


def rows_at(x: RaggedTensor | Tensor, places: Tensor) -> MaybeRagged:
    if not isinstance(x, RaggedTensor):
        return taken(x, places)
    inner, splits = partitions.runs(taken(x.row_starts(), places), taken(x.row_lengths(), places))
    return assembled(rows_at(x._values, inner), splits, x._width)


def _bounds(x: RaggedTensor) -> list[Size]:
    widths = [
        as_size(partitions.longest(level._splits)) if level._width is None else level._width
        for level in levels_of(x)
    ]
    return [row_count(x), *widths, *ranked(x.flat_values)._dims[1:]]


def coordinates_of(x: RaggedTensor) -> Tensor:
    """The coordinates of each of the flat values."""
    indices = count_to(row_count(x))[:, None]
    for splits in x.nested_row_splits:
        rows, columns = partitions.coordinates(splits)
        indices = p.concat([taken(indices, rows), columns[:, None]], 1)
    return indices


def _merged_with_next(x: MaybeRagged, axis: int) -> MaybeRagged:
    if not isinstance(x, RaggedTensor):
        dims = ranked(x)._dims
        return p.reshape(x, (*dims[:axis], dims[axis] * dims[axis + 1], *dims[axis + 2 :]))
    if axis != 1:
        return x.with_values(_merged_with_next(x._values, axis - 1)) if axis else x._values
    inner = as_rows(x._values)
    width = None if x._width is None or inner._width is None else x._width * inner._width
    return assembled(
        inner._values, cast_tensor(taken(inner._splits, x._splits), x._splits.dtype), width
    )
