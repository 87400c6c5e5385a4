"""Biases, normalization, embeddings and dropout."""

from collections.abc import Sequence

from tapeflow._native import Operand, Tensor, to_tensor
from tapeflow._src import dtypes
from tapeflow._src.aliases import IntsLike, ShapeLike, TensorLike
from tapeflow._src.arguments import as_ints, describe, floats, same_dtype
from tapeflow._src.conversion import cast_tensor, convert_to_tensor
from tapeflow._src.errors import error, invalid
from tapeflow._src.export import export
from tapeflow._src.ops.clipping import clip_by_norm
from tapeflow._src.ops.creation import full
from tapeflow._src.ops.lookup import gather
from tapeflow._src.ops.reductions import reduce_mean
from tapeflow._src.primitives import FAIL, p
from tapeflow._src.random.seeded import uniform
from tapeflow._src.tensor_shape import TensorShape


@export("nn.bias_add")
def bias_add(
    value: TensorLike, bias: TensorLike, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Add a vector along the channels: the last axis, or the second for a format like "NCHW"."""
    layout = data_format or "NHWC"
    if not layout.startswith("NC") and not (layout.startswith("N") and layout.endswith("C")):
        raise error(ValueError, f"data_format must be like 'N...C' or 'NC...', not {data_format!r}")
    x, vector = same_dtype(value, bias)
    axis = 1 if layout.startswith("NC") else x.ndim - 1
    if x.ndim < 2 or vector._dims != (x._dims[axis],):
        raise invalid(f"a bias {describe(vector)} does not match the channels of {describe(x)}")
    trailing = x.ndim - 1 - axis
    return x + (p.reshape(vector, vector._dims + (1,) * trailing) if trailing else vector)


@export("nn.moments")
def moments(
    x: TensorLike,
    axes: IntsLike,
    shift: None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the variance. No `shift` is needed for accuracy, as the mean is taken first."""
    given = to_tensor(x)
    values = p.cast(given, dtypes.float32) if given.dtype is dtypes.float16 else given
    mean = reduce_mean(values, axes, keepdims=True)
    variance = reduce_mean(p.square(values - p.stop_gradient(mean)), axes, keepdims)
    return cast_tensor(p.reshape(mean, variance._dims), given.dtype), cast_tensor(
        variance, given.dtype
    )


@export("nn.batch_normalization")
def batch_normalization(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    offset: TensorLike | None,
    scale: TensorLike | None,
    variance_epsilon: TensorLike,
    name: str | None = None,
) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon) * scale + offset. Scale and offset may be None."""
    values, gain = to_tensor(x), p.rsqrt(p.add(variance, variance_epsilon))
    if scale is not None:
        gain *= scale
    shift = -(gain * mean) if offset is None else p.subtract(offset, gain * mean)
    return values * cast_tensor(gain, values.dtype) + cast_tensor(shift, values.dtype)


def _gather_shards(shards: list[Tensor], ids: Tensor) -> Tensor:
    """Rows are dealt to the shards in contiguous runs."""
    flat = cast_tensor(p.reshape(ids, (-1,)), dtypes.int64)
    rows, start = full(flat._dims + shards[0]._dims[1:], 0, shards[0].dtype), 0
    for shard in shards:
        # Ids beyond either end go to the end shards, whose gather reports them.
        is_here = ((flat >= start) | (shard is shards[0])) & (
            (flat < start + len(shard)) | (shard is shards[-1])
        )
        places = p.where(is_here)
        found = gather(shard, p.gather(flat, places, 0, 0, True, FAIL) - start)
        rows, start = p.scatter_update(rows, places, found, 0, 0, True, FAIL), start + len(shard)
    return p.reshape(rows, ids._dims + rows._dims[1:])


@export("nn.embedding_lookup")
def embedding_lookup(
    params: TensorLike | Sequence[TensorLike],
    ids: TensorLike,
    max_norm: TensorLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The rows of a table, or of a list of its shards, each scaled down to `max_norm` if given.

    The gradient is an IndexedSlices, which costs in proportion to the rows that were looked up.
    """
    shards = [
        p.identity(each) for each in (params if isinstance(params, (list, tuple)) else [params])
    ]
    if not shards:
        raise error(ValueError, "there must be at least one table")
    rows = gather(shards[0], ids) if len(shards) == 1 else _gather_shards(shards, to_tensor(ids))
    if max_norm is None:
        return rows
    row_axes = range(rows.ndim - shards[0].ndim + 1, rows.ndim)
    return to_tensor(clip_by_norm(rows, max_norm, row_axes))


@export("nn.dropout")
def dropout(
    x: TensorLike,
    rate: TensorLike,
    noise_shape: ShapeLike = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Zero each element with probability `rate`, and scale the rest to keep the expected sum.

    The decisions have `noise_shape` and are broadcast; None in it stands for the size in x.
    """
    values = floats(x, ValueError)
    threshold = convert_to_tensor(rate, values.dtype)
    if threshold.ndim or not 0 <= float(to_tensor(rate, dtypes.float64)) < 1:
        raise error(ValueError, f"rate must be a scalar in [0, 1), not {rate}")
    if not isinstance(rate, Operand) and not threshold:
        uniform((0,), seed=seed)  # TensorFlow takes a seed here too, which later draws depend on.
        return values
    sizes = TensorShape(values._dims if noise_shape is None else noise_shape).as_list()
    shape = [values._dims[i] if size is None else size for i, size in enumerate(sizes)]
    is_kept = uniform(as_ints(shape), dtype=values.dtype, seed=seed) >= threshold
    return p.select(is_kept, values / (1 - threshold), 0)
