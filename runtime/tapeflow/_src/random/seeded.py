"""Draws that depend on the global seed, on an op's own seed, and on the draws before them."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import refuse_scalar
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.export import export
from tapeflow._src.ops.sizes import as_shape, as_size, size_at
from tapeflow._src.random import distributions, streams


@export("random.uniform")
def uniform(
    shape: IntsLike,
    minval: TensorLike = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Uniform in [minval, maxval). For floats, maxval defaults to 1."""
    dims, kind = as_shape(refuse_scalar("shape", shape)), as_dtype(dtype)
    if kind.is_integer and maxval is None:
        raise error(ValueError, "integers need a maxval")
    return distributions.uniform(
        streams.reserve(f"uniform {kind.name}", seed, dims), dims, minval, maxval, kind
    )


@export("random.normal")
def normal(
    shape: IntsLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed."""
    dims = as_shape(refuse_scalar("shape", shape))
    state = streams.reserve(f"normal {as_dtype(dtype).name}", seed, dims)
    return distributions.normal(state, dims, mean, stddev, dtype, truncated=False)


@export("random.truncated_normal")
def truncated_normal(
    shape: IntsLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed, but drawn again if two standard deviations or more from the mean."""
    dims = as_shape(refuse_scalar("shape", shape))
    state = streams.reserve(f"truncated_normal {as_dtype(dtype).name}", seed, dims)
    return distributions.normal(state, dims, mean, stddev, dtype, truncated=True)


@export("random.shuffle")
def shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Tensor:
    """The items along the first axis in random order."""
    x = to_tensor(value)
    length = () if x.ndim == 0 else (size_at(x, 0),)
    state = streams.reserve("shuffle", seed, length)
    return distributions.shuffled(x, state) if length else x


@export("random.categorical")
def categorical(
    logits: TensorLike,
    num_samples: IntLike,
    dtype: DTypeLike | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """For each row of unnormalized log-probabilities, so many draws of a class, as int64."""
    scores = distributions.class_scores(logits)
    state = streams.reserve("categorical", seed, (scores._dims[0], as_size(num_samples)))
    return distributions.categorical(state, scores, num_samples, dtype)
