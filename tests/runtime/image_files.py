"""Small files of images and sounds, in many formats."""

import io
import struct
import wave
import zlib

import numpy as np
from PIL import Image

_random = np.random.default_rng(0)
PIXELS = _random.integers(0, 256, (5, 7, 4), np.uint8)
DEEP = _random.integers(0, 65536, (3, 4, 4), np.uint16)
SMOOTH = (np.mgrid[:19, :26].transpose(1, 2, 0) @ [[6, 1, 3], [2, 7, 4]]).astype(np.uint8)
SAMPLES = _random.integers(-(2**15), 2**15, (6, 2), np.int16)


def file_of(pixels, format, mode=None, **settings):
    image, buffer = Image.fromarray(pixels), io.BytesIO()
    (image.convert(mode) if mode else image).save(buffer, format, **settings)
    return buffer.getvalue()


def animation(format, **settings):
    later = [Image.fromarray(np.roll(PIXELS[..., :3], shift, 0)) for shift in (1, 2)]
    return file_of(PIXELS[..., :3], format, save_all=True, append_images=later, **settings)


def deep_png(channels, size=(4, 3)):
    """Pillow cannot write colour of 16 bits, or a false size."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBB3x", *size, 16, (0, 4, 2, 6)[channels - 1])
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in DEEP[..., :channels])
    bodies = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, bodies))


def wav_of(samples):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((samples.shape[1], samples.itemsize, 8000, len(samples), "NONE", ""))
        file.writeframes(samples.tobytes())
    return buffer.getvalue()


PNGS = [
    *(file_of(PIXELS, "PNG", mode) for mode in ("1", "L", "LA", "RGB", "RGBA", "P")),
    file_of(PIXELS[..., :3], "PNG", "P"),
    file_of(PIXELS[..., :3], "PNG", transparency=tuple(PIXELS[0, 0, :3].tolist())),
]
JPEG, GRAY_JPEG = file_of(SMOOTH, "JPEG"), file_of(SMOOTH, "JPEG", "L")
GIF, BMP = animation("GIF"), file_of(PIXELS, "BMP", "RGB")
WEBP, WAV = file_of(PIXELS, "WEBP", "RGB", lossless=True), wav_of(SAMPLES)
