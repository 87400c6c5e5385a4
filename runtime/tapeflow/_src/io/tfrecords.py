"""TFRecord files: each record between its length and its checksum, and perhaps all compressed."""

from __future__ import annotations

import io
import os
import struct
import zlib
from typing import Any, BinaryIO, Self

from tapeflow._native import crc32c
from tapeflow._src.base.errors import FailedPreconditionError, error
from tapeflow._src.export import export
from tapeflow._src.io.failures import translated
from tapeflow._src.io.fields import Malformed, require
from tapeflow._src.io.file import GFile
from tapeflow._src.io.schemes import PathLike, locate

_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")
_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}
_BLOCK_BYTES, _LARGEST_READ = 1 << 16, 1 << 26


def masked(checksum: int) -> int:
    """How a CRC-32C is stored."""
    return ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF


def framed(record: bytes) -> bytes:
    header = _HEADER.pack(len(record), masked(crc32c(len(record).to_bytes(8, "little"), 0)))
    return b"".join([header, record, _FOOTER.pack(masked(crc32c(record, 0)))])


def next_record(file: BinaryIO) -> bytes | None:
    """None at the end. Raises `Malformed` for damage."""
    if not (header := file.read(_HEADER.size)):
        return None
    require(len(header) == _HEADER.size, "a record is cut short")
    length, checksum = _HEADER.unpack(header)
    is_sound = checksum == masked(crc32c(header[:8], 0))
    require(is_sound, "a record has no sound header; check the compression_type")
    record, footer = read_up_to(file, length), file.read(_FOOTER.size)
    require(len(footer) == _FOOTER.size, "a record is cut short")
    require(_FOOTER.unpack(footer)[0] == masked(crc32c(record, 0)), "a checksum is wrong")
    return record


def read_up_to(file: BinaryIO, length: int) -> bytes:
    """In parts, so that a false length costs no memory."""
    if length <= _LARGEST_READ:
        return file.read(length)
    parts = []
    while length and (part := file.read(min(length, _LARGEST_READ))):
        parts.append(part)
        length -= len(part)
    return b"".join(parts)


def compression_named(name: str | bytes | None) -> str:
    text = os.fsdecode(name or "").upper()
    if text and text not in _WINDOW_BITS:
        raise error(ValueError, f'compression_type must be "", "ZLIB" or "GZIP", not {name!r}')
    return text


def opened(path: str, compression: str, position: int = 0) -> BinaryIO:
    """At this position of the uncompressed bytes."""
    storage, inner = locate(path)
    with translated(path):
        file = storage.open_reader(inner)
        if not compression:
            if position:
                file.seek(position)
            return file
    inflated: BinaryIO = io.BufferedReader(_Inflating(path, file, _WINDOW_BITS[compression]))
    while position and (part := inflated.read(min(position, _BLOCK_BYTES))):
        position -= len(part)
    return inflated


class _Inflating(io.RawIOBase):
    """The standard library has a reader for gzip, but none for zlib."""

    def __init__(self, path: str, file: BinaryIO, window_bits: int) -> None:
        self._path, self._file, self._window_bits = path, file, window_bits
        self._position = 0
        self._stream: Any = None

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            stream = self._stream
            rest = stream and (stream.unused_data if stream.eof else stream.unconsumed_tail)
            with translated(self._path):
                given = rest or self._file.read(_BLOCK_BYTES)
            if stream is None or stream.eof:  # Compressed files may be joined end to end.
                if not given:
                    return 0
                stream = self._stream = zlib.decompressobj(self._window_bits)
            try:
                data = stream.decompress(given, len(buffer))
            except zlib.error as mistake:
                raise Malformed(f"{mistake}; check the compression_type") from None
            require(data or given or stream.eof, "its compressed data is cut short")
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


@export("io.TFRecordOptions")
class TFRecordOptions:
    """How a TFRecordWriter compresses: not at all, or with "ZLIB" or "GZIP"."""

    def __init__(
        self, compression_type: str | None = None, compression_level: int | None = None
    ) -> None:
        self.compression_type = compression_named(compression_type)
        self.compression_level = compression_level


@export("io.TFRecordWriter")
class TFRecordWriter:
    """Writes records, which are any bytes, to a local or remote file."""

    def __init__(self, path: PathLike, options: TFRecordOptions | str | None = None) -> None:
        """`options` may be just the type of compression."""
        self._file: GFile | None = None
        given = options if isinstance(options, TFRecordOptions) else TFRecordOptions(options)
        level = -1 if given.compression_level is None else given.compression_level
        bits = _WINDOW_BITS.get(given.compression_type)
        self._stream = None if bits is None else zlib.compressobj(level, wbits=bits)
        file = GFile(path, "wb")
        file.write(b"")  # So that a wrong path shows now.
        self._file, self._process = file, os.getpid()

    def write(self, record: bytes | str) -> None:
        """Add one record. Text is written as UTF-8."""
        if not isinstance(record, (bytes, bytearray, memoryview, str)):
            reason = "use SerializeToString(), or numpy() of a string tensor"
            raise error(TypeError, f"a record is bytes, not a {type(record).__name__}; {reason}")
        data = framed(record.encode() if isinstance(record, str) else bytes(record))
        self._open_file().write(self._stream.compress(data) if self._stream else data)

    def flush(self) -> None:
        """Hand what was written to the filesystem."""
        file = self._open_file()
        file.write(self._stream.flush(zlib.Z_SYNC_FLUSH) if self._stream else b"")
        file.flush()

    def close(self) -> None:
        """Finish the file."""
        file, self._file = self._file, None
        if file is not None:
            with file:
                file.write(self._stream.flush() if self._stream else b"")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if self._file is not None and self._process == os.getpid():
            self.close()

    def _open_file(self) -> GFile:
        if self._file is None:
            raise error(FailedPreconditionError, "the writer is closed")
        return self._file
