"""Axes that only a running graph knows, as it computes them or as the rank is unknown.

Primitives take their axes as constants, so these helpers first move the elements to fixed axes.
"""

from collections.abc import Callable, Sequence
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import describe, is_operand, known_integers
from tapeflow._src.base.errors import wrong_dtype
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.base.primitives import FAIL, WHOLE_AXIS, p
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.sizes import Size, as_sizes, count_of, larger, size_at, with_rank
from tapeflow._src.values.conversion import cast_tensor


def computed(axes: Any) -> Tensor | None:
    """One axis or several as an int64 vector, unless they are all known."""
    if axes is None or type(axes) is int or executing_eagerly():
        return None
    if isinstance(axes, (list, tuple)):
        axes = to_tensor(as_sizes(axes), dtypes.int64)
    if not is_operand(axes):
        return None
    x = to_tensor(axes)
    if (known := known_integers(x)) is not None and None not in known:
        return None
    if not x.dtype.is_integer:
        raise wrong_dtype(f"axes must be integers, not {describe(x)}")
    return p.reshape(cast_tensor(x, dtypes.int64), (-1,))


def _positions(axes: Tensor, rank: Size) -> Tensor:
    require((-rank <= axes) & (axes < rank), "axes {} are out of range for rank {}", axes, rank)
    return p.floor_mod(axes, larger(rank, 1))


def _like_rank(y: Tensor, x: Tensor, change: int | None) -> Tensor:
    return y if x.ndim is None or change is None else with_rank(y, max(0, x.ndim + change))


def axis_mask(shape: Tensor, axes: Tensor | Sequence[int]) -> Tensor:
    """For each dimension of a shape, whether it is among the axes."""
    places = _positions(to_tensor(axes, dtypes.int64), size_at(shape, 0))
    marks = p.broadcast_to(True, p.shape(places))
    return p.scatter_update(p.broadcast_to(False, p.shape(shape)), places, marks, 0, 0, False, FAIL)


def sizes_where(shape: Tensor, is_kept: Tensor) -> Tensor:
    return p.gather(shape, p.where(is_kept), 0, 0, True, FAIL)


class Around:
    """A tensor as a `block` of three axes: all that are before one, that one, and all after."""

    def __init__(self, x: Tensor, axis: Tensor | int) -> None:
        shape = p.shape(x)
        position = _positions(p.reshape(to_tensor(axis, dtypes.int64), ()), size_at(shape, 0))
        self._x, self._before, self._after = x, shape[:position], shape[position + 1 :]
        self.block = p.reshape(x, (count_of(self._before), shape[position], count_of(self._after)))

    def restored(self, y: Tensor) -> Tensor:
        """Gives a block its outer axes back. It may have any number between its first and last."""
        shape = p.concat([self._before, p.shape(y)[1:-1], self._after], 0)
        return _like_rank(p.reshape(y, shape), self._x, None if y.ndim is None else y.ndim - 3)


def along_axis(apply: Callable[[Tensor], Tensor], x: Tensor, axis: Tensor | int) -> Tensor:
    """`apply` works on axis 1 of a block."""
    around = Around(x, axis)
    return around.restored(apply(around.block))


def expanded(x: Tensor, axis: Tensor) -> Tensor:
    shape = p.shape(x)
    position = _positions(p.reshape(axis, ()), size_at(shape, 0) + 1)
    return _like_rank(p.reshape(x, p.concat([shape[:position], [1], shape[position:]], 0)), x, 1)


def concatenated(pieces: list[Tensor], axis: Tensor) -> Tensor:
    first, *rest = views = [Around(each, axis) for each in pieces]
    for other in rest:
        outer = [p.concat([x._before, [-1], x._after], 0) for x in (first, other)]
        require(p.equal(*outer), "the shapes {} and {} differ outside the axis", *outer)
    return first.restored(p.concat([each.block for each in views], 1))


def reduced(
    reduce_rows: Callable[[Tensor], Tensor], x: Tensor, axes: Tensor, keepdims: bool
) -> Tensor:
    """Gathers the terms of each result into a row of a matrix."""
    shape = p.shape(x)
    is_reduced = axis_mask(shape, axes)
    kept, terms = p.select(is_reduced, 1, shape), sizes_where(shape, is_reduced)
    require(p.equal(p.shape(terms), p.shape(axes)), "the axes {} hold one twice", axes)
    rows = p.broadcast_to(p.reshape(_places(kept), kept), shape)
    order = p.argsort(p.reshape(rows, (-1,)), WHOLE_AXIS, False)
    result = reduce_rows(_taken(x, order, (count_of(kept), count_of(terms))))
    if keepdims:
        return p.reshape(result, kept)
    count = axes.shape[0]
    return _like_rank(p.reshape(result, sizes_where(shape, ~is_reduced)), x, count and -count)


def permuted(x: Tensor, permutation: Tensor) -> Tensor:
    shape = p.shape(x)
    order = _positions(permutation, size_at(shape, 0))
    is_whole = p.equal(p.shape(order), p.shape(shape)) & axis_mask(shape, order)
    require(is_whole, "{} is no permutation of the axes of shape {}", permutation, shape)
    sizes, strides = (
        p.gather(each, order, 0, 0, False, FAIL)
        for each in (shape, p.cumprod(shape, 0, True, True))
    )
    steps = _places(shape)[:, None] // p.maximum(p.cumprod(sizes, 0, True, True), 1)
    sources = p.reduce_sum(steps % p.maximum(sizes, 1) * strides, False, 1)
    return _like_rank(_taken(x, sources, sizes), x, 0)


def _taken(x: Tensor, flat_indices: Tensor, shape: Any) -> Tensor:
    return p.reshape(p.gather(p.reshape(x, (-1,)), flat_indices, 0, 0, False, FAIL), shape)


def _places(shape: Tensor) -> Tensor:
    """The flat index of each element."""
    return p.range(0, p.reduce_prod(shape, False, 0), 1)
