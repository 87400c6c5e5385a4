"""An open file on any filesystem."""

import contextlib
import io
import os
from collections.abc import Iterable
from typing import Any, BinaryIO, Self

from tapeflow._src.base.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    PermissionDeniedError,
)
from tapeflow._src.export import export
from tapeflow._src.io.failures import file_error, translated
from tapeflow._src.io.schemes import PathLike, locate


@export("io.gfile.GFile")
class GFile:
    """A file that is opened at its first use. Text is UTF-8, and sizes and positions count bytes.

    The mode is "r", "w" or "a", with "b" for bytes. With "+" it can be both read and written, at
    positions that are independent: as in TensorFlow, the first write in "r+" empties the file.
    An object store shows what was written only after `close`.
    """

    def __init__(self, name: PathLike, mode: str = "r") -> None:
        self._name, self._mode = os.fsdecode(name), mode
        if mode.replace("b", "", 1) not in ("r", "w", "a", "r+", "w+", "a+"):
            reason = f"the mode is r, w or a, perhaps with b and +, not {mode!r}"
            raise file_error(InvalidArgumentError, self._name, reason)
        self._reader: BinaryIO | None = None
        self._writer: BinaryIO | None = None
        self._is_closed = False

    @property
    def name(self) -> str:
        """The path."""
        return self._name

    @property
    def mode(self) -> str:
        """The mode, as it was given."""
        return self._mode

    @property
    def closed(self) -> bool:
        """Whether `close` was called."""
        return self._is_closed

    def readable(self) -> bool:
        """Whether the mode allows reading."""
        return "r" in self._mode or "+" in self._mode

    def writable(self) -> bool:
        """Whether the mode allows writing."""
        return "r" not in self._mode or "+" in self._mode

    def seekable(self) -> bool:
        """Whether `seek` works, which it does for reading alone."""
        return self.readable()

    def size(self) -> int:
        """The length of the file."""
        self.flush()
        storage, path = locate(self._name)
        with translated(self._name):
            return storage.stat(path).length

    def read(self, n: int | None = -1) -> Any:
        """Up to `n` bytes, or all the rest. Text goes on to the end of its last character."""
        reader = self._open_reader()
        with translated(self._name):
            data = reader.read(-1 if n is None or n < 0 else n)
            if "b" not in self._mode:
                data += reader.read(_bytes_lacking(data))
        return self._decoded(data)

    def readinto(self, buffer: Any) -> int:
        """Fill a buffer as far as the file goes. Returns the number of bytes."""
        reader: Any = self._open_reader()
        with translated(self._name):
            return int(reader.readinto(buffer))

    def readline(self) -> Any:
        """The next line, or nothing at the end. In text, CRLF becomes LF."""
        reader = self._open_reader()
        with translated(self._name):
            line = reader.readline()
        return line if "b" in self._mode else self._decoded(line).replace("\r\n", "\n")

    def readlines(self) -> list[Any]:
        """The remaining lines."""
        return list(self)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Move the position for reading, from the start (0), from here (1) or from the end (2)."""
        if not self.seekable():  # zipfile, for one, tries it and expects an OSError.
            raise io.UnsupportedOperation(f"the mode {self._mode!r} does not allow seeking")
        reader = self._open_reader()
        with translated(self._name):
            return reader.seek(offset, whence)

    def tell(self) -> int:
        """The position for reading or, in a file that is only written, for writing."""
        file = self._open_reader() if self.readable() else self._open_writer()
        with translated(self._name):
            return file.tell()

    def write(self, file_content: str | bytes | bytearray | memoryview) -> int:
        """Write text or bytes, in either mode. Returns their length."""
        data = file_content.encode() if isinstance(file_content, str) else memoryview(file_content)
        writer = self._open_writer()
        with translated(self._name):
            writer.write(data)
        return data.nbytes if isinstance(data, memoryview) else len(file_content)

    def writelines(self, lines: Iterable[str | bytes]) -> None:
        """Write each, adding nothing between them."""
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        """Hand what was written to the filesystem."""
        if self._writer is not None:
            with translated(self._name):
                self._writer.flush()

    def close(self) -> None:
        """Finish writing. In "w" and "a", this makes the file even if nothing was written."""
        if self._is_closed:
            return
        try:
            if not self.readable():
                self._open_writer()
        finally:
            files, self._reader, self._writer = (self._reader, self._writer), None, None
            self._is_closed = True
            with translated(self._name), contextlib.ExitStack() as closing:
                for file in files:
                    if file is not None:
                        closing.callback(file.close)

    def next(self) -> Any:
        """The next line. Raises StopIteration at the end."""
        if line := self.readline():
            return line
        raise StopIteration

    def __next__(self) -> Any:
        return self.next()

    def __iter__(self) -> Self:
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_reader(self) -> BinaryIO:
        self.flush()
        if self._reader is None:
            self._require(self.readable(), "reading")
            storage, path = locate(self._name)
            with translated(self._name):
                self._reader = storage.open_reader(path)
        return self._reader

    def _open_writer(self) -> BinaryIO:
        if self._writer is None:
            self._require(self.writable(), "writing")
            storage, path = locate(self._name)
            with translated(self._name):
                self._writer = storage.open_writer(path, append="a" in self._mode)
        return self._writer

    def _require(self, is_allowed: bool, use: str) -> None:
        if self._is_closed:
            raise file_error(FailedPreconditionError, self._name, "the file is closed")
        if not is_allowed:
            reason = f"the mode {self._mode!r} does not allow {use}"
            raise file_error(PermissionDeniedError, self._name, reason)

    def _decoded(self, data: bytes) -> Any:
        return data if "b" in self._mode else data.decode()


def _bytes_lacking(text: bytes) -> int:
    """How many more bytes the last character of UTF-8 text needs."""
    for present, byte in enumerate(reversed(text[-3:]), 1):
        if byte >> 6 != 0b10:
            length = 4 if byte >= 0xF0 else 3 if byte >= 0xE0 else 2 if byte >= 0xC0 else 1
            return max(length - present, 0)
    return 0
