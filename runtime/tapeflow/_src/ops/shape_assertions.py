"""Assertions on ranks, sizes and dtypes. What is known at once to be wrong is a ValueError."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from tapeflow._native import to_tensor
from tapeflow._src.base.aliases import DTypeLike, IntLike, TensorLike
from tapeflow._src.base.arguments import describe, is_operand
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.sizes import Size, Truth, as_size, as_sizes, size_at


def _rank(x: TensorLike) -> Size:
    tensor = to_tensor(x)
    return size_at(p.shape(tensor), 0) if tensor.ndim is None else tensor.ndim


def _require(holds: Truth, x: TensorLike, claim: str, wanted: object, message: str | None) -> None:
    prefix = f"{message}: " if message else ""
    require(holds, "{}{kind} must have {} {}", prefix, to_tensor(x), claim, wanted, kind=ValueError)


@export("debugging.assert_rank", "assert_rank")
def assert_rank(
    x: TensorLike, rank: IntLike, message: str | None = None, name: str | None = None
) -> None:
    """Assert that x has this many dimensions."""
    _require(_rank(x) == as_size(rank), x, "rank", rank, message)


@export("debugging.assert_rank_at_least")
def assert_rank_at_least(
    x: TensorLike, rank: IntLike, message: str | None = None, name: str | None = None
) -> None:
    """Assert that x has this many dimensions, or more."""
    _require(_rank(x) >= as_size(rank), x, "rank at least", rank, message)


@export("debugging.assert_rank_in")
def assert_rank_in(
    x: TensorLike, ranks: Iterable[IntLike], message: str | None = None, name: str | None = None
) -> None:
    """Assert that the number of x's dimensions is one of these."""
    allowed, holds = as_sizes(list(ranks)), False
    for rank in allowed:
        holds = (_rank(x) == rank) | holds
    _require(holds, x, "rank in", allowed, message)


@export("debugging.assert_scalar")
def assert_scalar(tensor: TensorLike, message: str | None = None, name: str | None = None) -> None:
    """Assert that it has no dimensions."""
    assert_rank(tensor, 0, message)


@export("debugging.assert_shapes")
def assert_shapes(
    shapes: Iterable[tuple[TensorLike, Any]] | Mapping[Any, Any],
    data: Any = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> None:
    """Assert each pair of a tensor and its sizes, such as `(x, ("N", 3))`.

    A name stands for one size wherever it comes, and None or "." for any. A first `...` or "*"
    stands for any leading axes. A scalar counts as a vector of one.
    """
    named: dict[Hashable, Size] = {}
    for given, pattern in shapes.items() if isinstance(shapes, Mapping) else shapes:
        if pattern is None:
            continue
        x, sizes = to_tensor(given), list(pattern)
        is_open = bool(sizes) and (sizes[0] is ... or str(sizes[0]) == "*")
        sizes = sizes[is_open:]
        x = x[None] if x.ndim == 0 and len(sizes) == 1 else x
        (assert_rank_at_least if is_open else assert_rank)(x, len(sizes), message)
        for axis, size in enumerate(sizes, -len(sizes)):
            if size is None or str(size) == ".":
                continue
            actual = size_at(x, axis)
            is_number = is_operand(size) or str(size).isdecimal()
            number = int(size) if is_number and isinstance(size, str) else size
            wanted = as_size(number) if is_number else named.setdefault(size, actual)
            _require(
                actual is wanted or actual == wanted, x, f"on axis {axis} size", wanted, message
            )


@export("debugging.assert_type")
def assert_type(
    tensor: TensorLike, tf_type: DTypeLike, message: str | None = None, name: str | None = None
) -> None:
    """Raises TypeError unless it has this dtype."""
    if (x := to_tensor(tensor)).dtype is not as_dtype(tf_type):
        prefix = f"{message}: " if message else ""
        raise error(TypeError, f"{prefix}{describe(x)} must be {as_dtype(tf_type).name}")


@export("debugging.assert_integer")
def assert_integer(x: TensorLike, message: str | None = None, name: str | None = None) -> None:
    """Raises TypeError unless its dtype is one of the integers."""
    if not (tensor := to_tensor(x)).dtype.is_integer:
        prefix = f"{message}: " if message else ""
        raise error(TypeError, f"{prefix}{describe(tensor)} must be of integers")
