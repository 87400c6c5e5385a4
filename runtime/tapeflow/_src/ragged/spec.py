"""Describing a ragged tensor that is not there, and taking one apart for a graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, ShapeLike
from tapeflow._src.base.arguments import index_dtype
from tapeflow._src.base.dtypes import DType, as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.export import export
from tapeflow._src.graph.ir import joined
from tapeflow._src.ragged.tensor import RaggedTensor, assembled, levels_of
from tapeflow._src.values.composite import Pieces, spec_of, taken_apart
from tapeflow._src.values.tensor_spec import TensorSpec

MAX_RAGGED_RANK = 32


@export("RaggedTensorSpec")
class RaggedTensorSpec:
    """The shape and dtype of a ragged tensor, for an `input_signature`."""

    __module__ = "tapeflow"
    __slots__ = ("_dtype", "_parts", "_ragged_rank", "_shape", "_splits_dtype")

    def __init__(
        self,
        shape: ShapeLike = None,
        dtype: DTypeLike = dtypes.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: DTypeLike = dtypes.int64,
    ) -> None:
        """By default, every dimension but the first has row splits."""
        self._shape, self._dtype = TensorShape(shape), as_dtype(dtype)
        self._splits_dtype, rank = index_dtype(row_splits_dtype), self._shape.rank
        self._ragged_rank = (rank or 0) - 1 if ragged_rank is None else ragged_rank
        if not 0 < self._ragged_rank < min(rank or MAX_RAGGED_RANK + 1, MAX_RAGGED_RANK + 1):
            reason = f"below the rank, and from 1 to {MAX_RAGGED_RANK}"
            raise error(ValueError, f"give a shape of rank 2 or more, or a ragged_rank {reason}")
        count, inner = self._shape[0], self._shape[self._ragged_rank + 1 :]
        lengths = [None if count is None else count + 1] + [None] * (self._ragged_rank - 1)
        splits = [TensorSpec([length], self._splits_dtype) for length in lengths]
        self._parts = TensorSpec(TensorShape([None]).concatenate(inner), dtype), *splits

    @classmethod
    def from_value(cls, value: RaggedTensor) -> RaggedTensorSpec:
        """The spec of this tensor."""
        return cls(value.shape, value.dtype, value.ragged_rank, value.row_splits.dtype)

    @property
    def shape(self) -> TensorShape:
        """With None for each size that is ragged or unknown."""
        return self._shape

    @property
    def value_type(self) -> type[RaggedTensor]:
        """The class of what it describes."""
        return RaggedTensor

    @property
    def dtype(self) -> DType:
        """The dtype of the values."""
        return self._dtype

    @property
    def ragged_rank(self) -> int:
        """The number of dimensions that have row splits."""
        return self._ragged_rank

    @property
    def row_splits_dtype(self) -> DType:
        """int32 or int64."""
        return self._splits_dtype

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RaggedTensorSpec) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash(self.__reduce__())

    def _serialize(self) -> Any:
        """The arguments that make it, under TensorFlow's name, which libraries use."""
        return self.__reduce__()[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return RaggedTensorSpec, (self._shape, self._dtype, self._ragged_rank, self._splits_dtype)

    def __repr__(self) -> str:
        return f"RaggedTensorSpec{self.__reduce__()[1]}"


class _Form(NamedTuple):
    """As in TensorFlow, the parts are the flat values and then the splits, the outermost first."""

    widths: tuple[int | None, ...]
    kind: type = RaggedTensor
    is_tensor: bool = True

    def rebuilt(self, parts: Sequence[Any]) -> Any:
        x = parts[0]
        for splits, width in zip(parts[:0:-1], self.widths[::-1], strict=True):
            x = assembled(x, splits, width)
        return x

    def outlined(self, parts: Sequence[Any]) -> object:
        flat, splits = parts[:2]
        if not isinstance(flat, TensorSpec):
            return tuple(parts)
        count = splits.shape[0]
        shape = TensorShape([count and count - 1, *self.widths]).concatenate(flat.shape[1:])
        return RaggedTensorSpec(shape, flat.dtype, len(self.widths), splits.dtype)

    def merged(self, other: Self) -> Self | None:
        widths = joined(self.widths, other.widths)
        return None if widths is None else self._replace(widths=widths)


spec_of.register(RaggedTensor, RaggedTensorSpec.from_value)
spec_of.register(RaggedTensorSpec, lambda spec: spec)


@taken_apart.register(RaggedTensor)
def _pieces(x: RaggedTensor) -> Pieces:
    widths = tuple(level._width for level in levels_of(x))
    return _Form(widths), [x.flat_values, *x.nested_row_splits]


@taken_apart.register(RaggedTensorSpec)
def _pieces_of_spec(spec: RaggedTensorSpec) -> Pieces:
    widths = tuple(spec.shape[axis + 1] for axis in range(spec.ragged_rank))
    return _Form(widths), list(spec._parts)
