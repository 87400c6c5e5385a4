"""Gather and scatter."""

from tapeflow._native import Primitive, Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import as_int, axis_of, one_of
from tapeflow._src.base.primitives import FAIL, SKIP, p
from tapeflow._src.export import export
from tapeflow._src.ops import computed_axes
from tapeflow._src.ops.creation import full
from tapeflow._src.ops.sizes import as_shape, ranked
from tapeflow._src.values.composite import NotDense


def _policy(name: str) -> int:
    return (
        SKIP
        if one_of("bad_indices_policy", name, ("", "DEFAULT", "ERROR", "IGNORE")) == 3
        else FAIL
    )


@export("gather")
def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: bool | None = None,
    axis: IntLike | None = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    """The items at `indices` along `axis`, by default the first after the batch dimensions.

    Indices are always validated. Along the first axis, the gradient is an IndexedSlices.
    """
    try:
        x = to_tensor(params)
        if getattr(indices, "dtype", None) is dtypes.int16:
            indices = p.cast(indices, dtypes.int32)
        if not batch_dims and (unknown := computed_axes.computed(axis)) is not None:
            return computed_axes.along_axis(
                lambda block: gather(block, indices, axis=1), x, unknown
            )
        batch = batch_dims + ranked(indices).ndim if batch_dims < 0 else batch_dims
        position = axis_of(x, batch if axis is None else axis)
        return (p.gather if position or batch else p.gather_rows)(
            x, indices, position, batch, False, FAIL
        )
    except NotDense as refusal:
        return refusal.instead(gather, params, indices, axis, batch_dims)


@export("gather_nd")
def gather_nd(
    params: TensorLike,
    indices: TensorLike,
    batch_dims: IntLike = 0,
    name: str | None = None,
    bad_indices_policy: str = "",
) -> Tensor:
    """The elements or slices whose coordinates are the rows of `indices`.

    With the policy "IGNORE", coordinates out of range give zeros.
    """
    batch = as_int(batch_dims)
    return p.gather(params, indices, batch, batch, True, _policy(bad_indices_policy))


def _scatter(
    primitive: Primitive,
    tensor: TensorLike,
    indices: TensorLike,
    updates: TensorLike,
    policy: str = "",
) -> Tensor:
    return primitive(tensor, indices, updates, 0, 0, True, _policy(policy))


@export("scatter_nd")
def scatter_nd(
    indices: TensorLike,
    updates: TensorLike,
    shape: IntsLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Tensor:
    """Zeros with `updates` added at the places that `gather_nd` would read."""
    values = to_tensor(updates)
    primitive = p.scatter_update if values.dtype.is_bool else p.scatter_add
    return _scatter(
        primitive, full(as_shape(shape), 0, values.dtype), indices, values, bad_indices_policy
    )


@export("tensor_scatter_nd_update")
def tensor_scatter_nd_update(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    """A copy with `updates` written at `indices`. Of repeated indices, the last wins."""
    return _scatter(p.scatter_update, tensor, indices, updates)


@export("tensor_scatter_nd_add")
def tensor_scatter_nd_add(
    tensor: TensorLike,
    indices: TensorLike,
    updates: TensorLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Tensor:
    """A copy with `updates` added at `indices`."""
    return _scatter(p.scatter_add, tensor, indices, updates, bad_indices_policy)


@export("tensor_scatter_nd_sub")
def tensor_scatter_nd_sub(
    tensor: TensorLike,
    indices: TensorLike,
    updates: TensorLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Tensor:
    """A copy with `updates` subtracted at `indices`."""
    return _scatter(p.scatter_subtract, tensor, indices, updates, bad_indices_policy)


@export("tensor_scatter_nd_max")
def tensor_scatter_nd_max(
    tensor: TensorLike,
    indices: TensorLike,
    updates: TensorLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Tensor:
    """A copy with the larger of the old value and the update at `indices`."""
    return _scatter(p.scatter_max, tensor, indices, updates, bad_indices_policy)


@export("tensor_scatter_nd_min")
def tensor_scatter_nd_min(
    tensor: TensorLike,
    indices: TensorLike,
    updates: TensorLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Tensor:
    """A copy with the smaller of the old value and the update at `indices`."""
    return _scatter(p.scatter_min, tensor, indices, updates, bad_indices_policy)
