"""Sparse tensors, which TensorFlow's ops take and give as indices, values and a shape."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tapeflow._native import Tensor
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.ops.reductions import reduce_sum
from tapeflow._src.ops.sizes import size_at
from tapeflow._src.sparse import indices as indexing
from tapeflow._src.sparse import layout, maths
from tapeflow._src.sparse.layout import longs
from tapeflow._src.sparse.tensor import SparseTensor, at_indices, parts_of
from tapeflow._src.strings import hashing
from tapeflow._src.tensorflow_formats.table import implements, row
from tapeflow._src.tracing.symbols import get_static_value

_PARTS = "output_indices, output_values, output_shape"
_INPUT = "input_indices:int64, input_values, input_shape:int64"
_COLUMNS = "indices*N:int64, values*sparse_types, shapes*N:int64, dense_inputs*dense_types"


def _on_parts(function: Callable[..., Any]) -> Callable[..., Any]:
    """The first three inputs are one sparse tensor, and so may the outputs be."""

    def apply(indices: Tensor, values: Tensor, shape: Tensor, *rest: Any) -> Any:
        result = function(SparseTensor(longs(indices), values, longs(shape)), *rest)
        return parts_of(result) if isinstance(result, SparseTensor) else result

    return apply


def _tensors(*parts: Sequence[Tensor]) -> list[SparseTensor]:
    return [SparseTensor(*each) for each in zip(*parts, strict=True)]


def _constant(x: Tensor, role: str) -> Any:
    if (value := get_static_value(x)) is None:
        raise ValueError(f"the {role} of a cross must be a constant")
    return np.asarray(value).tolist()


row(
    f"SparseReorder({_INPUT}) -> output_indices, output_values",
    _on_parts(lambda x: parts_of(layout.reorder(x))[:2]),
)
row(
    "SparseReshape(input_indices:int64, input_shape:int64, new_shape:int64)"
    " -> output_indices, output_shape",
    indexing.reshaped.many,
)
row(
    f"SparseSlice(indices:int64, values, shape:int64, start:int64, size:int64) -> {_PARTS}",
    _on_parts(layout.slice_),
)
row(
    f"SparseConcat(indices*N:int64, values*N, shapes*N:int64; concat_dim) -> {_PARTS}",
    lambda indices, values, shapes, axis: parts_of(
        layout.concat(axis, _tensors(indices, values, shapes))
    ),
)
row(
    "SparseFillEmptyRows(indices:int64, values:T, dense_shape:int64, default_value:T)"
    " -> output_indices, output_values, empty_row_indicator, reverse_index_map",
    lambda indices, values, shape, default: layout.with_rows_filled(
        indices, values, shape[0], default
    ),
)
row(
    "SparseTensorDenseMatMul(a_indices, a_values:T, a_shape:int64, b:T;"
    " adjoint_a=False, adjoint_b=False) -> product",
    _on_parts(maths.sparse_dense_matmul),
)
row("SparseTensorDenseAdd(a_indices:I, a_values:T, a_shape:I, b:T) -> output", _on_parts(maths.add))
row(
    "SparseAdd(a_indices:int64, a_values:T, a_shape:int64,"
    " b_indices:int64, b_values:T, b_shape:int64, thresh)"
    " -> sum_indices, sum_values, sum_shape",
    _on_parts(lambda a, *rest: maths.add(a, SparseTensor(*rest[:3]), rest[3])),
)


def _add_elementwise(name: str, combine: Callable[[Tensor, Tensor], Tensor]) -> None:
    row(
        f"SparseDenseCwise{name}(sp_indices:int64, sp_values:T, sp_shape:int64, dense:T) -> output",
        _on_parts(lambda x, dense: combine(x.values, at_indices(x, dense))),
    )


def _add_reduction(name: str, reduce: Callable[..., Any]) -> None:
    inputs = f"({_INPUT}, reduction_axes; keep_dims=False)"
    row(f"SparseReduce{name}{inputs} -> output", _on_parts(reduce))
    row(
        f"SparseReduce{name}Sparse{inputs} -> {_PARTS}",
        _on_parts(lambda *given: reduce(*given, True)),
    )


_add_elementwise("Add", operator.add)
_add_elementwise("Mul", operator.mul)
_add_elementwise("Div", operator.truediv)
_add_reduction("Sum", maths.reduce_sum)
_add_reduction("Max", maths.reduce_max)


@implements(
    "SparseToDense(sparse_indices:I, output_shape:I, sparse_values:T, default_value:T;"
    " validate_indices=True) -> dense"
)
def _to_dense(
    indices: Tensor, shape: Tensor, values: Tensor, default: Tensor, validates: bool
) -> Tensor:
    """The indices of a vector may be a vector or a scalar, and all may share one value."""
    indices = p.reshape(longs(indices), (-1, 1)) if indices.ndim in (0, 1) else longs(indices)
    x = SparseTensor(indices, p.broadcast_to(values, (size_at(indices, 0),)), longs(shape))
    return layout.to_dense(x, default, validates)


@implements(
    "SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad(reverse_index_map:int64, grad_values)"
    " -> d_values, d_default_value"
)
def _fill_gradient(places: Tensor, upstream: Tensor) -> tuple[Tensor, Tensor]:
    kept = layout.taken(upstream, places)
    return kept, reduce_sum(p.scatter_update(upstream, places, kept * 0, 0, 0, False, FAIL))


@implements(
    f"SparseCross({_COLUMNS}; hashed_output, num_buckets, hash_key | out_type, internal_type)"
    f" -> {_PARTS}"
)
def _cross(*arguments: Any) -> tuple[Tensor, ...]:
    *parts, dense, is_hashed, count, start = arguments
    columns = [*_tensors(*parts), *dense]
    rows = hashing.hash_crossed(columns, count, start) if is_hashed else hashing.crossed(columns)
    return parts_of(rows.to_sparse())


@implements(f"SparseCrossV2({_COLUMNS}, sep) -> {_PARTS}")
def _cross_with_separator(*arguments: Any) -> tuple[Tensor, ...]:
    *parts, dense, separator = arguments
    rows = hashing.crossed([*_tensors(*parts), *dense], _constant(separator, "separator"))
    return parts_of(rows.to_sparse())


@implements(
    f"SparseCrossHashed({_COLUMNS}, num_buckets:int64, strong_hash, salt:int64) -> {_PARTS}"
)
def _cross_with_salt(*arguments: Any) -> tuple[Tensor, ...]:
    *parts, dense = arguments[:4]
    count, is_strong, salt = map(_constant, arguments[4:], ("num_buckets", "strong_hash", "salt"))
    method = "sip" if is_strong else "farm"
    return parts_of(
        hashing.hash_crossed([*_tensors(*parts), *dense], count, None, method, salt).to_sparse()
    )
