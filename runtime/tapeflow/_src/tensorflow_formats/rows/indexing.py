"""Gathering, scattering, searching and segments."""

from collections.abc import Callable, Sequence
from functools import partial

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import as_ints, shape_of
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.primitives import p
from tapeflow._src.control.folds import foldl
from tapeflow._src.ctc import ctc_greedy_decoder
from tapeflow._src.ops import lookup, partitions, search, segments
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to, full, ones_like
from tapeflow._src.ops.logic import where
from tapeflow._src.ops.reductions import reduce_max
from tapeflow._src.ops.shapes import size, swap_with_last
from tapeflow._src.ops.sizes import as_size, branch_on, count_of, larger, ranked, size_at
from tapeflow._src.ops.slicing import boolean_mask
from tapeflow._src.sparse.tensor import parts_of
from tapeflow._src.tensorflow_formats.table import implements, row
from tapeflow._src.values.conversion import cast_tensor

_SCATTERS: dict[str, Callable[..., Tensor]] = {
    "Add": lookup.tensor_scatter_nd_add,
    "Sub": lookup.tensor_scatter_nd_sub,
    "Max": lookup.tensor_scatter_nd_max,
    "Min": lookup.tensor_scatter_nd_min,
}
for _name, _scatter in _SCATTERS.items():
    _operands = "tensor:T, indices, updates:T; bad_indices_policy=''"
    row(f"TensorScatter{_name}({_operands}) -> output", _scatter)
row(
    "TensorScatterUpdate(tensor:T, indices, updates:T; bad_indices_policy='') -> output",
    partial(lookup._scatter, p.scatter_update),
)
row("ScatterNd(indices, updates, shape; bad_indices_policy='') -> output", lookup.scatter_nd)
row("Gather(params, indices; | validate_indices) -> output", lookup.gather)
row(
    "GatherV2(params, indices, axis; batch_dims=0) -> output",
    lambda x, indices, axis, batch_dims: lookup.gather(x, indices, None, axis, batch_dims),
)
row(
    "GatherNd(params, indices; bad_indices_policy='') -> output",
    lambda x, indices, policy: lookup.gather_nd(x, indices, bad_indices_policy=policy),
)
row("Where(input) -> index", where)
row("TopKV2(input, k; sorted=True, index_type=int32) -> values, indices", search.top_k)
row("Unique(x; out_idx=int32) -> y, idx", search.unique)
row("UniqueWithCounts(x; out_idx=int32) -> y, idx, count", search.unique_with_counts)
row("InvertPermutation(x) -> y", search.invert_permutation)
for _name, _side in (("LowerBound", "left"), ("UpperBound", "right")):
    row(
        f"{_name}(sorted_inputs:T, values:T; out_type=int32) -> output",
        lambda rows, values, dtype, side=_side: search.searchsorted(rows, values, side, dtype),
    )


@implements("InTopK(predictions, targets; k) -> precision")
@implements("InTopKV2(predictions, targets:T, k:T) -> precision")
def _in_top_k(predictions: Tensor, targets: Tensor, k: Tensor | int) -> Tensor:
    return search.in_top_k(targets, predictions, k)


@implements("NthElement(input, n; reverse=False) -> values")
def _nth_element(x: Tensor, n: Tensor, reverse: bool) -> Tensor:
    return search.sort(x, -1, "DESCENDING" if reverse else "ASCENDING")[..., n]


@implements(
    "ApproxTopK(input; k, reduction_dimension=-1, is_max_k=True | recall_target,"
    " reduction_input_size_override, aggregate_to_topk) -> values, indices"
)
def _exact_top_k(x: Tensor, k: int, axis: int, is_largest: bool) -> list[Tensor]:
    rows = swap_with_last(ranked(x), axis)
    places = search.top_k(rows if is_largest else -rows, k).indices
    return [swap_with_last(each, axis) for each in (search.take_along_last(rows, places), places)]


