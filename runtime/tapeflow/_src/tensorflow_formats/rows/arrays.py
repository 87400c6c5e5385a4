"""Making, reshaping, slicing and joining tensors."""

from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import shape_of
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.ops import creation, diagonals, joining, shapes, slicing
from tapeflow._src.ops.sizes import as_shape, as_size, as_sizes, count_of, refined, size_at
from tapeflow._src.tensorflow_formats.pullback import pullback
from tapeflow._src.tensorflow_formats.table import implements, row
from tapeflow._src.values.conversion import cast_tensor

MASKS = "begin_mask=0, end_mask=0, ellipsis_mask=0, new_axis_mask=0, shrink_axis_mask=0"


def _same(x: Any) -> Any:
    return x


row("Const(; value | dtype) -> output", _same)
row("Identity Snapshot GuaranteeConst(input:any) -> output", _same)
row("IdentityN(input*:any) -> output*", _same)
row("DeepCopy(x) -> y", _same)
row("PlaceholderWithDefault(input; | shape) -> output", _same)
row("StopGradient(input) -> output", p.stop_gradient)
# It stands where TensorFlow has no second derivative, and we have.
row("PreventGradient(input; | message) -> output", _same)
row("EnsureShape(input; shape) -> output", shapes.ensure_shape)
row("Shape(input; out_type=int32) -> output", shapes.shape_)
row("ShapeN(input*; out_type=int32) -> output*N", shapes.shape_n)
row("Size(input; out_type=int32) -> output", shapes.size)
row("Rank(input) -> output", shapes.rank)
row("Reshape(tensor, shape) -> output", shapes.reshape)
row("ExpandDims(input, dim) -> output", shapes.expand_dims)
row("Squeeze(input; squeeze_dims=()) -> output", shapes.squeeze)
row("Transpose(x, perm) -> y", shapes.transpose)
row("BroadcastTo(input, shape) -> output", shapes.broadcast_to)
row("BroadcastArgs(s0:T, s1:T) -> r0", shapes.broadcast_dynamic_shape)
row("Fill(dims, value) -> output", creation.fill)
row("OnesLike(x) -> y", creation.ones_like)
row("Empty(shape; dtype:type | init) -> output", creation.zeros)
row("Range(start:T, limit:T, delta:T) -> output", creation.range_)
row("LinSpace(start:T, stop:T, num) -> output", creation.linspace)
row("OneHot(indices, depth, on_value:T, off_value:T; axis=-1) -> output", creation.one_hot)
row("Pack(values*:T; axis=0) -> output", joining.stack)
row("Unpack(value; num, axis=0) -> output*num", joining.unstack)
row("ConcatV2(values*:T, axis) -> output", joining.concat)
row("Concat(concat_dim, values*:T) -> output", lambda axis, values: joining.concat(values, axis))
row("SplitV(value, size_splits, split_dim; num_split) -> output*num_split", joining.split)
row(
    "Split(split_dim, value; num_split) -> output*num_split",
    lambda axis, value, count: joining.split(value, count, axis),
)
row("ParallelConcat(values*:T; | shape) -> output", lambda values: joining.concat(values, 0))
row("ReverseV2(tensor, axis) -> output", joining.reverse)
row("Roll(input, shift, axis) -> output", joining.roll)
row("Pad(input, paddings) -> output", joining.pad)
row("MirrorPad(input, paddings; mode) -> output", joining.pad)
row(
    "PadV2(input:T, paddings, constant_values:T) -> output",
    lambda x, paddings, value: joining.pad(x, paddings, constant_values=value),
)
row(f"StridedSlice(input, begin, end, strides; {MASKS}) -> output", slicing.strided_slice)
row("MatrixBandPart(input, num_lower, num_upper) -> band", diagonals.band_part)
row("MatrixDiag(diagonal) -> output", diagonals.diag)
row("MatrixDiagPart(input) -> diagonal", diagonals.diag_part)
row("MatrixSetDiag(input:T, diagonal:T) -> output", diagonals.set_diag)


@implements("Tile(input, multiples) -> output")
def _tile(x: Tensor, multiples: Tensor) -> Tensor:
    if multiples.shape.is_fully_defined():
        return joining.tile(x, multiples)
    sizes, counts = p.shape(x), cast_tensor(multiples, dtypes.int64)
    lone, tiled = (p.reshape(joining.stack([n, sizes], 1), (-1,)) for n in (sizes * 0 + 1, counts))
    return p.reshape(p.broadcast_to(p.reshape(x, lone), tiled), counts * sizes)


