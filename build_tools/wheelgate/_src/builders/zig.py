"""The zig builder: a C and C++ compiler for portable Linux wheels, of either architecture."""

import os
import platform
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from wheelgate._src.base.cache import cache_folder, filling, locked
from wheelgate._src.base.progress import progress
from wheelgate._src.builders import local
from wheelgate._src.builders.backend import install
from wheelgate._src.builders.job import Built, Job
from wheelgate._src.builders.toolchain import Toolchain, prefix_map, wrap
from wheelgate._src.project.selection import running_target
from wheelgate._src.project.settings import tool_table
from wheelgate._src.project.targets import Target

VERSION = "0.17.1"
# A cross build takes the host's pyconfig.h, which holds for these two alike.
_ARCHITECTURES = ("x86_64", "aarch64")
_OLDEST_GLIBC = "2.17"
_NEWEST_GLIBC = (2, 28)
_LIST_READS = """printf '%s\\n' "$@" >> {0}
export CC_PRINT_HEADERS=1 CC_PRINT_HEADERS_FILE={0}"""

omissions = local.omissions


def can_build(target: Target) -> bool:
    return (
        sys.platform == "linux"
        and target.implementation == "cp"
        and target.platform.is_linux
        and {target.platform.architecture, platform.machine()} <= set(_ARCHITECTURES)
    )


def obstacle(source: Path, targets: Sequence[Target]) -> str | None:
    if (source / "Cargo.toml").exists() or tool_table(source, "maturin") is not None:
        return "it compiles no Rust"
    if "before-all" in omissions(source, targets):
        return "it sees no system library, and the project has a before-all"
    return None


def build(sdist: Path, targets: Sequence[Target], job: Job) -> list[Built]:
    toolchain = partial(_toolchain, constraints=job.constraints, lists_reads=job.reuse)
    return local.build_wheels("zig", toolchain, sdist, targets, job)


def find_zig(constraints: Path | None = None) -> Path:
    """Install zig on first use. It stays in one place, where its own cache stays valid."""
    home = cache_folder() / f"zig-{VERSION}"
    with locked(home):
        if not home.is_dir():
            progress(f"installing zig {VERSION} into {home}")
            with filling(home) as folder:
                where = ["--python", sys.executable, "--target", str(folder)]
                install([f"ziglang=={VERSION}"], where, folder.parent, constraints, None)
    return home / "ziglang" / "zig"


def _toolchain(
    target: Target,
    folder: Path,
    variables: Mapping[str, str],
    constraints: Path | None,
    lists_reads: bool,
) -> Toolchain:
    zig = find_zig(constraints)
    architecture = target.platform.architecture
    libc = "musl" if target.platform.family == "musllinux" else "gnu"
    triple = f"{architecture}-linux-{libc}"
    # Without -O2 -s, CMake's probes make zig compile a second libc++, for debugging.
    flags = ["-target", triple if libc == "musl" else f"{triple}.{_OLDEST_GLIBC}", "-O2", "-s"]
    flags += [prefix_map(folder), prefix_map(zig.parent), "-idirafter", _debian_headers(folder)]
    commands = {
        "CC": [str(zig), "cc", *flags],
        "CXX": [str(zig), "c++", *flags],
        "AR": [str(zig), "ar"],
        "RANLIB": [str(zig), "ranlib"],
    }
    reads = folder / "reads.txt"
    listing = shlex.quote(str(reads))
    preamble = _LIST_READS.format(listing) if lists_reads else ""
    selected = wrap(commands, folder / "bin", variables, preamble)
    selected["ZIG_LOCAL_CACHE_DIR"] = str(folder / "zig-cache")

    cmake = [
        f'set(CMAKE_{name} "${{CMAKE_CURRENT_LIST_DIR}}/bin/{selected[name]}" CACHE FILEPATH "")'
        for name in ("AR", "RANLIB")
    ]
    if target.platform != running_target().platform:
        abi = f"3{target.python[1]}{'t' * target.free_threaded}"
        selected["SETUPTOOLS_EXT_SUFFIX"] = f".cpython-{abi}-{triple}.so"
        selected["_PYTHON_HOST_PLATFORM"] = f"linux-{architecture}"
        cmake += ["set(CMAKE_SYSTEM_NAME Linux)", f"set(CMAKE_SYSTEM_PROCESSOR {architecture})"]
        # Lets CMake ask the host's Python for its paths. Foreign programs still cannot run.
        cmake += ["set(CMAKE_CROSSCOMPILING_EMULATOR env)"]
    (folder / "toolchain.cmake").write_text("\n".join([*cmake, ""]), encoding="utf-8")
    selected["CMAKE_TOOLCHAIN_FILE"] = str(folder / "toolchain.cmake")
    return Toolchain(
        selected,
        {"zig": VERSION},
        system_libraries=["libc.so"] if libc == "musl" else [],  # zig's name for it
        newest_glibc=_NEWEST_GLIBC,
        reads=reads if lists_reads else None,
        slow_start="zig compiles its own libraries once for each target",
    )


def zig_for_this_machine(folder: Path, constraints: Path | None = None) -> dict[str, str]:
    """The variables that make zig the compiler of an ordinary build, on a machine with none."""
    toolchain = _toolchain(running_target(), folder, os.environ, constraints, lists_reads=False)
    return dict(toolchain.variables)


def _debian_headers(folder: Path) -> str:
    """Debian's pyconfig.h includes <TRIPLE/python3.X/pyconfig.h>, where zig does not look."""
    headers = folder / "include"
    for found in Path("/usr/include", f"{platform.machine()}-linux-gnu").glob("python3*"):
        for architecture in _ARCHITECTURES:
            copy = headers / f"{architecture}-linux-gnu" / found.name
            shutil.copytree(found, copy, dirs_exist_ok=True)
    return str(headers)
