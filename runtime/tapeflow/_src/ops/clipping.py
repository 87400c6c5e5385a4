"""Limiting values and norms. IndexedSlices stay sparse."""

from collections.abc import Sequence
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import IntsLike, TensorLike
from tapeflow._src.base.arguments import describe, static_dims
from tapeflow._src.base.errors import error
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.norms import merged, narrowed_norm, stored_values, wide_global_norm
from tapeflow._src.ops.reductions import reduce_euclidean_norm
from tapeflow._src.ops.sizes import may_have_shape
from tapeflow._src.values.composite import NotDense
from tapeflow._src.values.indexed_slices import IndexedSlices, with_values


def _in_place_of(original: TensorLike, before: Tensor, after: Tensor) -> Any:
    if not may_have_shape(after, static_dims(before)):
        raise error(
            ValueError, f"the limits would broadcast {describe(before)} to {describe(after)}"
        )
    return with_values(original, after) if isinstance(original, IndexedSlices) else after


@export("clip_by_value")
def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Any:
    """Bring each element within the limits."""
    t = merged(t)
    try:
        x = stored_values(t)
    except NotDense as refusal:
        return refusal.instead(clip_by_value, t, clip_value_min, clip_value_max)
    return _in_place_of(t, x, p.maximum(p.minimum(x, clip_value_max), clip_value_min))


@export("clip_by_norm")
def clip_by_norm(
    t: TensorLike, clip_norm: TensorLike, axes: IntsLike | None = None, name: str | None = None
) -> Any:
    """Scale down so that the Euclidean norm over `axes` is at most `clip_norm`."""
    t = merged(t)
    x = stored_values(t)
    wide = widened(x)
    scale = _scale(reduce_euclidean_norm(wide, axes, keepdims=True), clip_norm)
    return _in_place_of(t, x, narrowed(wide * scale, x))


def _scale(length: Tensor, clip_norm: TensorLike) -> Tensor:
    """min(1, clip_norm / length), which holds at zero and for an infinite limit too."""
    limit = to_tensor(widened(clip_norm), length.dtype)
    fits = length <= limit
    return p.select(fits, 1, limit) / p.select(fits, 1, length)


@export("clip_by_global_norm")
def clip_by_global_norm(
    t_list: Sequence[TensorLike | None],
    clip_norm: TensorLike,
    use_norm: TensorLike | None = None,
    name: str | None = None,
) -> tuple[list[Any], Tensor]:
    """Scale all down alike so that their global norm is at most `clip_norm`; and that norm before.

    If the norm is not finite, every element becomes NaN.
    """
    length = wide_global_norm(t_list) if use_norm is None else to_tensor(use_norm)
    scale = _scale(widened(length), clip_norm) + widened(length - length)

    def scaled(each: TensorLike) -> Any:
        values = stored_values(each)
        wide = widened(values)
        return _in_place_of(each, values, narrowed(wide * p.cast(scale, wide.dtype), values))

    clipped = [None if each is None else scaled(each) for each in t_list]
    return clipped, narrowed_norm(length, t_list) if use_norm is None else length
