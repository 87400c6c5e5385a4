"""PE files, through pefile."""

from collections.abc import Iterator
from typing import IO

import pefile

from wheelgate._model.binary import Image, is_python_symbol
from wheelgate._model.content import Content

_ARCHITECTURES = {0x14C: "x86", 0x8664: "amd64", 0xAA64: "arm64", 0x200: "ia64"}
_IMPORTS = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]
_EXPORTS = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXPORT"]
_DOTNET = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR"]


class _Quick(pefile.PE):  # type: ignore[misc]
    def close(self) -> None:
        """The content is the caller's, and pefile would run the garbage collector here."""


def read_images(stream: IO[bytes], content: Content) -> Iterator[Image]:
    pe = _Quick(data=content, fast_load=True)
    directories = pe.OPTIONAL_HEADER.DATA_DIRECTORY
    if len(directories) > _DOTNET and directories[_DOTNET].Size:
        return  # a .NET assembly runs on any architecture and system
    if any(each.PointerToRawData + each.SizeOfRawData > len(content) for each in pe.sections):
        raise ValueError("it ends before its last section")
    # Only an extension's exports matter, and those of a big library are slow to parse.
    is_extension = content.find(b"PyInit") >= 0 or content.find(b"PyModExport") >= 0
    pe.parse_data_directories([_IMPORTS, _EXPORTS] if is_extension else [_IMPORTS])
    libraries = getattr(pe, "DIRECTORY_ENTRY_IMPORT", [])
    exports = pe.DIRECTORY_ENTRY_EXPORT.symbols if hasattr(pe, "DIRECTORY_ENTRY_EXPORT") else []
    imports = [each for library in libraries for each in library.imports]
    yield Image(
        architecture=_ARCHITECTURES.get(pe.FILE_HEADER.Machine, hex(pe.FILE_HEADER.Machine)),
        is_library=pe.is_dll(),
        needed=tuple(_text(library.dll) for library in libraries),
        imports=frozenset(filter(is_python_symbol, (_text(each.name) for each in imports))),
        python_exports=frozenset(filter(is_python_symbol, (_text(each.name) for each in exports))),
        # MinGW's DWARF sections have long names, which stand as "/" and an offset.
        debug_size=sum(each.SizeOfRawData for each in pe.sections if each.Name.startswith(b"/")),
    )


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="replace")
