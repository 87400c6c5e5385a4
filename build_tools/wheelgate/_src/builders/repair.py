"""Bundle the libraries that a wheel needs, with auditwheel, delvewheel or delocate."""

import os
import sys
import zipfile
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from packaging.version import Version

from wheelgate._src.base.process import run
from wheelgate._src.base.progress import progress
from wheelgate._src.base.tools import tool_python, tool_scripts, tool_version
from wheelgate._src.base.wording import dotted
from wheelgate._src.builders.failure import BuildFailure
from wheelgate._src.builders.job import UMASK, is_pure, source_date_epoch, wheel_tags
from wheelgate._src.builders.toolchain import Toolchain, path_with
from wheelgate._src.project.platforms import Platform, parse_platform
from wheelgate._src.project.targets import Target

_STARTS = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_VISUAL_CPP = "Microsoft Visual Studio/*/*/VC/Redist/MSVC/[0-9]*/{}/Microsoft.VC*.CRT"


def is_hollow(wheel: Path) -> bool:
    """Whether it holds nothing compiled."""
    with zipfile.ZipFile(wheel) as archive:
        return not any(
            archive.open(each).read(4).startswith(_STARTS) for each in archive.infolist()
        )


def repair_tools(target: Target, toolchain: Toolchain) -> dict[str, str]:
    """The one that `repair` runs, if any, with its version."""
    if name := _tool_for(target, toolchain):
        return {name: version(name) if name == "auditwheel" else tool_version(name)}
    return {}


def repair(wheel: Path, target: Target, toolchain: Toolchain, log: Path) -> Path:
    """The wheel with the libraries that it needs, under the oldest tag that is true."""
    if is_pure(wheel) or not (name := _tool_for(target, toolchain)):
        return wheel
    progress(f"repairing {wheel.name}")
    if name == "auditwheel":
        return _repair_for_linux(wheel, target, toolchain, log)
    if name == "delvewheel":
        found = [toolchain.library_folder or visual_cpp_runtime(target)]
        # In a cross build nothing on PATH is for Windows.
        variables = {} if sys.platform == "win32" else {"PATH": os.devnull}
        options = [f"--add-path={each}" for each in found if each]
        command = [*tool_python(name), "-m", name, "repair", *options]
    else:
        variables = {}
        cpus = ",".join(sorted(target.platform.architectures))
        command = [
            *tool_python(name),
            "-m",
            "delocate.cmd.delocate_wheel",
            f"--require-archs={cpus}",
        ]
    return _run(name, command, wheel, variables, log)


def visual_cpp_runtime(target: Target) -> Path | None:
    """The newest that Visual Studio ships. The first on PATH may be an old one, as a JDK's is."""
    cpu = target.platform.architecture.replace("amd64", "x64")
    homes = filter(None, map(os.environ.get, ("PROGRAMFILES", "PROGRAMFILES(X86)")))
    found = [each for home in homes for each in Path(home).glob(_VISUAL_CPP.format(cpu))]
    return max(found, key=lambda each: Version(each.parents[1].name), default=None)


def _tool_for(target: Target, toolchain: Toolchain) -> str | None:
    """What zig builds for macOS, or for Windows without `libraries`, has everything linked in."""
    if target.platform.is_linux:
        return "auditwheel"
    if target.platform.family == "win":
        return "delvewheel" if sys.platform == "win32" or toolchain.library_folder else None
    return "delocate" if sys.platform == "darwin" else None


def _repair_for_linux(wheel: Path, target: Target, toolchain: Toolchain, log: Path) -> Path:
    command = [sys.executable, "-P", "-m", "auditwheel", "repair"]
    command += [f"--exclude={each}" for each in toolchain.system_libraries]
    variables = {"PATH": path_with(tool_scripts("patchelf"), os.environ)}
    if toolchain.library_folder:
        variables["AUDITWHEEL_LD_LIBRARY_PATH"] = str(toolchain.library_folder)
    # auditwheel cannot tell the libc of an abi3 module that calls only Python, except from a tag.
    hint = str(target).partition("-")[2]
    hinted = wheel.rename(wheel.with_stem(f"{wheel.stem}.{hint}"))
    result = _run("auditwheel", command, hinted, variables, log)
    result = result.rename(result.with_name(result.name.replace(f".{hint}.", ".")))
    if toolchain.newest_glibc and not is_portable(result, toolchain):
        cause = f"{result.name} needs a glibc newer than {dotted(toolchain.newest_glibc)}"
        raise BuildFailure(f"{cause}, so it links something that another compiler built.", log)
    return result


def _run(
    name: str, command: Sequence[str], wheel: Path, variables: Mapping[str, str], log: Path
) -> Path:
    repaired = wheel.parent / "repaired"
    env = {**variables, "SOURCE_DATE_EPOCH": str(source_date_epoch())}
    arguments = [*command, "--wheel-dir", repaired.name, wheel.name]  # delvewheel records them
    child = run(arguments, cwd=wheel.parent, env=env, log=log, check=False, umask=UMASK)
    if not child.ok:
        raise BuildFailure.of(name, child, log)
    return next(repaired.glob("*.whl"))


def is_portable(wheel: Path, toolchain: Toolchain) -> bool:
    """Whether its tag is one that PyPI takes, and as old as the toolchain promises."""
    newest = toolchain.newest_glibc
    return any(
        each.family != "linux" and not (newest and each.is_linux and each.version > newest)
        for each in _platforms(wheel)
    )


def _platforms(wheel: Path) -> list[Platform]:
    return [parse_platform(tag.platform) for tag in wheel_tags(wheel)]
