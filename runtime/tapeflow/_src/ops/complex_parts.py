"""Putting complex numbers together, and taking them apart.

As in TensorFlow, the gradient by x + iy is that by x, plus i times that by y.
"""

import math

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import describe, same_dtype
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import error
from tapeflow._src.base.overloads import conjugate, overload
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import broadcast
from tapeflow._src.ops.creation import zeros_like
from tapeflow._src.ops.sizes import Sizes
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array
from tapeflow._src.values.conversion import cast_tensor

COMPLEXES = (dtypes.complex64, dtypes.complex128)
PARTS = (dtypes.float32, dtypes.float64)


def complex_dtype(dtype: DType) -> DType:
    return dtypes.complex128 if dtype.real_dtype is dtypes.float64 else dtypes.complex64


def _part_rule(z: Value) -> Kind:
    require_dtype(z, *COMPLEXES)
    return z.dtype.real_dtype, z.shape


def _conj_rule(z: Value) -> Kind:
    require_dtype(z, *COMPLEXES)
    return z.kind


def _join_rule(x: Value, y: Value) -> Kind:
    require_dtype(x, *PARTS)
    require_dtype(y, x.dtype)
    return complex_dtype(x.dtype), broadcast(x.shape, y.shape)


@host_primitive("complex.join", _join_rule)
def _join(x: Array, y: Array) -> Array:
    """Unlike x + 1j * y, it keeps infinities and the signs of zeros."""
    z = np.empty(np.broadcast_shapes(x.shape, y.shape), np.promote_types(x.dtype, np.complex64))
    z.real, z.imag = x, y
    return z


@host_primitive("complex.imag", _part_rule)
def _imag(z: Array) -> Array:
    return z.imag


@host_primitive("complex.conj", _conj_rule)
def _conj(z: Array) -> Array:
    return np.conj(z)


@host_primitive("complex.abs", _part_rule)
def _abs(z: Array) -> Array:
    return np.abs(z)


overload("complex", "conjugate")(_conj)
overload("complex", p.abs)(_abs)


@_join.gradient("x")
def _join_x(g: Tensor, x_shape: Sizes | Tensor) -> Tensor:
    return p.sum_to(real(g), x_shape)


@_join.gradient("y")
def _join_y(g: Tensor, y_shape: Sizes | Tensor) -> Tensor:
    return p.sum_to(imag(g), y_shape)


@_imag.gradient()
def _imag_gradient(g: Tensor) -> Tensor:
    return complex_(0, g)


@_conj.gradient()
def _conj_gradient(g: Tensor) -> Tensor:
    return _conj(g)


@_abs.gradient()
def _abs_gradient(g: Tensor, z: Tensor, result: Tensor) -> Tensor:
    """It is zero at zero."""
    return complex_(g * p.divide_no_nan(real(z), result), g * p.divide_no_nan(imag(z), result))


def _numbers(value: TensorLike) -> Tensor:
    x = to_tensor(value)
    if not x.dtype.is_numeric:
        raise error(TypeError, f"expected numbers, not {describe(x)}")
    return x


@export("complex", "dtypes.complex")
def complex_(real: TensorLike, imag: TensorLike, name: str | None = None) -> Tensor:
    """real + i * imag, of two float32 or two float64 tensors, which are broadcast."""
    x, y = same_dtype(real, imag)
    if x.dtype is not y.dtype or x.dtype not in PARTS:
        found = f"{describe(x)} and {describe(y)}"
        raise error(TypeError, f"both parts must be float32 or both float64, not {found}")
    return _join(x, y)


@export("math.real")
def real(input: TensorLike, name: str | None = None) -> Tensor:
    """The real part."""
    z = _numbers(input)
    return cast_tensor(z, z.dtype.real_dtype)


@export("math.imag")
def imag(input: TensorLike, name: str | None = None) -> Tensor:
    """The imaginary part, which is zero for real numbers."""
    z = _numbers(input)
    return _imag(z) if z.dtype.is_complex else zeros_like(z)


@export("math.conj")
def conj(x: TensorLike, name: str | None = None) -> Tensor:
    """The complex conjugate."""
    return conjugate(_numbers(x))


@export("math.angle")
def angle(input: TensorLike, name: str | None = None) -> Tensor:
    """The argument, from -pi to pi. Its gradient at zero is zero."""
    z = _numbers(input)
    if z.dtype.is_complex:
        return p.atan2(imag(z), real(z))
    return p.select(z < 0, math.pi, zeros_like(z))
