"""Gradients of elementwise primitives."""

import math

from tapeflow._native import Tensor
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.gradients import gradient, gradient_is
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.creation import zeros_like

_BEYOND_SIGMOID = 1000.0  # From here on it is exactly 0 or 1, in every dtype.

gradient_is(p.identity, "x", p.identity)
gradient_is(p.broadcast_to, "x", p.identity)
gradient_is(p.add, "x", p.identity)
gradient_is(p.add, "y", p.identity)
gradient_is(p.subtract, "x", p.identity)
gradient_is(p.subtract, "y", p.negative)
gradient_is(p.negative, "x", p.negative)
gradient_is(p.multiply, "x", p.multiply, "y")
gradient_is(p.multiply, "y", p.multiply, "x")
gradient_is(p.divide, "x", p.divide, "y")
gradient_is(p.floor_mod, "x", p.identity)
gradient_is(p.exp, "x", p.multiply, "result")
gradient_is(p.tanh, "x", p.tanh_gradient, "result")
gradient_is(p.sigmoid, "x", p.sigmoid_gradient, "result")
gradient_is(p.relu, "x", p.relu_gradient, "result")
gradient_is(p.gelu_tanh, "x", p.gelu_tanh_gradient, "x")


@gradient(p.sign)
@gradient(p.relu_gradient, "y")
def flat(g: Tensor) -> Tensor:
    return zeros_like(g)


@gradient(p.cast)
def cast(g: Tensor, x_dtype: DType) -> Tensor:
    return p.cast(g, x_dtype)


@gradient(p.abs)
def abs_(g: Tensor, x: Tensor) -> Tensor:
    return g * p.sign(x)


@gradient(p.square)
def square(g: Tensor, x: Tensor) -> Tensor:
    return g * (x + x)


@gradient(p.reciprocal)
def reciprocal(g: Tensor, result: Tensor) -> Tensor:
    return p.multiply_no_nan(-p.square(result), g)


@gradient(p.sqrt)
def sqrt(g: Tensor, result: Tensor) -> Tensor:
    return p.multiply_no_nan(0.5 / result, g)


@gradient(p.rsqrt)
def rsqrt(g: Tensor, result: Tensor) -> Tensor:
    return p.multiply_no_nan(-0.5 * result * p.square(result), g)


@gradient(p.expm1)
def expm1(g: Tensor, x: Tensor) -> Tensor:
    return g * p.exp(x)


@gradient(p.log)
def log(g: Tensor, x: Tensor) -> Tensor:
    return g / x


@gradient(p.log1p)
def log1p(g: Tensor, x: Tensor) -> Tensor:
    return g / (1 + x)


@gradient(p.sin)
def sin(g: Tensor, x: Tensor) -> Tensor:
    return g * p.cos(x)


@gradient(p.cos)
def cos(g: Tensor, x: Tensor) -> Tensor:
    return -g * p.sin(x)


@gradient(p.tan)
def tan(g: Tensor, x: Tensor) -> Tensor:
    return g / p.square(p.cos(x))


@gradient(p.asin)
def asin(g: Tensor, x: Tensor) -> Tensor:
    return g * p.rsqrt(1 - p.square(x))


@gradient(p.acos)
def acos(g: Tensor, x: Tensor) -> Tensor:
    return -g * p.rsqrt(1 - p.square(x))


@gradient(p.atan)
def atan(g: Tensor, x: Tensor) -> Tensor:
    return g / (1 + p.square(x))


@gradient(p.sinh)
def sinh(g: Tensor, x: Tensor) -> Tensor:
    return g * p.cosh(x)


@gradient(p.cosh)
def cosh(g: Tensor, x: Tensor) -> Tensor:
    return g * p.sinh(x)


@gradient(p.asinh)
def asinh(g: Tensor, result: Tensor) -> Tensor:
    return g / p.cosh(result)


@gradient(p.acosh)
def acosh(g: Tensor, result: Tensor) -> Tensor:
    return g / p.sinh(result)


@gradient(p.atanh)
def atanh(g: Tensor, x: Tensor) -> Tensor:
    return g / (1 - p.square(x))


@gradient(p.softplus)
def softplus(g: Tensor, x: Tensor) -> Tensor:
    return g * p.sigmoid(x)


@gradient(p.elu)
def elu(g: Tensor, x: Tensor) -> Tensor:
    return g * p.exp(p.select(x < 0, x, 0))


@gradient(p.silu)
def silu(g: Tensor, x: Tensor) -> Tensor:
    bounded = p.maximum(p.minimum(x, _BEYOND_SIGMOID), -_BEYOND_SIGMOID)
    gate = p.sigmoid(bounded)
    return g * (gate + p.sigmoid_gradient(bounded, gate))


