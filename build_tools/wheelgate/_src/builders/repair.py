"""Turn a wheel for this Linux machine into a manylinux or musllinux one, with auditwheel."""

import os
import sys
import zipfile
from pathlib import Path

from wheelgate._src.base.process import run
from wheelgate._src.base.progress import progress
from wheelgate._src.base.tools import tool_scripts
from wheelgate._src.base.wording import dotted
from wheelgate._src.builders.failure import BuildFailure
from wheelgate._src.builders.job import UMASK, source_date_epoch, wheel_tags
from wheelgate._src.builders.toolchain import Toolchain, path_with
from wheelgate._src.project.platforms import Platform, parse_platform
from wheelgate._src.project.targets import Target


def is_hollow(wheel: Path) -> bool:
    """Whether it is tagged for Linux, and holds nothing compiled."""
    with zipfile.ZipFile(wheel) as archive:
        starts = (archive.open(each).read(4) for each in archive.infolist())
        return any(each.is_linux for each in _platforms(wheel)) and b"\x7fELF" not in starts


def repair(wheel: Path, target: Target, toolchain: Toolchain, log: Path) -> Path:
    """The wheel with the libraries that it needs, under the oldest tag that is true."""
    if not any(each.is_linux for each in _platforms(wheel)):
        return wheel
    progress(f"repairing {wheel.name}")
    repaired = wheel.parent / "repaired"
    command = [sys.executable, "-P", "-m", "auditwheel", "repair", "--wheel-dir", str(repaired)]
    command += [f"--exclude={each}" for each in toolchain.system_libraries]
    variables = {
        "PATH": path_with(tool_scripts("patchelf"), os.environ),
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
    if toolchain.newest_glibc and not is_portable(result, toolchain):
        cause = f"{result.name} needs a glibc newer than {dotted(toolchain.newest_glibc)}"
        raise BuildFailure(f"{cause}, so it links something that another compiler built.", log)
    return result


def is_portable(wheel: Path, toolchain: Toolchain) -> bool:
    """Whether its tag is one that PyPI takes, and as old as the toolchain promises."""
    newest = toolchain.newest_glibc
    return any(
        each.family != "linux" and not (newest and each.is_linux and each.version > newest)
        for each in _platforms(wheel)
    )


def _platforms(wheel: Path) -> list[Platform]:
    return [parse_platform(tag.platform) for tag in wheel_tags(wheel)]
