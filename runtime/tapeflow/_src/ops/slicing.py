"""Indexing with [], and the ops that slice."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tapeflow._native import Operand, Tensor, to_tensor, update_variable
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import (
    as_int,
    checked_axis,
    describe,
    index_along,
    is_operand,
    shape_of,
    static_dims,
)
from tapeflow._src.base.errors import error, invalid
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.sizes import (
    Size,
    all_of,
    are_equal,
    as_size,
    as_sizes,
    either,
    ranked,
    refined,
    size_at,
    with_rank,
)
from tapeflow._src.values.conversion import cast_tensor, convert_to_tensor
from tapeflow._src.values.variable import Variable

_LARGEST_INDEX = 2**63 - 1
NO_MASKS = (0, 0, 0, 0, 0)
# The arguments of the slice primitives: begin, end, strides and masks.
_Selection = tuple[Sequence[Size], Sequence[Size], Sequence[Size], Sequence[int]]

# By the id of a tensor that was sliced from a variable. Tensors have no attributes of their own.
_origins: dict[int, tuple[object, Variable, _Selection]] = {}


def _integer(value: Any) -> Size:
    if type(value) is not int and is_operand(value):
        value = to_tensor(value)
        if value.dtype.is_integer and not static_dims(value):
            value = as_size(value)
            return value if isinstance(value, Tensor) else _integer(value)
        raise _wrong_index(describe(value))
    try:
        if not isinstance(value, bool):
            return max(-_LARGEST_INDEX, min(operator.index(value), _LARGEST_INDEX))
    except TypeError:
        pass
    raise _wrong_index(f"{value!r:.40}")


def _wrong_index(what: str) -> Exception:
    return error(
        TypeError,
        f"an index is an integer, a slice, ... or None, not {what}; for several, use tf.gather",
    )


def _parse(index: Any) -> _Selection:
    begin, end, strides = [], [], []
    open_begin = open_end = ellipsis = new_axis = shrink = 0
    items = index if isinstance(index, (tuple, list)) else (index,)
    if len(items) > 63:
        raise invalid("there may be at most 63 indices")
    for position, item in enumerate(items):
        bit, start, stop, step = 1 << position, 0, 0, 1
        if isinstance(item, slice):
            open_begin |= bit * (item.start is None)
            open_end |= bit * (item.stop is None)
            start = 0 if item.start is None else _integer(item.start)
            stop = 0 if item.stop is None else _integer(item.stop)
            step = 1 if item.step is None else _integer(item.step)
        elif item is Ellipsis:
            ellipsis |= bit
        elif item is None:
            new_axis |= bit
        else:
            start = _integer(item)
            shrink |= bit
        begin.append(start)
        end.append(stop)
        strides.append(step)
    return begin, end, strides, (open_begin, open_end, ellipsis, new_axis, shrink)


def _is_mask(index: Any) -> bool:
    if isinstance(index, (Operand, np.ndarray)):
        return bool(index.dtype.name == "bool")
    return isinstance(index, bool) or (is_operand(index) and to_tensor(index).dtype.is_bool)


def get_item(x: Any, index: Any, /) -> Tensor:
    if _is_mask(index):
        return boolean_mask(x, index)
    return _sliced(x, _parse(index), None if type(x) is Tensor else x)


def _sliced(x: TensorLike, selection: _Selection, variable: Variable | None) -> Tensor:
    result = p.slice(x, *selection)
    if variable is not None:
        key, forget = id(result), _origins.pop
        _origins[key] = weakref.ref(result, lambda _: forget(key)), variable, selection
    return result


def assignment_of(part: Tensor) -> Callable[[TensorLike], Variable]:
    if id(part) not in _origins:
        raise AttributeError(
            "tensors are immutable; only a variable or a slice of one has `assign`"
        )
    _, variable, selection = _origins[id(part)]

    def assign(value: TensorLike, name: str | None = None) -> Variable:
        values = p.broadcast_to(convert_to_tensor(value, variable.dtype), shape_of(part))
        update_variable(variable, p.update_slice, values, *selection)
        return variable

    return assign


@export("strided_slice")
def strided_slice(
    input_: TensorLike,
    begin: IntsLike,
    end: IntsLike,
    strides: IntsLike | None = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Variable | None = None,
    name: str | None = None,
) -> Tensor:
    """What `x[...]` does, spelled out. Bit i of each mask says how to read index i."""
    starts = as_sizes(begin)
    steps = (1,) * len(starts) if strides is None else as_sizes(strides)
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return _sliced(input_, (starts, as_sizes(end), steps, masks), var)


@export("slice")
def slice_(input_: TensorLike, begin: IntsLike, size: IntsLike, name: str | None = None) -> Tensor:
    """The block of `size` that starts at `begin`. A size of -1 reaches to the end."""
    x, starts, sizes = to_tensor(input_), as_sizes(begin), as_sizes(size)
    x = with_rank(x, len(starts))
    if not len(starts) == len(sizes) == x.ndim:
        raise invalid(f"begin and size must have one number for each dimension of {describe(x)}")
    lengths = [
        either(count == -1, n - start, count)
        for start, count, n in zip(starts, sizes, x._dims, strict=True)
    ]
    ends = [start + length for start, length in zip(starts, lengths, strict=True)]
    blocks = zip(starts, ends, x._dims, strict=True)
    fits = all_of((start >= 0) & (start <= end) & (end <= n) for start, end, n in blocks)
    require(fits, "a block of size {} at {} does not fit in {kind}", sizes, starts, x)
    return refined(p.slice(x, starts, ends, (1,) * x.ndim, NO_MASKS), lengths)


def along(x: Tensor, axis: int, part: slice) -> Tensor:
    return x[index_along(axis, part)]


@export("boolean_mask")
def boolean_mask(
    tensor: TensorLike, mask: TensorLike, axis: IntLike | None = None, name: str = "boolean_mask"
) -> Tensor:
    """The parts where `mask` is true. Its dimensions, from `axis` on, become one."""
    x, flags, first = to_tensor(tensor), ranked(mask), as_int(0 if axis is None else axis)
    if x.ndim is None and first >= 0:
        covered = [size_at(x, first + i) for i in range(flags.ndim)]
    else:
        first = checked_axis(first, ranked(x).ndim, ValueError)
        covered = list(x._dims[first : first + flags.ndim])
    fits = flags.ndim > 0 and are_equal(covered, flags._dims)
    message = "a mask of shape {} does not fit {kind} at axis {}"
    require(fits, message, flags._dims, x, first, kind=ValueError)
    return p.gather(x, p.where(cast_tensor(flags, dtypes.bool)), first, 0, True, FAIL)
