"""Builds graphs from data that nobody vouches for.

Every node is checked as tracing would check it. The executor checks it again as it runs.
"""

from collections.abc import Sequence
from typing import Any

from tapeflow._native import Tensor, primitives
from tapeflow._src.base import dtypes
from tapeflow._src.base.errors import UnimplementedError, error
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.control.branches import COND
from tapeflow._src.control.custom_gradients import CUSTOM_GRADIENT
from tapeflow._src.control.loops import WHILE
from tapeflow._src.graph.checking import kinds_of, require_alike
from tapeflow._src.graph.inference import primitive_node
from tapeflow._src.graph.ir import (
    PRIMITIVE,
    Graph,
    Kind,
    Node,
    Value,
    new_input,
)
from tapeflow._src.graph.replay import CALL
from tapeflow._src.graph.state import ASSIGN, CONSTANT, READ, UPDATE
from tapeflow._src.io import fields
from tapeflow._src.io.fields import Malformed, field, items, require
from tapeflow._src.tracing.effects import ASSERT, PRINT
from tapeflow._src.tracing.host import find_host_primitive
from tapeflow._src.values.variable import Variable

MOST_NESTED = 128
# With every call written out, as the optimizer does. A small file could otherwise stand for 2^100.
MOST_NODES = 10_000_000
# Only the optimizer makes these, so they may change from one release to the next.
STORED_PRIMITIVES = {
    name: each for name, each in primitives.items() if not name.startswith("fused_")
}
_DTYPES = {dtype.name: dtype for dtype in dtypes.BY_CODE}
_TYPES = {
    each.name: each
    for each in (CONSTANT, READ, ASSIGN, UPDATE, CALL, COND, WHILE, CUSTOM_GRADIENT, ASSERT, PRINT)
}


def from_plain(
    data: list[Any], constants: Sequence[Tensor], variables: Sequence[Variable]
) -> Graph:
    """The inverse of `to_plain`. Raises `fields.Malformed` unless the graph is sound."""
    return Reader(constants, variables).read(data)[-1]


def read_kind(record: object) -> Kind:
    parts = fields.checked(record, list, "a kind")
    is_kind = len(parts) == 2 and isinstance(parts[0], str) and parts[0] in _DTYPES
    require(is_kind, f"{parts!r:.60} is not a dtype and a shape")
    dtype, shape = _DTYPES[parts[0]], fields.partial_shape(parts[1])
    require(dtype is not dtypes.LIST or not shape, "a list has no dimensions")
    return dtype, shape


class Reader:
    def __init__(self, constants: Sequence[Tensor], variables: Sequence[Variable]) -> None:
        self._constants, self._variables = constants, variables
        self._graphs: list[Graph] = []
        self._extents: dict[Graph, tuple[int, int]] = {}  # The depth, and the number of nodes.

    def read(self, records: list[Any]) -> list[Graph]:
        with executing_on(None, []):
            for record in records:
                self._graphs.append(self._graph(record))
        return self._graphs

    def constant(self, number: object) -> Tensor:
        return self._constants[fields.index(number, len(self._constants), "constant")]

    def variable(self, number: object) -> Variable:
        return self._variables[fields.index(number, len(self._variables), "variable")]

    def graph(self, number: object) -> Graph:
        """Only one that is complete, so that none can hold itself."""
        return self._graphs[fields.index(number, len(self._graphs), "graph")]

    def inferred(self, primitive: str, inputs: list[Value], attributes: tuple[int, ...]) -> Node:
        if primitive not in STORED_PRIMITIVES:
            reason = f"this release has no op named {primitive!r:.60}; upgrade tapeflow"
            raise error(UnimplementedError, reason)
        try:
            return primitive_node(STORED_PRIMITIVES[primitive], inputs, attributes)
        except Exception as mistake:  # The rules for partial shapes count on a sensible caller.
            raise Malformed(str(mistake).partition("\n")[0]) from mistake

    def _graph(self, record: object) -> Graph:
        name = field(record, "name", str)
        values = [
            new_input(*read_kind(each.get("kind")), field(each, "name", str))
            for each in items(record, "inputs", dict)
        ]
        inputs, nodes = list(values), []
        for entry in items(record, "nodes", dict):
            try:
                nodes.append(self._node(entry, _picked(entry, "inputs", values)))
            except Malformed as mistake:
                raise Malformed(f"in node {len(nodes)} of {name!r:.60}, {mistake}") from None
            values += nodes[-1].outputs
        graph = Graph(inputs, nodes, _picked(record, "outputs", values), name)
        inner = [self._extents[each] for node in nodes for each in node.graphs]
        depth = 1 + max((depth for depth, _ in inner), default=0)
        size = len(nodes) + sum(size for _, size in inner)
        require(depth <= MOST_NESTED, f"graphs may be nested at most {MOST_NESTED} deep")
        require(size <= MOST_NODES, f"a function may have at most {MOST_NODES:,} nodes")
        self._extents[graph] = depth, size
        return graph

    def _node(self, record: dict[str, Any], inputs: list[Value]) -> Node:
        op, attributes = field(record, "op", str), tuple(items(record, "attributes", int))
        require(all(-(2**63) <= each < 2**63 for each in attributes), "an attribute is too large")
        kinds = [read_kind(each) for each in field(record, "outputs", list)]
        graphs = tuple(map(self.graph, fields.optional(record, "graphs", list) or ()))
        known = _TYPES.get(op) or find_host_primitive(op)
        node = Node(known or op, inputs, kinds, attributes, graphs=graphs)
        require(len(graphs) in node.type.graph_counts, "the number of graphs is wrong")
        if node.type is PRIMITIVE:
            node = self.inferred(op, inputs, attributes)
            require_alike(kinds_of(node.outputs), kinds, "the results")
            for output, (_, shape) in zip(node.outputs, kinds, strict=True):
                output.shape = TensorShape(output.shape).merge_with(shape)._dims
        else:
            node.type.load(node, record, self)
        node.name = field(record, "name", str)
        if site := fields.optional(record, "site", dict):
            node.site = field(site, "file", str), field(site, "line", int)
        return node


def _picked(record: object, name: str, values: list[Value]) -> list[Value]:
    return [values[fields.index(each, len(values), "value")] for each in field(record, name, list)]
