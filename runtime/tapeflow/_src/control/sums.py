"""Adding one round's gradient to a loop's total."""

from tapeflow._native import Tensor, proxy, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.primitives import p
from tapeflow._src.graph.ir import Value, is_static
from tapeflow._src.tracing.symbols import Symbol
from tapeflow._src.values.indexed_slices import IndexedSlices, sum_gradients


def added(total: Tensor, gradient: Tensor | IndexedSlices) -> Tensor:
    """The gradient of `x[i]` is zeros with a patch. Adding only that keeps a loop's time linear."""
    if isinstance(gradient, IndexedSlices):
        return to_tensor(sum_gradients([gradient, total]))
    if total.dtype is dtypes.LIST:
        return p.list_add(total, gradient)
    symbol = gradient._handle
    if symbol is None or symbol.trace is not total._handle.trace:
        return p.add(total, gradient)

    def tensor_of(value: Value) -> Tensor:
        return proxy(value.dtype, value.shape, Symbol(symbol.trace, value))

    terms = [symbol.value]
    while terms:
        term = terms.pop()
        node = term.node
        if _is_sum_with_a_patch(term):
            terms += node.inputs
        elif not _is_patch(term):
            total = p.add(total, tensor_of(term))
        elif node.op == "scatter_add":
            total = p.scatter_add(total, *map(tensor_of, node.inputs[1:]), node.attributes)
        else:
            patch, *bounds = map(tensor_of, node.inputs[1:])
            patched = p.slice(total, *bounds, node.attributes) + patch
            total = p.update_slice(total, patched, *bounds, node.attributes)
    return total


def _is_patch(value: Value) -> bool:
    if value.node.op not in ("update_slice", "scatter_add"):
        return False
    base = value.node.inputs[0].node
    filling = base.inputs[0].constant if base.op == "broadcast_to" else None
    return filling is not None and filling.ndim == 0 and float(filling) == 0


def _is_sum_with_a_patch(value: Value) -> bool:
    terms = value.node.inputs
    is_plain_sum = value.node.op == "add" and all(each.shape == value.shape for each in terms)
    return is_plain_sum and is_static(value.shape) and any(map(_is_patch, terms))
