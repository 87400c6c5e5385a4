"""Run wheels under a CPython that the user names behind a loader or an emulator."""

from pathlib import Path

from wheelgate._src.base.errors import ToolError
from wheelgate._src.project.targets import Target
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.runners.environment import Environment
from wheelgate._src.runners.foreign import PosixEnvironment


class LaunchedRunner:
    name = "named"

    def starts(self, interpreter: Interpreter) -> bool:
        return bool(interpreter.launcher)

    def reaches(self, target: Target) -> bool:
        return target.implementation == "cp" and target.platform.is_linux

    def lacks(self, target: Target) -> str:
        return "conda-forge has no CPython for it: name one with --also-python"

    def interpreter_for(self, target: Target) -> Interpreter:
        raise ToolError(self.lacks(target))

    def environment(self, interpreter: Interpreter, scratch: Path, log: Path) -> Environment:
        return _Launched(interpreter, scratch, log)


class _Launched(PosixEnvironment):
    def python_command(self) -> list[str]:
        return ["env", f"__PYVENV_LAUNCHER__={self.python}", *self.interpreter.launcher]
