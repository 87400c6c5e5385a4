"""The files that tell CMake and Meson of the compilers and the target."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelgate._src.base.tools import python_of
from wheelgate._src.base.wording import dotted
from wheelgate._src.builders.cross.python import TargetPython

_MESON_TOOLS = {"c": "cc", "cpp": "cxx", "ar": "ar", "ranlib": "ranlib", "windres": "rc"}
_FOUND_ON_PATH = ("cmake", "numpy-config", "pkg-config", "pybind11-config")


def cmake_toolchain(folder: Path, python: TargetPython | None, libraries: Path | None) -> Path:
    """`python` is None unless it is a cross build."""
    tools = {f"CMAKE_{name}": folder / f"bin/wheelgate-{name.lower()}" for name in ("AR", "RANLIB")}
    lines = [f'set({name} {_cmake_text(tools[name])} CACHE FILEPATH "")' for name in tools]
    lines += ["set(CMAKE_CXX_SCAN_FOR_MODULES OFF)"]  # zig has no scanner
    if libraries:
        lines += [f"list(PREPEND CMAKE_PREFIX_PATH {_cmake_text(libraries)})"]
    if python:
        roots = filter(None, [folder, libraries, python.prefix])
        lines += [f"list(APPEND CMAKE_FIND_ROOT_PATH {_cmake_text(each)})" for each in roots]
        values = _cmake_values(python)
        lines += [f"set({name} {_cmake_text(values[name])})" for name in values]
    return _write(folder / "toolchain.cmake", lines)


def meson_cross_file(folder: Path, python: TargetPython) -> Path:
    destination = python.destination
    binaries = {name: f"wheelgate-{script}" for name, script in _MESON_TOOLS.items()}
    binaries |= {name: name for name in _FOUND_ON_PATH}
    sections: dict[str, Mapping[str, object]] = {
        "binaries": {**binaries, "python": python_of(folder / "env")},
        "properties": {"needs_exe_wrapper": True},
        "host_machine": {
            "system": destination.system.lower(),
            "cpu_family": destination.cpu,
            "cpu": destination.cpu,
            "endian": "little",
            **({"subsystem": "macos"} if destination.system == "Darwin" else {}),
        },
    }
    if python.import_libraries:  # elsewhere Meson learns enough from the disguised Python
        sections["built-in options"] = {"python.build_config": _pep_739(folder, python)}
    lines = []
    for section, values in sections.items():
        lines += [f"[{section}]", *(f"{name} = {_meson_text(values[name])}" for name in values)]
    return _write(folder / "cross.ini", lines)


def _cmake_values(python: TargetPython) -> dict[str, object]:
    destination = python.destination
    values: dict[str, object] = {
        "CMAKE_SYSTEM_NAME": destination.system,
        "CMAKE_SYSTEM_PROCESSOR": destination.machine,
        # Lets CMake ask this machine's Python for its paths. Foreign programs still cannot run.
        "CMAKE_CROSSCOMPILING_EMULATOR": "env",
        "CMAKE_FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
        # The compiler has stripped the files, and this machine's tools cannot read them.
        "CMAKE_STRIP": "true",
    }
    if python.prefix:
        kinds = ("INCLUDE", "LIBRARY", "PACKAGE")
        values |= {f"CMAKE_FIND_ROOT_PATH_MODE_{each}": "ONLY" for each in kinds}
    if destination.system == "Darwin":
        values["CMAKE_OSX_ARCHITECTURES"] = destination.machine
        values["CMAKE_INSTALL_NAME_TOOL"] = "true"
        values["CMAKE_BUILD_WITH_INSTALL_RPATH"] = "ON"  # as nothing could change it later
    if libraries := python.import_libraries:
        values["CMAKE_RC_COMPILER"] = "wheelgate-rc"
        for name in ("Python", "Python3", "PYTHON"):
            values |= {f"{name}_SABI_LIBRARY": libraries[0], f"{name}_LIBRARY": libraries[-1]}
    return values


def _pep_739(folder: Path, python: TargetPython) -> Path:
    destination = python.destination
    stable, own = str(python.import_libraries[0]), str(python.import_libraries[-1])
    details = {
        "schema_version": "1.0",
        "base_prefix": str(python.prefix),
        "platform": destination.python_platform,
        "language": {"version": dotted(destination.target.python)},
        "implementation": {"name": "cpython"},
        "abi": {
            "flags": ["t"] * destination.target.free_threaded,
            "extension_suffix": destination.suffixes[0],
            "stable_abi_suffix": destination.suffixes[1],
        },
        "libpython": {
            "link_extensions": True,
            "dynamic": own,
            "dynamic_stableabi": stable,
            "dynamic-stableabi": stable,  # as Meson spells it
        },
        "c_api": {"headers": str(python.headers)},
    }
    return _write(folder / "build-details.json", [json.dumps(details)])


def _cmake_text(value: object) -> str:
    return f"[==[{value}]==]"


def _meson_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"'''{value}'''"


def _write(file: Path, lines: Sequence[str]) -> Path:
    file.write_text("\n".join([*lines, ""]), encoding="utf-8")
    return file
