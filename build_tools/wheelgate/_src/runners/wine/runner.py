"""Run wheels for Windows under wine, with conda-forge's CPython for Windows."""

import platform
import sys
from pathlib import Path

from packaging.version import Version

from wheelgate._src.base.process import find_program
from wheelgate._src.project.targets import Target
from wheelgate._src.provision.conda import installed_packages
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.provision.provide import provide_target_python
from wheelgate._src.runners.environment import Environment
from wheelgate._src.runners.wine.environment import WineEnvironment
from wheelgate._src.runners.wine.prefix import provide_prefix

_PLATFORM = "win_amd64"


class WineRunner:
    name = "wine"

    def starts(self, interpreter: Interpreter) -> bool:
        return interpreter.emulator == self.name

    def reaches(self, target: Target) -> bool:
        is_able = sys.platform == "linux" and platform.machine() == "x86_64"
        return is_able and target.implementation == "cp" and str(target).endswith(_PLATFORM)

    def lacks(self, target: Target) -> str | None:
        has_wine = find_program("wine") and find_program("wineserver")
        return None if has_wine else "install wine (`apt-get install wine wine64`)"

    def interpreter_for(self, target: Target) -> Interpreter:
        home = provide_target_python(target)
        provide_prefix()
        [version] = (Version(it.version) for it in installed_packages(home) if it.name == "python")
        return Interpreter(
            home / "python.exe",
            (version.major, version.minor, version.micro),
            str(target).partition("-")[0],
            (_PLATFORM,),
            launcher=(self.name, str(home / "python.exe")),
            emulator=self.name,
            through="emulated by wine",
        )

    def environment(self, interpreter: Interpreter, scratch: Path, log: Path) -> Environment:
        return WineEnvironment(interpreter, scratch, log)
