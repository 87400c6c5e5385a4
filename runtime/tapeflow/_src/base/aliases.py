"""The types of arguments and results. At run time, those of arguments are just `Any`."""

from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

if TYPE_CHECKING:
    from collections.abc import Sequence

    import numpy as np
    from numpy.typing import NDArray

    from tapeflow._native import Operand

    # DType, TensorShape and IndexedSlices use these aliases, so each is told here by one member.
    class _DType(Protocol):
        @property
        def as_datatype_enum(self) -> int: ...

    class _TensorShape(Protocol):
        def as_list(self) -> list[Any]: ...

    class _IndexedSlices(Protocol):
        @property
        def dense_shape(self) -> Operand | None: ...

    class _Wrapper(Protocol):
        def __tf_tensor__(self, dtype: Any, name: None, /) -> Operand: ...

    _Array: TypeAlias = Operand | _Wrapper | NDArray[Any] | np.generic
    # Lists and tuples rather than Sequence, which a str would satisfy.
    _Nested: TypeAlias = list[Any] | tuple[Any, ...] | range
    TensorLike: TypeAlias = _Array | _IndexedSlices | _TensorShape | complex | str | bytes | _Nested
    IntLike: TypeAlias = int | _Array
    IntsLike: TypeAlias = IntLike | _TensorShape | _Nested
    ShapeLike: TypeAlias = IntsLike | Sequence[int | None] | None
    DTypeLike: TypeAlias = _DType | str | np.dtype[Any] | type
else:
    TensorLike = IntLike = IntsLike = ShapeLike = DTypeLike = Any

Shape: TypeAlias = tuple[int, ...]
# None stands for an unknown size, or in place of the tuple for an unknown rank.
PartialShape: TypeAlias = tuple[int | None, ...] | None

_Class = TypeVar("_Class", bound=type)


def named_in_types(cls: _Class) -> _Class:
    """Gives a class of tf.types its public name now, as ops return it before that has loaded."""
    cls.__module__ = "tapeflow.types"
    return cls
