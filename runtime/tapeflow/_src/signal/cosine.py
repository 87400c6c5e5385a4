"""Discrete cosine transforms, by way of Fourier's."""

import math

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.arguments import one_of
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.complex_parts import complex_, complex_dtype, real
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.sizes import Size, as_number, size_at
from tapeflow._src.signal.fourier import fitted, irfft, rfft
from tapeflow._src.signal.frames import at_least, positive
from tapeflow._src.values.conversion import cast_tensor

_TYPES, _INVERSE_TYPES = (1, 2, 3, 4), (1, 3, 2, 4)


def _turns(count: Size, direction: int, dtype: DType) -> Tensor:
    """The factors between the bins of a cosine transform and of a Fourier one twice as long."""
    bins, size = p.cast(count_to(count), dtypes.float64), as_number(count, dtypes.float64)
    angles = bins * (direction * math.pi / 2) / size
    return cast_tensor(complex_(2 * p.cos(angles), 2 * p.sin(angles)), complex_dtype(dtype))


def _second_type(x: Tensor, count: Size) -> Tensor:
    """Of the signal padded to `count`."""
    return real(rfft(x, [2 * count])[..., :count] * _turns(count, -1, x.dtype))


def _third_type(x: Tensor, count: Size) -> Tensor:
    spectrum = complex_(x * as_number(count, x.dtype), 0) * _turns(count, 1, x.dtype)
    return irfft(spectrum, [2 * count])[..., :count]


def _with_first_times(factor: float, x: Tensor, count: Size) -> Tensor:
    return p.select(count_to(count) > 0, x, x * factor)


@export("signal.dct")
def dct(
    input: TensorLike,
    type: int = 2,
    n: IntLike | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The cosine transform of type 1 to 4 along the last axis, which is cut or padded to `n`.

    It is scaled as SciPy's. `norm="ortho"` makes types 2 to 4 orthonormal.
    """
    x = at_least(1, input)
    one_of("type", type, _TYPES)
    one_of("norm", norm, (None,) if type == 1 else (None, "ortho"))
    if axis != -1:
        raise error(NotImplementedError, "axis must be -1; transpose the input")
    if n is not None:
        x = fitted(x, positive("n", n), axis=-1)
    count = size_at(x, -1)
    if type == 1:
        require(count > 1, "type 1 needs at least 2 samples, not {}", count, kind=ValueError)
        return real(rfft(p.concat([x, x[..., -2:0:-1]], -1)))
    if type == 2:
        y = _second_type(x, count)
        y = _with_first_times(math.sqrt(0.5), y, count) if norm else y
    elif type == 3:
        y = _third_type(_with_first_times(math.sqrt(2), x, count) if norm else x, count)
    else:
        y = _second_type(x, 2 * count)[..., 1::2]
    return y / (2 * as_number(count, y.dtype)) ** 0.5 if norm else y


@export("signal.idct")
def idct(
    input: TensorLike,
    type: int = 2,
    n: IntLike | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The inverse of `dct`. Without `norm` it is 2n times too large, or 2(n - 1) for type 1."""
    return dct(input, _INVERSE_TYPES[one_of("type", type, _TYPES)], n, axis, norm)
