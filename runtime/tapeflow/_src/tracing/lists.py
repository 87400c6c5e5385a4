"""Lists as values: what TensorArray and the gradients of loops are made of."""

from tapeflow._native import Operand, Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import shape_of, zero
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.precision import narrowed, working_dtype
from tapeflow._src.base.primitives import p
from tapeflow._src.graph.ir import Kind, Shape

LIST_KIND: Kind = (dtypes.LIST, ())


def zeros_like(x: Operand) -> Tensor:
    """Zeros, or for a list the empty one."""
    if x.dtype is dtypes.LIST:
        return p.list_new(0)
    return p.broadcast_to(zero(x.dtype), shape_of(x))


def filler(dtype: DType, shape: Shape) -> Tensor:
    """Some value of this kind, for a place that nothing will read."""
    if dtype is dtypes.LIST:
        return p.list_new(0)
    return p.broadcast_to(zero(dtype), [size or 0 for size in shape or ()])


def item_or_zeros(items: Tensor, index: Tensor, like: Tensor) -> Tensor:
    """An item of a gradient's list."""
    return narrowed(
        p.list_get(items, index, shape_of(like), working_dtype(like.dtype), False), like
    )