@gradient(p.softsign)
def softsign(g: Tensor, x: Tensor) -> Tensor:
    return g / p.square(abs(x) + 1)


@gradient(p.erf)
def erf(g: Tensor, x: Tensor) -> Tensor:
    return p.multiply_no_nan(g * (2 / math.sqrt(math.pi)), p.exp(-p.square(x)))


@gradient(p.erfc)
def erfc(g: Tensor, x: Tensor) -> Tensor:
    return -erf(g, x)


@gradient(p.lgamma)
def lgamma(g: Tensor, x: Tensor) -> Tensor:
    return g * p.polygamma(0, x)


@gradient(p.divide, "y")
def divide_y(g: Tensor, y: Tensor, result: Tensor) -> Tensor:
    return -g * (result / y)


@gradient(p.floor_mod, "y")
def floor_mod_y(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return -g * p.floor_divide(x, y)


@gradient(p.pow, "x")
def pow_x(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    if y._handle is None and not y.ndim and float(y) >= 1:  # The usual case has no pole to mask.
        return g * y * x ** (y - 1)
    return p.multiply_no_nan(p.multiply_no_nan(x ** (y - 1), y), g)


@gradient(p.pow, "y")
def pow_y(g: Tensor, x: Tensor, result: Tensor) -> Tensor:
    # The logarithm of a base that is not positive counts as zero.
    return p.multiply_no_nan(p.multiply_no_nan(result, p.log(p.select(x > 0, x, 1))), g)


@gradient(p.maximum, "x")
def maximum_x(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return p.select(x >= y, g, 0)


@gradient(p.maximum, "y")
def maximum_y(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return p.select(x >= y, 0, g)


@gradient(p.minimum, "x")
def minimum_x(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return p.select(x <= y, g, 0)


@gradient(p.minimum, "y")
def minimum_y(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return p.select(x <= y, 0, g)


@gradient(p.atan2, "x")
def atan2_x(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """It is zero at the origin. Scaling keeps the squares in range."""
    scale = p.stop_gradient(p.maximum(abs(x), abs(y)))
    u, v = p.divide_no_nan(x, scale), p.divide_no_nan(y, scale)
    return g * p.divide_no_nan(v, (p.square(u) + p.square(v)) * scale)


@gradient(p.atan2, "y")
def atan2_y(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return -atan2_x(g, y, x)


@gradient(p.polygamma, "y")
def polygamma_y(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return g * p.polygamma(x + 1, y)


@gradient(p.multiply_no_nan, "x")
def multiply_no_nan_x(g: Tensor, y: Tensor) -> Tensor:
    return p.multiply_no_nan(g, y)


@gradient(p.multiply_no_nan, "y")
def multiply_no_nan_y(g: Tensor, x: Tensor) -> Tensor:
    return p.multiply_no_nan(x, g)


@gradient(p.divide_no_nan, "x")
def divide_no_nan_x(g: Tensor, y: Tensor) -> Tensor:
    return p.divide_no_nan(g, y)


@gradient(p.divide_no_nan, "y")
def divide_no_nan_y(g: Tensor, y: Tensor, result: Tensor) -> Tensor:
    return -g * p.divide_no_nan(result, y)


@gradient(p.relu_gradient, "x")
def relu_gradient_x(g: Tensor, y: Tensor) -> Tensor:
    return p.relu_gradient(g, y)


@gradient(p.tanh_gradient, "x")
def tanh_gradient_x(g: Tensor, y: Tensor) -> Tensor:
    return p.tanh_gradient(g, y)


@gradient(p.tanh_gradient, "y")
def tanh_gradient_y(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return -2 * g * x * y


@gradient(p.sigmoid_gradient, "x")
def sigmoid_gradient_x(g: Tensor, y: Tensor) -> Tensor:
    return p.sigmoid_gradient(g, y)


@gradient(p.sigmoid_gradient, "y")
def sigmoid_gradient_y(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return g * x * (1 - 2 * y)


@gradient(p.gelu_tanh_gradient, "x")
def gelu_tanh_gradient_x(g: Tensor, y: Tensor) -> Tensor:
    return p.gelu_tanh_gradient(g, y)


@gradient(p.gelu_tanh_gradient, "y")
def gelu_tanh_gradient_y(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    linear = math.sqrt(2 / math.pi)
    cubic = linear * 0.044714998453855515 * p.square(y)  # 0.044715 as a float32
    t, slope = p.tanh(y * (linear + cubic)), linear + 3 * cubic
    return p.tanh_gradient(g * x, t) * (slope + 3 * cubic - y * t * p.square(slope))


@gradient(p.select, "x")
def select_x(g: Tensor, condition: Tensor) -> Tensor:
    return p.select(condition, g, 0)


@gradient(p.select, "y")
def select_y(g: Tensor, condition: Tensor) -> Tensor:
    return p.select(condition, 0, g)