@implements("Slice(input, begin, size) -> output")
def _slice(x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    """Any of the three may be the one that tells the rank."""
    rank = TensorShape([x.ndim]).merge_with(begin.shape).merge_with(size.shape).as_list()
    return slicing.slice_(x, refined(begin, rank), refined(size, rank))


@implements("ZerosLike(x) -> y")
def _zeros_like(x: Tensor) -> Tensor:
    return p.list_new(p.list_size(x)) if x.dtype is dtypes.LIST else creation.zeros_like(x)


@implements("MatrixDiagV2(diagonal:T, k, num_rows, num_cols, padding_value:T) -> output")
@implements(
    "MatrixDiagV3(diagonal:T, k, num_rows, num_cols, padding_value:T; align='RIGHT_LEFT') -> output"
)
def _diag(
    x: Tensor, k: Tensor, rows: Tensor, columns: Tensor, padding: Tensor, align: str = "LEFT_LEFT"
) -> Tensor:
    return diagonals.diag(x, "diag", k, rows, columns, padding, align)


@implements("MatrixDiagPartV2(input:T, k, padding_value:T) -> diagonal")
@implements("MatrixDiagPartV3(input:T, k, padding_value:T; align='RIGHT_LEFT') -> diagonal")
def _diag_part(x: Tensor, k: Tensor, padding: Tensor, align: str = "LEFT_LEFT") -> Tensor:
    return diagonals.diag_part(x, k=k, padding_value=padding, align=align)


@implements("MatrixSetDiagV2(input:T, diagonal:T, k) -> output")
@implements("MatrixSetDiagV3(input:T, diagonal:T, k; align='RIGHT_LEFT') -> output")
def _set_diag(x: Tensor, diagonal: Tensor, k: Tensor, align: str = "LEFT_LEFT") -> Tensor:
    return diagonals.set_diag(x, diagonal, k=k, align=align)


@implements("Diag(diagonal) -> output")
def _tensor_diag(x: Tensor) -> Tensor:
    return p.reshape(diagonals.diag(p.reshape(x, (-1,))), x._dims * 2)


@implements("DiagPart(input) -> diagonal")
def _tensor_diag_part(x: Tensor) -> Tensor:
    half = x._dims[: x.ndim // 2]
    return p.reshape(diagonals.diag_part(p.reshape(x, (count_of(half),) * 2)), half)


row("ReverseSequence(input, seq_lengths; seq_dim, batch_dim=0) -> output", joining.reverse_sequence)


@implements(f"TensorStridedSliceUpdate(input:T, begin, end, strides, value:T; {MASKS}) -> output")
def with_slice(
    x: Tensor, begin: Tensor, end: Tensor, strides: Tensor, value: Tensor, *masks: int
) -> Tensor:
    selection = (as_sizes(begin), as_sizes(end), as_sizes(strides), masks)
    return p.update_slice(x, p.broadcast_to(value, shape_of(p.slice(x, *selection))), *selection)


@implements(f"StridedSliceGrad(shape, begin, end, strides, dy; {MASKS}) -> output")
def _strided_slice_gradient(
    shape: Tensor, begin: Tensor, end: Tensor, strides: Tensor, dy: Tensor, *masks: int
) -> Tensor:
    return with_slice(creation.full(as_shape(shape), 0, dy.dtype), begin, end, strides, dy, *masks)


@implements("MirrorPadGrad(input, paddings; mode) -> output")
def _mirror_pad_gradient(g: Tensor, paddings: Tensor, mode: str) -> Tensor:
    added = as_sizes(p.reduce_sum(paddings, False, 1))
    zeros = creation.full(
        tuple(n - more for n, more in zip(g._dims, added, strict=True)), 0, g.dtype
    )
    return pullback(lambda x: joining.pad(x, paddings, mode), zeros, g)


@implements("BroadcastGradientArgs(s0:T, s1:T) -> r0, r1")
def _broadcast_axes(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """The axes over which each operand's gradient is summed."""
    rank = size_at(shapes.broadcast_dynamic_shape(first, second), 0)
    one = to_tensor(1, first.dtype)
    a, b = (p.concat([p.broadcast_to(one, [rank - size_at(x, 0)]), x], 0) for x in (first, second))
    are_same = p.reduce_all(p.equal(a, b), False, 0) & p.equal(p.shape(first), p.shape(second))
    axes = (p.where(p.equal(each, 1) & ~are_same)[:, 0] for each in (a, b))
    return cast_tensor(next(axes), first.dtype), cast_tensor(next(axes), first.dtype)


@implements("ConcatOffset(concat_dim, shape*) -> offset*N")
def _concat_offsets(axis: Tensor, sizes: list[Tensor]) -> list[Tensor]:
    stacked = joining.stack(sizes)
    rank = size_at(stacked, 1)
    is_along = p.equal(creation.count_to(rank), as_size(axis) % rank)
    return joining.unstack(p.select(is_along, p.cumsum(stacked, 0, True, False), 0))
