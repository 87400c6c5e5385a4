"""Making a graph that was traced with no replicas, such as a loaded one, fit for them."""

from __future__ import annotations

from collections.abc import Callable

from tapeflow._native import Tensor
from tapeflow._src.base.scope import SUM_OVER_REPLICAS
from tapeflow._src.graph.ir import Graph, Node, Value, all_nodes
from tapeflow._src.graph.replay import retrace_node
from tapeflow._src.tracing.trace import Trace

_Change = Callable[[Tensor], Tensor]


def adapted(graph: Graph, distinct: _Change, summed: _Change) -> Graph:
    """With `distinct` applied to the state of each draw, and `summed` to each marked value."""
    if not any(_is_shared_draw(node) or _is_unsummed(node) for node in all_nodes(graph)):
        return graph
    trace = Trace(graph.name)
    tensors = {each: trace.add_input(each.kind, each.node.name) for each in graph.inputs}
    with trace.active():
        for node in graph.nodes:
            inputs = [tensors[each] for each in node.inputs]
            if _is_unsummed(node):
                tensors[node.outputs[0]] = summed(inputs[0])
                continue
            if _is_shared_draw(node):
                inputs[0] = distinct(inputs[0])
            twin = node.with_inputs(node.inputs)
            twin.graphs = tuple(adapted(each, distinct, summed) for each in node.graphs)
            tensors.update(zip(node.outputs, retrace_node(twin, inputs), strict=True))
    return trace.finish([tensors[each] for each in graph.outputs])[0]


def _is_unsummed(node: Node) -> bool:
    return node.op == "identity" and f"{SUM_OVER_REPLICAS}/" in node.name


def _is_shared_draw(node: Node) -> bool:
    return node.op in ("random_uniform", "random_normal") and _is_stream_state(node.inputs[0])


def _is_stream_state(value: Value) -> bool:
    """A generator's state as it was read, or a stream's, less the step that it has just taken."""
    source = value.node.inputs[0].node if value.node.op == "subtract" else value.node
    return source.variable is not None and source.variable._is_random_state
