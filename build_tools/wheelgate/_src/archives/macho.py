"""Mach-O files, thin or universal, through macholib."""

import struct
from collections.abc import Iterator
from typing import IO, Any

from macholib import mach_o
from macholib.MachO import MachO

from wheelgate._src.archives.binary import Image
from wheelgate._src.archives.content import Content

_ARCHITECTURES = {7: "i386", 0x1000007: "x86_64", 0x100000C: "arm64", 18: "ppc", 0x1000012: "ppc64"}
_SYSTEMS = {1: "macosx", 2: "ios", 7: "ios"}
_OLD_SYSTEM_COMMANDS = {
    mach_o.LC_VERSION_MIN_MACOSX: "macosx",
    mach_o.LC_VERSION_MIN_IPHONEOS: "ios",
}
_LOADABLE = (mach_o.MH_EXECUTE, mach_o.MH_DYLIB, mach_o.MH_BUNDLE)
_STATIC_LIBRARY = b"!<arch>"


class _InMemory(MachO):  # type: ignore[misc]
    """macholib's own constructor wants a path."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.filename = "the file"
        self.allow_unknown_load_commands = True
        self.headers: list[Any] = []
        stream.seek(0)
        self.load(stream)


def read_images(stream: IO[bytes], content: Content) -> Iterator[Image]:
    first_image = int.from_bytes(content[16:20])
    if content[first_image : first_image + len(_STATIC_LIBRARY)] == _STATIC_LIBRARY:
        return
    for header in _InMemory(stream).headers:
        if header.header.filetype in _LOADABLE:
            yield _image(header, content)


def _image(header: Any, content: Content) -> Image:
    needed: list[str] = []
    paths: list[str] = []
    imports: list[str] = []
    exports: list[str] = []
    system, minimum, signed, debug_size = "", 0, False, 0
    for load, command, data in header.commands:
        if load.cmd in (mach_o.LC_LOAD_DYLIB, mach_o.LC_REEXPORT_DYLIB):
            needed.append(_text(data))
        elif load.cmd == mach_o.LC_RPATH:
            paths.append(_text(data))
        elif load.cmd == mach_o.LC_BUILD_VERSION:
            system, minimum = _SYSTEMS.get(command.platform, "another system"), command.minos
        elif load.cmd in _OLD_SYSTEM_COMMANDS:
            system, minimum = _OLD_SYSTEM_COMMANDS[load.cmd], command.version
        elif load.cmd == mach_o.LC_CODE_SIGNATURE:
            signed = True
        elif load.cmd == mach_o.LC_SYMTAB:
            imports, exports = _python_symbols(header, command, content)
        elif load.cmd in (mach_o.LC_SEGMENT, mach_o.LC_SEGMENT_64):
            if header.offset + command.fileoff + command.filesize > len(content):
                raise ValueError("it ends before its last segment")
            if command.segname.startswith(b"__DWARF"):
                debug_size += command.filesize
    return Image(
        architecture=_ARCHITECTURES.get(header.header.cputype, f"CPU {header.header.cputype}"),
        is_library=header.header.filetype != mach_o.MH_EXECUTE,
        needed=tuple(needed),
        search_paths=tuple(paths),
        imports=frozenset(imports),
        python_exports=frozenset(exports),
        debug_size=int(debug_size),
        system=system,
        minimum_system=(minimum >> 16, minimum >> 8 & 0xFF) if minimum else None,
        is_signed=signed,
    )


def _python_symbols(header: Any, table: Any, content: Content) -> tuple[list[str], list[str]]:
    """Imports and exports. macholib's SymbolTable builds an object for each, ten times slower."""
    is_64_bit = header.MH_MAGIC in (mach_o.MH_MAGIC_64, mach_o.MH_CIGAM_64)
    layout = struct.Struct(f"{header.endian}IBxH{8 if is_64_bit else 4}x")
    symbols_at, names_at = header.offset + table.symoff, header.offset + table.stroff
    names = content[names_at : names_at + table.strsize]
    imports, exports = [], []
    entries = layout.iter_unpack(content[symbols_at : symbols_at + table.nsyms * layout.size])
    for start, kind, flags in entries:
        is_external = kind & mach_o.N_EXT and not kind & mach_o.N_STAB
        if is_external and names.startswith((b"_Py", b"__Py"), start):
            name = names[start + 1 : names.index(0, start)].decode(errors="replace")
            if kind & mach_o.N_TYPE != mach_o.N_UNDF:
                exports.append(name)
            elif not flags & mach_o.N_WEAK_REF:
                imports.append(name)
    return imports, exports


def _text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace")
