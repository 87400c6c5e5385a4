"""Comparisons, logic, bits and selection."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import describe
from tapeflow._src.base.errors import error, wrong_dtype
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.values.conversion import cast_tensor


def _bools(value: TensorLike) -> Tensor:
    x = to_tensor(value, dtypes.bool)
    if not x.dtype.is_bool:
        raise wrong_dtype(f"expected bools, not {describe(x)}")
    return x


def _integers(x: Tensor) -> Tensor:
    if not x.dtype.is_integer:
        raise wrong_dtype(f"expected integers, not {describe(x)}; for bools, use the logical ops")
    return x


@export("math.equal", "equal")
def equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x == y for each pair of elements."""
    return p.equal(x, y)


@export("math.not_equal", "not_equal")
def not_equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x != y for each pair of elements."""
    return p.not_equal(x, y)


@export("math.less", "less")
def less(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x < y for each pair of elements."""
    return p.less(x, y)


@export("math.less_equal", "less_equal")
def less_equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x <= y for each pair of elements."""
    return p.less_equal(x, y)


@export("math.greater", "greater")
def greater(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x > y for each pair of elements."""
    return p.greater(x, y)


@export("math.greater_equal", "greater_equal")
def greater_equal(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x >= y for each pair of elements."""
    return p.greater_equal(x, y)


@export("math.logical_and", "logical_and")
def logical_and(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x and y for each pair of bools."""
    return p.bitwise_and(_bools(x), _bools(y))


@export("math.logical_or", "logical_or")
def logical_or(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x or y for each pair of bools."""
    return p.bitwise_or(_bools(x), _bools(y))


@export("math.logical_xor")
def logical_xor(x: TensorLike, y: TensorLike, name: str = "LogicalXor") -> Tensor:
    """x xor y for each pair of bools."""
    return p.bitwise_xor(_bools(x), _bools(y))


@export("math.logical_not", "logical_not")
def logical_not(x: TensorLike, name: str | None = None) -> Tensor:
    """The opposite of each bool."""
    return p.logical_not(_bools(x))


@export("bitwise.bitwise_and")
def bitwise_and(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """The AND of the bits."""
    return _integers(p.bitwise_and(x, y))


@export("bitwise.bitwise_or")
def bitwise_or(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """The OR of the bits."""
    return _integers(p.bitwise_or(x, y))


@export("bitwise.bitwise_xor")
def bitwise_xor(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """The XOR of the bits."""
    return _integers(p.bitwise_xor(x, y))


@export("bitwise.invert")
def invert(x: TensorLike, name: str | None = None) -> Tensor:
    """Flip every bit."""
    return p.invert(x)


@export("bitwise.left_shift")
def left_shift(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Shift x left by y bits, where y is clamped to the width of the dtype."""
    return p.left_shift(x, y)


@export("bitwise.right_shift")
def right_shift(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Shift x right by y bits, where y is clamped to the width of the dtype."""
    return p.right_shift(x, y)


@export("where")
def where(
    condition: TensorLike,
    x: TensorLike | None = None,
    y: TensorLike | None = None,
    name: str | None = None,
) -> Tensor:
    """x where the condition holds and y elsewhere; without them, the coordinates where it holds."""
    if x is None and y is None:
        return p.where(cast_tensor(to_tensor(condition), dtypes.bool))
    if x is None or y is None:
        raise error(ValueError, "pass both x and y, or neither")
    return p.select(condition, x, y)
