"""Random crops that keep a share of some object, as ImageNet's training uses."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike, named_in_types
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import require, same_shape
from tapeflow._src.ops import checks
from tapeflow._src.ops.sizes import size_at
from tapeflow._src.random import streams
from tapeflow._src.random.stateless import state_of_seed
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array
from tapeflow._src.values.conversion import cast


@export("types.Crop")
@named_in_types
class Crop(NamedTuple):
    """What tf.image.sample_distorted_bounding_box returns."""

    begin: Tensor
    size: Tensor
    bboxes: Tensor


def _rule(state: Value, size: Value, boxes: Value, limits: Value, *, attempts: int) -> Kind:
    require_dtype(state, dtypes.int64)
    require_dtype(size, dtypes.int64)
    same_shape(size.shape, (2,))
    same_shape(boxes.shape, (None, 4))
    same_shape(limits.shape, (5,))
    require(attempts > 0, "max_attempts must be positive")
    return dtypes.int64, (2, 2)


def _shares_covered(corners: Array, objects: Array) -> Any:
    shared = np.minimum(corners[1], objects[:, 1]) - np.maximum(corners[0], objects[:, 0])
    areas = (objects[:, 1] - objects[:, 0]).prod(1)
    return shared.clip(0).prod(1)[areas >= 1] / areas[areas >= 1]


@host_primitive("image.sample_crop", _rule)
def _sample(state: Array, size: Array, boxes: Array, limits: Array, *, attempts: int) -> Any:
    """The crop's two corners, or the image's if no attempt fits."""
    covered, narrowest, widest, smallest, largest = limits
    require((size > 0).all() and (limits[1:] > 0).all(), "sizes and ranges must be positive")
    require(((boxes >= 0) & (boxes <= 1)).all(), "the boxes must lie in [0, 1]")
    source = np.random.RandomState(state.reshape(-1).view(np.uint32))
    objects = np.floor((boxes if len(boxes) else np.array([0, 0, 1, 1])).reshape(-1, 2, 2) * size)
    for _ in range(attempts):
        aspect = source.uniform(narrowest, widest)
        low, high = (round(math.sqrt(n * size.prod() / aspect)) for n in (smallest, largest))
        high = min(high, size[0], int((size[1] + 0.499) / aspect))
        height = source.randint(min(low, high), high + 1)
        extent = np.array([height, round(height * aspect)])
        if smallest <= extent.prod() / size.prod() <= largest:
            corners = source.randint(size - extent + 1) + np.array([[0], [1]]) * extent
            if (_shares_covered(corners, objects) >= covered).any():
                return corners
    return [[0, 0], size]


def _crop(
    state: Tensor,
    image_size: TensorLike,
    bounding_boxes: TensorLike,
    covered: TensorLike,
    aspects: Sequence[float] | None,
    areas: Sequence[float] | None,
    attempts: int | None,
    may_lack_boxes: bool | None,
) -> Crop:
    given = to_tensor(image_size)
    size, boxes = (
        cast(given[:2], dtypes.int64),
        p.reshape(cast(bounding_boxes, dtypes.float64), (-1, 4)),
    )
    message = "there are no boxes; pass some, or use_image_if_no_bounding_boxes=True"
    checks.require(bool(may_lack_boxes) or size_at(boxes, 0) > 0, message)
    ranges = [*(aspects or (0.75, 1.33)), *(areas or (0.05, 1.0))]
    limits = p.concat([cast(covered, dtypes.float64)[None], ranges], 0)
    corners = _sample(state, size, boxes, limits, attempts=attempts or 100)
    begin, end = cast(corners[0], given.dtype), cast(corners[1], given.dtype)
    box = p.reshape(p.cast(corners / size, dtypes.float32), (1, 1, 4))
    return Crop(p.concat([begin, [0]], 0), p.concat([end - begin, [-1]], 0), box)


@export("image.sample_distorted_bounding_box")
def sample_distorted_bounding_box(
    image_size: TensorLike,
    bounding_boxes: TensorLike,
    seed: int = 0,
    min_object_covered: TensorLike = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Crop:
    """A random crop, as arguments for `tf.slice` and as a box. The draws are not TensorFlow's."""
    state = streams.reserve("crop", seed or None, (1,))
    limits = min_object_covered, aspect_ratio_range, area_range, max_attempts
    return _crop(state, image_size, bounding_boxes, *limits, use_image_if_no_bounding_boxes)


@export("image.stateless_sample_distorted_bounding_box")
def stateless_sample_distorted_bounding_box(
    image_size: TensorLike,
    bounding_boxes: TensorLike,
    seed: TensorLike,
    min_object_covered: TensorLike = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Crop:
    """`sample_distorted_bounding_box`, by a seed of two integers."""
    state = state_of_seed(seed, "philox")
    limits = min_object_covered, aspect_ratio_range, area_range, max_attempts
    return _crop(state, image_size, bounding_boxes, *limits, use_image_if_no_bounding_boxes)
