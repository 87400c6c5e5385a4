"""A tensor that lists the elements which it has, and its spec."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntsLike, PartialShape, ShapeLike, TensorLike
from tapeflow._src.base.arguments import describe, known_integers
from tapeflow._src.base.dtypes import DType, as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.export import export
from tapeflow._src.graph.ir import joined
from tapeflow._src.ops.sizes import may_have_shape, refined, size_at, with_rank
from tapeflow._src.values.composite import Pieces, spec_of, taken_apart
from tapeflow._src.values.conversion import convert_to_tensor
from tapeflow._src.values.tensor_spec import TensorSpec


@export("SparseTensor", "sparse.SparseTensor")
class SparseTensor:
    """A tensor of shape `dense_shape` that has `values[i]` at the coordinates `indices[i]`."""

    __module__ = "tapeflow"  # For pickles, as one may be made before its name is first used.
    __array_ufunc__ = None  # So that NumPy's operators defer to ours.

    def __init__(self, indices: TensorLike, values: TensorLike, dense_shape: IntsLike) -> None:
        self._indices = with_rank(convert_to_tensor(indices, dtypes.int64), 2)
        self._values = with_rank(to_tensor(values), 1)
        self._dense_shape = with_rank(convert_to_tensor(dense_shape, dtypes.int64), 1)
        are_vectors = self._values.ndim == self._dense_shape.ndim == 1
        if not are_vectors or not may_have_shape(
            self._indices, [self._values.shape[0], self._dense_shape.shape[0]]
        ):
            given = ", ".join(map(describe, parts_of(self)))
            raise error(ValueError, f"expected shapes [count, rank], [count], [rank], not {given}")
        rank = self._indices.shape[1]
        unknown = None if rank is None else (None,) * rank
        self._dims: PartialShape = known_integers(self._dense_shape) or unknown

    @property
    def indices(self) -> Tensor:
        """One row of int64 coordinates for each value."""
        return self._indices

    @property
    def values(self) -> Tensor:
        """The elements that are present."""
        return self._values

    @property
    def dense_shape(self) -> Tensor:
        """The shape, as an int64 vector."""
        return self._dense_shape

    @property
    def shape(self) -> TensorShape:
        """What is known of `dense_shape`."""
        is_here = self._dense_shape._handle is None
        return TensorShape(known_integers(self._dense_shape) if is_here else self._dims)

    @property
    def dtype(self) -> DType:
        """The dtype of the values."""
        return self._values.dtype

    def get_shape(self) -> TensorShape:
        """`shape`."""
        return self.shape

    def set_shape(self, shape: ShapeLike) -> None:
        """Raise ValueError unless the tensor fits `shape`. Tracing then takes it to be so."""
        self._dims = self.shape.merge_with(shape)._dims

    def with_values(self, new_values: TensorLike) -> SparseTensor:
        """The same indices with other values."""
        return shaped(SparseTensor(self._indices, new_values, self._dense_shape), self._dims)

    def __mul__(self, dense: TensorLike) -> SparseTensor:
        return self.with_values(self._values * at_indices(self, dense))

    __rmul__ = __mul__

    def __truediv__(self, dense: TensorLike) -> SparseTensor:
        return self.with_values(self._values / at_indices(self, dense))

    def __repr__(self) -> str:
        parts = f"indices={self._indices}, values={self._values}, dense_shape={self._dense_shape}"
        return f"SparseTensor({parts})"


@export("SparseTensorSpec")
class SparseTensorSpec:
    """The shape and dtype of a sparse tensor, for an `input_signature`."""

    __module__ = "tapeflow"
    __slots__ = ("_dtype", "_parts", "_shape")

    def __init__(self, shape: ShapeLike = None, dtype: DTypeLike = dtypes.float32) -> None:
        self._shape, self._dtype = TensorShape(shape), as_dtype(dtype)
        rank = self._shape.rank
        indices, sizes = TensorSpec([None, rank], dtypes.int64), TensorSpec([rank], dtypes.int64)
        self._parts = indices, TensorSpec([None], dtype), sizes

    @classmethod
    def from_value(cls, value: SparseTensor) -> SparseTensorSpec:
        """The spec of this tensor."""
        return cls(value.shape, value.dtype)

    @property
    def value_type(self) -> type[SparseTensor]:
        """The class of what it describes."""
        return SparseTensor

    @property
    def shape(self) -> TensorShape:
        """What is known of the dense shape."""
        return self._shape

    @property
    def dtype(self) -> DType:
        """The dtype of the values."""
        return self._dtype

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SparseTensorSpec) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash(self.__reduce__())

    def _serialize(self) -> Any:
        """The arguments that make it, under TensorFlow's name, which libraries use."""
        return self.__reduce__()[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseTensorSpec, (self._shape, self._dtype)

    def __repr__(self) -> str:
        return f"SparseTensorSpec({self._shape!r}, {self._dtype!r})"


class _Form(NamedTuple):
    dims: PartialShape
    kind: type = SparseTensor
    is_tensor: bool = True

    def rebuilt(self, parts: Sequence[Any]) -> SparseTensor:
        x = object.__new__(SparseTensor)
        x._indices, x._values, x._dense_shape = parts
        x._dims = self.dims
        return x

    def outlined(self, parts: Sequence[Any]) -> object:
        values = parts[1]
        is_spec = isinstance(values, TensorSpec)
        return SparseTensorSpec(self.dims, values.dtype) if is_spec else tuple(parts)

    def merged(self, other: Self) -> Self:
        return self._replace(dims=joined(self.dims, other.dims))


spec_of.register(SparseTensor, SparseTensorSpec.from_value)
spec_of.register(SparseTensorSpec, lambda spec: spec)


@taken_apart.register(SparseTensor)
def _pieces(x: SparseTensor) -> Pieces:
    return _Form(x._dims), list(parts_of(x))


@taken_apart.register(SparseTensorSpec)
def _pieces_of_spec(spec: SparseTensorSpec) -> Pieces:
    return _Form(spec.shape._dims), list(spec._parts)


def parts_of(x: SparseTensor) -> tuple[Tensor, Tensor, Tensor]:
    if not isinstance(x, SparseTensor):
        raise error(TypeError, f"expected a tf.SparseTensor, not a {type(x).__name__}")
    return x.indices, x.values, x.dense_shape


def shaped(x: SparseTensor, dims: PartialShape) -> SparseTensor:
    """Tells a new tensor what else is known of its shape."""
    x._dims = x.shape.merge_with(dims)._dims
    return x


def with_shape_of(x: SparseTensor, dense: Tensor) -> Tensor:
    return dense if x._dims is None else refined(dense, x._dims)


def at_indices(x: SparseTensor, dense: TensorLike) -> Tensor:
    """The elements of a tensor that broadcasts to the shape of `x`, at the indices of `x`."""
    other = convert_to_tensor(dense, x.dtype)
    if other.ndim == 0:
        return other
    sizes = p.shape(other)
    first = size_at(x.dense_shape, 0) - size_at(sizes, 0)
    wanted = p.select(sizes == 1, 1, x.dense_shape[first:])
    fitted = p.broadcast_to(other, wanted)  # Which refuses any other size.
    return p.gather(fitted, p.select(sizes == 1, 0, x.indices[:, first:]), 0, 0, True, FAIL)
