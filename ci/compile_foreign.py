"""Compile tapeflow's C++ for macOS and Windows with zig, warnings as errors. Nothing is linked.

The headers are those of conda-forge's CPython for each platform, so this needs micromamba.
"""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

from _bootstrap import PYTHON_TAG, ROOT, enter

_PYTHON = f"3.{sys.version_info.minor}"


class Platform(NamedTuple):
    conda: str
    zig: str
    system: str
    processor: str


_PLATFORMS = [
    Platform("osx-arm64", "aarch64-macos.11.0", "Darwin", "arm64"),
    Platform("osx-64", "x86_64-macos.11.0", "Darwin", "x86_64"),
    # MinGW's headers, as Microsoft's are not free to fetch: faults that only they show stay unseen.
    Platform("win-64", "x86_64-windows-gnu", "Windows", "AMD64"),
]


def main() -> int:
    if not shutil.which("micromamba"):
        print("compile_foreign.py: error: install micromamba, and put it on PATH.", file=sys.stderr)
        return 2
    failed = [each.conda for each in _PLATFORMS if not _compiles(each)]
    print(f"Failed for {', '.join(failed)}" if failed else "The C++ compiles for every platform.")
    return bool(failed)


def _compiles(platform: Platform) -> bool:
    from wheelgate._src.builders.toolchain import wrap
    from wheelgate._src.builders.zig import find_zig

    print(f"== {platform.conda}", flush=True)
    folder = ROOT / ".cache" / f"foreign-{PYTHON_TAG}" / platform.conda
    zig = [str(find_zig(ROOT / "ci/locks/build.txt"))]
    # With -c, not even CMake's probes link, for which zig would first compile its libc++.
    flags = ["-c", "-target", platform.zig, "-fno-sanitize=undefined"]
    scripts = {"CC": [*zig, "cc", *flags], "CXX": [*zig, "c++", *flags], "AR": [*zig, "ar"]}
    variables = os.environ | wrap(scripts, folder / "bin", os.environ)
    variables["ZIG_LOCAL_CACHE_DIR"] = str(folder / "zig-cache")
    definitions = [f"-D{name}={value}" for name, value in _definitions(platform, folder).items()]
    configure = ["cmake", "-G", "Ninja", "--log-level=WARNING", "-S", "runtime", "-B", str(folder)]
    if subprocess.call([*configure, *definitions], env=variables):
        return False

    ninja = ["ninja", "-C", str(folder)]
    listing = subprocess.check_output([*ninja, "-t", "targets", "all"], text=True)
    outputs = [line.rpartition(": ")[0] for line in listing.splitlines()]
    objects = [each for each in outputs if each.endswith((".o", ".obj"))]
    print(f"{len(objects)} files", flush=True)
    return subprocess.call([*ninja, "--quiet", "-k", "0", *objects], env=variables) == 0


def _definitions(platform: Platform, folder: Path) -> dict[str, object]:
    import nanobind

    python = folder / "python"
    if not any(python.glob("conda-meta/python-*.json")):
        command = ["micromamba", "create", "-qy", "--no-deps", "-c", "conda-forge"]
        command += ["-p", str(python), "--platform", platform.conda, f"python={_PYTHON}"]
        subprocess.run(command, check=True)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    libraries = {
        "Python_LIBRARY": python / "libs" / f"python3{sys.version_info.minor}.lib",
        "Python_SABI_LIBRARY": python / "libs" / "python3.lib",
    }
    return {
        "CMAKE_SYSTEM_NAME": platform.system,
        "CMAKE_SYSTEM_PROCESSOR": platform.processor,
        "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
        "CMAKE_AR": folder / "bin" / "wheelgate-ar",
        # Needed only for linking.
        "CMAKE_RANLIB": shutil.which("true"),
        "CMAKE_INSTALL_NAME_TOOL": shutil.which("true"),
        "Python_EXECUTABLE": sys.executable,
        "Python_INCLUDE_DIR": next(python.glob("include/**/Python.h")).parent,
        **(libraries if platform.system == "Windows" else {}),
        "nanobind_DIR": nanobind.cmake_dir(),
        "SKBUILD_PROJECT_VERSION_FULL": project["version"],
        "SKBUILD_SABI_COMPONENT": "Development.SABIModule" * (sys.version_info >= (3, 12)),
        "TAPEFLOW_WERROR": "ON",
    }


if __name__ == "__main__":
    enter("test")
    sys.exit(main())
