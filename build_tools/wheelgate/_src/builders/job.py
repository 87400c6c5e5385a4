"""What the builders share: their input and their output."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename

from wheelgate._src.base.errors import InputError, SettingsError
from wheelgate._src.base.progress import progress
from wheelgate._src.evidence.records import Provisioned
from wheelgate._src.project.settings import Settings

# Backends, compilers and auditwheel write file modes into archives.
UMASK = 0o022
# Not the commit's time: a copy without git, or a commit that touches no source, changes no byte.
_DEFAULT_EPOCH = 1577836800


@dataclass(frozen=True, kw_only=True)
class Job:
    """One run of the build stage. Everything under `scratch` goes when it ends."""

    project: Path  # the checkout, which is only read
    into: Path
    scratch: Path
    logs: Path
    constraints: Path | None
    libraries: tuple[str, ...] = ()
    reuse: bool = False
    real: bool = False
    plain: bool = False  # without the project's settings for cibuildwheel
    notes: list[str] = field(default_factory=list)
    _logs_begun: set[str] = field(default_factory=set)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def log(self, name: str) -> Path:
        """What an earlier run left there goes, and this run's attempts follow one another."""
        log = self.logs / f"build-{name}.log"
        if name not in self._logs_begun:
            self._logs_begun.add(name)
            log.unlink(missing_ok=True)
        return log

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            progress(text)


@dataclass(frozen=True)
class Built:
    """A file, and what made it."""

    path: Path
    builder: str
    tools: Mapping[str, str]
    reused: bool = False
    packages: tuple[Provisioned, ...] = ()
    stands_in: bool = False  # made in a way that a real release would not take


def constraints_of(settings: Settings) -> Path | None:
    path = settings.project / settings.build_constraints if settings.build_constraints else None
    if path and not path.is_file():
        raise SettingsError(f"build-constraints in [tool.wheelgate]: there is no file {path}.")
    return path


def wheel_tags(wheel: Path) -> frozenset[Tag]:
    return parse_wheel_filename(wheel.name)[3]


def is_pure(wheel: Path) -> bool:
    return all(tag.platform == "any" for tag in wheel_tags(wheel))


def source_date_epoch() -> int:
    """The time that every archive member gets."""
    text = os.environ.get("SOURCE_DATE_EPOCH") or str(_DEFAULT_EPOCH)
    if not text.isdecimal():
        raise InputError(f"SOURCE_DATE_EPOCH is {text!r}. Give it whole seconds, or unset it.")
    return int(text)
