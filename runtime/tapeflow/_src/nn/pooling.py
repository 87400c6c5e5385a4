"""Pooling. Sizes, strides and padding are given as for convolutions; padding is never pooled."""

from typing import NamedTuple

from tapeflow._native import Primitive, Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntsLike, TensorLike, named_in_types
from tapeflow._src.base.arguments import as_ints, describe, index_dtype, one_of
from tapeflow._src.base.errors import invalid
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.nn.windows import Layout, Padding
from tapeflow._src.ops.sizes import count_of, larger, ranked, with_rank
from tapeflow._src.values.conversion import cast_tensor


def _pool(
    primitive: Primitive,
    spatial: int | None,
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str | None,
) -> Tensor:
    x = ranked(input) if spatial is None else with_rank(to_tensor(input), spatial + 2)
    if spatial not in (None, x.ndim - 2):
        raise invalid(f"expected a batch, {spatial} spatial axes and channels, not {describe(x)}")
    layout = Layout(x.ndim - 2, data_format)
    return layout.leave(primitive(layout.enter(x), layout.window(ksize, strides, None, padding)), x)


@export("nn.max_pool")
def max_pool(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The maximum of each window over one to three spatial axes."""
    return _pool(p.max_pool, None, input, ksize, strides, padding, data_format)


@export("nn.max_pool1d")
def max_pool1d(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str = "NWC",
    name: str | None = None,
) -> Tensor:
    """The maximum of each window over one spatial axis."""
    return _pool(p.max_pool, 1, input, ksize, strides, padding, data_format)


@export("nn.max_pool2d")
def max_pool2d(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """The maximum of each window over two spatial axes."""
    return _pool(p.max_pool, 2, input, ksize, strides, padding, data_format)


@export("nn.max_pool3d")
def max_pool3d(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """The maximum of each window over three spatial axes."""
    return _pool(p.max_pool, 3, input, ksize, strides, padding, data_format)


@export("nn.avg_pool")
def avg_pool(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The mean of each window over one to three spatial axes."""
    return _pool(p.average_pool, None, input, ksize, strides, padding, data_format)


@export("nn.avg_pool1d")
def avg_pool1d(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str = "NWC",
    name: str | None = None,
) -> Tensor:
    """The mean of each window over one spatial axis."""
    return _pool(p.average_pool, 1, input, ksize, strides, padding, data_format)


@export("nn.avg_pool2d")
def avg_pool2d(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """The mean of each window over two spatial axes."""
    return _pool(p.average_pool, 2, input, ksize, strides, padding, data_format)


@export("nn.avg_pool3d")
def avg_pool3d(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """The mean of each window over three spatial axes."""
    return _pool(p.average_pool, 3, input, ksize, strides, padding, data_format)


@export("nn.pool")
def pool(
    input: TensorLike,
    window_shape: IntsLike,
    pooling_type: str,
    strides: IntsLike | None = None,
    padding: Padding = "VALID",
    data_format: str | None = None,
    dilations: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The "AVG" or the "MAX" of each window, which may be dilated."""
    primitive = (p.average_pool, p.max_pool)[one_of("pooling_type", pooling_type, ("AVG", "MAX"))]
    x, layout = to_tensor(input), Layout(len(as_ints(window_shape)), data_format)
    window = layout.window(window_shape, strides, dilations, padding)
    return layout.leave(primitive(layout.enter(x), window), x)


@export("types.MaxPoolWithArgmax")
@named_in_types
class MaxPoolWithArgmax(NamedTuple):
    """What tf.nn.max_pool_with_argmax returns."""

    output: Tensor
    argmax: Tensor


@export("nn.max_pool_with_argmax")
def max_pool_with_argmax(
    input: TensorLike,
    ksize: IntsLike,
    strides: IntsLike,
    padding: Padding,
    data_format: str = "NHWC",
    output_dtype: DTypeLike = dtypes.int64,
    include_batch_in_index: bool = False,
    name: str | None = None,
) -> MaxPoolWithArgmax:
    """`max_pool2d`, and the place of each maximum in its flattened image, or in the whole batch."""
    one_of("data_format", data_format, ("NHWC",))
    x = with_rank(to_tensor(input), 4)
    window = Layout(2, data_format).window(ksize, strides, None, padding)
    places = p.max_pool_positions(x if x.dtype.is_floating else p.cast(x, dtypes.float64), window)
    if not include_batch_in_index:
        places %= larger(count_of(x._dims[1:]), 1)
    return MaxPoolWithArgmax(p.max_pool(x, window), cast_tensor(places, index_dtype(output_dtype)))
