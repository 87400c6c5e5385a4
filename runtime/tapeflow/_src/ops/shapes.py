"""Ops that ask for or change the shape of one tensor."""

import math
from collections.abc import Sequence
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.aliases import DTypeLike, IntLike, IntsLike, Shape, ShapeLike, TensorLike
from tapeflow._src.arguments import as_ints, checked_axis, describe, index_dtype
from tapeflow._src.errors import error, invalid
from tapeflow._src.export import export
from tapeflow._src.indexed_slices import IndexedSlices, with_values
from tapeflow._src.primitives import p
from tapeflow._src.tensor_shape import TensorShape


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


def _sizes_as_tensor(sizes: int | Shape, out_type: DTypeLike | None) -> Tensor:
    dtype = index_dtype(out_type)
    if max(sizes if isinstance(sizes, tuple) else (sizes,), default=0) >> (8 * dtype.size - 1):
        raise invalid(f"{sizes} does not fit in {dtype.name}; pass out_type=tf.int64")
    return to_tensor(sizes, dtype)


@export("shape")
def shape_(input: TensorLike, out_type: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """The sizes of the dimensions, as a vector."""
    return _sizes_as_tensor(to_tensor(input)._dims, out_type)


@export("size")
def size(input: TensorLike, out_type: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """The number of elements."""
    return _sizes_as_tensor(math.prod(to_tensor(input)._dims), out_type)


@export("rank")
def rank(input: TensorLike, name: str | None = None) -> Tensor:
    """The number of dimensions."""
    return to_tensor(to_tensor(input).ndim)


@export("ensure_shape")
def ensure_shape(x: TensorLike, shape: ShapeLike, name: str | None = None) -> Tensor:
    """The same value, if it fits `shape`, in which None matches any size."""
    tensor = p.identity(x)
    if not tensor.shape.is_compatible_with(shape):
        raise invalid(f"{describe(tensor)} does not fit shape {TensorShape(shape)}")
    return tensor


@export("reshape")
def reshape(tensor: TensorLike, shape: IntsLike, name: str | None = None) -> Tensor:
    """The same elements in another shape, without a copy. One size may be -1."""
    return p.reshape(tensor, shape)


@export("expand_dims")
def expand_dims(input: TensorLike, axis: IntLike, name: str | None = None) -> Tensor:
    """Insert a dimension of size 1."""
    x, axes = to_tensor(input), as_ints(axis)
    if len(axes) != 1:
        raise invalid(f"expected one axis, not {list(axes)}")
    position = checked_axis(axes[0], x.ndim + 1)
    return p.reshape(x, (*x._dims[:position], 1, *x._dims[position:]))


@export("squeeze")
def squeeze(input: TensorLike, axis: IntsLike | None = None, name: str | None = None) -> Tensor:
    """Remove the given dimensions of size 1, or by default all of them."""
    x = to_tensor(input)
    given = {checked_axis(each, x.ndim) for each in as_ints(() if axis is None else axis)}
    for each in given:
        if x._dims[each] != 1:
            raise invalid(f"cannot squeeze axis {each} of {describe(x)}: its size is not 1")
    return p.reshape(x, [n for i, n in enumerate(x._dims) if (i not in given if given else n != 1)])


@export("transpose")
def transpose(
    a: TensorLike, perm: IntsLike | None = None, conjugate: bool = False, name: str = "transpose"
) -> Tensor:
    """Permute the axes, or by default reverse them. Real numbers are their own conjugates."""
    x = to_tensor(a)
    return p.transpose(x, tuple(reversed(range(x.ndim))) if perm is None else as_ints(perm))


def permute(x: Tensor, order: Sequence[int]) -> Tensor:
    """Transposes only if that changes anything."""
    return x if list(order) == sorted(order) else p.transpose(x, order)


def swap_with_last(x: Tensor, axis: IntLike) -> Tensor:
    """Its own inverse."""
    order, position = list(range(x.ndim)), checked_axis(axis, x.ndim)
    order[position], order[-1] = order[-1], order[position]
    return permute(x, order)


@export("linalg.matrix_transpose")
def matrix_transpose(
    a: TensorLike, name: str = "matrix_transpose", conjugate: bool = False
) -> Tensor:
    """Swap the last two axes."""
    x = to_tensor(a)
    if x.ndim < 2:
        raise error(ValueError, f"expected a matrix or a stack of them, not {describe(x)}")
    return swap_with_last(x, -2)


@export("broadcast_to")
def broadcast_to(input: TensorLike, shape: IntsLike, name: str | None = None) -> Tensor:
    """Repeat the tensor along new dimensions and those of size 1."""
    return p.broadcast_to(input, shape)


def broadcast_shapes(a: Shape, b: Shape) -> Shape:
    length = max(len(a), len(b))
    pairs = list(zip((1,) * (length - len(a)) + a, (1,) * (length - len(b)) + b, strict=True))
    if any(m != n and 1 not in (m, n) for m, n in pairs):
        raise invalid(f"shapes {list(a)} and {list(b)} do not broadcast")
    return tuple(n if m == 1 else m for m, n in pairs)
