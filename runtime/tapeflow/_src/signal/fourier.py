"""Fourier transforms of the last axes, by NumPy's pocketfft."""

import math
from collections.abc import Sequence

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntsLike, TensorLike
from tapeflow._src.base.arguments import as_ints, axis_of, describe, refuse_scalar
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import integers, position, replaced, require
from tapeflow._src.ops.complex_parts import COMPLEXES, PARTS, complex_dtype
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.joining import roll
from tapeflow._src.ops.sizes import Size, Sizes, as_number, as_sizes, larger, ranked, size_at
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array
from tapeflow._src.values.conversion import cast_tensor, hinted


def _length_in(value: Value) -> int | None:
    require_dtype(value, dtypes.int32, dtypes.int64)
    require(not value.shape, "a length must be a scalar")
    (length,) = integers(value) or (None,)
    require(length is None or length >= 0, f"the length {length} is negative")
    return length


def _fitted_rule(x: Value, length: Value, *, axis: int) -> Kind:
    require_dtype(x, *PARTS, *COMPLEXES)
    size = _length_in(length)
    return x.dtype, None if x.shape is None else replaced(x.shape, position(axis, x.shape), size)


def _fft_rule(x: Value, *, axes: tuple[int, ...], inverse: bool) -> Kind:
    require_dtype(x, *COMPLEXES)
    for axis in axes if x.shape is not None else ():
        position(axis, x.shape or ())
    return x.kind


