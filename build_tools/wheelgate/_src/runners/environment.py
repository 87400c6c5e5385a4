"""A fresh virtual environment in a scratch folder, away from every source tree."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelgate._src.base.errors import WheelgateError
from wheelgate._src.base.process import Arguments, Completed, run
from wheelgate._src.base.tools import python_of, uv
from wheelgate._src.project.steps import shell_command
from wheelgate._src.provision.interpreters import Interpreter

_INHERITED_SETTINGS = ("PYTHON", "UV_PYTHON", "UV_SYSTEM", "UV_OVERRIDE", "UV_RESOLUTION", "CONDA_")


class NotRunError(WheelgateError):
    """The machine, not the file, is why it did not run."""


class Environment(ABC):
    def __init__(self, interpreter: Interpreter, scratch: Path, log: Path) -> None:
        self.interpreter, self.scratch, self.log = interpreter, scratch, log
        self.folder = scratch / "env"
        self.python = python_of(self.folder)
        self.scripts = self.python.parent
        self.workplace = scratch / "work"  # the current folder of all that runs
        self.workplace.mkdir()

    @abstractmethod
    def install(self, arguments: Sequence[str]) -> Completed:
        """`uv pip install` into the environment."""

    @abstractmethod
    def check_dependencies(self) -> Completed | None:
        """`uv pip check`, where uv can."""

    @abstractmethod
    def program_command(self, program: Path) -> list[str] | None:
        """What starts a compiled program of the interpreter's platform, if anything can."""

    @property
    def site_packages(self) -> Path:
        return next(self.folder.glob("[Ll]ib/**/site-packages"))

    @property
    def variables(self) -> dict[str, str | None]:
        """The changes that make this environment the active one."""
        path = os.pathsep.join([str(self.scripts), os.environ.get("PATH", os.defpath)])
        changes = {**_own_settings(), "PATH": path, "VIRTUAL_ENV": str(self.folder)}
        if self.interpreter.emulator:  # NumPy would use instructions chosen for the real machine
            changes["OPENBLAS_CORETYPE"] = None
        return changes

    def shell_command(self, command: str, places: Mapping[str, Path]) -> Arguments:
        """What `run` takes for one of cibuildwheel's steps."""
        return shell_command(command, places)

    def local_path(self, path: str) -> Path:
        """Where a path that the interpreter has named is on this machine."""
        return Path(path)

    def run(
        self,
        arguments: Arguments,
        seconds: float,
        *,
        cwd: Path | None = None,
        variables: Mapping[str, str] | None = None,
        split_stderr: bool = False,
    ) -> Completed:
        return run(
            arguments,
            cwd=cwd or self.workplace,
            env={**self.variables, **(variables or {})},
            timeout=seconds,
            log=self.log,
            check=False,
            split_stderr=split_stderr,
        )

    def uv(
        self,
        *arguments: str | Path,
        variables: Mapping[str, str] | None = None,
        check: bool = False,
    ) -> Completed:
        changes = {**_own_settings(), "VIRTUAL_ENV": None, **(variables or {})}
        return uv(*arguments, cwd=self.scratch, env=changes, log=self.log, check=check)


def _own_settings() -> dict[str, str | None]:
    """None of the user's, and output in UTF-8, which is how it is read."""
    inherited = (name for name in os.environ if name.startswith(_INHERITED_SETTINGS))
    return {**dict.fromkeys(inherited), "PYTHONIOENCODING": "utf-8"}
