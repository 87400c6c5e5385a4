"""Draws that depend only on their arguments. A seed is two integers."""

from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import describe
from tapeflow._src.base.errors import error, invalid
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.sizes import as_shape, as_size, may_have_shape, refined
from tapeflow._src.random import distributions
from tapeflow._src.values.conversion import cast_tensor, pack

_SCRAMBLING_KEY = 0x02461E293EC8F720


def check_algorithm(alg: Any) -> None:
    if alg in ("threefry", 2):
        raise error(NotImplementedError, "tapeflow has only the 'philox' algorithm")
    if alg not in (None, "auto_select", "philox", 1, 3):
        raise error(ValueError, f"alg must be 'auto_select' or 'philox', not {alg!r}")


def state_of_seed(seed: TensorLike, alg: str) -> Tensor:
    """Scrambles the seed, so that neighbouring seeds give unrelated streams."""
    check_algorithm(alg)
    words = to_tensor(seed)
    if not may_have_shape(words, (2,)) or not words.dtype.is_integer:
        raise invalid(f"a seed must be two integers, not {describe(words)}")
    wide = cast_tensor(refined(words, (2,)), dtypes.int64)
    key_and_counter = p.random_uniform(p.concat([wide, [_SCRAMBLING_KEY]], 0), (2,), dtypes.int64)
    return p.concat([[0], key_and_counter[::-1]], 0)


@export("random.stateless_uniform")
def stateless_uniform(
    shape: IntsLike,
    seed: TensorLike,
    minval: TensorLike | None = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
    alg: str = "auto_select",
) -> Tensor:
    """Uniform in [minval, maxval). Integers with both bounds None cover their whole range."""
    return distributions.uniform(state_of_seed(seed, alg), as_shape(shape), minval, maxval, dtype)


@export("random.stateless_normal")
def stateless_normal(
    shape: IntsLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
    alg: str = "auto_select",
) -> Tensor:
    """Normally distributed."""
    return distributions.normal(
        state_of_seed(seed, alg), as_shape(shape), mean, stddev, dtype, truncated=False
    )


@export("random.stateless_truncated_normal")
def stateless_truncated_normal(
    shape: IntsLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
    alg: str = "auto_select",
) -> Tensor:
    """Normally distributed within two standard deviations."""
    return distributions.normal(
        state_of_seed(seed, alg), as_shape(shape), mean, stddev, dtype, truncated=True
    )


@export("random.stateless_categorical")
def stateless_categorical(
    logits: TensorLike,
    num_samples: IntLike,
    seed: TensorLike,
    dtype: DTypeLike = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    """For each row of unnormalized log-probabilities, so many draws of a class."""
    return distributions.categorical(
        state_of_seed(seed, "philox"), distributions.class_scores(logits), num_samples, dtype
    )


@export("random.experimental.stateless_shuffle")
def stateless_shuffle(
    tensor: TensorLike, seed: TensorLike, alg: str = "auto_select", name: str | None = None
) -> Tensor:
    """The items along the first axis in random order."""
    x, state = to_tensor(tensor), state_of_seed(seed, alg)
    return x if x.ndim == 0 else distributions.shuffled(x, state)


@export("random.split", "random.experimental.stateless_split")
def split(seed: TensorLike, num: IntLike = 2, alg: str = "auto_select") -> Tensor:
    """`num` independent seeds, as the rows of a matrix."""
    words = to_tensor(seed)
    return stateless_uniform((as_size(num), 2), words, None, None, words.dtype, alg=alg)


@export("random.fold_in", "random.experimental.stateless_fold_in")
def fold_in(seed: TensorLike, data: IntLike, alg: str = "auto_select") -> Tensor:
    """A new seed made of this one and an integer."""
    number = to_tensor(data)
    first = stateless_uniform((), seed, None, None, number.dtype, alg=alg)
    return pack([first, cast_tensor(number, first.dtype)])
