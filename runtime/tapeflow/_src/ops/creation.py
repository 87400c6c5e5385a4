"""Ops that make tensors from sizes and a few values."""

from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src import dtypes
from tapeflow._src.aliases import DTypeLike, IntLike, IntsLike, Shape, TensorLike
from tapeflow._src.arguments import (
    as_int,
    as_ints,
    checked_axis,
    describe,
    one_of,
    refuse,
    same_dtype,
)
from tapeflow._src.conversion import cast_tensor, convert_to_tensor, hinted
from tapeflow._src.dtypes import DType, as_dtype, optional_dtype
from tapeflow._src.errors import error, invalid
from tapeflow._src.export import export
from tapeflow._src.ops.shapes import expand_dims
from tapeflow._src.primitives import p

_RANGE_DTYPES = (
    dtypes.int32,
    dtypes.int64,
    dtypes.float16,
    dtypes.bfloat16,
    dtypes.float32,
    dtypes.float64,
)


def full(shape: Shape, value: float, dtype: DType) -> Tensor:
    return p.broadcast_to(to_tensor(bool(value) if dtype.is_bool else value, dtype), shape)


def count_to(limit: int) -> Tensor:
    """0, 1, ... as int64."""
    return p.range(0, to_tensor(limit, dtypes.int64), 1)


@export("zeros")
def zeros(
    shape: IntsLike, dtype: DTypeLike = dtypes.float32, name: str | None = None, layout: None = None
) -> Tensor:
    """A tensor of zeros."""
    refuse("layout", layout)
    return full(as_ints(shape), 0, as_dtype(dtype))


@export("ones")
def ones(
    shape: IntsLike, dtype: DTypeLike = dtypes.float32, name: str | None = None, layout: None = None
) -> Tensor:
    """A tensor of ones."""
    refuse("layout", layout)
    return full(as_ints(shape), 1, as_dtype(dtype))


@export("fill")
def fill(dims: IntsLike, value: TensorLike, name: str | None = None, layout: None = None) -> Tensor:
    """A tensor with one scalar in every element."""
    refuse("layout", layout)
    scalar = to_tensor(value)
    if scalar._dims not in ((), (1,)):
        raise invalid(f"the value must be a scalar, not {describe(scalar)}")
    return p.broadcast_to(p.reshape(scalar, ()), as_ints(dims))


@export("zeros_like")
def zeros_like(
    input: TensorLike, dtype: DTypeLike | None = None, name: str | None = None, layout: None = None
) -> Tensor:
    """Zeros with the shape of `input`, and by default its dtype."""
    x = to_tensor(input)
    return zeros(x._dims, x.dtype if dtype is None else dtype, layout=layout)


@export("ones_like")
def ones_like(
    input: TensorLike, dtype: DTypeLike | None = None, name: str | None = None, layout: None = None
) -> Tensor:
    """Ones with the shape of `input`, and by default its dtype."""
    x = to_tensor(input)
    return ones(x._dims, x.dtype if dtype is None else dtype, layout=layout)


@export("eye", "linalg.eye")
def eye(
    num_rows: IntLike,
    num_columns: IntLike | None = None,
    batch_shape: IntsLike | None = None,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """An identity matrix, or a stack of them."""
    rows = as_int(num_rows)
    columns = rows if num_columns is None else as_int(num_columns)
    if min(rows, columns) < 0:
        raise invalid(f"the sizes must not be negative, but are {rows} and {columns}")
    matrix = p.cast(p.equal(count_to(rows)[:, None], count_to(columns)), as_dtype(dtype))
    return p.broadcast_to(
        matrix, (*as_ints(() if batch_shape is None else batch_shape), rows, columns)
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
    wanted = optional_dtype(dtype)
    given = (0, start, delta) if limit is None else (start, limit, delta)
    bounds = [to_tensor(each, wanted) for each in given]
    if wanted is None:
        wanted = max(
            (bound.dtype for bound in bounds), key=lambda each: (each.is_floating, each.size)
        )
    if not all(each in _RANGE_DTYPES for each in (wanted, *(bound.dtype for bound in bounds))):
        raise invalid(f"a range must be of int32, int64 or floats, not {describe(bounds[1])}")
    working = dtypes.float32 if wanted.size == 2 else wanted
    return cast_tensor(p.range(*(cast_tensor(bound, working) for bound in bounds)), wanted)


@export("linspace")
def linspace(
    start: TensorLike, stop: TensorLike, num: IntLike, name: str | None = None, axis: IntLike = 0
) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, along a new axis."""
    first = to_tensor(start)
    last = convert_to_tensor(stop, first.dtype)
    count = as_int(num)
    if count < 0:
        raise invalid(f"num must not be negative, but is {count}")
    step = (last - first) / max(count - 1, 1)
    position = checked_axis(axis, step.ndim + 1)
    first, last, step = (
        expand_dims(p.broadcast_to(cast_tensor(each, step.dtype), step._dims), position)
        for each in (first, last, step)
    )
    index = p.reshape(count_to(count), (count,) + (1,) * (step.ndim - position - 1))
    inner = p.select(p.equal(index, 0), first, first + step * p.cast(index, step.dtype))
    return p.select(p.equal(index, max(count - 1, 1)), last, inner)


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
    labels, size = to_tensor(indices), as_int(depth)
    if not labels.dtype.is_integer or size < 0 or on.ndim or off.ndim:
        raise invalid(
            f"expected integer indices, scalar values and a depth of at least 0, "
            f"not {describe(labels)} and {size}"
        )
    if axis is not None and axis < -1:
        raise invalid(f"axis must be -1 or count from the start, not be {axis}")
    position = checked_axis(-1 if axis is None else axis, labels.ndim + 1)
    classes = p.reshape(count_to(size), (size,) + (1,) * (labels.ndim - position))
    return p.select(
        p.equal(expand_dims(cast_tensor(labels, dtypes.int64), position), classes), on, off
    )


@export("meshgrid")
def meshgrid(*args: TensorLike, indexing: str = "xy", name: str = "meshgrid") -> list[Tensor]:
    """Coordinate grids, one for each vector. "xy" swaps the first two axes; "ij" does not."""
    swaps = one_of("indexing", indexing, ("ij", "xy")) and len(args) > 1
    vectors = [p.reshape(each, (-1,)) for each in same_dtype(*args)]
    axes: list[Any] = [1, 0, *range(2, len(args))] if swaps else list(range(len(args)))
    shape = [len(vectors[axis]) for axis in axes]
    return [
        p.broadcast_to(p.reshape(vector, (len(vector),) + (1,) * (len(args) - axis - 1)), shape)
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
        maxlen = p.maximum(p.reduce_max(limits, False, tuple(range(limits.ndim))), 0)
    return cast_tensor(count_to(as_int(maxlen)) < limits[..., None], as_dtype(dtype))
