"""The files `prefix.index` and `prefix.data-00000-of-00001`, which hold tensors by name."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from typing import Any, NamedTuple, Self

import numpy as np

from tapeflow._native import Tensor, crc32c, string_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import Shape
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import DataLossError, NotFoundError, UnimplementedError
from tapeflow._src.io.failures import file_error
from tapeflow._src.io.fields import damage_in, require
from tapeflow._src.io.protobuf import Message, text_of, varint_at
from tapeflow._src.io.tfrecords import masked
from tapeflow._src.saving.tensorflow import messages
from tapeflow._src.saving.tensorflow.messages import Input, tensor_from
from tapeflow._src.saving.tensorflow.sorted_table import is_table, read_table

# The first index and the length along each axis. A length of -1 is all of it.
Extents = tuple[tuple[int, int], ...]
_CHECKED_AT_ONCE = 1 << 18  # The checksum then finds the bytes in the cache.
_MOST_OPEN = 32
_SHORT = "it is cut short"


class Entry(NamedTuple):
    dtype_number: int
    shape: Shape
    shard: int
    start: int
    size: int
    checksum: int
    slices: list[Extents]  # If there are any, each has an entry of its own, with the data.


def is_tensorflows(prefix: str) -> bool:
    try:
        with closing(Input(f"{prefix}.index")) as file, damage_in(file.path):
            # Ours is JSON. TensorFlow's starts with a zero, which tells it even if it is cut short.
            return is_table(file) or (file.size > 0 and not file.read(0, 1)[0])
    except NotFoundError:
        return False


class TensorBundle:
    """Data files are opened as they are needed, and closed at the end of a `with` block."""

    def __init__(self, prefix: str) -> None:
        self.prefix, self.index_path = prefix, f"{prefix}.index"
        self._shards: dict[int, Input] = {}
        self._taken: dict[tuple[str, Extents | None], Tensor] = {}
        with closing(Input(self.index_path)) as file, damage_in(self.index_path):
            table = read_table(file)
            header = Message(table.pop(b"", b""))
            self._shard_count = header.integer(1)
            require(self._shard_count > 0, "it has no header")
            if header.integer(2):
                raise file_error(UnimplementedError, file.path, "its numbers are big-endian")
            self._all = {key: _entry(Message(value)) for key, value in table.items()}
            self.entries = {text_of(key): each for key, each in self._all.items() if key[0]}
        self._used: Counter[int] = Counter()
        for entry in self._all.values():
            self._used[entry.shard] += entry.size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._taken.clear()
        self._close_shards()

    def _close_shards(self) -> None:
        while self._shards:
            self._shards.popitem()[1].close()

    def dtype(self, name: str) -> DType:
        with damage_in(self.index_path):
            dtype = messages.dtype_of(self._named(name).dtype_number)
        if dtype is dtypes.LIST:
            reason = f"{name!r} is the state of an iterator or the like, which tapeflow cannot read"
            raise file_error(UnimplementedError, self.index_path, reason)
        return dtype

    def tensor(self, name: str, extents: Extents | None = None) -> Tensor:
        """All of it or a slice, with the checksums verified."""
        entry, dtype = self._named(name), self.dtype(name)
        if extents in entry.slices:
            return self._stored(name, self._piece(name, extents), dtype)
        whole = self._joined(name, dtype) if entry.slices else self._stored(name, entry, dtype)
        return whole if extents is None else whole[_index(extents)]

    def taken(self, name: str, extents: Extents | None = None) -> Tensor:
        """Like `tensor`, but asking again takes no more memory."""
        if (name, extents) not in self._taken:
            self._taken[name, extents] = self.tensor(name, extents)
        return self._taken[name, extents]

    def verify(self, names: Iterable[str]) -> None:
        """Without keeping the values."""
        for name in sorted(filter(None, names), key=lambda name: self.entries[name].start):
            self._verify(name)

    def _verify(self, name: str) -> None:
        entry = self._named(name)
        if entry.slices or self.dtype(name) is dtypes.string:
            self.tensor(name)
            return
        file, total = self._shard_of(entry, self.dtype(name)), 0
        with damage_in(file.path):
            for at in range(0, entry.size, _CHECKED_AT_ONCE):
                length = min(_CHECKED_AT_ONCE, entry.size - at)
                total = crc32c(file.read(entry.start + at, length), total)
            require(masked(total) == entry.checksum, f"the checksum is wrong for {name}")

    def run_of(self, name: str, first: int, shape: Shape) -> Tensor:
        """Consecutive elements of a tensor that is stored whole, and has been verified."""
        entry, dtype = self.entries[name], self.dtype(name)
        file, start = self._shard_of(entry, dtype), entry.start + first * dtype.size
        with damage_in(file.path):
            return tensor_from(dtype, shape, lambda buffer: file.fill(buffer, start))

    def _named(self, name: str) -> Entry:
        if name not in self.entries:
            raise file_error(NotFoundError, self.index_path, f"it has no variable {name!r}")
        return self.entries[name]

    def _shard_of(self, entry: Entry, dtype: DType) -> Input:
        with damage_in(self.index_path):
            count = math.prod(entry.shape)
            is_text = dtype is dtypes.string
            fits = entry.size >= count if is_text else entry.size == count * dtype.size
            require(fits, "the size of a tensor does not fit its shape")
            require(0 <= entry.shard < self._shard_count, f"there is no shard {entry.shard}")
        if entry.shard not in self._shards:
            self._open_shard(entry.shard)
        file = self._shards[entry.shard]
        with damage_in(file.path):  # So no more is ever read than the files hold.
            require(max(entry.start + entry.size, self._used[entry.shard]) <= file.size, _SHORT)
        return file

    def _open_shard(self, number: int) -> None:
        path = f"{self.prefix}.data-{number:05}-of-{self._shard_count:05}"
        if len(self._shards) >= _MOST_OPEN:
            self._close_shards()
        try:
            file = self._shards[number] = Input(path)
        except NotFoundError:
            raise file_error(DataLossError, path, "it is missing, and the index needs it") from None
        if file.size < self._used[number]:
            with damage_in(path):
                file.refuse_lfs_pointer()

    def _stored(self, name: str, entry: Entry, dtype: DType) -> Tensor:
        file = self._shard_of(entry, dtype)

        def fill(buffer: memoryview) -> None:
            total = 0
            for at in range(0, entry.size, _CHECKED_AT_ONCE):
                with buffer[at : at + _CHECKED_AT_ONCE] as part:
                    file.fill(part, entry.start + at)
                    total = crc32c(part, total)
            require(masked(total) == entry.checksum, f"the checksum is wrong for {name}")

        with damage_in(file.path):
            if dtype is dtypes.string:
                return _strings(name, entry, bytes(file.read(entry.start, entry.size)))
            return tensor_from(dtype, entry.shape, fill)

    def _piece(self, name: str, extents: Extents) -> Entry:
        whole, piece = self.entries[name], self._all.get(_slice_key(name, extents))
        with damage_in(self.index_path):
            require(len(extents) == len(whole.shape), f"a slice of {name} has the wrong rank")
            spans = (range(n)[part] for n, part in zip(whole.shape, _index(extents), strict=True))
            fits = piece and piece[:2] == (whole.dtype_number, tuple(map(len, spans)))
            require(fits, f"a slice of {name} is missing")
        return self._all[_slice_key(name, extents)]

    def _joined(self, name: str, dtype: DType) -> Tensor:
        whole = self.entries[name]
        pieces = {extents: self._piece(name, extents) for extents in whole.slices}
        with damage_in(self.index_path):
            count = sum(math.prod(piece.shape) for piece in pieces.values())
            require(count == math.prod(whole.shape), f"the slices of {name} do not add up")
        for piece in pieces.values():
            self._shard_of(piece, dtype)
        if dtype is dtypes.string:
            texts = np.full(whole.shape, b"", object)
            for extents, piece in pieces.items():
                texts[_index(extents)] = self._stored(name, piece, dtype).numpy()
            return string_tensor(texts.reshape(-1).tolist(), whole.shape)

        def fill(buffer: memoryview) -> None:
            target = np.frombuffer(buffer, np.uint8).reshape(*whole.shape, dtype.size)
            target[...] = 0
            for extents, piece in pieces.items():
                self._copy_into(target[_index(extents)], name, piece, dtype)

        return tensor_from(dtype, whole.shape, fill)

    def _copy_into(self, target: Any, name: str, piece: Entry, dtype: DType) -> None:
        """A few rows at a time, so that the slice is never in memory twice."""
        file, total, start = self._shard_of(piece, dtype), 0, piece.start
        step = max(1, _CHECKED_AT_ONCE * len(target) // max(1, piece.size))
        with damage_in(file.path):
            for first in range(0, len(target), step) if piece.size else ():
                rows = target[first : first + step]
                data = file.read(start, rows.size)
                rows[...] = np.frombuffer(data, np.uint8).reshape(rows.shape)
                total, start = crc32c(data, total), start + rows.size
            require(masked(total) == piece.checksum, f"the checksum is wrong for {name}")


def _entry(message: Message) -> Entry:
    slices = [
        tuple((x.integer(1), x.integer(2) if 2 in x else -1) for x in each.messages(1))
        for each in message.messages(7)
    ]
    messages.known_dtype(message.integer(1))
    shard, start, size = map(message.integer, (3, 4, 5))
    require(start >= 0 and size >= 0, "a tensor has no proper place")
    shape = messages.shape_of(message.message(2))
    return Entry(message.integer(1), shape, shard, start, size, message.fixed(6, "<I"), slices)


def _strings(name: str, entry: Entry, data: bytes) -> Tensor:
    """Their lengths, a checksum of those, and their bytes."""
    lengths, position = [], 0
    for _ in range(math.prod(entry.shape)):
        length, position = varint_at(data, position)
        lengths.append(length)
    ends = list(itertools.accumulate(lengths, initial=position + 4))
    require(ends[-1] == len(data) and max(lengths, default=0) < 1 << 32, f"{name} is cut short")
    total = crc32c(data[position:], crc32c(np.array(lengths, "<u4").tobytes(), 0))
    require(masked(total) == entry.checksum, f"the checksum is wrong for {name}")
    return string_tensor([data[start:end] for start, end in itertools.pairwise(ends)], entry.shape)


def _index(extents: Extents) -> tuple[slice, ...]:
    return tuple(slice(start, None if length < 0 else start + length) for start, length in extents)


def _slice_key(name: str, extents: Extents) -> bytes:
    """In TensorFlow's "ordered code", whose bytes sort as the values do."""
    rank = b"\1%c" % min(len(extents), 255) if extents else b"\0"
    numbers = map(_ordered, itertools.chain.from_iterable(extents))
    return b"".join([b"\0", name.encode().replace(b"\0", b"\0\xff"), b"\0\1", rank, *numbers])


def _ordered(number: int) -> bytes:
    """As many leading ones as there are bytes, or zeros if it is negative."""
    length = max(number, ~number).bit_length() // 7 + 1
    header = ((1 << length) - 1) << (7 * length)
    return ((number % (1 << 8 * length)) ^ header).to_bytes(length)
