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
    if not any(_state_read_for(node) or _is_unsummed(node) for node in all_nodes(graph)):
        return graph
    trace, states = Trace(graph.name), set(map(_state_read_for, graph.nodes))
    tensors = {each: trace.add_input(each.kind, each.node.name) for each in graph.inputs}
    with trace.active():
        for node in graph.nodes:
            inputs = [tensors[each] for each in node.inputs]
            if _is_unsummed(node):
                tensors[node.outputs[0]] = summed(inputs[0])
                continue
            if _state_read_for(node):
                inputs[0] = distinct(inputs[0])
            elif node.op == "custom_gradient":  # That of `recompute_grad` draws the same again.
                pairs = zip(node.inputs, inputs, strict=True)
                inputs = [distinct(x) if value in states else x for value, x in pairs]
            twin = node.with_inputs(node.inputs)
            twin.graphs = tuple(adapted(each, distinct, summed) for each in node.graphs)
            tensors.update(zip(node.outputs, retrace_node(twin, inputs), strict=True))
    return trace.finish([tensors[each] for each in graph.outputs])[0]


def _is_unsummed(node: Node) -> bool:
    return node.op == "identity" and f"{SUM_OVER_REPLICAS}/" in node.name


def _state_read_for(node: Node) -> Value | None:
    """If the node draws from a stream or a generator as one device would, the state as read."""
    if node.op not in ("random_uniform", "random_normal"):
        return None
    state = node.inputs[0]
    if state.node.op == "subtract":  # A stream is read after it has taken its step.
        state = state.node.inputs[0]
    variable = state.node.variable
    return state if variable is not None and variable._is_random_state else None
