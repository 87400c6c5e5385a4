"""The files of other releases of a project, in a folder or on an index."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from wheelgate._src.archives import FileName, parse_file_name
from wheelgate._src.base.errors import InputError
from wheelgate._src.base.files import release_files
from wheelgate._src.base.progress import progress

if TYPE_CHECKING:  # `check` starts quicker without them
    from wheelgate._src.indexes.client import Listing
    from wheelgate._src.indexes.repository import Repository
    from wheelgate._src.provision.interpreters import Interpreter

LATEST = "latest"


@dataclass(frozen=True)
class Baseline:
    """What to compare with: a folder, or a version or "latest" on the index, by default PyPI.

    One that `is_implied` was not asked for. It is the last release below this one, if there is
    any, and what cannot be read of it is a warning.
    """

    where: Path | str
    index: "Repository | str | None" = None
    is_implied: bool = False
    listing: "Listing | None" = None  # where the index has just been read
    patience: float = 2  # seconds

    @property
    def is_local(self) -> bool:
        return not self.is_implied and (isinstance(self.where, Path) or Path(self.where).exists())


@dataclass(frozen=True)
class ReleasedFile:
    file: str
    name: FileName
    size: int | None  # an index may not say
    fetch: Callable[[], Path]
    is_closed: bool = False  # the index takes no more uploads


def as_baseline(previous: Baseline | Path | str | None, index_url: str | None) -> Baseline | None:
    return Baseline(previous, index_url) if isinstance(previous, Path | str) else previous


@contextmanager
def released_files(project: str, baseline: Baseline) -> Iterator[list[ReleasedFile]]:
    """Of any number of versions. Only "latest" may give none."""
    if baseline.is_local:
        files = local_files(release_files(Path(baseline.where)))
        if not (own := [each for each in files if each.name.project == project]):
            raise InputError(f"{baseline.where} holds no file of {project}. Name its last release.")
        yield own
        return
    version = _asked_version(str(baseline.where))
    with tempfile.TemporaryDirectory(prefix="wheelgate-") as scratch:
        files = _on_index(project, version, baseline, Path(scratch))
        if version and not files:
            raise InputError(f"The index has no {project} {version}. Name a version that it has.")
        yield files


def local_files(paths: Iterable[Path]) -> list[ReleasedFile]:
    files = []
    for path in paths:
        with suppress(ValueError):
            name = parse_file_name(path.name)
            files.append(ReleasedFile(path.name, name, path.stat().st_size, path.absolute))
    return files


def last_release(
    files: Iterable[ReleasedFile], current: Version | None, *, only_earlier: bool = False
) -> list[ReleasedFile]:
    """The files of the last final version before the current one, or else of the nearest thing."""

    def is_earlier(version: Version) -> bool:
        return current is None or version < current

    kept = [each for each in files if is_earlier(each.name.version) or not only_earlier]
    versions = (each.name.version for each in kept)
    last = max(versions, key=lambda it: (is_earlier(it), not it.is_prerelease, it), default=None)
    return [each for each in kept if each.name.version == last]


def likeness(first: FileName, second: FileName) -> tuple[bool, int, int]:
    """A sort key for how well one file stands for another."""
    platforms = sum(each.serves(other) for each in first.platforms for other in second.platforms)
    pythons = {(tag.interpreter, tag.abi) for tag in first.tags}
    same_python = any((tag.interpreter, tag.abi) in pythons for tag in second.tags)
    return bool(platforms), same_python, len(first.tags & second.tags)


def wheel_for(interpreter: "Interpreter", files: Iterable[ReleasedFile]) -> ReleasedFile | None:
    """A native wheel wins over its pure fallback, as with an installer."""
    fitting = [
        it for it in files if it.name.tags and interpreter.takes(it.name.tags, SpecifierSet())
    ]
    return min(fitting, key=lambda each: each.name.is_pure, default=None)


def _asked_version(text: str) -> Version | None:
    try:
        return None if text.lower() == LATEST else Version(text)
    except InvalidVersion:
        raise InputError(f"{text} is neither a folder, a version nor {LATEST!r}.") from None


def _on_index(
    project: str, version: Version | None, baseline: Baseline, scratch: Path
) -> list[ReleasedFile]:
    from wheelgate._src.indexes import client, repository  # 200 ms

    given, listing, lock = baseline.index, baseline.listing, Lock()
    index = given if isinstance(given, repository.Repository) else repository.index_to_read(given)
    held = client.read_index(index, project, (), baseline.patience) if listing is None else listing
    fetched = set()

    def fetch(file: str) -> Path:
        with lock:  # several runs of smoke may want one wheel
            if file not in fetched:
                progress(f"downloading {file}")
                client.download(index, held[file], scratch / file, baseline.patience)
                fetched.add(file)
        return scratch / file

    files = []
    for file, each in held.items():
        with suppress(ValueError):
            name = parse_file_name(file)
            if name.version == version or not (version or each.is_yanked):
                files.append(
                    ReleasedFile(file, name, each.size, partial(fetch, file), held.is_closed)
                )
    return files
