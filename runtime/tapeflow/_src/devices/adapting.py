"""Making a graph that was traced with no replicas, such as a loaded one, fit for them."""

from __future__ import annotations

from collections.abc import Callable

from tapeflow._native import Tensor
from tapeflow._src.base.errors import error
from tapeflow._src.base.scope import (
    DENSE_GRADIENT,
    SPARSE_GRADIENT,
    SUM_OVER_REPLICAS,
    UNMARKED_STEP,
)
from tapeflow._src.graph.ir import Graph, Node, Value, all_nodes
from tapeflow._src.graph.replay import retrace_node
from tapeflow._src.tracing.trace import Trace
from tapeflow._src.values.synchronization import VariableAggregation

_Change = Callable[[Tensor], Tensor]


def adapted(graph: Graph, distinct: _Change, summed: _Change, sums_gradients: bool) -> Graph:
    """With `distinct` applied to the state of each draw, and `summed` to each marked value."""
    marks = [SUM_OVER_REPLICAS, DENSE_GRADIENT] if sums_gradients else [SUM_OVER_REPLICAS]
    if sums_gradients:
        _require_summable(graph)
    if not any(_state_read_for(node) or _has_mark(node, marks) for node in all_nodes(graph)):
        return graph
    trace, states = Trace(graph.name), set(map(_state_read_for, graph.nodes))
    tensors = {each: trace.add_input(each.kind, each.node.name) for each in graph.inputs}
    with trace.active():
        for node in graph.nodes:
            inputs = [tensors[each] for each in node.inputs]
            if _has_mark(node, marks):
                tensors[node.outputs[0]] = summed(inputs[0])
                continue
            if _state_read_for(node):
                inputs[0] = distinct(inputs[0])
            elif node.op == "custom_gradient":  # That of `recompute_grad` draws the same again.
                pairs = zip(node.inputs, inputs, strict=True)
                inputs = [distinct(x) if value in states else x for value, x in pairs]
            twin = node.with_inputs(node.inputs)
            twin.graphs = tuple(adapted(x, distinct, summed, sums_gradients) for x in node.graphs)
            tensors.update(zip(node.outputs, retrace_node(twin, inputs), strict=True))
    return trace.finish([tensors[each] for each in graph.outputs])[0]


def _has_mark(node: Node, marks: list[str]) -> bool:
    return node.op == "identity" and any(f"{mark}/" in node.name for mark in marks)


def _require_summable(graph: Graph) -> None:
    """Joining rows would change the graph's shapes, and aggregation would sum a second time."""
    nodes = list(all_nodes(graph))
    if any(node.name.startswith(UNMARKED_STEP) for node in nodes):
        raise error(
            ValueError,
            f"{graph.name}() was saved in a format that does not show its optimizer's gradients, "
            "so they cannot be summed over the replicas; save the model again from its Python "
            "code, or compute and apply the gradients outside this function",
        )
    written = (x for node in nodes if node.type.writes and (x := node.variable) is not None)
    is_summed = any(x.trainable and x.aggregation is VariableAggregation.SUM for x in written)
    marks = [SPARSE_GRADIENT, DENSE_GRADIENT] if is_summed else [SPARSE_GRADIENT]
    if any(_has_mark(node, marks) for node in nodes):
        raise error(
            ValueError,
            f"{graph.name}() was traced outside strategy.run, and its optimizer's gradients cannot "
            "be summed over the replicas, as they are sparse or for a variable whose aggregation "
            "is SUM; give run the tf.function itself, or apply the gradients outside this function",
        )


def _state_read_for(node: Node) -> Value | None:
    """If the node draws from a stream or a generator as one device would, the state as read."""
    if node.op not in ("random_uniform", "random_normal"):
        return None
    state = node.inputs[0]
    if state.node.op == "subtract":  # A stream is read after it has taken its step.
        state = state.node.inputs[0]
    variable = state.node.variable
    return state if variable is not None and variable._is_random_state else None
