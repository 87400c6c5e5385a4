"""The wire format of protocol buffers, one level at a time. Reading may raise `Malformed`."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tapeflow._native import message_fields
from tapeflow._src.io.fields import Malformed, require

if TYPE_CHECKING:
    from numpy.typing import NDArray

Bytes = bytes | memoryview
# A field takes two bytes in the file, and up to a hundred in memory.
MAX_FIELDS = 2_000_000
_VARINT, _FIXED64, _DELIMITED = 0, 1, 2
_LARGEST_COPY = 4096  # Small parts are quicker as bytes, and large ones stay views.
_VARINTS_AT_ONCE = 1 << 20


def varint_at(data: Bytes, position: int) -> tuple[int, int]:
    """An unsigned number of 64 bits, and the position after it."""
    number = shift = 0
    for position in range(position, min(position + 10, len(data))):  # noqa: B020
        number |= (data[position] & 0x7F) << shift
        if data[position] < 0x80:
            return number & 0xFFFF_FFFF_FFFF_FFFF, position + 1
        shift += 7
    raise Malformed("a number is cut short, or too long")


def _fields_of(data: Bytes, last: int = 0) -> dict[int, list[int | Bytes]]:
    """The values by their numbers, up to a field numbered `last`. All but varints are bytes."""
    fields = message_fields(data, Malformed, MAX_FIELDS, last)
    if fields is None:
        raise Malformed(f"a message has more than the limit of {MAX_FIELDS:,} fields")
    return fields


def first_part(data: Bytes, field: int) -> Bytes:
    """Without reading the rest."""
    return _as_bytes(_fields_of(data, field).get(field, (b"",))[0])


def text_of(data: Bytes) -> str:
    try:
        return str(data, "utf-8")
    except UnicodeDecodeError:
        raise Malformed("a name is not UTF-8") from None


def _as_bytes(value: int | Bytes) -> Bytes:
    if isinstance(value, int):
        raise Malformed("a number stands in place of a text or a message")
    return value


class Message:
    """Each method takes the number of a field. One that is absent is zero or empty."""

    __slots__ = ("_fields", "data")

    def __init__(self, data: Bytes) -> None:
        self.data = data = bytes(data) if len(data) <= _LARGEST_COPY else memoryview(data)
        self._fields = _fields_of(data)

    def __contains__(self, field: int) -> bool:
        return field in self._fields

    def __iter__(self) -> Iterator[int]:
        return iter(self._fields)

    def integer(self, field: int) -> int:
        value = self._fields.get(field, (0,))[-1]
        if not isinstance(value, int):
            raise Malformed("a text stands in place of a number")
        return value - (value >> 63 << 64)

    def fixed(self, field: int, layout: str) -> Any:
        """`layout` is one of `struct`'s, such as "<f"."""
        data = self.part(field) or bytes(struct.calcsize(layout))
        require(len(data) == struct.calcsize(layout), "a number has the wrong width")
        return struct.unpack(layout, data)[0]

    def part(self, field: int) -> Bytes:
        return _as_bytes(self._fields.get(field, (b"",))[-1])

    def parts(self, field: int) -> list[Bytes]:
        return list(map(_as_bytes, self._fields.get(field, ())))

    def text(self, field: int) -> str:
        return text_of(self.part(field))

    def texts(self, field: int) -> list[str]:
        return list(map(text_of, self.parts(field)))

    def message(self, field: int) -> Message:
        return Message(self.part(field))

    def messages(self, field: int) -> Iterator[Message]:
        return map(Message, self.parts(field))

    def mapping(self, field: int) -> dict[str, Bytes]:
        return {entry.text(1): entry.part(2) for entry in self.messages(field)}

    def floats(self, field: int, dtype: str) -> NDArray[Any]:
        """A repeated field of fixed width, packed or not."""
        data = b"".join(self.parts(field))
        require(len(data) % np.dtype(dtype).itemsize == 0, "a list of numbers is cut short")
        return np.frombuffer(data, dtype)

    def integers(self, field: int) -> NDArray[np.int64]:
        """A repeated field of varints, packed or not."""
        values = self._fields.get(field, ())
        if all(isinstance(each, int) for each in values):
            return np.array(values, np.uint64).view(np.int64)
        return np.concatenate([_unpacked(_as_bytes(each)) for each in values]).view(np.int64)


def _unpacked(data: Bytes) -> NDArray[np.uint64]:
    codes = np.frombuffer(data, np.uint8)
    if len(data) <= _LARGEST_COPY and max(data, default=0) < 0x80:  # Most lists are like this.
        return codes.astype(np.uint64)
    runs = [np.empty(0, np.uint64)]
    while len(codes):
        ends = np.flatnonzero(codes[:_VARINTS_AT_ONCE] < 0x80) + 1
        lengths = np.diff(ends, prepend=0)
        require(len(ends) and lengths.max() <= 10, "a number is cut short, or too long")
        starts = ends - lengths
        shifts = (7 * (np.arange(ends[-1]) - np.repeat(starts, lengths))).astype(np.uint64)
        runs.append(np.bitwise_or.reduceat((codes[: ends[-1]] & 0x7F) << shifts, starts))
        codes = codes[ends[-1] :]
    return np.concatenate(runs)


def varint(number: int) -> bytes:
    """A negative number takes all 64 bits."""
    number &= 0xFFFF_FFFF_FFFF_FFFF
    codes = bytearray()
    while number >= 0x80:
        codes.append(number & 0x7F | 0x80)
        number >>= 7
    codes.append(number)
    return bytes(codes)


def encoded(field: int, value: int | float | str | bytes) -> bytes:
    """One field. A float is a double, and bytes may be a message or a packed list."""
    if isinstance(value, int):
        return varint(field << 3 | _VARINT) + varint(value)
    if isinstance(value, float):
        return varint(field << 3 | _FIXED64) + struct.pack("<d", value)
    data = value.encode() if isinstance(value, str) else value
    return b"".join([varint(field << 3 | _DELIMITED), varint(len(data)), data])
