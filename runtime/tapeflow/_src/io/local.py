"""The local disk. It goes round fsspec, which cannot sync, and is slow to import."""

import contextlib
import errno
import functools
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from tapeflow._src.io.storage import DEFAULT_MODE, Chunks, FileStatistics, Storage, os_error

_OWNER_ONLY = 0o600
_PAUSES = (0.01, 0.03, 0.1, 0.3, 0)  # In seconds.


class LocalStorage(Storage):
    def stat(self, path: str) -> FileStatistics:
        found = os.stat(path)  # noqa: PTH116 (a Path would take "" for ".")
        return FileStatistics(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))

    def open_reader(self, path: str) -> BinaryIO:
        with self._no_directory(path):
            return Path(path).open("rb")

    def open_writer(self, path: str, append: bool = False, mode: int = DEFAULT_MODE) -> BinaryIO:
        opener = functools.partial(os.open, mode=mode)
        with self._no_directory(path):
            return open(path, "ab", opener=opener) if append else open(path, "wb", opener=opener)

    def entries(self, path: str) -> dict[str, bool]:
        if Path(path).is_file():  # Windows has several errors for it.
            raise os_error(errno.ENOTDIR)
        with os.scandir(path or ".") as found:
            return {entry.name: entry.is_dir() for entry in found}

    def make_directories(self, path: str) -> None:
        absolute = Path(path).absolute()
        new = [each for each in (absolute, *absolute.parents) if not each.exists()]
        absolute.mkdir(parents=True, exist_ok=True)
        for each in new:
            self.sync_name(str(each))

    def remove_file(self, path: str) -> None:
        with self._no_directory(path):
            _once_it_is_closed(Path(path).unlink, path)

    def remove_tree(self, path: str) -> None:
        import shutil  # Slow to import, for a program that only reads.

        shutil.rmtree(path)

    def move(self, source: str, target: str) -> None:
        if os.name == "nt" and Path(source).is_dir() and Path(target).is_dir():
            _replace_directory(Path(source), Path(target))
        else:
            _once_it_is_closed(lambda: Path(source).replace(target), target)

    def replace(self, path: str, chunks: Chunks, mode: int = DEFAULT_MODE) -> None:
        """Like a plain write, this keeps links, permissions, and devices and pipes."""
        old = Path(path)
        if old.exists() and not (old.is_file() or old.is_dir()):
            with old.open("wb") as file:
                file.writelines(chunks)
            return
        target = os.path.realpath(path) if old.is_symlink() else path
        super().replace(target, chunks, _OWNER_ONLY if old.exists() else mode)

    def mode_of(self, path: str) -> int:
        file = Path(path)
        return (file.stat().st_mode & 0o777) | _OWNER_ONLY if file.is_file() else DEFAULT_MODE

    def inherit_access(self, old: str, new: str) -> None:
        import shutil

        if not Path(old).exists():
            return
        before, file = Path(old).stat(), Path(new)
        if sys.platform != "win32":
            for owner in (-1, before.st_uid):  # Anyone may choose a group that they are in.
                with contextlib.suppress(OSError):
                    os.chown(new, owner, before.st_gid)
        with contextlib.suppress(OSError):  # Some mounts have no permissions.
            shutil.copystat(old, new)
            os.utime(new)
            if file.stat().st_gid != before.st_gid:  # Its group gets what all others do.
                file.chmod(before.st_mode & 0o707 | (before.st_mode & 0o007) << 3)

    def is_link(self, path: str) -> bool:
        return Path(path).is_symlink()

    def sync_file(self, file: BinaryIO) -> None:
        file.flush()
        os.fsync(file.fileno())

    def sync_name(self, path: str) -> None:
        # Windows, and a directory that may be written but not read, cannot be opened.
        with contextlib.suppress(PermissionError):
            directory = os.open(Path(path).parent, os.O_RDONLY)
            try:
                os.fsync(directory)
            except OSError as failure:
                if failure.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some mounts have no need.
                    raise
            finally:
                os.close(directory)

    @contextlib.contextmanager
    def _no_directory(self, path: str) -> Iterator[None]:
        """For a directory in a file's place, Windows and macOS say that permission is denied."""
        try:
            yield
        except PermissionError:
            self.refuse_directory(path)
            raise


def _once_it_is_closed(change: Callable[[], object], path: str) -> None:
    """Windows neither deletes nor replaces an open file. Most readers soon close it."""
    for pause in _PAUSES:
        try:
            change()
            return
        except PermissionError:
            if os.name != "nt" or not (Path(path).is_file() and os.access(path, os.W_OK)):
                raise
        time.sleep(pause)
    raise OSError(errno.EBUSY, "it is open, in this program or another")


def _replace_directory(source: Path, empty: Path) -> None:
    """Windows renames nothing onto a directory."""
    if not source.samefile(empty):  # As when only the case of its name changes.
        empty.rmdir()
    try:
        source.rename(empty)
    except OSError:
        empty.mkdir(exist_ok=True)
        raise


LOCAL = LocalStorage()
