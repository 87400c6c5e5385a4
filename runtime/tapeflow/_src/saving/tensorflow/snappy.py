"""Snappy, with which Google's own builds of TensorFlow compress the index of a checkpoint.

The index is small, and a library would be a dependency of every program that loads a model.
"""

from tapeflow._src.io.fields import require
from tapeflow._src.io.protobuf import varint_at

_LITERAL, _NEAR_COPY = 0, 1
_LONGEST_SHORT_LITERAL = 60
_MAX_BYTES = 64 << 20  # TensorFlow ends a block once it has 256 KiB.


def decompressed(data: bytes) -> bytes:
    size, position = varint_at(data, 0)
    require(size <= _MAX_BYTES, "a block is larger than the limit of 64 MiB")
    output = bytearray()

    def taken(count: int) -> bytes:
        nonlocal position
        position += count
        require(position <= len(data), "a compressed block is cut short")
        return data[position - count : position]

    while position < len(data) and len(output) < size:
        high, kind = divmod(taken(1)[0], 4)
        length = high + 1
        if kind == _LITERAL:
            if length > _LONGEST_SHORT_LITERAL:
                length = int.from_bytes(taken(length - _LONGEST_SHORT_LITERAL), "little") + 1
            output += taken(length)
            continue
        if kind == _NEAR_COPY:
            length, distance = high % 8 + 4, high // 8 * 256 + taken(1)[0]
        else:
            distance = int.from_bytes(taken(2 * (kind - 1)), "little")
        require(0 < distance <= len(output), "a compressed block is wrong")
        start = len(output) - distance  # The copy may run on into what it has just written.
        output += (output[start : start + length] * (length // distance + 1))[:length]
    require(len(output) == size and position == len(data), "a compressed block has another size")
    return bytes(output)