@implements("UniqueWithCountsV2(x, axis; out_idx=int32) -> y, idx, count")
def _unique_slices(x: Tensor, axis: Tensor, dtype: DType) -> tuple[Tensor, Tensor, Tensor]:
    """Numbers the slices by their first elements, then by their first two, and so on."""
    (position,) = as_ints(axis) or (0,)
    length, columns = size_at(x, position), swap_with_last(ranked(x), position)
    columns = p.reshape(columns, (count_of(columns._dims[:-1]), length))

    def refine(numbers: Tensor, column: Tensor) -> Tensor:
        pairs = numbers * length + search.unique(column, dtypes.int64).idx
        return search.unique(pairs, dtypes.int64).idx

    _, numbers, counts = search.unique_with_counts(
        foldl(refine, columns, full((length,), 0, dtypes.int64)), dtype
    )
    firsts = segments.unsorted_segment_min(count_to(length), numbers, size(counts))
    return lookup.gather(x, firsts, axis=position), numbers, counts


row("UniqueV2(x, axis; out_idx=int32) -> y, idx", lambda *given: _unique_slices(*given)[:2])


@implements(
    "CTCGreedyDecoder(inputs, sequence_length; merge_repeated=False, blank_index=-1)"
    " -> decoded_indices, decoded_values, decoded_shape, log_probability"
)
def _decode_greedily(logits: Tensor, lengths: Tensor, merges: bool, blank: int) -> list[Tensor]:
    (labels,), costs = ctc_greedy_decoder(logits, lengths, merges, blank)
    return [*parts_of(labels), costs]


@implements("ListDiff(x:T, y:T; out_idx=int32) -> out, idx")
def _list_difference(x: Tensor, y: Tensor, dtype: DType) -> tuple[Tensor, Tensor]:
    numbers = search.unique(p.concat([y, x], 0)).idx
    is_kept = numbers[size_at(y, 0) :] > reduce_max(numbers[: size_at(y, 0)])
    return boolean_mask(x, is_kept), cast_tensor(where(is_kept)[:, 0], dtype)


@implements("UnravelIndex(indices:T, dims:T) -> output")
def _unravel(indices: Tensor, dims: Tensor) -> Tensor:
    is_inside = (indices >= 0) & (indices < p.reduce_prod(dims, False, 0))
    require(is_inside, "the indices {} are out of range for shape {}", indices, dims)
    sizes = dims[:, None] if ranked(indices).ndim else dims
    return indices // p.cumprod(sizes, 0, True, True) % sizes


@implements("Bucketize(input; boundaries) -> output")
def _bucketize(x: Tensor, boundaries: Sequence[float]) -> Tensor:
    values = x if x.dtype is dtypes.float64 else cast_tensor(x, dtypes.float32)
    edges = cast_tensor(to_tensor(boundaries, dtypes.float32), values.dtype)
    return p.reshape(search.searchsorted(edges, p.reshape(values, (-1,)), "right"), shape_of(x))


@implements(
    "BoostedTreesBucketize(float_values*num_features:float32,"
    " bucket_boundaries*num_features:float32) -> buckets*num_features"
)
def _bucketize_each(features: list[Tensor], boundaries: list[Tensor]) -> list[Tensor]:
    """TensorFlow Transform uses it for its quantiles."""
    return [
        p.minimum(search.searchsorted(edges, p.reshape(x, (-1,))), p.maximum(size(edges) - 1, 0))
        for x, edges in zip(features, boundaries, strict=True)
    ]


row(
    "DynamicPartition(data, partitions; num_partitions) -> outputs*num_partitions",
    partitions.dynamic_partition,
)
row(
    "DynamicStitch ParallelDynamicStitch(indices*N:int32, data*N:T) -> merged",
    partitions.dynamic_stitch,
)


def _count_up_to(ids: Tensor) -> Tensor:
    return to_tensor(larger(as_size(reduce_max(cast_tensor(ids, dtypes.int64))), -1) + 1)


