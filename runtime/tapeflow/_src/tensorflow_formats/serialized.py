"""Tensors as the bytes of TensorFlow's `TensorProto`."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, TensorLike
from tapeflow._src.base.dtypes import DType, as_dtype
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import MisfitError, require
from tapeflow._src.io.fields import Malformed
from tapeflow._src.io.protobuf import Message, encoded
from tapeflow._src.ops.files import require_text
from tapeflow._src.tensorflow_formats.attributes import tensor_of
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array, array_of, bytes_of


def tensor_message(array: Array, dtype: DType) -> bytes:
    """Of what `array_of` gives."""
    shape = b"".join(encoded(2, encoded(1, size) if size else b"") for size in array.shape)
    if dtype is dtypes.string:
        values = [encoded(8, each) for each in array.flat]
    else:
        values = [encoded(4, bytes_of(array, dtype))] if array.size else []
    return b"".join([encoded(1, dtype.as_datatype_enum), encoded(2, shape), *values])


def _serialize_rule(x: Value, *, dtype: DType) -> Kind:
    require_dtype(x, dtype)
    return dtypes.string, ()


@host_primitive("tensors.serialize", _serialize_rule)
def _serialize(x: Array, *, dtype: DType) -> bytes:
    return tensor_message(x, dtype)


@export("io.serialize_tensor")
def serialize_tensor(tensor: TensorLike, name: str | None = None) -> Tensor:
    """One string that holds the dtype, the shape and the elements, as in TensorFlow."""
    x = to_tensor(tensor)
    return _serialize(x, dtype=x.dtype)


def _parse_rule(serialized: Value, *, dtype: DType) -> Kind:
    require_text(serialized)
    require(isinstance(dtype, DType) and dtype in dtypes.ALL, "out_type must be a dtype")
    return dtype, None


@host_primitive("tensors.parse", _parse_rule)
def _parse(serialized: Array, *, dtype: DType) -> Array:
    try:
        x = tensor_of(Message(memoryview(bytearray(serialized.item()))))
    except Malformed as mistake:
        raise MisfitError(f"the string is no serialized tensor: {mistake}") from None
    require(x.dtype is dtype, f"the tensor is {x.dtype.name}, not {dtype.name}")
    return array_of(x)


@export("io.parse_tensor")
def parse_tensor(serialized: TensorLike, out_type: DTypeLike, name: str | None = None) -> Tensor:
    """The inverse of `serialize_tensor`. While tracing, its shape is unknown."""
    return _parse(to_tensor(serialized, dtypes.string), dtype=as_dtype(out_type))
