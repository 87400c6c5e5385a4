"""Ops that ask for or change the shape of one tensor."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, IntsLike, Shape, ShapeLike, TensorLike
from tapeflow._src.base.arguments import (
    as_int,
    as_ints,
    checked_axis,
    describe,
    index_along,
    index_dtype,
    shape_of,
)
from tapeflow._src.base.errors import InvalidArgumentError, error, invalid
from tapeflow._src.base.overloads import conjugate as conjugated
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.export import export
from tapeflow._src.ops import computed_axes
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.sizes import (
    Sizes,
    all_of,
    as_sizes,
    count_of,
    either,
    larger,
    refined,
    size_at,
)
from tapeflow._src.values.composite import NotDense
from tapeflow._src.values.conversion import cast_tensor
from tapeflow._src.values.indexed_slices import IndexedSlices, with_values


@export("identity")
def identity(input: TensorLike, name: str | None = None) -> Any:
    """A tensor with the same value. IndexedSlices stay sparse."""
    if isinstance(input, IndexedSlices):
        return with_values(input, p.identity(input.values))
    return p.identity(input)


@export("identity_n")
def identity_n(input: Sequence[TensorLike], name: str | None = None) -> list[Tensor]:
    """`identity` of each tensor. Each gradient goes to its own input alone."""
    return [p.identity(each) for each in input]


def _sizes_as_tensor(sizes: int | Shape | Tensor, out_type: DTypeLike | None) -> Tensor:
    dtype = index_dtype(out_type)
    if isinstance(sizes, Tensor):
        return cast_tensor(sizes, dtype)
    if max(sizes if isinstance(sizes, tuple) else (sizes,), default=0) >> (8 * dtype.size - 1):
        raise invalid(f"{sizes} does not fit in {dtype.name}; pass out_type=tf.int64")
    return to_tensor(sizes, dtype)


@export("shape")
def shape_(input: TensorLike, out_type: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """The sizes of the dimensions, as a vector."""
    try:
        return _sizes_as_tensor(shape_of(to_tensor(input)), out_type)
    except NotDense as refusal:
        return refusal.instead(shape_, input, index_dtype(out_type))


@export("shape_n")
def shape_n(
    input: Sequence[TensorLike], out_type: DTypeLike = dtypes.int32, name: str | None = None
) -> list[Tensor]:
    """The shape of each tensor."""
    return [shape_(each, out_type) for each in input]


@export("size")
def size(input: TensorLike, out_type: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """The number of elements."""
    try:
        return _sizes_as_tensor(count_of(shape_of(to_tensor(input))), out_type)
    except NotDense as refusal:
        return refusal.instead(size, input, out_type)


@export("rank")
def rank(input: TensorLike, name: str | None = None) -> Tensor:
    """The number of dimensions."""
    try:
        x = to_tensor(input)
    except NotDense as refusal:
        return refusal.instead(rank, input)
    return size(p.shape(x), dtypes.int32) if x.ndim is None else to_tensor(x.ndim)


@export("ensure_shape")
def ensure_shape(x: TensorLike, shape: ShapeLike, name: str | None = None) -> Tensor:
    """The same value, if it fits `shape`, in which None matches any size."""
    tensor = p.identity(x)
    if not tensor.shape.is_compatible_with(shape):
        raise invalid(f"{describe(tensor)} does not fit shape {TensorShape(shape)}")
    sizes = TensorShape(shape).dims
    return tensor if sizes is None else refined(tensor, sizes)


@export("reshape")
def reshape(tensor: TensorLike, shape: IntsLike, name: str | None = None) -> Tensor:
    """The same elements in another shape, without a copy. One size may be -1."""
    try:
        return p.reshape(tensor, shape)
    except (TypeError, InvalidArgumentError):
        if not isinstance(shape, (list, tuple)) or not any(map(_is_float_tensor, shape)):
            raise
    sizes = [_whole(each) if _is_float_tensor(each) else each for each in shape]
    return p.reshape(tensor, sizes)


def _is_float_tensor(value: object) -> bool:
    return isinstance(value, Tensor) and value.dtype.is_floating


def _whole(size: Tensor) -> Tensor:
    """TensorFlow takes such sizes in a list, and would drop a fraction."""
    require(p.equal(p.floor(size), size), "a size must be a whole number, not {}", size)
    return p.cast(size, dtypes.int64)


@export("expand_dims")
def expand_dims(input: TensorLike, axis: IntLike, name: str | None = None) -> Tensor:
    """Insert a dimension of size 1."""
    if (unknown := computed_axes.computed(axis)) is not None:
        return computed_axes.expanded(to_tensor(input), unknown)
    try:
        x, axes = to_tensor(input), as_ints(axis)
    except NotDense as refusal:
        return refusal.instead(expand_dims, input, axis)
    if len(axes) != 1:
        raise invalid(f"expected one axis, not {list(axes)}")
    if x.ndim is None:
        return x[index_along(axes[0], None)]
    position = checked_axis(axes[0], x.ndim + 1)
    return p.reshape(x, (*x._dims[:position], 1, *x._dims[position:]))


@export("squeeze")
def squeeze(input: TensorLike, axis: IntsLike | None = None, name: str | None = None) -> Tensor:
    """Remove the given dimensions of size 1, or by default all of them."""
    x, axes = to_tensor(input), as_ints(() if axis is None else axis)
    if x.ndim is None or not (axes or x.shape.is_fully_defined()):
        shape = p.shape(x)
        is_kept = ~computed_axes.axis_mask(shape, axes) if axes else p.not_equal(shape, 1)
        require(is_kept | p.equal(shape, 1), "cannot squeeze axes {} of shape {}", axes, shape)
        return p.reshape(x, computed_axes.sizes_where(shape, is_kept))
    given, dims = {checked_axis(each, x.ndim) for each in axes}, x._dims
    for each in given:
        require(dims[each] == 1, "cannot squeeze axis {} of {kind}: its size is not 1", each, x)
    return p.reshape(x, [n for i, n in enumerate(dims) if (i not in given if given else n != 1)])


@export("transpose")
def transpose(
    a: TensorLike, perm: IntsLike | None = None, conjugate: bool = False, name: str = "transpose"
) -> Tensor:
    """Permute the axes, or by default reverse them."""
    x = conjugated(to_tensor(a)) if conjugate else to_tensor(a)
    if perm is None:
        perm = p.range(size(p.shape(x)) - 1, -1, -1) if x.ndim is None else range(x.ndim)[::-1]
    if (unknown := computed_axes.computed(perm)) is not None:
        return computed_axes.permuted(x, unknown)
    return p.transpose(x, as_ints(perm))


def permute(x: Tensor, order: Sequence[int]) -> Tensor:
    """Transposes only if that changes anything."""
    return x if list(order) == sorted(order) else p.transpose(x, order)


def swap_with_last(x: Tensor, axis: IntLike) -> Tensor:
    """Its own inverse."""
    order, position = list(range(x.ndim)), checked_axis(axis, x.ndim)
    order[position], order[-1] = order[-1], order[position]
    return permute(x, order)


def along_last(apply: Callable[[Tensor], Tensor], x: Tensor, axis: IntLike) -> Tensor:
    """Turns what works on the last axis to this one."""
    unknown = computed_axes.computed(axis)
    if unknown is None and x.ndim is not None:
        return swap_with_last(apply(swap_with_last(x, axis)), axis)
    if unknown is None and as_int(axis) == -1:
        return apply(x)
    position = as_int(axis) if unknown is None else unknown
    return computed_axes.along_axis(lambda block: along_last(apply, block, 1), x, position)


@export("linalg.matrix_transpose")
def matrix_transpose(
    a: TensorLike, name: str = "matrix_transpose", conjugate: bool = False
) -> Tensor:
    """Swap the last two axes."""
    x = conjugated(to_tensor(a)) if conjugate else to_tensor(a)
    if x.ndim is None:
        batch, rows, columns = p.shape(x)[:-2], size_at(x, -2), size_at(x, -1)
        swapped = p.transpose(p.reshape(x, (count_of(batch), rows, columns)), (0, 2, 1))
        return p.reshape(swapped, p.concat([batch, [columns, rows]], 0))
    if x.ndim < 2:
        raise error(ValueError, f"expected a matrix or a stack of them, not {describe(x)}")
    return swap_with_last(x, -2)


@export("linalg.adjoint")
def adjoint(matrix: TensorLike, name: str | None = None) -> Tensor:
    """The conjugate transpose of each matrix."""
    return matrix_transpose(matrix, conjugate=True)


@export("broadcast_to")
def broadcast_to(input: TensorLike, shape: IntsLike, name: str | None = None) -> Tensor:
    """Repeat the tensor along new dimensions and those of size 1."""
    return p.broadcast_to(input, shape)


def broadcast_shapes(a: Sizes, b: Sizes) -> Sizes:
    length = max(len(a), len(b))
    pairs = list(zip((1,) * (length - len(a)) + a, (1,) * (length - len(b)) + b, strict=True))
    fits = all_of((m == n) | (m == 1) | (n == 1) for m, n in pairs)
    require(fits, "shapes {} and {} do not broadcast", a, b)
    return tuple(either(m == 1, n, m) for m, n in pairs)


@export("broadcast_static_shape")
def broadcast_static_shape(shape_x: ShapeLike, shape_y: ShapeLike) -> TensorShape:
    """What can be told of the shape that tensors of these two shapes broadcast to."""
    x, y = TensorShape(shape_x), TensorShape(shape_y)
    if x._dims is None or y._dims is None:
        return TensorShape(None)
    sizes = []
    for pair in zip_longest(x._dims[::-1], y._dims[::-1], fillvalue=1):
        known = set(pair) - {1, None}
        if len(known) > 1:
            raise error(ValueError, f"shapes {x} and {y} do not broadcast")
        sizes.append(known.pop() if known else None if None in pair else 1)
    return TensorShape(sizes[::-1])


@export("broadcast_dynamic_shape")
def broadcast_dynamic_shape(shape_x: IntsLike, shape_y: IntsLike) -> Tensor:
    """The shape that tensors of these two shapes broadcast to."""
    x, y = (
        each if isinstance(each, Tensor) else to_tensor(as_sizes(each), dtypes.int32)
        for each in (shape_x, shape_y)
    )
    rank = larger(size_at(x, 0), size_at(y, 0))
    a, b = (
        p.concat([p.broadcast_to(to_tensor(1, each.dtype), [rank - size_at(each, 0)]), each], 0)
        for each in (x, y)
    )
    require((a == b) | (a == 1) | (b == 1), "shapes {} and {} do not broadcast", x, y)
    return p.select(a == 1, b, a)
