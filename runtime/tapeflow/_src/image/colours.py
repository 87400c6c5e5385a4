"""Dtypes, colour spaces and adjustments. White is 1 in floats, and the largest of integers."""

from collections.abc import Callable

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, TensorLike
from tapeflow._src.base.arguments import describe, floats
from tapeflow._src.base.dtypes import DType, as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.precision import narrowed, widened, working_dtype
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.image.batches import clamped, real
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.reductions import reduce_mean, reduce_sum
from tapeflow._src.ops.sizes import size_at
from tapeflow._src.values.conversion import cast_tensor

_Matrix = list[list[float]]


@export("image.convert_image_dtype")
def convert_image_dtype(
    image: TensorLike, dtype: DTypeLike, saturate: bool = False, name: str | None = None
) -> Tensor:
    """Cast, and scale to the range of the new dtype. Values beyond that range always saturate."""
    x, wanted = to_tensor(image), as_dtype(dtype)
    if not all(each.is_floating or each.is_integer for each in (x.dtype, wanted)):
        raise error(TypeError, f"cannot convert {describe(x)} to {wanted.name}: both must be real")
    if x.dtype is wanted or (x.dtype.is_floating and wanted.is_floating):
        return cast_tensor(x, wanted)
    if wanted.is_floating:
        return cast_tensor(p.cast(x, working_dtype(wanted)) * (1 / x.dtype.max), wanted)
    if x.dtype.is_floating:
        return _saturated(widened(x) * (wanted.max + 0.5), wanted)
    kept, old, new = p.maximum(x, 0) if wanted.is_unsigned else x, x.dtype.max + 1, wanted.max + 1
    return (
        p.cast(kept // (old // new), wanted) if old > new else p.cast(kept, wanted) * (new // old)
    )


def _saturated(x: Tensor, dtype: DType) -> Tensor:
    """As a float, the largest integer may round up to one that overflows."""
    truncated = p.cast(clamped(x, float(dtype.min), float(dtype.max)), dtype)
    return p.select(x >= float(dtype.max), to_tensor(dtype.max, dtype), truncated)


def _as_floats(adjust: Callable[[Tensor], Tensor], image: TensorLike) -> Tensor:
    x = to_tensor(image)
    values = widened(x) if x.dtype.is_floating else convert_image_dtype(x, dtypes.float32)
    return convert_image_dtype(adjust(values), x.dtype)


def _like(x: Tensor, number: TensorLike) -> Tensor:
    return to_tensor(number, x.dtype) if isinstance(number, float) else p.cast(number, x.dtype)


def _with_channels(x: Tensor, count: int) -> Tensor:
    fits = x.ndim != 0 and size_at(x, -1) == count
    require(fits, "the last axis of {kind} must have size {}", x, count)
    return x


def _mixed(images: TensorLike, matrix: _Matrix) -> Tensor:
    """Each row of the matrix makes a channel."""
    given = _with_channels(floats(images), 3)
    x = widened(given)
    channels = [reduce_sum(x * to_tensor(row, x.dtype), -1, keepdims=True) for row in matrix]
    return narrowed(p.concat(channels, -1), given)


@export("image.rgb_to_grayscale")
def rgb_to_grayscale(images: TensorLike, name: str | None = None) -> Tensor:
    """The luminance, as one channel."""
    return _as_floats(lambda x: _mixed(x, [[0.2989, 0.587, 0.114]]), images)


@export("image.grayscale_to_rgb")
def grayscale_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    """Three copies of the one channel."""
    return p.concat([_with_channels(to_tensor(images), 1)] * 3, -1)


_LUMA = [0.299, 0.587, 0.114]


@export("image.rgb_to_yuv")
def rgb_to_yuv(images: TensorLike) -> Tensor:
    """Luma and the two chroma channels of PAL."""
    u, v = [-0.14714119, -0.28886916, 0.43601035], [0.61497538, -0.51496512, -0.10001026]
    return _mixed(images, [_LUMA, u, v])


@export("image.yuv_to_rgb")
def yuv_to_rgb(images: TensorLike) -> Tensor:
    """The inverse of `rgb_to_yuv`."""
    return _mixed(images, [[1, 0, 1.13988303], [1, -0.394642334, -0.58062185], [1, 2.03206185, 0]])


@export("image.rgb_to_yiq")
def rgb_to_yiq(images: TensorLike) -> Tensor:
    """Luma and the two chroma channels of NTSC."""
    i, q = [0.59590059, -0.27455667, -0.32134392], [0.2115, -0.52273617, 0.31119955]
    return _mixed(images, [_LUMA, i, q])


@export("image.yiq_to_rgb")
def yiq_to_rgb(images: TensorLike) -> Tensor:
    """The inverse of `rgb_to_yiq`."""
    red, green = [1, 0.95598634, 0.6208248], [1, -0.27201283, -0.64720424]
    return _mixed(images, [red, green, [1, -1.10674021, 1.70423049]])


def _hue_chroma_value(rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    x = _with_channels(rgb, 3)
    red, green, blue = x[..., 0:1], x[..., 1:2], x[..., 2:3]
    value = p.maximum(p.maximum(red, green), blue)
    chroma = value - p.minimum(p.minimum(red, green), blue)
    if_not_red = p.select(p.equal(value, green), blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = p.divide_no_nan(p.select(p.equal(value, red), green - blue, if_not_red), 6 * chroma)
    return p.select(hue < 0, hue + 1, hue), chroma, value


def _rgb(hue: Tensor, chroma: Tensor, value: Tensor) -> Tensor:
    red, green, blue = abs(6 * hue - 3) - 1, 2 - abs(6 * hue - 2), 2 - abs(6 * hue - 4)
    return value - chroma * (1 - clamped(p.concat([red, green, blue], -1), 0, 1))


def _saturation(chroma: Tensor, value: Tensor) -> Tensor:
    return p.divide_no_nan(chroma, p.relu(value))


@export("image.rgb_to_hsv")
def rgb_to_hsv(images: TensorLike, name: str | None = None) -> Tensor:
    """Hue, saturation and value, each in [0, 1]."""
    given = floats(images)
    hue, chroma, value = _hue_chroma_value(widened(given))
    return narrowed(p.concat([hue, _saturation(chroma, value), value], -1), given)


@export("image.hsv_to_rgb")
def hsv_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    """The inverse of `rgb_to_hsv`."""
    given = _with_channels(floats(images), 3)
    x = widened(given)
    return narrowed(_rgb(x[..., 0:1], x[..., 1:2] * x[..., 2:3], x[..., 2:3]), given)


@export("image.adjust_hue")
def adjust_hue(image: TensorLike, delta: TensorLike, name: str | None = None) -> Tensor:
    """Rotate the hue by `delta` of a turn."""

    def adjusted(x: Tensor) -> Tensor:
        hue, chroma, value = _hue_chroma_value(x)
        return _rgb((hue + _like(x, delta)) % 1, chroma, value)

    return _as_floats(adjusted, image)


@export("image.adjust_saturation")
def adjust_saturation(
    image: TensorLike, saturation_factor: TensorLike, name: str | None = None
) -> Tensor:
    """Multiply the saturation, which stays within [0, 1]."""

    def adjusted(x: Tensor) -> Tensor:
        hue, chroma, value = _hue_chroma_value(x)
        saturation = clamped(_saturation(chroma, value) * _like(x, saturation_factor), 0, 1)
        return _rgb(hue, saturation * value, value)

    return _as_floats(adjusted, image)


@export("image.adjust_brightness")
def adjust_brightness(image: TensorLike, delta: TensorLike) -> Tensor:
    """Add `delta`, on the scale of floats."""
    return _as_floats(lambda x: x + _like(x, delta), image)


@export("image.adjust_contrast")
def adjust_contrast(images: TensorLike, contrast_factor: TensorLike) -> Tensor:
    """Multiply each value's distance from the mean of its channel in its image."""

    def adjusted(x: Tensor) -> Tensor:
        mean = reduce_mean(x, (-3, -2), keepdims=True)
        return (x - mean) * _like(x, contrast_factor) + mean

    return _as_floats(adjusted, images)


@export("image.adjust_gamma")
def adjust_gamma(image: TensorLike, gamma: TensorLike = 1, gain: TensorLike = 1) -> Tensor:
    """gain * image ** gamma, on the scale of floats."""
    require(real(gamma) >= 0, "gamma must not be negative, not {}", gamma, kind=ValueError)
    return _as_floats(lambda x: _like(x, gain) * x ** _like(x, gamma), image)


@export("image.per_image_standardization")
def per_image_standardization(image: TensorLike) -> Tensor:
    """Give each image mean 0 and variance 1, as float32. A uniform image becomes zeros."""
    x, axes = real(image), (-3, -2, -1)
    centred = x - reduce_mean(x, axes, keepdims=True)
    least = 1 / real(size_at(x, -3) * size_at(x, -2) * size_at(x, -1))
    return centred * p.rsqrt(p.maximum(reduce_mean(p.square(centred), axes, keepdims=True), least))
