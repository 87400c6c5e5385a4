"""Rules for the primitives that rearrange whole tensors."""

import functools
from typing import Any

from tapeflow._src.base import dtypes
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import (
    MisfitError,
    Sizes,
    integers,
    position,
    product,
    replaced,
    require,
    rule,
    same_shape,
    same_size,
    same_sizes,
    shape_in,
    total,
    with_rank,
)


@rule("shape")
def shape_of(x: Value) -> Kind:
    return dtypes.int64, (None if x.shape is None else len(x.shape),)


@rule("ensure_shape")
def ensure_shape(x: Value, *sizes: int) -> Kind:
    return x.dtype, same_shape(x.shape, tuple(None if size < 0 else size for size in sizes))


def _opened(sizes: Sizes) -> Sizes:
    """With the -1 that they may hold as one more unknown."""
    require(sizes.count(-1) <= 1, "only one size may be -1")
    require(all(size is None or size >= -1 for size in sizes), f"{list(sizes)} has a negative size")
    return tuple(None if size == -1 else size for size in sizes)


@rule("reshape")
def reshape(x: Value, shape: Value) -> Kind:
    with_rank(shape.shape, 1)
    if (requested := integers(shape)) is None:
        return x.dtype, None
    sizes = _opened(requested)
    count, known = (
        product(x.shape if x.shape is not None else [None]),
        product(n for n in sizes if n is not None),
    )
    mistake = f"cannot reshape {count} elements to {list(requested)}"
    if None not in sizes or known == 0:
        require(count in (None, known), mistake)
    elif count is not None and known:
        require(count % known == 0, mistake)
        if sizes.count(None) == 1:
            sizes = replaced(sizes, sizes.index(None), count // known)
    return x.dtype, sizes


@rule("transpose")
def transpose(x: Value, *permutation: int) -> Kind:
    shape = with_rank(x.shape, len(permutation))
    axes = [position(axis, shape) for axis in permutation]
    require(len(set(axes)) == len(axes), f"the permutation {list(permutation)} repeats an axis")
    return x.dtype, tuple(shape[axis] for axis in axes)


@rule("broadcast_to")
def broadcast_to(x: Value, shape: Value) -> Kind:
    sizes = shape_in(shape)
    if sizes is None or x.shape is None:
        return x.dtype, sizes
    lead = len(sizes) - len(x.shape)
    require(lead >= 0, f"cannot broadcast to the lower rank of {list(sizes)}")
    pairs = zip(sizes, (1,) * lead + x.shape, strict=True)
    return x.dtype, tuple(wide if own == 1 else same_size(wide, own) for wide, own in pairs)


@rule("sum_to")
def sum_to(x: Value, shape: Value) -> Kind:
    return x.dtype, shape_in(shape)


@rule("concat")
def concat(*arguments: Any) -> Kind:
    *pieces, axis = arguments
    rank = next((len(piece.shape) for piece in pieces if piece.shape is not None), None)
    if rank is None:
        return pieces[0].dtype, None
    shapes = [with_rank(piece.shape, rank) for piece in pieces]
    axis = position(axis, shapes[0])
    common = functools.reduce(same_sizes, (replaced(shape, axis, None) for shape in shapes))
    return pieces[0].dtype, replaced(common, axis, total([shape[axis] for shape in shapes]))


@rule("split")
def split(x: Value, sizes: Value, axis: int) -> list[Kind]:
    if not (requested := integers(sizes)):
        raise MisfitError("the number of pieces must be known, and at least one")
    lengths = _opened(requested)
    if x.shape is None:
        return [x.kind] * len(lengths)
    axis = position(axis, x.shape)
    if (whole := x.shape[axis]) is not None:
        left = whole - sum(filter(None, lengths))
        require(
            left >= 0 if None in lengths else left == 0,
            f"cannot split {whole} into {list(requested)}",
        )
        if lengths.count(None) == 1:
            lengths = replaced(lengths, lengths.index(None), left)
    return [(x.dtype, replaced(x.shape, axis, length)) for length in lengths]
