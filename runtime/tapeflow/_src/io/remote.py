"""Any fsspec filesystem. Only methods that take a path literally are used, as others expand `*`."""

import datetime
import errno
import functools
import io
import posixpath
from collections.abc import Iterator
from glob import has_magic
from typing import Any, BinaryIO, cast

from fsspec import AbstractFileSystem
from fsspec.implementations.memory import MemoryFileSystem

from tapeflow._src.io.blocks import cached_reader
from tapeflow._src.io.storage import CHUNK_BYTES, DEFAULT_MODE, FileStatistics, Storage, os_error

# An object store has no directories but those with objects in them. Listings leave this one out.
_PLACEHOLDER = ".tapeflow-directory"
# S3 takes 10,000 parts, so an object can have 160 GiB. A part is held in memory a few times over.
_UPLOAD_PART_BYTES = 16 << 20
# Their `mv` is a true rename. Any other may expand patterns, and pass over directories.
_RENAMING_PROTOCOLS = frozenset({"dbfs", "file", "ftp", "hdfs", "sftp", "smb", "webhdfs"})


class RamFileSystem(MemoryFileSystem):  # type: ignore[misc]
    """fsspec's memory, but each reader has a position of its own."""

    def _open(self, path: str, mode: str = "rb", **options: Any) -> Any:
        if mode == "rb":
            return io.BytesIO(self.store[self._strip_protocol(path)].getvalue())
        return super()._open(path, mode, **options)


def protocols_of(filesystem: AbstractFileSystem) -> frozenset[str]:
    protocol = filesystem.protocol
    return frozenset([protocol] if isinstance(protocol, str) else protocol)


class FsspecStorage(Storage):
    def __init__(self, filesystem: AbstractFileSystem) -> None:
        self._filesystem, self._protocols = filesystem, protocols_of(filesystem)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FsspecStorage) and self._filesystem is other._filesystem

    def __hash__(self) -> int:
        return id(self._filesystem)

    def stat(self, path: str) -> FileStatistics:
        self._filesystem.invalidate_cache()  # Other processes write here too.
        info = self._filesystem.info(path)
        return FileStatistics(info.get("size") or 0, _modified(info), info["type"] == "directory")

    def open_reader(self, path: str) -> BinaryIO:
        found = self.stat(path)
        if found.is_directory:
            raise os_error(errno.EISDIR)
        file = self._filesystem.open(path, "rb", cache_type="none")
        fetch = functools.partial(self._fetch, file)
        return cached_reader(getattr(file, "size", None) or found.length, fetch, file.close)

    def open_writer(self, path: str, append: bool = False, mode: int = DEFAULT_MODE) -> BinaryIO:
        self.refuse_directory(path)
        how = "ab" if append and self.find(path) else "wb"  # Not all can append to nothing.
        return cast("BinaryIO", self._filesystem.open(path, how, block_size=_UPLOAD_PART_BYTES))

    def entries(self, path: str) -> dict[str, bool]:
        return {name: is_tree for name, is_tree in self._listed(path) if name != _PLACEHOLDER}

    def make_directories(self, path: str) -> None:
        existing = path
        while existing.strip("/") and not self.find(existing):
            existing = posixpath.dirname(existing)
        if existing.strip("/") and not self._is_directory(existing):
            raise os_error(errno.ENOTDIR)
        if existing == path and self.find(path):
            return
        self._make_below(existing, path)
        if not self.find(path):
            self.create(f"{path}/{_PLACEHOLDER}", [])

    def remove_file(self, path: str) -> None:
        if self.stat(path).is_directory and not self.is_link(path):
            raise os_error(errno.EISDIR)
        self._filesystem.rm_file(path)

    def remove_tree(self, path: str) -> None:
        for name, is_directory in self._listed(path):
            below = f"{path}/{name}"
            is_tree = is_directory and not self.is_link(below)
            (self.remove_tree if is_tree else self._filesystem.rm_file)(below)
        self._remove_directory(path)

    def move(self, source: str, target: str) -> None:
        is_directory = self.stat(source).is_directory
        if self._can_rename(source, target, is_directory=is_directory):
            if is_directory:
                self._remove_directory(target)  # It is empty. Some would move the source into it.
            self._filesystem.mv(source, target)
            if not self.find(source):  # Some do nothing, in silence, if the target exists.
                return
        if is_directory:
            self._copy_tree(source, target)
            self.remove_tree(source)
        else:
            self._copy_file(source, target)
            self._filesystem.rm_file(source)

    def is_link(self, path: str) -> bool:
        return "file" in self._protocols and bool(self._filesystem.info(path).get("islink"))

    def _fetch(self, file: BinaryIO, start: int, end: int) -> bytes:
        """A method, so that a reader keeps the filesystem alive: an archive's closes its files."""
        file.seek(start)
        return file.read(end - start)

    def _is_directory(self, path: str) -> bool:
        found = self.find(path)
        return found is not None and found.is_directory

    def _make_below(self, existing: str, path: str) -> None:
        self._filesystem.makedirs(path, exist_ok=True)

    def _remove_directory(self, path: str) -> None:
        if path.strip("/") and self._is_directory(path):
            self._filesystem.rmdir(path)
            if self._is_directory(path):
                raise os_error(errno.ENOTEMPTY)

    def _can_rename(self, source: str, target: str, *, is_directory: bool) -> bool:
        if self._protocols & _RENAMING_PROTOCOLS:
            return True
        has_own = type(self._filesystem).mv is not AbstractFileSystem.mv
        return has_own and not (is_directory or has_magic(source) or has_magic(target))

    def _copy_tree(self, source: str, target: str) -> None:
        self.make_directories(target)
        for name, is_directory in self._listed(source):
            copy = self._copy_tree if is_directory else self._copy_file
            if name != _PLACEHOLDER:
                copy(f"{source}/{name}", f"{target}/{name}")

    def _copy_file(self, source: str, target: str) -> None:
        try:
            self._filesystem.cp_file(source, target)
        except NotImplementedError:
            with self.open_writer(target) as writer:
                for chunk in self._chunks(source):
                    writer.write(chunk)

    def _chunks(self, path: str) -> Iterator[bytes]:
        with self.open_reader(path) as reader:
            yield from iter(lambda: reader.read(CHUNK_BYTES), b"")

    def _listed(self, path: str) -> list[tuple[str, bool]]:
        """Each name, and whether it is a directory. On an object store it may be both."""
        if not self.stat(path).is_directory:
            raise os_error(errno.ENOTDIR)
        listing = self._filesystem.ls(path, detail=True)
        found = {(info["name"].rstrip("/"), info["type"] == "directory") for info in listing}
        return sorted((posixpath.basename(name), kind) for name, kind in found if name != path)


def _modified(info: dict[str, Any]) -> int:
    """fsspec leaves the key to each filesystem."""
    keys = ("mtime", "LastModified", "last_modified", "created")
    time = next(filter(None, map(info.get, keys)), 0)
    seconds = time.timestamp() if isinstance(time, datetime.datetime) else time
    return int(seconds * 1e9) if isinstance(seconds, (int, float)) else 0
