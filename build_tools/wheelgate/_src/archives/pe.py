"""PE files, through pefile."""

import struct
from collections.abc import Iterator
from typing import IO

import pefile

from wheelgate._src.archives.binary import Image, ParsedImage, is_python_symbol
from wheelgate._src.archives.content import Content

_ARCHITECTURES = {0x14C: "x86", 0x8664: "amd64", 0xAA64: "arm64", 0x200: "ia64"}
_IMPORTS = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]
_EXPORTS = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXPORT"]
_DOTNET = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR"]
_DESCRIPTOR = struct.Struct("<I8xII")
_EXPORT_DIRECTORY = struct.Struct("<24xI4xI4x")
_HINT_SIZE = 2
_LONGEST_NAME = 4096
_NEVER_BUNDLED = ("api-ms-", "kernel32.")


class _Quick(pefile.PE):  # type: ignore[misc]
    def close(self) -> None:
        """The content is the caller's, and pefile would run the garbage collector here."""


def read_images(stream: IO[bytes], content: Content) -> Iterator[ParsedImage]:
    pe = _Quick(data=content, fast_load=True)
    directories = pe.OPTIONAL_HEADER.DATA_DIRECTORY
    if len(directories) > _DOTNET and directories[_DOTNET].Size:
        return  # a .NET assembly runs on any architecture and system
    if any(each.PointerToRawData + each.SizeOfRawData > len(content) for each in pe.sections):
        raise ValueError("it ends before its last section")
    exports = _exported_names(pe, content, directories[_EXPORTS].VirtualAddress)
    libraries = dict(_libraries(pe, directories[_IMPORTS].VirtualAddress))
    imports = {
        name.lower(): list(_imported_names(pe, content, table))
        for name, table in libraries.items()
        if not name.lower().startswith(_NEVER_BUNDLED)
    }
    python_dlls = [dll for dll in imports if dll.startswith("python")]
    image = Image(
        architecture=_ARCHITECTURES.get(pe.FILE_HEADER.Machine, hex(pe.FILE_HEADER.Machine)),
        is_library=pe.is_dll(),
        needed=tuple(libraries),
        imports=frozenset(name for dll in python_dlls for name in imports[dll]),
        python_exports=frozenset(filter(is_python_symbol, exports)),
        unbound=frozenset(f"{dll}!{name}" for dll, names in imports.items() for name in names),
        # MinGW's DWARF sections have long names, which stand as "/" and an offset.
        debug_size=sum(each.SizeOfRawData for each in pe.sections if each.Name.startswith(b"/")),
    )
    yield image, exports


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


def _imported_names(pe: pefile.PE, content: Content, address: int) -> Iterator[str]:
    width = 8 if pe.PE_TYPE == pefile.OPTIONAL_HEADER_MAGIC_PE_PLUS else 4
    at = pe.get_offset_from_rva(address)
    while entry := int.from_bytes(content[at : at + width], "little"):
        if entry < 2**31:  # else it is imported by number
            yield _name_at(pe, content, entry + _HINT_SIZE)
        at += width


def _exported_names(pe: pefile.PE, content: Content, address: int) -> list[str]:
    if not address:
        return []
    count, table = _EXPORT_DIRECTORY.unpack_from(content, pe.get_offset_from_rva(address))
    at = pe.get_offset_from_rva(table) if count else 0
    return [_name_at(pe, content, each) for each in struct.unpack_from(f"<{count}I", content, at)]


def _name_at(pe: pefile.PE, content: Content, address: int) -> str:
    at = pe.get_offset_from_rva(address)
    return _text(content[at : at + _LONGEST_NAME].partition(b"\0")[0])


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="replace")
