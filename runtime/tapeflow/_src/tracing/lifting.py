"""The initial value of a variable that is made while tracing."""

from __future__ import annotations

from tapeflow._native import Tensor
from tapeflow._src.base.errors import error
from tapeflow._src.graph.ir import EFFECTS, Node, Value
from tapeflow._src.tracing.replay import replay_node
from tapeflow._src.tracing.symbols import Symbol
from tapeflow._src.tracing.trace import Trace


def lifted(tensor: Tensor) -> Tensor:
    """A symbolic tensor's value, worked out now from the arguments and the variables as they are.

    Call it outside the trace. Of the effects before it, only random streams advance.
    """
    symbol = tensor._handle
    if type(symbol) is not Symbol:
        return tensor
    trace, known = symbol.trace, symbol.trace.lifted_values
    for node in _needed(trace, symbol):
        for value in node.inputs:
            if value not in known:
                known[value] = _argument(trace, value)
        results = replay_node(node, [known[each] for each in node.inputs])
        known.update(zip(node.outputs, results, strict=True))
        trace.lifted_nodes.add(node)
    return known[symbol.value] if symbol.value in known else _argument(trace, symbol.value)


def _needed(trace: Trace, symbol: Symbol) -> list[Node]:
    wanted, streams, nodes = {symbol.value.node}, set(), []
    for node in reversed(trace.nodes):
        if node in trace.lifted_nodes:
            continue
        if node.variable is not None and node.variable._is_random_state and node in wanted:
            streams.add(id(node.variable))
        if node in wanted or (node.op in EFFECTS and id(node.variable) in streams):
            nodes.append(node)
            wanted.update(each.node for each in node.inputs)
    return nodes[::-1]


def _argument(trace: Trace, value: Value) -> Tensor:
    if value not in trace.arguments:
        raise error(
            ValueError,
            f"the initial value of a variable depends on '{value.node.name}', which has no value "
            f"while `{trace.name}` is traced; make the variable outside, or from static shapes",
        )
    return lifted(trace.arguments[value])
