"""The envelope of every JSON file that tapeflow stores: its format, version and checksum."""

import json
import zlib
from typing import Any, NamedTuple

from tapeflow._src.base.errors import InvalidArgumentError, UnimplementedError
from tapeflow._src.io import fields, gfile
from tapeflow._src.io.failures import file_error, translated
from tapeflow._src.io.fields import damage_in, require
from tapeflow._src.io.schemes import locate
from tapeflow._src.io.storage import CHUNK_BYTES

_MAX_BYTES = 256 << 20


class Format(NamedTuple):
    name: str
    # The newest that this release reads, and the one that it writes.
    version: int


def _canonical(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def encoded(format: Format, content: dict[str, Any]) -> bytes:
    text = _canonical(content)
    opening = f'{{"format":"{format.name}","version":{format.version},"crc32":{zlib.crc32(text)}'
    if len(text) > _MAX_BYTES - 1024:
        raise ValueError("its description would take more than the limit of 256 MiB")
    return b'%b,"content":%b}\n' % (opening.encode(), text)


def write(path: str, format: Format, content: dict[str, Any]) -> None:
    gfile.replace(path, [encoded(format, content)])


def read(path: str, format: Format) -> tuple[dict[str, Any], int]:
    """The content, and the version that it has."""
    return decoded(bytes_of(path), path, format)


def decoded(text: bytes, path: str, format: Format) -> tuple[dict[str, Any], int]:
    with damage_in(path):
        require(len(text) <= _MAX_BYTES, "it is larger than the limit of 256 MiB")
        envelope = fields.parse_object(text)
        name, version = (
            fields.field(envelope, "format", str),
            fields.field(envelope, "version", int),
        )
        if name != format.name:
            reason = f"its format is {name!r:.60}, not {format.name!r}"
            raise file_error(InvalidArgumentError, path, reason)
        if version > format.version:
            reason = (
                f"it has version {version} of the format, and this release reads up to "
                f"{format.version}. Upgrade tapeflow"
            )
            raise file_error(UnimplementedError, path, reason)
        require(version > 0, f"there is no version {version}")
        content = fields.field(envelope, "content", dict)
        try:
            checksum = zlib.crc32(_canonical(content))
        except RecursionError:
            raise fields.Malformed("it is nested too deeply") from None
        require(checksum == envelope.get("crc32"), "its checksum is wrong")
    return content, version


def bytes_of(path: str) -> bytes:
    """Stops just past the limit."""
    storage, inner = locate(path)
    text = bytearray()
    with translated(path), storage.open_reader(inner) as file:
        while len(text) <= _MAX_BYTES and (chunk := file.read(CHUNK_BYTES)):
            text += chunk
    return bytes(text)