def _rfft_rule(x: Value, length: Value) -> Kind:
    require_dtype(x, *PARTS)
    size, shape = _length_in(length), _fitted_rule(x, length, axis=-1)[1]
    return complex_dtype(x.dtype), shape and (*shape[:-1], size and size // 2 + 1)


def _irfft_rule(x: Value, length: Value) -> Kind:
    require_dtype(x, *COMPLEXES)
    return x.dtype.real_dtype, _fitted_rule(x, length, axis=-1)[1]


@host_primitive("signal.fitted", _fitted_rule)
def fitted(x: Array, length: Array, *, axis: int) -> Array:
    """Cut short, or padded with zeros."""
    kept = np.moveaxis(x, axis, -1)[..., : int(length)]
    widths = [(0, 0)] * (x.ndim - 1) + [(0, int(length) - kept.shape[-1])]
    return np.moveaxis(np.pad(kept, widths), -1, axis)


@host_primitive("signal.fft", _fft_rule)
def _fft(x: Array, *, axes: tuple[int, ...], inverse: bool) -> Array:
    transform = np.fft.ifftn if inverse else np.fft.fftn
    return transform(x, axes=axes) if x.size else x


@host_primitive("signal.rfft", _rfft_rule)
def _rfft(x: Array, length: Array) -> Array:
    return np.fft.rfft(x, int(length)) if length else x[..., :0]


@host_primitive("signal.irfft", _irfft_rule)
def _irfft(x: Array, length: Array) -> Array:
    is_empty = not (length and x.size)
    return np.zeros((*x.shape[:-1], int(length))) if is_empty else np.fft.irfft(x, int(length))


@fitted.gradient()
def _fitted_gradient(g: Tensor, x_shape: Sizes | Tensor, axis: int) -> Tensor:
    return fitted(g, x_shape[axis], axis=axis)


@_fft.gradient()
def _fft_gradient(g: Tensor, axes: tuple[int, ...], inverse: bool) -> Tensor:
    count = as_number(math.prod(size_at(g, axis) for axis in axes), g.dtype)
    back = _fft(g, axes=axes, inverse=not inverse)
    return p.divide(back, count) if inverse else p.multiply(back, count)


def _shares(spectrum: Tensor, length: Tensor) -> Tensor:
    """Each bin's weight in the inverse. All stand for two, but for the constant and Nyquist's."""
    bins, real = count_to(size_at(spectrum, -1)), spectrum.dtype.real_dtype
    is_paired = (bins > 0) & (2 * bins < cast_tensor(length, dtypes.int64))
    return p.cast((1 + p.cast(is_paired, real)) / p.cast(length, real), spectrum.dtype)


@_rfft.gradient()
def _rfft_gradient(g: Tensor, x_shape: Sizes | Tensor, length: Tensor) -> Tensor:
    return fitted(_irfft(g / _shares(g, length), length), x_shape[-1], axis=-1)


@_irfft.gradient()
def _irfft_gradient(g: Tensor, x_shape: Sizes | Tensor, length: Tensor) -> Tensor:
    spectrum = _rfft(g, length)
    return fitted(spectrum * _shares(spectrum, length), x_shape[-1], axis=-1)


def complex_transform(value: TensorLike, rank: int, *, inverse: bool) -> Tensor:
    return _fft(hinted(value, dtypes.complex64), axes=[*range(-rank, 0)], inverse=inverse)


def real_transform(
    value: TensorLike, fft_length: IntsLike | None, rank: int, *, inverse: bool
) -> Tensor:
    x = hinted(value, dtypes.complex64 if inverse else dtypes.float32)
    allowed = COMPLEXES if inverse else PARTS
    if x.dtype not in allowed or (x.ndim is not None and x.ndim < rank):
        wanted = f"{allowed[0].name} or {allowed[1].name} of at least {rank} dimensions"
        raise error(ValueError, f"expected {wanted}, not {describe(x)}")
    *outer, last = _lengths(x, fft_length, rank, inverse)
    if not inverse:
        x = _rfft(x, last)
    if outer:
        for axis, length in enumerate(outer, -rank):
            x = fitted(x, length, axis=axis)
        x = _fft(x, axes=[*range(-rank, -1)], inverse=inverse)
    return _irfft(x, last) if inverse else x


def _lengths(x: Tensor, given: IntsLike | None, rank: int, inverse: bool) -> Sequence[Size]:
    if given is None:
        *outer, last = (size_at(x, axis) for axis in range(-rank, 0))
        return *outer, larger(0, 2 * (last - 1)) if inverse else last
    lengths = as_sizes(refuse_scalar("fft_length", given))
    if len(lengths) != rank:
        raise error(ValueError, f"fft_length must have {rank} items, not {len(lengths)}")
    return lengths


@export("signal.fft")
def fft(input: TensorLike, name: str | None = None) -> Tensor:
    """The discrete Fourier transform of complex numbers, along the last axis."""
    return complex_transform(input, 1, inverse=False)


@export("signal.fft2d")
def fft2d(input: TensorLike, name: str | None = None) -> Tensor:
    """`fft` over the last two axes."""
    return complex_transform(input, 2, inverse=False)


@export("signal.fft3d")
def fft3d(input: TensorLike, name: str | None = None) -> Tensor:
    """`fft` over the last three axes."""
    return complex_transform(input, 3, inverse=False)


@export("signal.ifft")
def ifft(input: TensorLike, name: str | None = None) -> Tensor:
    """The inverse of `fft`."""
    return complex_transform(input, 1, inverse=True)


@export("signal.ifft2d")
def ifft2d(input: TensorLike, name: str | None = None) -> Tensor:
    """The inverse of `fft2d`."""
    return complex_transform(input, 2, inverse=True)


@export("signal.ifft3d")
def ifft3d(input: TensorLike, name: str | None = None) -> Tensor:
    """The inverse of `fft3d`."""
    return complex_transform(input, 3, inverse=True)


@export("signal.rfft")
def rfft(
    input_tensor: TensorLike, fft_length: IntsLike | None = None, name: str | None = None
) -> Tensor:
    """The first `n // 2 + 1` bins of the `fft` of real numbers, cut or padded to `[n]`."""
    return real_transform(input_tensor, fft_length, 1, inverse=False)


@export("signal.rfft2d")
def rfft2d(
    input_tensor: TensorLike, fft_length: IntsLike | None = None, name: str | None = None
) -> Tensor:
    """`rfft` along the last axis, and `fft` along the one before."""
    return real_transform(input_tensor, fft_length, 2, inverse=False)


@export("signal.rfft3d")
def rfft3d(
    input_tensor: TensorLike, fft_length: IntsLike | None = None, name: str | None = None
) -> Tensor:
    """`rfft` along the last axis, and `fft` along the two before."""
    return real_transform(input_tensor, fft_length, 3, inverse=False)


@export("signal.irfft")
def irfft(
    input_tensor: TensorLike, fft_length: IntsLike | None = None, name: str | None = None
) -> Tensor:
    """The inverse of `rfft`. Without `fft_length`, the length is taken to have been even."""
    return real_transform(input_tensor, fft_length, 1, inverse=True)


@export("signal.irfft2d")
def irfft2d(
    input_tensor: TensorLike, fft_length: IntsLike | None = None, name: str | None = None
) -> Tensor:
    """The inverse of `rfft2d`."""
    return real_transform(input_tensor, fft_length, 2, inverse=True)


@export("signal.irfft3d")
def irfft3d(
    input_tensor: TensorLike, fft_length: IntsLike | None = None, name: str | None = None
) -> Tensor:
    """The inverse of `rfft3d`."""
    return real_transform(input_tensor, fft_length, 3, inverse=True)


def _shifted(value: TensorLike, axes: IntsLike | None, direction: int) -> Tensor:
    x = to_tensor(value)
    for axis in range(ranked(x).ndim) if axes is None else as_ints(axes):
        x = roll(x, direction * (size_at(x, axis_of(x, axis)) // 2), axis)
    return x


@export("signal.fftshift")
def fftshift(x: TensorLike, axes: IntsLike | None = None, name: str | None = None) -> Tensor:
    """Roll the frequency zero to the middle of these axes, or of all."""
    return _shifted(x, axes, 1)


@export("signal.ifftshift")
def ifftshift(x: TensorLike, axes: IntsLike | None = None, name: str | None = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shifted(x, axes, -1)
