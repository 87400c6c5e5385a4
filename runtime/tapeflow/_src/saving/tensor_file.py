"""The safetensors format, streamed.

The safetensors library takes only a local path or all the bytes at once, and gives NumPy no
bfloat16. The tests hold this module to that library's results.
"""

import copy
import io
import itertools
import json
import math
import weakref
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any, NamedTuple, Self

import numpy as np

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import UnimplementedError
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.primitives import p
from tapeflow._src.io import fields
from tapeflow._src.io.failures import file_error, translated
from tapeflow._src.io.fields import damage_in, require
from tapeflow._src.io.storage import CHUNK_BYTES
from tapeflow._src.ops.unary import is_finite
from tapeflow._src.saving.disguises import DISGUISED, KEY_PREFIX, disguised, strings_in, true_kind
from tapeflow._src.values.conversion import cast_tensor
from tapeflow._src.values.dlpack import from_dlpack
from tapeflow._src.values.variable import Variable

METADATA = "__metadata__"
_MAX_HEADER_BYTES = 100_000_000  # The format's own limit.
_CACHE_LINE = 64
_LARGEST_COPY_IN_MEMORY = 16 << 20
_DTYPES = {
    "BOOL": dtypes.bool,
    "I8": dtypes.int8,
    "I16": dtypes.int16,
    "I32": dtypes.int32,
    "I64": dtypes.int64,
    "U8": dtypes.uint8,
    "U16": dtypes.uint16,
    "U32": dtypes.uint32,
    "U64": dtypes.uint64,
    "F16": dtypes.float16,
    "BF16": dtypes.bfloat16,
    "F32": dtypes.float32,
    "F64": dtypes.float64,
    "C64": dtypes.complex64,
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}
_ALL_DTYPES = _DTYPES | DISGUISED


class Checksums:
    """The CRC-32 of the header, with its length, and of each tensor."""

    def __init__(self) -> None:
        self.header = 0
        self.tensors: dict[str, int] = {}


