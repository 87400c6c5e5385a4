"""What the rules share: their table, and arithmetic on partly known shapes."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias, TypeVar

from tapeflow._src.graph.ir import Kind, Shape, Value

Size: TypeAlias = int | None
Sizes: TypeAlias = tuple[Size, ...]
# It takes a primitive's operands and then its attributes, and gives one kind or a list of them.
_Rule = TypeVar("_Rule", bound=Callable[..., Kind | list[Kind]])

RULES: dict[str, Callable[..., Kind | list[Kind]]] = {}

# Longer vectors are data rather than sizes.
MOST_ELEMENTS = 64


class MisfitError(Exception):
    """No values of the unknown sizes could make the call valid."""


def rule(names: str) -> Callable[[_Rule], _Rule]:
    def register(function: _Rule) -> _Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def require(holds: object, message: str) -> None:
    if not holds:
        raise MisfitError(message)


def integers(value: Value) -> Sizes | None:
    """What is known of an integer scalar or vector. None if not even its length is."""
    if value.shape is None or len(value.shape) > 1 or (count := product(value.shape)) is None:
        return None
    if value.elements is not None:
        return value.elements
    if value.constant is not None:
        return tuple(value.constant.numpy().reshape(-1).tolist())
    return (None,) * count


def shape_in(value: Value) -> Shape:
    """The shape that an index operand spells out."""
    require(len(value.shape or ()) <= 1, "a shape must be a vector")
    shape = integers(value)
    require(all(size is None or size >= 0 for size in shape or ()), f"{shape} has a negative size")
    return shape


def product(sizes: Iterable[Size]) -> Size:
    factors = list(sizes)
    known = [size for size in factors if size is not None]
    return math.prod(known) if len(known) == len(factors) or 0 in known else None


def total(sizes: Sequence[Size]) -> Size:
    known = [size for size in sizes if size is not None]
    return sum(known) if len(known) == len(sizes) else None


def same_size(a: Size, b: Size, what: str = "sizes") -> Size:
    require(a is None or b is None or a == b, f"the {what} {a} and {b} differ")
    return b if a is None else a


def same_sizes(a: Sizes, b: Sizes) -> Sizes:
    require(len(a) == len(b), f"shapes {list(a)} and {list(b)} differ")
    return tuple(map(same_size, a, b))


def same_shape(a: Shape, b: Shape) -> Shape:
    return b if a is None else a if b is None else same_sizes(a, b)


def with_rank(shape: Shape, rank: int) -> Sizes:
    require(shape is None or len(shape) == rank, f"expected {rank} dimensions, not shape {shape}")
    return (None,) * rank if shape is None else shape


def broadcast(a: Shape, b: Shape) -> Shape:
    if a is None or b is None:
        return None
    if a == b or not b:
        return a
    rank = max(len(a), len(b))
    pairs = zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True)
    return tuple(
        n if m == 1 else m if n == 1 else same_size(m, n, "broadcast sizes") for m, n in pairs
    )


def position(axis: int, shape: Sizes) -> int:
    rank = len(shape)
    require(-rank <= axis < rank, f"axis {axis} is out of range for {rank} dimensions")
    return axis % rank


def replaced(shape: Sizes, axis: int, *sizes: Size) -> Sizes:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])
