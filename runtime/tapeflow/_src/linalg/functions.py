"""Functions of square matrices, by SciPy, which is an extra."""

import warnings
from types import ModuleType

import numpy as np

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.linalg.factors import in_double, square_shape
from tapeflow._src.ops.creation import zeros_like
from tapeflow._src.ops.shapes import adjoint
from tapeflow._src.ops.sizes import size_at
from tapeflow._src.tracing.host import HostPrimitive, host_primitive
from tapeflow._src.values.arrays import Array


def scipy_linalg() -> ModuleType:
    try:
        import scipy.linalg
    except ModuleNotFoundError as missing:
        raise error(ImportError, "this op needs SciPy: pip install 'tapeflow[linalg]'") from missing
    module: ModuleType = scipy.linalg
    return module


def _rule(a: Value) -> Kind:
    return a.dtype, square_shape(a)


def _matrix_function(name: str) -> HostPrimitive:
    @host_primitive(f"linalg.{name}", _rule)
    def kernel(a: Array) -> Array:
        """NaN where the matrix is not finite, or is real and has no real result."""
        function, results = getattr(scipy_linalg(), name), np.full_like(a, np.nan)
        for index in np.ndindex(a.shape[:-2]) if a.size else ():
            if np.isfinite(a[index]).all():
                with warnings.catch_warnings(action="ignore"):  # Of singular matrices.
                    result = function(in_double(a[index]))
                results[index] = result if a.dtype.kind == "c" else _real_or_nan(result, a)
        return results

    @kernel.gradient()
    def gradient(g: Tensor, a: Tensor) -> Tensor:
        """f([[A, E], [0, A]]) has in its corner the derivative of f at A in the direction E."""
        turned, size = adjoint(a), size_at(a, -1)
        rows = p.concat([turned, g], -1), p.concat([zeros_like(g), turned], -1)
        return kernel(p.concat(rows, -2))[..., :size, size:]

    return kernel


def _real_or_nan(result: Array, like: Array) -> Array:
    """Rounding can put an eigenvalue just below zero, and its root is then far from real."""
    noise = (len(result) * np.finfo(like.dtype).eps) ** 0.5 * abs(result).max()
    return np.where(abs(result.imag).max() <= noise, result.real, np.nan)


_expm, _logm, _sqrtm = map(_matrix_function, ("expm", "logm", "sqrtm"))


@export("linalg.expm")
def expm(input: TensorLike, name: str | None = None) -> Tensor:
    """The matrix exponential. It needs SciPy."""
    return _expm(input)


@export("linalg.logm")
def logm(input: TensorLike, name: str | None = None) -> Tensor:
    """The principal logarithm, or NaN for a real matrix that has no real one. It needs SciPy."""
    return _logm(input)


@export("linalg.sqrtm", "matrix_square_root")
def sqrtm(input: TensorLike, name: str | None = None) -> Tensor:
    """The principal square root, or NaN for a real matrix that has no real one. It needs SciPy."""
    return _sqrtm(input)
