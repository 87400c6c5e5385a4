"""Ops that make one string, or one number, of each string."""

import functools

import numpy as np

from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import broadcast, require, same_shape
from tapeflow._src.ragged.tensor import MaybeRagged
from tapeflow._src.strings.kernels import each_gives, mapped, on_each, require_strings
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

CONTINUATIONS = bytes(range(0x80, 0xC0))  # The bytes of UTF-8 that start no character.


@host_primitive("strings.case", each_gives(dtypes.string))
def _in_case(x: Array, *, is_upper: bool, encoding: str) -> Array:
    require(encoding in ("", "utf-8"), f"encoding must be '' or 'utf-8', not {encoding!r}")
    if not encoding:
        return mapped(bytes.upper if is_upper else bytes.lower, x)
    change = str.upper if is_upper else str.lower
    return mapped(lambda text: change(text.decode(errors="replace")), x)


@export("strings.lower")
def lower(input: MaybeRagged, encoding: str = "", name: str | None = None) -> MaybeRagged:
    """ASCII letters in lower case, or all letters if `encoding` is "utf-8"."""
    return on_each(_in_case, input, is_upper=False, encoding=encoding)


@export("strings.upper")
def upper(input: MaybeRagged, encoding: str = "", name: str | None = None) -> MaybeRagged:
    """ASCII letters in upper case, or all letters if `encoding` is "utf-8"."""
    return on_each(_in_case, input, is_upper=True, encoding=encoding)


@host_primitive("strings.strip", each_gives(dtypes.string))
def _strip(x: Array) -> Array:
    return mapped(bytes.strip, x)


@export("strings.strip")
def strip(input: MaybeRagged, name: str | None = None) -> MaybeRagged:
    """Without ASCII white space at either end."""
    return on_each(_strip, input)


def _counts_bytes(unit: str) -> bool:
    require(unit in ("BYTE", "UTF8_CHAR"), f"unit must be 'BYTE' or 'UTF8_CHAR', not {unit!r}")
    return unit == "BYTE"


@host_primitive("strings.length", each_gives(dtypes.int32))
def _length(x: Array, *, unit: str) -> Array:
    return mapped(
        len if _counts_bytes(unit) else lambda s: len(s.translate(None, CONTINUATIONS)), x
    )


@export("strings.length")
def length(input: MaybeRagged, unit: str = "BYTE", name: str | None = None) -> MaybeRagged:
    """The number of bytes, or of characters if `unit` is "UTF8_CHAR"."""
    return on_each(_length, input, unit=unit)


def _substr_rule(x: Value, start: Value, count: Value, *, unit: str) -> Kind:
    require_strings(x)
    for each in (start, count):
        require_dtype(each, dtypes.int32, dtypes.int64)
    return dtypes.string, broadcast(x.shape, same_shape(start.shape, count.shape))


@host_primitive("strings.substr", _substr_rule)
def _substr(x: Array, start: Array, count: Array, *, unit: str) -> Array:
    part = functools.partial(_part, counts_bytes=_counts_bytes(unit))
    return mapped(part, *np.broadcast_arrays(x, start, count))


def _part(text: bytes, start: int, count: int, *, counts_bytes: bool) -> bytes:
    edges = (
        range(len(text) + 1)
        if counts_bytes
        else [*(at for at, byte in enumerate(text) if byte not in CONTINUATIONS), len(text)]
    )
    size = len(edges) - 1
    if abs(start) > size:
        require(False, f"the position {start} is outside {text!r:.60}")
    first = start + size if start < 0 else start
    return text[edges[first] : edges[size if count < 0 else min(first + count, size)]]


@export("strings.substr")
def substr(
    input: MaybeRagged,
    pos: TensorLike,
    len: TensorLike,
    unit: str = "BYTE",
    name: str | None = None,
) -> MaybeRagged:
    """At most `len` units from `pos`. A negative `pos` counts from the end, and `len` to it."""
    return on_each(_substr, input, pos, len, unit=unit)
