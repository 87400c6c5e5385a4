"""The values of nodes' attributes, tensors among them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tapeflow._native import Tensor, string_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import Shape
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.io.fields import Malformed, require
from tapeflow._src.io.protobuf import Bytes, Message
from tapeflow._src.saving.tensorflow.messages import (
    dtype_of,
    partial_shape_of,
    shape_of,
    tensor_from,
)
from tapeflow._src.tensorflow_formats.limits import check_unstored
from tapeflow._src.values.dlpack import from_dlpack

# The fields of an AttrValue and of its ListValue.
_LIST, _TEXT, _INT, _FLOAT, _BOOL, _TYPE, _SHAPE, _TENSOR, _FUNCTIONS, _FUNCTION = range(1, 11)
# The fields of a TensorProto that list its elements, where they are not its `content`.
_CONTENT, _INTS, _STRINGS = 4, 7, 8
_FLOATS = {"float32": (5, "<f4"), "float64": (6, "<f8"), "complex64": (9, "<c8")}
_FLOATS["complex128"] = (12, "<c16")
_VARINTS = {"float16": 13, "bfloat16": 13, "int64": 10, "bool": 11, "uint32": 16, "uint64": 17}
_LARGEST_COPY = 1 << 16


class FunctionName(NamedTuple):
    name: str


def decoded(value: Message) -> Any:
    if _LIST in value:
        return _listed(value.message(_LIST))
    for field in value:
        if field in _FROM_BYTES:
            return _FROM_BYTES[field](value.part(field))
        if field in _FROM_NUMBER:
            return _FROM_NUMBER[field](value.integer(field))
        if field == _FLOAT:
            return value.fixed(field, "<f")
    raise Malformed("an attribute has no value")


def _listed(values: Message) -> list[Any]:
    for field in values:
        if field == _FUNCTIONS:
            return list(map(_FROM_BYTES[_FUNCTION], values.parts(field)))
        if field in _FROM_BYTES:
            return list(map(_FROM_BYTES[field], values.parts(field)))
        if field in _FROM_NUMBER:
            return list(map(_FROM_NUMBER[field], values.integers(field).tolist()))
    floats: list[float] = values.floats(_FLOAT, "<f4").tolist()
    return floats


def count_in(value: Message) -> int:
    """An integer, or the length of a list of dtypes, even if we lack some of them."""
    return len(value.message(_LIST).integers(_TYPE)) if _LIST in value else value.integer(_INT)


def _text(data: Bytes) -> str | bytes:
    try:
        return str(data, "utf-8")
    except UnicodeDecodeError:
        return bytes(data)


def tensor_of(message: Message, *, is_in_graph: bool = False) -> Tensor:
    """Decode each message only once, as a large tensor is moved within it.

    Only a graph's constants may be far larger than what is stored, so that loading stays small.
    """
    dtype, shape = dtype_of(message.integer(1)), shape_of(message.message(2))
    count = math.prod(shape)
    require(dtype is not dtypes.LIST, "a constant is no ordinary tensor")
    if dtype is dtypes.string:
        texts = list(map(bytes, message.parts(_STRINGS)))
        given = string_tensor(texts or [b""], (len(texts) or 1,))
    elif content := message.part(_CONTENT):
        require(len(content) == count * dtype.size, "the size of a constant does not fit its shape")
        shared = _shared(message, dtype, shape) if len(content) > _LARGEST_COPY else None
        return _copied(content, dtype, shape) if shared is None else shared
    else:
        data = _listed_elements(message, dtype) or bytes(dtype.size)
        if len(data) == count * dtype.size:
            return _copied(data, dtype, shape)
        given = _copied(data, dtype, (len(data) // dtype.size,))
    require(is_in_graph or count <= len(message.data), "a constant lacks elements")
    check_unstored([count - len(given)], dtype)
    with executing_on(None, []):  # The last element stands for all that follow.
        if len(given) == 1:
            return p.broadcast_to(given[0], shape)
        require(len(given) <= count, "a constant has too many elements")
        return p.reshape(
            p.concat([given, p.broadcast_to(given[-1], [count - len(given)])], 0), shape
        )


def _listed_elements(message: Message, dtype: DType) -> bytes:
    if dtype.name in _FLOATS:
        field, layout = _FLOATS[dtype.name]
        return message.floats(field, layout).tobytes()
    return message.integers(_VARINTS.get(dtype.name, _INTS)).astype(f"<i{dtype.size}").tobytes()


def _copied(data: Bytes, dtype: DType, shape: Shape) -> Tensor:
    def fill(buffer: memoryview) -> None:
        buffer[:] = data

    return tensor_from(dtype, shape, fill)


def _shared(message: Message, dtype: DType, shape: Shape) -> Tensor | None:
    """The weights of a frozen graph stay where they were read to, moved a little to be aligned."""
    content = np.frombuffer(message.part(_CONTENT), np.uint8)
    if dtype is dtypes.bool or dtype is dtypes.bfloat16:
        return None
    whole = np.frombuffer(message.data, np.uint8)
    address, origin = (each.__array_interface__["data"][0] for each in (content, whole))
    start = address - address % dtype.size - origin
    if start < 0:
        return None
    aligned = whole[start : start + len(content)]
    aligned.data[:] = content.data
    return from_dlpack(aligned.view(dtype.name).reshape(shape))


_FROM_NUMBER: dict[int, Callable[[int], Any]] = {_INT: int, _BOOL: bool, _TYPE: dtype_of}
_FROM_BYTES: dict[int, Callable[[Bytes], Any]] = {
    _TEXT: _text,
    _SHAPE: lambda data: TensorShape(partial_shape_of(Message(data))),
    _TENSOR: lambda data: tensor_of(Message(data), is_in_graph=True),
    _FUNCTION: lambda data: FunctionName(Message(data).text(1)),
}
