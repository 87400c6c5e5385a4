"""Ops that make tensors from sizes and a few values."""

from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import (
    checked_axis,
    describe,
    one_of,
    refuse,
    same_dtype,
    shape_of,
    static_dims,
    zero,
)
from tapeflow._src.base.dtypes import DType, as_dtype, optional_dtype
from tapeflow._src.base.errors import error, invalid, wrong_dtype
from tapeflow._src.base.precision import is_half, narrowed, widened, working_dtype
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.shapes import expand_dims
from tapeflow._src.ops.sizes import (
    Size,
    Sizes,
    all_of,
    as_number,
    as_shape,
    as_size,
    as_sizes,
    is_known,
    larger,
    ranked,
)
from tapeflow._src.values.composite import NotDense
from tapeflow._src.values.conversion import cast_tensor, convert_to_tensor, hinted


def full(shape: Sizes | Tensor, value: float, dtype: DType) -> Tensor:
    if dtype is dtypes.string and value == 0:
        return p.broadcast_to(zero(dtype), shape)
    return p.broadcast_to(to_tensor(bool(value) if dtype.is_bool else value, dtype), shape)


def count_to(limit: Size) -> Tensor:
    """0, 1, ... as int64."""
    return p.range(0, to_tensor(limit, dtypes.int64), 1)


@export("zeros")
def zeros(
    shape: IntsLike, dtype: DTypeLike = dtypes.float32, name: str | None = None, layout: None = None
) -> Tensor:
    """A tensor of zeros."""
    refuse("layout", layout)
    return full(as_shape(shape), 0, as_dtype(dtype))


@export("ones")
def ones(
    shape: IntsLike, dtype: DTypeLike = dtypes.float32, name: str | None = None, layout: None = None
) -> Tensor:
    """A tensor of ones."""
    refuse("layout", layout)
    return full(as_shape(shape), 1, as_dtype(dtype))


@export("fill")
def fill(dims: IntsLike, value: TensorLike, name: str | None = None, layout: None = None) -> Tensor:
    """A tensor with one scalar in every element."""
    refuse("layout", layout)
    scalar = to_tensor(value)
    if static_dims(scalar) not in ((), (1,), (None,), None):
        raise invalid(f"the value must be a scalar, not {describe(scalar)}")
    return p.broadcast_to(p.reshape(scalar, ()), as_shape(dims))


@export("zeros_like")
def zeros_like(
    input: TensorLike, dtype: DTypeLike | None = None, name: str | None = None, layout: None = None
) -> Tensor:
    """Zeros with the shape of `input`, and by default its dtype."""
    try:
        x = to_tensor(input)
    except NotDense as refusal:
        return refusal.instead(zeros_like, input, dtype)
    return zeros(shape_of(x), x.dtype if dtype is None else dtype, layout=layout)


@export("ones_like")
def ones_like(
    input: TensorLike, dtype: DTypeLike | None = None, name: str | None = None, layout: None = None
) -> Tensor:
    """Ones with the shape of `input`, and by default its dtype."""
    try:
        x = to_tensor(input)
    except NotDense as refusal:
        return refusal.instead(ones_like, input, dtype)
    return ones(shape_of(x), x.dtype if dtype is None else dtype, layout=layout)


