"""Run wheels under a CPython that the user names behind an emulator or a loader."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.process import Completed
from wheelgate._src.project.platforms import parse_platform
from wheelgate._src.project.targets import Target
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.runners.environment import Environment

# uv names these glibc versions, and none between them.
_UV_GLIBC_MINORS = (17, 28, *range(31, 41))


class LaunchedRunner:
    name = "emulated"

    def starts(self, interpreter: Interpreter) -> bool:
        return bool(interpreter.launcher)

    def reaches(self, target: Target) -> bool:
        return False

    def interpreter_for(self, target: Target) -> Interpreter:
        raise ToolError(f"Name an interpreter for {target} with --also-python.")

    def environment(self, interpreter: Interpreter, scratch: Path, log: Path) -> Environment:
        return _Launched(interpreter, scratch, log)


class _Launched(Environment):
    """Its `python` is a script. Python takes that for sys.executable, so children work too."""

    def __init__(self, interpreter: Interpreter, scratch: Path, log: Path) -> None:
        super().__init__(interpreter, scratch, log)
        name = f"python3.{interpreter.abi.removeprefix('cp3')}"
        (self.folder / "lib" / name / "site-packages").mkdir(parents=True)
        self.scripts.mkdir()
        config = f"home = {interpreter.executable.resolve().parent}\n"
        config += "include-system-site-packages = false\n"
        (self.folder / "pyvenv.cfg").write_text(config, encoding="utf-8")
        command = ["env", f"__PYVENV_LAUNCHER__={self.python}", *interpreter.launcher]
        for name in ("python", "python3"):
            _write_script(self.scripts / name, command)

    def install(self, arguments: Sequence[str]) -> Completed:
        """uv cannot ask such an interpreter, so it is told. It would build for this machine."""
        version = ".".join(map(str, self.interpreter.version))
        ended = self.uv(
            *("pip", "install", "--python", sys.executable, "--target", self.site_packages),
            *("--python-version", version, "--python-platform", _uv_platform(self.interpreter)),
            *("--only-binary", ":all:", *arguments),
        )
        for script in self.site_packages.glob("bin/*"):
            _write_script(self.scripts / script.name, self._script_command(script))
        return ended

    def check_dependencies(self) -> None:
        return None

    def program_command(self, program: Path) -> list[str] | None:
        """Where the launcher is one script, it cannot be told from the interpreter."""
        *launcher, last = self.interpreter.launcher
        return [*launcher, str(program)] if Path(last) == self.interpreter.executable else None

    def _script_command(self, script: Path) -> list[str]:
        with script.open("rb") as stream:
            head = stream.read(500)
        if head.startswith(b"#!"):
            return [str(self.python), str(script)] if b"python" in head else [str(script)]
        return self.program_command(script) or [str(script)]


def _write_script(path: Path, command: Sequence[str]) -> None:
    path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n', encoding="utf-8")
    path.chmod(0o755)


def _uv_platform(interpreter: Interpreter) -> str:
    platform = parse_platform(interpreter.platform)
    if platform.family == "macosx":  # such as `arch -x86_64 python3`
        return f"{platform.architecture.replace('arm64', 'aarch64')}-apple-darwin"
    if platform.family == "musllinux":
        return f"{platform.architecture}-unknown-linux-musl"
    if platform.architecture not in ("x86_64", "aarch64"):
        return f"{platform.architecture}-unknown-linux-gnu"
    minor = max(each for each in _UV_GLIBC_MINORS if each <= platform.version[1])
    return f"{platform.architecture}-manylinux_2_{minor}"
