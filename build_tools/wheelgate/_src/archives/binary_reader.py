"""Recognise a binary by its first bytes, and hand it to the parser of its format."""

import io
from importlib import import_module

from wheelgate._src.archives.binary import Binary
from wheelgate._src.archives.content import Content

_PARSERS = {"ELF": "elf", "Mach-O": "macho", "PE": "pe"}  # each takes about 50 ms to import
_MACHO_MAGIC = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xfe\xed\xfa\xce", b"\xfe\xed\xfa\xcf")
_FAT_MAGIC = (b"\xca\xfe\xba\xbe\0\0\0", b"\xca\xfe\xba\xbf\0\0\0")
_FIRST_JAVA_VERSION = 45  # a class file has it where a universal binary counts its images


def binary_format(content: Content) -> str | None:
    head = content[:64]
    if head.startswith(b"\x7fELF"):
        return "ELF"
    if head.startswith(_MACHO_MAGIC) or (
        head.startswith(_FAT_MAGIC) and int.from_bytes(head[7:8]) < _FIRST_JAVA_VERSION
    ):
        return "Mach-O"
    if head.startswith(b"MZ"):
        header = int.from_bytes(head[60:64], "little")
        return "PE" if content[header : header + 4] == b"PE\0\0" else None
    return None


def read_binary(kind: str, content: Content) -> Binary | None:
    """None for what no loader takes, such as an object file or code for a GPU."""
    parser = import_module(f"wheelgate._src.archives.{_PARSERS[kind]}")
    stream = io.BytesIO(content) if isinstance(content, bytes) else content
    try:
        images = tuple(parser.read_images(stream, content))
    except Exception as error:  # noqa: BLE001 - on damaged input, the parsers raise anything
        return Binary(kind, damage=str(error) or type(error).__name__)
    return Binary(kind, images) if images else None
