"""True division, which turns integers into floats."""

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import describe
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.values.conversion import cast_tensor


def true_divide(x: Tensor, y: Tensor) -> Tensor:
    return p.divide(*as_floats(x, y))


def as_floats(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    if x.dtype is not y.dtype or not x.dtype.is_numeric:
        raise error(TypeError, f"cannot divide {describe(x)} by {describe(y)}; use tf.cast")
    if not x.dtype.is_integer:
        return x, y
    dtype = quotient_dtype(x.dtype)
    return cast_tensor(x, dtype), cast_tensor(y, dtype)


def quotient_dtype(integers: DType) -> DType:
    return dtypes.float32 if integers.size <= 2 else dtypes.float64
