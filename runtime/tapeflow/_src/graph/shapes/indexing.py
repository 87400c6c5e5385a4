"""Rules for the primitives that read or write parts of a tensor."""

from tapeflow._src.graph.ir import Kind, Shape, Value
from tapeflow._src.graph.shapes.algebra import (
    Size,
    Sizes,
    integers,
    position,
    require,
    rule,
    same_shape,
    same_sizes,
)

# An index or a slice, which holds None for an open end; None for a new axis; or one of these.
Index = int | slice | None | object
UNKNOWN_INDEX, UNKNOWN_SLICE = object(), object()


def selection(begin: Value, end: Value, strides: Value, *masks: int) -> list[Index] | None:
    """The arguments of the slice primitives, as Python would write them."""
    begins, ends, steps = integers(begin), integers(end), integers(strides)
    if begins is None or ends is None or steps is None:
        return None
    require(len(begins) == len(ends) == len(steps), "begin, end and strides must have one length")
    indices: list[Index] = []
    for i, (start, stop, step) in enumerate(zip(begins, ends, steps, strict=True)):
        open_begin, open_end, ellipsis, new_axis, shrink = (mask >> i & 1 for mask in masks)
        if ellipsis or new_axis:
            indices.append(... if ellipsis else None)
        elif shrink:
            indices.append(UNKNOWN_INDEX if start is None else start)
        elif step is None or (start is None and not open_begin) or (stop is None and not open_end):
            indices.append(UNKNOWN_SLICE)
        else:
            require(step != 0, "the step of a slice must not be zero")
            indices.append(slice(None if open_begin else start, None if open_end else stop, step))
    return indices


def _selected(shape: Shape, indices: list[Index] | None) -> Shape:
    if shape is None or indices is None:
        return None
    require(indices.count(...) <= 1, "there may be only one ellipsis")
    named = len(indices) - indices.count(...) - indices.count(None)
    require(named <= len(shape), f"{named} indices are too many for {len(shape)} dimensions")
    sizes, result = iter(shape), list[Size]()
    for index in indices:
        if index is ...:
            result += [next(sizes) for _ in range(len(shape) - named)]
            continue
        size = 1 if index is None else next(sizes)
        if isinstance(index, int):
            is_inside = size is None or -size <= index < size
            require(is_inside, f"index {index} is out of range for size {size}")
        elif isinstance(index, slice) and size is not None:
            result.append(len(range(size)[index]))
        elif index is not UNKNOWN_INDEX:
            result.append(1 if index is None else None)
    return (*result, *sizes)


@rule("slice")
def slice_(x: Value, begin: Value, end: Value, strides: Value, *masks: int) -> Kind:
    return x.dtype, _selected(x.shape, selection(begin, end, strides, *masks))


@rule("update_slice")
def update_slice(
    x: Value, values: Value, begin: Value, end: Value, strides: Value, *masks: int
) -> Kind:
    same_shape(_selected(x.shape, selection(begin, end, strides, *masks)), values.shape)
    return x.kind


def _rows_shape(table: Sizes, indices: Sizes, axis: int, batch_dims: int, nd: int) -> Shape:
    require(indices or not nd, "indices must have at least one dimension")
    axis = axis if nd and axis == len(table) else position(axis, table)
    outer, depth = (indices[:-1], indices[-1]) if nd else (indices, 1)
    most = min(axis, len(outer))
    require(0 <= batch_dims <= most, f"batch_dims is {batch_dims}, but must be in [0, {most}]")
    batch = same_sizes(table[:batch_dims], indices[:batch_dims])
    if depth is None:
        return None
    require(depth <= len(table) - axis, f"indices of length {depth} are too long")
    return (*batch, *table[batch_dims:axis], *outer[batch_dims:], *table[axis + depth :])


@rule("gather gather_rows")
def gather(x: Value, indices: Value, axis: int, batch_dims: int, nd: int, policy: int) -> Kind:
    if x.shape is None or indices.shape is None:
        return x.dtype, None
    return x.dtype, _rows_shape(x.shape, indices.shape, axis, batch_dims, nd)


@rule("scatter_update scatter_add scatter_subtract scatter_multiply scatter_max scatter_min")
def scatter(x: Value, indices: Value, updates: Value, *lookup: int) -> Kind:
    same_shape(gather(x, indices, *lookup)[1], updates.shape)
    return x.kind
