"""Tensors of every dtype as NumPy arrays, and back. Strings are arrays of `bytes` objects."""

from typing import Any, TypeAlias

import numpy as np

from tapeflow._native import Tensor, string_tensor, texts_of, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.primitives import p

# Not NDArray, as `numpy.typing` would slow start-up.
Array: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[Any]]


def array_of(tensor: Tensor) -> Array:
    """Of a tensor that is here. It may be a read-only view, and bfloat16 comes as float32."""
    if tensor.dtype is dtypes.string:
        return object_array(texts_of(tensor), tensor._dims)
    if tensor.dtype is dtypes.bfloat16:
        with executing_on(None, []):
            tensor = p.cast(tensor, dtypes.float32)
    return np.asarray(memoryview(tensor))


def bytes_of(array: Array, dtype: dtypes.DType) -> bytes:
    """The memory of the tensor of numbers of which `array_of` made this."""
    if dtype is dtypes.bfloat16:
        return (array.view(np.uint32) >> 16).astype(np.uint16).tobytes()
    return array.tobytes()


def fingerprint(array: Array) -> bytes:
    """Bytes that are equal only for equal elements, given one dtype and shape."""
    return repr(array.tolist()).encode() if array.dtype == object else array.tobytes()


def object_array(texts: list[bytes], shape: tuple[int, ...]) -> Array:
    """NumPy's own string dtypes would drop trailing NULs, and pad all to the longest."""
    return np.fromiter(texts, object, len(texts)).reshape(shape)


def strings_from(value: object) -> Tensor:
    """Of `bytes` or of `str`, which is encoded as UTF-8: alone, in nested lists or in an array."""
    array = np.asarray(value, object)
    items = array.reshape(-1).tolist()
    return string_tensor([x if type(x) is bytes else _encoded(x) for x in items], array.shape)


def tensor_from(array: object, dtype: dtypes.DType) -> Tensor:
    """The inverse of `array_of`. It also takes scalars and lists."""
    if dtype is dtypes.string:
        return strings_from(array)
    if dtype is dtypes.bfloat16:
        return p.cast(np.asarray(array, np.float32), dtype)
    return to_tensor(np.asarray(array, dtype.name))


def _encoded(item: object) -> bytes:
    if isinstance(item, bytes):
        return item
    if isinstance(item, str):
        try:
            return item.encode()
        except UnicodeEncodeError:
            raise error(ValueError, f"{item!a:.40} is not valid Unicode; pass bytes") from None
    if isinstance(item, np.ndarray) and not item.ndim:
        return _encoded(item.item())
    if isinstance(item, (list, tuple, np.ndarray)):
        raise error(ValueError, "cannot convert a ragged list of strings; use tf.ragged.constant")
    raise error(TypeError, f"cannot convert {item!r:.40} to a string; use tf.strings.as_string")
