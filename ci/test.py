"""Rebuild tapeflow in place, lint, type-check and run pytest, which gets the arguments."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from _bootstrap import PYTHON_TAG, enter

_BUILD_FOLDER = Path(".cache") / f"editable-{PYTHON_TAG}"
_NATIVE_SUFFIXES = {".c", ".cc", ".cpp", ".h", ".hpp"}


def main() -> int:
    native = sorted(each for each in Path("runtime").rglob("*") if each.suffix in _NATIVE_SUFFIXES)
    checks = {
        "lint": ["ruff", "check", "--quiet"],
        "format": ["ruff", "format", "--check", "--quiet"],
        "C++ format": ["clang-format", "--dry-run", "--Werror", *map(str, native)],
        "types": ["mypy", "--no-error-summary", "--platform=linux"],
        "layers": ["lint-imports", "--no-logo"],
        "tapeflow's generated files": ["wheelgate", "api", "check", "--quiet"],
        "wheelgate's API": ["wheelgate", "api", "check", "--quiet", "build_tools"],
        "generated workflows": [sys.executable, "ci/write_workflows.py", "--check"],
        "workflow security": ["zizmor", "--offline", "--quiet", ".github/workflows", "action.yml"],
    }
    os.environ.update(_compiler())
    is_built = _step("build", _editable_install())  # First, as the check of layers looks for it.
    failed = [name for name, command in checks.items() if not _step(name, command)]
    if not is_built:
        failed.append("build (so no test ran)")
    elif not _step("tests", ["pytest", *(sys.argv[1:] or ["-n", "auto", "--dist", "loadfile"])]):
        failed.append("tests")
    if failed:
        print(f"\nFailed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


def _step(name: str, command: list[str]) -> bool:
    print(f"== {name}", flush=True)
    started = time.monotonic()
    code = subprocess.call(command, stdin=subprocess.DEVNULL)
    if (seconds := time.monotonic() - started) > 10 and name != "tests":
        print(f"({seconds:.0f} s)", flush=True)
    return code == 0


def _editable_install() -> list[str]:
    """The build folder is kept, so this compiles only what has changed."""
    return [
        *("uv", "pip", "install", "--python", sys.executable, "--editable", "."),
        *("--no-deps", "--no-build-isolation", "--reinstall-package=tapeflow"),
        f"-Cbuild-dir={_BUILD_FOLDER}",
        "-Ccmake.define.TAPEFLOW_WERROR=ON",
        "-Ccmake.define.TAPEFLOW_TEST_KERNELS=ON",
    ]


def _compiler() -> dict[str, str]:
    """The variables that select a C++ compiler, where the machine's own will not do."""
    if sys.platform == "win32":  # MSVC lacks the kernels' vector extensions
        return {"CMAKE_GENERATOR_TOOLSET": "ClangCL"}
    if sys.platform != "linux" or "CXX" in os.environ or shutil.which("c++"):
        return {}
    from wheelgate._src.builders.zig import zig_for_this_machine

    return zig_for_this_machine(Path(".cache", "zig").resolve(), Path("ci/locks/build.txt"))


if __name__ == "__main__":
    enter("test")
    sys.exit(main())
