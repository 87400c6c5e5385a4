"""Scaling a replica's loss, so that the sum of the replicas' gradients is that of the mean loss."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import scope
from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.base.precision import narrowed
from tapeflow._src.devices.means import summable
from tapeflow._src.export import export
from tapeflow._src.ops.binary import divide_no_nan
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.reductions import reduce_sum
from tapeflow._src.ops.sizes import Size, size_at
from tapeflow._src.values.conversion import cast_tensor


@export("nn.compute_average_loss")
def compute_average_loss(
    per_example_loss: TensorLike,
    sample_weight: TensorLike | None = None,
    global_batch_size: IntLike | None = None,
) -> Tensor:
    """The sum of this replica's weighted losses, divided by the size of the whole batch.

    By default that is the sum of the replicas' sizes. Weights line up with the first axes.
    """
    given = to_tensor(per_example_loss)
    losses = summable(given)
    if global_batch_size is not None:
        count = to_tensor(global_batch_size)
        if count.ndim or not count.dtype.is_integer:
            raise error(ValueError, f"global_batch_size must be an integer, not {count!r}")
        require(count >= 0, "global_batch_size cannot be negative, as {} is", count)
        size = cast_tensor(count, losses.dtype)
    elif losses.ndim == 0:
        raise error(ValueError, "expected a loss for each example, not a scalar")
    else:
        size = _total(size_at(losses, 0), losses.dtype)
    if sample_weight is not None:
        weights = cast_tensor(to_tensor(sample_weight), losses.dtype)
        losses = _padded(losses, weights.ndim) * _padded(weights, losses.ndim)
    return narrowed(divide_no_nan(reduce_sum(losses), size), given)


@export("nn.scale_regularization_loss")
def scale_regularization_loss(regularization_loss: TensorLike) -> Tensor:
    """The sum of a loss that every replica computes alike, divided by the number of replicas."""
    given = to_tensor(regularization_loss)
    total = reduce_sum(summable(given))
    return narrowed(total / _total(1, total.dtype), given)


def _total(size: Size, dtype: DType) -> Tensor:
    """The sum of a size over the replicas. One that is known here is the same on all."""
    replicas = scope.current.replicas
    if replicas is not None and isinstance(size, int):
        return to_tensor(size * len(replicas.group.components), dtype)
    own = cast_tensor(to_tensor(size), dtype)
    if replicas is not None:
        total: Tensor = replicas.total(own)
        return total
    return own if executing_eagerly() else scope.marked(own, scope.SUM_OVER_REPLICAS)


def _padded(x: Tensor, rank: int | None) -> Tensor:
    """With last axes of size 1, so that broadcasting pairs the first ones."""
    lacking = 0 if rank is None or not x.ndim else rank - x.ndim
    return x[(..., *[None] * lacking)] if lacking > 0 else x
