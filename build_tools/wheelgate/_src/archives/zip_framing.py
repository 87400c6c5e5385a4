"""Walk a zip's records, as PyPI does, so that every reader finds the same files in it.

`zipfile` goes by the central directory alone; an installer that streams goes by the local headers.
"""

import struct
import zipfile
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

Fault = tuple[str, str | None]  # the cause, and the member

_LOCAL = struct.Struct("<4s2xHH4xLLLHH")
_CENTRAL = struct.Struct("<4s24xHHH12x")
_END = struct.Struct("<4s4xHHLLH")
_END_64 = struct.Struct("<4sQ12xQQQQ")
_LOCATOR_64 = struct.Struct("<4s4xQ4x")
_ZIP64_EXTRA, _UNICODE_PATH_EXTRA = 0x0001, 0x7075
_DATA_DESCRIPTOR_FLAG, _UTF8_FLAG = 0x8, 0x800
_IN_ZIP64 = 0xFFFFFFFF


class _Broken(Exception):
    """A fault after which the records cannot be followed."""


def framing_faults(stream: IO[bytes], entries: list[zipfile.ZipInfo]) -> Iterator[Fault]:
    for name, count in Counter(entry.orig_filename for entry in entries).items():
        if count > 1:
            yield f"the name is in the zip {count} times", name
    stream.seek(0)
    try:
        for entry in sorted(entries, key=lambda entry: entry.header_offset):
            yield from ((cause, entry.filename) for cause in _local_faults(stream, entry))
        start = stream.tell()
        for entry in entries:
            signature, *sizes = _read(stream, _CENTRAL)
            if signature != b"PK\1\2":
                raise _Broken("stray bytes come before the central directory", None)
            stream.seek(sum(sizes), 1)
            if entry.comment:
                yield "the entry has a comment", entry.filename
        yield from ((cause, None) for cause in _end_faults(stream, len(entries), start))
    except _Broken as error:
        yield error.args[0], error.args[1]
    except struct.error:
        yield "a record is cut short", None


def _local_faults(stream: IO[bytes], entry: zipfile.ZipInfo) -> Iterator[str]:
    if stream.tell() != entry.header_offset:
        raise _Broken("stray or overlapping bytes come before this entry", entry.filename)
    _, flags, method, crc, packed, size, name_length, extra_length = _read(stream, _LOCAL)
    if flags & _DATA_DESCRIPTOR_FLAG:
        raise _Broken("it has data descriptors, as a zip written to a stream does", None)
    name = stream.read(name_length)
    extras = list(_extras(stream.read(extra_length)))
    stream.seek(entry.compress_size, 1)

    if not name.isascii() and not flags & _UTF8_FLAG:
        yield "the name is not marked as UTF-8"
    kinds = [kind for kind, _ in extras]
    if kinds.count(_ZIP64_EXTRA) > 1 or kinds.count(_UNICODE_PATH_EXTRA) > 1:
        yield "the entry repeats a ZIP64 or Unicode path field"
    for kind, data in extras:
        if kind == _UNICODE_PATH_EXTRA and data[5:] != name:
            yield "the entry has a second, different name in a Unicode path field"
        elif kind == _ZIP64_EXTRA and _IN_ZIP64 in (size, packed):
            size, packed = struct.unpack_from("<QQ", data if len(data) > 8 else data * 2)
    central = (entry.compress_type, entry.CRC, entry.compress_size, entry.file_size)
    if (method, crc, packed, size) != central:
        yield "the local header and the central directory disagree on its size, method or CRC"


def _extras(field: bytes) -> Iterator[tuple[int, bytes]]:
    while field:
        kind, length = struct.unpack_from("<HH", field)
        yield kind, struct.unpack_from(f"{length}s", field, 4)[0]
        field = field[4 + length :]


def _end_faults(stream: IO[bytes], count: int, start: int) -> Iterator[str]:
    end = stream.tell()
    is_zip64 = stream.read(4) == b"PK\6\6"
    stream.seek(end)
    if is_zip64:
        _, length, *totals_64 = _read(stream, _END_64)
        if length != _END_64.size - 12:
            raise _Broken("the ZIP64 end record has extensible data", None)
        if _read(stream, _LOCATOR_64) != (b"PK\6\7", end):
            raise _Broken("the ZIP64 locator does not point at the end record", None)
    signature, *totals, comment_length = _read(stream, _END)
    if signature != b"PK\5\6":
        raise _Broken("stray bytes come before the end record", None)
    if (totals_64 if is_zip64 else totals) != [count, count, end - start, start]:
        yield "the end record has the wrong count, size or offset of the central directory"
    if len(stream.read(comment_length + 1)) != comment_length:
        yield "the file does not end with its end record"


def _read(stream: IO[bytes], layout: struct.Struct) -> tuple[Any, ...]:
    return layout.unpack(stream.read(layout.size))
