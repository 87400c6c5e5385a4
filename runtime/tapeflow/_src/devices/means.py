"""Means over replicas, whose sums and counts may not fit the dtype of the values."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import DType
from tapeflow._src.values.conversion import cast_tensor


def summable(x: Tensor) -> Tensor:
    """As the float that `/` gives, or float32 for halves."""
    if x.dtype.is_integer or x.dtype in (dtypes.float16, dtypes.bfloat16):
        return cast_tensor(x, dtypes.float32 if x.dtype.size <= 2 else dtypes.float64)
    return x


def mean_of(total: Tensor, count: int | Tensor, dtype: DType) -> Tensor:
    """Given the sum of `summable` values that had this dtype."""
    return narrowed(total / cast_tensor(to_tensor(count), total.dtype), dtype)


def narrowed(x: Tensor, dtype: DType) -> Tensor:
    """Back from `summable` to the dtype of the values, if they were floats."""
    return cast_tensor(x, dtype) if dtype.is_floating else x
