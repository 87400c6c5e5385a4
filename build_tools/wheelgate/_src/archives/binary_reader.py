"""Recognise a binary by its first bytes, and hand it to the parser of its format."""

import io
import posixpath
from collections import defaultdict
from dataclasses import replace
from importlib import import_module

from wheelgate._src.archives.binary import ANY_SYMBOL, Binary, Image, ParsedImage
from wheelgate._src.archives.content import Content

# Most take about 50 ms to import.
_PARSERS = {"ELF": "elf", "Mach-O": "macho", "PE": "pe", "WebAssembly": "wasm"}
_MACHO_MAGIC = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xfe\xed\xfa\xce", b"\xfe\xed\xfa\xcf")
_FAT_MAGIC = (b"\xca\xfe\xba\xbe\0\0\0", b"\xca\xfe\xba\xbf\0\0\0")
_FIRST_JAVA_VERSION = 45  # a class file has it where a universal binary counts its images


def binary_format(name: str, content: Content) -> str | None:
    head = content[:64]
    if head.startswith(b"\x7fELF"):
        return "ELF"
    if head.startswith(_MACHO_MAGIC) or (
        head.startswith(_FAT_MAGIC) and int.from_bytes(head[7:8]) < _FIRST_JAVA_VERSION
    ):
        return "Mach-O"
    if head.startswith(b"\0asm") and name.endswith(".so"):  # others are data, for a browser
        return "WebAssembly"
    if head.startswith(b"MZ"):
        header = int.from_bytes(head[60:64], "little")
        return "PE" if content[header : header + 4] == b"PE\0\0" else None
    return None


class BinaryReader:
    """Reads the binaries of one wheel, and then binds their symbols to each other."""

    def __init__(self) -> None:
        self._exports: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._dlls: set[str] = set()

    def read(self, kind: str, name: str, content: Content) -> Binary | None:
        """None for what no loader takes, such as an object file or code for a GPU."""
        parser = import_module(f"wheelgate._src.archives.{_PARSERS[kind]}")
        stream = io.BytesIO(content) if isinstance(content, bytes) else content
        try:
            parsed: list[ParsedImage] = list(parser.read_images(stream, content))
        except MemoryError:
            raise
        except Exception as error:  # noqa: BLE001 - on damaged input, the parsers raise anything
            return Binary(kind, damage=str(error) or type(error).__name__)
        for image, exports in parsed:
            if kind == "PE":
                self._dlls.add(dll := posixpath.basename(name).lower())
                exports = [f"{dll}!{each}" for each in exports]
            self._exports[kind, image.architecture].update(exports)
        return Binary(kind, tuple(image for image, _ in parsed)) if parsed else None

    def bind(self, binary: Binary) -> Binary:
        images = (replace(each, unbound=self._unbound(binary, each)) for each in binary.images)
        return replace(binary, images=tuple(images))

    def _unbound(self, binary: Binary, image: Image) -> frozenset[str]:
        exports = self._exports[binary.format, image.architecture]
        rest = frozenset() if ANY_SYMBOL in exports else image.unbound - exports
        if binary.format == "PE":
            return frozenset(each for each in rest if each.partition("!")[0] in self._dlls)
        return rest
