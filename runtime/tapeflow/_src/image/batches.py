"""What the ops on images share."""

from collections.abc import Callable

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntsLike, TensorLike
from tapeflow._src.base.arguments import describe
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import range_
from tapeflow._src.ops.sizes import Size, Sizes, all_of, as_size, as_sizes, count_of, with_rank
from tapeflow._src.values.conversion import cast_tensor


def on_batch(function: Callable[[Tensor], Tensor], images: TensorLike) -> Tensor:
    """Turns a function of a batch to one image too, and to a tensor of unknown rank."""
    x = to_tensor(images)
    if x.ndim is None:
        shape = p.shape(x)
        result = function(p.reshape(x, (count_of(shape[:-3]), shape[-3], shape[-2], shape[-1])))
        return p.reshape(result, p.concat([shape[:-3], p.shape(result)[1:]], 0))
    if x.ndim == 3:
        result = function(p.reshape(x, (1, *x._dims)))
        return p.reshape(result, result._dims[1:])
    if x.ndim != 4:
        wanted = "[height, width, channels] or a batch of those"
        raise error(ValueError, f"expected {wanted}, not {describe(x)}")
    return function(x)


def batch_of(images: TensorLike) -> Tensor:
    """For the ops that take only a batch, and read pixels of it."""
    x = with_rank(to_tensor(images), 4)
    require(x.ndim == 4, "expected [batch, height, width, channels], not {kind}", x)
    require(all_of(n > 0 for n in x._dims[1:3]), "the images {kind} have no pixels", x)
    return x


def height_and_width(size: IntsLike) -> Sizes:
    is_open = isinstance(size, Tensor) and not size.shape.is_fully_defined()
    sizes = as_sizes(p.ensure_shape(size, (2,)) if is_open else size)
    require(len(sizes) == 2, "a size is [height, width], not {}", sizes, kind=ValueError)
    require(all_of(n > 0 for n in sizes), "the size must be positive, not {}", sizes)
    return sizes


def real(value: TensorLike) -> Tensor:
    """As float32, in which TensorFlow computes coordinates whatever the dtype of the pixels."""
    return cast_tensor(to_tensor(value), dtypes.float32)


def whole(x: Tensor) -> Size:
    return as_size(p.cast(x, dtypes.int64))


def places(count: Size) -> Tensor:
    return real(range_(count, dtype=dtypes.int64))


def clamped(x: Tensor, low: TensorLike, high: TensorLike) -> Tensor:
    return p.minimum(p.maximum(x, low), high)


def indices(coordinates: Tensor, length: Size) -> Tensor:
    """The nearest that are within an axis. The coordinates are whole numbers."""
    return clamped(p.cast(coordinates, dtypes.int64), 0, length - 1)


def between(start: Tensor, end: Tensor, fraction: Tensor) -> Tensor:
    """In this form, equal ends give exactly their value."""
    return start + (end - start) * fraction
