"""Mach-O files, thin or universal, through macholib."""

import hashlib
import struct
from collections.abc import Iterator
from typing import IO, Any

from macholib import mach_o
from macholib.MachO import MachO

from wheelgate._src.archives.binary import ANY_SYMBOL, Image, ParsedImage, is_python_symbol
from wheelgate._src.archives.content import Content

_ARCHITECTURES = {7: "i386", 0x1000007: "x86_64", 0x100000C: "arm64", 18: "ppc", 0x1000012: "ppc64"}
_SYSTEMS = {1: "macosx", 2: "ios", 7: "ios"}
_OLD_SYSTEM_COMMANDS = {
    mach_o.LC_VERSION_MIN_MACOSX: "macosx",
    mach_o.LC_VERSION_MIN_IPHONEOS: "ios",
}
_LOADABLE = (mach_o.MH_EXECUTE, mach_o.MH_DYLIB, mach_o.MH_BUNDLE)
_STATIC_LIBRARY = b"!<arch>"
_LIBRARY_COMMANDS = (
    mach_o.LC_LOAD_DYLIB,
    mach_o.LC_LOAD_WEAK_DYLIB,
    mach_o.LC_REEXPORT_DYLIB,
    mach_o.LC_LOAD_UPWARD_DYLIB,
    mach_o.LC_LAZY_LOAD_DYLIB,
)
_NO_LIBRARY = (0xFE, 0)  # for -undefined dynamic_lookup, by Apple's linker and by zig's
_CODE_DIRECTORY_SLOT = 0
_CODE_DIRECTORY = struct.Struct(">16xI8xIIBBxB")
_HASHES = {1: "sha1", 2: "sha256", 3: "sha256", 4: "sha384"}


class _InMemory(MachO):  # type: ignore[misc]
    """macholib's own constructor wants a path."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.filename = "the file"
        self.allow_unknown_load_commands = True
        self.headers: list[Any] = []
        stream.seek(0)
        self.load(stream)


def read_images(stream: IO[bytes], content: Content) -> Iterator[ParsedImage]:
    first_image = int.from_bytes(content[16:20])
    if content[first_image : first_image + len(_STATIC_LIBRARY)] == _STATIC_LIBRARY:
        return
    for header in _InMemory(stream).headers:
        if header.header.filetype in _LOADABLE:
            yield _image(header, content)


def _image(header: Any, content: Content) -> ParsedImage:
    needed: list[str] = []
    paths: list[str] = []
    libraries: list[str] = []  # in the order by which symbols name them
    imports: dict[str, int] = {}
    exports: list[str] = []
    system, minimum, signature, debug_size = "", 0, b"", 0
    for load, command, data in header.commands:
        if load.cmd in _LIBRARY_COMMANDS:
            libraries.append(_text(data))
        if load.cmd == mach_o.LC_REEXPORT_DYLIB and libraries[-1].startswith("/"):
            exports.append(ANY_SYMBOL)
        if load.cmd in (mach_o.LC_LOAD_DYLIB, mach_o.LC_REEXPORT_DYLIB):
            needed.append(_text(data))
        elif load.cmd == mach_o.LC_RPATH:
            paths.append(_text(data))
        elif load.cmd == mach_o.LC_BUILD_VERSION:
            system, minimum = _SYSTEMS.get(command.platform, "another system"), command.minos
        elif load.cmd in _OLD_SYSTEM_COMMANDS:
            system, minimum = _OLD_SYSTEM_COMMANDS[load.cmd], command.version
        elif load.cmd == mach_o.LC_CODE_SIGNATURE:
            start = header.offset + command.dataoff
            signature = content[start : start + command.datasize]
        elif load.cmd == mach_o.LC_SYMTAB:
            imports, defined = _symbols(header, command, content)
            exports += defined
        elif load.cmd in (mach_o.LC_SEGMENT, mach_o.LC_SEGMENT_64):
            if header.offset + command.fileoff + command.filesize > len(content):
                raise ValueError("it ends before its last segment")
            if command.segname.startswith(b"__DWARF"):
                debug_size += command.filesize
    architecture = _ARCHITECTURES.get(header.header.cputype, f"CPU {header.header.cputype}")
    bundled = {number for number, name in enumerate(libraries, 1) if name.startswith("@")}
    # In a flat namespace no symbol names its library, so nothing tells the system's apart.
    unbound = {*_NO_LIBRARY, *bundled} if header.header.flags & mach_o.MH_TWOLEVEL else set()
    image = Image(
        architecture=architecture,
        is_library=header.header.filetype != mach_o.MH_EXECUTE,
        needed=tuple(needed),
        search_paths=tuple(paths),
        imports=frozenset(filter(is_python_symbol, imports)),
        python_exports=frozenset(filter(is_python_symbol, exports)),
        unbound=frozenset(name for name, library in imports.items() if library in unbound),
        debug_size=int(debug_size),
        system=system,
        minimum_system=(minimum >> 16, minimum >> 8 & 0xFF) if minimum else None,
        is_signed=bool(signature),
        has_stale_signature=architecture == "arm64"
        and _is_stale(signature, content, header.offset),
    )
    return image, exports


def _is_stale(signature: bytes, content: Content, start: int) -> bool:
    """Whether a page has changed since its hash was put in the signature's code directory."""
    if not signature:
        return False
    [count] = struct.unpack_from(">I", signature, 8)
    blobs = dict(struct.iter_unpack(">II", signature[12 : 12 + 8 * count]))
    directory = signature[blobs[_CODE_DIRECTORY_SLOT] :]
    hashes_at, pages, limit, length, kind, page_bits = _CODE_DIRECTORY.unpack_from(directory)
    page = 1 << page_bits if page_bits else limit
    for index in range(pages):
        data = content[start + index * page : start + min((index + 1) * page, limit)]
        at = hashes_at + index * length
        if hashlib.new(_HASHES[kind], data).digest()[:length] != directory[at : at + length]:
            return True
    return False


def _symbols(header: Any, table: Any, content: Content) -> tuple[dict[str, int], list[str]]:
    """Imports, with the number of each one's library, and exports; as they are named in C.

    macholib's SymbolTable builds an object for each, ten times slower.
    """
    is_64_bit = header.MH_MAGIC in (mach_o.MH_MAGIC_64, mach_o.MH_CIGAM_64)
    layout = struct.Struct(f"{header.endian}IBxH{8 if is_64_bit else 4}x")
    symbols_at, names_at = header.offset + table.symoff, header.offset + table.stroff
    names = content[names_at : names_at + table.strsize].decode("latin-1")
    imports, exports = {}, []
    entries = layout.iter_unpack(content[symbols_at : symbols_at + table.nsyms * layout.size])
    for start, kind, flags in entries:
        if kind & mach_o.N_EXT and not kind & mach_o.N_STAB:
            name = names[start : names.index("\0", start)].removeprefix("_")
            if kind & mach_o.N_TYPE != mach_o.N_UNDF:
                exports.append(name)
            elif not flags & mach_o.N_WEAK_REF:
                imports[name] = flags >> 8
    return imports, exports


def _text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace")
