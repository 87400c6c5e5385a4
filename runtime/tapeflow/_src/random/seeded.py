"""Draws that depend on the global seed, on an op's own seed, and on the draws before them."""

import math
import os
import threading
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src import dtypes
from tapeflow._src.aliases import DTypeLike, IntLike, IntsLike, Shape, TensorLike
from tapeflow._src.arguments import as_int, as_vector
from tapeflow._src.dtypes import as_dtype
from tapeflow._src.errors import error
from tapeflow._src.export import export
from tapeflow._src.primitives import FAIL, p
from tapeflow._src.random import distributions

_LARGEST_SEED = 2**31 - 1
_DEFAULT_GLOBAL_SEED = 87654321


class _Streams:
    """One stream for each kind of op and seed, as TensorFlow has one for each kernel."""

    def __init__(self, global_seed: int | None) -> None:
        self._global_seed = global_seed
        self._positions: dict[object, int] = {}
        self._op_seeds: Any = None
        self.lock = threading.Lock()
        if global_seed is not None:
            import random  # Slow to import, and most programs need it late or never.

            self._op_seeds = random.Random(global_seed)

    def reserve(self, kind: object, op_seed: int | None, shape: Shape) -> Tensor:
        if op_seed is None and self._global_seed is None:
            return to_tensor(memoryview(os.urandom(24)).cast("Q"))
        key = (
            _DEFAULT_GLOBAL_SEED if self._global_seed is None else self._global_seed % _LARGEST_SEED
        )
        if op_seed is None:
            stream, position = self._op_seeds.randint(0, _LARGEST_SEED) % _LARGEST_SEED, 0
        else:
            stream = as_int(op_seed) % _LARGEST_SEED
            with self.lock:
                position = self._positions.get((kind, stream), 0)
                self._positions[kind, stream] = (
                    position + math.prod(shape) * distributions.STEPS_PER_NUMBER
                )
        return distributions.state_of(position, stream if stream or key else _LARGEST_SEED, key)


_streams = _Streams(None)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_streams, "lock", threading.Lock()))


@export("random.set_seed")
def set_seed(seed: int | None) -> None:
    """Set the global seed and restart every stream, so that the draws that follow repeat."""
    global _streams
    _streams = _Streams(None if seed is None else as_int(seed))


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
    dims, kind = as_vector("shape", shape), as_dtype(dtype)
    if kind.is_integer and maxval is None:
        raise error(ValueError, "integers need a maxval")
    return distributions.uniform(
        _streams.reserve(("uniform", kind), seed, dims), dims, minval, maxval, kind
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
    dims = as_vector("shape", shape)
    state = _streams.reserve(("normal", as_dtype(dtype)), seed, dims)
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
    dims = as_vector("shape", shape)
    state = _streams.reserve(("truncated_normal", as_dtype(dtype)), seed, dims)
    return distributions.normal(state, dims, mean, stddev, dtype, truncated=True)


@export("random.shuffle")
def shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Tensor:
    """The items along the first axis in random order."""
    x = to_tensor(value)
    state = _streams.reserve("shuffle", seed, x._dims[:1])
    if not x.ndim:
        return x
    order = p.argsort(p.random_uniform(state, x._dims[:1], dtypes.uint64), len(x), False)
    return p.gather(x, order, 0, 0, False, FAIL)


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
    state = _streams.reserve("categorical", seed, (len(scores), as_int(num_samples)))
    return distributions.categorical(state, scores, num_samples, dtype)
