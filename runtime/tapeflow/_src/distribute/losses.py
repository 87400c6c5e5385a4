"""Scaling a replica's loss, so that the sum of the replicas' gradients is that of the mean loss."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import scope
from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.binary import divide_no_nan
from tapeflow._src.ops.reductions import reduce_sum
from tapeflow._src.values.conversion import cast_tensor


def _replica_count() -> int:
    replicas = scope.current.replicas
    return 1 if replicas is None else len(replicas.group.components)


@export("nn.compute_average_loss")
def compute_average_loss(
    per_example_loss: TensorLike,
    sample_weight: TensorLike | None = None,
    global_batch_size: IntLike | None = None,
) -> Tensor:
    """The sum of this replica's weighted losses, divided by the size of the whole batch.

    By default that is this replica's size times the number of replicas.
    """
    losses = to_tensor(per_example_loss)
    if global_batch_size is None:
        if losses.ndim == 0:
            raise error(ValueError, "expected a loss for each example, not a scalar")
        size = p.shape(losses)[0] * _replica_count()
    else:
        size = to_tensor(global_batch_size)
        if size.ndim or not size.dtype.is_integer:
            raise error(ValueError, f"global_batch_size must be an integer, not {size!r}")
    if sample_weight is not None:
        weights = cast_tensor(to_tensor(sample_weight), losses.dtype)
        # As in TensorFlow, a last axis of size 1 on either side does not make an outer product.
        if weights.ndim == 1 and losses.ndim == 2:
            weights = weights[:, None]
        elif weights.ndim == 2 and losses.ndim == 1:
            losses = losses[:, None]
        losses *= weights
    return divide_no_nan(reduce_sum(losses), cast_tensor(size, losses.dtype))


@export("nn.scale_regularization_loss")
def scale_regularization_loss(regularization_loss: TensorLike) -> Tensor:
    """The sum of a loss that every replica computes alike, divided by the number of replicas."""
    return reduce_sum(regularization_loss) / _replica_count()
