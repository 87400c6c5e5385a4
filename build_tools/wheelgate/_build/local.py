"""The builders that need no container: zig, the host's compiler, and none for a pure project."""

import os
import re
import sys
import zipfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename

from wheelgate._build.backend import Backend
from wheelgate._build.cache import reuse_or_build
from wheelgate._build.cibw_settings import CibwSettings
from wheelgate._build.job import UMASK, BuildFailure, Built, Job, heartbeat, source_date_epoch
from wheelgate._build.sdist import unpack
from wheelgate._build.selection import running_target
from wheelgate._build.toolchain import Toolchain, host_toolchain, program_version, with_own_scripts
from wheelgate._build.zig import zig_toolchain
from wheelgate._errors import ToolError
from wheelgate._files import file_digest
from wheelgate._platforms import parse_platform
from wheelgate._process import run
from wheelgate._progress import progress
from wheelgate._smoke.interpreters import find_interpreters
from wheelgate._targets import Target

# Variables that compilers and the usual backends read. A change in one is a change of settings.
_BUILD_VARIABLE = re.compile(
    r"(?:CC|CXX|CPP|FC|AR|CPATH|\w*FLAGS|(?:C|CPLUS)_INCLUDE_PATH|(?:LD_)?LIBRARY_PATH|"
    r"MACOSX_DEPLOYMENT_TARGET|(?:AUDITWHEEL|CARGO|CMAKE|MESON|PKG_CONFIG|SETUPTOOLS|SKBUILD)_\w+)"
)
_DRIVERS = {"CMakeLists.txt": ["cmake"], "Cargo.toml": ["cargo", "rustc"]}


def build_wheel(sdist: Path, target: Target, builder: str, job: Job) -> Built:
    python = Path(sys.executable) if builder == "pure" else _python_for(target)
    folder = job.new_folder()
    log = job.new_log("pure" if builder == "pure" else target.identifier)
    source = unpack(sdist, folder)
    settings = CibwSettings(source, target)
    variables = settings.variables()
    if builder == "zig":
        toolchain = zig_toolchain(target, folder, variables, job.constraints)
    else:
        toolchain = host_toolchain(folder, variables) if builder == "host" else Toolchain({}, {})
    backend = Backend(
        source,
        "wheel",
        python=python,
        folder=folder,
        log=log,
        constraints=job.constraints,
        variables={**variables, **toolchain.variables},
        config_settings=settings.config_settings,
    )
    tools = {"python": program_version([str(python)]), **backend.versions, **toolchain.versions}

    def build() -> list[Path]:
        progress("building the wheel" if builder == "pure" else f"building {target} ({builder})")
        with heartbeat(lambda: _compiled_so_far(folder, builder)):
            wheel = backend.build()
        if builder == "pure" and any(tag.platform != "any" for tag in wheel_tags(wheel)):
            raise BuildFailure(
                f"{wheel.name} is for one platform, so the project is not pure Python. "
                "Pass --builder cibuildwheel, zig or host."
            )
        return [_repair(wheel, target, builder, log) if _is_for_linux(wheel) else wheel]

    if not toolchain.versions:  # a pure wheel takes a moment; an unknown compiler allows no reuse
        return Built(build()[0], builder, tools)
    tools = _programs(variables, source) | tools | {"auditwheel": version("auditwheel")}
    inputs = [
        [file_digest(sdist), target.identifier, builder, tools, source_date_epoch()],
        [settings.assignments, repr(settings.config_settings).replace(str(source), "")],
        _build_variables(variables, project=sdist.name.partition("-")[0]),
    ]
    [wheel], reused = reuse_or_build(job, inputs, build)
    return Built(wheel, builder, tools, reused)


def wheel_tags(wheel: Path) -> frozenset[Tag]:
    return parse_wheel_filename(wheel.name)[3]


def _python_for(target: Target) -> Path:
    """This machine's CPython of the target's version, whose headers serve a cross build too."""
    abi = target.identifier.partition("-")[0]
    if running_target().identifier.startswith(f"{abi}-"):
        return Path(sys.executable)
    for found in find_interpreters():
        if found.abi == abi:
            return found.executable
    release = f"3.{target.python[1]}{'t' * target.free_threaded}"
    raise ToolError(f"Building {target} needs CPython {release}. Install it, and put it on PATH.")


def _is_for_linux(wheel: Path) -> bool:
    return any(parse_platform(tag.platform).is_linux for tag in wheel_tags(wheel))


def _repair(wheel: Path, target: Target, builder: str, log: Path) -> Path:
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


def _programs(variables: Mapping[str, str], source: Path) -> dict[str, str]:
    """The versions of those programs on PATH that drive this project's build."""
    path = variables.get("PATH")
    names = [
        name for marker, names in _DRIVERS.items() if any(source.rglob(marker)) for name in names
    ]
    return {name: found for name in names if (found := program_version([name], path))}


def _build_variables(variables: Mapping[str, str], project: str) -> dict[str, str]:
    """A project's own switches start with its name, as PYYAML_FORCE_LIBYAML does."""
    return {
        name: value
        for name, value in variables.items()
        if _BUILD_VARIABLE.fullmatch(name) or name.startswith(f"{project.upper()}_")
    }


def _compiled_so_far(folder: Path, builder: str) -> str:
    # os.walk, as it passes over the folders that a build removes meanwhile.
    count = sum(name.endswith(".o") for _, _, names in os.walk(folder / "tmp") for name in names)
    if builder == "zig" and count <= 1:
        return "still building; zig compiles its own libraries once for each target"
    return f"still building; {count} files compiled" if count else "still building"
