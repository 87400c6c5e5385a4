"""Rare functions of floats. All but `nextafter` are SciPy's, which is an extra."""

import math
from typing import Any

import numpy as np

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import floats, same_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import same_shape
from tapeflow._src.ops.shapes import broadcast_dynamic_shape
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array
from tapeflow._src.values.conversion import cast_tensor

# The order of a gamma function is varied by so many of its widths, for a central difference.
_STEP = 1e-5


def _scipy(name: str, *operands: Array) -> Any:
    try:
        import scipy.special
    except ModuleNotFoundError as missing:
        raise error(ImportError, "this op needs SciPy: pip install 'tapeflow[linalg]'") from missing
    return getattr(scipy.special, name)(*(each.astype(np.float64) for each in operands))


def _of_one(x: Value) -> Kind:
    require_dtype(x, dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64)
    return x.kind


def _of_two(a: Value, x: Value) -> Kind:
    require_dtype(a, dtypes.float32, dtypes.float64)
    require_dtype(x, a.dtype)
    return a.dtype, same_shape(a.shape, x.shape)


def _broadcast(a: TensorLike, x: TensorLike) -> list[Tensor]:
    pair = same_dtype(a, x)
    shape = broadcast_dynamic_shape(*map(p.shape, pair))
    return [p.broadcast_to(each, shape) for each in pair]


@host_primitive("special.erfinv", _of_one)
def _erfinv(x: Array) -> Any:
    return _scipy("erfinv", x)


@_erfinv.gradient()
def _erfinv_gradient(g: Tensor, result: Tensor) -> Tensor:
    return g * p.exp(result * result) * (math.sqrt(math.pi) / 2)


@host_primitive("special.bessel_i0", _of_one)
def _i0(x: Array) -> Any:
    return _scipy("i0", x)


@host_primitive("special.bessel_i1", _of_one)
def _i1(x: Array) -> Any:
    return _scipy("i1", x)


@_i0.gradient()
def _i0_gradient(g: Tensor, x: Tensor) -> Tensor:
    return g * _i1(x)


@_i1.gradient()
def _i1_gradient(g: Tensor, x: Tensor, result: Tensor) -> Tensor:
    is_zero = p.equal(x, 0)
    return g * p.select(is_zero, 0.5, _i0(x) - result / p.select(is_zero, 1, x))


def _incomplete_rule(a: Value, x: Value, *, is_upper: bool) -> Kind:
    return _of_two(a, x)


@host_primitive("special.igamma", _incomplete_rule)
def _igamma(a: Array, x: Array, *, is_upper: bool) -> Any:
    return _scipy("gammaincc" if is_upper else "gammainc", a, x)


@_igamma.gradient("a")
def _by_order(g: Tensor, a: Tensor, x: Tensor, is_upper: bool) -> Tensor:
    """It has no closed form."""
    order, place = (cast_tensor(each, dtypes.float64) for each in (a, x))
    step = _STEP * p.stop_gradient(p.minimum(order, p.sqrt(order)))
    above, below = (_igamma(order + each, place, is_upper=is_upper) for each in (step, -step))
    return g * cast_tensor((above - below) / (2 * step), g.dtype)


@_igamma.gradient("x")
def _by_place(g: Tensor, a: Tensor, x: Tensor, is_upper: bool) -> Tensor:
    is_flat = p.equal(a, 1) & p.equal(x, 0)
    density = p.exp((a - 1) * p.log(p.select(is_flat, 1, x)) - x - p.lgamma(a))
    return g * (-density if is_upper else density)


@host_primitive("special.nextafter", _of_two)
def _nextafter(a: Array, x: Array) -> Any:
    return np.nextafter(a, x)


@_nextafter.gradient("a")
def _nextafter_gradient(g: Tensor) -> Tensor:
    return g


@export("math.erfinv")
def erfinv(x: TensorLike, name: str | None = None) -> Tensor:
    """The inverse of `erf`. It needs SciPy."""
    return _erfinv(floats(x))


@export("math.bessel_i0")
def bessel_i0(x: TensorLike, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 0. It needs SciPy."""
    return _i0(floats(x))


@export("math.bessel_i1")
def bessel_i1(x: TensorLike, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 1. It needs SciPy."""
    return _i1(floats(x))


def _incomplete(a: TensorLike, x: TensorLike, is_upper: bool) -> Tensor:
    order, place = _broadcast(a, x)
    return narrowed(_igamma(widened(order), widened(place), is_upper=is_upper), place)


@export("math.igamma")
def igamma(a: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """The regularized lower incomplete gamma function. It needs SciPy."""
    return _incomplete(a, x, is_upper=False)


@export("math.igammac")
def igammac(a: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    """The regularized upper incomplete gamma function. It needs SciPy."""
    return _incomplete(a, x, is_upper=True)


@export("math.nextafter")
def nextafter(x1: TensorLike, x2: TensorLike, name: str | None = None) -> Tensor:
    """The float next to x1 in the direction of x2."""
    start, goal = _broadcast(x1, x2)
    return _nextafter(start, p.stop_gradient(goal))
