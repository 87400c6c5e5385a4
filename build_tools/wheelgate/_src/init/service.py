"""What `init` asks of a CI service's module."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from wheelgate._src.init.builds import Builds
from wheelgate._src.init.published import Published
from wheelgate._src.init.template import Shape
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import Target


class Service(Protocol):
    def workflow_path(self, name: str | None) -> Path:
        """From the top of the repository."""

    def refusal(self, settings: Settings, target: Target, builds: Builds) -> str | None:
        """Why its runners cannot build the target, whichever machine asks."""

    def is_smoked(self, target: Target) -> bool:
        """Whether a job is sure to run `smoke` on it."""

    def render(self, shape: Shape) -> str: ...

    def shortfalls(
        self, settings: Settings, targets: Sequence[Target], published: Published | None
    ) -> Iterator[str]:
        """What to know about how native wheels are built and run there."""

    def set_up_steps(self, shape: Shape) -> Iterator[str]: ...
