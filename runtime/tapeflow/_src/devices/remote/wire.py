"""What a client and a worker send each other. Both run one version, so none of it is a format."""

from __future__ import annotations

import math
import pickle
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tapeflow._native import Tensor, list_items, string_tensor, texts_of, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.primitives import p

# Results of at most so many elements, such as a loss, are copied into the reply that announces
# them, so that reading one takes no second call. Constants this small travel with each use.
SMALL = 64

# Names what a worker keeps for a client: the number of the step that made it, and which result.
Key: TypeAlias = tuple[int, int]
# A dtype's name, a shape, and the elements.
Packed: TypeAlias = tuple[str, tuple[int, ...], Any]
Operand: TypeAlias = Key | Packed
# A method of `worker.Session`, the step's number, its count of results, and then the arguments.
Step: TypeAlias = tuple[Any, ...]


class Request(NamedTuple):
    client: str
    serial: int
    steps: list[Step]
    caller: tuple[str, str, int] | None = None
    # Whether the client reads this request's own reply. If not, later replies repeat its failure.
    is_awaited: bool = True
    # Whether the last step has effects, whose loss no result would show.
    has_effects: bool = False
    # The failures of the requests up to this serial number have been raised.
    reported: int = 0


class Reply(NamedTuple):
    # What the last step returned, or the exception that it raised.
    outcome: Any
    # The serial number and the exception of the first earlier failure that nobody has seen.
    unreported: tuple[int, Exception] | None


def encoded(message: Request | Reply) -> Any:
    """Bytes, which Ray passes on with far less work, unless it holds arrays that Ray can share."""
    fields, arrays = tuple(message), list[pickle.PickleBuffer]()
    data = pickle.dumps(fields, protocol=5, buffer_callback=arrays.append)
    return fields if arrays else data


def decoded(message: Any) -> Any:
    return pickle.loads(message) if isinstance(message, bytes) else message


def is_small(tensor: Tensor) -> bool:
    return tensor.dtype is not dtypes.LIST and math.prod(tensor._dims) <= SMALL


def pack(tensor: Tensor) -> Packed:
    dtype = tensor.dtype
    if dtype is dtypes.LIST:
        return dtype.name, (), [None if x is None else pack(x) for x in list_items(tensor)]
    if dtype is dtypes.string:
        return dtype.name, tensor._dims, texts_of(tensor)
    view = memoryview(p.bitcast(tensor, dtypes.uint16) if dtype is dtypes.bfloat16 else tensor)
    return dtype.name, tensor._dims, view.tobytes() if is_small(tensor) else np.asarray(view)


def unpack(packed: Packed) -> Tensor:
    name, shape, elements = packed
    if name == dtypes.LIST.name:
        items = p.list_new(len(elements))
        for index, item in enumerate(elements):
            if item is not None:
                items = p.list_set(items, index, unpack(item), False)
        return items
    if name == dtypes.string.name:
        return string_tensor(elements, shape)
    is_bfloat16 = name == dtypes.bfloat16.name
    tensor = to_tensor(np.ndarray(shape, "uint16" if is_bfloat16 else name, elements))
    return p.bitcast(tensor, dtypes.bfloat16) if is_bfloat16 else tensor
