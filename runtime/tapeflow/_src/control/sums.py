"""Adding one round's gradient to a loop's total."""

from tapeflow._native import Tensor, proxy
from tapeflow._src.base import dtypes
from tapeflow._src.base.primitives import p
from tapeflow._src.graph.ir import Node, Value
from tapeflow._src.tracing.symbols import Symbol
from tapeflow._src.values.conversion import cast_tensor
from tapeflow._src.values.gradient_sums import Patch, with_rows_added
from tapeflow._src.values.indexed_slices import IndexedSlices


def added(total: Tensor, gradient: Tensor | IndexedSlices) -> Tensor:
    """The gradient of `x[i]` is zeros with a patch. Adding only that keeps a loop's time linear.

    A total of halves is float32.
    """
    if isinstance(gradient, IndexedSlices):
        return with_rows_added(total, gradient)
    if total.dtype is dtypes.LIST:
        return p.list_add(total, gradient)
    symbol = gradient._handle
    if symbol is None or symbol.trace is not total._handle.trace:
        return p.add(total, cast_tensor(gradient, total.dtype))

    def tensor_of(value: Value) -> Tensor:
        return proxy(value.dtype, value.shape, Symbol(symbol.trace, value))

    term = symbol.value
    if term.node.op == "cast" and term.node.inputs[0].dtype is total.dtype:
        term = term.node.inputs[0]
    while operands := _patch_operands(term.node):
        node, (values, *indices) = term.node, map(tensor_of, operands)
        patch = Patch(values, None, node.op == "update_slice", indices, node.attributes)
        total, term = patch.added_to(total), node.inputs[0]
    return total if _is_zeros(term) else p.add(total, cast_tensor(tensor_of(term), total.dtype))


def _patch_operands(node: Node) -> list[Value]:
    """The values and the indices, if the node adds a Patch to its first operand."""
    if node.op == "scatter_add":
        return [node.inputs[2], node.inputs[1]]
    if node.op != "update_slice":
        return []
    whole, values, *bounds = node.inputs
    if _is_zeros(whole):
        return [values, *bounds]
    if values.node.op != "add":
        return []
    old, term = values.node.inputs
    taking = old.node
    is_same_part = taking.inputs == (whole, *bounds) and taking.attributes == node.attributes
    return [term, *bounds] if taking.op == "slice" and is_same_part else []


def _is_zeros(value: Value) -> bool:
    filling = value.node.inputs[0].constant if value.node.op == "broadcast_to" else None
    return filling is not None and filling.ndim == 0 and float(filling) == 0
