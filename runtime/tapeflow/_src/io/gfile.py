"""TensorFlow's functions on paths."""

import contextlib
import errno
import fnmatch
import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator

from tapeflow._src.base.errors import (
    AlreadyExistsError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    OpError,
    UnimplementedError,
)
from tapeflow._src.export import export
from tapeflow._src.io.failures import file_error, is_in_use, translated
from tapeflow._src.io.file import GFile
from tapeflow._src.io.schemes import PathLike, join, locate, split, split_pattern
from tapeflow._src.io.storage import CHUNK_BYTES, DEFAULT_MODE, Chunks, FileStatistics, os_error

_WILDCARD = re.compile(r"[*?\[]")


def _find(path: str) -> FileStatistics | None:
    storage, inner = locate(path)
    with translated(path):
        return storage.find(inner)


def _entries(path: str) -> dict[str, bool]:
    storage, inner = locate(path)
    with translated(path):
        try:
            return dict(sorted(storage.entries(inner).items()))
        except NotADirectoryError:
            raise file_error(NotFoundError, path, "not a directory") from None


@export("io.gfile.exists")
def exists(path: PathLike) -> bool:
    """Whether there is a file or directory. A server that cannot say raises an error."""
    return _find(os.fsdecode(path)) is not None


@export("io.gfile.isdir")
def isdir(path: PathLike) -> bool:
    """Whether there is a directory."""
    found = _find(os.fsdecode(path))
    return found is not None and found.is_directory


@export("io.gfile.stat")
def stat(path: PathLike) -> FileStatistics:
    """The length, time of change and kind of a file or directory."""
    name = os.fsdecode(path)
    storage, inner = locate(name)
    with translated(name):
        return storage.stat(inner)


@export("io.gfile.listdir")
def listdir(path: PathLike) -> list[str]:
    """The names in a directory, sorted."""
    return list(_entries(os.fsdecode(path)))


