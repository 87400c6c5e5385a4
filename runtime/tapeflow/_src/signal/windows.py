"""Window functions. They are computed in float64 and then rounded."""

import math

import numpy as np

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, TensorLike
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.sizes import Size, as_number, as_size, larger
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array
from tapeflow._src.values.conversion import cast, cast_tensor

_WIDE = dtypes.float64
_LARGEST_FOR_EXP = 700


def _bessel_rule(x: Value) -> Kind:
    require_dtype(x, dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64)
    return x.kind


@host_primitive("signal.bessel_i0e", _bessel_rule)
def bessel_i0e(x: Array) -> object:
    """I0(x) / exp(|x|), by its asymptotic series where those overflow."""
    size = abs(x.astype(np.float64))
    series = np.polyval([3675 / 32768, 75 / 1024, 9 / 128, 1 / 8, 1], 1 / size)
    direct = np.i0(size) * np.exp(-size)
    return np.where(size < _LARGEST_FOR_EXP, direct, series / np.sqrt(2 * np.pi * size))


def _places(length: Size) -> Tensor:
    require(length >= 0, "the length must not be negative, but is {}", length)
    return p.cast(count_to(length), _WIDE)


def _rounded(window: Tensor, dtype: DTypeLike) -> Tensor:
    if not as_dtype(dtype).is_floating:
        raise error(ValueError, f"dtype must be a float type, not {as_dtype(dtype).name}")
    return cast_tensor(window, as_dtype(dtype))


def _raised_cosine(window_length: IntLike, periodic: TensorLike, mean: float) -> Tensor:
    length = as_size(window_length)
    # As in TensorFlow, which trained models count on, a window of odd length is never periodic.
    extra = int(periodic) if type(periodic) is bool else cast(periodic, dtypes.int64)
    period = as_number(larger(1, length - 1 + extra * (1 - length % 2)), _WIDE)
    window = mean - (1 - mean) * p.cos(_places(length) * (2 * math.pi) / period)
    return p.select(length == 1, 1, window)


@export("signal.hann_window")
def hann_window(
    window_length: IntLike,
    periodic: TensorLike = True,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """The Hann window. As in TensorFlow, one of odd length is symmetric even if `periodic`."""
    return _rounded(_raised_cosine(window_length, periodic, 0.5), dtype)


@export("signal.hamming_window")
def hamming_window(
    window_length: IntLike,
    periodic: TensorLike = True,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """The Hamming window, with the arguments of `hann_window`."""
    return _rounded(_raised_cosine(window_length, periodic, 0.54), dtype)


@export("signal.kaiser_window")
def kaiser_window(
    window_length: IntLike,
    beta: TensorLike = 12.0,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """The Kaiser window. No gradient flows to `beta`."""
    length, peak = as_size(window_length), abs(p.stop_gradient(cast(beta, _WIDE)))
    middle = (as_number(length, _WIDE) - 1) / 2
    offsets = p.divide_no_nan(_places(length) - middle, middle)
    heights = peak * p.sqrt(1 - p.square(offsets))
    return _rounded(p.exp(heights - peak) * bessel_i0e(heights) / bessel_i0e(peak), dtype)


@export("signal.kaiser_bessel_derived_window")
def kaiser_bessel_derived_window(
    window_length: IntLike,
    beta: TensorLike = 12.0,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """A window of even length that suits `mdct`."""
    sums = p.cumsum(kaiser_window(as_size(window_length) // 2 + 1, beta, _WIDE), 0, False, False)
    half = p.sqrt(sums[:-1] / sums[-1])
    return _rounded(p.concat([half, half[::-1]], 0), dtype)


@export("signal.vorbis_window")
def vorbis_window(
    window_length: IntLike, dtype: DTypeLike = dtypes.float32, name: str | None = None
) -> Tensor:
    """The power-complementary window of Vorbis, which suits `mdct`."""
    length = as_size(window_length)
    phases = (_places(length) + 0.5) * math.pi / as_number(length, _WIDE)
    return _rounded(p.sin(math.pi / 2 * p.square(p.sin(phases))), dtype)
