"""Proofs that two values have one shape, even where its sizes are unknown."""

import math
from collections.abc import Hashable

from tapeflow._src.graph.ir import Node, Shape, Value, is_static
from tapeflow._src.passes.programs import OPERATIONS

# Their result has the shape that their operands broadcast to, and they work element by element.
ELEMENTWISE = frozenset(OPERATIONS) | {"cast", "logical_not"}
_LIKE_OPERANDS = ELEMENTWISE | {"softmax", "log_softmax"}
_LIKE_SHAPE_OPERAND = frozenset({"broadcast_to", "reshape", "sum_to"})


def size_of(value: Value) -> float:
    """The number of elements, or infinity if that is unknown."""
    shape = value.shape
    return math.inf if shape is None or None in shape else math.prod(shape)  # type: ignore[arg-type]


def _broadcasts_into(small: Shape, large: Shape) -> bool:
    """Whether `small` leaves `large` as it is when the two are broadcast, at any unknown sizes."""
    if small == ():
        return True
    if small is None or large is None or len(small) > len(large):
        return False
    pairs = zip(reversed(small), reversed(large), strict=False)
    return all(size == 1 or (size is not None and size == other) for size, other in pairs)


class SameShapes:
    """Sorts the values of a graph, whose nodes it is shown in order, into sets of one shape."""

    def __init__(self) -> None:
        self._first: dict[Value, Value] = {}

    def note(self, node: Node) -> None:
        op, inputs = node.op, node.inputs
        if op in _LIKE_OPERANDS:
            if is_static(node.outputs[0].shape):
                return
            for widest in inputs:
                if all(self.fits(each, widest) for each in inputs):
                    self._first[node.outputs[0]] = self.first_like(widest)
                    return
        elif op in _LIKE_SHAPE_OPERAND and inputs[1].node.op == "shape":
            self._first[node.outputs[0]] = self.first_like(inputs[1].node.inputs[0])

    def first_like(self, value: Value) -> Value:
        return self._first.get(value, value)

    def key(self, value: Value) -> Hashable:
        """Equal only for values of one shape."""
        shape = value.shape
        return self._first.get(value, value) if shape is None or None in shape else shape

    def same(self, a: Value, b: Value) -> bool:
        return self.key(a) == self.key(b)

    def fits(self, small: Value, large: Value) -> bool:
        """Whether broadcasting the two is sure to give the shape of `large`."""
        return self.same(small, large) or _broadcasts_into(small.shape, large.shape)
