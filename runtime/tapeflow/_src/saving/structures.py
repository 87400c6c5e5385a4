"""The arguments and results of functions as JSON data."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.functions.identity import Identity
from tapeflow._src.io import fields
from tapeflow._src.io.fields import Malformed, field, items, require
from tapeflow._src.plain.reader import Reader, read_kind
from tapeflow._src.plain.writer import Writer, plain_kind
from tapeflow._src.values.composite import spec_of
from tapeflow._src.values.tensor_spec import TensorSpec
from tapeflow._src.values.variable import Variable

MAX_DEPTH = 64
_LITERALS = (type(None), bool, int, str)


class Unstorable(ValueError):
    """Only code could make this value again."""


def encode(value: Any, writer: Writer, depth: int = 0) -> Any:
    """None, bools, integers and strings stand for themselves, and all else is `{"type": ...}`."""
    if isinstance(value, Identity):
        value = Unstorable if value.get() is None else value.get()
    if type(value) in _LITERALS:
        return value
    if depth == MAX_DEPTH:
        raise Unstorable(f"structures nested more than {MAX_DEPTH} deep")

    def each_of(values: Any) -> list[Any]:
        return [encode(each, writer, depth + 1) for each in values]

    match value:
        case TensorSpec():
            kind = plain_kind((value.dtype, value.shape._dims))
            return {"type": "spec", "kind": kind, "name": value.name}
        case Variable():
            return {"type": "variable", "number": writer.variable(value)}
        case Tensor() | np.ndarray() | np.number():
            return {"type": "constant", "number": writer.constant(to_tensor(value))}
        case dtypes.DType():
            return {"type": "dtype", "text": value.name}
        case float() if type(value) is float:
            return {"type": "float", "text": value.hex()}
        case bytes():
            return {"type": "bytes", "text": value.hex()}
        case range():
            return {"type": "range", "items": [value.start, value.stop, value.step]}
        case tuple() if hasattr(value, "_fields"):
            names = {"name": type(value).__name__, "fields": list(value._fields)}
            return {"type": "namedtuple", **names, "items": each_of(value)}
        case list() | tuple():
            return {"type": "list" if isinstance(value, list) else "tuple", "items": each_of(value)}
        case Mapping() if _are_keys(list(value)):
            return {"type": "dict", "keys": list(value), "items": each_of(value.values())}
        case _ if spec_of(value) is value:
            return _spec_to_plain(value)
    raise Unstorable("an object" if value is Unstorable else f"a {type(value).__name__}")


def decode(record: Any, reader: Reader, depth: int = 0) -> Any:
    if type(record) in _LITERALS:
        return record
    require(depth < MAX_DEPTH, "a structure is nested too deeply")
    kind = field(record, "type", str)
    if kind in ("list", "tuple", "namedtuple", "dict"):
        children = [decode(each, reader, depth + 1) for each in field(record, "items", list)]
        return _container(kind, record, children)
    try:
        return _leaf(kind, record, reader)
    except (TypeError, ValueError, OverflowError) as mistake:
        raise Malformed(str(mistake)) from None


def named_tuple(name: str, names: Sequence[str], children: list[Any]) -> Any:
    return collections.namedtuple(name, names, rename=True)(*children)


def _are_keys(keys: list[Any]) -> bool:
    return {type(key) for key in keys} in (set(), {str}, {int}) and len(set(keys)) == len(keys)


def _container(kind: str, record: dict[str, Any], children: list[Any]) -> Any:
    if kind == "dict":
        keys = field(record, "keys", list)
        require(_are_keys(keys) and len(keys) == len(children), "a dict has the wrong keys")
        return dict(zip(keys, children, strict=True))
    if kind == "namedtuple":
        name, names = field(record, "name", str), items(record, "fields", str)
        try:  # It takes nothing but identifiers.
            return named_tuple(name, names, children)
        except (TypeError, ValueError, SyntaxError) as mistake:
            raise Malformed(str(mistake)) from None
    return children if kind == "list" else tuple(children)


def _leaf(kind: str, record: dict[str, Any], reader: Reader) -> Any:
    match kind:
        case "spec":
            dtype, shape = read_kind(record.get("kind"))
            return TensorSpec(shape, dtype, fields.optional(record, "name", str))
        case "sparse_spec" | "ragged_spec":
            return _spec_from_plain(kind, record)
        case "variable":
            return reader.variable(record.get("number"))
        case "constant":
            return reader.constant(record.get("number"))
        case "dtype":
            return dtypes.as_dtype(field(record, "text", str))
        case "float":
            return float.fromhex(field(record, "text", str))
        case "bytes":
            return bytes.fromhex(field(record, "text", str))
        case "range":
            return range(*items(record, "items", int))
    raise Malformed(f"no value is of type {kind!r:.40}")


def _spec_to_plain(spec: Any) -> dict[str, Any]:
    from tapeflow._src.ragged.spec import RaggedTensorSpec  # Most models need none of it.

    kind = plain_kind((spec.dtype, spec.shape._dims))
    if not isinstance(spec, RaggedTensorSpec):
        return {"type": "sparse_spec", "kind": kind}
    rows = {"ragged_rank": spec.ragged_rank, "splits": spec.row_splits_dtype.name}
    return {"type": "ragged_spec", "kind": kind, **rows}


def _spec_from_plain(kind: str, record: dict[str, Any]) -> object:
    from tapeflow._src.ragged.spec import RaggedTensorSpec
    from tapeflow._src.sparse.tensor import SparseTensorSpec

    dtype, shape = read_kind(record.get("kind"))
    if kind == "sparse_spec":
        return SparseTensorSpec(shape, dtype)
    return RaggedTensorSpec(
        shape, dtype, field(record, "ragged_rank", int), field(record, "splits", str)
    )
