"""Convolutions.

Strides and dilations are one number, one for each spatial axis, or one for each axis. Padding is
"VALID", "SAME" (which puts any odd pixel at the end) or a [before, after] pair for each axis.
"""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntsLike, TensorLike
from tapeflow._src.base.arguments import same_dtype
from tapeflow._src.base.errors import invalid
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.nn.windows import Layout, Padding
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.sizes import as_sizes, ranked, with_rank


def _convolve(
    layout: Layout,
    input: TensorLike,
    filters: TensorLike,
    strides: IntsLike,
    padding: Padding,
    dilations: IntsLike | None,
) -> Tensor:
    x, weights = same_dtype(input, filters)
    if x.dtype is weights.dtype is dtypes.int32:
        wide = p.cast(x, dtypes.float64), p.cast(weights, dtypes.float64)
        return p.cast(_convolve(layout, *wide, strides, padding, dilations), dtypes.int32)
    return layout.leave(
        p.convolve(layout.enter(x), weights, layout.window(None, strides, dilations, padding)), x
    )


def _transposed(
    layout: Layout,
    input: TensorLike,
    filters: TensorLike,
    output_shape: IntsLike,
    strides: IntsLike,
    padding: Padding,
    dilations: IntsLike | None,
) -> Tensor:
    (x, weights), sizes = same_dtype(input, filters), as_sizes(output_shape)
    if len(sizes) != layout.spatial + 2:
        raise invalid(f"output_shape must have {layout.spatial + 2} sizes, not {list(sizes)}")
    window = layout.window(None, strides, dilations, padding)
    return layout.leave(
        p.convolve_to_images(layout.enter(x), weights, layout.channels_last(sizes), window), x
    )


@export("nn.conv1d")
def conv1d(
    input: TensorLike,
    filters: TensorLike,
    stride: IntsLike,
    padding: Padding,
    data_format: str = "NWC",
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Slide filters of shape [width, channels / groups, features] over the input."""
    return _convolve(Layout(1, data_format), input, filters, stride, padding, dilations)


@export("nn.conv2d")
def conv2d(
    input: TensorLike,
    filters: TensorLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str = "NHWC",
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Slide filters of shape [height, width, channels / groups, features] over the input."""
    return _convolve(Layout(2, data_format), input, filters, strides, padding, dilations)


@export("nn.conv3d")
def conv3d(
    input: TensorLike,
    filters: TensorLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str = "NDHWC",
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Slide filters of shape [depth, height, width, channels / groups, features] over the input."""
    return _convolve(Layout(3, data_format), input, filters, strides, padding, dilations)


@export("nn.conv1d_transpose")
def conv1d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: IntsLike,
    strides: IntsLike,
    padding: Padding = "SAME",
    data_format: str = "NWC",
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv1d` by an input of `output_shape`."""
    return _transposed(
        Layout(1, data_format), input, filters, output_shape, strides, padding, dilations
    )


@export("nn.conv2d_transpose")
def conv2d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: IntsLike,
    strides: IntsLike,
    padding: Padding = "SAME",
    data_format: str = "NHWC",
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv2d` by an input of `output_shape`."""
    return _transposed(
        Layout(2, data_format), input, filters, output_shape, strides, padding, dilations
    )


@export("nn.depthwise_conv2d")
def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str | None = None,
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve each channel on its own. The filter is [height, width, channels, multiplier]."""
    layout, (x, weights) = Layout(2, data_format), same_dtype(input, filter)
    x, weights = with_rank(x, 4), with_rank(weights, 4)
    fits = x.ndim == weights.ndim == 4 and weights._dims[2] == layout.channels_last(x._dims)[-1]
    require(fits, "a filter {kind} does not fit the input {kind}", weights, x)
    height, width, channels, multiplier = weights._dims
    return _convolve(
        layout,
        x,
        p.reshape(weights, (height, width, 1, channels * multiplier)),
        strides,
        padding,
        dilations,
    )


@export("nn.separable_conv2d")
def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str | None = None,
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`depthwise_conv2d`, and then a 1 x 1 convolution that mixes the channels."""
    spread = depthwise_conv2d(input, depthwise_filter, strides, padding, data_format, dilations)
    return _convolve(Layout(2, data_format), spread, pointwise_filter, 1, "VALID", None)


@export("nn.convolution")
def convolution(
    input: TensorLike,
    filters: TensorLike,
    strides: IntsLike | None = None,
    padding: Padding = "VALID",
    data_format: str | None = None,
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`conv1d`, `conv2d` or `conv3d`, by the rank of the filters."""
    layout = Layout(_spatial_axes(filters, input), data_format)
    return _convolve(layout, input, filters, 1 if strides is None else strides, padding, dilations)


@export("nn.conv_transpose")
def conv_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: IntsLike,
    strides: IntsLike,
    padding: Padding = "SAME",
    data_format: str | None = None,
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The gradient of `convolution` by an input of `output_shape`."""
    layout = Layout(_spatial_axes(filters, input), data_format)
    return _transposed(layout, input, filters, output_shape, strides, padding, dilations)


@export("nn.conv3d_transpose")
def conv3d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: IntsLike,
    strides: IntsLike,
    padding: Padding = "SAME",
    data_format: str = "NDHWC",
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv3d` by an input of `output_shape`."""
    return _transposed(
        Layout(3, data_format), input, filters, output_shape, strides, padding, dilations
    )


@export("nn.atrous_conv2d")
def atrous_conv2d(
    value: TensorLike, filters: TensorLike, rate: int, padding: Padding, name: str | None = None
) -> Tensor:
    """`conv2d` with dilations of `rate`."""
    return conv2d(value, filters, 1, padding, dilations=rate)


@export("nn.atrous_conv2d_transpose")
def atrous_conv2d_transpose(
    value: TensorLike,
    filters: TensorLike,
    output_shape: IntsLike,
    rate: IntsLike,
    padding: Padding,
    name: str | None = None,
) -> Tensor:
    """`conv2d_transpose` with dilations of `rate`."""
    return conv2d_transpose(value, filters, output_shape, 1, padding, dilations=rate)


def _spatial_axes(filters: TensorLike, input: TensorLike) -> int:
    return (to_tensor(filters).ndim or ranked(input).ndim) - 2
