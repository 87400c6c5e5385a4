"""Flips, quarter turns, crops and pads, of an image or a batch of any dtype."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.image.batches import on_batch, whole
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.joining import pad
from tapeflow._src.ops.sizes import (
    Size,
    all_of,
    as_size,
    as_sizes,
    branch_on,
    larger,
    refined,
    smaller,
)


@export("image.flip_left_right")
def flip_left_right(image: TensorLike) -> Tensor:
    """Reverse the order of the columns."""
    return on_batch(lambda x: x[:, :, ::-1], image)


@export("image.flip_up_down")
def flip_up_down(image: TensorLike) -> Tensor:
    """Reverse the order of the rows."""
    return on_batch(lambda x: x[:, ::-1], image)


@export("image.transpose")
def transpose(image: TensorLike, name: str | None = None) -> Tensor:
    """Swap the rows with the columns."""
    return on_batch(lambda x: p.transpose(x, (0, 2, 1, 3)), image)


@export("image.rot90")
def rot90(image: TensorLike, k: IntLike = 1, name: str | None = None) -> Tensor:
    """Turn counter-clockwise by `k` quarters."""
    turns = as_size(k) % 4

    def turned(x: Tensor) -> Tensor:
        half = branch_on(turns >= 2, lambda: x[:, ::-1, ::-1], lambda: x)
        return branch_on(turns % 2 == 1, lambda: transpose(half[:, :, ::-1]), lambda: half)

    return on_batch(turned, image)


def _require_inside(
    top: Size, left: Size, inner: tuple[Size, ...], outer: tuple[Size, ...]
) -> None:
    fits = all_of(
        (start >= 0) & (length > 0) & (start + length <= most)
        for start, length, most in zip((top, left), inner, outer, strict=True)
    )
    message = "a box of size {} at {} does not lie within the size {}"
    require(fits, message, inner, (top, left), outer, kind=ValueError)


@export("image.crop_to_bounding_box")
def crop_to_bounding_box(
    image: TensorLike,
    offset_height: IntLike,
    offset_width: IntLike,
    target_height: IntLike,
    target_width: IntLike,
) -> Tensor:
    """The box of the target size whose top left corner is at the offsets."""
    top, left, height, width = as_sizes((offset_height, offset_width, target_height, target_width))

    def cropped(x: Tensor) -> Tensor:
        _require_inside(top, left, (height, width), x._dims[1:3])
        box = x[:, top : top + height, left : left + width]
        return refined(box, (x._dims[0], height, width, x._dims[3]))

    return on_batch(cropped, image)


@export("image.pad_to_bounding_box")
def pad_to_bounding_box(
    image: TensorLike,
    offset_height: IntLike,
    offset_width: IntLike,
    target_height: IntLike,
    target_width: IntLike,
) -> Tensor:
    """Zeros of the target size, with the image's top left corner at the offsets."""
    top, left, height, width = as_sizes((offset_height, offset_width, target_height, target_width))

    def padded(x: Tensor) -> Tensor:
        batch, rows, columns, channels = x._dims
        _require_inside(top, left, (rows, columns), (height, width))
        margins = [(0, 0), (top, height - top - rows), (left, width - left - columns), (0, 0)]
        return refined(pad(x, margins), (batch, height, width, channels))

    return on_batch(padded, image)


@export("image.resize_with_crop_or_pad")
def resize_with_crop_or_pad(
    image: TensorLike, target_height: IntLike, target_width: IntLike
) -> Tensor:
    """Crop or pad with zeros around the centre, on each axis."""
    height, width = as_sizes((target_height, target_width))

    def fitted(x: Tensor) -> Tensor:
        rows, columns = x._dims[1:3]
        cut = larger(rows - height, 0) // 2, larger(columns - width, 0) // 2
        added = larger(height - rows, 0) // 2, larger(width - columns, 0) // 2
        kept = crop_to_bounding_box(x, *cut, smaller(rows, height), smaller(columns, width))
        return pad_to_bounding_box(kept, *added, height, width)

    return on_batch(fitted, image)


@export("image.central_crop")
def central_crop(image: TensorLike, central_fraction: TensorLike) -> Tensor:
    """The middle, with this fraction of the height and of the width."""
    is_number = isinstance(central_fraction, float)  # As float32, it could round to another row.
    given = to_tensor(central_fraction, dtypes.float64 if is_number else None)
    share = p.cast(given, dtypes.float64)
    is_valid = (share > 0) & (share <= 1)
    require(is_valid, "central_fraction must be in (0, 1], not {}", share, kind=ValueError)

    def cropped(x: Tensor) -> Tensor:
        rows, columns = x._dims[1:3]
        lengths = (p.cast(n, dtypes.float64) for n in (rows, columns))
        top, left = (whole((n - n * share) / 2) for n in lengths)
        return x[:, top : rows - top, left : columns - left]

    return on_batch(cropped, image)
