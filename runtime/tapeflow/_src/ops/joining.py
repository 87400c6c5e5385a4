"""Ops that join, split, repeat and pad tensors."""

from collections.abc import Sequence
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import (
    as_int,
    as_ints,
    axis_of,
    checked_axis,
    describe,
    is_operand,
    one_of,
    refuse_scalar,
    same_dtype,
    static_dims,
    zero,
)
from tapeflow._src.base.errors import error, invalid
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.export import export
from tapeflow._src.ops import computed_axes
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.shapes import expand_dims, permute, squeeze
from tapeflow._src.ops.sizes import (
    Size,
    all_of,
    as_size,
    as_sizes,
    is_known,
    larger,
    may_have_shape,
    ranked,
    refined,
    size_at,
    with_rank,
)
from tapeflow._src.ops.slicing import NO_MASKS, along
from tapeflow._src.values.composite import NotDense
from tapeflow._src.values.conversion import cast_tensor, pack
from tapeflow._src.values.nest import flatten, is_nested

_MOST_PIECES = 2**24


@export("concat")
def concat(values: Sequence[TensorLike] | Tensor, axis: IntLike, name: str = "concat") -> Tensor:
    """Join tensors along an axis that they have."""
    pieces = values if isinstance(values, (list, tuple)) else [values]
    if len(pieces) == 1:
        return p.identity(pieces[0])
    if pieces and (unknown := computed_axes.computed(axis)) is not None:
        return computed_axes.concatenated(same_dtype(*pieces), unknown)
    return p.concat(pieces, as_int(axis))


@export("stack")
def stack(values: Sequence[TensorLike] | Tensor, axis: IntLike = 0, name: str = "stack") -> Tensor:
    """Join tensors of one shape along a new axis."""
    if as_int(axis) == 0 and (is_operand(values) or len(values) == 0):
        return to_tensor(values)
    try:
        tensors = same_dtype(*values)
    except NotDense as refusal:
        return refusal.instead(stack, values, axis)
    if not tensors:
        raise error(ValueError, "there is nothing to stack")
    if tensors[0].ndim is None:
        return concat([expand_dims(each, axis) for each in tensors], axis)
    return pack(tensors, checked_axis(axis, tensors[0].ndim + 1, ValueError))


