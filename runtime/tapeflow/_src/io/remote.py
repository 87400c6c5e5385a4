"""Any fsspec filesystem. Only methods that take a path literally are used, as others expand `*`."""

import datetime
import errno
import io
import posixpath
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from fsspec import AbstractFileSystem
from fsspec.implementations.memory import MemoryFileSystem

from tapeflow._src.io.blocks import cached_reader
from tapeflow._src.io.storage import CHUNK_BYTES, FileStatistics, Storage, os_error

# An object store has no directories but those with objects in them. Listings leave this one out.
_PLACEHOLDER = ".tapeflow-directory"
# S3 takes 10,000 parts, so an object can have 160 GiB. A part is held in memory a few times over.
_UPLOAD_PART_BYTES = 16 << 20


class RamFileSystem(MemoryFileSystem):  # type: ignore[misc]
    """fsspec's memory, but each reader has a position of its own."""

    def _open(self, path: str, mode: str = "rb", **options: Any) -> Any:
        if mode == "rb":
            return io.BytesIO(self.store[self._strip_protocol(path)].getvalue())
        return super()._open(path, mode, **options)


class FsspecStorage(Storage):
    def __init__(self, filesystem: AbstractFileSystem) -> None:
        self._filesystem = filesystem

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

        def fetch(start: int, end: int) -> bytes:
            file.seek(start)
            return cast("bytes", file.read(end - start))

        return cached_reader(getattr(file, "size", None) or found.length, fetch, file.close)

    def open_writer(self, path: str, append: bool = False) -> BinaryIO:
        self.refuse_directory(path)
        mode = "ab" if append and self.find(path) else "wb"  # Not all can append to nothing.
        return cast("BinaryIO", self._filesystem.open(path, mode, block_size=_UPLOAD_PART_BYTES))

    def entries(self, path: str) -> dict[str, bool]:
        listed = self._listed(path)
        return {name: listed[name] for name in listed if name not in ("", _PLACEHOLDER)}

    def make_directories(self, path: str) -> None:
        existing = path
        while not (found := self.find(existing)) and existing != posixpath.dirname(existing):
            existing = posixpath.dirname(existing)
        if found and not found.is_directory:
            raise os_error(errno.ENOTDIR)
        if found and existing == path:
            return
        self._filesystem.makedirs(path, exist_ok=True)
        if not self.find(path):
            self.create(f"{path}/{_PLACEHOLDER}", [])

    def remove_file(self, path: str) -> None:
        if self.stat(path).is_directory:
            raise os_error(errno.EISDIR)
        self._filesystem.rm_file(path)

    def remove_tree(self, path: str) -> None:
        for name, is_directory in self._listed(path).items():
            (self.remove_tree if is_directory else self._filesystem.rm_file)(f"{path}/{name}")
        if self.find(path):
            self._filesystem.rmdir(path)

    def move(self, source: str, target: str) -> None:
        if type(self._filesystem).mv is not AbstractFileSystem.mv:  # It can really rename.
            self._filesystem.mv(source, target)
        elif self.stat(source).is_directory:
            self._copy_tree(source, target)
            self.remove_tree(source)
        else:
            self._copy_file(source, target)
            self._filesystem.rm_file(source)

    def _copy_tree(self, source: str, target: str) -> None:
        self.make_directories(target)
        for name, is_directory in self.entries(source).items():
            copy = self._copy_tree if is_directory else self._copy_file
            copy(f"{source}/{name}", f"{target}/{name}")

    def _copy_file(self, source: str, target: str) -> None:
        try:
            self._filesystem.cp_file(source, target)
        except NotImplementedError:
            with self.open_reader(source) as reader, self.open_writer(target) as writer:
                while chunk := reader.read(CHUNK_BYTES):
                    writer.write(chunk)

    def _listed(self, path: str) -> dict[str, bool]:
        if not self.stat(path).is_directory:
            raise os_error(errno.ENOTDIR)
        return dict(_children(path, self._filesystem.ls(path, detail=True)))


def _children(directory: str, listing: list[dict[str, Any]]) -> Iterator[tuple[str, bool]]:
    for info in listing:
        path = info["name"].rstrip("/")
        if path != directory:
            yield posixpath.basename(path), info["type"] == "directory"
        elif info["type"] == "file":  # Other tools mark a directory with an object named "name/".
            yield "", False


def _modified(info: dict[str, Any]) -> int:
    """fsspec leaves the key to each filesystem."""
    time = next(filter(None, map(info.get, ("mtime", "LastModified", "created"))), 0)
    seconds = time.timestamp() if isinstance(time, datetime.datetime) else time
    return int(seconds * 1e9) if isinstance(seconds, (int, float)) else 0
