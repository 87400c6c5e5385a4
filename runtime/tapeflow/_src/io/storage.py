"""What each kind of filesystem must do. Failures are OSErrors, which `failures` translates."""

import contextlib
import errno
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

from tapeflow._src.export import export

Chunks = Iterable[bytes | memoryview]
CHUNK_BYTES = 8 << 20
# The permissions of a new file, less the umask, where the filesystem has any.
DEFAULT_MODE = 0o666
# What `replace` adds to a file's name until the file is whole.
TEMPORARY_SUFFIX = r"\.[0-9a-f]{16}\.tmp"


@export("io.gfile.FileStatistics")
class FileStatistics(NamedTuple):
    """What `stat` returns. `mtime_nsec` is 0 where the filesystem keeps no times."""

    length: int
    mtime_nsec: int
    is_directory: bool


def os_error(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def unique_token() -> str:
    return os.urandom(8).hex()


class Storage(ABC):
    @abstractmethod
    def stat(self, path: str) -> FileStatistics: ...

    @abstractmethod
    def open_reader(self, path: str) -> BinaryIO:
        """A buffered file that can seek."""

    @abstractmethod
    def open_writer(
        self, path: str, append: bool = False, mode: int = DEFAULT_MODE
    ) -> BinaryIO: ...

    @abstractmethod
    def entries(self, path: str) -> dict[str, bool]:
        """The names in a directory, and whether each is a directory."""

    @abstractmethod
    def make_directories(self, path: str) -> None: ...

    @abstractmethod
    def remove_file(self, path: str) -> None: ...

    @abstractmethod
    def remove_tree(self, path: str) -> None: ...

    @abstractmethod
    def move(self, source: str, target: str) -> None:
        """Rename a file or directory. A reader of a file at `target` sees the old or the new."""

    def is_link(self, path: str) -> bool:
        return False

    def mode_of(self, path: str) -> int:
        """The permissions for a new file that must be as private as this one, if there is one."""
        return DEFAULT_MODE

    def inherit_access(self, old: str, new: str) -> None:  # noqa: B027
        """Let those use `new` who may use `old`, if there is such a file."""

    def sync_file(self, file: BinaryIO) -> None:  # noqa: B027
        """Make what was written outlive a power cut. A server has done so once it answers."""

    def sync_name(self, path: str) -> None:  # noqa: B027
        """The same for a file's entry in its directory."""

    def find(self, path: str) -> FileStatistics | None:
        try:
            return self.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def refuse_directory(self, path: str) -> None:
        if (found := self.find(path)) and found.is_directory:
            raise os_error(errno.EISDIR)

    def create(self, path: str, chunks: Chunks, mode: int = DEFAULT_MODE) -> None:
        """Write a durable file under a name that nothing uses yet, or leave none."""
        file = self.open_writer(path, mode=mode)
        try:
            with file:
                for chunk in chunks:
                    file.write(chunk)
                self.sync_file(file)
            self.sync_name(path)
        except BaseException:
            self._abandon(path)
            raise

    def replace(self, path: str, chunks: Chunks, mode: int = DEFAULT_MODE) -> None:
        """Write a durable file that takes the place of any old one only when it is whole."""
        self.refuse_directory(path)
        temporary = f"{path}.{unique_token()}.tmp"
        self.create(temporary, chunks, mode)
        try:
            self.inherit_access(path, temporary)
            self.move(temporary, path)
        except BaseException:
            self._abandon(temporary)
            raise
        self.sync_name(path)

    def _abandon(self, path: str) -> None:
        with contextlib.suppress(Exception):  # The first failure is the one to report.
            self.remove_file(path)
