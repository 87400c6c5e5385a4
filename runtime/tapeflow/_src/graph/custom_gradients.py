"""Custom gradients in graphs, where they outlive the Python function that defined them."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from tapeflow._native import Operand, Tensor, call_unrecorded, record_op, to_tensor
from tapeflow._src.errors import error
from tapeflow._src.graph import lists
from tapeflow._src.graph.ir import CustomGradient, Graph, Node, kind_of
from tapeflow._src.graph.trace import Trace, current_trace, required_trace
from tapeflow._src.primitives import p
from tapeflow._src.variable import Variable

# A gradient function may use the very function that it belongs to.
_HIGHEST_ORDER = 4
_order: ContextVar[int] = ContextVar("order", default=0)


def emit_custom(
    sources: list[Operand], ys: list[Tensor], backward: Callable[[list[Any]], list[Any]]
) -> list[Tensor]:
    """`ys` anew, from a node that holds the traced `backward`."""
    places = sorted(range(len(sources)), key=lambda i: isinstance(sources[i], Variable))
    xs = [each for each in sources if isinstance(each, Tensor)]
    variables = tuple(each for each in sources if isinstance(each, Variable))
    graphs: tuple[Graph, ...] = ()
    captures: list[Tensor] = []
    payload = CustomGradient(variables, (), f"a graph keeps it only to order {_HIGHEST_ORDER}")
    if _order.get() < _HIGHEST_ORDER:
        inner, token = Trace("custom_gradient"), _order.set(_order.get() + 1)
        try:
            with inner.active():
                gradients = backward([inner.add_input(kind_of(y), "gradient") for y in ys])
                reached = tuple(n for n, i in enumerate(places) if gradients[i] is not None)
                graph, captures = inner.finish([to_tensor(gradients[places[n]]) for n in reached])
            graphs, payload = (graph,), CustomGradient(variables, reached)
        except Exception as cause:  # noqa: BLE001 - it matters only if the gradient is asked for.
            payload = CustomGradient(variables, (), f"{type(cause).__name__}: {cause}")
        finally:
            _order.reset(token)
    inputs = [*ys, *xs, *captures]
    return required_trace().emit(
        "custom_gradient", inputs, map(kind_of, ys), (len(xs),), payload, graphs
    )


def replay_custom(node: Node, inputs: list[Tensor]) -> list[Tensor]:
    from tapeflow._src.graph.calls import call_graph  # It replays, in turn.

    count, payload = len(node.outputs), node.payload
    ys, xs, captures = (
        inputs[:count],
        inputs[count:][: node.attributes[0]],
        inputs[count:][node.attributes[0] :],
    )
    if trace := current_trace():
        results = trace.emit(
            node.op, inputs, map(kind_of, ys), node.attributes, payload, node.graphs
        )
    else:
        results = call_unrecorded(lambda: [p.identity(y) for y in ys])

    def backward(upstream: list[Tensor | None]) -> list[Any]:
        if not node.graphs:
            raise error(ValueError, f"a custom gradient could not be traced: {payload.failure}")
        seeds = [lists.zeros_like(y) if g is None else g for g, y in zip(upstream, ys, strict=True)]
        found = dict(
            zip(payload.reached, call_graph(node.graphs[0], seeds + captures), strict=True)
        )
        return [found.get(i) for i in range(len(xs) + len(payload.variables))]

    record_op([*xs, *payload.variables], results, backward)
    return results
