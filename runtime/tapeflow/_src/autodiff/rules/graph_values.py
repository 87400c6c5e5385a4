"""The gradients of the primitives for lists and for shapes that a graph learns as it runs.

The gradient of a list of halves holds float32, as many terms may be added to an item.
"""

from tapeflow._native import Tensor
from tapeflow._src.base.arguments import shape_of
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.gradients import gradient
from tapeflow._src.base.precision import narrowed, widened, working_dtype
from tapeflow._src.base.primitives import p
from tapeflow._src.tracing.lists import item_or_zeros


@gradient(p.ensure_shape)
@gradient(p.list_add, "items", "others")
def _passed_on(g: Tensor) -> Tensor:
    return g


@gradient(p.sum_to)
def _sum_to(g: Tensor, x: Tensor) -> Tensor:
    return p.broadcast_to(g, shape_of(x))


@gradient(p.list_set, "items")
@gradient(p.list_erase)
def _without_item(g: Tensor, index: Tensor) -> Tensor:
    return p.list_erase(g, index)


@gradient(p.list_set, "item")
def _list_set_item(g: Tensor, index: Tensor, item: Tensor) -> Tensor:
    return item_or_zeros(g, index, item)


@gradient(p.list_resize)
def _list_resize(g: Tensor, size: Tensor) -> Tensor:
    return p.list_resize(g, size)


@gradient(p.list_get)
def _list_get(g: Tensor, index: Tensor) -> Tensor:
    return p.list_set(p.list_new(0), index, widened(g), True)


@gradient(p.list_stack)
def _list_stack(g: Tensor) -> Tensor:
    return p.list_unstack(widened(g))


@gradient(p.list_unstack)
def _list_unstack(g: Tensor, x: Tensor, x_dtype: DType) -> Tensor:
    return narrowed(p.list_stack(g, shape_of(x), working_dtype(x_dtype)), x)


@gradient(p.list_concat)
def _list_concat(gs: list[Tensor], results: list[Tensor]) -> Tensor:
    return p.list_split(widened(gs[0]), results[1])


@gradient(p.list_split)
def _list_split(g: Tensor, x: Tensor, lengths: Tensor, x_dtype: DType) -> Tensor:
    return narrowed(p.list_concat(g, shape_of(x), lengths, working_dtype(x_dtype)), x)
