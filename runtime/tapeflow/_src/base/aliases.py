"""The types of arguments and results. At run time, those of arguments are just `Any`."""

from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

if TYPE_CHECKING:
    from collections.abc import Sequence

    import numpy as np
    from numpy.typing import NDArray

    from tapeflow._native import Operand
    from tapeflow._src.base.dtypes import DType
    from tapeflow._src.base.tensor_shape import TensorShape
    from tapeflow._src.values.indexed_slices import IndexedSlices

    _Array: TypeAlias = Operand | NDArray[Any] | np.generic
    # Lists and tuples rather than Sequence, which a str would satisfy.
    _Nested: TypeAlias = list[Any] | tuple[Any, ...] | range
    TensorLike: TypeAlias = _Array | IndexedSlices | TensorShape | float | _Nested
    IntLike: TypeAlias = int | _Array
    IntsLike: TypeAlias = IntLike | TensorShape | _Nested
    ShapeLike: TypeAlias = IntsLike | Sequence[int | None] | None
    DTypeLike: TypeAlias = DType | str | np.dtype[Any] | type
else:
    TensorLike = IntLike = IntsLike = ShapeLike = DTypeLike = Any

Shape: TypeAlias = tuple[int, ...]

_Class = TypeVar("_Class", bound=type)


def named_in_types(cls: _Class) -> _Class:
    """Gives a class of tf.types its public name now, as ops return it before that has loaded."""
    cls.__module__ = "tapeflow.types"
    return cls
