"""Small functions that are formulas in other ops."""

import math
from collections.abc import Sequence

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, ShapeLike, TensorLike
from tapeflow._src.base.arguments import floats, same_dtype
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import p
from tapeflow._src.control.folds import scan
from tapeflow._src.export import export
from tapeflow._src.ops.binary import add_n, divide_no_nan
from tapeflow._src.ops.creation import zeros_like
from tapeflow._src.ops.joining import stack
from tapeflow._src.ops.reductions import reduce_all, reduce_logsumexp, reduce_mean, reduce_sum
from tapeflow._src.ops.shapes import swap_with_last, transpose
from tapeflow._src.ops.sizes import ranked
from tapeflow._src.values.conversion import cast_tensor

_NEWTON_STEPS = 6


@export("math.accumulate_n")
def accumulate_n(
    inputs: Sequence[TensorLike],
    shape: ShapeLike = None,
    tensor_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The same as `add_n`."""
    return add_n(inputs)


@export("math.reciprocal_no_nan")
def reciprocal_no_nan(x: TensorLike, name: str | None = None) -> Tensor:
    """1 / x, or 0 where x is 0."""
    return divide_no_nan(1, to_tensor(x))


@export("math.polyval")
def polyval(coeffs: Sequence[TensorLike], x: TensorLike, name: str | None = None) -> Tensor:
    """The polynomial with these coefficients, the highest power's first."""
    place, *factors = same_dtype(x, *coeffs)
    total = widened(factors[0] if factors else zeros_like(place))
    for factor in factors[1:]:
        total = total * widened(place) + widened(factor)
    return narrowed(total, place)


@export("math.lbeta")
def lbeta(x: TensorLike, name: str | None = None) -> Tensor:
    """The logarithm of the multivariate beta function, along the last axis."""
    given = floats(x)
    wide = widened(given)
    return narrowed(reduce_sum(p.lgamma(wide), -1) - p.lgamma(reduce_sum(wide, -1)), given)


@export("math.zero_fraction", "nn.zero_fraction")
def zero_fraction(value: TensorLike, name: str | None = None) -> Tensor:
    """The share of the elements that are zero, in float32."""
    x = to_tensor(value)
    return reduce_mean(p.cast(p.equal(x, zeros_like(x)), dtypes.float32))


@export("math.is_non_decreasing")
def is_non_decreasing(x: TensorLike, name: str | None = None) -> Tensor:
    """Whether no element, in row-major order, is less than the one before."""
    flat = p.reshape(x, (-1,))
    return reduce_all(flat[:-1] <= flat[1:])


@export("math.is_strictly_increasing")
def is_strictly_increasing(x: TensorLike, name: str | None = None) -> Tensor:
    """Whether each element, in row-major order, is greater than the one before."""
    flat = p.reshape(x, (-1,))
    return reduce_all(flat[:-1] < flat[1:])


@export("dtypes.saturate_cast", "saturate_cast")
def saturate_cast(value: TensorLike, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """`tf.cast`, but what is beyond the dtype's range becomes its least or greatest value."""
    x, goal = to_tensor(value), as_dtype(dtype)
    result, wide = cast_tensor(x, goal), widened(x)
    if float(goal.max) < float(wide.dtype.max):
        result = p.select(wide >= goal.max, to_tensor(goal.max, goal), result)
    if float(goal.min) > float(wide.dtype.min):
        result = p.select(wide <= goal.min, to_tensor(goal.min, goal), result)
    return result


@export("math.cumulative_logsumexp")
def cumulative_logsumexp(
    x: TensorLike,
    axis: IntLike = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Tensor:
    """`log(cumsum(exp(x)))`, without overflow."""
    rows = transpose(swap_with_last(ranked(floats(x)), axis))[:: -1 if reverse else 1]
    nothing = p.broadcast_to(to_tensor(-math.inf, rows.dtype), rows._dims[1:])
    sums = scan(lambda total, row: reduce_logsumexp(stack([total, row]), 0), rows, nothing)
    if exclusive:
        sums = p.concat([nothing[None], sums], 0)[:-1]
    return swap_with_last(transpose(sums[:: -1 if reverse else 1]), axis)


def _erfc_inverse(tail: Tensor) -> Tensor:
    """For float64 in [0, 1], by Newton's method on the logarithm, from a bound above."""
    safe = p.select(tail > 0, tail, 1)
    y = p.stop_gradient(p.sqrt(-p.log(safe)))
    for _ in range(_NEWTON_STEPS):
        value = p.erfc(y)
        y += p.log(value / safe) * value * p.exp(y * y) * (math.sqrt(math.pi) / 2)
    return p.select(tail > 0, y, p.select(tail < 0, to_tensor(math.nan, tail.dtype), math.inf))


@export("math.erfcinv")
def erfcinv(x: TensorLike, name: str | None = None) -> Tensor:
    """The inverse of `erfc`."""
    given = floats(x)
    wide = cast_tensor(given, dtypes.float64)
    y = _erfc_inverse(p.select(wide < 1, wide, 2 - wide))
    return cast_tensor(p.select(wide < 1, y, -y), given.dtype)


@export("math.ndtri")
def ndtri(x: TensorLike, name: str | None = None) -> Tensor:
    """The quantile function of the standard normal distribution."""
    given = floats(x)
    return cast_tensor(-math.sqrt(2) * erfcinv(2 * cast_tensor(given, dtypes.float64)), given.dtype)
