"""Ragged tensors, which TensorFlow's ops take and give as values and row splits, and counts."""

from collections.abc import Sequence
from typing import Any

from tapeflow._native import Tensor
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.primitives import SKIP, p
from tapeflow._src.ops.creation import full
from tapeflow._src.ops.sizes import Size, size_at, with_rank
from tapeflow._src.ragged import making
from tapeflow._src.ragged.tensor import RaggedTensor
from tapeflow._src.sparse.counting import counted, entries_of, terms_of
from tapeflow._src.sparse.layout import longs, with_rows_filled
from tapeflow._src.sparse.tensor import SparseTensor, parts_of
from tapeflow._src.strings import hashing
from tapeflow._src.tensorflow_formats.table import implements, row

_COUNTS = (
    "binary_output, minlength=-1, maxlength=-1)"
    " -> output_indices, output_values, output_dense_shape"
)


@implements(
    "RaggedTensorToSparse(rt_nested_splits*, rt_dense_values)"
    " -> sparse_indices, sparse_values, sparse_dense_shape"
)
def _to_sparse(splits: list[Tensor], values: Tensor) -> tuple[Tensor, ...]:
    return parts_of(RaggedTensor.from_nested_row_splits(values, splits).to_sparse())


@implements(
    "RaggedTensorToTensor(shape, values:T, default_value:T, row_partition_tensors*;"
    " row_partition_types) -> result"
)
def _to_tensor(
    shape: Tensor, values: Tensor, default: Tensor, partitions: list[Tensor], kinds: Sequence[str]
) -> Tensor:
    if shape.ndim and (rank := shape.shape[0]) is not None:
        values = with_rank(values, rank - len(kinds) + kinds.count("FIRST_DIM_SIZE"))
    x: Any = values
    for place in reversed(range(len(kinds))):
        if kinds[place] == "ROW_SPLITS":
            x = RaggedTensor.from_row_splits(x, partitions[place])
        elif kinds[place] == "VALUE_ROWIDS" and place:
            count = _items_in(partitions[place - 1], kinds[place - 1])
            x = RaggedTensor.from_value_rowids(x, partitions[place], count)
        elif place or kinds[place] != "FIRST_DIM_SIZE":
            raise ValueError(f"the row partition types {kinds} are not supported")
    dense: Tensor = x.to_tensor(default, shape=None if shape.ndim == 0 else shape)
    return dense


def _items_in(partition: Tensor, kind: str) -> Size:
    if kind == "VALUE_ROWIDS":
        return size_at(partition, 0)
    return partition[-1] if kind == "ROW_SPLITS" else partition


@implements(
    "RaggedGather(params_nested_splits*, params_dense_values, indices; OUTPUT_RAGGED_RANK)"
    " -> output_nested_splits*, output_dense_values"
)
def _gather(splits: list[Tensor], values: Tensor, indices: Tensor, rank: int) -> tuple[Any, Tensor]:
    found = making.gather(RaggedTensor.from_nested_row_splits(values, splits), indices, 0, 0)
    return ([*found.nested_row_splits], found.flat_values) if rank else ([], found)


@implements(
    "RaggedRange(starts:T, limits:T, deltas:T; Tsplits=int64) -> rt_nested_splits, rt_dense_values"
)
def _range(starts: Tensor, limits: Tensor, deltas: Tensor, dtype: DType) -> tuple[Tensor, Tensor]:
    rows = making.range_(starts, limits, deltas, row_splits_dtype=dtype)
    return rows.row_splits, rows.flat_values


@implements(
    "RaggedFillEmptyRows(value_rowids:int64, values:T, nrows:int64, default_value:T)"
    " -> output_value_rowids, output_values, empty_row_indicator, reverse_index_map"
)
def _fill(rows: Tensor, values: Tensor, count: Tensor, default: Tensor) -> tuple[Tensor, ...]:
    indices, *rest = with_rows_filled(rows[:, None], values, count, default)
    return indices[:, 0], *rest


@implements(
    "RaggedCross(ragged_values*ragged_values_types, ragged_row_splits*ragged_splits_types,"
    " sparse_indices*Nsparse, sparse_values*sparse_values_types, sparse_shape*Nsparse,"
    " dense_inputs*dense_types; input_order, hashed_output, num_buckets, hash_key,"
    " out_row_splits_type:type | out_values_type) -> output_values, output_row_splits"
)
def _cross(*arguments: Any) -> tuple[Tensor, Tensor]:
    values, splits, *sparse, dense, order, is_hashed, count, start, dtype = arguments
    sources = {
        "R": map(RaggedTensor.from_row_splits, values, splits),
        "S": map(SparseTensor, *sparse),
        "D": iter(dense),
    }
    if sorted(order) != [*"D" * len(dense), *"R" * len(values), *"S" * len(sparse[0])]:
        raise ValueError(f"input_order {order!r} does not name the inputs")
    columns = [next(sources[letter]) for letter in order]
    rows = hashing.hash_crossed(columns, count, start) if is_hashed else hashing.crossed(columns)
    return rows.flat_values, rows.with_row_splits_dtype(dtype).row_splits


def _bincount(
    outer: Tensor, shape: Tensor, values: Tensor, size: Tensor, weights: Tensor, is_binary: bool
) -> Tensor:
    """`outer` are the coordinates of each value's row, in `shape`."""
    zeros = full(p.concat([shape, p.reshape(longs(size), (1,))], 0), 0, weights.dtype)
    places = p.concat([outer, longs(values)[:, None]], 1)
    scatter = p.scatter_max if is_binary else p.scatter_add
    return scatter(zeros, places, terms_of(values, weights, is_binary), 0, 0, True, SKIP)


def _rows_of_ragged(splits: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    rows = RaggedTensor.from_row_splits(values, splits)
    return rows.value_rowids()[:, None], rows.nrows()[None], values


row(
    f"DenseCountSparseOutput(values, weights; {_COUNTS}",
    lambda values, *rest: counted(*entries_of(values), *rest),
)
row(
    "SparseBincount(indices:int64, values:I, dense_shape:int64, size:I, weights;"
    " binary_output=False) -> output",
    lambda indices, values, shape, *rest: _bincount(indices[:, :-1], shape[:-1], values, *rest),
)
row(
    "RaggedBincount(splits:int64, values:I, size:I, weights; binary_output=False) -> output",
    lambda splits, values, *rest: _bincount(*_rows_of_ragged(splits, values), *rest),
)
row(
    f"SparseCountSparseOutput(indices:int64, values, dense_shape:int64, weights; {_COUNTS}",
    lambda indices, values, shape, *rest: counted(indices[:, :-1], shape[:-1], values, *rest),
)
row(
    f"RaggedCountSparseOutput(splits:int64, values, weights; {_COUNTS}",
    lambda splits, values, *rest: counted(*_rows_of_ragged(splits, values), *rest),
)
