"""Raw bytes and base64."""

import base64
import re

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, TensorLike
from tapeflow._src.base.dtypes import DType, as_dtype
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import integers, require, with_rank
from tapeflow._src.ragged.tensor import MaybeRagged
from tapeflow._src.sparse.layout import longs
from tapeflow._src.strings.kernels import each_gives, mapped, on_each, require_strings
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

_WEB_SAFE = re.compile(rb"[-\w]*")


@host_primitive("parsing.encode_base64", each_gives(dtypes.string))
def _encode(x: Array, *, pad: bool) -> Array:
    return mapped(lambda data: base64.urlsafe_b64encode(data).rstrip(b"" if pad else b"="), x)


@export("io.encode_base64")
def encode_base64(input: MaybeRagged, pad: bool = False, name: str | None = None) -> MaybeRagged:
    """In the web-safe alphabet, which has - and _."""
    return on_each(_encode, input, pad=bool(pad))


@host_primitive("parsing.decode_base64", each_gives(dtypes.string))
def _decode(x: Array) -> Array:
    def decode(text: bytes) -> bytes:
        digits = text if len(text) % 4 else text.removesuffix(b"=").removesuffix(b"=")
        if not _WEB_SAFE.fullmatch(digits) or len(digits) % 4 == 1:
            require(False, f"{text!r:.60} is not web-safe base64, which has - and _ for + and /")
        return base64.urlsafe_b64decode(digits + b"==")

    return mapped(decode, x)


@export("io.decode_base64")
def decode_base64(input: MaybeRagged, name: str | None = None) -> MaybeRagged:
    """From the web-safe alphabet, with or without padding."""
    return on_each(_decode, input)


def _raw_rule(x: Value, *length: Value, dtype: DType, is_little_endian: bool) -> Kind:
    require_strings(x)
    is_number = isinstance(dtype, DType) and dtype in dtypes.ALL and dtype is not dtypes.string
    require(is_number, "out_type must be of numbers or bools")
    count = None
    for each in length:
        require_dtype(each, dtypes.int64)
        with_rank(each.shape, 0)
        (size,) = integers(each) or (None,)
        require(size is None or size > 0, "fixed_length must be positive")
        count = size and size // dtype.size
    return dtype, None if x.shape is None else (*x.shape, count)


@host_primitive("parsing.raw", _raw_rule)
def _raw(x: Array, *length: Array, dtype: DType, is_little_endian: bool) -> Array:
    records = x.ravel().tolist()
    size = int(length[0]) if length else max(map(len, records), default=0)
    require(
        length or {*map(len, records)} <= {size}, "the strings differ in length; pass fixed_length"
    )
    require(size % dtype.size == 0, f"{size} bytes are no whole number of {dtype.name}")
    data = b"".join(each[:size].ljust(size, b"\0") for each in records)
    stored = {dtypes.bfloat16: "uint16", dtypes.bool: "uint8"}.get(dtype, dtype.name)
    found = np.frombuffer(data, np.dtype(stored).newbyteorder("<" if is_little_endian else ">"))
    if dtype is dtypes.bfloat16:
        found = (found.astype(np.uint32) << 16).view(np.float32)
    return found.reshape(*x.shape, size // dtype.size)


@export("io.decode_raw")
def decode_raw(
    input_bytes: TensorLike,
    out_type: DTypeLike,
    little_endian: bool = True,
    fixed_length: IntLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The bytes of each string as a row of numbers, cut or padded to `fixed_length` bytes."""
    x = to_tensor(input_bytes, dtypes.string)
    length = [] if fixed_length is None else [longs(fixed_length)]
    return _raw(x, *length, dtype=as_dtype(out_type), is_little_endian=bool(little_endian))
