"""Losses. Each gives one value for each example, and none takes the mean."""

import math

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.arguments import describe, floats, static_dims
from tapeflow._src.base.errors import error
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.nn.activations import log_softmax
from tapeflow._src.ops.reductions import reduce_sum
from tapeflow._src.ops.sizes import may_have_shape, size_at, with_rank
from tapeflow._src.values.conversion import cast_tensor


@export("nn.softmax_cross_entropy_with_logits")
def softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, axis: IntLike = -1, name: str | None = None
) -> Tensor:
    """The cross-entropy between the distribution `labels` and softmax(logits), along an axis."""
    scores = floats(logits)
    logs = log_softmax(widened(scores), axis)
    terms = p.multiply_no_nan(logs, cast_tensor(to_tensor(labels), logs.dtype))
    return narrowed(-reduce_sum(terms, axis), scores)


@export("nn.sparse_softmax_cross_entropy_with_logits")
def sparse_softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, name: str | None = None
) -> Tensor:
    """The cross-entropy between integer classes and softmax(logits), along the last axis."""
    scores, classes = to_tensor(logits), to_tensor(labels)
    is_here = scores._handle is None and classes._handle is None
    if is_here and scores.ndim and classes._dims == scores._dims[:-1]:
        return p.sparse_cross_entropy(scores, classes)
    if scores.ndim is None and classes.ndim is None:
        rows = p.reshape(scores, (-1, size_at(scores, -1)))
        losses = sparse_softmax_cross_entropy_with_logits(p.reshape(classes, (-1,)), rows)
        return p.reshape(losses, p.shape(classes))
    rank = classes.ndim + 1 if scores.ndim is None else scores.ndim
    scores, classes = with_rank(scores, rank), with_rank(classes, max(rank - 1, 0))
    if not rank or not may_have_shape(classes, (static_dims(scores) or ())[:-1]):
        raise error(
            ValueError,
            f"logits {describe(scores)} need one label for each row, not {describe(classes)}",
        )
    return p.sparse_cross_entropy(scores, classes)


def _binary_inputs(labels: TensorLike | None, logits: TensorLike | None) -> tuple[Tensor, Tensor]:
    if labels is None or logits is None:
        raise error(ValueError, "pass both labels and logits")
    targets, scores = to_tensor(labels), to_tensor(logits)
    if not may_have_shape(targets, static_dims(scores)):
        raise error(
            ValueError,
            f"labels {describe(targets)} and logits {describe(scores)} must have one shape",
        )
    return targets, scores


@export("nn.sigmoid_cross_entropy_with_logits")
def sigmoid_cross_entropy_with_logits(
    labels: TensorLike | None = None, logits: TensorLike | None = None, name: str | None = None
) -> Tensor:
    """The cross-entropy between each label and sigmoid(logit)."""
    targets, scores = _binary_inputs(labels, logits)
    z, x = widened(targets), widened(scores)
    is_positive = x >= 0
    linear = p.multiply_no_nan(x, p.cast(is_positive, x.dtype) - z)
    return narrowed(linear + p.softplus(p.select(is_positive, -x, x)), scores)


@export("nn.weighted_cross_entropy_with_logits")
def weighted_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, pos_weight: TensorLike, name: str | None = None
) -> Tensor:
    """The sigmoid cross-entropy with the term of the positive class times `pos_weight`."""
    targets, scores = _binary_inputs(labels, logits)
    z, x = widened(targets), widened(scores)
    of_negative, of_positive = 1 - z, to_tensor(widened(pos_weight), z.dtype) * z
    is_positive = x >= 0
    linear = p.multiply_no_nan(x, p.select(is_positive, of_negative, -of_positive))
    curved = (of_negative + of_positive) * p.softplus(p.select(is_positive, -x, x))
    return narrowed(linear + curved, scores)


@export("nn.l2_loss")
def l2_loss(t: TensorLike, name: str | None = None) -> Tensor:
    """Half the sum of the squares."""
    x = floats(t)
    return narrowed(reduce_sum(p.square(widened(x))) * 0.5, x)


@export("nn.log_poisson_loss")
def log_poisson_loss(
    targets: TensorLike,
    log_input: TensorLike,
    compute_full_loss: bool = False,
    name: str | None = None,
) -> Tensor:
    """The negative log-likelihood of counts. The full loss adds Stirling's `log(targets!)`."""
    counts, logs = _binary_inputs(targets, log_input)
    z, x = widened(counts), widened(logs)
    loss = p.exp(x) - x * z
    if compute_full_loss:
        safe = p.select(z > 1, z, 1)
        stirling = safe * p.log(safe) - safe + 0.5 * p.log(2 * math.pi * safe)
        loss += p.select(z > 1, stirling, 0)
    return narrowed(loss, logs)
