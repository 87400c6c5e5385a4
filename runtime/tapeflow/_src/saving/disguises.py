"""The dtypes that safetensors lacks are stored as bytes, with their true kind in the metadata.

Strings are their lengths, as 64-bit integers, and then their bytes.
"""

import itertools
import json
import math

import numpy as np

from tapeflow._native import Tensor, string_tensor, texts_of, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.executors import executing_on
from tapeflow._src.io import fields
from tapeflow._src.io.fields import require

DISGUISED = {"STRING": dtypes.string, "C128": dtypes.complex128}
KEY_PREFIX = "tapeflow.kind:"
_CODES = {dtype: code for code, dtype in DISGUISED.items()}
_LENGTH = np.dtype("<u8")


@executing_on(None, [])
def disguised(tensor: Tensor) -> tuple[Tensor, str]:
    """Its bytes, and the note for the metadata."""
    note = json.dumps({"dtype": _CODES[tensor.dtype], "shape": tensor._dims})
    if tensor.dtype is not dtypes.string:
        return to_tensor(np.asarray(tensor).reshape(-1).view(np.uint8)), note
    texts = texts_of(tensor)
    data = b"".join([np.array([*map(len, texts)], _LENGTH).tobytes(), *texts])
    return to_tensor(np.frombuffer(data, np.uint8)), note


def true_kind(note: object, byte_count: int) -> tuple[str, tuple[int, ...]]:
    """The code and the shape. Raises `fields.Malformed` unless they suit so many bytes."""
    record = fields.parse_object(fields.checked(note, str, "a note").encode(errors="replace"))
    code, shape = fields.field(record, "dtype", str), fields.items(record, "shape", int)
    fields.partial_shape(shape)
    if code in DISGUISED:
        least = math.prod(shape) * DISGUISED[code].size
        fits = byte_count >= least if code == "STRING" else byte_count == least
        require(fits, "the size of a tensor does not fit its shape")
    return code, tuple(shape)


def strings_in(data: bytes, shape: tuple[int, ...]) -> Tensor:
    lengths = np.frombuffer(data, _LENGTH, math.prod(shape))
    ends = list(itertools.accumulate(lengths.tolist(), initial=lengths.nbytes))
    require(ends[-1] == len(data), "the lengths of its strings do not add up")
    return string_tensor([data[start:end] for start, end in itertools.pairwise(ends)], shape)