@export("io.gfile.walk")
def walk(
    top: PathLike, topdown: bool = True, onerror: Callable[[OpError], object] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`: each directory, with the names of its directories and of its files.

    A directory that is missing goes to `onerror`, or is passed over. Links are not followed.
    """
    directory = os.fsdecode(top)
    try:
        entries = _entries(directory)
    except NotFoundError as missing:
        if onerror:
            onerror(missing)
        return
    directories = [name for name, is_directory in entries.items() if is_directory]
    level = directory, directories, [name for name in entries if not entries[name]]
    if topdown:
        yield level
    for name in directories:
        storage, inner = locate(below := join(directory, name))
        if not storage.is_link(inner):
            yield from walk(below, topdown, onerror)
    if not topdown:
        yield level


@export("io.gfile.glob")
def glob(pattern: PathLike | Iterable[PathLike]) -> list[str]:
    """The paths that match a pattern, or several. `*`, `?` and `[a-z]` never match a slash."""
    patterns = [pattern] if isinstance(pattern, (str, bytes, os.PathLike)) else pattern
    return [path for each in patterns for path in _matches(os.fsdecode(each))]


def _matches(pattern: str) -> list[str]:
    directory, name = split_pattern(pattern)
    if not _WILDCARD.search(pattern) or directory == pattern:
        return [pattern] if exists(pattern) else []
    parents = _matches(directory) if _WILDCARD.search(directory) else [directory]
    parents = [parent for parent in parents if isdir(parent or ".")]
    if not _WILDCARD.search(name):
        return [path for parent in parents if exists(path := join(parent, name))]
    name = name.replace("[^", "[!")
    return [
        join(parent, entry)
        for parent in parents
        for entry in _entries(parent)
        if fnmatch.fnmatchcase(entry, name)
    ]


@export("io.gfile.makedirs")
def makedirs(path: PathLike) -> None:
    """Make a directory and those above it. It may exist already."""
    name = os.fsdecode(path)
    storage, inner = locate(name)
    with translated(name):
        try:
            storage.make_directories(inner)
        except FileExistsError:
            raise os_error(errno.ENOTDIR) from None


@export("io.gfile.mkdir")
def mkdir(path: PathLike) -> None:
    """Make a directory inside one that exists. It may exist already."""
    name = os.fsdecode(path)
    parent = split(name.rstrip("/"))[0]
    if parent and not parent.endswith("://"):
        stat(parent)
    makedirs(name)


@export("io.gfile.remove")
def remove(path: PathLike) -> None:
    """Delete a file."""
    name = os.fsdecode(path)
    storage, inner = locate(name)
    with translated(name):
        storage.remove_file(inner)


@export("io.gfile.rmtree")
def rmtree(path: PathLike) -> None:
    """Delete a directory with all that is in it, or a file."""
    name = os.fsdecode(path)
    storage, inner = locate(name)
    with translated(name):
        is_tree = not storage.is_link(inner) and storage.stat(inner).is_directory
        (storage.remove_tree if is_tree else storage.remove_file)(inner)


@export("io.gfile.copy")
def copy(src: PathLike, dst: PathLike, overwrite: bool = False) -> None:
    """Copy a file, to any filesystem. The copy appears whole or not at all, and as private."""
    source, target = os.fsdecode(src), os.fsdecode(dst)
    if stat(source).is_directory:
        raise file_error(InvalidArgumentError, source, "it is a directory; only files are copied")
    _check_target(target, overwrite)
    with contextlib.closing(_chunks_of(source)) as chunks:
        replace(target, chunks, like=source)


def _chunks_of(path: str) -> Generator[bytes, None, None]:
    """The file is closed after the last, as on Windows it could not be replaced otherwise."""
    with GFile(path, "rb") as reader:
        yield from iter(lambda: reader.read(CHUNK_BYTES), b"")


@export("io.gfile.rename")
def rename(src: PathLike, dst: PathLike, overwrite: bool = False) -> None:
    """Move a file or directory within a filesystem. An object store copies and then deletes."""
    source, target = os.fsdecode(src), os.fsdecode(dst)
    (storage, old), (other, new) = locate(source), locate(target)
    if storage != other:
        reason = "it is on another filesystem than the source; use copy and then remove"
        raise file_error(UnimplementedError, target, reason)
    is_directory = stat(source).is_directory
    found = _check_target(target, overwrite)
    if old == new:
        return
    if found and found.is_directory != is_directory:
        reason = "a file and a directory cannot replace each other"
        raise file_error(FailedPreconditionError, target, reason)
    if found and is_directory and _entries(target):
        raise file_error(FailedPreconditionError, target, "the directory is not empty")
    if not old or new.startswith((f"{old}/", old + os.sep)):
        raise file_error(InvalidArgumentError, target, "it lies inside the source")
    with translated(target):
        storage.move(old, new)


def _check_target(path: str, overwrite: bool) -> FileStatistics | None:
    found = _find(path)
    if found and not overwrite:
        raise file_error(AlreadyExistsError, path, "it exists already; pass overwrite=True")
    return found


def _mode_of(path: str | None) -> int:
    if path is None:
        return DEFAULT_MODE
    storage, inner = locate(path)
    with translated(path):
        return storage.mode_of(inner)


def remove_unless_open(path: str) -> bool:
    """Whether the file is gone. Windows keeps one that is open."""
    try:
        remove(path)
    except OpError as failure:
        if is_in_use(failure):
            return False
        if not isinstance(failure, NotFoundError):
            raise
    return True


def create(path: str, chunks: Chunks, like: str | None = None) -> None:
    """`Storage.create`, on any path. The file is as private as the one at `like`."""
    storage, inner = locate(path)
    with translated(path):
        storage.create(inner, chunks, _mode_of(like))


def replace(path: str, chunks: Chunks, like: str | None = None) -> None:
    """`Storage.replace`, on any path. A new file is as private as the one at `like`."""
    storage, inner = locate(path)
    with translated(path):
        storage.replace(inner, chunks, _mode_of(like))
