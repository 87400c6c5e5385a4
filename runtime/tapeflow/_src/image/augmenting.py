"""Random changes. A stateless op's seed is two integers, and equal seeds give equal results."""

from collections.abc import Callable
from functools import partial

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntsLike, TensorLike
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.image import colours
from tapeflow._src.image.batches import on_batch
from tapeflow._src.image.codecs import adjust_jpeg_quality
from tapeflow._src.image.geometry import flip_left_right, flip_up_down
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.sizes import all_of, as_sizes, refined, with_rank
from tapeflow._src.ops.slicing import slice_
from tapeflow._src.random.seeded import uniform
from tapeflow._src.random.stateless import stateless_uniform

_Draw = Callable[..., Tensor]  # `uniform` with its seed, which takes the rest by keyword.


def _seeded(seed: int | None) -> _Draw:
    return partial(uniform, seed=seed)


def _stateless(seed: TensorLike) -> _Draw:
    return partial(stateless_uniform, seed=seed)


def _flipped(flip: Callable[[Tensor], Tensor], image: TensorLike, draw: _Draw) -> Tensor:
    given = to_tensor(image)

    def some(x: Tensor) -> Tensor:
        chance = draw((x._dims[0], 1, 1, 1))
        # TensorFlow reads the draw one way for an image, and the other way for a batch.
        return p.select(chance < 0.5 if given.ndim == 3 else chance > 0.5, flip(x), x)

    return on_batch(some, given)


def _delta(most: float, draw: _Draw) -> Tensor:
    require(most >= 0, "max_delta must not be negative, not {}", most, kind=ValueError)
    return draw((), minval=-most, maxval=most)


def _factor(lower: float, upper: float, draw: _Draw) -> Tensor:
    message = "expected 0 <= lower < upper, not {} and {}"
    require(0 <= lower < upper, message, lower, upper, kind=ValueError)
    return draw((), minval=lower, maxval=upper)


def _quality(lower: int, upper: int, draw: _Draw) -> Tensor:
    message = "expected qualities with 0 <= min < max <= 100, not {} and {}"
    require(0 <= lower < upper <= 100, message, lower, upper, kind=ValueError)
    return draw((), minval=lower, maxval=upper, dtype=dtypes.int32)


def _cropped(value: TensorLike, size: IntsLike, draw: _Draw) -> Tensor:
    sizes = as_sizes(size)
    x = with_rank(to_tensor(value), len(sizes))
    fits = x.ndim == len(sizes) and all_of(n >= m for n, m in zip(x._dims, sizes, strict=True))
    require(fits, "cannot crop {kind} to the size {}", x, sizes)
    choices = to_tensor([n - m + 1 for n, m in zip(x._dims, sizes, strict=True)], dtypes.int64)
    drawn = draw((x.ndim,), maxval=dtypes.int32.max, dtype=dtypes.int32)
    return refined(slice_(x, p.cast(drawn, dtypes.int64) % choices, sizes), sizes)


@export("image.random_flip_left_right")
def random_flip_left_right(image: TensorLike, seed: int | None = None) -> Tensor:
    """`flip_left_right` of each image, with a chance of a half."""
    return _flipped(flip_left_right, image, _seeded(seed))


@export("image.stateless_random_flip_left_right")
def stateless_random_flip_left_right(image: TensorLike, seed: TensorLike) -> Tensor:
    """`random_flip_left_right` by a stateless seed."""
    return _flipped(flip_left_right, image, _stateless(seed))


@export("image.random_flip_up_down")
def random_flip_up_down(image: TensorLike, seed: int | None = None) -> Tensor:
    """`flip_up_down` of each image, with a chance of a half."""
    return _flipped(flip_up_down, image, _seeded(seed))


@export("image.stateless_random_flip_up_down")
def stateless_random_flip_up_down(image: TensorLike, seed: TensorLike) -> Tensor:
    """`random_flip_up_down` by a stateless seed."""
    return _flipped(flip_up_down, image, _stateless(seed))


@export("image.random_brightness")
def random_brightness(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_brightness` by one draw from [-max_delta, max_delta)."""
    return colours.adjust_brightness(image, _delta(max_delta, _seeded(seed)))


@export("image.stateless_random_brightness")
def stateless_random_brightness(image: TensorLike, max_delta: float, seed: TensorLike) -> Tensor:
    """`random_brightness` by a stateless seed."""
    return colours.adjust_brightness(image, _delta(max_delta, _stateless(seed)))


@export("image.random_hue")
def random_hue(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_hue` by one draw from [-max_delta, max_delta)."""
    return colours.adjust_hue(image, _delta(max_delta, _seeded(seed)))


@export("image.stateless_random_hue")
def stateless_random_hue(image: TensorLike, max_delta: float, seed: TensorLike) -> Tensor:
    """`random_hue` by a stateless seed."""
    return colours.adjust_hue(image, _delta(max_delta, _stateless(seed)))


@export("image.random_contrast")
def random_contrast(
    image: TensorLike, lower: float, upper: float, seed: int | None = None
) -> Tensor:
    """`adjust_contrast` by one draw from [lower, upper)."""
    return colours.adjust_contrast(image, _factor(lower, upper, _seeded(seed)))


@export("image.stateless_random_contrast")
def stateless_random_contrast(
    image: TensorLike, lower: float, upper: float, seed: TensorLike
) -> Tensor:
    """`random_contrast` by a stateless seed."""
    return colours.adjust_contrast(image, _factor(lower, upper, _stateless(seed)))


@export("image.random_saturation")
def random_saturation(
    image: TensorLike, lower: float, upper: float, seed: int | None = None
) -> Tensor:
    """`adjust_saturation` by one draw from [lower, upper)."""
    return colours.adjust_saturation(image, _factor(lower, upper, _seeded(seed)))


@export("image.stateless_random_saturation")
def stateless_random_saturation(
    image: TensorLike, lower: float, upper: float, seed: TensorLike
) -> Tensor:
    """`random_saturation` by a stateless seed."""
    return colours.adjust_saturation(image, _factor(lower, upper, _stateless(seed)))


@export("image.random_crop")
def random_crop(
    value: TensorLike, size: IntsLike, seed: int | None = None, name: str | None = None
) -> Tensor:
    """A block of `size`, which has a length for every axis, from a random place."""
    return _cropped(value, size, _seeded(seed))


@export("image.stateless_random_crop")
def stateless_random_crop(
    value: TensorLike, size: IntsLike, seed: TensorLike, name: str | None = None
) -> Tensor:
    """`random_crop` by a stateless seed."""
    return _cropped(value, size, _stateless(seed))


@export("image.random_jpeg_quality")
def random_jpeg_quality(
    image: TensorLike, min_jpeg_quality: int, max_jpeg_quality: int, seed: int | None = None
) -> Tensor:
    """`adjust_jpeg_quality` by one draw from [min_jpeg_quality, max_jpeg_quality)."""
    return adjust_jpeg_quality(image, _quality(min_jpeg_quality, max_jpeg_quality, _seeded(seed)))


@export("image.stateless_random_jpeg_quality")
def stateless_random_jpeg_quality(
    image: TensorLike, min_jpeg_quality: int, max_jpeg_quality: int, seed: TensorLike
) -> Tensor:
    """`random_jpeg_quality` by a stateless seed."""
    quality = _quality(min_jpeg_quality, max_jpeg_quality, _stateless(seed))
    return adjust_jpeg_quality(image, quality)
