"""Stages that read files."""

from __future__ import annotations

import codecs
import functools
import os
import re
from collections.abc import Sequence
from typing import BinaryIO, ClassVar

from tapeflow._native import Tensor, string_tensor, texts_of
from tapeflow._src.base.aliases import IntLike
from tapeflow._src.base.errors import InvalidArgumentError, invalid
from tapeflow._src.data.stages.base import Stage, Transform, at_least
from tapeflow._src.data.stages.columns import Dense
from tapeflow._src.data.stages.rows import Rows
from tapeflow._src.data.stages.workers import stop_if_abandoned
from tapeflow._src.data.structure import Element
from tapeflow._src.graph.shapes.algebra import MisfitError
from tapeflow._src.io import gfile, tfrecords
from tapeflow._src.io.failures import file_error, translated, without_secrets
from tapeflow._src.io.fields import damage_in, require
from tapeflow._src.parsing import csv
from tapeflow._src.values.arrays import array_of, tensor_from


def matching(patterns: Tensor) -> Rows:
    given = list(map(os.fsdecode, texts_of(patterns)))
    if not (paths := sorted(map(os.fsencode, gfile.glob(given)))):
        raise invalid(f"no files match {without_secrets(', '.join(given))}")
    return Rows.whole([Dense(string_tensor(paths, [len(paths)]))])


class Files(Transform):
    """The records of each file that its input names. A damaged file ends with its error."""

    saved: ClassVar[tuple[str, ...]] = ("path", "position")

    def __init__(self, names: Stage, compression: Tensor, is_remote: bool) -> None:
        super().__init__(names)
        self.compression = tfrecords.compression_named(compression.numpy())
        self.waits |= is_remote

    def begin(self, file: BinaryIO) -> None:
        """Pass over what comes before the records."""

    def read(self, file: BinaryIO) -> Element | None:
        """`MisfitError` gives up only the record, and any other error the file."""
        raise NotImplementedError

    def start(self) -> None:
        super().start()
        self.path: str | None = None
        self.file: _OpenFile | None = None
        self.position = 0

    def next(self) -> Element | None:
        while True:
            if self.path is None:
                if (name := self.input.next()) is None:
                    return None
                self.path, self.position = os.fsdecode(name[0].numpy()), 0
            path, element = self.path, None
            try:
                file = self._open_file(path)
                element = self.read(file)
                self.position = file.tell()
            except MisfitError as mistake:
                reason, self.position = f"at byte {self.position}, {mistake}", file.tell()
                raise file_error(InvalidArgumentError, path, reason) from None
            except Exception:
                self.path = self.file = None
                with translated(path), damage_in(path):
                    raise
            if element is not None:
                return element
            self.path = self.file = None
            stop_if_abandoned()

    def _open_file(self, path: str) -> BinaryIO:
        """A forked child opens its own, as it would move the position of its parent's."""
        if self.file is None or self.file.process != os.getpid():
            self.file = _OpenFile(tfrecords.opened(path, self.compression, self.position))
            if not self.position:
                self.begin(self.file.stream)
        return self.file.stream


class _OpenFile:
    def __init__(self, stream: BinaryIO) -> None:
        self.stream, self.process = stream, os.getpid()

    def __del__(self) -> None:
        self.stream.close()


def _scalar(record: bytes | None) -> Element | None:
    return None if record is None else [string_tensor([record], ())]


class Lines(Files):
    def read(self, file: BinaryIO) -> Element | None:
        line = file.readline()
        return _scalar(line.removesuffix(b"\n").removesuffix(b"\r") if line else None)


class Records(Files):
    def read(self, file: BinaryIO) -> Element | None:
        return _scalar(tfrecords.next_record(file))


class FixedRecords(Files):
    """It reads as far ahead as the footer is long, since a compressed file has no known size."""

    saved = (*Files.saved, "ahead")

    def __init__(
        self, names: Stage, compression: Tensor, is_remote: bool, sizes: Sequence[IntLike]
    ) -> None:
        super().__init__(names, compression, is_remote)
        self.length = at_least(1, "record_bytes", sizes[0])
        self.header = at_least(0, "header_bytes", sizes[1])
        self.footer = at_least(0, "footer_bytes", sizes[2])
        self.ahead = string_tensor([b""], ())

    def begin(self, file: BinaryIO) -> None:
        start = tfrecords.read_up_to(file, self.header + self.footer)
        require(len(start) == self.header + self.footer, "it is shorter than its header and footer")
        self.ahead = string_tensor([start[self.header :]], ())

    def read(self, file: BinaryIO) -> Element | None:
        if not (fresh := tfrecords.read_up_to(file, self.length)):
            return None
        if len(fresh) < self.length:
            raise MisfitError(f"{len(fresh)} bytes are left over for a record of {self.length}")
        data = self.ahead.numpy() + fresh
        self.ahead = string_tensor([data[self.length :]], ())
        return _scalar(data[: self.length])


class Table(Files):
    def __init__(
        self,
        names: Stage,
        compression: Tensor,
        is_remote: bool,
        defaults: Sequence[Tensor],
        dialect: csv.Dialect,
        has_header: bool,
    ) -> None:
        super().__init__(names, compression, is_remote)
        self.dtypes = [each.dtype for each in defaults]
        self.parse = csv.parser_for(list(map(array_of, defaults)), dialect)
        self.dialect, self.has_header = dialect, has_header

    def begin(self, file: BinaryIO) -> None:
        if self.has_header:
            next_row(file, self.dialect)

    def read(self, file: BinaryIO) -> Element | None:
        """A blank line is passed over, unless it may be a row of one empty field."""
        may_be_blank = len(self.dtypes) == 1 and not self.dialect.columns
        while (row := next_row(file, self.dialect)) == b"" and not may_be_blank:
            pass
        if row is None:
            return None
        try:
            fields = csv.fields_of(row, self.dialect) or [b""]
            return list(map(tensor_from, self.parse(fields), self.dtypes))
        except ValueError as mistake:
            raise MisfitError(str(mistake)) from None


def next_row(file: BinaryIO, dialect: csv.Dialect) -> bytes | None:
    """A line break within quotes is part of its field. Spreadsheets start a file with a BOM."""
    mark = b"" if file.tell() else codecs.BOM_UTF8
    if not (line := file.readline().removeprefix(mark)):
        return None
    lines = [line]
    while (
        dialect.has_quotes and b'"' in line and _ends_in_quotes(dialect.delimiter).fullmatch(line)
    ):
        if not (more := file.readline()):
            break
        lines.append(more)
        line = b'"' + more
    return b"".join(lines).rstrip(b"\r\n")


@functools.lru_cache(8)
def _ends_in_quotes(delimiter: bytes) -> re.Pattern[bytes]:
    end, quoted = re.escape(delimiter), rb'"(?:[^"]|"")*+'
    return re.compile(rb'(?:(?:%s"|[^"%s]*+)%s)*+%s' % (quoted, end, end, quoted))
