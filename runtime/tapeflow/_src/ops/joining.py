"""Ops that join, split, repeat and pad tensors."""

from collections.abc import Sequence

from tapeflow._native import Operand, Tensor, to_tensor
from tapeflow._src import dtypes
from tapeflow._src.aliases import IntLike, IntsLike, TensorLike
from tapeflow._src.arguments import (
    as_int,
    as_ints,
    as_vector,
    checked_axis,
    describe,
    one_of,
    same_dtype,
)
from tapeflow._src.conversion import cast_tensor, pack
from tapeflow._src.errors import error, invalid
from tapeflow._src.export import export
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.slicing import NO_MASKS, along
from tapeflow._src.primitives import FAIL, p

_MOST_PIECES = 2**24


@export("concat")
def concat(values: Sequence[TensorLike] | Tensor, axis: IntLike, name: str = "concat") -> Tensor:
    """Join tensors along an axis that they have."""
    pieces = values if isinstance(values, (list, tuple)) else [values]
    return p.identity(pieces[0]) if len(pieces) == 1 else p.concat(pieces, as_int(axis))


@export("stack")
def stack(values: Sequence[TensorLike] | Tensor, axis: IntLike = 0, name: str = "stack") -> Tensor:
    """Join tensors of one shape along a new axis."""
    if as_int(axis) == 0 and (isinstance(values, Operand) or len(values) == 0):
        return to_tensor(values)
    tensors = same_dtype(*values)
    if not tensors:
        raise error(ValueError, "there is nothing to stack")
    return pack(tensors, checked_axis(axis, tensors[0].ndim + 1, ValueError))


