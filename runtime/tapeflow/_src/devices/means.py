"""Means over replicas, whose sums and counts may not fit the dtype of the values."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.values.conversion import cast_tensor


def summable(x: Tensor) -> Tensor:
    """Halves as float32, and integers as the float that `/` gives."""
    if x.dtype.is_integer:
        return cast_tensor(x, dtypes.float32 if x.dtype.size <= 2 else dtypes.float64)
    return widened(x)


def mean_of(total: Tensor, count: int | Tensor, like: Tensor) -> Tensor:
    """Given the sum of `summable` values that were like this one."""
    return narrowed(total / cast_tensor(to_tensor(count), total.dtype), like)
