"""Object stores: buckets of whole objects, with no true directories, renames or appends."""

import contextlib
import errno
from collections.abc import Iterator
from glob import has_magic
from typing import BinaryIO

from fsspec.spec import AbstractBufferedFile

from tapeflow._src.io.remote import FsspecStorage
from tapeflow._src.io.storage import DEFAULT_MODE, Chunks, FileStatistics

STORE_PROTOCOLS = frozenset({"abfs", "gcs", "gs", "lakefs", "oci", "oss", "s3", "tos"})


class ObjectStore(FsspecStorage):
    """A path starts with a bucket, which is never made or deleted."""

    def stat(self, path: str) -> FileStatistics:
        """Few may list the buckets, which is how clients learn that the root exists."""
        return super().stat(path) if path else FileStatistics(0, 0, is_directory=True)

    def open_writer(self, path: str, append: bool = False, mode: int = DEFAULT_MODE) -> BinaryIO:
        # gcsfs overwrites when told to append, adlfs fails, and s3fs reads the path as a pattern.
        can_append = "s3" in self._protocols and not has_magic(path)
        if not append or can_append or not self.find(path):
            return super().open_writer(path, append)
        with self._upload(path) as writer:
            for chunk in self._chunks(path):
                writer.write(chunk)
        return writer

    def replace(self, path: str, chunks: Chunks, mode: int = DEFAULT_MODE) -> None:
        """An upload shows only when it is closed, so it needs no other name."""
        if not self._filesystem.async_impl:  # Other clients cannot call an upload off.
            super().replace(path, chunks)
            return
        with self._upload(path) as writer:
            for chunk in chunks:
                writer.write(chunk)
        writer.close()

    def remove_tree(self, path: str) -> None:
        if not path:
            raise OSError(errno.EINVAL, "this would empty every bucket; name one")
        super().remove_tree(path)

    def _make_below(self, existing: str, path: str) -> None:
        """fsspec's `makedirs` would make nothing but the bucket."""
        if not existing:
            bucket = path.partition("/")[0]
            fix = "check its name, or make it with the cloud's tools"
            raise OSError(errno.ENOENT, f"there is no bucket {bucket!r}; {fix}")

    def _remove_directory(self, path: str) -> None:
        if "/" not in path:
            return
        for marker in (f"{path}/", path):  # By such an object, other tools mark a directory.
            if self._is_directory(path):
                with contextlib.suppress(FileNotFoundError):
                    self._filesystem.rm_file(marker)
        super()._remove_directory(path)

    def _can_rename(self, source: str, target: str, *, is_directory: bool) -> bool:
        return False

    def _copy_file(self, source: str, target: str) -> None:
        if self._is_adlfs:
            self.replace(target, self._chunks(source))  # adlfs does not wait for a copy to end.
        else:
            super()._copy_file(source, target)

    def _listed(self, path: str) -> list[tuple[str, bool]]:
        listed = super()._listed(path)
        if listed or not self._is_adlfs:
            return listed
        # Of a directory that another tool has marked, adlfs lists only the marker.
        below = self._filesystem.find(path, withdirs=True)
        names = {each.removeprefix(f"{path}/").partition("/")[0] for each in below}
        return [(name, self._is_directory(f"{path}/{name}")) for name in sorted(names)]

    @property
    def _is_adlfs(self) -> bool:
        return "abfs" in self._protocols and self._filesystem.async_impl

    @contextlib.contextmanager
    def _upload(self, path: str) -> Iterator[BinaryIO]:
        """A file that the block leaves open or, if it fails, unsent."""
        writer = super().open_writer(path)
        try:
            yield writer
        except BaseException:
            if isinstance(writer, AbstractBufferedFile):
                writer.closed = True  # Or it would be sent when it is collected.
                with contextlib.suppress(Exception):  # The first failure is the one to report.
                    writer.discard()
            raise
