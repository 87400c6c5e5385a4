"""The element types."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from tapeflow._native import dtype_table
from tapeflow._src.base.aliases import DTypeLike
from tapeflow._src.export import export

_BFLOAT16_MAX = float.fromhex("0x1.fep127")


@export("DType", "dtypes.DType")
class DType:
    """The type of a tensor's elements. There is one object for each, such as `tf.float32`."""

    __slots__ = (
        "_enum",
        "_is_differentiable",
        "_is_floating",
        "_is_integer",
        "_kind",
        "_name",
        "_size",
    )
    _enum: int
    _is_differentiable: builtins.bool
    _is_floating: builtins.bool
    _is_integer: builtins.bool
    _kind: str
    _name: str
    _size: int

    def __new__(cls, type_enum: int) -> DType:
        """Look a dtype up by TensorFlow's number for it."""
        for dtype in ALL:
            if dtype._enum == type_enum:
                return dtype
        raise TypeError(f"{type_enum!r} is not the number of a dtype that tapeflow has")

    @property
    def name(self) -> str:
        """The name, such as "float32"."""
        return self._name

    @property
    def size(self) -> int:
        """The bytes in one element."""
        return self._size

    @property
    def is_floating(self) -> builtins.bool:
        """Whether this is one of the four float types."""
        return self._is_floating

    @property
    def is_integer(self) -> builtins.bool:
        """Whether this is a signed or unsigned integer type."""
        return self._is_integer

    @property
    def is_unsigned(self) -> builtins.bool:
        """Whether this is an unsigned integer type."""
        return self._kind == "u"

    @property
    def is_bool(self) -> builtins.bool:
        """Whether this is `tf.bool`."""
        return self is bool

    @property
    def is_numeric(self) -> builtins.bool:
        """Whether this is anything but `tf.bool` and `tf.string`."""
        return self is not bool and self is not string

    @property
    def is_complex(self) -> builtins.bool:
        """Whether this is `tf.complex64` or `tf.complex128`."""
        return self._kind == "c"

    @property
    def base_dtype(self) -> DType:
        """This dtype."""
        return self

    @property
    def real_dtype(self) -> DType:
        """For a complex type, that of its two parts. For any other, itself."""
        return float32 if self is complex64 else float64 if self is complex128 else self

    @property
    def as_datatype_enum(self) -> int:
        """TensorFlow's number for this dtype."""
        return self._enum

    @property
    def as_numpy_dtype(self) -> Any:
        """The NumPy scalar type. For bfloat16, that of `ml_dtypes` if installed, else float32."""
        if self is string:
            return np.object_
        if self is not bfloat16:
            return np.dtype(self._name).type
        try:
            import ml_dtypes
        except ImportError:
            return np.float32
        return ml_dtypes.bfloat16

    @property
    def min(self) -> Any:
        """The lowest finite value."""
        return -self.max if self._is_floating else np.iinfo(self._numeric_name()).min

    @property
    def max(self) -> Any:
        """The highest finite value."""
        if self is bfloat16:
            return self.as_numpy_dtype(_BFLOAT16_MAX)
        return np.finfo(self._name).max if self._is_floating else np.iinfo(self._numeric_name()).max

    def is_compatible_with(self, other: DTypeLike) -> builtins.bool:
        """Whether `other` names this dtype."""
        return self is as_dtype(other)

    def _numeric_name(self) -> str:
        if not self._is_integer:
            raise TypeError(f"{self!r} has no lowest or highest value")
        return self._name

    def __eq__(self, other: Any) -> builtins.bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self._enum

    def __reduce__(self) -> tuple[Any, ...]:
        return DType, (self._enum,)

    def __repr__(self) -> str:
        return f"tf.{self._name}"

    def __str__(self) -> str:
        return f"<dtype: '{self._name}'>"


def _define(name: str, kind: str, size: int, enum: int, is_differentiable: builtins.bool) -> DType:
    dtype = object.__new__(DType)
    dtype._name, dtype._kind, dtype._size, dtype._enum = name, kind, size, enum
    dtype._is_floating, dtype._is_integer = kind == "f", kind in "iu"
    dtype._is_differentiable = is_differentiable
    return dtype


BY_CODE = tuple(_define(*row) for row in dtype_table)
_BY_NAME = {dtype.name: dtype for dtype in BY_CODE}
# Only graphs use lists, so no name finds this one.
LIST = _BY_NAME.pop("variant")
ALL = tuple(_BY_NAME.values())

bool: DType = export("bool", "dtypes.bool")(_BY_NAME["bool"])
int8: DType = export("int8", "dtypes.int8")(_BY_NAME["int8"])
int16: DType = export("int16", "dtypes.int16")(_BY_NAME["int16"])
int32: DType = export("int32", "dtypes.int32")(_BY_NAME["int32"])
int64: DType = export("int64", "dtypes.int64")(_BY_NAME["int64"])
uint8: DType = export("uint8", "dtypes.uint8")(_BY_NAME["uint8"])
uint16: DType = export("uint16", "dtypes.uint16")(_BY_NAME["uint16"])
uint32: DType = export("uint32", "dtypes.uint32")(_BY_NAME["uint32"])
uint64: DType = export("uint64", "dtypes.uint64")(_BY_NAME["uint64"])
float16: DType = export("float16", "half", "dtypes.float16", "dtypes.half")(_BY_NAME["float16"])
bfloat16: DType = export("bfloat16", "dtypes.bfloat16")(_BY_NAME["bfloat16"])
float32: DType = export("float32", "dtypes.float32")(_BY_NAME["float32"])
float64: DType = export("float64", "double", "dtypes.float64", "dtypes.double")(_BY_NAME["float64"])
complex64: DType = export("complex64", "dtypes.complex64")(_BY_NAME["complex64"])
complex128: DType = export("complex128", "dtypes.complex128")(_BY_NAME["complex128"])
string: DType = export("string", "dtypes.string")(_BY_NAME["string"])

_SPELLINGS: dict[object, DType] = {"half": float16, "float": float32, "double": float64}
_SPELLINGS.update([(float, float32), *_BY_NAME.items()])


@export("as_dtype", "dtypes.as_dtype")
def as_dtype(type_value: DTypeLike | int) -> DType:
    """The DType for a name, a NumPy dtype or type, or TensorFlow's number for it."""
    if isinstance(type_value, DType):
        return type_value
    if type(type_value) is int:
        return DType(type_value)
    found = _SPELLINGS.get(type_value) if isinstance(type_value, (str, type)) else None
    if found is None and isinstance(type_value, (np.dtype, type)):
        own = np.dtype(type_value)
        is_text = own.kind in "SUT" or type_value in (object, np.object_)
        found = string if is_text else _BY_NAME.get(own.name)
    if found is None:
        raise TypeError(f"{type_value!r} is not a dtype; tapeflow has {', '.join(_BY_NAME)}")
    return found


def is_differentiable(dtype: DType) -> builtins.bool:
    """Whether values of this dtype have gradients, as floats, complex numbers and lists do."""
    return dtype._is_differentiable


def is_inexact(dtype: DType) -> builtins.bool:
    """Whether it is a float or a complex type."""
    return dtype._is_floating or dtype._kind == "c"


def optional_dtype(dtype: DTypeLike | None) -> DType | None:
    return None if dtype is None else as_dtype(dtype)
