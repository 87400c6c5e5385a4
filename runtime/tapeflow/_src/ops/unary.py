"""Functions of each element."""

import math

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import floats
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export


@export("math.negative", "negative")
def negative(x: TensorLike, name: str | None = None) -> Tensor:
    """-x."""
    return p.negative(x)


@export("math.abs", "abs")
def abs_(x: TensorLike, name: str | None = None) -> Tensor:
    """The absolute value."""
    return p.abs(x)


@export("math.sign", "sign")
def sign(x: TensorLike, name: str | None = None) -> Tensor:
    """-1, 0 or 1; NaN stays NaN."""
    return p.sign(x)


@export("math.square", "square")
def square(x: TensorLike, name: str | None = None) -> Tensor:
    """x * x."""
    return p.square(x)


@export("math.reciprocal")
def reciprocal(x: TensorLike, name: str | None = None) -> Tensor:
    """1 / x."""
    return p.reciprocal(x)


@export("math.sqrt", "sqrt")
def sqrt(x: TensorLike, name: str | None = None) -> Tensor:
    """The square root."""
    return p.sqrt(x)


@export("math.rsqrt")
def rsqrt(x: TensorLike, name: str | None = None) -> Tensor:
    """1 / sqrt(x)."""
    return p.rsqrt(x)


@export("math.exp", "exp")
def exp(x: TensorLike, name: str | None = None) -> Tensor:
    """e to the power of x."""
    return p.exp(x)


@export("math.expm1")
def expm1(x: TensorLike, name: str | None = None) -> Tensor:
    """exp(x) - 1, accurate near zero."""
    return p.expm1(x)


@export("math.log")
def log(x: TensorLike, name: str | None = None) -> Tensor:
    """The natural logarithm."""
    return p.log(x)


@export("math.log1p")
def log1p(x: TensorLike, name: str | None = None) -> Tensor:
    """log(1 + x), accurate near zero."""
    return p.log1p(x)


@export("math.sin", "sin")
def sin(x: TensorLike, name: str | None = None) -> Tensor:
    """The sine."""
    return p.sin(x)


@export("math.cos", "cos")
def cos(x: TensorLike, name: str | None = None) -> Tensor:
    """The cosine."""
    return p.cos(x)


@export("math.tan", "tan")
def tan(x: TensorLike, name: str | None = None) -> Tensor:
    """The tangent."""
    return p.tan(x)


@export("math.asin", "asin")
def asin(x: TensorLike, name: str | None = None) -> Tensor:
    """The inverse sine."""
    return p.asin(x)


@export("math.acos", "acos")
def acos(x: TensorLike, name: str | None = None) -> Tensor:
    """The inverse cosine."""
    return p.acos(x)


@export("math.atan", "atan")
def atan(x: TensorLike, name: str | None = None) -> Tensor:
    """The inverse tangent."""
    return p.atan(x)


@export("math.sinh", "sinh")
def sinh(x: TensorLike, name: str | None = None) -> Tensor:
    """The hyperbolic sine."""
    return p.sinh(x)


@export("math.cosh", "cosh")
def cosh(x: TensorLike, name: str | None = None) -> Tensor:
    """The hyperbolic cosine."""
    return p.cosh(x)


@export("math.tanh", "tanh", "nn.tanh")
def tanh(x: TensorLike, name: str | None = None) -> Tensor:
    """The hyperbolic tangent."""
    return p.tanh(x)


@export("math.asinh", "asinh")
def asinh(x: TensorLike, name: str | None = None) -> Tensor:
    """The inverse hyperbolic sine."""
    return p.asinh(x)


@export("math.acosh", "acosh")
def acosh(x: TensorLike, name: str | None = None) -> Tensor:
    """The inverse hyperbolic cosine."""
    return p.acosh(x)


@export("math.atanh", "atanh")
def atanh(x: TensorLike, name: str | None = None) -> Tensor:
    """The inverse hyperbolic tangent."""
    return p.atanh(x)


@export("math.sigmoid", "sigmoid", "nn.sigmoid")
def sigmoid(x: TensorLike, name: str | None = None) -> Tensor:
    """1 / (1 + exp(-x))."""
    return p.sigmoid(x)


@export("math.erf")
def erf(x: TensorLike, name: str | None = None) -> Tensor:
    """The error function."""
    return p.erf(x)


@export("math.erfc")
def erfc(x: TensorLike, name: str | None = None) -> Tensor:
    """1 - erf(x), accurate for large x."""
    return p.erfc(x)


@export("math.lgamma")
def lgamma(x: TensorLike, name: str | None = None) -> Tensor:
    """The logarithm of the absolute value of the gamma function."""
    return p.lgamma(x)


@export("math.floor", "floor")
def floor(x: TensorLike, name: str | None = None) -> Tensor:
    """Round down."""
    return p.floor(x)


@export("math.ceil")
def ceil(x: TensorLike, name: str | None = None) -> Tensor:
    """Round up."""
    return p.ceil(x)


@export("math.round", "round")
def round_(x: TensorLike, name: str | None = None) -> Tensor:
    """Round to the nearest integer, and halves to the even one."""
    tensor = to_tensor(x)
    return tensor if tensor.dtype.is_integer else p.round(tensor)


@export("math.rint")
def rint(x: TensorLike, name: str | None = None) -> Tensor:
    """`round` for floats."""
    return p.round(x)


@export("math.digamma")
def digamma(x: TensorLike, name: str | None = None) -> Tensor:
    """The derivative of `lgamma`."""
    return p.polygamma(0, floats(x))


@export("math.log_sigmoid")
def log_sigmoid(x: TensorLike, name: str | None = None) -> Tensor:
    """log(sigmoid(x)), without underflow."""
    return -p.softplus(p.negative(x))


@export("math.is_nan")
def is_nan(x: TensorLike, name: str | None = None) -> Tensor:
    """Whether each element is NaN."""
    tensor = floats(x)
    return p.not_equal(tensor, tensor)


@export("math.is_inf")
def is_inf(x: TensorLike, name: str | None = None) -> Tensor:
    """Whether each element is infinite."""
    return p.equal(abs(floats(x)), math.inf)


@export("math.is_finite")
def is_finite(x: TensorLike, name: str | None = None) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return p.less(abs(floats(x)), math.inf)
