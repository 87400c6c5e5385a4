"""Fuses a product with the additions, scalings and limits that follow it, in place.

Each stays a step of its own in the kernel, so the result has the bits that the separate ops give.
"""

import enum
import math
from collections import Counter

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.dtypes import DType, int64
from tapeflow._src.graph.ir import Graph, Node, Shape, Value, is_static
from tapeflow._src.graph.state import constant_node
from tapeflow._src.passes.programs import FUSED_DTYPES
from tapeflow._src.passes.pruning import give_outputs
from tapeflow._src.passes.shapes import SameShapes, size_of
from tapeflow._src.values.arrays import array_of

# In the order of the native EpilogueAction.
Action = enum.IntEnum("Action", "ADD MULTIPLY AT_LEAST AT_MOST", start=0)

_PRODUCTS = ("matmul", "convolve")
_ACTIONS = {
    "add": Action.ADD,
    "subtract": Action.ADD,
    "multiply": Action.MULTIPLY,
    "relu": Action.AT_LEAST,
    "maximum": Action.AT_LEAST,
    "minimum": Action.AT_MOST,
}
_MOST_STEPS = 8


def fuse_products(graph: Graph, uses: Counter[Value], shapes: SameShapes) -> None:
    """A product takes the place of the node that it absorbs, but never moves past an effect."""
    fuser = _Fuser(uses - Counter(x.inputs[0] for x in graph.nodes if x.op == "shape"), shapes)
    for node in graph.nodes:
        fuser.add(node)
    graph.nodes = tuple(fuser.nodes)


class _Fuser:
    def __init__(self, readers: Counter[Value], shapes: SameShapes) -> None:
        self._readers, self._shapes = readers, shapes
        self.nodes: dict[Node, None] = {}
        # For each product that may still move, and each reshape of one: the product.
        self._movable: dict[Node, Node] = {}
        self._zeros: dict[DType, Value] = {}

    def add(self, node: Node) -> None:
        op = node.op
        if op in _PRODUCTS and node.outputs[0].dtype.name in FUSED_DTYPES:
            self._movable[node] = node
        elif op in _ACTIONS:
            for value in reversed(node.inputs):
                if self._is_open(value) and self._absorb(value, node):
                    return
        elif op == "reshape":
            x = node.inputs[0]
            is_sure = is_static(x.shape) and node.inputs[1].constant is not None
            if is_sure and self._is_open(x) and self._movable[x.node] is x.node:
                self._movable[node] = x.node
        elif op == "shape":
            # A value that was absorbed has the shape of the one that took its place.
            (value,) = node.inputs
            node.inputs = (value.node.outputs[value.index],)
            self._movable.pop(value.node, None)
        elif node.type.has_effect or node.graphs:
            self._movable.clear()
        self.nodes[node] = None

    def _is_open(self, value: Value) -> bool:
        return self._movable.get(value.node) in self._movable and self._readers[value] == 1

    def _absorb(self, value: Value, reader: Node) -> bool:
        last, product = value.node, self._movable[value.node]
        steps, action = len(product.inputs) - 2, _ACTIONS[reader.op]
        operand = self._operand(value, reader) if steps < _MOST_STEPS else None
        if operand is not None and last is not product:
            operand = self._before_reshape(operand, value, product.outputs[0])
        if operand is None:
            return False
        product.op = f"fused_{product.op.removeprefix('fused_')}"
        product.inputs += (operand,)
        product.attributes = (*product.attributes[:steps], int(action), *product.attributes[steps:])
        give_outputs(last, reader.outputs)
        for node in (product, last):
            self.nodes[node] = self.nodes.pop(node)
        return True

    def _operand(self, value: Value, reader: Node) -> Value | None:
        if reader.op == "relu":
            if value.dtype not in self._zeros:
                self._zeros[value.dtype] = self._constant(to_tensor(0, value.dtype))
            return self._zeros[value.dtype]
        (other,) = (each for each in reader.inputs if each is not value)
        if reader.op == "subtract":
            is_small = size_of(other) < size_of(value) and self._shapes.fits(other, value)
            if not is_small or reader.inputs[0] is not value or value.node.op == "reshape":
                return None
            return self._made("negative", [other], other.shape)
        if _ACTIONS[reader.op] < Action.AT_LEAST:
            return other if self._shapes.fits(other, value) else None
        if other.constant is None or other.shape != ():
            return None
        limit = array_of(other.constant).item()
        # Of two zeros the first operand wins, and in the kernel that is the sum.
        is_alike = not math.isnan(limit) and (limit != 0 or reader.inputs[0] is value)
        return other if is_alike else None

    def _before_reshape(self, operand: Value, reshaped: Value, result: Value) -> Value | None:
        """An operand that fits `reshaped`, as one that does the same to the product's result."""
        if operand.shape == ():
            return operand
        if not (operand.shape and reshaped.shape and result.shape and is_static(reshaped.shape)):
            return None
        size, columns = size_of(operand), result.shape[-1]
        axes = [axis for axis, length in enumerate(operand.shape) if length != 1]
        tail = operand.shape[axes[0] :] if axes else ()
        if size == size_of(result):
            shape = result.shape
        elif size == columns and tail == reshaped.shape[len(reshaped.shape) - len(tail) :]:
            shape = (columns,)
        else:
            return None
        if shape == operand.shape:
            return operand
        return self._made("reshape", [operand, self._constant(to_tensor(shape, int64))], shape)

    def _made(self, op: str, inputs: list[Value], shape: Shape) -> Value:
        node = Node(op, inputs, [(inputs[0].dtype, shape)])
        self.nodes[node] = None
        return node.outputs[0]

    def _constant(self, tensor: Tensor) -> Value:
        node = constant_node(tensor)
        self.nodes[node] = None
        return node.outputs[0]
