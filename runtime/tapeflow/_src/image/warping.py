"""Reading a batch at computed points: crops of boxes, glimpses and projective transforms."""

from collections.abc import Callable

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntsLike, TensorLike
from tapeflow._src.base.arguments import one_of
from tapeflow._src.base.errors import InvalidArgumentError
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.export import export
from tapeflow._src.image.batches import (
    batch_of,
    between,
    clamped,
    height_and_width,
    indices,
    places,
    real,
)
from tapeflow._src.nn.layers import moments
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import range_
from tapeflow._src.ops.reductions import reduce_max, reduce_min
from tapeflow._src.ops.sizes import Size, larger, with_rank
from tapeflow._src.random.seeded import normal, uniform
from tapeflow._src.values.conversion import cast_tensor


def _reader(images: Tensor, chosen: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """Gives the pixels at whole coordinates of shape [len(chosen), ...], or at the nearest edge."""
    batch, height, width, channels = images._dims
    pixels = p.reshape(images, (batch * height * width, channels))
    starts = cast_tensor(chosen, dtypes.int64)[:, None, None] * height

    def read(y: Tensor, x: Tensor) -> Tensor:
        found = (starts + indices(y, height)) * width + indices(x, width)
        return p.gather(pixels, found, 0, 0, False, FAIL)

    return read


def _is_inside(images: Tensor, y: Tensor, x: Tensor) -> Tensor:
    height, width = map(real, images._dims[1:3])
    return ((y >= 0) & (y < height) & (x >= 0) & (x < width))[..., None]


def _rounded(x: Tensor) -> Tensor:
    """Halves go away from zero."""
    return p.sign(x) * p.floor(abs(x) + 0.5)


def _spread(start: Tensor, end: Tensor, length: Size, count: Size) -> tuple[Tensor, Tensor]:
    """For each box, `count` coordinates from edge to edge, and whether each is in the image."""
    last = real(length - 1)
    step = (end - start) * last / real(larger(count - 1, 1))
    found = p.select(count > 1, start * last + places(count) * step, (start + end) * last / 2)
    is_inside = (found >= 0) & (found <= last)
    return p.select(is_inside, found, 0), is_inside


@export("image.crop_and_resize")
def crop_and_resize(
    image: TensorLike,
    boxes: TensorLike,
    box_indices: TensorLike,
    crop_size: IntsLike,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Sample each box [y1, x1, y2, x2], in fractions of the image, from its item of the batch."""
    is_nearest = one_of("method", method, ("bilinear", "nearest"), InvalidArgumentError)
    images, (rows, columns) = batch_of(image), height_and_width(crop_size)
    corners = with_rank(real(boxes), 2)
    chosen = cast_tensor(with_rank(to_tensor(box_indices), 1), dtypes.int64)
    if corners.shape == chosen.shape == (0,):
        corners = p.reshape(corners, (0, 4))
    fits = (corners.ndim, chosen.ndim) == (2, 1) and (
        (corners._dims[0] == chosen._dims[0]) & (corners._dims[1] == 4)
    )
    require(fits, "expected boxes [n, 4] and n indices, not {kind} and {kind}", corners, chosen)
    batch, height, width, _ = images._dims
    require((chosen >= 0) & (chosen < batch), "box_indices must be below {}", batch)
    ys, has_row = _spread(corners[:, 0:1], corners[:, 2:3], height, rows)
    xs, has_column = _spread(corners[:, 1:2], corners[:, 3:4], width, columns)
    read, y, x = _reader(images, chosen), ys[:, :, None], xs[:, None, :]

    def along_row(row: Tensor) -> Tensor:
        left, right = real(read(row, p.floor(x))), real(read(row, p.ceil(x)))
        return between(left, right, (x - p.floor(x))[..., None])

    if is_nearest:
        crops = real(read(_rounded(y), _rounded(x)))
    else:
        crops = between(along_row(p.floor(y)), along_row(p.ceil(y)), (y - p.floor(y))[..., None])
    is_inside = has_row[:, :, None, None] & has_column[:, None, :, None]
    return p.select(is_inside, crops, extrapolation_value)


def _reflected(x: Tensor, length: Tensor) -> Tensor:
    turn = x % (2 * length)
    return clamped(p.select(turn < length, turn, 2 * length - turn - 1), 0, length - 1)


def _wrapped(x: Tensor, length: Tensor) -> Tensor:
    """TensorFlow counts the laps by the distance between the first and last centres."""
    laps = p.floor(abs(x) / p.maximum(length - 1, 1))
    moved = p.select(x < 0, x + length * (laps + 1), x - length * laps * real(x > length - 1))
    return clamped(moved, 0, length - 1)


_FILL_MODES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "CONSTANT": lambda x, length: clamped(x, -2, length + 1),  # Far enough to read only the fill.
    "NEAREST": lambda x, length: clamped(x, 0, length - 1),
    "REFLECT": _reflected,
    "WRAP": _wrapped,
}


def projective_transform(
    images: TensorLike,
    transforms: Tensor,
    output_shape: IntsLike,
    fill_value: TensorLike,
    interpolation: str,
    fill_mode: str,
) -> Tensor:
    """A transform is the first eight numbers of the matrix from a new (x, y, 1) to the old."""
    is_linear = one_of(
        "interpolation", interpolation, ("NEAREST", "BILINEAR"), InvalidArgumentError
    )
    one_of("fill_mode", fill_mode, list(_FILL_MODES), InvalidArgumentError)
    source, (rows, columns) = batch_of(images), height_and_width(output_shape)
    (batch, height, width, _), matrices = source._dims, with_rank(transforms, 2)
    fits = matrices.ndim == 2 and (
        ((matrices._dims[0] == 1) | (matrices._dims[0] == batch)) & (matrices._dims[1] == 8)
    )
    require(fits, "transforms must be [1, 8] or [batch, 8], not {kind}", matrices)
    m, new_y, new_x = [matrices[:, i, None, None] for i in range(8)], places(rows), places(columns)
    depth = m[6] * new_x + m[7] * new_y[:, None] + 1
    x, y = (
        _FILL_MODES[fill_mode](p.divide_no_nan(a * new_x + b * new_y[:, None] + c, depth), real(n))
        for (a, b, c), n in ((m[:3], width), (m[3:6], height))
    )
    read, fill = _reader(source, range_(batch)), p.cast(fill_value, source.dtype)

    def filled(y: Tensor, x: Tensor) -> Tensor:
        return p.select(_is_inside(source, y, x), read(y, x), fill)

    def blended(at: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        low = p.floor(x)
        return (low + 1 - x)[..., None] * at(low) + (x - low)[..., None] * at(low + 1)

    if is_linear:
        result = blended(lambda row: blended(lambda column: real(filled(row, column)), x), y)
    else:
        result = filled(_rounded(y), _rounded(x))
    return p.select(p.equal(depth, 0)[..., None], fill, cast_tensor(result, source.dtype))


@export("image.extract_glimpse")
def extract_glimpse(
    input: TensorLike,
    size: IntsLike,
    offsets: TensorLike,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: str | None = None,
) -> Tensor:
    """A window of `size` from each image of a batch, with noise for what lies outside it.

    An offset [y, x] is the window's corner: in pixels or `normalized`, from the image's corner or
    its centre. With both options it is the window's centre, and the image spans [-1, 1].
    """
    one_of("noise", noise, ("uniform", "gaussian", "zero"), InvalidArgumentError)
    images, sizes, corners = (
        batch_of(real(input)),
        height_and_width(size),
        with_rank(real(offsets), 2),
    )
    batch, height, width, _ = images._dims
    fits = corners.ndim == 2 and (corners._dims[0] == batch) & (corners._dims[1] == 2)
    require(fits, "offsets must be [batch, 2], not {kind}", corners)
    extent = real((height, width))
    if normalized:
        corners *= extent
    if centered:
        corners = (corners + extent - real(sizes)) / 2 if normalized else corners + extent / 2
    corners = real(p.cast(corners, dtypes.int64))
    y = corners[:, 0, None, None] + places(sizes[0])[:, None]
    x = corners[:, 1, None, None] + places(sizes[1])
    found = _reader(images, range_(batch))(y, x)
    return p.select(_is_inside(images, y, x), found, _noise(noise, images, found._dims))


def _noise(kind: str, images: Tensor, shape: IntsLike) -> TensorLike:
    """It has the range, or the moments, of each channel of each image."""
    if kind == "zero":
        return 0
    low, high = (extreme(images, (1, 2), keepdims=True) for extreme in (reduce_min, reduce_max))
    if kind == "uniform":
        return uniform(shape, low, high)
    mean, variance = moments(images, (1, 2), keepdims=True)
    return clamped(normal(shape, mean, p.sqrt(variance)), low, high)
