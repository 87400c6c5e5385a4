"""Resizing a batch one axis at a time: each new pixel is a weighted sum of gathered old ones.

Coordinates are computed in float32 and in TensorFlow's order, so as to round to the same pixels.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import IntsLike, TensorLike
from tapeflow._src.base.arguments import one_of
from tapeflow._src.base.errors import InvalidArgumentError
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.image.batches import (
    batch_of,
    between,
    clamped,
    height_and_width,
    indices,
    places,
    real,
    whole,
)
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.reductions import reduce_sum
from tapeflow._src.ops.sizes import Size, either, smaller

_CUBIC_STEPS = 1024  # TensorFlow reads its bicubic weights from a table of this many.


class _Axis(NamedTuple):
    position: int
    length: Size
    new_length: Size
    aligns_corners: bool = False
    has_half_pixels: bool = False

    def scale(self) -> Tensor:
        ends = either(self.new_length > 1, 1, 0) if self.aligns_corners else 0
        return real(self.length - ends) / real(self.new_length - ends)

    def sources(self) -> Tensor:
        """Where each new pixel lies among the old."""
        if self.has_half_pixels:
            return (places(self.new_length) + 0.5) * self.scale() - 0.5
        return places(self.new_length) * self.scale()

    def take(self, x: Tensor, coordinates: Tensor) -> Tensor:
        return p.gather(x, indices(coordinates, self.length), self.position, 0, False, FAIL)

    def along(self, weights: Tensor, x: Tensor) -> Tensor:
        """For multiplying with pixels of `x`. Loops over just a few channels would be slow."""
        if self.position == 1:
            return weights[..., None, None]
        return p.broadcast_to(weights[..., None], (*weights._dims, x._dims[3]))

    def weighted(self, x: Tensor, coordinates: Tensor, weights: Tensor) -> Tensor:
        """Both have a column for each new pixel."""
        return reduce_sum(real(self.take(x, coordinates)) * self.along(weights, x), self.position)


def _axes(x: Tensor, size: IntsLike, corners: bool = False, halves: bool = False) -> list[_Axis]:
    require(not (corners and halves), "half_pixel_centers rules out align_corners")
    sizes = enumerate(height_and_width(size), 1)
    return [_Axis(i, x._dims[i], length, corners, halves) for i, length in sizes]


def _cheapest_order(axes: list[_Axis]) -> list[_Axis]:
    """The pass across costs the most, so it comes when there are the fewest rows."""
    return axes[::-1] if (axes[0].new_length > axes[0].length) is True else axes


def nearest(images: TensorLike, size: IntsLike, corners: bool, halves: bool) -> Tensor:
    x = batch_of(images)
    for axis in _cheapest_order(_axes(x, size, corners, halves)):
        sources = (places(axis.new_length) + 0.5 * halves) * axis.scale()
        x = axis.take(x, p.floor(sources + 0.5 * corners))
    return x


def bilinear(images: TensorLike, size: IntsLike, corners: bool, halves: bool) -> Tensor:
    x = batch_of(images)
    down, across = _axes(x, size, corners, halves)

    def blended(axis: _Axis, x: Tensor, then: Callable[[Tensor], Tensor] = real) -> Tensor:
        sources = axis.sources()
        low, high = p.floor(sources), p.ceil(sources)
        return between(
            then(axis.take(x, low)), then(axis.take(x, high)), axis.along(sources - low, x)
        )

    # Both ways round alike. The first skips the rows that a much smaller image does not need.
    if (down.length > 2 * down.new_length) is True:
        return blended(down, x, partial(blended, across))
    return blended(down, blended(across, x))


def _cubic(x: Tensor, a: float = -0.5) -> Tensor:
    """Keys's kernel, whose slope at 1 is `a`."""
    near, far = ((a + 2) * x - (a + 3)) * x * x + 1, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
    return p.select(x < 1, near, p.select(x < 2, far, 0))


