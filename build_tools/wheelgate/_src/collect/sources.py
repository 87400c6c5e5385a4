"""Find wheels and sdists in folders and in zips of CI artifacts."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from wheelgate._src.archives import FileName, parse_file_name
from wheelgate._src.archives.archive import limit_excess
from wheelgate._src.archives.wheel_reader import is_zip_damage
from wheelgate._src.base.errors import InputError
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.collect import rules

_DEEPEST_ZIP = 4


@dataclass(frozen=True)
class Candidate:
    """One file name with one content, wherever copies of it were found."""

    file: str
    digest: str
    size: int
    path: Path
    origins: tuple[str, ...]

    @cached_property
    def name(self) -> FileName | None:
        return _parsed(self.file)


class Search:
    """Members of zips are copied into `scratch`, each alone in a folder and under its base name."""

    def __init__(self, scratch: Path, skipped: set[Path]) -> None:
        self._scratch = scratch
        self._skipped = skipped
        self._found: dict[tuple[str, str], Candidate] = {}
        self._sightings = 0
        self._unpacked = 0
        self.findings: list[Finding] = []

    @property
    def candidates(self) -> list[Candidate]:
        return list(self._found.values())

    @property
    def is_refused(self) -> bool:
        return any(finding.severity is Severity.ERROR for finding in self.findings)

    def add_source(self, source: Path) -> None:
        if not source.exists():
            raise InputError(f"{source} does not exist. Name folders, zips, wheels or sdists.")
        before = self._sightings, len(self.findings)
        for path in self._walk(source, set()) if source.is_dir() else [source]:
            self._add(path, str(path), depth=0)
        if before == (self._sightings, len(self.findings)):
            self.findings.append(
                rules.EMPTY_SOURCE.finding("it holds no wheel and no sdist", str(source))
            )

    def add_present(self, dist: Path) -> None:
        """What the output folder holds already. It is no further copy of itself."""
        for path in sorted(dist.iterdir()) if dist.is_dir() else []:
            if path.is_file() and _is_package(path.name):
                self._note(path, str(path), counts=False)

    def _walk(self, folder: Path, above: set[Path]) -> Iterator[Path]:
        """Links are followed, but not round in circles. Hidden folders hold tools, not builds."""
        above = above | {folder.resolve()}
        for path in sorted(folder.iterdir()):
            if not path.is_dir():
                yield path
            elif not path.name.startswith(".") and path.resolve() not in above | self._skipped:
                yield from self._walk(path, above)

    def _add(self, path: Path, origin: str, depth: int) -> None:
        if _is_package(path.name):
            self._note(path, origin)
        elif _is_zip(path.name):
            try:
                self._add_zip(path, origin, depth + 1)
            except Exception as error:
                if not is_zip_damage(error):
                    raise
                cause = f"it cannot be unpacked ({str(error) or 'cut short'})"
                self.findings.append(rules.ARTIFACT.finding(cause, origin))

    def _add_zip(self, path: Path, origin: str, depth: int) -> None:
        if depth > _DEEPEST_ZIP:
            raise ValueError(f"zips are nested deeper than the limit of {_DEEPEST_ZIP}")
        with zipfile.ZipFile(path) as archive:
            if f"{path.stem}/PKG-INFO" in archive.NameToInfo:
                self._note(path, origin)  # an sdist of the old kind, not an artifact
                return
            for entry in archive.infolist():
                name = re.split(r"[/\\:]", entry.filename)[-1]
                if _is_package(name) or _is_zip(name):
                    self._unpacked += entry.file_size
                    if excess := limit_excess(len(archive.filelist), self._unpacked, len(name)):
                        raise ValueError(excess)
                    copy = Path(tempfile.mkdtemp(dir=self._scratch), name)
                    with archive.open(entry) as packed, copy.open("wb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)
                    self._add(copy, f"{origin}/{entry.filename}", depth)

    def _note(self, path: Path, origin: str, *, counts: bool = True) -> None:
        self._sightings += 1
        new = Candidate(path.name, file_digest(path), path.stat().st_size, path, (origin,))
        known = self._found.setdefault((new.file, new.digest), new)
        if counts and origin not in known.origins:
            origins = tuple(sorted([*known.origins, origin]))
            self._found[new.file, new.digest] = replace(known, origins=origins)


def _parsed(file: str) -> FileName | None:
    try:
        return parse_file_name(file)
    except ValueError:
        return None


def _is_package(file: str) -> bool:
    """A misnamed wheel counts, so that it is not lost quietly. Tar files have other uses too."""
    if file.startswith("."):  # such as the ._ files that macOS adds
        return False
    return file.lower().endswith(".whl") or (file.endswith(".tar.gz") and bool(_parsed(file)))


def _is_zip(file: str) -> bool:
    return file.lower().endswith(".zip") and not file.startswith(".")