def _equal_pieces(x: Tensor, count: int, axis: int) -> list[Tensor]:
    if not 0 < count <= _MOST_PIECES or x._dims[axis] % count:
        raise invalid(f"cannot split axis {axis} of {describe(x)} into {count} equal pieces")
    return p.split.many(x, [x._dims[axis] // count] * count, axis)


@export("unstack")
def unstack(
    value: TensorLike, num: int | None = None, axis: IntLike = 0, name: str = "unstack"
) -> list[Tensor]:
    """The inverse of `stack`."""
    x = to_tensor(value)
    position = checked_axis(axis, x.ndim, ValueError)
    count, shape = x._dims[position], x._dims[:position] + x._dims[position + 1 :]
    if num not in (None, count):
        raise invalid(f"num is {num}, but axis {position} of {describe(x)} has {count} items")
    return [p.reshape(piece, shape) for piece in _equal_pieces(x, count, position)] if count else []


@export("split")
def split(
    value: TensorLike,
    num_or_size_splits: IntsLike,
    axis: IntLike = 0,
    num: int | None = None,
    name: str = "split",
) -> list[Tensor]:
    """Cut into so many equal pieces, or into pieces of these sizes, of which one may be -1."""
    x, sizes = to_tensor(value), as_ints(num_or_size_splits)
    position = checked_axis(axis, x.ndim)
    if not to_tensor(num_or_size_splits).ndim:
        return _equal_pieces(x, sizes[0], position)
    if num not in (None, len(sizes)):
        raise invalid(f"num is {num}, but there are {len(sizes)} sizes")
    return p.split.many(x, sizes, position)


@export("tile")
def tile(input: TensorLike, multiples: IntsLike, name: str | None = None) -> Tensor:
    """Repeat the whole tensor so many times along each axis."""
    x, counts = to_tensor(input), as_ints(multiples)
    if len(counts) != x.ndim or min(counts, default=0) < 0:
        raise invalid(f"{describe(x)} needs {x.ndim} multiples of at least 0, not {list(counts)}")
    pairs = list(zip(counts, x._dims, strict=True))
    spread = p.reshape(x, [size for _, n in pairs for size in (1, n)])
    copies = p.broadcast_to(spread, [size for pair in pairs for size in pair])
    return p.reshape(copies, [count * n for count, n in pairs])


@export("repeat")
def repeat(
    input: TensorLike, repeats: IntsLike, axis: IntLike | None = None, name: str | None = None
) -> Tensor:
    """Repeat each item along an axis, or by default each element of the flattened tensor."""
    x, counts = to_tensor(input), cast_tensor(to_tensor(repeats), dtypes.int64)
    if axis is None or not x.ndim:
        x = p.reshape(x, (-1,))
    position = checked_axis(0 if axis is None else axis, x.ndim, ValueError)
    length = x._dims[position]
    if counts._dims not in ((), (1,), (length,)):
        raise error(ValueError, f"expected one count or {length}, not {describe(counts)}")
    counts = p.broadcast_to(counts, (length,))
    ends = p.cumsum(counts, 0, False, False)
    if p.reduce_any((counts < 0) | (ends < 0), False, 0):
        raise invalid("the counts must not be negative, nor their sum overflow")
    sources = p.search_sorted(ends, count_to(int(ends[-1]) if length else 0), True)
    return p.gather(x, sources, position, 0, False, FAIL)


@export("reverse")
def reverse(tensor: TensorLike, axis: IntsLike, name: str | None = None) -> Tensor:
    """Reverse the order along the given axes."""
    x = to_tensor(tensor)
    axes = [checked_axis(each, x.ndim) for each in as_vector("axis", axis)]
    if len(set(axes)) < len(axes):
        raise invalid(f"the axes {axes} hold one twice")
    return x[tuple(slice(None, None, -1 if i in axes else 1) for i in range(x.ndim))]


@export("roll")
def roll(input: TensorLike, shift: IntsLike, axis: IntsLike, name: str | None = None) -> Tensor:
    """Shift items toward higher indices along the given axes, wrapping around."""
    x, shifts, axes = p.identity(input), as_ints(shift), as_ints(axis)
    if len(shifts) != len(axes):
        raise invalid(f"there are {len(shifts)} shifts for {len(axes)} axes")
    for amount, each in zip(shifts, axes, strict=True):
        position = checked_axis(each, x.ndim)
        head, tail = p.split.many(x, (-1, amount % max(1, x._dims[position])), position)
        x = p.concat([tail, head], position)
    return x


@export("pad")
def pad(
    tensor: TensorLike,
    paddings: TensorLike,
    mode: str = "CONSTANT",
    constant_values: TensorLike = 0,
    name: str | None = None,
) -> Tensor:
    """Add `paddings[axis] = [before, after]` items. "REFLECT" and "SYMMETRIC" mirror the edges."""
    x, amounts = to_tensor(tensor), to_tensor(paddings)
    kind = one_of("mode", mode.upper(), ("SYMMETRIC", "REFLECT", "CONSTANT"))
    if amounts._dims != (x.ndim, 2) or not amounts.dtype.is_integer:
        raise invalid(
            f"{describe(x)} needs integer paddings of shape [{x.ndim}, 2], not {describe(amounts)}"
        )
    pairs = amounts.numpy().tolist()
    if any(min(pair) < 0 for pair in pairs):
        raise invalid(f"the paddings {pairs} must not be negative")
    if mode.upper() != "CONSTANT":
        return _mirror(x, pairs, skipped=kind)
    is_default = type(constant_values) is int and constant_values == 0
    value = to_tensor(False if is_default else constant_values, x.dtype)
    if value.ndim:
        raise invalid(f"constant_values must be a scalar, not {describe(value)}")
    begin = [before for before, _ in pairs]
    end = [before + n for before, n in zip(begin, x._dims, strict=True)]
    background = p.broadcast_to(
        value, [stop + after for stop, (_, after) in zip(end, pairs, strict=True)]
    )
    return p.update_slice(background, x, begin, end, (1,) * x.ndim, NO_MASKS)


def _mirror(x: Tensor, pairs: list[list[int]], skipped: int) -> Tensor:
    """`skipped` is 1 if the edge item is left out of the mirror image."""
    for axis, (before, after) in enumerate(pairs):
        if before == after == 0:
            continue
        stop = x._dims[axis] - skipped
        if max(before, after) > stop:
            raise invalid(
                f"axis {axis} can be mirrored by at most {stop}, not {max(before, after)}"
            )
        head = reverse(along(x, axis, slice(skipped, skipped + before)), [axis])
        tail = reverse(along(x, axis, slice(stop - after, stop)), [axis])
        x = p.concat([head, x, tail], axis)
    return x
