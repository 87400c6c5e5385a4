"""Find the release before this one, in a folder or on an index."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.version import InvalidVersion, Version

from wheelgate._src.archives import FileName, Wheel, parse_file_name, read_archives
from wheelgate._src.base.errors import InputError
from wheelgate._src.base.files import release_files
from wheelgate._src.base.progress import progress

_LATEST = "latest"
_INDEX_PATIENCE = 2  # seconds


@dataclass(frozen=True)
class PreviousFile:
    file: str
    name: FileName
    size: int | None  # an index may not say
    fetch: Callable[[], Path]
    is_closed: bool = False  # the index takes no more uploads


@dataclass(frozen=True)
class Previous:
    """Names and sizes tell most, so only one wheel is read: the one most like a current one."""

    version: Version
    files: list[PreviousFile]
    sample: Wheel | None


@contextmanager
def find_previous(
    current: Sequence[FileName], where: Path | str | None, index_url: str | None
) -> Iterator[Previous | None]:
    """Yields None if none is asked for, or if "latest" is and the index has none."""
    project = current[0].project
    if where is None:
        yield None
    elif isinstance(where, Path) or Path(where).exists():
        files = _in_folder(Path(where), project)
        if not files:
            raise InputError(f"{where} holds no file of {project}. Name its last release.")
        yield _choose(current, files)
    else:
        version = _asked_version(where)
        with tempfile.TemporaryDirectory(prefix="wheelgate-") as scratch:
            files = _on_index(project, version, index_url, Path(scratch))
            if version and not files:
                raise InputError(f"The index has no {project} {version}. Correct --previous.")
            yield _choose(current, files) if files else None


def likeness(first: FileName, second: FileName) -> tuple[bool, int, int]:
    """A sort key for how well one file stands for another."""
    platforms = sum(each.serves(other) for each in first.platforms for other in second.platforms)
    pythons = {(tag.interpreter, tag.abi) for tag in first.tags}
    same_python = any((tag.interpreter, tag.abi) in pythons for tag in second.tags)
    return bool(platforms), same_python, len(first.tags & second.tags)


def _asked_version(text: str) -> Version | None:
    try:
        return None if text.lower() == _LATEST else Version(text)
    except InvalidVersion:
        raise InputError(f"{text} is neither a folder, a version nor {_LATEST!r}.") from None


def _choose(current: Sequence[FileName], files: list[PreviousFile]) -> Previous:
    """Of several versions, the last final one before the current."""

    def rank(version: Version) -> tuple[bool, bool, Version]:
        return version < current[0].version, not version.is_prerelease, version

    version = max((each.name.version for each in files), key=rank)
    files = [each for each in files if each.name.version == version]
    pairs = [(old, new) for old in files if old.name.tags for new in current if new.tags]
    if not pairs:
        return Previous(version, files, None)
    nearest, _ = max(pairs, key=lambda pair: likeness(pair[0].name, pair[1]))
    [sample] = read_archives([nearest.fetch()])
    if not isinstance(sample, Wheel):
        raise InputError(f"The previous {sample.file} is of no use: {sample.faults[-1].message}.")
    return Previous(version, files, sample)


def _in_folder(folder: Path, project: str) -> list[PreviousFile]:
    files = []
    for path in release_files(folder):
        with suppress(ValueError):
            name = parse_file_name(path.name)
            files.append(PreviousFile(path.name, name, path.stat().st_size, path.absolute))
    return [each for each in files if each.name.project == project]


def _on_index(
    project: str, version: Version | None, index_url: str | None, scratch: Path
) -> list[PreviousFile]:
    from wheelgate._src.indexes import client, repository  # 200 ms

    index = repository.index_to_read(index_url)
    held = client.read_index(index, project, (), _INDEX_PATIENCE)

    def fetch(file: str) -> Path:
        progress(f"downloading {file}")
        client.download(index, held[file], scratch / file)
        return scratch / file

    files = []
    for file, each in held.items():
        with suppress(ValueError):
            name = parse_file_name(file)
            if name.version == version or not (version or each.is_yanked):
                files.append(
                    PreviousFile(file, name, each.size, partial(fetch, file), each.is_closed)
                )
    return files
