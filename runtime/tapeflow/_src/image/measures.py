"""Edges, and measures of noise and likeness."""

import math

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.image.batches import batch_of, on_batch, places
from tapeflow._src.image.colours import convert_image_dtype
from tapeflow._src.nn.convolution import depthwise_conv2d
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.joining import pad, stack
from tapeflow._src.ops.reductions import reduce_mean, reduce_sum
from tapeflow._src.ops.sizes import all_of

_EACH_IMAGE = (-3, -2, -1)


@export("image.image_gradients")
def image_gradients(image: TensorLike) -> tuple[Tensor, Tensor]:
    """The step to the next pixel down and across, in a batch. At the far edge it is zero."""
    x, none = batch_of(image), (0, 0)
    down, across = x[:, 1:] - x[:, :-1], x[:, :, 1:] - x[:, :, :-1]
    return pad(down, [none, (0, 1), none, none]), pad(across, [none, none, (0, 1), none])


@export("image.sobel_edges")
def sobel_edges(image: TensorLike) -> Tensor:
    """Sobel's slopes of a batch, down and across, along a new last axis."""
    x = pad(batch_of(image), [(0, 0), (1, 1), (1, 1), (0, 0)], "REFLECT")
    dy, dx = x[:, 2:] - x[:, :-2], x[:, :, 2:] - x[:, :, :-2]
    down = dy[:, :, :-2] + 2 * dy[:, :, 1:-1] + dy[:, :, 2:]
    return stack([down, dx[:, :-2] + 2 * dx[:, 1:-1] + dx[:, 2:]], 4)


@export("image.total_variation")
def total_variation(images: TensorLike, name: str | None = None) -> Tensor:
    """The sum of the absolute steps between neighbours, for each image."""

    def total(x: Tensor) -> Tensor:
        down, across = abs(x[:, 1:] - x[:, :-1]), abs(x[:, :, 1:] - x[:, :, :-1])
        return reduce_sum(down, _EACH_IMAGE) + reduce_sum(across, _EACH_IMAGE)

    x = to_tensor(images)
    # In the dtype of small integers, the steps and their sum would wrap around.
    is_small = x.dtype.is_unsigned or (x.dtype.is_integer and x.dtype.size < 4)
    return on_batch(total, p.cast(x, dtypes.int64) if is_small else x)


def _as_floats(a: TensorLike, b: TensorLike, max_val: TensorLike) -> list[Tensor]:
    first = to_tensor(a)
    values = first, b, p.cast(max_val, first.dtype)
    return [convert_image_dtype(each, dtypes.float32) for each in values]


@export("image.psnr")
def psnr(a: TensorLike, b: TensorLike, max_val: TensorLike, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio of each pair, in decibels. `max_val` is the peak."""
    x, y, peak = _as_floats(a, b, max_val)
    return 10 / math.log(10) * p.log(p.square(peak) / reduce_mean(p.square(x - y), _EACH_IMAGE))


@export("image.ssim")
def ssim(
    img1: TensorLike,
    img2: TensorLike,
    max_val: TensorLike,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
    return_index_map: bool = False,
) -> Tensor:
    """The structural similarity of each pair: its mean, or its value in each Gaussian window."""
    x, y, peak = _as_floats(img1, img2, max_val)
    bell = p.softmax(-0.5 * p.square((places(filter_size) - (filter_size - 1) / 2) / filter_sigma))

    def blurred(batch: Tensor) -> Tensor:
        fits = all_of(n >= filter_size for n in batch._dims[1:3])
        require(fits, "the images {kind} are smaller than filter_size, {}", batch, filter_size)
        column = p.broadcast_to(bell[:, None, None, None], (filter_size, 1, batch._dims[3], 1))
        row = p.transpose(column, (1, 0, 2, 3))
        return depthwise_conv2d(depthwise_conv2d(batch, column, 1, "VALID"), row, 1, "VALID")

    mean_x, mean_y, products, squares = (
        on_batch(blurred, each) for each in (x, y, x * y, x * x + y * y)
    )
    c1, c2 = p.square(k1 * peak), p.square(k2 * peak)
    joint, separate = 2 * mean_x * mean_y, p.square(mean_x) + p.square(mean_y)
    index = (joint + c1) / (separate + c1) * (2 * products - joint + c2) / (squares - separate + c2)
    return reduce_mean(index, -1 if return_index_map else _EACH_IMAGE)
