"""The local disk. It goes round fsspec, which cannot sync, and is slow to import."""

import contextlib
import errno
import os
import stat
from pathlib import Path
from typing import BinaryIO

from tapeflow._src.io.storage import Chunks, FileStatistics, Storage


class LocalStorage(Storage):
    def stat(self, path: str) -> FileStatistics:
        found = os.stat(path)  # noqa: PTH116 (a Path would take "" for ".")
        return FileStatistics(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))

    def open_reader(self, path: str) -> BinaryIO:
        return Path(path).open("rb")

    def open_writer(self, path: str, append: bool = False) -> BinaryIO:
        return Path(path).open("ab") if append else Path(path).open("wb")

    def entries(self, path: str) -> dict[str, bool]:
        with os.scandir(path or ".") as found:
            return {entry.name: entry.is_dir() for entry in found}

    def make_directories(self, path: str) -> None:
        absolute = Path(path).absolute()
        new = [each for each in (absolute, *absolute.parents) if not each.exists()]
        absolute.mkdir(parents=True, exist_ok=True)
        for each in new:
            self.sync_name(str(each))

    def remove_file(self, path: str) -> None:
        Path(path).unlink()

    def remove_tree(self, path: str) -> None:
        import shutil  # Slow to import, for a program that only reads.

        shutil.rmtree(path)

    def move(self, source: str, target: str) -> None:
        Path(source).replace(target)

    def replace(self, path: str, chunks: Chunks) -> None:
        """Like a plain write, this keeps links, permissions, and devices and pipes."""
        old = Path(path)
        if not old.exists() or old.is_dir():
            super().replace(path, chunks)
        elif old.is_file():
            mode = stat.S_IMODE(old.stat().st_mode)
            super().replace(str(old.resolve()), chunks)
            with contextlib.suppress(OSError):  # Some mounts have no permissions.
                old.chmod(mode)
        else:
            with old.open("wb") as file:
                file.writelines(chunks)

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
