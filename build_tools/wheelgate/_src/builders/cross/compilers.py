"""zig as the compilers for one target, with all that it has to be given."""

import json
import os
import platform
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from wheelgate._src.base.cache import cache_folder, filling, locked
from wheelgate._src.base.process import run
from wheelgate._src.builders.cross.destination import Destination
from wheelgate._src.builders.cross.driver import Driving
from wheelgate._src.builders.cross.libraries import Libraries
from wheelgate._src.builders.cross.python import TargetPython
from wheelgate._src.builders.toolchain import prefix_map, wrap
from wheelgate._src.project.selection import running_target

# Without `site`, which would take longer than all that the driver does.
_START_DRIVER = (
    "import sys; sys.path.append(sys.argv.pop(1)); "
    "from wheelgate._src.builders.cross.driver import main; main()"
)
_LIST_READS = """printf '%s\\n' "$@" >> {0}
export CC_PRINT_HEADERS=1 CC_PRINT_HEADERS_FILE={0}"""
_INCLUDE = re.compile(rb"""(?:#\s*include|extern from)\s*[<"']+([\w.]*[A-Z][\w.]*)[>"']""")
_SOURCES = {".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".pxd", ".pyx"}


def write_compilers(
    zig: Path,
    destination: Destination,
    folder: Path,
    variables: Mapping[str, str],
    *,
    python: TargetPython | None = None,
    libraries: Libraries | None = None,
    objects: Path | None = None,
    reads: Path | None = None,
) -> dict[str, str]:
    """The variables that select them. They list what they read in `reads`."""
    flags = [*_target_flags(destination), prefix_map(folder), prefix_map(cache_folder())]
    flags += ["-idirafter", str(folder / "include")]
    if destination.system == "Windows":
        flags += ["-DMS_WIN64=", *["-DPy_GIL_DISABLED=1"] * destination.target.free_threaded]
        _forward_headers(zig, folder)
    elif destination.system == "Darwin":
        flags += ["-fno-cxx-modules"]  # as in Apple's Clang, or C++20's <math.h> spoils <cfloat>
    else:
        _copy_debian_headers(folder)
    if libraries:
        flags += ["-isystem", str(libraries.root / "include")]
    is_mac = destination.system == "Darwin"
    driving = Driving(
        zig=str(zig),
        system=destination.system,
        scratch=str(folder),
        objects=str(objects) if objects else None,
        flags=flags,
        library_folders=[str(libraries.root / "lib")] if libraries else [],
        archives=[str(each) for each in libraries.archives] if libraries else [],
        cxx_objects=[str(_hidden_operators(zig, destination))] if is_mac else [],
        import_libraries=[str(each) for each in python.import_libraries] if python else [],
    )
    driver = _driver(driving, folder / "driving.json")
    commands = {"CC": [*driver, "cc"], "CXX": [*driver, "c++"]}
    commands |= {name: [str(zig), name.lower()] for name in ("AR", "RANLIB", "RC")}
    commands["CC_FOR_BUILD"] = [*_driver(_for_this_machine(zig, folder), folder / "own.json"), "cc"]
    preamble = _LIST_READS.format(shlex.quote(str(reads))) if reads else ""
    selected = wrap(commands, folder / "bin", variables, preamble)
    if is_mac:
        for name in ("LDSHARED", "LDCXXSHARED"):
            selected[name] += " -Wl,-undefined,dynamic_lookup"
    return {**selected, "ZIG_LOCAL_CACHE_DIR": str(folder / "zig-cache")}


def _driver(driving: Driving, file: Path) -> list[str]:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(driving), encoding="utf-8")
    root = Path(__file__).parents[__name__.count(".")]
    return [sys.executable, "-IS", "-c", _START_DRIVER, str(root), str(file)]


def _for_this_machine(zig: Path, folder: Path) -> Driving:
    """For the programs that a build makes in order to run them."""
    return Driving(
        zig=str(zig),
        system="Linux",
        scratch=str(folder),
        objects=None,
        flags=_target_flags(Destination.of(running_target(), {})),
        library_folders=[],
        archives=[],
        cxx_objects=[],
        import_libraries=[],
    )


def _target_flags(destination: Destination) -> list[str]:
    # Without -O2 -s, CMake's probes make zig compile a second libc++, for debugging.
    return ["-target", destination.zig_triple, "-O2", "-s", "-fno-sanitize=undefined"]


def _hidden_operators(zig: Path, destination: Destination) -> Path:
    """libc++'s `operator new` and `delete`, which macOS would share with the whole process.

    zig's linker has no way to hide a symbol, so they are compiled again as hidden. An object wins
    over libc++'s own, where an archive would not.
    """
    home = zig.parent.parent / f"new-and-delete-{destination.zig_triple}"
    sources = zig.parent / "lib"
    with locked(home):
        if not home.is_dir():
            with filling(home) as folder:
                command = [str(zig), "c++", *_target_flags(destination), "-std=c++23", "-w", "-c"]
                command += ["-fvisibility-global-new-delete=force-hidden", prefix_map(zig.parent)]
                command += ["-fvisibility=hidden", "-D_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS"]
                command += ["-D_LIBCPP_BUILDING_LIBRARY", f"-I{sources / 'libcxx/src'}"]
                command += [f"{sources}/libcxxabi/src/stdlib_new_delete.cpp", "-o", "operators.o"]
                run(command, cwd=folder, env={"ZIG_LOCAL_CACHE_DIR": str(folder / "cache")})
    return home / "operators.o"


def _forward_headers(zig: Path, folder: Path) -> None:
    """On Windows <Windows.h> finds windows.h."""
    system = zig.parent / "lib/libc/include/any-windows-any"
    files = [each for each in folder.rglob("*") if each.suffix in _SOURCES and each.is_file()]
    (folder / "include").mkdir()
    for name in {os.fsdecode(it) for each in files for it in _INCLUDE.findall(each.read_bytes())}:
        if (system / name.lower()).is_file():
            (folder / "include" / name).write_text(f"#include <{name.lower()}>\n", encoding="ascii")


def _copy_debian_headers(folder: Path) -> None:
    """Debian's pyconfig.h includes <TRIPLE/python3.X/pyconfig.h>, where zig does not look."""
    for found in Path("/usr/include", f"{platform.machine()}-linux-gnu").glob("python3*"):
        for cpu in ("x86_64", "aarch64"):
            copy = folder / "include" / f"{cpu}-linux-gnu" / found.name
            shutil.copytree(found, copy, dirs_exist_ok=True)
