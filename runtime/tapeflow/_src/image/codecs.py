"""Decoding and encoding image files. As in TensorFlow, each decoder takes every format."""

from types import ModuleType
from typing import Any

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import index_dtype, one_of
from tapeflow._src.base.dtypes import DType, as_dtype
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import require, with_rank
from tapeflow._src.image.colours import convert_image_dtype
from tapeflow._src.image.geometry import crop_to_bounding_box
from tapeflow._src.ops.files import require_text
from tapeflow._src.ops.sizes import as_sizes, refined
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

_PNG_SIGNATURE = b"\x89PNG"


def _pillow() -> ModuleType:
    try:
        from tapeflow._src.image import pillow
    except ModuleNotFoundError as missing:
        raise ImportError("image files need Pillow: pip install 'tapeflow[image]'") from missing
    return pillow


def _decode_rule(
    contents: Value,
    *,
    channels: int,
    dtype: DType,
    rank: int | None,
    ratio: int = 1,
    is_fast: bool = True,
) -> Kind:
    require_text(contents)
    require(channels in range(5), f"channels must be from 0 to 4, not {channels}")
    require(dtype in (dtypes.uint8, dtypes.uint16, dtypes.float32), "dtype must be uint8 or uint16")
    require(ratio in (1, 2, 4, 8), f"ratio must be 1, 2, 4 or 8, not {ratio}")
    require(rank in (None, 3, 4), "an image has 3 or 4 dimensions")
    return dtype, None if rank is None else (None,) * (rank - 1) + (channels or None,)


@host_primitive("image.decode", _decode_rule)
def _decode(
    contents: Array,
    *,
    channels: int,
    dtype: DType,
    rank: int | None,
    ratio: int = 1,
    is_fast: bool = True,
) -> Array:
    data = contents.item()
    is_deep = dtype is dtypes.uint16 or (dtype.is_floating and data.startswith(_PNG_SIGNATURE))
    pixels: Array = _pillow().decode(data, channels, ratio, is_fast, is_deep, all_frames=rank != 3)
    if dtype.is_floating:
        pixels = pixels.astype(np.float32) / np.iinfo(pixels.dtype).max
    return pixels[None] if rank == 4 and pixels.ndim == 3 else pixels


