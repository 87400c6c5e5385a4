"""Environments of an interpreter that this machine cannot start by itself.

This machine's uv fills them. Their bin/ has a shell script for `python` and for each program.
"""

import os
import re
import shlex
import sys
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

from wheelgate._src.base.process import Arguments, Completed
from wheelgate._src.base.wording import dotted
from wheelgate._src.project.platforms import parse_platform
from wheelgate._src.project.selection import running_target
from wheelgate._src.project.targets import parse_target
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.provision.provide import provide_interpreter
from wheelgate._src.runners.environment import Environment, NotRunError

# uv names these glibc versions, and none between them.
_UV_GLIBC_MINORS = (17, 28, *range(31, 41))
_UV_PLATFORMS = {
    "win_amd64": "x86_64-pc-windows-msvc",
    "pyemscripten_2024_0_wasm32": "wasm32-pyodide2024",
    "pyemscripten_2025_0_wasm32": "wasm32-pyodide2025",
    "pyemscripten_2026_0_wasm32": "wasm32-pyemscripten_2026_0",
}
_NO_COMPILERS = dict.fromkeys(("CC", "CXX", "FC", "RUSTC", "CARGO"), "false")
_WANTS_AN_SDIST = re.compile(r"no usable wheels|source (?:distributions )?is disabled")
_BUILD_FAILED = re.compile(r"Failed to (?:download and )?build `([\w.-]+)")
_SCRIPT_START = "#!/bin/sh\n# wheelgate\n"
_HEAD_BYTES = 500


class ForeignEnvironment(Environment):
    def install(self, arguments: Sequence[str]) -> Completed:
        """A dependency is built only if it has no wheel, and then it must be pure."""
        command = ["pip", "install", *self.uv_options(), *arguments]
        ended = self.uv(*command, "--only-binary", ":all:")
        if not ended.ok and _WANTS_AN_SDIST.search(ended.output):
            # What is built without compilers must not reach the user's cache.
            ended = self.uv(*command, "--no-cache", variables=_NO_COMPILERS)
            if not ended.ok and (failed := _BUILD_FAILED.search(ended.output)):
                raise NotRunError(f"{failed[1]} has no wheel for {self.interpreter.platform}")
        self.adopt_programs()
        return ended

    def check_dependencies(self) -> None:
        return None

    @abstractmethod
    def adopt_programs(self) -> None:
        """Make what has been installed start under this environment's interpreter."""

    def uv_options(self) -> list[str]:
        """uv cannot ask most such interpreters, so it asks one of this machine's and is told."""
        if not (platform := _uv_platform(self.interpreter)):
            return ["--python", str(self.python)]
        python, series = sys.executable, dotted(sys.version_info[:2])
        running, abi = running_target(), self.interpreter.abi
        if abi.endswith("t") or running.free_threaded:  # uv has no option for that
            twin = provide_interpreter(parse_target(f"{abi}-{str(running).partition('-')[2]}"))
            python, series = str(twin.executable), dotted(twin.version[:2]) + "t" * ("t" in abi)
        place = self.folder / "lib" / f"python{series}" / "site-packages"
        if not place.exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(self.site_packages)
        return [
            *("--python", python, "--prefix", str(self.folder), "--python-platform", platform),
            *("--python-version", dotted(self.interpreter.version)),
        ]


class PosixEnvironment(ForeignEnvironment):
    """Python takes its script for sys.executable, so that child processes work too."""

    def __init__(self, interpreter: Interpreter, scratch: Path, log: Path) -> None:
        super().__init__(interpreter, scratch, log)
        self._series = f"python{dotted(interpreter.version[:2])}{'t' * ('t' in interpreter.abi)}"
        self.site_packages.mkdir(parents=True)
        self.scripts.mkdir()
        config = f"home = {interpreter.executable.resolve().parent}\n"
        config += "include-system-site-packages = false\n"
        (self.folder / "pyvenv.cfg").write_text(config, encoding="utf-8")
        for name in ("python", "python3", self._series):
            write_script(self.scripts / name, self.python_command())

    @abstractmethod
    def python_command(self) -> list[str]:
        """What starts the interpreter as this environment's."""

    @property
    def site_packages(self) -> Path:
        return self.folder / "lib" / self._series / "site-packages"

    def program_command(self, program: Path) -> list[str] | None:
        """Where the launcher is one script, it cannot be told from the interpreter."""
        *launcher, last = self.interpreter.launcher
        if is_own_script(program):
            return [str(program)]
        return [*launcher, str(program)] if Path(last) == self.interpreter.executable else None

    def adopt_programs(self) -> None:
        """Compiled ones get a script in their place too, as the kernel would refuse to run them."""
        originals = self.folder / "scripts"
        originals.mkdir(exist_ok=True)
        for path in [*self.scripts.iterdir(), *self.site_packages.rglob("*")]:
            is_program = path.is_file() and os.access(path, os.X_OK)
            if not is_program or path.name.startswith(".") or ".so" in path.suffixes:
                continue
            head = _head(path)
            if head.startswith(b"\x7fELF") and (command := self.program_command(path)):
                hidden = path.replace(path.with_name(f".{path.name}"))  # $ORIGIN stays the same
                write_script(path, [*command[:-1], hidden])
            elif path.parent == self.scripts and _is_python_script(head):
                write_script(path, [self.python, path.replace(originals / path.name)])


def write_script(path: Path, command: Arguments) -> None:
    text = f'{_SCRIPT_START}exec {shlex.join(map(str, command))} "$@"\n'
    path.write_text(text, encoding="utf-8", errors="surrogateescape")
    path.chmod(0o755)


def is_own_script(path: Path) -> bool:
    return _head(path).startswith(_SCRIPT_START.encode())


def _is_python_script(head: bytes) -> bool:
    """For a Python whose path is long or has spaces, uv writes a start that sh reads too."""
    return bool(re.match(rb"#!(?:[^\n]*python|/bin/sh\n'''exec')", head))


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_HEAD_BYTES)


def _uv_platform(interpreter: Interpreter) -> str | None:
    platform = parse_platform(interpreter.platform)
    if platform.family == "macosx":  # such as `arch -x86_64 python3`
        return f"{platform.architecture.replace('arm64', 'aarch64')}-apple-darwin"
    if platform.architecture not in ("x86_64", "aarch64") or not platform.version:
        return _UV_PLATFORMS.get(interpreter.platform)
    if platform.family == "musllinux":
        return f"{platform.architecture}-unknown-linux-musl"
    minor = max(each for each in _UV_GLIBC_MINORS if each <= platform.version[1])
    return f"{platform.architecture}-manylinux_2_{minor}"
