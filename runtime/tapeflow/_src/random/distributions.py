"""Draws from a given state of the Philox generator: its counter's two words, then its key."""

import math

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, TensorLike
from tapeflow._src.base.arguments import floats, index_dtype
from tapeflow._src.base.dtypes import DType, as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.search import ordering
from tapeflow._src.ops.sizes import Sizes, as_size, count_of, size_at, with_rank
from tapeflow._src.ops.unary import is_finite
from tapeflow._src.values.conversion import cast_tensor, convert_to_tensor

# A draw moves the counter on by this much for each number, so that retries never reach the next.
STEPS_PER_NUMBER = 256


def state_of(*words: int) -> Tensor:
    """As int64, to which any integer wraps."""
    return to_tensor([(word + 2**63) % 2**64 - 2**63 for word in words], dtypes.int64)


def uniform(
    state: Tensor,
    shape: Sizes | Tensor,
    minval: TensorLike | None,
    maxval: TensorLike | None,
    dtype: DTypeLike,
) -> Tensor:
    """Integers with neither bound cover their whole range."""
    kind = as_dtype(dtype)
    if kind.size < 4 and not kind.is_floating:
        raise error(
            ValueError,
            f"the dtype must be a float, or an integer of 32 or 64 bits, not {kind.name}",
        )
    if kind.is_integer:
        is_bounded = minval is not None or maxval is not None
        return (
            _bounded_integers(state, shape, minval, maxval, kind)
            if is_bounded
            else p.random_uniform(state, shape, kind)
        )
    low = convert_to_tensor(0 if minval is None else minval, kind)
    high = convert_to_tensor(1 if maxval is None else maxval, kind)
    draws = p.random_uniform(state, shape, kind)
    if kind is dtypes.float16:  # The width may be beyond its range.
        width = high - low
        wide = widened(draws) * (widened(high) - widened(low)) + widened(low)
        fits = is_finite(width)
        return p.select(fits, draws * p.select(fits, width, 0) + low, narrowed(wide, draws))
    return draws * (high - low) + low


def _bounded_integers(
    state: Tensor,
    shape: Sizes | Tensor,
    minval: TensorLike | None,
    maxval: TensorLike | None,
    dtype: DType,
) -> Tensor:
    if minval is None or maxval is None or dtype.is_unsigned:
        raise error(
            ValueError, "int32 and int64 need both minval and maxval; other integers take neither"
        )
    low, high = convert_to_tensor(minval, dtype), convert_to_tensor(maxval, dtype)
    is_valid = not (low.ndim or high.ndim) and (low < high) | (count_of(shape) == 0)
    require(is_valid, "bounds must be scalars with minval < maxval, not {} and {}", low, high)
    unsigned = dtypes.uint32 if dtype is dtypes.int32 else dtypes.uint64
    return low + p.cast(
        p.random_uniform(state, shape, unsigned) % p.cast(high - low, unsigned), dtype
    )


def normal(
    state: Tensor,
    shape: Sizes | Tensor,
    mean: TensorLike,
    stddev: TensorLike,
    dtype: DTypeLike,
    *,
    truncated: bool,
) -> Tensor:
    kind = as_dtype(dtype)
    scale, shift = convert_to_tensor(stddev, kind), convert_to_tensor(mean, kind)
    return p.random_normal(state, shape, kind, truncated) * scale + shift


def class_scores(logits: TensorLike) -> Tensor:
    scores = with_rank(p.stop_gradient(floats(logits)), 2)
    is_valid = scores.ndim == 2 and scores._dims[1] > 0
    require(is_valid, "logits must be a matrix with at least one class, not {kind}", scores)
    return scores


def categorical(
    state: Tensor, scores: Tensor, num_samples: IntLike, dtype: DTypeLike | None
) -> Tensor:
    wide = p.select(is_finite(scores), cast_tensor(scores, dtypes.float64), -math.inf)
    cumulative = p.cumsum(p.exp(wide - p.reduce_max(wide, True, 1)), 1, False, False)
    draws = p.random_uniform(state, (scores._dims[0], as_size(num_samples)), dtypes.float64)
    classes = p.search_sorted(cumulative, draws * cumulative[:, -1:], True)
    return cast_tensor(classes, dtypes.int64 if dtype is None else index_dtype(dtype))


def shuffled(x: Tensor, state: Tensor) -> Tensor:
    order = ordering(p.random_uniform(state, (size_at(x, 0),), dtypes.uint64), descending=False)
    return p.gather(x, order, 0, 0, False, FAIL)
