"""Writes `tf.train.Example` messages, in which each part is under 128 bytes."""

import struct


def _field(number, data):
    return bytes([number << 3 | 2, len(data)]) + data


def _varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _feature(values):
    if not values:
        return b""
    if isinstance(values[0], bytes):
        return _field(1, b"".join(_field(1, each) for each in values))
    if isinstance(values[0], float):
        return _field(2, _field(1, struct.pack(f"<{len(values)}f", *values)))
    return _field(3, _field(1, b"".join(map(_varint, values))))


def example(**features):
    entries = (_field(1, key.encode()) + _field(2, _feature(x)) for key, x in features.items())
    return _field(1, b"".join(_field(1, each) for each in entries))


EXAMPLES = [
    example(age=[-3], words=[b"a", b"\xff"], point=[0.5, 1.5], ids=[1, 300]),
    example(age=[7], words=[], ids=[4, 5, 6, 7]) + example(age=[8]),
    example(age=[2**40], words=[b""], point=[2.0, 3.0]),
]
