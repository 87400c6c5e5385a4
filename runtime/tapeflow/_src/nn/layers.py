"""Biases, normalization, embeddings and dropout."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntsLike, ShapeLike, TensorLike
from tapeflow._src.base.arguments import floats, is_operand, same_dtype, shape_of
from tapeflow._src.base.errors import error
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.export import export
from tapeflow._src.nn.convolution import conv1d
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.clipping import clip_by_norm
from tapeflow._src.ops.creation import full, zeros_like
from tapeflow._src.ops.lookup import gather
from tapeflow._src.ops.reductions import reduce_mean, reduce_sum
from tapeflow._src.ops.sizes import as_shape, count_of, ranked, size_at, with_rank
from tapeflow._src.random.seeded import uniform
from tapeflow._src.random.stateless import stateless_uniform
from tapeflow._src.values.conversion import cast, cast_tensor, convert_to_tensor


@export("nn.bias_add")
def bias_add(
    value: TensorLike, bias: TensorLike, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Add a vector along the channels: the last axis, or the second for a format like "NCHW"."""
    layout = data_format or "NHWC"
    if not layout.startswith("NC") and not (layout.startswith("N") and layout.endswith("C")):
        raise error(ValueError, f"data_format must be like 'N...C' or 'NC...', not {data_format!r}")
    x, vector = same_dtype(value, bias)
    axis = 1 if layout.startswith("NC") else -1
    fits = (
        x.ndim not in (0, 1) and vector.ndim in (1, None) and size_at(vector, 0) == size_at(x, axis)
    )
    require(fits, "a bias {kind} does not match the channels of {kind}", vector, x)
    trailing = ranked(x).ndim - 2 if axis == 1 else 0
    return x + (p.reshape(vector, (size_at(x, 1),) + (1,) * trailing) if trailing else vector)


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
    values = widened(given)
    mean = reduce_mean(values, axes, keepdims=True)
    # Around a fixed centre, the gradient takes fewer passes. The drift is zero, but not its slope.
    centre = p.stop_gradient(mean)
    spread = reduce_mean(p.square(values - centre), axes, keepdims)
    if not keepdims:
        mean = p.reshape(mean, shape_of(spread))
        centre = p.stop_gradient(mean)
    return narrowed(mean, given), narrowed(spread - p.square(mean - centre), given)


@export("nn.weighted_moments")
def weighted_moments(
    x: TensorLike,
    axes: IntsLike,
    frequency_weights: TensorLike,
    keepdims: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the variance, where each element counts as often as its weight says."""
    given = to_tensor(x)
    values = widened(given)
    weights = cast(frequency_weights, values.dtype) + zeros_like(values)
    shares = p.divide_no_nan(weights, reduce_sum(weights, axes, keepdims=True))
    mean = reduce_sum(shares * values, axes, keepdims=True)
    variance = reduce_sum(shares * p.square(values - mean), axes, keepdims)
    return narrowed(p.reshape(mean, shape_of(variance)), given), narrowed(variance, given)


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
    given, gain = to_tensor(x), p.rsqrt(p.add(widened(variance), widened(variance_epsilon)))
    if scale is not None:
        gain *= widened(scale)
    centre, values = gain * widened(mean), widened(given)
    shift = -centre if offset is None else p.subtract(widened(offset), centre)
    return narrowed(
        values * cast_tensor(gain, values.dtype) + cast_tensor(shift, values.dtype), given
    )


@export("nn.local_response_normalization", "nn.lrn")
def local_response_normalization(
    input: TensorLike,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Tensor:
    """x / (bias + alpha * the sum of squares of the channels within `depth_radius`) ** beta."""
    given = with_rank(floats(input), 4)
    require(given.ndim == 4, "expected a batch of images, not {kind}", given)
    require(depth_radius >= 0, "depth_radius must not be negative, not {}", depth_radius)
    x, width = widened(given), 2 * depth_radius + 1
    squares = p.reshape(p.square(x), (count_of(x._dims[:3]), x._dims[3], 1))
    sums = conv1d(squares, full((width, 1, 1), 1, x.dtype), 1, "SAME")
    return narrowed(x * (bias + alpha * p.reshape(sums, x._dims)) ** -beta, given)


def _gather_shards(shards: list[Tensor], ids: Tensor) -> Tensor:
    """Rows are dealt to the shards in contiguous runs."""
    flat = cast_tensor(p.reshape(ids, (-1,)), dtypes.int64)
    rows, start = full(flat._dims + shards[0]._dims[1:], 0, shards[0].dtype), 0
    for shard in shards:
        # Ids beyond either end go to the end shards, whose gather reports them.
        is_here = ((flat >= start) | (shard is shards[0])) & (
            (flat < start + shard._dims[0]) | (shard is shards[-1])
        )
        places = p.where(is_here)
        found = gather(shard, p.gather(flat, places, 0, 0, True, FAIL) - start)
        rows = p.scatter_update(rows, places, found, 0, 0, True, FAIL)
        start += shard._dims[0]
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
    row_axes = range(1 - ranked(shards[0]).ndim, 0)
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
    return _dropped(x, rate, noise_shape, partial(uniform, seed=seed))


@export("nn.experimental.stateless_dropout")
def stateless_dropout(
    x: TensorLike,
    rate: TensorLike,
    seed: TensorLike,
    rng_alg: str | None = None,
    noise_shape: ShapeLike = None,
    name: str | None = None,
) -> Tensor:
    """`dropout` whose decisions depend only on the seed, which is two integers."""
    draw = partial(stateless_uniform, seed=seed, alg=rng_alg or "auto_select")
    return _dropped(x, rate, noise_shape, draw)


def _dropped(
    x: TensorLike, rate: TensorLike, noise_shape: ShapeLike, draw: Callable[..., Tensor]
) -> Tensor:
    values = floats(x, ValueError)
    wide = widened(values)  # A draw of halves has too few levels to meet most rates.
    threshold = convert_to_tensor(widened(rate), wide.dtype)
    # A Python number is checked before it is rounded.
    given = threshold if is_operand(rate) else to_tensor(rate, dtypes.float64)
    number = given if given._handle is not None or given.ndim else float(given)
    is_valid = not given.ndim and (number >= 0) & (number < 1)
    require(is_valid, "rate must be a scalar in [0, 1), not {}", number, kind=ValueError)
    if not is_operand(rate) and not number:
        draw((0,))  # TensorFlow takes a seed here too, which later draws depend on.
        return values
    is_kept = draw(_noise_shape(values, noise_shape), dtype=wide.dtype) >= threshold
    return narrowed(p.select(is_kept, wide / (1 - threshold), 0), values)


def _noise_shape(x: Tensor, given: Any) -> IntsLike:
    if given is None:
        return shape_of(x)
    if is_operand(given):
        return as_shape(given)
    sizes = given if isinstance(given, (list, tuple)) else TensorShape(given)
    return [size_at(x, i) if size is None else size for i, size in enumerate(sizes)]