def _filled_rows(count: Tensor, like: Tensor, value: Tensor) -> Tensor:
    return p.broadcast_to(value, p.concat([[as_size(count)], p.shape(like)[1:]], 0))


row("SegmentMean(data, segment_ids) -> output", segments.segment_mean)
for _name, _sorted, _unsorted in (
    ("Sum", segments.segment_sum, segments.unsorted_segment_sum),
    ("Max", segments.segment_max, segments.unsorted_segment_max),
    ("Min", segments.segment_min, segments.unsorted_segment_min),
    ("Prod", segments.segment_prod, segments.unsorted_segment_prod),
):
    row(f"Segment{_name}(data, segment_ids) -> output", _sorted)
    _operands = "data, segment_ids, num_segments"
    row(f"UnsortedSegment{_name}({_operands}) -> output", _unsorted)


def _divided(sums: Tensor, ids: Tensor, power: float) -> Tensor:
    """Each row by this power of the size of its segment."""
    if not power:
        return sums
    sizes = segments.unsorted_segment_sum(ones_like(ids), ids, size_at(sums, 0))
    divisors = p.cast(p.maximum(sizes, 1), sums.dtype) ** power
    return sums / p.reshape(divisors, p.concat([[-1], p.shape(sums)[1:] * 0 + 1], 0))


def _of_chosen_rows(
    power: float, data: Tensor, indices: Tensor, ids: Tensor, count: Tensor | None = None
) -> Tensor:
    total = _count_up_to(ids) if count is None else count
    sums = segments.unsorted_segment_sum(lookup.gather(data, indices), ids, total)
    return _divided(sums, ids, power)


def _to_chosen_rows(power: float, g: Tensor, indices: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    return segments.unsorted_segment_sum(
        lookup.gather(_divided(g, ids, power), ids), indices, count
    )


def _to_used_rows(
    power: float, g: Tensor, indices: Tensor, ids: Tensor, _: Tensor
) -> tuple[Tensor, Tensor]:
    used = search.sort(search.unique(indices).y)
    return _to_chosen_rows(power, g, search.searchsorted(used, indices), ids, size(used)), used


for _name, _power in (("Sum", 0), ("SqrtN", 0.5), ("Mean", 1)):
    _name, _forward = f"SparseSegment{_name}", partial(_of_chosen_rows, _power)
    row(f"{_name}(data, indices, segment_ids; | sparse_gradient) -> output", _forward)
    _operands = "data, indices, segment_ids, num_segments; | sparse_gradient"
    row(f"{_name}WithNumSegments({_operands}) -> output", _forward)
    _operands = "grad, indices, segment_ids, output_dim0"
    row(f"{_name}Grad({_operands}) -> output", partial(_to_chosen_rows, _power))
    _operands = "grad, indices, segment_ids, dense_output_dim0"
    row(
        f"{_name}GradV2({_operands}) -> output, sorted_unique_indices",
        partial(_to_used_rows, _power),
    )


@implements("Bincount(arr, size, weights) -> bins")
def _bincount(values: Tensor, length: Tensor, weights: Tensor) -> Tensor:
    return _dense_bincount(p.reshape(values, (-1,)), length, weights, False)


@implements("DenseBincount(input:T, size:T, weights; binary_output=False) -> output")
def _dense_bincount(values: Tensor, length: Tensor, weights: Tensor, is_binary: bool) -> Tensor:
    """No weights stand for ones."""
    shape = shape_of(ranked(values))
    terms = branch_on(
        is_binary or count_of(shape_of(weights)) == 0,
        lambda: full(shape, 1, weights.dtype),
        lambda: p.reshape(weights, shape),
    )
    counts = segments.bincount(values, terms, length, length, axis=-1 if values.ndim == 2 else None)
    return p.minimum(counts, 1) if is_binary else counts


row(
    "HistogramFixedWidth(values:T, value_range:T, nbins; dtype=int32) -> out",
    partitions.histogram_fixed_width,
)
