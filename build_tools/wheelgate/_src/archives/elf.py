"""ELF files, through pyelftools."""

import struct
import sys
from collections.abc import Iterator
from itertools import chain, repeat
from typing import IO, Any

from elftools.elf.constants import P_FLAGS
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from elftools.elf.sections import SymbolTableSection

from wheelgate._src.archives import elf_startup
from wheelgate._src.archives.binary import ANY_SYMBOL, Image, ParsedImage, is_python_symbol
from wheelgate._src.archives.content import Content

_ARCHITECTURES = {
    ("EM_X86_64", 64): "x86_64",
    ("EM_386", 32): "i686",
    ("EM_AARCH64", 64): "aarch64",
    ("EM_ARM", 32): "armv7l",
    ("EM_PPC64", 64): "ppc64",
    ("EM_S390", 64): "s390x",
    ("EM_RISCV", 64): "riscv64",
    ("EM_LOONGARCH", 64): "loongarch64",
}
_ACCELERATORS = ("EM_CUDA", "EM_AMDGPU", "EM_BPF")
_GLOBAL_BINDING = 1
_UNVERSIONED = 1
_SECTIONS_READ = ("SHT_DYNAMIC", "SHT_DYNSYM", "SHT_GNU_verneed")


def read_images(stream: IO[bytes], content: Content) -> Iterator[ParsedImage]:
    elf = ELFFile(stream)
    if elf["e_type"] not in ("ET_DYN", "ET_EXEC") or elf["e_machine"] in _ACCELERATORS:
        return
    # Not iter_segments, which reads all the sections again for the dynamic one.
    offsets = (elf["e_phoff"] + index * elf["e_phentsize"] for index in range(elf["e_phnum"]))
    segments: list[Any] = [elf.structs.Elf_Phdr.parse(content[at : at + 64]) for at in offsets]
    if any(each.p_offset + each.p_filesz > len(content) for each in segments if each.p_filesz):
        raise ValueError("it ends before its last segment")
    loads = [each for each in segments if each.p_type == "PT_LOAD"]
    if any((each.p_offset - each.p_vaddr) % (each.p_align or 1) for each in loads):
        raise ValueError("a PT_LOAD segment is misaligned, as after patchelf and then strip")

    needed: list[str] = []
    paths: dict[str, str] = {}
    versions: list[tuple[str, str]] = []
    imports: dict[str, bool] = {}
    exports = [ANY_SYMBOL]
    # Not iter_sections, which parses each hash table, entry by entry.
    offsets = (elf["e_shoff"] + index * elf["e_shentsize"] for index in range(elf.num_sections()))
    headers: list[Any] = [elf.structs.Elf_Shdr.parse(content[at : at + 64]) for at in offsets]
    sections = [
        elf.get_section(i) for i, each in enumerate(headers) if each.sh_type in _SECTIONS_READ
    ]
    dynamic = next((each for each in sections if isinstance(each, DynamicSection)), None)
    tag: Any
    for table in [dynamic] if dynamic else elf.iter_segments("PT_DYNAMIC"):
        for tag in table.iter_tags():  # type: ignore[union-attr]
            if tag.entry.d_tag == "DT_NEEDED":
                needed.append(tag.needed)
            elif tag.entry.d_tag == "DT_RPATH":
                paths["rpath"] = tag.rpath
            elif tag.entry.d_tag == "DT_RUNPATH":
                paths["runpath"] = tag.runpath
    for section in sections:
        if isinstance(section, GNUVerNeedSection):
            for library, required in section.iter_versions():
                versions += [(str(library.name), each.name) for each in required]
        elif isinstance(section, SymbolTableSection) and section["sh_type"] == "SHT_DYNSYM":
            imports, exports = _dynamic_symbols(
                elf, section, _section_data(content, headers, "SHT_GNU_versym")
            )

    architecture = _architecture(elf)
    search_path = paths.get("runpath", paths.get("rpath"))
    kinds = {each.p_type: each for each in segments}
    stack = kinds.get("PT_GNU_STACK")
    image = Image(
        architecture=architecture,
        is_library=elf["e_type"] == "ET_DYN" and "PT_INTERP" not in kinds,
        needed=tuple(needed),
        search_paths=tuple(search_path.split(":")) if search_path else (),
        inherits_paths="runpath" not in paths,
        imports=frozenset(imports),
        python_exports=frozenset(filter(is_python_symbol, exports)),
        unbound=frozenset(name for name, is_versioned in imports.items() if not is_versioned),
        debug_size=_debug_size(content, headers, elf.get_shstrndx()) if headers else 0,
        symbol_versions=tuple(versions),
        # On x86, a file that does not say otherwise gets an executable stack.
        executable_stack=(
            bool(stack.p_flags & P_FLAGS.PF_X) if stack else architecture in ("x86_64", "i686")
        ),
        cpu_level=elf_startup.cpu_level(content, segments) if architecture == "x86_64" else 1,
        page_size=min((each.p_align for each in loads), default=0),
        flushes_to_zero=elf_startup.flushes_to_zero(content, architecture, headers),
    )
    yield image, exports


def _section_data(content: Content, headers: list[Any], kind: str) -> bytes:
    found = (each for each in headers if each.sh_type == kind)
    return next((content[each.sh_offset : each.sh_offset + each.sh_size] for each in found), b"")


def _debug_size(content: Content, headers: list[Any], names_index: int) -> int:
    def is_debug(header: Any) -> bool:
        start = headers[names_index].sh_offset + header.sh_name
        return content[start : start + 8].startswith((b".debug_", b".zdebug_"))

    return sum(each.sh_size for each in headers if is_debug(each))


def _architecture(elf: ELFFile) -> str:
    machine = elf["e_machine"]
    name = _ARCHITECTURES.get((machine, elf.elfclass), f"{machine} ({elf.elfclass}-bit)")
    return "ppc64le" if name == "ppc64" and elf.little_endian else name


def _dynamic_symbols(
    elf: ELFFile, table: SymbolTableSection, version_table: bytes
) -> tuple[dict[str, bool], list[str]]:
    """Imports, with whether each has a version, and exports.

    iter_symbols would take longer than all else in check.
    """
    order = "<" if elf.little_endian else ">"
    layout = "IBxH16x" if elf.elfclass == 64 else "I8xBxH"
    names = table.stringtable.data().decode("latin-1")
    versions = chain(
        (index for [index] in struct.iter_unpack(f"{order}H", version_table)), repeat(0)
    )
    imports: dict[str, bool] = {}
    exports: list[str] = []
    entries = struct.iter_unpack(order + layout, table.data())
    for (start, info, section_index), version in zip(entries, versions, strict=False):
        name = names[start : names.index("\0", start)]
        if section_index:
            exports.append(name)
        elif info >> 4 == _GLOBAL_BINDING:
            imports[sys.intern(name)] = version > _UNVERSIONED
    return imports, exports
