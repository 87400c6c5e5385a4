"""Find the release before this one, in a folder or on an index."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.version import InvalidVersion, Version

from wheelgate._src.archives import FileName, Wheel, parse_file_name, read_archives
from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.base.files import release_files
from wheelgate._src.base.progress import progress
from wheelgate._src.base.secrets import mask

_LATEST = "latest"
_INDEX_SECONDS = 60


@dataclass(frozen=True)
class PreviousFile:
    file: str
    name: FileName
    size: int | None  # an index may not say
    fetch: Callable[[], Path]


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
    import pypi_simple  # 200 ms

    url = index_url or pypi_simple.PYPI_SIMPLE_ENDPOINT

    @contextmanager
    def client() -> Iterator[pypi_simple.PyPISimple]:
        try:
            with pypi_simple.PyPISimple(url) as index:
                yield index
        except (OSError, ValueError, pypi_simple.UnsupportedRepoVersionError) as error:
            raise ToolError(mask(f"Cannot read {project} from the index {url}: {error}")) from error

    def download(package: pypi_simple.DistributionPackage) -> Path:
        progress(f"downloading {package.filename}")
        path = scratch / package.filename
        with client() as index:
            index.download_package(package, path, bool(package.digests), timeout=_INDEX_SECONDS)
        return path

    packages = []
    with client() as index, suppress(pypi_simple.NoSuchProjectError):
        packages = index.get_project_page(project, timeout=_INDEX_SECONDS).packages
    files = []
    for package in packages:
        with suppress(ValueError):
            name = parse_file_name(package.filename)
            if name.version == version or not (version or package.is_yanked):
                fetch = partial(download, package)
                files.append(PreviousFile(package.filename, name, package.size, fetch))
    return files
