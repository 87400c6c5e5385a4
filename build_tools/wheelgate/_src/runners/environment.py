"""A fresh virtual environment in a scratch folder, away from every source tree."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from uv import find_uv_bin

from wheelgate._src.base.process import Arguments, Completed, run
from wheelgate._src.project.platforms import parse_platform
from wheelgate._src.provision.interpreters import Interpreter

_INSTALL_SECONDS = 3600  # an sdist may take long to compile
_INHERITED_SETTINGS = ("PYTHON", "UV_PYTHON", "UV_SYSTEM", "UV_OVERRIDE", "UV_RESOLUTION", "CONDA_")
# uv names these glibc versions, and none between them.
_UV_GLIBC_MINORS = (17, 28, *range(31, 41))


class Environment:
    def __init__(self, interpreter: Interpreter, scratch: Path, log: Path) -> None:
        self.interpreter, self.log = interpreter, log
        self.folder = scratch / "env"
        self.workplace = scratch / "work"  # the current folder of all that runs
        self.workplace.mkdir()
        is_windows = sys.platform == "win32"
        self.scripts = self.folder / ("Scripts" if is_windows else "bin")
        self.python = self.scripts / ("python.exe" if is_windows else "python")
        if interpreter.launcher:
            self._create_launched()
        else:
            self._uv(
                "venv", "--no-project", "--python", interpreter.executable, self.folder, check=True
            )

    def install(self, requirements: Sequence[str], *, lowest: bool = False) -> Completed:
        resolution = ["--resolution", "lowest-direct"] if lowest else []
        # A dependency built here would be for this machine, not for the emulated one.
        binary_only = ["--only-binary", ":all:"] if self.interpreter.launcher else []
        ended = self._uv(
            "pip", "install", *self._target(), *resolution, *binary_only, *requirements
        )
        if self.interpreter.launcher:
            self._wrap_scripts()
        return ended

    def check_dependencies(self) -> Completed:
        return self._uv("pip", "check", *self._target())

    def build_wheel(self, sdist: Path, into: Path) -> Completed:
        return self._uv(
            "build", "--wheel", "--no-sources", "--python", self.python, "-o", into, sdist
        )

    def run(
        self,
        arguments: Arguments,
        seconds: float,
        *,
        variables: Mapping[str, str] | None = None,
        split_stderr: bool = False,
    ) -> Completed:
        """Run a command with this environment active."""
        path = os.pathsep.join([str(self.scripts), os.environ.get("PATH", os.defpath)])
        return run(
            arguments,
            cwd=self.workplace,
            env={**_unset(), "PATH": path, "VIRTUAL_ENV": str(self.folder), **(variables or {})},
            timeout=seconds,
            log=self.log,
            check=False,
            split_stderr=split_stderr,
        )

    def _uv(self, *arguments: str | Path, check: bool = False) -> Completed:
        return run(
            [find_uv_bin(), "--color", "never", "--no-python-downloads", *arguments],
            cwd=self.workplace,
            env={**_unset(), "VIRTUAL_ENV": None, "UV_NO_WRAP": "1"},
            timeout=_INSTALL_SECONDS,
            log=self.log,
            check=check,
        )

    @property
    def _launched_site(self) -> Path:
        name = f"python3.{self.interpreter.abi.removeprefix('cp3')}"
        return self.folder / "lib" / name / "site-packages"

    def _target(self) -> list[str | Path]:
        """uv cannot ask an interpreter behind an emulator or a loader, so it is told."""
        if not self.interpreter.launcher:
            return ["--python", self.python]
        version = ".".join(map(str, self.interpreter.version))
        return [
            *("--python", sys.executable, "--target", self._launched_site),
            *("--python-version", version, "--python-platform", _uv_platform(self.interpreter)),
        ]

    def _create_launched(self) -> None:
        """Its `python` is a script. Python takes that for sys.executable, so children work too."""
        self._launched_site.mkdir(parents=True)
        self.scripts.mkdir()
        config = f"home = {self.interpreter.executable.resolve().parent}\n"
        config += "include-system-site-packages = false\n"
        (self.folder / "pyvenv.cfg").write_text(config, encoding="utf-8")
        command = ["env", f"__PYVENV_LAUNCHER__={self.python}", *self.interpreter.launcher]
        for name in ("python", "python3"):
            _write_script(self.scripts / name, command)

    def _wrap_scripts(self) -> None:
        for script in self._launched_site.glob("bin/*"):
            with script.open("rb") as stream:
                is_python = stream.read(2) == b"#!" and b"python" in stream.read(500)
            command = [str(self.python), str(script)] if is_python else [str(script)]
            _write_script(self.scripts / script.name, command)


def _unset() -> dict[str, None]:
    return {name: None for name in os.environ if name.startswith(_INHERITED_SETTINGS)}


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
