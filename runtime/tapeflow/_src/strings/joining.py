"""Making one string of several."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, IntsLike, TensorLike
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Shape, Value
from tapeflow._src.graph.shapes.algebra import (
    integers,
    position,
    require,
    same_shape,
    shape_in,
    with_rank,
)
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.shapes import rank
from tapeflow._src.ops.sizes import as_size
from tapeflow._src.ragged.making import maybe_ragged
from tapeflow._src.ragged.maths import reduced
from tapeflow._src.ragged.operators import elementwise
from tapeflow._src.ragged.tensor import MaybeRagged, RaggedTensor
from tapeflow._src.sparse.layout import longs
from tapeflow._src.strings.kernels import Text, as_bytes, mapped, require_strings
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array, object_array


def _join_rule(*values: Value, separator: bytes) -> Kind:
    require_strings(*values)
    require(values, "there must be at least one tensor")
    shapes: list[Shape] = [each.shape for each in values if each.shape != ()]
    return dtypes.string, functools.reduce(same_shape, shapes) if shapes else ()


@host_primitive("strings.join", _join_rule)
def _join(*values: Array, separator: bytes) -> Array:
    return mapped(lambda *texts: bytes.join(separator, texts), *np.broadcast_arrays(*values))


@export("strings.join")
def join(
    inputs: Sequence[MaybeRagged], separator: Text = "", name: str | None = None
) -> MaybeRagged:
    """Elementwise, of tensors that have one shape or are scalars."""
    joined = functools.partial(_join, separator=as_bytes(separator))
    return elementwise(joined, *(maybe_ragged(each, dtypes.string) for each in inputs))


def _reduce_rule(x: Value, axes: Value, *, keepdims: bool, separator: bytes) -> Kind:
    require_strings(x)
    require_dtype(axes, dtypes.int64)
    given = integers(axes)
    if x.shape is None or given is None:
        return dtypes.string, None
    if None in given:
        return dtypes.string, (None,) * (len(x.shape) - (0 if keepdims else len(given)))
    places = {position(axis, x.shape) for axis in given if axis is not None}
    require(len(places) == len(given), "an axis is repeated")
    sizes = enumerate(x.shape)
    return dtypes.string, tuple(
        1 if i in places else n for i, n in sizes if keepdims or i not in places
    )


@host_primitive("strings.reduce_join", _reduce_rule)
def _reduce_join(x: Array, axes: Array, *, keepdims: bool, separator: bytes) -> Array:
    """The first axis is joined first, so it varies fastest."""
    joined = [axis % x.ndim for axis in axes.ravel().tolist()]
    kept = [axis for axis in range(x.ndim) if axis not in joined]
    counts = [math.prod(x.shape[axis] for axis in each) for each in (kept, joined)]
    rows = x.transpose(kept + joined[::-1]).reshape(counts).tolist()
    result = object_array(
        [bytes.join(separator, row) for row in rows], tuple(x.shape[i] for i in kept)
    )
    return np.expand_dims(result, tuple(joined)) if keepdims else result


@export("strings.reduce_join")
def reduce_join(
    inputs: MaybeRagged,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    separator: Text = "",
    name: str | None = None,
) -> MaybeRagged:
    """Join the strings along some axes, in the order given, or else all in row-major order."""
    x, gap = maybe_ragged(inputs, dtypes.string), as_bytes(separator)
    if isinstance(x, RaggedTensor):
        dense = functools.partial(reduce_join, separator=gap)
        return reduced(
            x, axis, keepdims, dense, functools.partial(unsorted_segment_join, separator=gap)
        )
    axes = count_to(as_size(rank(x)))[::-1] if axis is None else longs(axis)
    return _reduce_join(x, axes, keepdims=bool(keepdims), separator=gap)


def _segments_rule(x: Value, ids: Value, count: Value, *, separator: bytes) -> Kind:
    require_strings(x)
    require_dtype(ids, dtypes.int64)
    require_dtype(count, dtypes.int64)
    with_rank(count.shape, 0)
    if x.shape is None or ids.shape is None:
        return dtypes.string, None
    same_shape(x.shape[: len(ids.shape)], ids.shape)
    return dtypes.string, (*(shape_in(count) or (None,)), *x.shape[len(ids.shape) :])


@host_primitive("strings.segment_join", _segments_rule)
def _segment_join(x: Array, ids: Array, count: Array, *, separator: bytes) -> Array:
    require(((ids >= 0) & (ids < count)).all(), f"a segment id is not below {count}")
    inner = x.shape[ids.ndim :]
    width, groups = math.prod(inner), dict[int, list[bytes]]()
    places = ids.reshape(-1, 1) * width + np.arange(width)
    for place, text in zip(places.ravel().tolist(), x.ravel().tolist(), strict=True):
        groups.setdefault(place, []).append(text)
    result = np.full(int(count) * width, b"", object)
    for place, texts in groups.items():
        result[place] = bytes.join(separator, texts)
    return result.reshape(int(count), *inner)


@export("strings.unsorted_segment_join")
def unsorted_segment_join(
    inputs: TensorLike,
    segment_ids: TensorLike,
    num_segments: IntLike,
    separator: Text = "",
    name: str | None = None,
) -> Tensor:
    """Join the rows that share a segment id, place by place."""
    x, gap = maybe_ragged(inputs, dtypes.string), as_bytes(separator)
    return _segment_join(x, longs(segment_ids), longs(num_segments), separator=gap)
