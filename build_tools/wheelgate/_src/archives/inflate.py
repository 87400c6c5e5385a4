"""Unpack a zip's members with ISA-L, which takes a third of the time that zlib does."""

import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from isal import isal_zlib

from wheelgate._src.archives.content import HELD_IN_MEMORY, Content, content_of

_NAME_AND_EXTRA_LENGTHS = struct.Struct("<26xHH")
_RAW_DEFLATE = -15


@contextmanager
def zip_content(
    archive: zipfile.ZipFile, file: IO[bytes], entry: zipfile.ZipInfo
) -> Iterator[Content]:
    """A member's bytes. `file` is what the archive was opened on."""
    # Opening it is what checks the local header. zipfile also takes what is big, stored or damaged.
    with archive.open(entry) as stream:
        if (data := _inflate(file, entry)) is not None:
            yield data
        else:
            with content_of(stream, entry.file_size) as content:
                yield content


def _inflate(file: IO[bytes], entry: zipfile.ZipInfo) -> bytes | None:
    is_small = max(entry.file_size, entry.compress_size) <= HELD_IN_MEMORY
    if entry.compress_type != zipfile.ZIP_DEFLATED or not is_small:
        return None
    file.seek(entry.header_offset)
    file.seek(sum(_NAME_AND_EXTRA_LENGTHS.unpack(file.read(_NAME_AND_EXTRA_LENGTHS.size))), 1)
    inflater = isal_zlib.decompressobj(_RAW_DEFLATE)
    try:
        data = inflater.decompress(file.read(entry.compress_size), entry.file_size + 1)
    except isal_zlib.error:  # type: ignore[misc]  # its stub declares an instance
        return None
    is_whole = inflater.eof and len(data) == entry.file_size and isal_zlib.crc32(data) == entry.CRC
    return data if is_whole else None
