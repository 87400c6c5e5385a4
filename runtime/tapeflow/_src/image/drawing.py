"""Outlines of boxes."""

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import require, same_size, with_rank
from tapeflow._src.image.batches import real
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

_PALETTE = [
    *([1, 1, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0], [0.5, 0, 0.5]),
    *([0.5, 0.5, 0], [0.5, 0, 0], [0, 0, 0.5], [0, 1, 1], [1, 0, 1]),
]


def _rule(images: Value, boxes: Value, colours: Value) -> Kind:
    require_dtype(images, dtypes.float16, dtypes.float32)
    require_dtype(boxes, dtypes.float32)
    require_dtype(colours, dtypes.float32)
    shape, (batch, _, corners) = with_rank(images.shape, 4), with_rank(boxes.shape, 3)
    same_size(shape[0], batch, "batch sizes")
    same_size(corners, 4, "given and needed numbers of coordinates")
    require(shape[3] in (None, 1, 3, 4), f"images have 1, 3 or 4 channels, not {shape[3]}")
    return images.dtype, shape


@host_primitive("image.draw_boxes", _rule)
def _draw(images: Array, boxes: Array, colours: Array) -> Array:
    canvas, (_, height, width, channels) = images.copy(), images.shape
    if not colours.size:
        colours = np.ones((1, 1)) if channels == 1 else np.c_[_PALETTE, np.ones(len(_PALETTE))]
    fits = colours.ndim == 2 and colours.shape[1] >= channels
    require(fits, f"colors must have a row of at least {channels} numbers for each colour")
    last = np.array([height - 1, width - 1] * 2, np.float32)
    for item, i in np.ndindex(boxes.shape[:2]):
        top, left, bottom, right = map(int, boxes[item, i] * last)
        if max(top, 0) <= bottom and max(left, 0) <= right:
            rows, columns = slice(max(top, 0), bottom + 1), slice(max(left, 0), right + 1)
            colour = colours[i % len(colours), :channels]
            canvas[item, [y for y in (top, bottom) if 0 <= y < height], columns] = colour
            canvas[item, rows, [x for x in (left, right) if 0 <= x < width]] = colour
    return canvas


@export("image.draw_bounding_boxes")
def draw_bounding_boxes(
    images: TensorLike, boxes: TensorLike, colors: TensorLike | None, name: str | None = None
) -> Tensor:
    """Outline each image's boxes, [y1, x1, y2, x2] in fractions of it, in each colour by turns."""
    return _draw(to_tensor(images), real(boxes), real([] if colors is None else colors))
