"""Elementwise ops between a tensor and a number that its dtype cannot hold."""

from collections.abc import Sequence

from tapeflow._native import Primitive, Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import is_operand
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.primitives import p
from tapeflow._src.values.conversion import cast_tensor
from tapeflow._src.values.division import quotient_dtype


def apply_widened(
    primitive: Primitive, operands: Sequence[TensorLike], dtype: DType
) -> Tensor | None:
    """The result by way of a wider dtype. None where it would have to wrap."""
    wide = _wider(primitive, dtype)
    if wide is None:
        return None
    given = [to_tensor(each) if is_operand(each) else each for each in operands]
    result = primitive(
        *[p.cast(x, wide) if isinstance(x, Tensor) and x.dtype is dtype else x for x in given]
    )
    return cast_tensor(result, dtype) if dtype.is_floating and result.dtype is wide else result


def _wider(primitive: Primitive, dtype: DType) -> DType | None:
    if dtype.is_floating:
        return dtypes.float32 if dtype.size < 4 else dtypes.float64
    if dtype.is_integer and primitive is p.divide:
        return quotient_dtype(dtype)
    return dtypes.int64 if primitive.shape_class == "comparison" and dtype.size < 8 else None
