"""What checkpoints and graphs share: TensorFlow's dtypes and shapes, and opening its files."""

import math
import os
import stat
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from tapeflow._native import Tensor, buffer_address, unfilled_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import PartialShape, Shape
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import UnimplementedError, error
from tapeflow._src.io import fields
from tapeflow._src.io.failures import translated
from tapeflow._src.io.fields import Malformed, require
from tapeflow._src.io.local import LocalStorage
from tapeflow._src.io.protobuf import Message
from tapeflow._src.io.schemes import locate
from tapeflow._src.io.storage import CHUNK_BYTES

RESOURCE, VARIANT = 20, 21
_REFERENCE = 100  # What TensorFlow 1 adds to the number of a variable's dtype.
_LAST_DTYPE = 40  # With room for those of later releases.
_DTYPES = {dtype.as_datatype_enum: dtype for dtype in dtypes.ALL} | {VARIANT: dtypes.LIST}


def known_dtype(number: int) -> DType | None:
    require(0 < number % _REFERENCE <= _LAST_DTYPE, f"there is no dtype {number}")
    return _DTYPES.get(number % _REFERENCE)


def dtype_of(number: int) -> DType:
    if (dtype := known_dtype(number)) is None:
        reason = "it has no quantized types, and none of 8 bits or fewer but int8 and uint8"
        raise error(UnimplementedError, f"tapeflow lacks TensorFlow's dtype {number}: {reason}")
    return dtype


def partial_shape_of(shape: Message) -> PartialShape:
    if shape.integer(3):
        return None
    sizes = (dimension.integer(1) for dimension in shape.messages(2))
    return fields.partial_shape([None if size == -1 else size for size in sizes])


def shape_of(shape: Message) -> Shape:
    sizes: Any = partial_shape_of(shape)
    if sizes is None or None in sizes:
        raise Malformed("a value has an unknown size")
    return tuple(sizes)


def tensor_from(dtype: DType, shape: Shape, fill: Callable[[memoryview], None]) -> Tensor:
    """`fill` writes straight into the tensor's memory."""
    tensor = unfilled_tensor(dtype, shape)
    size = math.prod(shape) * dtype.size
    interface = {"data": (buffer_address(tensor), False), "shape": (size,), "typestr": "|u1"}
    owner = SimpleNamespace(__array_interface__=interface, tensor=tensor)
    data = np.asarray(owner) if size else np.empty(0, np.uint8)
    fill(data.data)
    if dtype is dtypes.bool:
        np.minimum(data, 1, out=data)  # Kernels count on it.
    return tensor


class Input:
    """An open file that is read at any place."""

    def __init__(self, path: str) -> None:
        storage, inner = locate(path)
        with translated(path):
            mode = Path(inner).stat().st_mode if isinstance(storage, LocalStorage) else 0
        with fields.damage_in(path):  # An archive may hold a pipe, which would block for good.
            require(not (stat.S_ISFIFO(mode) or stat.S_ISCHR(mode)), "it is no ordinary file")
        with translated(path):
            self._file: Any = storage.open_reader(inner)
            self.path, self.size = path, int(self._file.seek(0, os.SEEK_END))

    def close(self) -> None:
        self._file.close()

    def fill(self, buffer: memoryview, start: int) -> None:
        with translated(self.path):
            self._file.seek(start)
            count = sum(
                self._file.readinto(buffer[at : at + CHUNK_BYTES])
                for at in range(0, len(buffer), CHUNK_BYTES)
            )
        require(count == len(buffer), "it is cut short")

    def read(self, start: int, length: int) -> memoryview:
        require(0 <= start <= start + length <= self.size, "it is cut short")
        buffer = np.empty(length, np.uint8).data
        self.fill(buffer, start)
        return buffer

    def refuse_lfs_pointer(self) -> None:
        opening = b"version https://git-lfs"
        is_pointer = self.size >= len(opening) and self.read(0, len(opening)) == opening
        require(not is_pointer, "it is a Git LFS pointer; fetch it with `git lfs pull`")
