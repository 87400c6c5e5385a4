"""CSV, raw bytes, base64 and `tf.train.Example`."""

from collections.abc import Sequence
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.primitives import p
from tapeflow._src.parsing import csv, encodings
from tapeflow._src.parsing.examples import columns_of
from tapeflow._src.sparse.tensor import parts_of
from tapeflow._src.tensorflow_formats import serialized
from tapeflow._src.tensorflow_formats.table import implements, row
from tapeflow._src.values.conversion import cast_tensor

_FEATURES = "sparse_indices*, sparse_values*, sparse_shapes*, dense_values*"

row("EncodeBase64(input; pad=False) -> output", encodings.encode_base64)
row("SerializeTensor(tensor) -> serialized", serialized.serialize_tensor)
row("ParseTensor(serialized; out_type:type) -> output", serialized.parse_tensor)
row("DecodeBase64(input) -> output", encodings.decode_base64)
row("DecodeRaw(bytes; out_type:type, little_endian=True) -> output", encodings.decode_raw)
row(
    "DecodePaddedRaw(input_bytes, fixed_length; out_type:type, little_endian=True) -> output",
    lambda x, length, dtype, is_little: encodings.decode_raw(x, dtype, is_little, length),
)
row(
    "DecodeCSV(records, record_defaults*; field_delim=',', use_quote_delim=True, na_value='',"
    " select_cols=()) -> output*",
    csv.decode_csv,
)


def _parsed(
    serialized: Tensor,
    keys: Sequence[Any],
    defaults: list[Tensor],
    sparse_types: Sequence[DType],
    shapes: Sequence[Any],
    ragged_types: Sequence[DType] = (),
    split_types: Sequence[DType] = (),
) -> list[list[Tensor]]:
    """`keys` are vectors or scalars: those of the sparse features, the dense, and the ragged."""
    names = p.concat([p.reshape(to_tensor(each, dtypes.string), (-1,)) for each in keys], 0)
    kinds = [*sparse_types, *(each.dtype for each in defaults), *ragged_types]
    columns = iter(columns_of(serialized, names, kinds))
    sparse = [parts_of(next(columns).sparse()) for _ in sparse_types]
    dense = [next(columns).dense(*pair) for pair in zip(shapes, defaults, strict=True)]
    ragged = [each.rows for each in columns]
    end = 0 if serialized.ndim == 0 else None  # TensorFlow gives no splits for one example.
    splits = [
        cast_tensor(x.row_splits[:end], dtype) for x, dtype in zip(ragged, split_types, strict=True)
    ]
    return [
        *([each[part] for each in sparse] for part in range(3)),
        dense,
        [x.flat_values for x in ragged],
        splits,
    ]


@implements(
    "ParseExampleV2(serialized, names, sparse_keys, dense_keys, ragged_keys, dense_defaults*;"
    " sparse_types:type, dense_shapes, ragged_value_types:type, ragged_split_types:type"
    f" | num_sparse) -> {_FEATURES}, ragged_values*, ragged_row_splits*"
)
def _parse(serialized: Tensor, names: Tensor, *rest: Any) -> list[list[Tensor]]:
    return _parsed(serialized, rest[:3], *rest[3:])


@implements(
    "ParseExample(serialized, names, sparse_keys*Nsparse, dense_keys*Ndense, dense_defaults*Tdense;"
    f" sparse_types:type, dense_shapes) -> {_FEATURES}"
)
def _parse_batch(
    serialized: Tensor,
    names: Tensor,
    sparse_keys: list[Tensor],
    dense_keys: list[Tensor],
    *rest: Any,
) -> list[list[Tensor]]:
    return _parsed(serialized, [*sparse_keys, *dense_keys], *rest)[:4]


@implements(
    "ParseSingleExample(serialized, dense_defaults*; sparse_keys, dense_keys, sparse_types:type,"
    f" dense_shapes | num_sparse) -> {_FEATURES}"
)
def _parse_one(
    serialized: Tensor, defaults: list[Tensor], sparse_keys: Any, dense_keys: Any, *rest: Any
) -> list[list[Tensor]]:
    return _parsed(p.reshape(serialized, ()), [*sparse_keys, *dense_keys], defaults, *rest)[:4]
