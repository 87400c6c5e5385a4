"""The initial value of a variable that is made while tracing."""

from tapeflow._native import Tensor
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import Tracer
from tapeflow._src.graph.ir import Node, Value
from tapeflow._src.graph.replay import replay_node


class Lifter:
    """Works out values of a growing graph now, from its arguments and the variables as they are.

    Of the effects before a value, only random streams advance.
    """

    def __init__(self, nodes: list[Node], arguments: dict[Value, Tensor]) -> None:
        self._nodes, self._arguments = nodes, arguments
        self._known: dict[Value, Tensor] = {}
        self._done: set[Node] = set()

    def lifted(self, value: Value, tracer: Tracer) -> Tensor:
        for node in self._needed(value):
            results = replay_node(node, [self._given(each, tracer) for each in node.inputs])
            self._known.update(zip(node.outputs, results, strict=True))
            self._done.add(node)
        return self._given(value, tracer)

    def _needed(self, value: Value) -> list[Node]:
        wanted, streams, nodes = {value.node}, set(), []
        for node in reversed(self._nodes):
            if node in self._done:
                continue
            if node.variable is not None and node.variable._is_random_state and node in wanted:
                streams.add(id(node.variable))
            if node in wanted or (node.type.writes and id(node.variable) in streams):
                nodes.append(node)
                wanted.update(each.node for each in node.inputs)
        return nodes[::-1]

    def _given(self, value: Value, tracer: Tracer) -> Tensor:
        if value in self._known:
            return self._known[value]
        if value not in self._arguments:
            raise error(
                ValueError,
                f"the initial value of a variable depends on '{value.node.name}', which has no "
                f"value while `{tracer.name}` is traced; make the variable outside, or from static "
                "shapes",
            )
        return tracer.lifted(self._arguments[value])
