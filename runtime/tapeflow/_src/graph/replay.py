"""Running a graph op by op in the current context, so that tapes and traces see each op."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from tapeflow._native import (
    Tensor,
    assign_variable,
    call_unrecorded,
    primitives,
    to_tensor,
    update_variable,
)
from tapeflow._src.graph import branches, custom_gradients, effects, loops
from tapeflow._src.graph.ir import Graph, Node, Value
from tapeflow._src.graph.symbols import refined
from tapeflow._src.graph.trace import current_trace
from tapeflow._src.primitives import p


def replay(graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    tensors: dict[Value, Tensor] = dict(zip(graph.inputs, inputs, strict=True))
    trace = current_trace()
    outer = trace.namer.original if trace else None
    try:
        for node in graph.nodes:
            if trace:
                trace.namer.original = node
            results = replay_node(node, [tensors[each] for each in node.inputs])
            for value, result in zip(node.outputs, results, strict=True):
                tensors[value] = refined(result, value.shape) if trace else result
    finally:
        if trace:
            trace.namer.original = outer
    return [tensors[each] for each in graph.outputs]


def replay_node(node: Node, inputs: list[Tensor]) -> list[Tensor]:
    if not node.device:
        return _replay_here(node, inputs)
    from tapeflow._src.devices.placement import placed

    with placed(*node.device):
        return _replay_here(node, inputs)


def _replay_here(node: Node, inputs: list[Tensor]) -> list[Tensor]:
    op = node.op
    if op in primitives:
        return primitives[op].apply(inputs, node.attributes)
    if op == "constant":
        return [node.payload]
    if op == "read_variable":
        return [to_tensor(node.payload)]
    if op == "assign_variable":
        assign_variable(node.payload, inputs[0])
        return []
    if op == "update_variable":
        variable, primitive = node.payload
        update_variable(variable, primitives[primitive], *inputs, node.attributes)
        return []
    if op == "call":
        return replay(node.graphs[0], inputs)
    if op == "cond":
        if current_trace():
            return branches.emit_cond(inputs[0], node.graphs, inputs[1:])
        return replay(node.graphs[0 if inputs[0] else 1], inputs[1:])
    if op == "while":
        emit = loops.emit_while if current_trace() else _replay_while
        return emit(node.graphs, inputs, node.attributes[0])
    if op == "custom_gradient":
        return custom_gradients.replay_custom(node, inputs)
    return effects.effect(op, inputs, node.payload, [each.kind for each in node.outputs])


def _replay_while(graphs: Sequence[Graph], inputs: list[Tensor], carried: int) -> list[Tensor]:
    test, body = graphs
    collected = [p.list_new(0) for _ in body.outputs[carried:]]
    rounds = 0
    while call_unrecorded(functools.partial(replay, test, inputs))[0]:
        outputs = replay(body, inputs)
        inputs = outputs[:carried] + inputs[carried:]
        pairs = zip(collected, outputs[carried:], strict=True)
        collected = [p.list_set(items, rounds, item, True) for items, item in pairs]
        rounds += 1
    return inputs[:carried] + collected
