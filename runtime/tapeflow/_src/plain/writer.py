"""Graphs as JSON data, beside tables of their constants and variables. See docs/formats.md."""

from pathlib import PurePath
from typing import Any

from tapeflow._native import Tensor
from tapeflow._src.base.errors import error
from tapeflow._src.graph.ir import PRIMITIVE, Graph, Kind, Node, Value
from tapeflow._src.plain.reader import STORED_PRIMITIVES
from tapeflow._src.values.variable import Variable


def to_plain(graph: Graph) -> tuple[list[Any], list[Tensor], list[Variable]]:
    """An unoptimized graph as data, and the constants and variables that the data numbers."""
    writer = Writer()
    writer.add(graph)
    return writer.graphs, writer.constants, writer.variables


def plain_kind(kind: Kind) -> list[Any]:
    dtype, shape = kind
    return [dtype.name, None if shape is None else list(shape)]


class Writer:
    """Gathers graphs, each after those that it holds, and each once."""

    def __init__(self, *, keeps_directories: bool = True) -> None:
        self.graphs: list[Any] = []
        self.constants: list[Tensor] = []
        self.variables: list[Variable] = []
        self._keeps_directories = keeps_directories
        self._graph_numbers: dict[Graph, int] = {}
        self._numbers: dict[int, int] = {}  # Of constants and variables, by id.

    def add(self, graph: Graph) -> int:
        if graph not in self._graph_numbers:
            values = [*graph.inputs, *(output for node in graph.nodes for output in node.outputs)]
            numbers = {value: number for number, value in enumerate(values)}
            record = {
                "name": graph.name,
                "inputs": [{"name": x.node.name, "kind": plain_kind(x.kind)} for x in graph.inputs],
                "nodes": [self._node(node, numbers) for node in graph.nodes],
                "outputs": [numbers[each] for each in graph.outputs],
            }
            self._graph_numbers[graph] = len(self.graphs)
            self.graphs.append(record)
        return self._graph_numbers[graph]

    def constant(self, tensor: Tensor) -> int:
        return self._number(tensor, self.constants)

    def variable(self, variable: Variable) -> int:
        return self._number(variable, self.variables)

    def _number(self, operand: Tensor | Variable, table: list[Any]) -> int:
        if id(operand) not in self._numbers:
            self._numbers[id(operand)] = len(table)
            table.append(operand)
        return self._numbers[id(operand)]

    def _node(self, node: Node, numbers: dict[Value, int]) -> dict[str, Any]:
        if node.type is PRIMITIVE and node.op not in STORED_PRIMITIVES:
            raise error(ValueError, "an optimized graph cannot be stored; use the traced one")
        record: dict[str, Any] = {
            "op": node.op,
            "name": node.name,
            "inputs": [numbers[each] for each in node.inputs],
            "attributes": [int(each) for each in node.attributes],
            "outputs": [plain_kind(each.kind) for each in node.outputs],
        }
        if node.graphs:
            record["graphs"] = [self.add(inner) for inner in node.graphs]
        if node.site:
            file, line = node.site
            record["site"] = {
                "file": file if self._keeps_directories else PurePath(file).name,
                "line": line,
            }
        return record | node.type.store(node, self)
