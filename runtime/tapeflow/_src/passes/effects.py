"""Which nodes do more than compute their outputs."""

from tapeflow._src.graph.ir import Graph, Node


class Effects:
    """Remembers the answer for each graph, so ask only about graphs that keep their effects."""

    def __init__(self) -> None:
        self._of_graphs: dict[Graph, bool] = {}

    def of(self, node: Node) -> bool:
        if not node.graphs:
            return node.type.has_effect
        return not node.type.passes_through and any(map(self._of_graph, node.graphs))

    def _of_graph(self, graph: Graph) -> bool:
        if graph not in self._of_graphs:
            self._of_graphs[graph] = any(map(self.of, graph.nodes))
        return self._of_graphs[graph]
