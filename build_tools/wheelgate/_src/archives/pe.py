"""PE files, through pefile."""

import struct
from collections.abc import Iterator
from typing import IO

import pefile

from wheelgate._src.archives.binary import Image, is_python_symbol
from wheelgate._src.archives.content import Content

_ARCHITECTURES = {0x14C: "x86", 0x8664: "amd64", 0xAA64: "arm64", 0x200: "ia64"}
_IMPORTS = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]
_EXPORTS = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXPORT"]
_DOTNET = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR"]
_DESCRIPTOR = struct.Struct("<I8xII")
_HINT_SIZE = 2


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
    pe.parse_data_directories([_EXPORTS] if is_extension else [])
    exports = pe.DIRECTORY_ENTRY_EXPORT.symbols if hasattr(pe, "DIRECTORY_ENTRY_EXPORT") else []
    libraries = dict(_libraries(pe, directories[_IMPORTS].VirtualAddress))
    tables = (table for name, table in libraries.items() if name.lower().startswith("python"))
    yield Image(
        architecture=_ARCHITECTURES.get(pe.FILE_HEADER.Machine, hex(pe.FILE_HEADER.Machine)),
        is_library=pe.is_dll(),
        needed=tuple(libraries),
        imports=frozenset(name for table in tables for name in _imported_names(pe, table)),
        python_exports=frozenset(filter(is_python_symbol, (_text(each.name) for each in exports))),
        # MinGW's DWARF sections have long names, which stand as "/" and an offset.
        debug_size=sum(each.SizeOfRawData for each in pe.sections if each.Name.startswith(b"/")),
    )


def _libraries(pe: pefile.PE, address: int) -> Iterator[tuple[str, int]]:
    """Each DLL's name, and the address of its symbols.

    pefile's own reader of imports builds objects for every symbol, and would double check's time.
    """
    while address:
        table, name, bound_table = _DESCRIPTOR.unpack(pe.get_data(address, _DESCRIPTOR.size))
        if not name:
            return
        yield _text(pe.get_string_at_rva(name)), table or bound_table
        address += _DESCRIPTOR.size


def _imported_names(pe: pefile.PE, address: int) -> Iterator[str]:
    width = 8 if pe.PE_TYPE == pefile.OPTIONAL_HEADER_MAGIC_PE_PLUS else 4
    while entry := int.from_bytes(pe.get_data(address, width), "little"):
        if entry < 2**31:  # else it is imported by number
            yield _text(pe.get_string_at_rva(entry + _HINT_SIZE))
        address += width


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="replace")
