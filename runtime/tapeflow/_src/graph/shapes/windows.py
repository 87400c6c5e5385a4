"""Rules for convolution and pooling. native/ops/window.cpp describes their attributes."""

from tapeflow._src.base import dtypes
from tapeflow._src.graph.ir import Kind, Shape, Value
from tapeflow._src.graph.shapes.algebra import (
    Size,
    Sizes,
    require,
    rule,
    same_shape,
    shape_in,
    with_rank,
)

_NUMBERS_PER_AXIS = 5


def _rank(window: tuple[int, ...]) -> int:
    return len(window) // _NUMBERS_PER_AXIS + 2


def _slid(images: Sizes, window: tuple[int, ...], filters: Sizes | None = None) -> list[Size]:
    """The spatial sizes of the result."""
    is_same, lengths = window[0], list[Size]()
    for i, length in enumerate(images[1:-1]):
        first = 1 + i * _NUMBERS_PER_AXIS
        given, stride, dilation, before, after = window[first : first + _NUMBERS_PER_AXIS]
        size = filters[i] if filters else given
        require(
            min(1 if size is None else size, stride, dilation) > 0 and min(before, after) >= 0,
            "window sizes, strides and dilations must be positive, and padding at least zero",
        )
        if length is not None and is_same:
            lengths.append(-(-length // stride))
        elif length is None or size is None:
            lengths.append(None)
        else:
            padded, span = length + before + after, (size - 1) * dilation + 1
            room = padded - span + stride
            require(room > -stride, f"a window of {span} does not fit an axis of {padded}")
            lengths.append(max(room, 0) // stride)
    return lengths


def _convolved(images: Shape, filters: Shape, window: tuple[int, ...]) -> Sizes:
    images, filters = with_rank(images, _rank(window)), with_rank(filters, _rank(window))
    channels, per_group = images[-1], filters[-2]
    require(
        not channels or not per_group or channels % per_group == 0,
        f"the input's {channels} channels are no multiple of the filters' {per_group}",
    )
    return (images[0], *_slid(images, window, filters), filters[-1])


def _pooled(images: Shape, window: tuple[int, ...]) -> Sizes:
    images = with_rank(images, _rank(window))
    return (images[0], *_slid(images, window), images[-1])


@rule("convolve")
def convolve(images: Value, filters: Value, *window: int) -> Kind:
    return images.dtype, _convolved(images.shape, filters.shape, window)


@rule("convolve_to_images")
def convolve_to_images(features: Value, filters: Value, shape: Value, *window: int) -> Kind:
    images = with_rank(shape_in(shape), _rank(window))
    same_shape(_convolved(images, filters.shape, window), features.shape)
    return features.dtype, images


@rule("convolve_to_filters")
def convolve_to_filters(features: Value, images: Value, shape: Value, *window: int) -> Kind:
    filters = with_rank(shape_in(shape), _rank(window))
    same_shape(_convolved(images.shape, filters, window), features.shape)
    return features.dtype, filters


@rule("max_pool average_pool")
def pool(images: Value, *window: int) -> Kind:
    return images.dtype, _pooled(images.shape, window)


@rule("max_pool_positions")
def max_pool_positions(images: Value, *window: int) -> Kind:
    return dtypes.int64, _pooled(images.shape, window)


@rule("max_pool_gradient")
def max_pool_gradient(upstream: Value, images: Value, *window: int) -> Kind:
    same_shape(_pooled(images.shape, window), upstream.shape)
    return images.dtype, with_rank(images.shape, _rank(window))


@rule("average_unpool")
def average_unpool(pooled: Value, shape: Value, *window: int) -> Kind:
    images = with_rank(shape_in(shape), _rank(window))
    same_shape(_pooled(images, window), pooled.shape)
    return pooled.dtype, images