@export("io.decode_image", "image.decode_image")
def decode_image(
    contents: TensorLike,
    channels: int | None = None,
    dtype: DTypeLike = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """A PNG, JPEG, GIF, BMP or WebP file as [height, width, channels], by default its own channels.

    With `expand_animations`, a GIF or a WebP has a first axis of frames.
    """
    wanted = as_dtype(dtype)
    direct = wanted if wanted in (dtypes.uint8, dtypes.float32) else dtypes.uint16
    rank = None if expand_animations else 3
    image = _decode(contents, channels=channels or 0, dtype=direct, rank=rank)
    return convert_image_dtype(image, wanted)


@export("io.decode_png", "image.decode_png")
def decode_png(
    contents: TensorLike,
    channels: int = 0,
    dtype: DTypeLike = dtypes.uint8,
    name: str | None = None,
) -> Tensor:
    """As [height, width, channels] of uint8 or uint16: gray or RGB, and perhaps alpha."""
    return _decode(contents, channels=channels, dtype=as_dtype(dtype), rank=3)


@export("io.decode_jpeg", "image.decode_jpeg")
def decode_jpeg(
    contents: TensorLike,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """As [height, width, channels], `ratio` times smaller.

    Chroma is always upscaled smoothly, and a file that is cut short is always refused.
    """
    one_of("dct_method", dct_method, ("", "INTEGER_FAST", "INTEGER_ACCURATE"))
    settings = {"channels": channels, "ratio": ratio, "is_fast": dct_method != "INTEGER_ACCURATE"}
    return _decode(contents, dtype=dtypes.uint8, rank=3, **settings)


@export("io.decode_and_crop_jpeg", "image.decode_and_crop_jpeg")
def decode_and_crop_jpeg(
    contents: TensorLike,
    crop_window: IntsLike,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """The window [y, x, height, width] of `decode_jpeg`."""
    window = as_sizes(refined(to_tensor(crop_window), (4,)))
    image = decode_jpeg(contents, channels, ratio, dct_method=dct_method)
    return crop_to_bounding_box(image, *window)


@export("io.decode_bmp", "image.decode_bmp")
def decode_bmp(contents: TensorLike, channels: int = 0, name: str | None = None) -> Tensor:
    """As [height, width, channels]."""
    return _decode(contents, channels=channels, dtype=dtypes.uint8, rank=3)


@export("io.decode_gif", "image.decode_gif")
def decode_gif(contents: TensorLike, name: str | None = None) -> Tensor:
    """As [frames, height, width, 3]."""
    return _decode(contents, channels=3, dtype=dtypes.uint8, rank=4)


@export("io.decode_webp", "image.decode_webp")
def decode_webp(
    contents: TensorLike,
    channels: int = 0,
    dtype: DTypeLike = dtypes.uint8,
    name: str | None = None,
) -> Tensor:
    """As [frames, height, width, channels]."""
    return _decode(contents, channels=channels, dtype=as_dtype(dtype), rank=4)


def _jpeg_shape_rule(contents: Value) -> Kind:
    require_text(contents)
    return dtypes.int32, (3,)


@host_primitive("image.jpeg_shape", _jpeg_shape_rule)
def _jpeg_shape(contents: Array) -> object:
    return _pillow().jpeg_shape(contents.item())


@export("io.extract_jpeg_shape", "image.extract_jpeg_shape")
def extract_jpeg_shape(
    contents: TensorLike, output_type: DTypeLike = dtypes.int32, name: str | None = None
) -> Tensor:
    """[height, width, channels], from the header alone."""
    return p.cast(_jpeg_shape(contents), index_dtype(output_type))


def _png_rule(images: Value, *, compression: int) -> Kind:
    require_dtype(images, dtypes.uint8, dtypes.uint16)
    require(compression in range(-1, 10), f"compression must be from -1 to 9, not {compression}")
    if images.shape is None:
        return dtypes.string, None
    *_, channels = with_rank(images.shape[-3:], 3)
    require(channels in (None, 1, 2, 3, 4), f"a PNG has 1 to 4 channels, not {channels}")
    is_writable = images.dtype is dtypes.uint8 or channels in (None, 1)
    require(is_writable, "only gray images are written with 16 bits; convert to uint8")
    return dtypes.string, images.shape[:-3]


@host_primitive("image.encode_png", _png_rule)
def _encode_png(images: Array, *, compression: int) -> Array:
    files = np.empty(images.shape[:-3], object)
    for place in np.ndindex(files.shape):
        files[place] = _pillow().encode(images[place], "PNG", compress_level=compression)
    return files


@export("io.encode_png", "image.encode_png")
def encode_png(image: TensorLike, compression: int = -1, name: str | None = None) -> Tensor:
    """The file of each [height, width, channels] of uint8, or of one channel of uint16."""
    return _encode_png(image, compression=compression)


def _jpeg_rule(image: Value, quality: Value, **settings: object) -> Kind:
    require_dtype(image, dtypes.uint8)
    require_dtype(quality, dtypes.int32)
    with_rank(quality.shape, 0)
    channels = with_rank(image.shape, 3)[2]
    require(channels in (None, 1, 3), f"a JPEG has 1 or 3 channels, not {channels}")
    return dtypes.string, ()


@host_primitive("image.encode_jpeg", _jpeg_rule)
def _encode_jpeg(
    image: Array,
    quality: Array,
    *,
    progressive: bool,
    optimize: bool,
    subsamples: bool,
    dpi: tuple[float, float],
    xmp: bytes,
) -> object:
    require(0 <= quality <= 100, f"quality must be from 0 to 100, not {quality}")
    settings: dict[str, Any] = {"progressive": progressive, "optimize": optimize, "dpi": dpi}
    settings["subsampling"] = "4:2:0" if subsamples and image.shape[2] == 3 else "4:4:4"
    return _pillow().encode(image, "JPEG", quality=int(quality), xmp=xmp, **settings)


@export("io.encode_jpeg", "image.encode_jpeg")
def encode_jpeg(
    image: TensorLike,
    format: str = "",
    quality: IntLike = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str | bytes = "",
    name: str | None = None,
) -> Tensor:
    """The file of a gray or RGB image of uint8."""
    pixels = to_tensor(image, dtypes.uint8)
    if channels := (0, 1, 3)[one_of("format", format, ("", "grayscale", "rgb"))]:
        pixels = p.ensure_shape(pixels, (-1, -1, channels))
    per_inch = (1, 2.54)[one_of("density_unit", density_unit, ("in", "cm"))]
    return _encode_jpeg(
        pixels,
        to_tensor(quality, dtypes.int32),
        progressive=progressive,
        optimize=optimize_size,
        subsamples=chroma_downsampling,
        dpi=(x_density * per_inch, y_density * per_inch),
        xmp=xmp_metadata.encode() if isinstance(xmp_metadata, str) else xmp_metadata,
    )


@export("image.adjust_jpeg_quality")
def adjust_jpeg_quality(
    image: TensorLike, jpeg_quality: IntLike, dct_method: str = "", name: str | None = None
) -> Tensor:
    """The image as it would be after saving it as a JPEG of this quality."""
    x = to_tensor(image)
    file = encode_jpeg(convert_image_dtype(x, dtypes.uint8), quality=jpeg_quality)
    decoded = decode_jpeg(file, dct_method=dct_method)
    return convert_image_dtype(p.reshape(decoded, p.shape(x)), x.dtype)
