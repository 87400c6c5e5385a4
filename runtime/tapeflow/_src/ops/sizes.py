"""Sizes that may be known only when a graph runs.

Such a size is an int64 scalar tensor where it would otherwise be an int, in `Tensor._dims` too.
Arithmetic and comparisons work on both. These helpers stand in for the rest of Python.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import (
    as_int,
    as_ints,
    describe,
    is_operand,
    known_integers,
    static_dims,
)
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import error, invalid
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import with_wildcards

Size: TypeAlias = Any  # An int, or an int64 scalar.
Sizes: TypeAlias = tuple[Size, ...]
Truth: TypeAlias = Any  # A bool, or a tensor of them.

_Result = TypeVar("_Result")


def is_known(size: Size) -> bool:
    return type(size) is int


def known_size(x: Tensor) -> int | None:
    """The value of an integer scalar, if it is at hand."""
    known = known_integers(x)
    return known[0] if known else None


def _widened(x: Tensor) -> Tensor:
    if not x.dtype.is_integer:
        raise invalid(f"expected integers, not {describe(x)}")
    return x if x.dtype is dtypes.int64 else p.cast(x, dtypes.int64)


def _elsewhere(value: object) -> Tensor | None:
    """The value as a tensor, if its elements are not here."""
    if is_operand(value) and (x := to_tensor(value))._handle is not None:
        return x
    return None


def as_size(value: IntLike) -> Size:
    if type(value) is int:
        return value
    if (x := _elsewhere(value)) is None or x.ndim:
        return as_int(value)
    known = known_size(x)
    return _widened(with_rank(x, 0)) if known is None else known


def as_sizes(value: IntsLike) -> Sizes:
    """One size or a sequence of them. How many there are must be known."""
    if type(value) is int:
        return (value,)
    if isinstance(value, (list, tuple)):
        return tuple(map(as_size, value))
    if (x := _elsewhere(value)) is None or (x.ndim or 0) > 1:
        return as_ints(value)
    if x.ndim == 0:
        return (as_size(x),)
    if not x.shape.is_fully_defined():
        raise error(ValueError, f"the length of {describe(x)} must be known; use tf.ensure_shape")
    known, wide = known_integers(x) or (None,) * x.shape[0], _widened(x)
    return tuple(wide[i] if size is None else size for i, size in enumerate(known))


def as_shape(value: IntsLike) -> Sizes | Tensor:
    """`as_sizes` for handing to a primitive, so a vector stays whole and may have any length."""
    if is_operand(value) and (x := _elsewhere(value)) is not None and x.ndim != 0:
        return _widened(x)
    return as_sizes(value)


def size_at(x: Tensor, axis: int) -> Size:
    if x.ndim is None:
        return p.shape(x)[axis]
    known = None if x._handle is None else x.shape._dims  # `_dims` would trace every unknown size.
    return x._dims[axis] if known is None or known[axis] is None else known[axis]


def count_of(shape: Sizes | Tensor) -> Size:
    """The number of elements in a shape."""
    return (
        as_size(p.reduce_prod(shape, False, 0)) if isinstance(shape, Tensor) else math.prod(shape)
    )


def as_number(size: Size, dtype: DType) -> Any:
    """For arithmetic with tensors of this dtype."""
    return p.cast(size, dtype) if isinstance(size, Tensor) else size


def larger(a: Size, b: Size) -> Size:
    return max(a, b) if type(a) is type(b) is int else p.maximum(a, b)


def smaller(a: Size, b: Size) -> Size:
    return min(a, b) if type(a) is type(b) is int else p.minimum(a, b)


def either(condition: Truth, if_true: Size, if_false: Size) -> Size:
    if type(condition) is bool:
        return if_true if condition else if_false
    return p.select(condition, to_tensor(if_true, dtypes.int64), if_false)


def branch_on(
    condition: Truth, if_true: Callable[[], _Result], if_false: Callable[[], _Result]
) -> _Result:
    """`tf.cond`, which an eager program need not import."""
    if _elsewhere(condition) is None:
        return if_true() if condition else if_false()
    from tapeflow._src.control.statements import cond

    result: _Result = cond(condition, if_true, if_false)
    return result


def all_of(conditions: Iterable[Truth]) -> Truth:
    """A Python bool if that can be told already."""
    result: Truth = True
    for condition in conditions:
        if condition is False:
            return False
        if condition is not True:
            result = condition if result is True else result & condition
    return result


def are_equal(a: Sequence[Size], b: Sequence[Size]) -> Truth:
    return len(a) == len(b) and all_of([m is n or m == n for m, n in zip(a, b, strict=True)])


def have_same_shape(x: Tensor, y: Tensor) -> Truth:
    if x._handle is None and y._handle is None:
        return x._dims == y._dims
    if x.ndim is not None and y.ndim is not None:
        return are_equal(x._dims, y._dims)
    return are_same_shape(p.shape(x), p.shape(y))


def are_same_shape(a: Tensor, b: Tensor) -> Truth:
    # With the rank in front, shapes of other ranks differ within their common length.
    first, second = (p.concat([p.shape(shape), shape], 0) for shape in (a, b))
    return p.equal(first[: size_at(second, 0)], second[: size_at(first, 0)])


def may_have_shape(x: Tensor, dims: Sequence[int | None] | None) -> bool:
    """Whether nothing that is known says otherwise."""
    return static_dims(x) == dims or x.shape.is_compatible_with(dims)


def ranked(value: TensorLike) -> Tensor:
    """For the ops that cannot do without the number of dimensions."""
    x = to_tensor(value)
    if x.ndim is None:
        raise error(ValueError, f"the rank of {describe(x)} must be known; use tf.ensure_shape")
    return x


def with_rank(x: Tensor, rank: int) -> Tensor:
    """If the rank is unknown, it is taken to be this one, and checked when the graph runs."""
    return p.ensure_shape(x, (-1,) * rank) if x.ndim is None else x


def refined(x: Tensor, sizes: Sequence[Size]) -> Tensor:
    """Tells the graph those of the sizes that are ints, where its rules could not work them out."""
    if x._handle is None:
        return x
    known = [size if type(size) is int else None for size in sizes]
    if x.shape.merge_with(known) == x.shape:
        return x
    return p.ensure_shape(x, with_wildcards(known))
