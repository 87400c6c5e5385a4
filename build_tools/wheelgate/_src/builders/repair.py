"""Turn a wheel for this Linux machine into a manylinux or musllinux one, with auditwheel."""

import os
import sys
import zipfile
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename

from wheelgate._src.base.process import run
from wheelgate._src.base.progress import progress
from wheelgate._src.builders.job import UMASK, BuildFailure, source_date_epoch
from wheelgate._src.builders.toolchain import with_own_scripts
from wheelgate._src.project.platforms import parse_platform
from wheelgate._src.project.targets import Target


def wheel_tags(wheel: Path) -> frozenset[Tag]:
    return parse_wheel_filename(wheel.name)[3]


def is_for_linux(wheel: Path) -> bool:
    return any(parse_platform(tag.platform).is_linux for tag in wheel_tags(wheel))


def repair(wheel: Path, target: Target, builder: str, log: Path) -> Path:
    """The wheel with the libraries that it needs, under the oldest tag that is true."""
    with zipfile.ZipFile(wheel) as archive:
        if not any(archive.open(each).read(4) == b"\x7fELF" for each in archive.infolist()):
            raise BuildFailure(
                f"{wheel.name} is tagged for a platform but holds nothing compiled: "
                f"it has lost its extension module.\nFull log: {log}"
            )
    progress(f"repairing {wheel.name}")
    repaired = wheel.parent / "repaired"
    command = [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", str(repaired)]
    if builder == "zig" and target.platform.family == "musllinux":
        command += ["--exclude", "libc.so"]  # zig's name for musl, which the host does not have
    variables = {
        "PATH": with_own_scripts(os.environ.get("PATH", os.defpath)),
        "SOURCE_DATE_EPOCH": str(source_date_epoch()),
    }
    # auditwheel cannot tell the libc of an abi3 module that calls only Python, except from a tag.
    hint = str(target).partition("-")[2]
    hinted = wheel.rename(wheel.with_stem(f"{wheel.stem}.{hint}"))
    child = run([*command, hinted], env=variables, log=log, check=False, umask=UMASK)
    if not child.ok:
        raise BuildFailure.of("auditwheel", child, log)
    [result] = repaired.glob("*.whl")
    result = result.rename(result.with_name(result.name.replace(f".{hint}.", ".")))
    if builder == "zig" and not _is_portable(result):
        raise BuildFailure(
            f"{result.name} needs a glibc newer than 2.28, so it links something that zig did "
            f"not build. Build it with cibuildwheel.\nFull log: {log}"
        )
    return result


def _is_portable(wheel: Path) -> bool:
    platforms = [parse_platform(tag.platform) for tag in wheel_tags(wheel)]
    return any(each.family != "linux" and each.version <= (2, 28) for each in platforms)
