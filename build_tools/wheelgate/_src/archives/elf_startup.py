"""What an ELF file demands of the CPU, and does to it, as soon as it is loaded."""

import re
import struct
from collections.abc import Iterator
from typing import Any

from wheelgate._src.archives.content import Content

_ISA_NEEDED = re.compile(re.escape(struct.pack("<II", 0xC0008002, 4)) + rb"([\x01-\x0f])\0\0\0")
# The body of set_fast_math in GCC's crtfastmath.o, which -ffast-math and -Ofast link in.
_SET_FAST_MATH = {
    "x86_64": bytes.fromhex("0fae5c24fc 814c24fc40800000 0fae5424fc c3"),
    "aarch64": bytes.fromhex("00441bd5 c0035fd6"),  # after the instruction that loads the flag
}
_LONGEST_PROLOGUE = 8
_RELATIVE_RELOCATION = {"x86_64": 8, "aarch64": 1027}


def cpu_level(content: Content, segments: list[Any]) -> int:
    """From the note GNU_PROPERTY_X86_ISA_1_NEEDED, which has a bit for each level."""
    notes = (each for each in segments if each.p_type in ("PT_NOTE", "PT_GNU_PROPERTY"))
    found = (_ISA_NEEDED.search(content, at.p_offset, at.p_offset + at.p_filesz) for at in notes)
    return max((match[1][0].bit_length() for match in found if match), default=1)


def flushes_to_zero(content: Content, architecture: str, sections: list[Any]) -> bool:
    """Whether set_fast_math is among the constructors. Stripping leaves only its code."""
    if not (body := _SET_FAST_MATH.get(architecture)) or (offset := content.find(body)) < 0:
        return False
    if architecture == "aarch64" and content[offset - 4 : offset - 1] != b"\x00\x20\xa0":
        return False  # it sets something else than FPCR.FZ
    addresses = [
        each.sh_addr + offset - each.sh_offset
        for each in sections
        if each.sh_addr and 0 <= offset - each.sh_offset < each.sh_size
    ]
    constructors = _constructors(content, architecture, sections)
    return any(0 <= at - start <= _LONGEST_PROLOGUE for start in constructors for at in addresses)


def _constructors(content: Content, architecture: str, sections: list[Any]) -> Iterator[int]:
    """An address stands in its slot, or in the relocation that fills the slot."""

    def data(section: Any) -> bytes:
        return content[section.sh_offset : section.sh_offset + section.sh_size]

    for array in (each for each in sections if each.sh_type == "SHT_INIT_ARRAY"):
        yield from (address for [address] in struct.iter_unpack("<Q", data(array)))
        slots = range(array.sh_addr, array.sh_addr + array.sh_size)
        for table in (each for each in sections if each.sh_type == "SHT_RELA"):
            for slot, kind, address in struct.iter_unpack("<QQq", data(table)):
                if kind == _RELATIVE_RELOCATION[architecture] and slot in slots:
                    yield address
