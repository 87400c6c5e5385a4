"""Arithmetic on pairs of elements, with broadcasting. Dtypes must match: nothing is promoted."""

import functools
import math
from collections.abc import Sequence

from tapeflow._native import Operand, Tensor, to_tensor
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import describe, is_operand, same_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.overloads import conjugate
from tapeflow._src.base.precision import is_half, narrowed, widened
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.sizes import have_same_shape
from tapeflow._src.values.composite import NotDense
from tapeflow._src.values.conversion import hinted
from tapeflow._src.values.division import as_floats, true_divide
from tapeflow._src.values.indexed_slices import IndexedSlices, with_values


@export("math.add", "add")
def add(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x + y, where y takes the dtype of x if it can."""
    try:
        first = to_tensor(x)
    except NotDense:
        return p.add(x, y)
    is_ready = isinstance(y, Operand) or first.dtype.is_floating
    return p.add(first, y if is_ready else hinted(y, first.dtype))


@export("math.subtract", "subtract")
def subtract(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x - y."""
    return p.subtract(x, y)


@export("math.multiply", "multiply")
def multiply(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x * y."""
    return p.multiply(x, y)


@export("math.divide", "divide", "realdiv", "math.truediv", "truediv")
def divide(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x / y. Integers of up to 16 bits give float32, and wider ones float64."""
    # The operator takes a number that the tensor's dtype cannot hold.
    if type(x) is type(y) is Tensor or isinstance(y, (int, float)):
        return to_tensor(x) / y
    if isinstance(x, (int, float)) and is_operand(y):
        return x / to_tensor(y)
    return true_divide(*same_dtype(x, y))


@export("math.floordiv")
def floordiv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x / y, rounded down."""
    return p.floor_divide(x, y)


@export("math.floormod", "math.mod")
def floormod(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """The remainder of `floordiv`, which has the sign of y."""
    return p.floor_mod(x, y)


@export("truncatemod")
def truncatemod(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """The remainder of `truncatediv`, which has the sign of x."""
    a, b = same_dtype(x, y)
    if a.dtype.is_unsigned:
        return a % b
    if a.dtype.is_floating:
        return p.sign(a) * (abs(a) % abs(b))
    floored = a % b
    return p.select(p.not_equal(floored, 0) & p.not_equal(a < 0, b < 0), floored - b, floored)


@export("truncatediv")
def truncatediv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """The quotient, rounded toward zero."""
    a, b = same_dtype(x, y)
    if a.dtype.is_integer:
        return (a - truncatemod(a, b)) // b
    quotient = a / b
    return p.select(quotient < 0, p.ceil(quotient), p.floor(quotient))


@export("math.pow", "pow")
def pow_(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x to the power of y."""
    return p.pow(x, y)


@export("math.maximum", "maximum")
def maximum(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """The larger element, or NaN if either is."""
    return p.maximum(x, y)


@export("math.minimum", "minimum")
def minimum(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """The smaller element, or NaN if either is."""
    return p.minimum(x, y)


@export("math.atan2", "atan2")
def atan2(y: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """The angle of the point (x, y)."""
    return p.atan2(y, x)


@export("math.polygamma")
def polygamma(a: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """The derivative of order `a` of `digamma`."""
    return p.polygamma(a, x)


@export("math.squared_difference")
def squared_difference(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """|x - y| ** 2."""
    gap = p.subtract(x, y)
    return gap * conjugate(gap) if gap.dtype.is_complex else p.square(gap)


@export("math.multiply_no_nan")
def multiply_no_nan(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x * y, but 0 where y is 0, whatever x is."""
    return p.multiply_no_nan(x, y)


@export("math.divide_no_nan")
def divide_no_nan(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x / y, but 0 where y is 0."""
    return p.divide_no_nan(*as_floats(*same_dtype(x, y)))


@export("math.xlogy")
def xlogy(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x * log(y), but 0 where x is 0."""
    x, y = same_dtype(x, y)
    return p.multiply_no_nan(p.log(p.select(p.equal(x, 0) & p.equal(y, 0), 1, y)), x)


@export("math.xlog1py")
def xlog1py(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x * log1p(y), but 0 where x is 0."""
    x, y = same_dtype(x, y)
    return p.multiply_no_nan(p.log1p(p.select(p.equal(x, 0) & p.equal(y, -1), 0, y)), x)


@export("math.xdivy")
def xdivy(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """x / y, but 0 where x is 0."""
    x, y = same_dtype(x, y)
    is_undefined = p.equal(x, 0) & (p.equal(y, 0) | p.not_equal(y, y))
    return p.divide(x, p.select(is_undefined, math.inf, y))


@export("math.add_n", "add_n")
def add_n(inputs: Sequence[TensorLike], name: str | None = None) -> Tensor:
    """The sum of tensors of one shape and dtype."""
    terms = [to_tensor(each) for each in inputs]
    if not terms:
        raise error(ValueError, "expected a list of at least one tensor")
    for term in terms[1:]:
        is_same = have_same_shape(terms[0], term)
        require(is_same, "cannot add {kind} and {kind}: shapes must be equal", terms[0], term)
    if is_half(terms[0]) and all(each.dtype is terms[0].dtype for each in terms):
        return narrowed(functools.reduce(p.add, map(widened, terms)), terms[0])
    return functools.reduce(p.add, terms)


@export("math.scalar_mul", "scalar_mul")
def scalar_mul(
    scalar: TensorLike, x: TensorLike, name: str | None = None
) -> Tensor | IndexedSlices:
    """scalar * x, which keeps IndexedSlices sparse."""
    values = x.values if isinstance(x, IndexedSlices) else to_tensor(x)
    factor = to_tensor(scalar, values.dtype)
    if factor.ndim:
        raise error(ValueError, f"expected a scalar, not {describe(factor)}")
    return with_values(x, factor * values) if isinstance(x, IndexedSlices) else factor * values
