"""Gradients of the primitives that move elements."""

import math

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import Shape
from tapeflow._src.base.arguments import shape_of
from tapeflow._src.base.gradients import gradient
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.creation import count_to, full, zeros_like
from tapeflow._src.ops.sizes import count_of
from tapeflow._src.values.gradient_sums import Patch
from tapeflow._src.values.indexed_slices import IndexedSlices

# Filling this many elements takes less time than keeping a Patch.
_SMALL = 4096


def _is_small(shape: Shape) -> bool:
    return type(shape) is tuple and math.prod(shape) <= _SMALL


@gradient(p.reshape)
def reshape(g: Tensor, x_shape: Shape) -> Tensor:
    return p.reshape(g, x_shape)


@gradient(p.transpose)
def transpose(g: Tensor, permutation: Shape) -> Tensor:
    rank = len(permutation)
    return p.transpose(g, sorted(range(rank), key=lambda i: permutation[i] % rank))


@gradient(p.concat)
def concat(g: Tensor, values_shape: list[Shape], axis: int) -> list[Tensor]:
    return p.split.many(g, [shape[axis] for shape in values_shape], axis)


@gradient(p.split)
def split(gs: list[Tensor], axis: int) -> Tensor:
    return p.concat(gs, axis)


@gradient(p.slice)
def slice_(
    g: Tensor, x_shape: Shape, begin: Tensor, end: Tensor, strides: Tensor, masks: Shape
) -> Tensor | Patch:
    if _is_small(x_shape):
        return p.update_slice(full(x_shape, 0, g.dtype), g, begin, end, strides, masks)
    return Patch(g, x_shape, True, (begin, end, strides), masks)


@gradient(p.update_slice, "x")
def update_slice_x(g: Tensor, begin: Tensor, end: Tensor, strides: Tensor, masks: Shape) -> Tensor:
    part = p.slice(g, begin, end, strides, masks)
    return p.update_slice(g, zeros_like(part), begin, end, strides, masks)


@gradient(p.update_slice, "values")
def update_slice_values(
    g: Tensor, begin: Tensor, end: Tensor, strides: Tensor, masks: Shape
) -> Tensor:
    return p.slice(g, begin, end, strides, masks)


@gradient(p.gather)
def gather(
    g: Tensor, x_shape: Shape, indices: Tensor, axis: int, batch_dims: int, nd: int, policy: int
) -> Tensor | Patch:
    if _is_small(x_shape):
        return p.scatter_add(full(x_shape, 0, g.dtype), indices, g, axis, batch_dims, nd, policy)
    return Patch(g, x_shape, False, (indices,), (axis, batch_dims, nd, policy))


@gradient(p.gather_rows)
def gather_rows(g: Tensor, x_shape: Shape | Tensor, indices: Tensor) -> IndexedSlices:
    flat = p.reshape(indices, (-1,))
    if isinstance(x_shape, Tensor):
        rows = p.reshape(g, p.concat([p.shape(flat), x_shape[1:]], 0))
    else:
        rows = p.reshape(g, flat._dims + x_shape[1:])
    return IndexedSlices(rows, flat, to_tensor(x_shape))


@gradient(p.scatter_add, "x")
@gradient(p.scatter_subtract, "x")
def scatter_add_x(g: Tensor) -> Tensor:
    return g


@gradient(p.scatter_update, "x")
def scatter_update_x(
    g: Tensor,
    indices: Tensor,
    updates_shape: Shape,
    axis: int,
    batch_dims: int,
    nd: int,
    policy: int,
) -> Tensor:
    return p.scatter_update(
        g, indices, full(updates_shape, 0, g.dtype), axis, batch_dims, nd, policy
    )


@gradient(p.scatter_update, "updates")
def scatter_update_updates(
    g: Tensor, indices: Tensor, axis: int, batch_dims: int, nd: int, policy: int
) -> Tensor:
    """Of the updates for one place, only the last has any effect."""
    lookup = axis, batch_dims, nd, policy
    rows = p.gather(g, indices, lookup)
    numbers = p.reshape(count_to(count_of(shape_of(rows))), shape_of(rows))
    last = p.scatter_update(full(shape_of(g), 0, numbers.dtype), indices, numbers, lookup)
    return p.select(p.equal(p.gather(last, indices, lookup), numbers), rows, 0)


@gradient(p.scatter_add, "updates")
def scatter_add_updates(
    g: Tensor, indices: Tensor, axis: int, batch_dims: int, nd: int, policy: int
) -> Tensor:
    return p.gather(g, indices, axis, batch_dims, nd, policy)


@gradient(p.scatter_subtract, "updates")
def scatter_subtract_updates(
    g: Tensor, indices: Tensor, axis: int, batch_dims: int, nd: int, policy: int
) -> Tensor:
    return -p.gather(g, indices, axis, batch_dims, nd, policy)


def _winners(
    x: Tensor, indices: Tensor, updates: Tensor, result: Tensor, *lookup: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Which old values and which updates equal the result, and how many do at each place."""
    old = p.cast(p.equal(x, result), x.dtype)
    new = p.cast(p.equal(updates, p.gather(result, indices, lookup)), x.dtype)
    return old, new, p.scatter_add(old, indices, new, lookup)


@gradient(p.scatter_max, "x")
@gradient(p.scatter_min, "x")
def scatter_extreme_x(
    g: Tensor,
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    result: Tensor,
    axis: int,
    batch_dims: int,
    nd: int,
    policy: int,
) -> Tensor:
    old, _, ties = _winners(x, indices, updates, result, axis, batch_dims, nd, policy)
    return g * old / ties


@gradient(p.scatter_max, "updates")
@gradient(p.scatter_min, "updates")
def scatter_extreme_updates(
    g: Tensor,
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    result: Tensor,
    axis: int,
    batch_dims: int,
    nd: int,
    policy: int,
) -> Tensor:
    _, new, ties = _winners(x, indices, updates, result, axis, batch_dims, nd, policy)
    return p.gather(g / ties, indices, axis, batch_dims, nd, policy) * new


@gradient(p.scatter_multiply, "x")
def scatter_multiply_x(
    g: Tensor, indices: Tensor, updates: Tensor, axis: int, batch_dims: int, nd: int, policy: int
) -> Tensor:
    return p.scatter_multiply(g, indices, updates, axis, batch_dims, nd, policy)


@gradient(p.scatter_multiply, "updates")
def scatter_multiply_updates(
    g: Tensor,
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    axis: int,
    batch_dims: int,
    nd: int,
    policy: int,
) -> Tensor:
    """The product of the other factors, which are not divided by a zero."""
    options, is_zero = (axis, batch_dims, nd, policy), p.equal(updates, 0)
    factors, own = p.select(is_zero, 1, updates), p.cast(is_zero, dtypes.int32)
    zeros = p.scatter_add(p.broadcast_to(0, p.shape(x)), indices, own, *options)
    product = p.gather(p.scatter_multiply(g * x, indices, factors, *options), indices, *options)
    return p.select(p.gather(zeros, indices, *options) > own, 0, product / factors)
