"""Non-max suppression. A box is [y1, x1, y2, x2], for any two opposite corners."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, TensorLike, named_in_types
from tapeflow._src.base.primitives import p
from tapeflow._src.control.folds import map_fn
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import integers, require, same_size, with_rank
from tapeflow._src.image.batches import clamped, real
from tapeflow._src.ops.joining import pad
from tapeflow._src.ops.shapes import size
from tapeflow._src.ops.sizes import as_size, refined
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

_Overlaps = Callable[[int, Array], Array]  # Of one box with each of several, by their indices.


def _over_union(boxes: Array) -> _Overlaps:
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]).T, np.maximum(boxes[:, :2], boxes[:, 2:]).T
    areas = (high - low).prod(0)

    def overlaps(one: int, others: Array) -> Array:
        ends = np.minimum(high[:, others], high[:, one, None])
        shared = np.maximum(ends - np.maximum(low[:, others], low[:, one, None]), 0).prod(0)
        return np.where(shared > 0, shared / (areas[others] + areas[one] - shared), 0)

    return overlaps


def _select(
    overlaps: _Overlaps, scores: Array, limit: Array, most: Array, least: Array, sigma: float = 0
) -> tuple[Array, Array]:
    """Takes the best box, drops or demotes those that overlap it, and repeats."""
    require(limit >= 0, "the number of boxes to select must not be negative")
    left = np.flatnonzero(scores > least)
    standing, chosen, final = scores[left], list[int](), []
    while left.size and len(chosen) < limit:
        best = standing.argmax()
        chosen.append(left[best])
        final.append(standing[best])
        shared = overlaps(left[best], left)
        if sigma:
            standing = standing * np.exp(-0.5 / sigma * shared * shared)
        is_kept = standing > least if sigma else ~(shared > most)
        is_kept[best] = False
        left, standing = left[is_kept], standing[is_kept]
    return np.array(chosen, np.intp), np.array(final, np.float32)


def _require_settings(limits: list[Value], thresholds: list[Value]) -> None:
    for value in (*limits, *thresholds):
        require(not value.shape, "limits and thresholds must be scalars")
    for value in limits:
        require_dtype(value, dtypes.int32, dtypes.int64)


def _suppress_rule(
    boxes: Value, scores: Value, limit: Value, *thresholds: Value, has_overlaps: bool
) -> list[Kind]:
    for value in (boxes, scores, *thresholds):
        require_dtype(value, dtypes.float32)
    _require_settings([limit], [*thresholds])
    (rows, columns), (count,) = with_rank(boxes.shape, 2), with_rank(scores.shape, 1)
    same_size(rows, count, "numbers of boxes and scores")
    same_size(columns, count if has_overlaps else 4, "given and needed numbers of columns")
    return [(dtypes.int32, (None,)), (dtypes.float32, (None,))]


@host_primitive("image.suppress", _suppress_rule)
def _suppress(
    boxes: Array,
    scores: Array,
    limit: Array,
    most: Array,
    least: Array,
    sigma: Array,
    *,
    has_overlaps: bool,
) -> tuple[Array, Array]:
    if has_overlaps:
        return _select(lambda one, others: boxes[others, one], scores, limit, most, least)
    require(0 <= most <= 1, f"iou_threshold must be in [0, 1], not {most}")
    require(sigma >= 0, f"soft_nms_sigma must not be negative, not {sigma}")
    return _select(_over_union(boxes), scores, limit, most, least, float(sigma))


@export("image.non_max_suppression_with_scores")
def non_max_suppression_with_scores(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: IntLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    soft_nms_sigma: TensorLike = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The selected indices and their scores.

    With a `soft_nms_sigma`, overlap lowers a box's score by a Gaussian rather than dropping it.
    """
    given, settings = to_tensor(scores), map(real, (iou_threshold, score_threshold, soft_nms_sigma))
    chosen, final = _suppress.many(
        real(boxes), real(given), max_output_size, *settings, has_overlaps=False
    )
    return chosen, p.cast(final, given.dtype)


@export("image.non_max_suppression")
def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: IntLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    name: str | None = None,
) -> Tensor:
    """The boxes' indices by falling score, less those that overlap a selected one too much."""
    settings = max_output_size, iou_threshold, score_threshold
    return non_max_suppression_with_scores(boxes, scores, *settings)[0]


@export("image.non_max_suppression_overlaps")
def non_max_suppression_overlaps(
    overlaps: TensorLike,
    scores: TensorLike,
    max_output_size: IntLike,
    overlap_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    name: str | None = None,
) -> Tensor:
    """`non_max_suppression` by a square matrix of overlaps."""
    settings = map(real, (overlap_threshold, score_threshold, 0))
    return _suppress(real(overlaps), real(scores), max_output_size, *settings, has_overlaps=True)


