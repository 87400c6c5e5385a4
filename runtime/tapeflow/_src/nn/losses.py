"""Losses. Each gives one value for each example, and none takes the mean."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.arguments import describe, floats, static_dims
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.nn.activations import log_softmax
from tapeflow._src.ops.reductions import reduce_sum
from tapeflow._src.ops.sizes import may_have_shape, size_at, with_rank
from tapeflow._src.values.conversion import cast_tensor


def _widened(x: Tensor) -> Tensor:
    return p.cast(x, dtypes.float32) if x.dtype.size == 2 else x


@export("nn.softmax_cross_entropy_with_logits")
def softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, axis: IntLike = -1, name: str | None = None
) -> Tensor:
    """The cross-entropy between the distribution `labels` and softmax(logits), along an axis."""
    scores = floats(logits)
    logs = log_softmax(_widened(scores), axis)
    loss = -reduce_sum(cast_tensor(to_tensor(labels), logs.dtype) * logs, axis)
    return cast_tensor(loss, scores.dtype)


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
    is_positive = scores >= 0
    return (
        p.select(is_positive, scores, 0)
        - scores * targets
        + p.softplus(p.select(is_positive, -scores, scores))
    )


@export("nn.weighted_cross_entropy_with_logits")
def weighted_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, pos_weight: TensorLike, name: str | None = None
) -> Tensor:
    """The sigmoid cross-entropy with the term of the positive class times `pos_weight`."""
    targets, scores = _binary_inputs(labels, logits)
    weight = 1 + (to_tensor(pos_weight, targets.dtype) - 1) * targets
    return (1 - targets) * scores + weight * p.softplus(-scores)


@export("nn.l2_loss")
def l2_loss(t: TensorLike, name: str | None = None) -> Tensor:
    """Half the sum of the squares."""
    return reduce_sum(p.square(floats(t))) * 0.5
