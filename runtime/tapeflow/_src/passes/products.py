"""Fuses a product with the addition and the relu that follow it, in place."""

from collections import Counter

from tapeflow._src.graph.ir import Graph, Node, Value
from tapeflow._src.passes.programs import FUSED_DTYPES
from tapeflow._src.passes.pruning import give_outputs
from tapeflow._src.passes.shapes import SameShapes

# For each product, the place of the relu flag among the attributes of its fused form.
_RELU_FLAG = {"matmul": 2, "convolve": 0}


def fuse_products(graph: Graph, uses: Counter[Value], shapes: SameShapes) -> None:
    """A product takes the place of the node that it absorbs, but never moves past an effect."""
    measured = Counter(node.inputs[0] for node in graph.nodes if node.op == "shape")
    nodes: dict[Node, None] = {}
    movable: dict[Node, str] = {}  # Each with its op before fusion.
    for node in graph.nodes:
        op = node.op
        if op in _RELU_FLAG and node.outputs[0].dtype.name in FUSED_DTYPES:
            movable[node] = op
        elif op in ("add", "relu"):
            for value in reversed(node.inputs):
                product = value.node
                if (
                    product in movable
                    and uses[value] - measured[value] == 1
                    and _absorb(product, _RELU_FLAG[movable[product]], node, shapes)
                ):
                    del nodes[product]
                    node = product
                    break
        elif op == "shape":
            # A value that was absorbed has the shape of the one that took its place.
            (value,) = node.inputs
            node.inputs = (value.node.outputs[value.index],)
            movable.pop(value.node, None)
        elif node.type.has_effect or node.graphs:
            movable.clear()
        nodes[node] = None
    graph.nodes = tuple(nodes)


def _absorb(product: Node, flag: int, reader: Node, shapes: SameShapes) -> bool:
    before, after = product.attributes[:flag], product.attributes[flag:]
    if reader.op == "relu":
        if product.op in _RELU_FLAG:
            return False
        product.attributes = (*before, 1, *after[1:])
    else:
        (addend,) = (value for value in reader.inputs if value.node is not product)
        if product.op not in _RELU_FLAG or not shapes.fits(addend, product.outputs[0]):
            return False
        product.op, product.attributes = f"fused_{product.op}", (*before, 0, *after)
        product.inputs += (addend,)
    give_outputs(product, reader.outputs)
    return True