def _equal_pieces(x: Tensor, count: int, axis: int) -> list[Tensor]:
    size = size_at(x, axis)
    if not 0 < count <= _MOST_PIECES or (is_known(size) and size % count):
        raise invalid(f"cannot split axis {axis} of {describe(x)} into {count} equal pieces")
    return p.split.many(x, [size // count] * count, axis)


@export("unstack")
def unstack(
    value: TensorLike, num: int | None = None, axis: IntLike = 0, name: str = "unstack"
) -> list[Tensor]:
    """The inverse of `stack`."""
    x = to_tensor(value)
    position = as_int(axis) if x.ndim is None else checked_axis(axis, x.ndim, ValueError)
    size = size_at(x, position)
    count = size if num is None else num
    if isinstance(count, Tensor):
        raise error(ValueError, f"axis {position} of {describe(x)} has an unknown size; pass num")
    require(size == count, "num is {}, but axis {} of {kind} has {} items", num, position, x, size)
    pieces = p.split.many(x, [1] * count, position) if count else []
    if x.ndim is None:
        return [squeeze(piece, position) for piece in pieces]
    shape = to_tensor(x._dims[:position] + x._dims[position + 1 :], dtypes.int64)
    return [p.reshape(piece, shape) for piece in pieces]


@export("split")
def split(
    value: TensorLike,
    num_or_size_splits: IntsLike,
    axis: IntLike = 0,
    num: int | None = None,
    name: str = "split",
) -> list[Tensor]:
    """Cut into so many equal pieces, or into pieces of these sizes, of which one may be -1."""
    x = to_tensor(value)
    given: Any = num_or_size_splits
    position = axis_of(x, axis)
    if type(given) is int or (not isinstance(given, (list, tuple)) and to_tensor(given).ndim == 0):
        if not is_known(count := as_size(given)):
            raise error(ValueError, "the number of pieces must be known while tracing")
        return _equal_pieces(x, count, position)
    if isinstance(given, Tensor) and num is not None and given.shape == [None]:
        given = refined(given, [num])
    sizes = as_sizes(given)
    if num not in (None, len(sizes)):
        raise invalid(f"num is {num}, but there are {len(sizes)} sizes")
    return p.split.many(x, sizes, position)


@export("tile")
def tile(input: TensorLike, multiples: IntsLike, name: str | None = None) -> Tensor:
    """Repeat the whole tensor so many times along each axis."""
    counts = as_sizes(multiples)
    try:
        x = with_rank(to_tensor(input), len(counts))
    except NotDense as refusal:
        return refusal.instead(tile, input, counts)
    fits = len(counts) == x.ndim and all_of(count >= 0 for count in counts)
    require(fits, "{kind} needs {} multiples of at least 0, not {}", x, x.ndim, counts)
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
    if axis is None or not ranked(x).ndim:
        x = p.reshape(x, (-1,))
    position = checked_axis(0 if axis is None else axis, x.ndim, ValueError)
    length = x._dims[position]
    is_single = static_dims(counts) in ((), (1,))
    if not is_single and not may_have_shape(counts, [x.shape[position]]):
        raise error(
            ValueError, f"expected one count or {x.shape[position]}, not {describe(counts)}"
        )
    each = p.broadcast_to(counts, (length,))
    ends = p.cumsum(each, 0, False, False)
    require((each >= 0) & (ends >= 0), "the counts must not be negative, nor their sum overflow")
    total = as_sizes(counts)[0] * length if is_single else as_size(p.reduce_sum(each, False, 0))
    sources = p.search_sorted(ends, count_to(total), True)
    return p.gather(x, sources, position, 0, False, FAIL)


@export("reverse")
def reverse(tensor: TensorLike, axis: IntsLike, name: str | None = None) -> Tensor:
    """Reverse the order along the given axes."""
    try:
        x = to_tensor(tensor)
    except NotDense as refusal:
        return refusal.instead(reverse, tensor, axis)
    axes = [axis_of(x, each) for each in as_ints(refuse_scalar("axis", axis))]
    if len(set(axes)) < len(axes):
        raise invalid(f"the axes {axes} hold one twice")
    if x.ndim is None:
        for each in axes:
            x = along(x, each, slice(None, None, -1))
        return x
    return x[tuple(slice(None, None, -1 if i in axes else 1) for i in range(x.ndim))]


@export("reverse_sequence")
def reverse_sequence(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Reverse the first `seq_lengths[i]` steps of each item of the batch."""
    if seq_axis is None:
        raise error(TypeError, "reverse_sequence needs a seq_axis")
    x = ranked(input)
    axes = range(x.ndim)
    first = [axes[checked_axis(axis, x.ndim)] for axis in (batch_axis or 0, seq_axis)]
    require(first[0] != first[1], "seq_axis and batch_axis must differ")
    order = first + [axis for axis in axes if axis not in first]
    length, ends = size_at(x, first[1]), cast_tensor(to_tensor(seq_lengths), dtypes.int64)[:, None]
    require((ends >= 0) & (ends <= length), "seq_lengths must be from 0 to {}", length)
    steps = count_to(length)
    sources = p.select(steps < ends, ends - 1 - steps, steps)
    turned = p.gather(permute(x, order), sources, 1, 1, False, FAIL)
    return permute(turned, [order.index(axis) for axis in axes])


@export("roll")
def roll(input: TensorLike, shift: IntsLike, axis: IntsLike, name: str | None = None) -> Tensor:
    """Shift items toward higher indices along the given axes, wrapping around."""
    x, shifts, axes = p.identity(input), as_sizes(shift), as_ints(axis)
    if len(shifts) != len(axes):
        raise invalid(f"there are {len(shifts)} shifts for {len(axes)} axes")
    for amount, each in zip(shifts, axes, strict=True):
        position = axis_of(x, each)
        head, tail = p.split.many(x, (-1, amount % larger(1, size_at(x, position))), position)
        rolled = p.concat([tail, head], position)
        x = rolled if x.ndim is None else refined(rolled, x._dims)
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
    kind = one_of("mode", mode.upper(), ("SYMMETRIC", "REFLECT", "CONSTANT"))
    x, pairs = _with_pairs(to_tensor(tensor), paddings)
    is_valid = all_of(amount >= 0 for pair in pairs for amount in pair)
    require(is_valid, "the paddings {} must not be negative", pairs)
    if mode.upper() != "CONSTANT":
        return _mirror(x, pairs, skipped=kind)
    is_default = type(constant_values) is int and constant_values == 0
    value = zero(x.dtype) if is_default else to_tensor(constant_values, x.dtype)
    if value.ndim:
        raise invalid(f"constant_values must be a scalar, not {describe(value)}")
    begin = [before for before, _ in pairs]
    end = [before + n for before, n in zip(begin, x._dims, strict=True)]
    background = p.broadcast_to(
        value, [stop + after for stop, (_, after) in zip(end, pairs, strict=True)]
    )
    return p.update_slice(background, x, begin, end, (1,) * x.ndim, NO_MASKS)


def _with_pairs(x: Tensor, paddings: Any) -> tuple[Tensor, Sequence[Sequence[Size]]]:
    """The tensor with a known rank, and the amounts before and after each of its axes."""
    if not executing_eagerly() and is_nested(paddings) and any(map(is_operand, flatten(paddings))):
        # As one tensor, they would lose those of the amounts that are known.
        pairs = [as_sizes(pair) for pair in paddings]
        x = with_rank(x, len(pairs))
        if len(pairs) == x.ndim and all(len(pair) == 2 for pair in pairs):
            return x, pairs
    amounts = to_tensor(paddings)
    if x.ndim is None:
        x = ranked(x) if amounts.shape[0] is None else with_rank(x, amounts.shape[0])
    if not may_have_shape(amounts, (x.ndim, 2)) or not amounts.dtype.is_integer:
        raise invalid(
            f"{describe(x)} needs integer paddings of shape [{x.ndim}, 2], not {describe(amounts)}"
        )
    if amounts._handle is None:
        return x, amounts.numpy().tolist()
    sizes = as_sizes(p.reshape(refined(amounts, (x.ndim, 2)), (-1,)))
    return x, list(zip(sizes[::2], sizes[1::2], strict=True))


def _mirror(x: Tensor, pairs: Sequence[Sequence[Size]], skipped: int) -> Tensor:
    """`skipped` is 1 if the edge item is left out of the mirror image."""
    for axis, (before, after) in enumerate(pairs):
        if is_known(before) and is_known(after) and before == after == 0:
            continue
        stop, most = x._dims[axis] - skipped, larger(before, after)
        is_valid = (most == 0) | (most <= stop)
        require(is_valid, "axis {} can be mirrored by at most {}, not {}", axis, stop, most)
        head = reverse(along(x, axis, slice(skipped, skipped + before)), [axis])
        tail = reverse(along(x, axis, slice(stop - after, stop)), [axis])
        x = p.concat([head, x, tail], axis)
    return x
