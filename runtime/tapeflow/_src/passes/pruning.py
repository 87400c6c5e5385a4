"""Removes what neither an output nor an effect needs, in place.

That includes results of a cond, values that a loop carries or collects, and captures. One search
covers all the nested graphs, so a value that only feeds its own next round is found dead at once.
"""

from collections.abc import Sequence

from tapeflow._src.graph.ir import Graph, Node, Value
from tapeflow._src.passes.effects import Effects


def prune(graph: Graph, effects: Effects) -> None:
    _Needs(graph, effects).sweep(graph)


def _pick(values: Sequence[Value], places: Sequence[int]) -> tuple[Value, ...]:
    return tuple([values[i] for i in places])


def give_outputs(node: Node, outputs: Sequence[Value]) -> None:
    """Makes existing values the outputs of a node, so that their readers need no change."""
    node.outputs = tuple(outputs)
    for index, value in enumerate(outputs):
        value.node, value.index = node, index


class _Needs:
    def __init__(self, graph: Graph, effects: Effects) -> None:
        self._effects = effects
        self._nodes: set[Node] = set()
        self._values: set[Value] = set()
        # What a value needs on the other side of a graph's border.
        self._across: dict[Value, Sequence[Value]] = {}
        self._pending = list(graph.outputs)
        self._need_effects(graph)
        while self._pending:
            value = self._pending.pop()
            if value not in self._values:
                self._values.add(value)
                if value.node not in self._nodes:
                    self._need(value.node)
                if value in self._across:
                    self._pending += self._across[value]

    def _need_effects(self, graph: Graph) -> None:
        for node in filter(self._effects.of, graph.nodes):
            self._need(node)

    def _need(self, node: Node) -> None:
        self._nodes.add(node)
        if node.op == "cond":
            self._pending.append(node.inputs[0])
            for i, output in enumerate(node.outputs):
                self._across[output] = [branch.outputs[i] for branch in node.graphs]
            for branch in node.graphs:
                for own, capture in zip(branch.inputs, node.inputs[1:], strict=True):
                    self._across[own] = (capture,)
                self._need_effects(branch)
        elif node.op == "while":
            (test, body), (carried,) = node.graphs, node.attributes
            self._pending += test.outputs
            for i, given in enumerate(node.inputs):
                needed = node.outputs[i] if i < carried else given
                self._across[test.inputs[i]] = self._across[body.inputs[i]] = (needed,)
            for i, output in enumerate(node.outputs):
                self._across[output] = (body.outputs[i], *node.inputs[i : min(i + 1, carried)])
            self._need_effects(test)
            self._need_effects(body)
        else:
            self._pending += node.inputs

    def sweep(self, graph: Graph) -> None:
        graph.nodes = tuple([node for node in graph.nodes if node in self._nodes])
        for node in graph.nodes:
            if node.op in ("cond", "while"):
                self._narrow(node)

    def _narrow(self, node: Node) -> None:
        is_loop = node.op == "while"
        carried = node.attributes[0] if is_loop else 0
        outputs = [i for i, value in enumerate(node.outputs) if value in self._values]
        still_carried = [i for i in outputs if i < carried]
        inputs = still_carried + [
            i
            for i in range(carried, len(node.graphs[0].inputs))
            if any(graph.inputs[i] in self._values for graph in node.graphs)
        ]
        for graph in node.graphs:
            graph.inputs = _pick(graph.inputs, inputs)
            self.sweep(graph)
        for graph in node.graphs[1:] if is_loop else node.graphs:
            graph.outputs = _pick(graph.outputs, outputs)
        give_outputs(node, _pick(node.outputs, outputs))
        if is_loop:
            node.inputs, node.attributes = _pick(node.inputs, inputs), (len(still_carried),)
        else:
            node.inputs = (node.inputs[0], *_pick(node.inputs[1:], inputs))
