"""Elementwise functions, reductions and scans."""

import functools
from collections.abc import Callable

import numpy as np

from tapeflow._native import Primitive, Tensor
from tapeflow._src.base.arguments import shape_of
from tapeflow._src.base.overloads import conjugate, overload
from tapeflow._src.base.primitives import p
from tapeflow._src.complex_maths.twins import twin
from tapeflow._src.ops.complex_parts import complex_, imag, real
from tapeflow._src.ops.sizes import Sizes
from tapeflow._src.values.arrays import Array


def _log1p(z: Array) -> object:
    """NumPy's loses the real part of a small number."""
    near_zero = np.log1p(z.real * (2 + z.real) + z.imag**2) / 2 + 1j * np.angle(1 + z)
    return np.where(abs(z) < 0.5, near_zero, np.log1p(z))


def _sigmoid(z: Array) -> object:
    small = np.exp(np.where(z.real < 0, z, -z))
    return np.where(z.real < 0, small / (1 + small), 1 / (1 + small))


def _cumprod(x: Array, axis: int, exclusive: int, reverse: int) -> Array:
    order = slice(None, None, -1 if reverse else 1)
    factors = np.moveaxis(x, axis, 0)[order]
    if exclusive:
        factors = np.concatenate([np.ones_like(factors[:1]), factors[:-1]])
    return np.moveaxis(np.cumprod(factors, 0)[order], 0, axis)


_HOLOMORPHIC: dict[Primitive, Callable[..., object]] = {
    p.acos: np.arccos,
    p.acosh: np.arccosh,
    p.asin: np.arcsin,
    p.asinh: np.arcsinh,
    p.atan: np.arctan,
    p.atanh: np.arctanh,
    p.cos: np.cos,
    p.cosh: np.cosh,
    p.cumprod: _cumprod,
    p.divide: np.divide,
    p.divide_no_nan: lambda x, y: np.where(y == 0, 0, x / y),
    p.equal: np.equal,
    p.exp: np.exp,
    p.expm1: np.expm1,
    p.log: np.log,
    p.log1p: _log1p,
    p.multiply: np.multiply,
    p.multiply_no_nan: lambda x, y: np.where(y == 0, 0, x * y),
    p.negative: np.negative,
    p.not_equal: np.not_equal,
    p.reciprocal: np.reciprocal,
    p.reduce_prod: lambda x, keepdims, axes: np.prod(x, axes, keepdims=bool(keepdims)),
    p.rsqrt: lambda x: 1 / np.sqrt(x),
    p.sigmoid: _sigmoid,
    p.sin: np.sin,
    p.sinh: np.sinh,
    p.sqrt: np.sqrt,
    p.square: np.square,
    p.tan: np.tan,
    p.tanh: np.tanh,
}
for _primitive, _function in _HOLOMORPHIC.items():
    twin(_primitive, _function)

_power = twin(p.pow, np.power)


@_power.gradient("x")
def _power_x(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    slope = p.multiply_no_nan(x ** (y - 1), y)
    return p.sum_to(p.multiply_no_nan(conjugate(slope), g), shape_of(x))


@_power.gradient("y")
def _power_y(g: Tensor, x: Tensor, y_shape: Sizes | Tensor, result: Tensor) -> Tensor:
    slope = result * p.log(p.select(p.equal(x, 0), 1, x))
    return p.sum_to(p.multiply_no_nan(conjugate(slope), g), y_shape)


def _on_each_part(primitive: Primitive, z: Tensor, *arguments: object) -> Tensor:
    return complex_(primitive(real(z), *arguments), primitive(imag(z), *arguments))


for _primitive in (p.cumsum, p.reduce_mean, p.reduce_sum, p.sum_to):
    overload("complex", _primitive)(functools.partial(_on_each_part, _primitive))


@overload("complex", p.sign)
def _sign(z: Tensor) -> Tensor:
    size = abs(z)
    return complex_(p.divide_no_nan(real(z), size), p.divide_no_nan(imag(z), size))


@overload("complex", p.reduce_norm)
def _reduce_norm(z: Tensor, *attributes: int) -> Tensor:
    return p.cast(p.reduce_norm(abs(z), *attributes), z.dtype)


@overload("complex", p.tanh_gradient)
def _tanh_gradient(g: Tensor, y: Tensor) -> Tensor:
    return g * (1 - y * y)


@overload("complex", p.sigmoid_gradient)
def _sigmoid_gradient(g: Tensor, y: Tensor) -> Tensor:
    return g * y * (1 - y)
