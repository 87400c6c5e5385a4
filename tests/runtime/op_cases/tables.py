"""TensorFlow 1's table ops do not run eagerly, so TensorFlow answers for them with "V2"."""

import itertools
import tempfile
from pathlib import Path

from op_cases import case

_names = map("table{}".format, itertools.count())


def table_case(names, program):
    def run(tf, name):
        is_old = tf.__name__ == "tensorflow" and hasattr(tf.raw_ops, f"{name}V2")
        return program(tf, getattr(tf.raw_ops, f"{name}V2" if is_old else name))

    for name in names.split():
        case(name, lambda tf, op, name=name: run(tf, name))


def made(tf, op, **options):
    named = {} if "anonymous" in op.__name__.lower() else {"shared_name": next(_names)}
    return op(key_dtype=tf.string, value_dtype=tf.int64, **named, **options)


def filled(tf, make, fill=None, **options):
    table = made(tf, make, **options)
    values = tf.constant([[1, 2], [3, 4]] if options else [1, 2], tf.int64)
    (fill or tf.raw_ops.LookupTableImportV2)(table_handle=table, keys=["a", ""], values=values)
    return table


def found(tf, table, default=-1, op=None):
    find, default = op or tf.raw_ops.LookupTableFindV2, tf.constant(default, tf.int64)
    return find(table_handle=table, keys=[["", "b"], ["a", "z"]], default_value=default)


def mutable(tf):
    return filled(tf, tf.raw_ops.MutableHashTableV2)


def inserted(tf, op):
    op(
        table_handle=(table := mutable(tf)),
        keys=["b", "a", "b"],
        values=tf.constant([5, 6, 7], tf.int64),
    )
    return found(tf, table)


def removed(tf, op):
    op(table_handle=(table := mutable(tf)), keys=["a", "z"])
    return found(tf, table)


def exported(tf, op):
    keys, values = op(table_handle=mutable(tf), Tkeys=tf.string, Tvalues=tf.int64)
    return tf.gather(keys, tf.argsort(values)), tf.sort(values)


def imported_buckets(tf, op):
    named = {} if "anonymous" in op.__name__.lower() else {"shared_name": next(_names)}
    table = op(empty_key="<e>", deleted_key="<d>", value_dtype=tf.int64, **named)
    keys, values = [["<e>"]] * 3 + [["<d>"]], tf.zeros([4, 1], tf.int64)
    tf.raw_ops.LookupTableImportV2(table_handle=table, keys=keys, values=values)
    tf.raw_ops.LookupTableInsertV2(table_handle=table, keys=["a"], values=values[0] + 3)
    ids = tf.raw_ops.LookupTableFindV2(
        table_handle=table, keys=["b", "a"], default_value=tf.constant(-1, tf.int64)
    )
    return ids, tf.raw_ops.LookupTableSizeV2(table_handle=table)


def read(tf, op):
    table = made(tf, tf.raw_ops.HashTableV2)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "words")).write_bytes(b"0,z\r\n1,a\r\n2,b")
        op(
            table_handle=table,
            filename=str(path),
            key_index=1,
            value_index=-1,
            delimiter=",",
            offset=10,
        )
    return found(tf, table)


table_case(
    "HashTable HashTableV2 AnonymousHashTable"
    " MutableHashTable MutableHashTableV2 AnonymousMutableHashTable",
    lambda tf, op: found(tf, filled(tf, op)),
)
table_case(
    "MutableHashTableOfTensors MutableHashTableOfTensorsV2 AnonymousMutableHashTableOfTensors",
    lambda tf, op: found(tf, filled(tf, op, value_shape=[2]), [8, 9]),
)
table_case(
    "InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2",
    lambda tf, op: found(tf, filled(tf, tf.raw_ops.HashTableV2, op)),
)
table_case("InitializeTableFromTextFile InitializeTableFromTextFileV2", read)
table_case(
    "LookupTableFind LookupTableFindV2", lambda tf, op: found(tf, mutable(tf), [[5, 6], [7, 8]], op)
)
table_case("LookupTableSize LookupTableSizeV2", lambda tf, op: op(table_handle=mutable(tf)))
table_case("LookupTableInsert LookupTableInsertV2", inserted)
table_case("MutableDenseHashTableV2 AnonymousMutableDenseHashTable", imported_buckets)
table_case("LookupTableRemoveV2", removed)
table_case("LookupTableExport LookupTableExportV2", exported)
