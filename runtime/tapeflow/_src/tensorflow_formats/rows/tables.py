"""Lookup tables. TensorFlow 1 has the same ops without "V2"."""

from typing import Any

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import zero
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.lookup.initializers import KeyValueTensorInitializer, TextFileInitializer
from tapeflow._src.lookup.tables import (
    Initializer,
    MutableHashTable,
    StaticHashTable,
    checked_entries,
    find,
)
from tapeflow._src.ops.creation import full
from tapeflow._src.tensorflow_formats.table import implements, row

_Table = StaticHashTable | MutableHashTable
_DTYPES = "key_dtype:type, value_dtype:type"
_NAMES = "container, shared_name, use_node_name_sharing"
_MADE = "-> table_handle:resource"
_TABLE = "table_handle:resource"


def _static(key_dtype: DType, value_dtype: DType) -> StaticHashTable:
    table = StaticHashTable(
        KeyValueTensorInitializer([], [], key_dtype, value_dtype), zero(value_dtype)
    )
    table._is_initialized = False
    return table


def _mutable(key_dtype: DType, value_dtype: DType, shape: Any = None) -> MutableHashTable:
    return MutableHashTable(key_dtype, value_dtype, _zeros(shape, value_dtype))


class _DenseTable(MutableHashTable):
    """TensorFlow stores its buckets, in which two keys mark those that hold nothing."""

    def __init__(self, empty_key: Tensor, deleted_key: Tensor, dtype: DType, shape: Any) -> None:
        empty_key.shape.assert_has_rank(0)
        super().__init__(empty_key.dtype, dtype, _zeros(shape, dtype))
        self._marks = empty_key, deleted_key

    def _replace(self, keys: TensorLike, values: TensorLike) -> None:
        rows = p.reshape(values, (-1, *self._default._dims))
        super()._replace(p.reshape(keys, (-1,)), rows)
        self.remove(self._marks)


def _zeros(shape: Any, dtype: DType) -> Tensor:
    return full(TensorShape(shape)._dims or (), 0, dtype)


def _find(table: _Table, keys: Tensor, default: Tensor) -> Tensor:
    return find(*table.export(), keys, default)


def _initialize(table: _Table, initializer: Initializer) -> None:
    if (initializer.key_dtype, initializer.value_dtype) != (table.key_dtype, table.value_dtype):
        raise error(TypeError, "the keys or the values are not of the table's dtypes")
    if isinstance(table, MutableHashTable):
        table._replace(*initializer._entries())
    elif not table._is_initialized:
        table._keys, table._values = checked_entries(*initializer._entries())
        table._is_initialized = True


row(f"HashTable HashTableV2 AnonymousHashTable(; {_DTYPES} | {_NAMES}) {_MADE}", _static)
row(
    "MutableHashTable MutableHashTableV2 AnonymousMutableHashTable"
    f"(; {_DTYPES} | {_NAMES}) {_MADE}",
    _mutable,
)
row(
    "MutableHashTableOfTensors MutableHashTableOfTensorsV2 AnonymousMutableHashTableOfTensors"
    f"(; {_DTYPES}, value_shape=() | {_NAMES}) {_MADE}",
    _mutable,
)
row(
    "MutableDenseHashTableV2 AnonymousMutableDenseHashTable(empty_key:K, deleted_key:K;"
    f" value_dtype:type, value_shape=() | {_NAMES}, initial_num_buckets, max_load_factor) {_MADE}",
    _DenseTable,
)
row(
    "InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2"
    f"({_TABLE}, keys, values)",
    lambda table, keys, values: _initialize(table, KeyValueTensorInitializer(keys, values)),
)
row(
    f"LookupTableInsert LookupTableInsertV2({_TABLE}, keys, values)",
    lambda table, *entries: table.insert(*entries),
)
row(f"LookupTableRemoveV2({_TABLE}, keys)", lambda table, keys: table.remove(keys))
row(f"LookupTableSize LookupTableSizeV2({_TABLE}) -> size", lambda table: table.size())
row(
    f"LookupTableExport LookupTableExportV2({_TABLE}; | Tkeys, Tvalues) -> keys, values",
    lambda table: table.export(),
)
row(
    f"LookupTableFind LookupTableFindV2({_TABLE}, keys, default_value) -> values",
    _find,
)


@implements(
    f"InitializeTableFromTextFile InitializeTableFromTextFileV2({_TABLE}, filename:path;"
    r" key_index, value_index, vocab_size=-1, delimiter='\t', offset=0)"
)
def _read(
    table: _Table,
    path: Tensor,
    key_index: int,
    value_index: int,
    count: int,
    delimiter: str,
    offset: int,
) -> None:
    columns = table.key_dtype, key_index, table.value_dtype, value_index
    _initialize(
        table,
        TextFileInitializer(path, *columns, None if count < 0 else count, delimiter, None, offset),
    )
