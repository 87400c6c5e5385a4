"""Writes the few messages that tests need, for files that TensorFlow would never write."""

import numpy as np

from tapeflow._native import crc32c
from tapeflow._src.saving.tensorflow.sorted_table import MAGIC, masked

FLOAT, INT32, STRING = 1, 3, 7


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Of pairs of a field's number and an integer, a text or bytes."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [varint(number << 3), varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [varint(number << 3 | 2), varint(len(data)), data]
    return b"".join(parts)


def shape(*sizes):
    return message(*((2, message((1, size))) for size in sizes))


def node(name, op, *inputs, **attributes):
    encoded = ((5, message((1, key), (2, message(value)))) for key, value in attributes.items())
    return message((1, name), (2, op), *((3, each) for each in inputs), *encoded)


def placeholder(name, *sizes):
    return node(name, "Placeholder", dtype=(6, FLOAT), shape=(7, shape(*sizes)))


def constant(name, array, sizes=None):
    """With `sizes`, the array's last element is repeated to fill them."""
    data = np.asarray(array, np.float32)
    tensor = message(
        (1, FLOAT), (2, shape(*(sizes or data.shape))), (5 if sizes else 4, data.tobytes())
    )
    return node(name, "Const", value=(8, tensor))


def function(name, result, *nodes):
    """From `x` to `y`."""
    signature = message((1, name), (2, message((1, "x"))), (3, message((1, "y"))))
    return message((1, signature), *((3, x) for x in nodes), (4, message((1, "y"), (2, result))))


def graph(*nodes, functions=()):
    library = message(*((1, each) for each in functions))
    return message(*((1, each) for each in nodes), (2, library), (4, message((1, 1000))))


def _block(entries):
    body = b"".join(b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in entries)
    body += bytes(4) + (1).to_bytes(4, "little") + b"\0"
    return body + masked(crc32c(body, 0)).to_bytes(4, "little")


def index(entries):
    """A checkpoint's `.index` file, with checksums that are right whatever the entries."""
    data = _block(sorted(entries.items()))
    listing = _block([(b"\xff", varint(0) + varint(len(data) - 5))])
    footer = b"\0\0" + varint(len(data)) + varint(len(listing) - 5)
    return data + listing + footer.ljust(40, b"\0") + MAGIC


def entry(array, start=0, sizes=None):
    checksum = b"\x35" + masked(crc32c(array.data.cast("B"), 0)).to_bytes(4, "little")
    kind = (1, FLOAT), (2, shape(*(sizes or array.shape)))
    return message(*kind, (4, start), (5, array.nbytes)) + checksum


def stored_text(text, start):
    """The bytes of a scalar string in a data file, and its entry."""
    of_length = crc32c(len(text).to_bytes(4, "little"), 0)
    tail = masked(of_length).to_bytes(4, "little") + text
    checksum = b"\x35" + masked(crc32c(tail, of_length)).to_bytes(4, "little")
    stored = varint(len(text)) + tail
    return stored, message((1, STRING), (4, start), (5, len(stored))) + checksum


def session_model(directory, *nodes, outputs=(), restore=""):
    """A SavedModel of TensorFlow 1."""
    info = ((2, message((1, x), (2, message((1, x), (2, FLOAT))))) for x in outputs)
    signature = message((1, "serving_default"), (2, message(*info)))
    meta_graph = message((2, graph(*nodes)), (3, message((3, restore))), (5, signature))
    (directory / "saved_model.pb").write_bytes(message((2, meta_graph)))


def strings(name, *texts):
    tensor = message((1, STRING), (2, shape(len(texts))), *((8, each) for each in texts))
    return node(name, "Const", value=(8, tensor))


HEADER = {b"": message((1, 1))}
