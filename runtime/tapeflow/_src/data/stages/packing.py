"""JSON data with tensors in it, as bytes: an iterator's state, or an element in a file."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np

from tapeflow._native import Tensor, list_items, string_tensor, texts_of
from tapeflow._src.base import dtypes
from tapeflow._src.base.errors import OpError, UnimplementedError, error
from tapeflow._src.base.primitives import p
from tapeflow._src.data.optional import list_of
from tapeflow._src.data.stages.sources import Listed
from tapeflow._src.io.fields import Malformed, require
from tapeflow._src.values.arrays import array_of, bytes_of, tensor_from
from tapeflow._src.values.tickets import held_by, is_ticket, ticket_for

MISTAKES = (ValueError, TypeError, LookupError, RecursionError, OverflowError, OpError)


def packed(value: object) -> bytes:
    """A line of JSON, and then the bytes of its tensors in turn."""
    data: list[bytes] = []

    def described(x: Tensor) -> object:
        if is_ticket(x):
            if not isinstance(window := held_by(x), Listed):
                raise error(UnimplementedError, "an element that is a dataset cannot be stored")
            return {"window": window.elements}
        if x.dtype is dtypes.LIST:
            return {"list": list_items(x)}
        texts = texts_of(x) if x.dtype is dtypes.string else None
        data.extend([bytes_of(array_of(x), x.dtype)] if texts is None else texts)
        return {"tensor": [x.dtype.name, x._dims, [len(each) for each in texts or ()]]}

    head = json.dumps(value, default=described, separators=(",", ":"))
    return b"".join([head.encode(), b"\n", *data])


def unpacked(data: bytes) -> Any:
    """Raises `Malformed` for damage."""
    border = data.find(b"\n")
    rest = memoryview(data)[border + 1 :]

    def taken(length: int) -> memoryview:
        nonlocal rest
        require(0 <= length <= len(rest), "it is cut short")
        part, rest = rest[:length], rest[length:]
        return part

    def revived(record: dict[str, Any]) -> object:
        if "window" in record:
            return ticket_for(Listed(record["window"]))
        if "list" in record:
            return list_of(record["list"][:-1] if record["list"] else None)
        if "tensor" not in record:
            return record
        name, shape, lengths = record["tensor"]
        if (dtype := dtypes.as_dtype(name)) is dtypes.string:
            return string_tensor([bytes(taken(each)) for each in lengths], shape)
        content = taken(math.prod(shape) * dtype.size)
        if dtype is dtypes.bfloat16:
            return p.bitcast(np.frombuffer(content, np.uint16).reshape(shape), dtype)
        layout = "uint8" if dtype is dtypes.bool else dtype.name
        return tensor_from(np.frombuffer(content, layout).reshape(shape), dtype)

    try:
        return json.loads(data[: max(border, 0)], object_hook=revived)
    except MISTAKES as mistake:
        raise Malformed(f"it holds no tensors: {mistake}") from None
