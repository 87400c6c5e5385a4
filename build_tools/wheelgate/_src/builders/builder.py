"""What a builder is. Each is a module with these functions, and a line in table.py."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from wheelgate._src.builders.job import Built, Job
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import Target


class Builder(Protocol):
    """`settings.project` is a checkout or an unpacked sdist. `targets` are of one platform.

    All but `gather` and `build` answer at once, and fetch no image, compiler or interpreter.
    """

    def refusal(self, settings: Settings, target: Target) -> str | None:
        """Why it has no way to the target from this kind of machine."""

    def obstacle(self, settings: Settings, targets: Sequence[Target]) -> str | None:
        """Why it would not work here. `auto` then takes another, if there is one."""

    def omissions(self, settings: Settings, targets: Sequence[Target]) -> list[str]:
        """The settings of cibuildwheel that the project uses and that it does not honour."""

    def gather(self, settings: Settings, targets: Sequence[Target]) -> None:
        """Fetch what may turn out not to exist, so that a plan can refuse. Raises ToolError."""

    def build(self, sdist: Path, targets: Sequence[Target], job: Job) -> list[Built]:
        """Raises BuildFailure for the project's fault, and Unavailable for the machine's."""
