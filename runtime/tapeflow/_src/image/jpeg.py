"""The last two steps of libjpeg's decoding, in its integer arithmetic.

TensorFlow pairs the fast DCT with smooth chroma, and Pillow has that DCT only with blocky chroma.
Any other pairing is some levels away from the pixels that a model was trained on.
"""

import numpy as np

from tapeflow._src.values.arrays import Array


def _doubled(planes: Array, axis: int, biases: tuple[int, int]) -> Array:
    """Each sample becomes two, which are three parts it and one part their nearer neighbour."""
    places, tripled = np.arange(planes.shape[axis]), 3 * planes
    halves = [
        tripled + planes.take(places + step, axis, mode="clip") + bias
        for step, bias in zip((-1, 1), biases, strict=True)
    ]
    shape = [2 * n if i == axis else n for i, n in enumerate(planes.shape)]
    return np.stack(halves, axis + 1).reshape(shape)


def smoothly_to_rgb(ycbcr: Array, halves_rows: bool) -> Array:
    """Of pixels whose chroma was stored at half the width, and perhaps half the height."""
    height, width, _ = ycbcr.shape
    chroma = ycbcr.transpose(2, 0, 1)[1:, :: 1 + halves_rows, ::2].astype(np.int16, order="C")
    if halves_rows:
        chroma = _doubled(_doubled(chroma, 1, (0, 0)), 2, (8, 7)) >> 4
    else:
        chroma = _doubled(chroma, 2, (1, 2)) >> 2
    blue, red = chroma[:, :height, :width].astype(np.int32) - 128
    rgb, luma = np.empty_like(ycbcr), (ycbcr[..., 0].astype(np.int32) << 16) + 2**15
    for i, offset in enumerate((91881 * red, -22554 * blue - 46802 * red, 116130 * blue)):
        rgb[..., i] = ((luma + offset) >> 16).clip(0, 255)
    return rgb
