"""Run wheels under a CPython that this machine starts by itself."""

from collections.abc import Sequence
from pathlib import Path

from wheelgate._src.base.process import Completed
from wheelgate._src.project.selection import running_target
from wheelgate._src.project.targets import Target
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.provision.provide import provide_interpreter
from wheelgate._src.runners.environment import Environment


class NativeRunner:
    name = "native"

    def starts(self, interpreter: Interpreter) -> bool:
        return not interpreter.launcher

    def reaches(self, target: Target) -> bool:
        here = running_target()
        if target.platform.family == "musllinux":  # conda-forge has no CPython for musl
            return target == here
        return target.implementation == "cp" and target.platform.serves(here.platform)

    def lacks(self, target: Target) -> None:
        return None

    def interpreter_for(self, target: Target) -> Interpreter:
        return provide_interpreter(target)

    def environment(self, interpreter: Interpreter, scratch: Path, log: Path) -> Environment:
        return _Venv(interpreter, scratch, log)


class _Venv(Environment):
    def __init__(self, interpreter: Interpreter, scratch: Path, log: Path) -> None:
        super().__init__(interpreter, scratch, log)
        self.uv("venv", "--no-project", "--python", interpreter.executable, self.folder, check=True)

    def install(self, arguments: Sequence[str]) -> Completed:
        return self.uv("pip", "install", "--python", self.python, *arguments)

    def check_dependencies(self) -> Completed:
        return self.uv("pip", "check", "--python", self.python)

    def program_command(self, program: Path) -> list[str]:
        return [str(program)]
