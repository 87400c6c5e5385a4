"""All that uses Pillow, which is an extra. Pixels are [height, width, channels]."""

import contextlib
import io
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageFile, ImageSequence, UnidentifiedImageError
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile, get_sampling
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from tapeflow._src.graph.shapes.algebra import require
from tapeflow._src.image.jpeg import smoothly_to_rgb
from tapeflow._src.values.arrays import Array

# Pillow knows many more, of which some run other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "WEBP")
_GRAY_MODES = ("1", "L", "LA", "I;16")
_GRAY_WEIGHTS = np.array([9797, 19234, 3737], np.uint32)  # libpng's, in 15 bits.
# Pillow keeps only the high bytes of 16-bit colour. These read the low ones, into these channels.
_LOW_BYTES = {
    "RGB;16B": ("RGB;16L", [0, 1, 2]),
    "RGBA;16B": ("RGBA;16L", [0, 1, 2, 3]),
    "LA;16B": ("RGBA", [1, 1, 1, 3]),
}


@contextlib.contextmanager
def _opened(data: bytes) -> Iterator[ImageFile.ImageFile]:
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            yield image
    except UnidentifiedImageError:
        raise ValueError(
            f"expected {', '.join(_FORMATS)}, but the data starts {data[:12]!r}"
        ) from None
    except Image.DecompressionBombError as mistake:
        raise ValueError(f"{mistake} PIL.Image.MAX_IMAGE_PIXELS sets the limit.") from None
    except (OSError, SyntaxError, EOFError, struct.error) as mistake:
        raise ValueError(f"the image is damaged: {mistake}") from mistake


def jpeg_shape(data: bytes) -> list[int]:
    with _opened(data) as image:
        require(isinstance(image, JpegImageFile), f"expected JPEG, not {image.format}")
        return [image.height, image.width, 1 if image.mode == "L" else 3]


def decode(
    data: bytes, channels: int, ratio: int, is_fast: bool, is_deep: bool, all_frames: bool
) -> Array:
    """As uint8, or if `is_deep` as uint16. With `all_frames`, a GIF or a WebP has frames."""
    with _opened(data) as image:
        count = channels or _own_channels(image)
        if isinstance(image, JpegImageFile):
            return _pixels(_jpeg(image, count < 3, ratio, is_fast), data, count, is_deep)
        if not (all_frames and isinstance(image, (GifImageFile, WebPImageFile))):
            return _pixels(image, data, count, is_deep)
        found, frames = [], image.n_frames
        for frame in ImageSequence.Iterator(image):
            # A later frame of a GIF may be larger than the first.
            total, most = frames * frame.width * frame.height, Image.MAX_IMAGE_PIXELS
            is_small = most is None or total <= 2 * most
            require(is_small, f"its {total} pixels are over twice PIL.Image.MAX_IMAGE_PIXELS")
            found.append(_pixels(image, data, count, is_deep))
        return np.stack(found)


def _jpeg(image: JpegImageFile, as_gray: bool, ratio: int, is_fast: bool) -> Image.Image:
    """Only the usual layouts have the fast DCT. The others are decoded accurately."""
    sampling = get_sampling(image) if image.info.get("adobe_transform") != 0 else -1
    # libjpeg leaves the chroma of a very narrow image blocky.
    is_halved = sampling in (1, 2) and image.width > 4 and not as_gray
    is_fast = is_fast and ratio == 1 and (image.mode == "L" or sampling in (0, 1, 2))
    mode = "L" if as_gray else "YCbCr" if is_fast and is_halved else None
    image.draft(mode, (max(image.width // ratio, 1), max(image.height // ratio, 1)))
    if is_fast:
        image.decoderconfig = (1, True)  # The scale, and libjpeg's fastest settings.
    if mode == "YCbCr":
        return Image.fromarray(smoothly_to_rgb(np.asarray(image), halves_rows=sampling == 2))
    return image


def _raw_mode(image: Image.Image) -> Any:
    return image.tile[0].args if isinstance(image, PngImageFile) and image.tile else None


def _is_gray(image: Image.Image) -> bool:
    return image.mode in _GRAY_MODES or _raw_mode(image) == "LA;16B"


def _own_channels(image: Image.Image) -> int:
    """As TensorFlow counts them."""
    if isinstance(image, GifImageFile):
        return 3
    if isinstance(image, WebPImageFile) and image.is_animated:
        return 4
    has_alpha = image.has_transparency_data and image.mode in ("P", "LA", "RGBA")
    return (1 if _is_gray(image) else 3) + has_alpha


def _pixels(image: Image.Image, data: bytes, channels: int, is_deep: bool) -> Array:
    is_gray, has_alpha = _is_gray(image), channels in (2, 4)
    pixels = _colours(image, data, has_alpha or image.has_transparency_data, is_deep)
    if channels < 3:
        gray = pixels[..., 0] if is_gray else pixels[..., :3] @ _GRAY_WEIGHTS >> 15
        pixels = np.dstack([gray.astype(pixels.dtype), pixels[..., -1]])
    if is_deep and pixels.dtype == np.uint8:
        pixels = pixels * np.uint16(257 if image.format == "PNG" else 256)  # As TensorFlow does.
    return pixels[..., :channels]


def _colours(image: Image.Image, data: bytes, has_alpha: bool, is_deep: bool) -> Array:
    """RGB or RGBA. It is uint16 only if `is_deep` and the file has 16 bits."""
    if image.mode == "I;16":
        gray = np.asarray(image)
        alpha = (gray != image.info.get("transparency", -1)) * np.uint16(65535)
        pixels = np.dstack([gray, gray, gray, alpha])
        return pixels if is_deep else (pixels >> 8).astype(np.uint8)
    second_pass = _LOW_BYTES.get(_raw_mode(image)) if is_deep else None
    high = np.asarray(image.convert("RGBA" if has_alpha else "RGB"))
    if second_pass is None:
        return high
    (raw_mode, places), low = second_pass, high.copy()
    with _opened(data) as again:
        again.tile = [tile._replace(args=raw_mode) for tile in again.tile]
        low[..., : len(places)] = np.asarray(again)[..., places]
    return np.asarray(high * np.uint16(256) + low)


def encode(pixels: Array, format: str, **settings: object) -> bytes:
    require(pixels.size, "the image has no pixels")
    buffer = io.BytesIO()
    try:
        image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
        image.save(buffer, format, **settings)
    except OSError as mistake:
        raise ValueError(f"the image cannot be written as {format}: {mistake}") from mistake
    return buffer.getvalue()
