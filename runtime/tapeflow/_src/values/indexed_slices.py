"""The sparse gradient of a lookup of rows."""

from collections.abc import Sequence
from typing import Any, Self

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import IntsLike, TensorLike
from tapeflow._src.base.arguments import known_integers, zero
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.export import export
from tapeflow._src.values.composite import Pieces, taken_apart


@export("IndexedSlices")
class IndexedSlices:
    """A tensor that is zero but for some rows: `values[i]` is added to row `indices[i]`."""

    def __init__(
        self, values: TensorLike, indices: TensorLike, dense_shape: IntsLike | None = None
    ) -> None:
        self._values, self._indices = to_tensor(values), to_tensor(indices)
        self._dense_shape = None if dense_shape is None else to_tensor(dense_shape)

    @property
    def values(self) -> Tensor:
        """The rows."""
        return self._values

    @property
    def indices(self) -> Tensor:
        """Where the rows go. An index may come more than once."""
        return self._indices

    @property
    def dense_shape(self) -> Tensor | None:
        """The shape of the whole tensor, if known."""
        return self._dense_shape

    @property
    def shape(self) -> TensorShape:
        """`dense_shape` as a TensorShape."""
        return TensorShape(None if self._dense_shape is None else known_integers(self._dense_shape))

    @property
    def dtype(self) -> DType:
        """The dtype of the values."""
        return self._values.dtype

    def __neg__(self) -> "IndexedSlices":
        return with_values(self, -self._values)

    def __repr__(self) -> str:
        parts = f"indices={self._indices}, values={self._values}, dense_shape={self._dense_shape}"
        return f"IndexedSlices({parts})"


class _Form:
    kind, is_tensor = IndexedSlices, True

    def rebuilt(self, parts: Sequence[Any]) -> IndexedSlices:
        return IndexedSlices(*parts)

    def outlined(self, parts: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(parts)

    def merged(self, other: Self) -> Self | None:
        return self if self is other else None


_WITH_SHAPE, _WITHOUT_SHAPE = _Form(), _Form()


def form_of(parts: Sequence[object]) -> _Form:
    return _WITH_SHAPE if len(parts) == 3 else _WITHOUT_SHAPE


@taken_apart.register(IndexedSlices)
def _pieces(slices: IndexedSlices) -> Pieces:
    shape = [] if slices.dense_shape is None else [slices.dense_shape]
    parts = [slices.values, slices.indices, *shape]
    return form_of(parts), parts


def with_values(slices: IndexedSlices, values: Tensor) -> IndexedSlices:
    return IndexedSlices(values, slices.indices, slices.dense_shape)


def to_dense(slices: IndexedSlices) -> Tensor:
    if slices.dense_shape is None:
        raise error(ValueError, "IndexedSlices need a dense_shape to become a tensor")
    zeros = p.broadcast_to(zero(slices.dtype), slices.dense_shape)
    return _added_to(zeros, slices)


def without_repeats(slices: IndexedSlices) -> IndexedSlices:
    firsts, groups = p.unique.many(slices.indices)
    zeros = p.broadcast_to(zero(slices.dtype), firsts._dims + slices.values._dims[1:])
    sums = _added_to(zeros, IndexedSlices(slices.values, groups))
    return IndexedSlices(
        sums, p.gather(slices.indices, firsts, 0, 0, False, FAIL), slices.dense_shape
    )


def _added_to(dense: Tensor, slices: IndexedSlices) -> Tensor:
    return p.scatter_add(dense, slices.indices, slices.values, 0, 0, False, FAIL)
