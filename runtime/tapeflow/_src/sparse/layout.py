"""Converting, joining and cutting sparse tensors."""

from collections.abc import Sequence

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import as_int, checked_axis, known_integers, zero
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.export import export
from tapeflow._src.graph.shapes.algebra import total
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to, full
from tapeflow._src.ops.sizes import count_of, size_at, with_rank
from tapeflow._src.sparse import indices as indexing
from tapeflow._src.sparse.tensor import SparseTensor, parts_of, shaped, with_shape_of
from tapeflow._src.values.conversion import cast_tensor, convert_to_tensor, hinted, pack


def taken(values: Tensor, places: TensorLike) -> Tensor:
    return p.gather(values, places, 0, 0, False, FAIL)


def where_true(mask: Tensor) -> Tensor:
    return p.reshape(p.where(with_rank(mask, 1)), (-1,))


def longs(value: TensorLike) -> Tensor:
    """Integers of any dtype, as int64."""
    x = hinted(value, dtypes.int64)
    if not x.dtype.is_integer:
        raise error(TypeError, f"expected integers, not {x.dtype.name}")
    return cast_tensor(x, dtypes.int64)


def default_for(x: SparseTensor | Tensor, value: TensorLike | None) -> Tensor:
    return zero(x.dtype) if value is None else convert_to_tensor(value, x.dtype)


def _rank_of(x: SparseTensor) -> int:
    parts_of(x)
    if x.shape.rank is None:
        raise error(ValueError, "the rank of this sparse tensor must be known")
    return x.shape.rank


def among_axes(x: SparseTensor, axes: IntsLike) -> Tensor:
    """A bool for each dimension."""
    rank, given = size_at(parts_of(x)[2], 0), p.reshape(longs(axes), (-1, 1))
    require((given >= -rank) & (given < rank), "an axis is out of range for {} dimensions", rank)
    return p.reduce_any(given % rank == count_to(rank), False, 0)


def _entries(x: SparseTensor, places: Tensor) -> SparseTensor:
    chosen = SparseTensor(taken(x.indices, places), taken(x.values, places), x.dense_shape)
    return shaped(chosen, x._dims)


