"""Activation functions."""

import math

from tapeflow._native import Primitive, Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.arguments import floats
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.shapes import along_last
from tapeflow._src.values.conversion import cast_tensor

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def _through_float32(number: TensorLike, like: Tensor) -> Tensor:
    """TensorFlow rounds these constants to float32 even for float64, which shows in its results."""
    return cast_tensor(to_tensor(number), like.dtype)


@export("nn.relu")
def relu(features: TensorLike, name: str | None = None) -> Tensor:
    """max(x, 0). Its gradient at 0 is 0."""
    return p.relu(features)


@export("nn.relu6")
def relu6(features: TensorLike, name: str | None = None) -> Tensor:
    """min(max(x, 0), 6). Its gradient at 0 and at 6 is 0."""
    x = to_tensor(features)
    return p.select(x >= 6, 6, p.relu(x))


@export("nn.leaky_relu")
def leaky_relu(features: TensorLike, alpha: TensorLike = 0.2, name: str | None = None) -> Tensor:
    """x where it is positive, and alpha * x elsewhere. Integers become float32."""
    x = to_tensor(features)
    if x.dtype.is_integer:
        x = p.cast(x, dtypes.float32)
    return p.select(x > 0, x, x * _through_float32(alpha, x))


@export("nn.elu")
def elu(features: TensorLike, name: str | None = None) -> Tensor:
    """exp(x) - 1 where x is negative, and x elsewhere."""
    return p.elu(features)


@export("nn.selu")
def selu(features: TensorLike, name: str | None = None) -> Tensor:
    """`elu` scaled so that it keeps the mean and variance of normal inputs."""
    x = floats(features)
    return _SELU_SCALE * p.select(x < 0, _SELU_ALPHA * p.elu(x), x)


@export("nn.gelu")
def gelu(features: TensorLike, approximate: bool = False, name: str | None = None) -> Tensor:
    """x times the normal distribution function of x, or its approximation by tanh."""
    x = floats(features, ValueError)
    if approximate:
        return p.gelu_tanh(x)
    wide = widened(x)
    gate = p.erfc(wide * _through_float32(-math.sqrt(0.5), wide))
    return narrowed(p.multiply_no_nan(0.5 * wide, gate), x)


@export("nn.silu", "nn.swish")
def silu(features: TensorLike, beta: TensorLike = 1.0) -> Tensor:
    """x * sigmoid(beta * x)."""
    x = floats(features)
    if isinstance(beta, (int, float)) and beta == 1:
        return p.silu(x)
    wide = widened(x)
    # Beyond these bounds the gate is flat, and an infinite x would make its slope NaN.
    logits = p.maximum(p.minimum(wide * _through_float32(beta, wide), 1000), -1000)
    return narrowed(p.multiply_no_nan(wide, p.sigmoid(logits)), x)


@export("math.softplus", "nn.softplus")
def softplus(features: TensorLike, name: str | None = None) -> Tensor:
    """log(1 + exp(x)), without overflow."""
    return p.softplus(features)


@export("nn.softsign", "math.softsign")
def softsign(features: TensorLike, name: str | None = None) -> Tensor:
    """x / (1 + |x|)."""
    return p.softsign(floats(features))


def _along(primitive: Primitive, logits: TensorLike, axis: IntLike | None) -> Tensor:
    if axis is None:
        return primitive(logits)
    return along_last(primitive, to_tensor(logits), axis)


@export("nn.softmax", "math.softmax")
def softmax(logits: TensorLike, axis: IntLike | None = None, name: str | None = None) -> Tensor:
    """exp(x) / sum(exp(x)) along an axis, by default the last."""
    return _along(p.softmax, logits, axis)


@export("nn.log_softmax", "math.log_softmax")
def log_softmax(logits: TensorLike, axis: IntLike | None = None, name: str | None = None) -> Tensor:
    """The logarithm of `softmax`, without underflow."""
    return _along(p.log_softmax, logits, axis)


@export("nn.crelu")
def crelu(features: TensorLike, axis: int = -1, name: str | None = None) -> Tensor:
    """The positive parts and then the negative ones, joined along an axis."""
    x = to_tensor(features)
    return relu(p.concat([x, -x], axis))
