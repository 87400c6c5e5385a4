"""The contents of sliding windows, and the morphology that is made of them."""

import math

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntsLike, TensorLike
from tapeflow._src.base.arguments import one_of, same_dtype
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.export import export
from tapeflow._src.nn.windows import Layout
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import range_
from tapeflow._src.ops.joining import pad, reverse
from tapeflow._src.ops.reductions import reduce_max
from tapeflow._src.ops.sizes import Sizes, all_of, larger, with_rank


def _windows(
    images: TensorLike,
    sizes: Sizes,
    strides: IntsLike,
    rates: IntsLike,
    padding: str,
    fill: float = 0,
) -> Tensor:
    """Of shape [batch, *places, *sizes, channels]."""
    layout, is_same = Layout(len(sizes), None), one_of("padding", padding, ("VALID", "SAME"))
    x = with_rank(to_tensor(images), len(sizes) + 2)
    require(x.ndim == len(sizes) + 2, "expected {} dimensions, not {kind}", len(sizes) + 2, x)
    steps, gaps = layout.per_axis("strides", strides), layout.per_axis("rates", rates)
    are_positive = all_of(n > 0 for n in (*sizes, *steps, *gaps))
    require(are_positive, "window sizes, strides and rates must be positive")
    margins, indices = [], []
    for length, size, step, gap in zip(x._dims[1:-1], sizes, steps, gaps, strict=True):
        span = (size - 1) * gap + 1
        count = larger((length + step - (1 if is_same else span)) // step, 0)
        extra = larger((count - 1) * step + span - length, 0) if is_same else 0
        margins.append((extra // 2, extra - extra // 2))
        starts, offsets = range_(count, dtype=dtypes.int64), range_(size, dtype=dtypes.int64)
        indices.append(starts[:, None] * step + offsets * gap)
    if is_same:
        x = pad(x, [(0, 0), *margins, (0, 0)], constant_values=fill)
    for i, places in enumerate(indices):
        x = p.gather(x, places, 1 + 2 * i, 0, False, FAIL)
    last = x.ndim - 1
    return p.transpose(x, (0, *range(1, last, 2), *range(2, last, 2), last))


def _patches(
    spatial: int, x: TensorLike, sizes: IntsLike, strides: IntsLike, rates: IntsLike, padding: str
) -> Tensor:
    windows = _windows(x, Layout(spatial, None).per_axis("sizes", sizes), strides, rates, padding)
    places, contents = windows._dims[: 1 + spatial], windows._dims[1 + spatial :]
    return p.reshape(windows, (*places, math.prod(contents)))


@export("image.extract_patches")
def extract_patches(
    images: TensorLike,
    sizes: IntsLike,
    strides: IntsLike,
    rates: IntsLike,
    padding: str,
    name: str | None = None,
) -> Tensor:
    """The pixels of each window, flattened into the channels. Padding is with zeros."""
    return _patches(2, images, sizes, strides, rates, padding)


@export("extract_volume_patches")
def extract_volume_patches(
    input: TensorLike, ksizes: IntsLike, strides: IntsLike, padding: str, name: str | None = None
) -> Tensor:
    """`tf.image.extract_patches` over three spatial axes."""
    return _patches(3, input, ksizes, strides, 1, padding)


@export("nn.dilation2d")
def dilation2d(
    input: TensorLike,
    filters: TensorLike,
    strides: IntsLike,
    padding: str,
    data_format: str,
    dilations: IntsLike,
    name: str | None = None,
) -> Tensor:
    """The maximum of each window plus the filters, which are [height, width, channels]."""
    one_of("data_format", data_format, ("NHWC",))
    x, weights = same_dtype(input, filters)
    x, weights = with_rank(x, 4), with_rank(weights, 3)
    fits = x.ndim == 4 and weights.ndim == 3 and weights._dims[2] == x._dims[3]
    require(fits, "filters {kind} do not fit the input {kind}", weights, x)
    # Padding must lose to every pixel, even after the filters are added.
    wide, raised = (y if y.dtype.is_floating else p.cast(y, dtypes.float64) for y in (x, weights))
    windows = _windows(wide, weights._dims[:2], strides, dilations, padding, -math.inf)
    return p.cast(reduce_max(windows + raised, (3, 4)), x.dtype)


@export("nn.erosion2d")
def erosion2d(
    value: TensorLike,
    filters: TensorLike,
    strides: IntsLike,
    padding: str,
    data_format: str,
    dilations: IntsLike,
    name: str | None = None,
) -> Tensor:
    """The minimum of each window less the reflected filters."""
    x, weights = same_dtype(value, filters)
    return -dilation2d(-x, reverse(weights, (0, 1)), strides, padding, data_format, dilations)
