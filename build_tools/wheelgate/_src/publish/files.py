"""The files to publish, each pinned to the bytes that it had before it was checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from wheelgate._src.base.files import file_digest


@dataclass(frozen=True)
class File:
    path: Path
    sha256: str
    size: int

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def is_wheel(self) -> bool:
        return self.path.suffix == ".whl"

    @property
    def release(self) -> tuple[str, Version]:
        """The project and the version. Raises ValueError for a name that `check` refuses."""
        parse = parse_wheel_filename if self.is_wheel else parse_sdist_filename
        return parse(self.name)[:2]

    @property
    def attestations(self) -> list[Path]:
        neighbours = self.path.parent.glob("*.attestation")
        return sorted(each for each in neighbours if each.name.startswith(f"{self.name}."))

    @property
    def has_changed(self) -> bool:
        return file_digest(self.path) != self.sha256


def pin_files(paths: Iterable[Path]) -> list[File]:
    """Wheels first, so that nobody compiles the sdist by accident while they are on their way."""
    files = [File(each, file_digest(each), each.stat().st_size) for each in paths]
    return sorted(files, key=lambda each: (not each.is_wheel, each.name))
