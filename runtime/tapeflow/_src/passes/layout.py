"""Removes and merges the nodes that only move elements or ask for shapes."""

import math
from typing import cast

from tapeflow._src.base import dtypes
from tapeflow._src.graph.ir import Node, Value, is_static
from tapeflow._src.passes.rewriter import Rewriter, Rule
from tapeflow._src.passes.shapes import REDUCTIONS, size_of
from tapeflow._src.values.arrays import array_of

_NUMBERS_PER_AXIS = 5  # Of a window, whose last two are the padding.


def _has_wanted_shape(rewriter: Rewriter, node: Node) -> bool:
    """For a node whose operands are a value and the shape to give it."""
    x, sizes = node.inputs
    if sizes.node.op == "shape":
        return rewriter.shapes.same(x, sizes.node.inputs[0])
    return sizes.constant is not None and rewriter.shapes.same(x, node.outputs[0])


def _reshaped(rewriter: Rewriter, node: Node) -> Value:
    """The node's first operand in the static shape of its result."""
    return rewriter.make(node, "reshape", (node.inputs[0], rewriter.sizes(node.outputs[0], node)))


def _shape(rewriter: Rewriter, node: Node) -> Value | None:
    (x,) = node.inputs
    if is_static(x.shape):
        return rewriter.sizes(x, node)
    first = rewriter.shapes.first_like(x)
    return None if first is x else rewriter.make(node, "shape", (first,))


def _reshape_or_broadcast(rewriter: Rewriter, node: Node) -> Value | None:
    x, sizes = node.inputs
    if _has_wanted_shape(rewriter, node):
        return x
    # An inner node may go only if both are sure to succeed, as each might fail without the other.
    inner = x.node
    if inner.op != node.op or inner.inputs[1].constant is None or sizes.constant is None:
        return None
    if all(is_static(each.shape) for each in (inner.inputs[0], x, node.outputs[0])):
        return rewriter.make(node, node.op, (inner.inputs[0], sizes))
    return None


def _sum_to(rewriter: Rewriter, node: Node) -> Value | None:
    return node.inputs[0] if _has_wanted_shape(rewriter, node) else None


def _ensure_shape(rewriter: Rewriter, node: Node) -> Value | None:
    (x,) = node.inputs
    if x.shape is None or len(x.shape) != len(node.attributes):
        return None
    pairs = zip(x.shape, node.attributes, strict=True)
    return x if all(wanted in (-1, size) for size, wanted in pairs) else None


def _reduction(rewriter: Rewriter, node: Node) -> Value | None:
    (x,), axes = node.inputs, node.attributes[1:]
    if not axes:
        return x
    is_known = x.shape is not None and is_static(x.shape) and is_static(node.outputs[0].shape)
    if is_known and all(x.shape[axis] == 1 for axis in axes):  # type: ignore[index]
        return _reshaped(rewriter, node)
    return None


def _permutation(node: Node) -> list[int] | None:
    """That of a transpose, if it is known to be valid."""
    if node.op != "transpose" or node.inputs[0].shape is None or node.outputs[0].shape is None:
        return None
    return [axis % len(node.attributes) for axis in node.attributes]


def _transpose(rewriter: Rewriter, node: Node) -> Value | None:
    (x,), order = node.inputs, _permutation(node)
    if order is None or x.shape is None:
        return None
    if order == sorted(order):
        return x
    if (first := _permutation(x.node)) is not None:
        return rewriter.make(node, "transpose", x.node.inputs, tuple(first[axis] for axis in order))
    moved = [axis for axis in order if x.shape[axis] != 1]
    if moved == sorted(moved) and is_static(x.shape) and is_static(node.outputs[0].shape):
        return _reshaped(rewriter, node)
    return None


def _concat(rewriter: Rewriter, node: Node) -> Value | None:
    return node.inputs[0] if len(node.inputs) == 1 and node.inputs[0].shape else None


def _as_given(index: Value) -> Value:
    """An index of `x[i]` before it became an int64 vector, as the slice takes it that way too."""
    if index.node.op == "reshape" and index.shape == (1,) and index.node.inputs[0].shape == ():
        index = index.node.inputs[0]
    if index.node.op == "cast" and index.node.inputs[0].dtype is dtypes.int32:
        index = index.node.inputs[0]
    return index


def _slice(rewriter: Rewriter, node: Node) -> Value | None:
    inputs = (node.inputs[0], *map(_as_given, node.inputs[1:]))
    return None if inputs == node.inputs else rewriter.make(node, "slice", inputs, node.attributes)


def absorb_transposes(rewriter: Rewriter, node: Node) -> Value | None:
    """Lets matmul read an operand whose last two axes were swapped."""
    inputs, flags = list(node.inputs), list(node.attributes)
    for i, value in enumerate(node.inputs):
        order = _permutation(value.node) or []
        if order == [*range(len(order) - 2), len(order) - 1, len(order) - 2]:
            inputs[i], flags[i] = value.node.inputs[0], int(not flags[i])
    if tuple(flags) == node.attributes:
        return None
    return rewriter.make(node, "matmul", inputs, tuple(flags))


def absorb_padding(rewriter: Rewriter, node: Node) -> Value | None:
    """Lets a convolution add the zeros that `pad` has put around its images."""
    (padded, filters), (is_same, *window) = node.inputs, node.attributes
    margins = _margins(rewriter, padded)
    if is_same or not margins or not is_static(node.outputs[0].shape):
        return None
    # The order of a lone filter's sums depends on how its images lie in memory.
    if margins[0] != (0, 0) or margins[-1] != (0, 0) or (filters.shape or (1,))[-1] == 1:
        return None
    for axis, (before, after) in enumerate(margins[1:-1]):
        window[axis * _NUMBERS_PER_AXIS + 3] += before
        window[axis * _NUMBERS_PER_AXIS + 4] += after
    return rewriter.make(node, "convolve", (padded.node.inputs[1], filters), (0, *window))


def _margins(rewriter: Rewriter, padded: Value) -> list[tuple[int, int]] | None:
    """The zeros before and after each axis, if the value is another with just those around it."""
    if padded.node.op != "update_slice" or any(padded.node.attributes):
        return None
    background, x, *bounds = padded.node.inputs
    number = rewriter.numbers.get(rewriter.unbroadcast.get(background, background))
    if number != 0 or math.copysign(1, number) < 0:
        return None
    if not all(0 < size_of(each) < math.inf for each in (x, padded)):
        return None
    known = [array_of(each.constant).tolist() for each in bounds if each.constant is not None]
    inner, outer = cast("tuple[list[int], list[int]]", (x.shape, padded.shape))
    if len(known) < len(bounds) or len(inner) != len(outer) or known[2] != [1] * len(inner):
        return None
    margins = [(b, whole - b - n) for b, n, whole in zip(known[0], inner, outer, strict=True)]
    return margins if min(map(min, margins)) >= 0 else None


RULES: dict[str, Rule] = {
    "shape": _shape,
    "reshape": _reshape_or_broadcast,
    "broadcast_to": _reshape_or_broadcast,
    "sum_to": _sum_to,
    "ensure_shape": _ensure_shape,
    "transpose": _transpose,
    "concat": _concat,
    "slice": _slice,
    **dict.fromkeys(REDUCTIONS, _reduction),
}
