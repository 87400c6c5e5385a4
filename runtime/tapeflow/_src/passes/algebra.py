"""Identities of elementwise ops that hold for every value: NaN, infinities and both zeros too.

So `x * 0`, `x - x` and, for floats, `x + 0` stay as they are.
"""

import math

import numpy as np

from tapeflow._src.graph.ir import Node, Value, is_static
from tapeflow._src.passes.rewriter import Rewriter, Rule
from tapeflow._src.passes.shapes import ELEMENTWISE


def _is_number(rewriter: Rewriter, value: Value, number: float, beside: Value) -> bool:
    """Whether a value is all `number`, sign included, and broadcasts to the shape of `beside`."""
    found = rewriter.numbers.get(rewriter.unbroadcast.get(value, value))
    if found != number or not rewriter.shapes.fits(value, beside):
        return False
    return not value.dtype.is_floating or math.copysign(1, found) == math.copysign(1, number)


def _add(rewriter: Rewriter, node: Node) -> Value | None:
    for x, y in (node.inputs, node.inputs[::-1]):
        if _is_number(rewriter, y, -0.0, x):
            return x
        if y.node.op == "negative":
            return rewriter.make(node, "subtract", (x, y.node.inputs[0]))
    return _before_broadcast(rewriter, node)


def _subtract(rewriter: Rewriter, node: Node) -> Value | None:
    x, y = node.inputs
    if _is_number(rewriter, y, 0.0, x):
        return x
    if y.node.op == "negative":
        return rewriter.make(node, "add", (x, y.node.inputs[0]))
    return _before_broadcast(rewriter, node)


def _multiply(rewriter: Rewriter, node: Node) -> Value | None:
    x, y = node.inputs
    if x is y:
        return rewriter.make(node, "square", (x,))
    if _is_number(rewriter, y, 1, x):
        return x
    return y if _is_number(rewriter, x, 1, y) else _before_broadcast(rewriter, node)


def _divide(rewriter: Rewriter, node: Node) -> Value | None:
    x, y = node.inputs
    return x if _is_number(rewriter, y, 1, x) else _before_broadcast(rewriter, node)


def _pow(rewriter: Rewriter, node: Node) -> Value | None:
    x, y = node.inputs
    if _is_number(rewriter, y, 2, x):
        return rewriter.make(node, "square", (x,))
    return _divide(rewriter, node)


def _own_inverse(rewriter: Rewriter, node: Node) -> Value | None:
    source = node.inputs[0].node
    return source.inputs[0] if source.op == node.op else _before_broadcast(rewriter, node)


def _idempotent(rewriter: Rewriter, node: Node) -> Value | None:
    (x,) = node.inputs
    return x if x.node.op == node.op else _before_broadcast(rewriter, node)


def _cast(rewriter: Rewriter, node: Node) -> Value | None:
    (x,) = node.inputs
    return x if x.dtype is node.outputs[0].dtype else _before_broadcast(rewriter, node)


def _select(rewriter: Rewriter, node: Node) -> Value | None:
    condition, x, y = node.inputs
    for truth, chosen, other in ((True, x, y), (False, y, x)):
        if _is_number(rewriter, condition, truth, chosen) and rewriter.shapes.fits(other, chosen):
            return chosen
    # How relu6 is written, for the sake of its gradient.
    is_cap = condition.node.op == "greater_equal" and y.node.op == "relu"
    if is_cap and condition.node.inputs == (*y.node.inputs, x) and rewriter.numbers.get(x, 0) > 0:
        return rewriter.make(node, "minimum", (y, x))
    return _before_broadcast(rewriter, node)


def _relu_gradient(rewriter: Rewriter, node: Node) -> Value | None:
    """Masks a gradient before it is unpooled, as a window's winner has the pooled value."""
    unpooling, images = node.inputs[0].node, node.inputs[1]
    if unpooling.op == "max_pool_gradient" and unpooling.inputs[1] is images:
        g, window = unpooling.inputs[0], unpooling.attributes
        pooled = rewriter.find("max_pool", (images,), window)
        if pooled is not None and pooled.shape is not None:
            masked = rewriter.make(node, "relu_gradient", (g, pooled), shape=pooled.shape)
            return rewriter.make(node, "max_pool_gradient", (masked, images), window)
    return _before_broadcast(rewriter, node)


def _before_broadcast(rewriter: Rewriter, node: Node) -> Value | None:
    """Works on operands as they were before broadcast_to, and broadcasts the result if need be."""
    sources = rewriter.unbroadcast
    if sources.keys().isdisjoint(node.inputs):
        return None
    narrow = [sources.get(value, value) for value in node.inputs]
    whole = next(value for value in node.inputs if value in sources)
    result = node.outputs[0]
    if all(is_static(value.shape) for value in (result, *narrow)):
        shape = np.broadcast_shapes(*[value.shape for value in narrow])  # type: ignore[arg-type]
        value = rewriter.make(node, node.op, narrow, node.attributes, shape)
        if shape == result.shape:
            return value
        return rewriter.make(node, "broadcast_to", (value, rewriter.sizes(result, node)))
    others = [value for value in node.inputs if value not in sources]
    if any(rewriter.shapes.same(whole, other) for other in others):
        narrow = [sources[value] if value is whole else value for value in node.inputs]
        return rewriter.make(node, node.op, narrow, node.attributes)
    return None


RULES: dict[str, Rule] = {
    **dict.fromkeys(ELEMENTWISE, _before_broadcast),
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "divide": _divide,
    "pow": _pow,
    "negative": _own_inverse,
    "logical_not": _own_inverse,
    "abs": _idempotent,
    "relu": _idempotent,
    "relu_gradient": _relu_gradient,
    "cast": _cast,
    "select": _select,
}
