"""LevelDB's table of sorted keys, which is the format of a checkpoint's `.index` file."""

from collections.abc import Iterator

from tapeflow._native import crc32c
from tapeflow._src.io.fields import require
from tapeflow._src.io.protobuf import MAX_FIELDS, Bytes, varint_at
from tapeflow._src.io.tfrecords import masked
from tapeflow._src.saving.tensorflow.messages import Input
from tapeflow._src.saving.tensorflow.snappy import decompressed

MAGIC = bytes.fromhex("57fb808b247547db")
_FOOTER_BYTES, _TRAILER_BYTES = 48, 5
_SNAPPY = 1
_MAX_BYTES = 256 << 20  # Of the file, and of its entries once they are unpacked.


def is_table(file: Input) -> bool:
    return file.size >= _FOOTER_BYTES and file.read(file.size - len(MAGIC), len(MAGIC)) == MAGIC


def read_table(file: Input) -> dict[bytes, bytes]:
    file.refuse_lfs_pointer()
    require(is_table(file), "it is cut short, or is not the index of a checkpoint")
    require(file.size <= _MAX_BYTES, "it is larger than the limit of 256 MiB")
    footer = file.read(file.size - _FOOTER_BYTES, _FOOTER_BYTES)
    *_, position = _place_at(footer, 0)
    start, length, _ = _place_at(footer, position)
    table: dict[bytes, bytes] = {}
    unpacked = end = 0
    for _, handle in _block(file, start, length):
        start, length, _ = _place_at(handle, 0)
        require(start >= end, "its blocks overlap")
        end = start + length + _TRAILER_BYTES
        for key, value in _block(file, start, length):
            table[key] = value
            unpacked += len(key) + len(value)
            require(unpacked <= _MAX_BYTES, "its entries take more than the limit of 256 MiB")
            require(len(table) <= MAX_FIELDS, "it has more than the limit of 2,000,000 values")
    return table


def _place_at(data: Bytes, position: int) -> tuple[int, int, int]:
    start, position = varint_at(data, position)
    return start, *varint_at(data, position)


def _block(file: Input, start: int, length: int) -> Iterator[tuple[bytes, bytes]]:
    data = bytes(file.read(start, length + _TRAILER_BYTES))
    is_intact = masked(crc32c(data[:-4], 0)) == int.from_bytes(data[-4:], "little")
    require(is_intact and length >= 4, "its checksum is wrong")
    require(data[length] <= _SNAPPY, "its compression is unknown")
    data = decompressed(data[:length]) if data[length] else data[:length]
    restarts = int.from_bytes(data[-4:], "little")
    position, end, key = 0, len(data) - 4 - 4 * restarts, b""
    while position < end:
        shared, own, position = _place_at(data, position)
        size, position = varint_at(data, position)
        middle, following = position + own, position + own + size
        require(shared <= len(key) and following <= end, "an entry is cut short")
        require(shared + own < 1 << 16, "a name is longer than the limit of 64 KiB")
        key, position = key[:shared] + data[position:middle], following
        yield key, data[middle:following]