@export("sparse.to_dense")
def to_dense(
    sp_input: SparseTensor,
    default_value: TensorLike | None = None,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """With the default where there is no value. To be valid, indices are ordered and distinct."""
    indices, values, shape = parts_of(sp_input)
    places = indexing.positions(indices, shape, must_ascend=bool(validate_indices))
    flat = p.broadcast_to(default_for(sp_input, default_value), (count_of(shape),))
    dense = p.reshape(p.scatter_update(flat, places, values, 0, 0, False, FAIL), shape)
    return with_shape_of(sp_input, dense)


@export("sparse.from_dense")
def from_dense(tensor: TensorLike, name: str | None = None) -> SparseTensor:
    """The elements that are not zero, False or the empty string."""
    x = to_tensor(tensor)
    indices = p.where(x != zero(x.dtype))
    return shaped(
        SparseTensor(indices, p.gather(x, indices, 0, 0, True, FAIL), p.shape(x)), x.shape._dims
    )


@export("sparse.reorder")
def reorder(sp_input: SparseTensor, name: str | None = None) -> SparseTensor:
    """The same tensor, with its indices in row-major order."""
    return _entries(sp_input, indexing.order(parts_of(sp_input)[0]))


@export("sparse.retain")
def retain(sp_input: SparseTensor, to_retain: TensorLike) -> SparseTensor:
    """Only the values for which `to_retain` is true."""
    values, mask = parts_of(sp_input)[1], to_tensor(to_retain)
    require(size_at(mask, 0) == size_at(values, 0), "there must be one bool for each value")
    return _entries(sp_input, where_true(mask))


@export("sparse.reshape")
def reshape(sp_input: SparseTensor, shape: IntsLike, name: str | None = None) -> SparseTensor:
    """The same values in another dense shape. One size may be -1."""
    (indices, values, old), new = parts_of(sp_input), longs(shape)
    new_indices, sizes = indexing.reshaped.many(indices, old, new)
    known = known_integers(new)
    dims = known and tuple(None if size == -1 else size for size in known)
    return shaped(SparseTensor(new_indices, values, sizes), dims)


@export("sparse.expand_dims")
def expand_dims(
    sp_input: SparseTensor, axis: IntLike | None = None, name: str | None = None
) -> SparseTensor:
    """Insert a dimension of size 1, by default at the end."""
    at = checked_axis(-1 if axis is None else axis, _rank_of(sp_input) + 1)
    (indices, values, shape), dims = parts_of(sp_input), list(sp_input.shape)
    zeros = full((size_at(values, 0), 1), 0, dtypes.int64)
    wider = p.concat([indices[:, :at], zeros, indices[:, at:]], 1)
    result = SparseTensor(wider, values, p.concat([shape[:at], [1], shape[at:]], 0))
    return shaped(result, (*dims[:at], 1, *dims[at:]))


@export("sparse.transpose")
def transpose(
    sp_input: SparseTensor, perm: IntsLike | None = None, name: str | None = None
) -> SparseTensor:
    """Permute the dimensions, by default reversing them."""
    rank, (indices, values, shape) = _rank_of(sp_input), parts_of(sp_input)
    axes = longs(range(rank)[::-1] if perm is None else perm)
    require(taken(axes, indexing.order(axes[:, None])) == count_to(rank), "perm is no permutation")
    moved = SparseTensor(p.gather(indices, axes, 1, 0, False, FAIL), values, taken(shape, axes))
    known, dims = known_integers(axes) or (None,) * rank, list(sp_input.shape)
    return shaped(reorder(moved), tuple(None if n is None else dims[n] for n in known))


@export("sparse.slice")
def slice_(
    sp_input: SparseTensor, start: IntsLike, size: IntsLike, name: str | None = None
) -> SparseTensor:
    """The part that begins at `start`, and has `size` or ends with the tensor."""
    (indices, values, shape), first, wanted = parts_of(sp_input), longs(start), longs(size)
    rank = size_at(shape, 0)
    require(size_at(first, 0) == rank, "there must be one start for each dimension")
    require(size_at(wanted, 0) == rank, "there must be one size for each dimension")
    require((first >= 0) & (wanted >= 0), "starts and sizes must not be negative")
    sizes, moved = p.maximum(p.minimum(wanted, shape - first), 0), indices - first
    inside = where_true(p.reduce_all((moved >= 0) & (moved < sizes), False, 1))
    return SparseTensor(taken(moved, inside), taken(values, inside), sizes)


@export("sparse.concat")
def concat(
    axis: IntLike,
    sp_inputs: Sequence[SparseTensor],
    expand_nonconcat_dims: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """Join along an axis. The other sizes must agree, unless they are to expand to the largest."""
    indices, values, shapes = zip(*map(parts_of, sp_inputs), strict=True)
    is_joined, sizes = among_axes(sp_inputs[0], axis), pack(shapes)
    largest = p.reduce_max(sizes, False, 0)
    if not expand_nonconcat_dims:
        require(is_joined | (sizes == largest), "the shapes {} differ outside the axis", sizes)
    offsets = p.select(is_joined, p.cumsum(sizes, 0, True, False), 0)
    moved = [each + offsets[place] for place, each in enumerate(indices)]
    shape = p.select(is_joined, p.reduce_sum(sizes, False, 0), largest)
    result = reorder(SparseTensor(p.concat(moved, 0), p.concat(values, 0), shape))
    known = [each.shape._dims for each in sp_inputs]
    if None in known or expand_nonconcat_dims:
        return result
    columns, at = list(zip(*known, strict=True)), as_int(axis) % len(sp_inputs[0].shape)
    dims = [next((size for size in column if size is not None), None) for column in columns]
    return shaped(result, (*dims[:at], total(columns[at]), *dims[at + 1 :]))


def with_rows_filled(
    indices: Tensor, values: Tensor, count: Tensor, default: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The indices and values, which rows were empty, and where each old value went."""
    rows, places, is_empty = indexing.filled.many(indices[:, 0], count)
    zeros = full((size_at(rows, 0), size_at(indices, 1) - 1), 0, dtypes.int64)
    starts, defaults = p.concat([rows[:, None], zeros], 1), p.broadcast_to(default, p.shape(rows))
    return (
        p.scatter_update(starts, places, indices, 0, 0, False, FAIL),
        p.scatter_update(defaults, places, values, 0, 0, False, FAIL),
        is_empty,
        places,
    )


@export("sparse.fill_empty_rows")
def fill_empty_rows(
    sp_input: SparseTensor, default_value: TensorLike, name: str | None = None
) -> tuple[SparseTensor, Tensor]:
    """The tensor with the default at the start of each empty row, and which rows those were."""
    (indices, values, shape), default = parts_of(sp_input), default_for(sp_input, default_value)
    indices, values, is_empty, _ = with_rows_filled(indices, values, shape[0], default)
    return shaped(SparseTensor(indices, values, shape), sp_input._dims), is_empty


@export("sparse.to_indicator")
def to_indicator(sp_input: SparseTensor, vocab_size: IntLike, name: str | None = None) -> Tensor:
    """Bools that say, in place of the last dimension, which ids are among its values."""
    indices, ids, shape = parts_of(sp_input)
    places = p.concat([indices[:, :-1], longs(ids)[:, None]], 1)
    sizes = p.concat([shape[:-1], longs(vocab_size)[None]], 0)
    marks = SparseTensor(places, full(p.shape(ids), 1, dtypes.bool), sizes)
    return to_dense(marks, validate_indices=False)
