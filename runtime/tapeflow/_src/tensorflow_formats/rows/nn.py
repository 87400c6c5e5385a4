"""Convolution, pooling, normalization and blocks, with their gradient ops."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.arguments import one_of, shape_of
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import FAIL, SKIP_NEGATIVE, p
from tapeflow._src.nn import blocks, convolution, layers, patches, pooling
from tapeflow._src.nn.windows import Layout, Padding
from tapeflow._src.ops.creation import full, range_
from tapeflow._src.ops.reductions import reduce_sum
from tapeflow._src.ops.sizes import as_number, as_sizes, count_of, larger, with_rank
from tapeflow._src.tensorflow_formats.pullback import pullback
from tapeflow._src.tensorflow_formats.table import implements, row
from tapeflow._src.values.conversion import cast_tensor

_Ints = list[int] | tuple[int, ...]


def _padding(kind: str, amounts: _Ints = ()) -> Padding:
    return list(zip(amounts[::2], amounts[1::2], strict=True)) if kind == "EXPLICIT" else kind


def _convolution_rows(
    forward: Callable[..., Tensor], names: tuple[str, str, str], attributes: str
) -> None:
    """The op, and its gradients by the input and by the filter."""

    def convolve(
        x: Tensor,
        filters: Tensor,
        strides: _Ints,
        padding: str,
        data_format: str,
        dilations: _Ints,
        amounts: _Ints = (),
    ) -> Tensor:
        return forward(x, filters, strides, _padding(padding, amounts), data_format, dilations)

    # The convolution of zeros that `pullback` makes is pruned from graphs.
    def by_input(sizes: Tensor, filters: Tensor, g: Tensor, *settings: Any) -> Tensor:
        zeros = full(as_sizes(sizes), 0, g.dtype)
        return pullback(lambda x: convolve(x, filters, *settings), zeros, g)

    def by_filter(x: Tensor, sizes: Tensor, g: Tensor, *settings: Any) -> Tensor:
        zeros = full(as_sizes(sizes), 0, g.dtype)
        return pullback(lambda filters: convolve(x, filters, *settings), zeros, g)

    ending = f"; strides, padding, {attributes}) -> output"
    row(f"{names[0]}(input:T, filter:T{ending}", convolve)
    row(f"{names[1]}(input_sizes, filter:T, out_backprop:T{ending}", by_input)
    row(f"{names[2]}(input:T, filter_sizes, out_backprop:T{ending}", by_filter)


_PLANAR = "data_format='NHWC', dilations=(1, 1, 1, 1), explicit_paddings=()"
_DEPTHWISE = "DepthwiseConv2dNative"
_convolution_rows(
    convolution.conv2d,
    ("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"),
    f"{_PLANAR} | use_cudnn_on_gpu",
)
_convolution_rows(
    convolution.depthwise_conv2d,
    (_DEPTHWISE, f"{_DEPTHWISE}BackpropInput", f"{_DEPTHWISE}BackpropFilter"),
    _PLANAR,
)
_convolution_rows(
    convolution.conv3d,
    ("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
    "data_format='NDHWC', dilations=(1, 1, 1, 1, 1)",
)


def _dilate(x: Tensor, filters: Tensor, strides: _Ints, rates: _Ints, padding: str) -> Tensor:
    return patches.dilation2d(x, filters, strides, padding, "NHWC", rates)


_DILATION = "(input:T, filter:T, out_backprop:T; strides, rates, padding)"
row("Dilation2D(input:T, filter:T; strides, rates, padding) -> output", _dilate)
row(
    f"Dilation2DBackpropInput{_DILATION} -> in_backprop",
    lambda x, filters, g, *settings: pullback(lambda x: _dilate(x, filters, *settings), x, g),
)
row(
    f"Dilation2DBackpropFilter{_DILATION} -> filter_backprop",
    lambda x, filters, g, *settings: pullback(lambda w: _dilate(x, w, *settings), filters, g),
)


def _pool(operation: Callable[..., Tensor], count: int, spatial: int, *arguments: Any) -> Tensor:
    """`operation` takes the layout, the window and `count` inputs, and gives the channels last."""
    ksize, strides, padding, data_format, *explicit = arguments[count:]
    layout = Layout(spatial, data_format)
    window = layout.window(ksize, strides, None, _padding(padding, *explicit))
    result = operation(layout, window, *arguments[:count])
    return layout.leave(result, result)


def _max_pool(layout: Layout, window: _Ints, x: Tensor) -> Tensor:
    return p.max_pool(layout.enter(x), window)


def _max_unpool(layout: Layout, window: _Ints, x: Tensor, pooled: Tensor, g: Tensor) -> Tensor:
    return p.max_pool_gradient(layout.enter(g), layout.enter(x), window)


def _at_maxima(layout: Layout, window: _Ints, x: Tensor, pooled: Tensor, g: Tensor) -> Tensor:
    positions = p.max_pool_positions(layout.enter(x), window)
    return p.gather(p.reshape(layout.enter(g), (-1,)), positions, 0, 0, False, SKIP_NEGATIVE)


def _average_pool(layout: Layout, window: _Ints, x: Tensor) -> Tensor:
    return p.average_pool(layout.enter(x), window)


def _average_unpool(layout: Layout, window: _Ints, sizes: Tensor, g: Tensor) -> Tensor:
    return p.average_unpool(layout.enter(g), layout.channels_last(as_sizes(sizes)), window)


_2D = "; ksize, strides, padding, data_format='NHWC'"
_3D = "; ksize, strides, padding, data_format='NDHWC'"
_AS_INPUTS = ", ksize, strides; padding, data_format='NHWC'"
_POOLED = "orig_input:T, orig_output:T, grad:T"
_POOLS: dict[str, tuple[Callable[..., Tensor], int]] = {
    f"MaxPool(input{_2D}, explicit_paddings=())": (_max_pool, 1),
    f"MaxPoolV2(input{_AS_INPUTS})": (_max_pool, 1),
    f"MaxPool3D(input{_3D})": (_max_pool, 1),
    f"MaxPoolGrad({_POOLED}{_2D}, explicit_paddings=())": (_max_unpool, 3),
    f"MaxPoolGradV2({_POOLED}{_AS_INPUTS})": (_max_unpool, 3),
    f"MaxPool3DGrad({_POOLED}{_3D})": (_max_unpool, 3),
    f"MaxPoolGradGrad({_POOLED}{_2D})": (_at_maxima, 3),
    f"MaxPoolGradGradV2({_POOLED}{_AS_INPUTS})": (_at_maxima, 3),
    f"MaxPool3DGradGrad({_POOLED}{_3D})": (_at_maxima, 3),
    f"AvgPool(value{_2D})": (_average_pool, 1),
    f"AvgPool3D(input{_3D})": (_average_pool, 1),
    f"AvgPoolGrad(orig_input_shape, grad{_2D})": (_average_unpool, 2),
    f"AvgPool3DGrad(orig_input_shape, grad{_3D})": (_average_unpool, 2),
}
for _signature, (_operation, _inputs) in _POOLS.items():
    row(
        f"{_signature} -> output",
        partial(_pool, _operation, _inputs, 3 if "3D" in _signature else 2),
    )


@implements(
    "MaxPoolWithArgmax(input; ksize, strides, padding, Targmax=int64, include_batch_in_index=False)"
    " -> output, argmax"
)
def _with_argmax(
    x: Tensor, ksize: _Ints, strides: _Ints, padding: str, dtype: DType, has_batch: bool
) -> tuple[Tensor, Tensor]:
    return pooling.max_pool_with_argmax(x, ksize, strides, padding, "NHWC", dtype, has_batch)


@implements(
    "MaxPoolGradWithArgmax(input:T, grad:T, argmax; include_batch_in_index=False"
    " | ksize, strides, padding) -> output"
)
def _scattered_to_argmax(x: Tensor, g: Tensor, argmax: Tensor, has_batch: bool) -> Tensor:
    batch, *image = with_rank(x, 4)._dims
    count = count_of(tuple(image))
    if not has_batch:
        argmax += cast_tensor(range_(batch) * count, argmax.dtype)[:, None, None, None]
    zeros = full((batch * count,), 0, g.dtype)
    return p.reshape(p.scatter_add(zeros, argmax, g, 0, 0, False, FAIL), shape_of(x))


def _channels(data_format: str) -> tuple[list[int], tuple[int, ...]]:
    """The other axes, and the shape in which a vector lies along the channels."""
    one_of("data_format", data_format, ("NHWC", "NCHW", "NDHWC", "NCDHW"))
    axes = [i for i, letter in enumerate(data_format) if letter != "C"]
    return axes, (-1,) + (1,) * len(data_format.partition("C")[2])


def _count(x: Tensor, axes: _Ints) -> Any:
    return as_number(count_of(tuple(x._dims[axis] for axis in axes)), x.dtype)


def _batch_norm(
    given: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float,
    factor: float,
    data_format: str,
    is_training: bool,
) -> tuple[Tensor, ...]:
    """The last two results are the moments that were used, which the gradient op takes."""
    (axes, along), x = _channels(data_format), widened(with_rank(given, len(data_format)))
    used = running = mean, variance
    if is_training:
        used, count = layers.moments(x, axes), _count(x, axes)
        running = used[0], used[1] * (count / larger(count - 1, 1))
        if factor != 1:
            running = (
                mean + factor * (running[0] - mean),
                variance + factor * (running[1] - variance),
            )
    gain = p.rsqrt(used[1] + epsilon) * scale
    y = x * p.reshape(gain, along) + p.reshape(offset - used[0] * gain, along)
    return narrowed(y, given), *running, *used


def _batch_norm_gradients(
    upstream: Tensor,
    given: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> tuple[Tensor, ...]:
    (axes, along), g = _channels(data_format), widened(with_rank(upstream, len(data_format)))
    gain = p.rsqrt(variance + epsilon)
    normal = (widened(given) - p.reshape(mean, along)) * p.reshape(gain, along)
    by_scale, by_offset = reduce_sum(g * normal, axes), reduce_sum(g, axes)
    if is_training:
        g -= (p.reshape(by_offset, along) + normal * p.reshape(by_scale, along)) / _count(g, axes)
    unused = to_tensor([], scale.dtype)
    return narrowed(g * p.reshape(scale * gain, along), given), by_scale, by_offset, unused, unused


_MODE = "data_format='NHWC', is_training=True"
_NORM = (
    f"(x, scale:U, offset:U, mean:U, variance:U; epsilon=1e-4, exponential_avg_factor=1, {_MODE})"
    " -> y, batch_mean, batch_variance, reserve_space_1, reserve_space_2"
)
row(f"FusedBatchNorm FusedBatchNormV2{_NORM}", _batch_norm)
row(
    f"FusedBatchNormV3{_NORM}, reserve_space_3",
    lambda x, scale, *others: (*_batch_norm(x, scale, *others), to_tensor(0, scale.dtype)),
)
_SAVED = "y_backprop:T, x:T, scale, reserve_space_1, reserve_space_2"
_GRADIENTS = f"epsilon=1e-4, {_MODE}) -> x_backprop, scale_backprop, offset_backprop"
row(
    f"FusedBatchNormGrad FusedBatchNormGradV2({_SAVED}; {_GRADIENTS},"
    " reserve_space_3, reserve_space_4",
    _batch_norm_gradients,
)
row(
    f"FusedBatchNormGradV3({_SAVED}, reserve_space_3; {_GRADIENTS},"
    " reserve_space_4, reserve_space_5",
    lambda *arguments: _batch_norm_gradients(*arguments[:5], *arguments[6:]),
)


_LRN = "depth_radius=5, bias=1, alpha=1, beta=0.5) -> output"
row(f"LRN(input; {_LRN}", layers.local_response_normalization)


@implements(f"LRNGrad(input_grads:T, input_image:T, output_image:T; {_LRN}")
def _lrn_gradient(g: Tensor, x: Tensor, y: Tensor, *settings: Any) -> Tensor:
    return pullback(lambda x: layers.local_response_normalization(x, *settings), x, g)


row("SpaceToDepth(input; block_size, data_format='NHWC') -> output", blocks.space_to_depth)
row("DepthToSpace(input; block_size, data_format='NHWC') -> output", blocks.depth_to_space)
row("SpaceToBatchND(input, block_shape, paddings) -> output", blocks.space_to_batch)
row("BatchToSpaceND(input, block_shape, crops) -> output", blocks.batch_to_space)
row(
    "SpaceToBatch(input, paddings; block_size) -> output",
    lambda x, paddings, size: blocks.space_to_batch(x, (size, size), paddings),
)
row(
    "BatchToSpace(input, crops; block_size) -> output",
    lambda x, crops, size: blocks.batch_to_space(x, size, crops),
)
row(
    "ExtractImagePatches(images; ksizes, strides, rates, padding) -> patches",
    patches.extract_patches,
)
row(
    "ExtractVolumePatches(input; ksizes, strides, padding) -> patches",
    patches.extract_volume_patches,
)
