"""Running a graph op by op in the current context, so that tapes and traces see each op."""

from collections.abc import Sequence

from tapeflow._native import Tensor
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.graph import naming
from tapeflow._src.graph.checking import kinds_of, require_form
from tapeflow._src.graph.ir import Graph, Instruction, Node, NodeType, Record, Step, Tables, Value


def replay(graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    tensors: dict[Value, Tensor] = dict(zip(graph.inputs, inputs, strict=True))
    run = replay_node if executing_eagerly() else retrace_node
    for node in graph.nodes:
        results = run(node, [tensors[each] for each in node.inputs])
        tensors.update(zip(node.outputs, results, strict=True))
    return [tensors[each] for each in graph.outputs]


def replay_node(node: Node, inputs: list[Tensor]) -> list[Tensor]:
    if not node.device:
        return node.type.replay(node, inputs)
    with node.device.block():
        return node.type.replay(node, inputs)


def retrace_node(node: Node, inputs: list[Tensor]) -> list[Tensor]:
    """The new nodes get this one's name and site, and their values what is known of its shapes."""
    token = naming.original.set(node)
    try:
        results = replay_node(node, inputs)
    finally:
        naming.original.reset(token)
    for value, result in zip(node.outputs, results, strict=True):
        if result._handle is not None:
            result._handle.refine(result, value.shape)
    return results


class _Call(NodeType):
    """Its inputs and outputs are those of its graph."""

    name = "call"
    graph_counts = (1,)

    def replay(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        return replay(node.graphs[0], inputs)

    def lower(self, node: Node) -> Instruction:
        return Step.CALL, None, None

    def load(self, node: Node, record: Record, tables: Tables) -> None:
        require_form(node, kinds_of(node.graphs[0].inputs), kinds_of(node.graphs[0].outputs))


CALL = _Call()
