"""Where the keys and values of a table come from."""

import os

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, TensorLike
from tapeflow._src.base.dtypes import DType, as_dtype
from tapeflow._src.base.errors import InvalidArgumentError, error
from tapeflow._src.export import export
from tapeflow._src.io.failures import file_error
from tapeflow._src.io.file import GFile
from tapeflow._src.io.schemes import PathLike
from tapeflow._src.strings.kernels import Text, as_bytes
from tapeflow._src.strings.numbers import parser_of
from tapeflow._src.values.conversion import convert_to_tensor


@export("lookup.KeyValueTensorInitializer")
class KeyValueTensorInitializer:
    """A vector of keys, and one of their values."""

    _is_filled = False  # A subclass may give only the dtypes, for a table that awaits its keys.

    def __init__(
        self,
        keys: TensorLike,
        values: TensorLike,
        key_dtype: DTypeLike | None = None,
        value_dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        self._keys = convert_to_tensor(keys, key_dtype)
        self._values = convert_to_tensor(values, value_dtype)
        self._is_filled = True

    @property
    def key_dtype(self) -> DType:
        """The dtype of the keys."""
        return self._keys.dtype

    @property
    def value_dtype(self) -> DType:
        """The dtype of the values."""
        return self._values.dtype

    def _entries(self) -> tuple[Tensor, Tensor]:
        if not self._is_filled:
            return convert_to_tensor([], self.key_dtype), convert_to_tensor([], self.value_dtype)
        return self._keys, self._values


@export("lookup.TextFileIndex")
class TextFileIndex:
    """What a `TextFileInitializer` takes in place of the number of a column."""

    WHOLE_LINE = -2
    LINE_NUMBER = -1


@export("lookup.TextFileInitializer")
class TextFileInitializer:
    """A file with an entry on each line. It is read once, when the table is made."""

    def __init__(
        self,
        filename: PathLike | Tensor,
        key_dtype: DTypeLike,
        key_index: int,
        value_dtype: DTypeLike,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: Text = "\t",
        name: str | None = None,
        value_index_offset: int = 0,
    ) -> None:
        """Each index is a column, counted from 0, or one of `TextFileIndex`.

        `vocab_size` takes only so many lines, and the offset is added to line numbers.
        """
        self._columns = (as_dtype(key_dtype), key_index), (as_dtype(value_dtype), value_index)
        for dtype, index in self._columns:
            if index < TextFileIndex.WHOLE_LINE:
                raise error(ValueError, f"{index} is neither a column nor one of TextFileIndex")
            if index == TextFileIndex.LINE_NUMBER and dtype is not dtypes.int64:
                raise error(ValueError, f"line numbers are int64, not {dtype.name}")
        if (vocab_size is not None and vocab_size <= 0) or len(as_bytes(delimiter)) != 1:
            raise error(ValueError, "vocab_size must be positive, and the delimiter one byte")
        self._path = os.fsdecode(filename.numpy() if isinstance(filename, Tensor) else filename)
        self._count = vocab_size
        self._delimiter = as_bytes(delimiter)
        self._offset = value_index_offset

    @property
    def key_dtype(self) -> DType:
        """The dtype of the keys."""
        return self._columns[0][0]

    @property
    def value_dtype(self) -> DType:
        """The dtype of the values."""
        return self._columns[1][0]

    def _entries(self) -> tuple[Tensor, Tensor]:
        with GFile(self._path, "rb") as file:
            lines = file.read().replace(b"\r", b"").split(b"\n")
        lines = (lines if lines[-1] else lines[:-1])[: self._count]
        try:
            if self._count not in (None, len(lines)):
                raise ValueError(f"it has {len(lines)} lines, fewer than vocab_size")
            if not all(lines):
                raise ValueError(f"line {lines.index(b'') + 1} is empty")
            keys, values = (self._column(lines, *each) for each in self._columns)
        except ValueError as mistake:
            raise file_error(InvalidArgumentError, self._path, str(mistake)) from None
        return keys, values

    def _column(self, lines: list[bytes], dtype: DType, index: int) -> Tensor:
        if index == TextFileIndex.LINE_NUMBER:
            return to_tensor(list(range(self._offset, self._offset + len(lines))), dtype)
        parse, found = parser_of(dtype), []
        for number, line in enumerate(lines, 1):
            try:
                found.append(parse(line if index < 0 else line.split(self._delimiter)[index]))
            except IndexError:
                raise ValueError(f"line {number} has no column {index}") from None
        return to_tensor(found, dtype)