def encode(
    tensors: Mapping[str, Tensor], metadata: Mapping[str, str] | None, sums: Checksums
) -> Iterator[bytes | memoryview]:
    """The bytes of a file. `sums` is complete once all were taken."""
    tensors, metadata = dict(tensors), dict(metadata or {})
    for name, tensor in tensors.items():
        if tensor.dtype not in _CODES:
            tensors[name], metadata[KEY_PREFIX + name] = disguised(tensor)
    names = sorted(tensors, key=lambda name: -tensors[name].dtype.size)  # Keeps each aligned.
    header: dict[str, Any] = {METADATA: metadata} if metadata else {}
    end = 0
    for name in names:
        dtype, shape = tensors[name].dtype, tensors[name]._dims
        start, end = end, end + math.prod(shape) * dtype.size
        header[name] = {"dtype": _CODES[dtype], "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > _MAX_HEADER_BYTES:
        raise ValueError("the names and shapes take more than safetensors' limit of 100 MB")
    opening = len(text).to_bytes(8, "little") + text
    sums.header = zlib.crc32(opening)
    return itertools.chain([opening], _summed({name: tensors[name] for name in names}, sums))


def _summed(tensors: dict[str, Tensor], sums: Checksums) -> Iterator[memoryview]:
    for name, tensor in tensors.items():
        sums.tensors[name] = 0
        for chunk in chunks_of(tensor):
            sums.tensors[name] = zlib.crc32(chunk, sums.tensors[name])
            yield chunk


def chunks_of(tensor: Tensor) -> Iterator[memoryview]:
    if tensor._handle is not None:
        tensor = tensor._handle.fetch("array")
    step = CHUNK_BYTES // tensor.dtype.size
    starts = range(0, math.prod(tensor._dims), step)
    if tensor.dtype is dtypes.bfloat16:  # NumPy cannot view it, and a bitcast copies.
        parts = (_bits_of(tensor, slice(at, at + step)) for at in starts)
    else:
        array = np.asarray(tensor).reshape(-1)
        parts = (array[at : at + step] for at in starts)
    return (part.view(np.uint8).data for part in parts)


@executing_on(None, [])
def _bits_of(tensor: Tensor, part: slice) -> Any:
    return np.asarray(p.bitcast(p.reshape(tensor, (-1,))[part], dtypes.uint16))


def scratch_file() -> IO[bytes]:
    import tempfile  # It is slow to import.

    return tempfile.SpooledTemporaryFile(_LARGEST_COPY_IN_MEMORY)


class Entry(NamedTuple):
    code: str
    shape: tuple[int, ...]
    start: int
    end: int


class TensorFile:
    """An open file whose header has been checked."""

    def __init__(self, file: Any, path: str) -> None:
        self._file, self.path = file, path
        with damage_in(path):
            with translated(path):
                size = file.seek(0, 2)
            require(size >= 8, "it is too short for safetensors")
            prefix = self._bytes(0, 8)
            require(prefix != b"version ", "it is a Git LFS pointer; fetch it with `git lfs pull`")
            length = int.from_bytes(prefix, "little")
            fits = length <= min(size - 8, _MAX_HEADER_BYTES)
            require(fits, "it is not in the safetensors format, or its header is cut short")
            text = self._bytes(8, length)
            self.header_checksum = zlib.crc32(prefix + text)
            header = fields.parse_object(text)
            metadata = header.pop(METADATA, None)
            self.entries = {name: _entry(name, header[name], 8 + length) for name in header}
            _check_coverage(self.entries, 8 + length, size)
            for name, entry in self.entries.items() if isinstance(metadata, dict) else ():
                if entry.code == "U8" and (note := metadata.get(KEY_PREFIX + name)):
                    code, shape = true_kind(note, entry.end - entry.start)
                    self.entries[name] = entry._replace(code=code, shape=shape)

    def dtype(self, name: str) -> DType:
        if (code := self.entries[name].code) not in _ALL_DTYPES:
            reason = f"the tensor {name!r} has the dtype {code:.20}, which tapeflow lacks"
            raise file_error(UnimplementedError, self.path, reason)
        return _ALL_DTYPES[code]

    def is_large(self, name: str) -> bool:
        return self.entries[name].end - self.entries[name].start > CHUNK_BYTES

    def checksum(self, name: str) -> int:
        entry, total = self.entries[name], 0
        buffer = memoryview(bytearray(min(1 << 20, entry.end - entry.start)))
        for start in range(entry.start, entry.end, 1 << 20):
            part = buffer[: entry.end - start]
            self._fill(part, start)
            total = zlib.crc32(part, total)
        return total

    def tensor(self, name: str) -> Tensor:
        entry = self.entries[name]
        if self.dtype(name) is dtypes.string:
            data = self._bytes(entry.start, entry.end - entry.start)
            with damage_in(self.path):
                return strings_in(data, entry.shape)
        return self._read(self.dtype(name), entry.shape, entry.start)

    def overflows(self, name: str, dtype: DType) -> bool:
        """Whether a finite value would become infinite in that dtype."""
        entry, own = self.entries[name], self.dtype(name)
        for start in range(entry.start, entry.end, CHUNK_BYTES) if own.max > dtype.max else ():
            with executing_on(None, []):
                part = self._read(own, (min(CHUNK_BYTES, entry.end - start) // own.size,), start)
                overflowed = is_finite(part) & ~is_finite(p.cast(part, dtype))
            if np.any(overflowed):
                return True
        return False

    def copy_of(self, names: Iterable[str]) -> Self:
        """Of some tensors, which can then be read whatever becomes of this file."""
        other = copy.copy(self)
        wanted = sorted(names, key=lambda name: self.entries[name].start)
        other._file, other.entries = scratch_file() if wanted else io.BytesIO(), {}
        weakref.finalize(other, other._file.close)
        for name in wanted:
            entry, start = self.entries[name], other._file.tell()
            for at in range(entry.start, entry.end, CHUNK_BYTES):
                chunk = self._bytes(at, min(CHUNK_BYTES, entry.end - at))
                with translated("a temporary file"):
                    other._file.write(chunk)
            other.entries[name] = entry._replace(start=start, end=other._file.tell())
        return other

    def assign(self, name: str, variable: Variable) -> None:
        """A large variable is overwritten in parts, so that it is never in memory twice."""
        entry, dtype = self.entries[name], self.dtype(name)
        has_parts = self.is_large(name) and dtype is not dtypes.string
        if variable._handle is not None or variable.shape != entry.shape or not has_parts:
            variable.assign(cast_tensor(self.tensor(name), variable.dtype))
            return
        start = entry.start
        for place, shape in parts_of(entry.shape, CHUNK_BYTES // dtype.size):
            variable[place].assign(cast_tensor(self._read(dtype, shape, start), variable.dtype))
            start += math.prod(shape) * dtype.size

    def _read(self, dtype: DType, shape: tuple[int, ...], start: int) -> Tensor:
        length = math.prod(shape) * dtype.size
        space = np.empty(length + _CACHE_LINE, np.uint8)
        data = space[-space.__array_interface__["data"][0] % _CACHE_LINE :][:length]
        self._fill(data.data, start)
        if dtype is dtypes.bool:
            np.minimum(data, 1, out=data)  # Kernels count on it.
        if dtype is dtypes.bfloat16:
            return p.bitcast(from_dlpack(data.view(np.uint16).reshape(shape)), dtype)
        return from_dlpack(data.view(dtype.name).reshape(shape))

    def _bytes(self, start: int, length: int) -> bytes:
        data = bytearray(length)
        self._fill(memoryview(data), start)
        return bytes(data)

    def _fill(self, buffer: memoryview, start: int) -> None:
        with translated(self.path):
            self._file.seek(start)
            count = sum(
                self._file.readinto(buffer[at : at + CHUNK_BYTES])
                for at in range(0, len(buffer), CHUNK_BYTES)
            )
        with damage_in(self.path):
            require(count == len(buffer), "it was cut short while being read")


def _entry(name: str, record: object, data_start: int) -> Entry:
    code, offsets = fields.field(record, "dtype", str), fields.items(record, "data_offsets", int)
    shape = tuple(fields.items(record, "shape", int))
    fields.partial_shape(list(shape))
    require(len(offsets) == 2 and offsets[0] <= offsets[1], f"{name!r} has no proper offsets")
    fits = code not in _DTYPES or offsets[1] - offsets[0] == math.prod(shape) * _DTYPES[code].size
    require(fits, f"the size of {name!r} does not fit its shape")
    return Entry(code, shape, data_start + offsets[0], data_start + offsets[1])


def _check_coverage(entries: dict[str, Entry], position: int, size: int) -> None:
    for start, end in sorted((entry.start, entry.end) for entry in entries.values()):
        require(start == position, "its tensors overlap or leave gaps")
        position = end
    require(position == size, f"it should have {position} bytes, but has {size}")


def parts_of(
    shape: tuple[int, ...], most: int
) -> Iterator[tuple[tuple[Any, ...], tuple[int, ...]]]:
    """The index and shape of each run of at most so many elements, in the order of storage."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most)
    step = most // math.prod(shape[axis + 1 :])
    for leading in itertools.product(*map(range, shape[:axis])):
        for first in range(0, shape[axis], step):
            count = min(step, shape[axis] - first)
            yield (*leading, slice(first, first + count)), (count, *shape[axis + 1 :])
