"""The gradient of an eager call, as a graph that tapes can differentiate in turn.

What a call saves for its first derivative has no history. So for a higher one, a graph repeats
the call without its effects, from the values that its variables had before it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tapeflow._native import Operand, primitives
from tapeflow._src.graph.inference import primitive_node
from tapeflow._src.graph.ir import (
    Graph,
    Node,
    Value,
    all_nodes,
    kind_of,
    new_input,
    per_graph,
    variables_of,
)
from tapeflow._src.graph.replay import CALL
from tapeflow._src.graph.state import READ, UPDATE
from tapeflow._src.tracing.effects import ASSERT, PRINT
from tapeflow._src.tracing.layout import Layout
from tapeflow._src.tracing.recording import Recording
from tapeflow._src.values.variable import Variable

# Keeping the value of a variable makes the next write copy it.
_MOST_ELEMENTS_COPIED = 2**20


class Repetition(NamedTuple):
    graph: Graph  # Takes the call's inputs and then the values of `variables`.
    variables: list[Variable]
    written: frozenset[int]  # By id.


@per_graph
def repetition_of(graph: Graph) -> Repetition | None:
    """None if the graph has an effect that its results may depend on."""
    written = {id(node.variable): node.variable for node in all_nodes(graph) if node.type.writes}
    sizes = [each.shape.num_elements() or 0 for each in written.values() if each is not None]
    if sum(sizes) > _MOST_ELEMENTS_COPIED or not _can_repeat(graph, may_write=True):
        return None
    variables = variables_of(graph)
    return Repetition(_pure(graph, variables), variables, frozenset(written))


def gradient_graph(
    repetition: Repetition, watched: Sequence[bool], within: list[Operand], seeded: Sequence[bool]
) -> tuple[Graph, Layout]:
    """Takes what the repetition does, then the seeds. Gives the sources' gradients."""
    tracked = set(map(id, within))
    constants = [each for each in within if not isinstance(each, Variable)]
    of_values = [id(each) in tracked for each in repetition.variables]
    recording = Recording(repetition.graph, [*watched, *of_values], constants)
    trace = recording.trace
    seeds = [
        trace.add_input(kind_of(y), "gradient") if on else None
        for y, on in zip(recording.outputs, seeded, strict=True)
    ]
    with trace.active():
        gradients = recording.gradients(recording.outputs, seeds)
        held = [*(each for each in repetition.variables if id(each) in tracked), *constants]
        count = sum(watched)
        by_id = dict(zip(map(id, held), gradients[count:], strict=True))
        layout, outputs = Layout.of(gradients[:count] + [by_id[id(each)] for each in within])
    return trace.finish(outputs)[0], layout


def _can_repeat(graph: Graph, may_write: bool) -> bool:
    for node in graph.nodes:
        if node.type.writes:
            is_fine = may_write
        elif node.type.passes_through:  # A custom gradient may name variables.
            is_fine = node.type.rebound(node.payload, id) == node.payload
        else:
            is_fine = not node.type.has_effect or node.type in (PRINT, ASSERT)
        inner_may_write = may_write and node.type is CALL
        if not is_fine or not all(_can_repeat(each, inner_may_write) for each in node.graphs):
            return False
    return True


def _pure(graph: Graph, variables: list[Variable]) -> Graph:
    inputs = [new_input(*each.kind, each.node.name) for each in graph.inputs]
    values = [new_input(*kind_of(each), "value") for each in variables]
    nodes: list[Node] = []
    outputs = _copied(graph, inputs, dict(zip(map(id, variables), values, strict=True)), nodes)
    return Graph(inputs + values, nodes, outputs, graph.name)


def _copied(
    graph: Graph, inputs: list[Value], values: dict[int, Value], nodes: list[Node]
) -> list[Value]:
    """Appends to `nodes`, and keeps in `values` what each variable holds by then."""
    new = dict(zip(graph.inputs, inputs, strict=True))
    for node in graph.nodes:
        given = [new[each] for each in node.inputs]
        results: Sequence[Value] = ()
        if node.type is CALL:
            results = _copied(node.graphs[0], given, values, nodes)
        elif node.type is READ:
            results = [values[id(node.variable)]]
        elif node.type.writes:
            if node.type is UPDATE:
                update, operands = primitives[node.payload.primitive], [values[id(node.variable)]]
                nodes.append(primitive_node(update, operands + given, node.attributes))
                given = list(nodes[-1].outputs)
            nodes.append(primitive_node(primitives["stop_gradient"], given, ()))
            values[id(node.variable)] = nodes[-1].outputs[0]
        elif not node.type.has_effect:
            # Every kind of node takes its captures last, and so do its graphs.
            read = {id(each): each for inner in node.graphs for each in variables_of(inner)}
            nodes.append(node.with_inputs(given + [values[key] for key in read]))
            nodes[-1].graphs = tuple(_pure(inner, [*read.values()]) for inner in node.graphs)
            results = nodes[-1].outputs
        new.update(zip(node.outputs, results, strict=True))
    return [new[each] for each in graph.outputs]
