"""One universal2 wheel from two. Each half is built apart, so that it gets its CPU's own code."""

import re
import struct
from pathlib import Path

from wheelgate._src.base.wording import listing
from wheelgate._src.builders.failure import BuildFailure
from wheelgate._src.builders.repack import Members, read_members, write_wheel

_THIN_MAGIC = b"\xcf\xfa\xed\xfe"
_FAT_MAGIC = 0xCAFEBABE
_PAGE_BITS = 14


def fuse(intel: Path, arm: Path, folder: Path) -> Path:
    """Its tag has the Intel half's macOS, as no Arm Mac has one before 11."""
    members, others = read_members(intel), read_members(arm)
    [description] = [each for each in members if re.fullmatch(r"[^/]+\.dist-info/WHEEL", each)]
    mode, text = members[description]
    members[description] = others[description] = mode, text.replace(b"_x86_64", b"_universal2")
    fused: Members = {**others, **members}
    differing = []
    for name in members.keys() & others.keys():
        mode, halves = members[name][0], [members[name][1], others[name][1]]
        if all(each.startswith(_THIN_MAGIC) for each in halves) and len(set(halves)) > 1:
            fused[name] = mode, _fat(halves)
        elif len(set(halves)) > 1:
            differing.append(name)
    if differing:
        raise BuildFailure(
            f"The builds for x86_64 and arm64 differ in {listing(differing)}, which one wheel "
            "cannot hold twice. Name the two targets in place of universal2."
        )
    return write_wheel(folder / intel.name.replace("_x86_64.", "_universal2."), fused)


def _fat(images: list[bytes]) -> bytes:
    page = 1 << _PAGE_BITS
    header, body = struct.pack(">II", _FAT_MAGIC, len(images)), b""
    for image in images:
        body += bytes(-len(body) % page)
        cpu = struct.unpack_from("<II", image, len(_THIN_MAGIC))
        header += struct.pack(">5I", *cpu, page + len(body), len(image), _PAGE_BITS)
        body += image
    return header.ljust(page, b"\0") + body
