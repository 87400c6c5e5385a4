"""Describing a tensor that is not there."""

from __future__ import annotations

from typing import Any

from tapeflow._native import Operand, Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, ShapeLike
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.export import export


@export("TensorSpec")
class TensorSpec:
    """The shape and dtype of a tensor. A size, or the whole shape, may be None for unknown."""

    __module__ = "tapeflow"  # For pickles, as one may be made before its name is first used.
    __slots__ = ("_dtype", "_name", "_shape")

    def __init__(
        self, shape: ShapeLike, dtype: DTypeLike = dtypes.float32, name: str | None = None
    ) -> None:
        self._shape, self._dtype, self._name = TensorShape(shape), dtypes.as_dtype(dtype), name

    @classmethod
    def from_tensor(cls, tensor: Operand, name: str | None = None) -> TensorSpec:
        """The spec of this tensor."""
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        """A copy, with another name if one is given."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    @property
    def shape(self) -> TensorShape:
        """What is known of the shape."""
        return self._shape

    @property
    def value_type(self) -> type[Tensor]:
        """The class of what it describes."""
        return Tensor

    @property
    def dtype(self) -> dtypes.DType:
        """The type of the elements."""
        return self._dtype

    @property
    def name(self) -> str | None:
        """The name of the graph's input."""
        return self._name

    def is_compatible_with(self, spec_or_tensor: TensorSpec | Operand) -> bool:
        """Whether some tensor fits both."""
        other = spec_or_tensor
        return self._dtype == other.dtype and self._shape.is_compatible_with(other.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash((self._shape, self._dtype))

    def _serialize(self) -> Any:
        """The arguments that make it, under TensorFlow's name, which libraries use."""
        return self.__reduce__()[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorSpec, (self._shape, self._dtype, self._name)

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self._shape}, dtype={self._dtype!r}, name={self._name!r})"