def _mitchell(x: Tensor) -> Tensor:
    near, far = (7 / 6 * x - 2) * x * x + 8 / 9, ((2 - 7 / 18 * x) * x - 10 / 3) * x + 16 / 9
    return p.select(x < 1, near, p.select(x < 2, far, 0))


def _lanczos(radius: int, x: Tensor) -> Tensor:
    angle = math.pi * x
    wave = radius * p.sin(angle) * p.sin(angle / radius) / (angle * angle)
    return p.select(x > radius, 0, p.select(x > 1e-3, wave, 1))


# The radius of each, and its weight at a distance.
_KERNELS: dict[str, tuple[float, Callable[[Tensor], Tensor]]] = {
    "lanczos1": (1, partial(_lanczos, 1)),
    "lanczos3": (3, partial(_lanczos, 3)),
    "lanczos5": (5, partial(_lanczos, 5)),
    "gaussian": (1.5, lambda x: p.select(x < 1.5, p.exp(-2 * x * x), 0)),
    "box": (1, lambda x: (real(x < 0.5) + real(x <= 0.5)) / 2),
    "triangle": (1, lambda x: p.maximum(1 - x, 0)),
    "keyscubic": (2, _cubic),
    "mitchellcubic": (2, _mitchell),
}


def _normalized(weights: Tensor) -> Tensor:
    return p.divide_no_nan(weights, reduce_sum(weights, 0, keepdims=True))


def bicubic(images: TensorLike, size: IntsLike, corners: bool, halves: bool) -> Tensor:
    x = batch_of(images)
    for axis in _cheapest_order(_axes(x, size, corners, halves)):
        sources, offsets = axis.sources(), places(4)[:, None] - 1
        low = p.floor(sources)
        fractions = p.round((sources - low) * _CUBIC_STEPS) / _CUBIC_STEPS
        taps, weights = low + offsets, _cubic(abs(offsets - fractions), -0.5 if halves else -0.75)
        if halves:
            weights = _normalized(weights * real((taps >= 0) & (taps < real(axis.length))))
        x = axis.weighted(x, taps, weights)
    return x


def area(images: TensorLike, size: IntsLike, corners: bool) -> Tensor:
    x = batch_of(images)
    for axis in _cheapest_order(_axes(x, size, corners)):
        scale, counted = axis.scale(), places(axis.new_length)
        start, end = counted * scale, (counted + 1) * scale
        taps = p.floor(start) + places(whole(p.ceil(scale)) + 1)[:, None]
        overlaps = p.maximum(p.minimum(taps + 1, end) - p.maximum(taps, start), 0)
        x = axis.weighted(x, p.minimum(taps, p.ceil(end) - 1), overlaps / scale)
    return x


def scale_and_translate(
    images: TensorLike,
    size: IntsLike,
    scale: TensorLike,
    translation: TensorLike,
    kernel_type: str,
    antialias: bool,
) -> Tensor:
    """With `antialias`, the kernel widens as the image shrinks."""
    one_of("kernel_type", kernel_type.lower(), list(_KERNELS), InvalidArgumentError)
    x, (radius, kernel) = batch_of(images), _KERNELS[kernel_type.lower()]
    scales, shifts = p.stop_gradient(real(scale)), p.stop_gradient(real(translation))
    require(scales > 0, "the scale must be positive, not {}", scales)
    for axis in _cheapest_order(_axes(x, size)):
        step, length = 1 / scales[axis.position - 1], real(axis.length)
        width = p.maximum(step, 1) if antialias else real(1)
        centres = (places(axis.new_length) + 0.5) * step - step * shifts[axis.position - 1]
        first = clamped(p.ceil(centres - radius * width - 0.5), 0, length - 1)
        last = clamped(p.floor(centres + radius * width - 0.5), 0, length - 1)
        taps = first + places(smaller(whole(2 * radius * width) + 2, axis.length))[:, None]
        is_used = (taps <= last) & (centres >= 0) & (centres <= length)
        weights = p.select(is_used, kernel(abs((taps + 0.5 - centres) / width)), 0)
        x = axis.weighted(x, p.minimum(taps, last), _normalized(weights))
    return x