def padded_to(vector: Tensor, length: IntLike) -> Tensor:
    wanted = as_size(length)
    return refined(pad(vector, [(0, wanted - vector._dims[0])]), (wanted,))


@export("image.non_max_suppression_padded")
def non_max_suppression_padded(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: IntLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    sorted_input: bool = False,
    canonicalized_coordinates: bool = False,
    tile_size: int = 512,
) -> tuple[Tensor, Tensor]:
    """The selected indices, perhaps padded with zeros, and their number. A batch must be padded."""

    def select(pair: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        if pad_to_max_output_size and (pair[1].ndim or 0) > 1:
            found: tuple[Tensor, Tensor] = map_fn(
                select, pair, fn_output_signature=(dtypes.int32,) * 2
            )
            return found
        chosen = non_max_suppression(*pair, max_output_size, iou_threshold, score_threshold)
        return padded_to(chosen, max_output_size) if pad_to_max_output_size else chosen, size(
            chosen
        )

    return select((to_tensor(boxes), to_tensor(scores)))


def _combined_rule(
    boxes: Value,
    scores: Value,
    per_class: Value,
    total: Value,
    *thresholds: Value,
    pads_per_class: bool,
) -> list[Kind]:
    for value in (boxes, scores, *thresholds):
        require_dtype(value, dtypes.float32)
    _require_settings([per_class, total], [*thresholds])
    (batch, count, kinds, corners), sizes = with_rank(boxes.shape, 4), with_rank(scores.shape, 3)
    batch, classes = same_size(batch, sizes[0], "batch sizes"), sizes[2]
    same_size(count, sizes[1], "numbers of boxes and scores")
    same_size(corners, 4, "given and needed numbers of coordinates")
    same_size(None if kinds == 1 else kinds, classes, "numbers of classes")
    (each,), (width,) = integers(per_class) or (None,), integers(total) or (None,)
    require(all(n is None or n > 0 for n in (each, width)), "the limits must be positive")
    if pads_per_class:
        width = min(width, each * classes) if width and each and classes is not None else None
    table = dtypes.float32, (batch, width)
    return [(dtypes.float32, (batch, width, 4)), table, table, (dtypes.int32, (batch,))]


@host_primitive("image.suppress_by_class", _combined_rule)
def _suppress_by_class(
    boxes: Array,
    scores: Array,
    per_class: Array,
    total: Array,
    most: Array,
    least: Array,
    *,
    pads_per_class: bool,
) -> tuple[Array, ...]:
    require(0 <= most <= 1, f"iou_threshold must be in [0, 1], not {most}")
    batch, _, classes = scores.shape
    width = min(int(total), int(per_class) * classes) if pads_per_class else int(total)
    results, counts = np.zeros((batch, width, 6), np.float32), np.zeros(batch, np.int32)
    for item, (corners, table) in enumerate(zip(boxes, scores, strict=True)):
        found = [np.zeros((0, 6))]  # Rows of four coordinates, the score and the class.
        for kind in np.flatnonzero((table > least).any(0)):
            own = corners[:, kind % corners.shape[1]]
            chosen, final = _select(_over_union(own), table[:, kind], per_class, most, least)
            found.append(np.column_stack([own[chosen], final, np.full(len(chosen), kind)]))
        rows = np.concatenate(found)
        best = rows[np.argsort(-rows[:, 4], kind="stable")[:width]]
        results[item, : len(best)], counts[item] = best, len(best)
    return results[..., :4], results[..., 4], results[..., 5], counts


@export("types.CombinedNonMaxSuppression")
@named_in_types
class CombinedNonMaxSuppression(NamedTuple):
    """What tf.image.combined_non_max_suppression returns."""

    nmsed_boxes: Tensor
    nmsed_scores: Tensor
    nmsed_classes: Tensor
    valid_detections: Tensor


@export("image.combined_non_max_suppression")
def combined_non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size_per_class: IntLike,
    max_total_size: IntLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> CombinedNonMaxSuppression:
    """Suppress within each class, and keep the best of each image, padded with zeros.

    `boxes` is [batch, count, 1 or classes, 4], and `scores` is [batch, count, classes].
    """
    kept, *others = _suppress_by_class.many(
        *(real(boxes), real(scores), max_output_size_per_class, max_total_size),
        *(real(iou_threshold), real(score_threshold)),
        pads_per_class=bool(pad_per_class),
    )
    return CombinedNonMaxSuppression(clamped(kept, 0, 1) if clip_boxes else kept, *others)
