"""What a project runs on an installed wheel: `smoke-command`, or else cibuildwheel's tests."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from wheelgate._src.project.cibuildwheel import CibwOptions, cibw_options
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import Target


@dataclass(frozen=True)
class Tests:
    """At most one of `words` and `cibuildwheel` is set."""

    words: tuple[str, ...] = ()
    cibuildwheel: CibwOptions | None = None
    is_skipped: bool = False

    @property
    def key(self) -> tuple[str, ...]:
        """What a receipt records of them."""
        return ("test-command", self.cibuildwheel.test_command) if self.cibuildwheel else self.words

    @property
    def kind(self) -> str:
        if self.key:
            return "cibuildwheel's tests" if self.cibuildwheel else "smoke-command"
        return "imports only" + " (test-skip)" * self.is_skipped

    def __str__(self) -> str:
        words = (each if each == "&&" else shlex.quote(each) for each in self.words)
        command = self.cibuildwheel.test_command if self.cibuildwheel else " ".join(words)
        return f"{self.kind}: {command}" if command else self.kind


def find_tests(
    settings: Settings, checkout: Path | None, targets: Iterable[Target]
) -> dict[Target, Tests]:
    targets = list(dict.fromkeys(targets))
    if settings.smoke_command or not checkout:
        return dict.fromkeys(targets, Tests(settings.smoke_command))
    return {
        target: Tests((), options if options.test_command else None, options.tests_skipped)
        for target, options in cibw_options(checkout, targets).items()
    }