@export("eye", "linalg.eye")
def eye(
    num_rows: IntLike,
    num_columns: IntLike | None = None,
    batch_shape: IntsLike | None = None,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """An identity matrix, or a stack of them."""
    rows = as_size(num_rows)
    columns = rows if num_columns is None else as_size(num_columns)
    is_valid = all_of((rows >= 0, columns >= 0))
    require(is_valid, "the sizes must not be negative, but are {} and {}", rows, columns)
    matrix = p.cast(p.equal(count_to(rows)[:, None], count_to(columns)), as_dtype(dtype))
    return p.broadcast_to(
        matrix, (*as_sizes(() if batch_shape is None else batch_shape), rows, columns)
    )


@export("range")
def range_(
    start: TensorLike,
    limit: TensorLike | None = None,
    delta: TensorLike = 1,
    dtype: DTypeLike | None = None,
    name: str = "range",
) -> Tensor:
    """The numbers from `start` up to but not including `limit`; or, given one, from 0 up to it."""
    bounds, wanted = range_bounds(start, limit, delta, dtype)
    return cast_tensor(p.range(*bounds), wanted)


def range_bounds(
    start: TensorLike,
    limit: TensorLike | None = None,
    delta: TensorLike = 1,
    dtype: DTypeLike | None = None,
) -> tuple[list[Tensor], DType]:
    """Start, limit and delta in the dtype that a range is computed in, and that of its items."""
    wanted = optional_dtype(dtype)
    given = (0, start, delta) if limit is None else (start, limit, delta)
    bounds = [to_tensor(each, wanted) for each in given]
    if wanted is None:
        wanted = max(
            (bound.dtype for bound in bounds), key=lambda each: (each.is_floating, each.size)
        )
    kinds = {wanted, *(bound.dtype for bound in bounds)}
    if dtypes.uint64 in kinds or not all(each.is_integer or each.is_floating for each in kinds):
        raise wrong_dtype(f"a range must be of floats or fit int64, not {describe(bounds[1])}")
    if len(kinds) > 1 and any(each.is_unsigned for each in kinds):
        raise wrong_dtype("a range of unsigned integers needs a dtype")
    is_narrow = wanted.is_integer and wanted is not dtypes.int32
    working = dtypes.int64 if is_narrow else working_dtype(wanted)
    return [cast_tensor(bound, working) for bound in bounds], wanted


@export("linspace")
def linspace(
    start: TensorLike, stop: TensorLike, num: IntLike, name: str | None = None, axis: IntLike = 0
) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, along a new axis."""
    first = to_tensor(start)
    last = convert_to_tensor(stop, first.dtype)
    if is_half(first):
        return narrowed(linspace(widened(first), widened(last), num, axis=axis), first)
    count = as_size(num)
    require(count >= 0, "num must not be negative, but is {}", count)
    intervals = larger(count - 1, 1)
    step = ranked((last - first) / as_number(intervals, first.dtype))
    position = checked_axis(axis, step.ndim + 1)
    first, last, step = (
        expand_dims(p.broadcast_to(cast_tensor(each, step.dtype), step._dims), position)
        for each in (first, last, step)
    )
    index = p.reshape(count_to(count), (count,) + (1,) * (step.ndim - position - 1))
    inner = p.select(p.equal(index, 0), first, first + step * p.cast(index, step.dtype))
    return p.select(p.equal(index, intervals), last, inner)


@export("one_hot")
def one_hot(
    indices: TensorLike,
    depth: IntLike,
    on_value: TensorLike | None = None,
    off_value: TensorLike | None = None,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`on_value` at each index along a new axis, by default the last, and `off_value` elsewhere."""
    wanted = optional_dtype(dtype)
    given = [
        None if each is None else to_tensor(each) if wanted is None else hinted(each, wanted)
        for each in (on_value, off_value)
    ]
    found = {each.dtype for each in given if each is not None} | ({wanted} if wanted else set())
    if len(found) > 1:
        raise error(TypeError, "on_value, off_value and dtype must agree in their dtype")
    chosen = found.pop() if found else dtypes.float32
    on, off = (
        full((), default, chosen) if each is None else each
        for each, default in zip(given, (1, 0), strict=True)
    )
    try:
        labels, size = to_tensor(indices), as_size(depth)
    except NotDense as refusal:
        return refusal.instead(one_hot, indices, depth, on_value, off_value, axis, dtype)
    if not labels.dtype.is_integer or (is_known(size) and size < 0) or on.ndim or off.ndim:
        raise invalid(
            f"expected integer indices, scalar values and a depth of at least 0, "
            f"not {describe(labels)} and {size}"
        )
    if axis is not None and axis < -1:
        raise invalid(f"axis must be -1 or count from the start, not be {axis}")
    position = -1 if axis is None or axis == -1 else checked_axis(axis, ranked(labels).ndim + 1)
    classes = count_to(size)
    if position >= 0:
        classes = p.reshape(classes, (size,) + (1,) * (labels.ndim - position))
    return p.select(
        p.equal(expand_dims(cast_tensor(labels, dtypes.int64), position), classes), on, off
    )


@export("meshgrid")
def meshgrid(*args: TensorLike, indexing: str = "xy", name: str = "meshgrid") -> list[Tensor]:
    """Coordinate grids, one for each vector. "xy" swaps the first two axes; "ij" does not."""
    swaps = one_of("indexing", indexing, ("ij", "xy")) and len(args) > 1
    vectors = [p.reshape(each, (-1,)) for each in same_dtype(*args)]
    axes: list[Any] = [1, 0, *range(2, len(args))] if swaps else list(range(len(args)))
    shape = [vectors[axis]._dims[0] for axis in axes]
    return [
        p.broadcast_to(p.reshape(vector, vector._dims + (1,) * (len(args) - axis - 1)), shape)
        for vector, axis in zip(vectors, axes, strict=True)
    ]


@export("sequence_mask")
def sequence_mask(
    lengths: TensorLike,
    maxlen: IntLike | None = None,
    dtype: DTypeLike = dtypes.bool,
    name: str | None = None,
) -> Tensor:
    """For each length, a row that is true in that many first places."""
    limits = cast_tensor(to_tensor(lengths), dtypes.int64)
    if maxlen is None:
        maxlen = p.maximum(p.reduce_max(p.reshape(limits, (-1,)), False, 0), 0)
    return cast_tensor(count_to(as_size(maxlen)) < limits[..., None], as_dtype(dtype))
