"""Lookup tables as JSON data. It is imported only for a model that has one."""

from typing import Any

from tapeflow._src.base.errors import OpError
from tapeflow._src.io import fields
from tapeflow._src.io.fields import Malformed, field, require
from tapeflow._src.lookup.initializers import KeyValueTensorInitializer
from tapeflow._src.lookup.tables import MutableHashTable, StaticHashTable, StaticVocabularyTable
from tapeflow._src.plain.reader import Reader
from tapeflow._src.plain.writer import Writer
from tapeflow._src.values.variable import Variable

_AnyTable = StaticHashTable | StaticVocabularyTable | MutableHashTable


def table_to_plain(table: _AnyTable, writer: Writer) -> dict[str, Any]:
    """The keys and values of a static table are the very constants that its graphs hold."""
    if isinstance(table, StaticVocabularyTable):
        return table_to_plain(table._table, writer) | {"buckets": table._buckets}
    record = {"default": writer.constant(table._default)}
    if isinstance(table, StaticHashTable):
        return record | {
            "keys": writer.constant(table._keys),
            "values": writer.constant(table._values),
        }
    return record


def table_from_plain(record: object, state: dict[str, object], reader: Reader) -> _AnyTable:
    try:
        return _mutable(record, state, reader) if state else _static(record, reader)
    except (OpError, TypeError, ValueError) as mistake:
        raise Malformed(f"a table is wrong: {mistake}") from None


def _static(record: object, reader: Reader) -> _AnyTable:
    keys, values, default = (
        reader.constant(field(record, x, int)) for x in ("keys", "values", "default")
    )
    entries = KeyValueTensorInitializer(keys, values)
    buckets = fields.optional(record, "buckets", int)
    return (
        StaticHashTable(entries, default)
        if buckets is None
        else StaticVocabularyTable(entries, buckets)
    )


def _mutable(record: object, state: dict[str, object], reader: Reader) -> MutableHashTable:
    keys, values = state.get("keys"), state.get("values")
    if not isinstance(keys, Variable) or not isinstance(values, Variable):
        raise Malformed("its keys and values are not variables")
    table = MutableHashTable(
        keys.dtype, values.dtype, reader.constant(field(record, "default", int))
    )
    require(
        (keys.shape, values.shape) == (table._keys.shape, table._values.shape),
        "its shapes are wrong",
    )
    table._keys, table._values, table._state = keys, values, {"keys": keys, "values": values}
    return table
