"""Losses over many classes that look at only a sample of them, and the samplers that they use."""

import math
from typing import Any, NamedTuple

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike, named_in_types
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import require
from tapeflow._src.nn.layers import embedding_lookup
from tapeflow._src.nn.losses import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
)
from tapeflow._src.ops.creation import ones_like, zeros_like
from tapeflow._src.ops.products import matmul
from tapeflow._src.ops.reductions import reduce_any, reduce_sum
from tapeflow._src.random import streams
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array
from tapeflow._src.values.conversion import cast, cast_tensor


@export("types.Candidates")
@named_in_types
class Candidates(NamedTuple):
    """What a candidate sampler returns."""

    sampled_candidates: Tensor
    true_expected_count: Tensor
    sampled_expected_count: Tensor


def _rule(state: Value, *, count: int, classes: int, is_unique: bool, is_log: bool) -> list[Kind]:
    require_dtype(state, dtypes.int64)
    require(count > 0 and classes > 0, "num_sampled and range_max must be positive")
    require(count <= classes or not is_unique, f"{classes} classes give no {count} unique ones")
    return [(dtypes.int64, (count,)), (dtypes.float64, ())]


@host_primitive("candidates.draw", _rule)
def _draw(state: Array, *, count: int, classes: int, is_unique: bool, is_log: bool) -> Any:
    """The classes, and how many draws they took."""
    source, drawn = np.random.RandomState(state.reshape(-1).view(np.uint32)), np.zeros(0, np.int64)
    while True:
        shares = source.random_sample(max(count, len(drawn)))
        places = np.expm1(shares * math.log1p(classes)) if is_log else shares * classes
        drawn = np.append(drawn, places.astype(np.int64) % classes)
        firsts = np.sort(np.unique(drawn, return_index=True)[1]) if is_unique else np.arange(count)
        if len(firsts) >= count:
            return drawn[firsts[:count]], firsts[count - 1] + 1


def _candidates(
    true_classes: TensorLike, count: int, unique: bool, classes: int, seed: int | None, is_log: bool
) -> Candidates:
    state = streams.reserve("candidates", seed, (count,))
    sampled, tries = _draw.many(
        state, count=int(count), classes=int(classes), is_unique=bool(unique), is_log=is_log
    )

    def expected_count(ids: TensorLike) -> Tensor:
        places = cast(ids, dtypes.float64)
        if is_log:
            chance = p.log1p(1 / (places + 1)) / math.log1p(classes)
        else:
            chance = ones_like(places) / classes
        expected = -p.expm1(tries * p.log1p(-chance)) if unique else chance * count
        return p.cast(expected, dtypes.float32)

    return Candidates(sampled, expected_count(true_classes), expected_count(sampled))


@export("random.log_uniform_candidate_sampler")
def log_uniform_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Classes drawn by Zipf's law, and how often each true and each drawn one is expected."""
    return _candidates(true_classes, num_sampled, unique, range_max, seed, is_log=True)


@export("random.uniform_candidate_sampler")
def uniform_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Classes drawn evenly, and how often each true and each drawn one is expected."""
    return _candidates(true_classes, num_sampled, unique, range_max, seed, is_log=False)


def _targets_and_logits(
    weights: Any,
    biases: TensorLike,
    labels: TensorLike,
    inputs: TensorLike,
    num_true: int,
    candidates: Any,
    removes_hits: bool,
) -> tuple[Tensor, Tensor]:
    """In each row, the true classes come first and then the sampled ones."""
    x, true = to_tensor(inputs), p.reshape(cast(labels, dtypes.int64), (-1, num_true))
    sampled = cast(candidates[0], dtypes.int64)

    def offsets(ids: Tensor, expected: TensorLike) -> Tensor:
        corrections = p.log(p.stop_gradient(cast(expected, x.dtype)))
        return cast_tensor(embedding_lookup(biases, ids), x.dtype) - corrections

    of_true, of_sampled = (
        cast_tensor(embedding_lookup(weights, i), x.dtype) for i in (true, sampled)
    )
    right = reduce_sum(x[:, None] * of_true, 2) + offsets(true, candidates[1])
    wrong = matmul(x, of_sampled, transpose_b=True) + offsets(sampled, candidates[2])
    if removes_hits:
        wrong = p.select(reduce_any(p.equal(true[:, :, None], sampled), 1), x.dtype.min, wrong)
    targets = p.concat([ones_like(right) / num_true, zeros_like(wrong)], 1)
    return targets, p.concat([right, wrong], 1)


@export("nn.nce_loss")
def nce_loss(
    weights: Any,
    biases: TensorLike,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    name: str = "nce_loss",
) -> Tensor:
    """Each example's noise-contrastive loss. By default, low classes count as the common ones."""
    drawn = sampled_values or _candidates(labels, num_sampled, True, num_classes, None, True)
    pair = _targets_and_logits(
        weights, biases, labels, inputs, num_true, drawn, remove_accidental_hits
    )
    return reduce_sum(sigmoid_cross_entropy_with_logits(*pair), 1)


@export("nn.sampled_softmax_loss")
def sampled_softmax_loss(
    weights: Any,
    biases: TensorLike,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    seed: int | None = None,
    name: str = "sampled_softmax_loss",
) -> Tensor:
    """Each example's cross-entropy among its true classes and a sample of the others."""
    drawn = sampled_values or _candidates(labels, num_sampled, True, num_classes, seed, True)
    pair = _targets_and_logits(
        weights, biases, labels, inputs, num_true, drawn, remove_accidental_hits
    )
    return softmax_cross_entropy_with_logits(*pair)
