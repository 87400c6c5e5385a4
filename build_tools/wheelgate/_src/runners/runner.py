"""What `smoke` and `plan` ask of a way to run wheels."""

from pathlib import Path
from typing import Protocol

from wheelgate._src.project.targets import Target
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.runners.environment import Environment


class Runner(Protocol):
    name: str

    def starts(self, interpreter: Interpreter) -> bool:
        """Whether the interpreter is of this runner's kind."""

    def reaches(self, target: Target) -> bool:
        """Whether the target is of its kind. This fetches nothing."""

    def lacks(self, target: Target) -> str | None:
        """For a target that it reaches: what the user has to do first, if anything."""

    def interpreter_for(self, target: Target) -> Interpreter:
        """For a target that it can run. Raises ToolError if fetching fails."""

    def environment(self, interpreter: Interpreter, scratch: Path, log: Path) -> Environment:
        """A fresh one, inside `scratch`."""
