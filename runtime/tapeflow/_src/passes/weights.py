"""Sets apart what a graph computes from its variables alone, such as a batch normalization's gain.

The executor keeps those results for as long as the variables have the same contents. They are
still read at each call, so an assignment needs to tell nobody.
"""

import itertools
import math

from tapeflow._src.base.dtypes import LIST
from tapeflow._src.graph.ir import (
    PRIMITIVE,
    Graph,
    Instruction,
    Node,
    NodeType,
    Step,
    Value,
    all_nodes,
)
from tapeflow._src.graph.state import CONSTANT, READ
from tapeflow._src.passes.effects import Effects
from tapeflow._src.passes.pruning import prune
from tapeflow._src.passes.shapes import size_of

# Checking the variables takes as long as a few small ops.
_ENOUGH_NODES = 4
_ENOUGH_ELEMENTS = 1024


class _Remember(NodeType):
    """A call of a graph without effects. It exists only on the way to a program."""

    name = "remembered"

    def lower(self, node: Node) -> Instruction:
        return Step.REMEMBER, None, None


_REMEMBER = _Remember()


def with_weights_remembered(graph: Graph) -> Graph:
    """For an optimized graph, which is used up."""
    effects = Effects()
    steady = _steady_nodes(graph, effects)
    rest = [node for node in graph.nodes if node not in steady]
    results = list({x: None for node in rest for x in node.inputs if _is_computed(x, steady)})
    if not results:
        return graph
    # The two graphs may share nodes and values, as a program only numbers them.
    inner = Graph((), list(steady), results, "weights")
    prune(inner, effects)
    reads = [node for node in inner.nodes if node.type is READ]
    inner.inputs = tuple([node.outputs[0] for node in reads])
    inner.nodes = tuple([node for node in inner.nodes if node.type is not READ])
    kept, steps = sum(map(size_of, results)), sum(x.type is PRIMITIVE for x in inner.nodes)
    is_slight = steps < _ENOUGH_NODES and kept < _ENOUGH_ELEMENTS
    if is_slight or kept > sum(map(size_of, inner.inputs)):
        return graph

    remembered = Node(_REMEMBER, inner.inputs, [x.kind for x in results], graphs=(inner,))
    replaced = dict(zip(results, remembered.outputs, strict=True))
    for node in rest:
        node.inputs = tuple([replaced.get(each, each) for each in node.inputs])
    later = [node for node in graph.nodes if node.type is not READ or node not in steady]
    early = [node for node in steady if node.type is READ]
    outer = Graph(graph.inputs, [*early, remembered, *later], graph.outputs, graph.name)
    prune(outer, effects)
    return outer


def _steady_nodes(graph: Graph, effects: Effects) -> dict[Node, None]:
    """Those before the first effect that depend on no input, and on no variable that is written."""
    written = {id(node.variable) for node in all_nodes(graph) if node.type.writes}
    steady: dict[Node, None] = {}
    for node in itertools.takewhile(lambda each: not effects.of(each), graph.nodes):
        if node.type is CONSTANT or node.type is READ:
            is_steady = id(node.variable) not in written and size_of(node.outputs[0]) < math.inf
        else:
            is_steady = node.type is PRIMITIVE and all(x.node in steady for x in node.inputs)
            is_steady = is_steady and _does_not_grow(node)
        if is_steady:
            steady[node] = None
    return steady


def _does_not_grow(node: Node) -> bool:
    room = sum(map(size_of, node.inputs))
    return all(each.dtype is not LIST and size_of(each) <= room for each in node.outputs)


def _is_computed(value: Value, steady: dict[Node, None]) -> bool:
    """To keep a variable's own buffer would gain nothing, and make its next update copy it."""
    if value.node not in steady:
        return False
    while value.node.op == "reshape":
        value = value.node.inputs[0]
    return value.node.type is PRIMITIVE
