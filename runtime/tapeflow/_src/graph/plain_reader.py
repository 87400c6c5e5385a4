"""Builds graphs from data that nobody vouches for.

Every node is checked as tracing would check it. The executor checks it again as it runs.
"""

from collections.abc import Sequence
from typing import Any

from tapeflow._native import Primitive, Tensor, primitives
from tapeflow._src.base import dtypes
from tapeflow._src.base.errors import UnimplementedError, error
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.graph.inference import note_constant, primitive_node
from tapeflow._src.graph.ir import (
    CustomGradient,
    Graph,
    Kind,
    Message,
    Node,
    Update,
    Value,
    constant_node,
    describe_kind,
    kind_of,
    new_input,
)
from tapeflow._src.io import fields
from tapeflow._src.io.fields import Malformed, field, items, require
from tapeflow._src.values.variable import Variable

MOST_NESTED = 128
# With every call written out, as the optimizer does. A small file could otherwise stand for 2^100.
MOST_NODES = 10_000_000
# Only the optimizer makes these, so they may change from one release to the next.
STORED_PRIMITIVES = {
    name: each for name, each in primitives.items() if not name.startswith("fused_")
}
_DTYPES = {dtype.name: dtype for dtype in dtypes.BY_CODE}
_GRAPH_COUNTS = {"call": (1,), "cond": (2,), "while": (2,), "custom_gradient": (0, 1)}
_CONDITION: Kind = (dtypes.bool, None)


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
        require(len(graphs) in _GRAPH_COUNTS.get(op, (0,)), "the number of graphs is wrong")
        node = Node(op, inputs, kinds, attributes, graphs=graphs)
        match op:
            case "constant":
                node = self._constant_node(record, node)
            case "read_variable" | "assign_variable" | "update_variable":
                self._bind_variable(record, node)
            case "call" | "cond" | "while":
                _check_control(node)
            case "custom_gradient":
                self._bind_gradient(record, node)
            case "assert" | "print":
                _bind_message(record, node)
            case _:
                node = _inferred(op, inputs, attributes)
                _require_alike(_kinds(node.outputs), kinds, "the results")
                for output, (_, shape) in zip(node.outputs, kinds, strict=True):
                    output.shape = TensorShape(output.shape).merge_with(shape)._dims
        node.name = field(record, "name", str)
        if site := fields.optional(record, "site", dict):
            node.site = field(site, "file", str), field(site, "line", int)
        return node

    def _constant_node(self, record: dict[str, Any], stored: Node) -> Node:
        tensor = self.constant(record.get("constant"))
        _require_form(stored, [], [kind_of(tensor)])
        node = constant_node(tensor)
        if tensor._handle is None:
            note_constant(node.outputs[0], tensor)
        return node

    def _bind_variable(self, record: dict[str, Any], node: Node) -> None:
        variable = node.payload = self.variable(record.get("variable"))
        kind = kind_of(variable)
        if node.op == "read_variable":
            _require_form(node, [], [kind])
        elif node.op == "assign_variable":
            _require_form(node, [kind], [])
        else:
            node.payload = Update(variable, field(record, "primitive", str))
            operands = [new_input(*kind), *node.inputs]
            updated = _inferred(node.payload.primitive, operands, node.attributes)
            _require_alike(_kinds(updated.outputs), [kind], "the updated variable")
            require(not node.outputs, "an update has no results")

    def _bind_gradient(self, record: dict[str, Any], node: Node) -> None:
        variables = tuple(map(self.variable, field(record, "variables", list)))
        reached = tuple(items(record, "reached", int))
        node.payload = CustomGradient(variables, reached, field(record, "failure", str))
        given, ys = _kinds(node.inputs), _kinds(node.outputs)
        _require_alike(given[: len(ys)], ys, "the results")
        first_capture = len(ys) + _count(node, len(given) - len(ys))
        sources = given[len(ys) : first_capture] + [kind_of(each) for each in variables]
        reached_kinds = [sources[fields.index(each, len(sources), "source")] for each in reached]
        for graph in node.graphs:
            _require_alike(_kinds(graph.inputs), ys + given[first_capture:], "the graph's inputs")
            require(len(graph.outputs) == len(reached_kinds), "a gradient is missing")


def _picked(record: object, name: str, values: list[Value]) -> list[Value]:
    return [values[fields.index(each, len(values), "value")] for each in field(record, name, list)]


def _kinds(values: Sequence[Value]) -> list[Kind]:
    return [each.kind for each in values]


def _require_alike(found: Sequence[Kind], expected: Sequence[Kind], what: str) -> None:
    """Either side may know more of a shape, but they cannot contradict each other."""
    is_alike = len(found) == len(expected) and all(
        one[0] is other[0]
        and (one[1] == other[1] or TensorShape(one[1]).is_compatible_with(other[1]))
        for one, other in zip(found, expected, strict=True)
    )
    if not is_alike:
        one, other = (", ".join(map(describe_kind, each)) for each in (found, expected))
        raise Malformed(f"{what} are ({one:.200}) in one place and ({other:.200}) in another")


def _require_form(node: Node, inputs: list[Kind], outputs: list[Kind]) -> None:
    _require_alike(_kinds(node.inputs), inputs, "the operands")
    _require_alike(_kinds(node.outputs), outputs, "the results")
    require(not node.attributes, f"{node.op} has no attributes")


def _count(node: Node, most: int) -> int:
    """The one attribute of a node that counts some of its inputs."""
    require(len(node.attributes) == 1 and 0 <= node.attributes[0] <= most, "its count is wrong")
    return node.attributes[0]


def _check_control(node: Node) -> None:
    if node.op != "while":
        first = [_CONDITION] if node.op == "cond" else []
        for graph in node.graphs:
            _require_form(node, first + _kinds(graph.inputs), _kinds(graph.outputs))
        return
    test, body = node.graphs
    given, results = _kinds(node.inputs), _kinds(body.outputs)
    carried = _count(node, min(len(given), len(results)))
    for graph in node.graphs:
        _require_alike(_kinds(graph.inputs), given, "the operands")
    _require_alike(_kinds(test.outputs), [_CONDITION], "the results of the test")
    _require_alike(results[:carried], _kinds(body.inputs[:carried]), "the carried values")
    collected: list[Kind] = [(dtypes.LIST, ())] * (len(results) - carried)
    _require_alike(_kinds(node.outputs), results[:carried] + collected, "the results")


def _bind_message(record: dict[str, Any], node: Node) -> None:
    pieces, stream = tuple(items(record, "pieces", str)), field(record, "stream", str)
    node.payload = Message(pieces, field(record, "summarize", int), stream)
    first = [_CONDITION] if node.op == "assert" else []
    data = _kinds(node.inputs[len(first) :])
    _require_form(node, first + data, [])
    require(len(pieces) == len(data) + 1, "its text does not fit its data")
    require(stream in ("stdout", "stderr"), "its stream is unknown")


def _inferred(name: str, inputs: list[Value], attributes: tuple[int, ...]) -> Node:
    if name not in STORED_PRIMITIVES:
        reason = f"this release has no op named {name!r:.60}; upgrade tapeflow"
        raise error(UnimplementedError, reason)
    primitive: Primitive = STORED_PRIMITIVES[name]
    try:
        return primitive_node(primitive, inputs, attributes)
    except Exception as mistake:  # The rules for partial shapes count on a sensible caller.
        raise Malformed(str(mistake).partition("\n")[0]) from mistake
