"""The nodes that hold a tensor or a variable."""

from typing import NamedTuple

from tapeflow._native import (
    Tensor,
    assign_variable,
    initialize_variable,
    primitives,
    to_tensor,
    update_variable,
)
from tapeflow._src.base.dtypes import LIST
from tapeflow._src.graph.checking import kinds_of, require_alike, require_form
from tapeflow._src.graph.inference import note_constant
from tapeflow._src.graph.ir import (
    Graph,
    Instruction,
    Node,
    NodeType,
    Numbering,
    Record,
    Replace,
    Site,
    Step,
    Tables,
    is_static,
    kind_of,
    new_input,
)
from tapeflow._src.io.fields import field, require
from tapeflow._src.values.arrays import array_of
from tapeflow._src.values.variable import Variable

_MOST_ELEMENTS_SHOWN = 6


class _Constant(NodeType):
    """Gives its payload, a tensor. It is no step of a program."""

    name = "constant"

    def rebound(self, payload: Tensor, replace: Replace) -> object:
        return replace(payload)

    def details(self, node: Node) -> list[str]:
        if not _is_at_hand(node.payload):
            return []
        is_short = node.payload.shape.num_elements() <= _MOST_ELEMENTS_SHOWN
        return [str(array_of(node.payload).tolist()) if is_short else "..."]

    def replay(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        return [node.payload]

    def store(self, node: Node, numbering: Numbering) -> Record:
        return {"constant": numbering.constant(node.payload)}

    def load(self, node: Node, record: Record, tables: Tables) -> None:
        tensor = node.payload = tables.constant(record.get("constant"))
        require_form(node, [], [kind_of(tensor)])
        node.outputs[0].shape = kind_of(tensor)[1]
        if tensor._handle is None:
            note_constant(node.outputs[0], tensor)


class _OnVariable(NodeType):
    """Its payload is the variable."""

    def variable(self, node: Node) -> Variable:
        variable: Variable = node.payload
        return variable

    def rebound(self, payload: Variable, replace: Replace) -> object:
        return replace(payload)

    def details(self, node: Node) -> list[str]:
        return [node.payload.name]

    def store(self, node: Node, numbering: Numbering) -> Record:
        return {"variable": numbering.variable(node.payload)}


class _Read(_OnVariable):
    name = "read_variable"

    def replay(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        return [to_tensor(node.payload)]

    def lower(self, node: Node) -> Instruction:
        return Step.READ, None, node.payload

    def load(self, node: Node, record: Record, tables: Tables) -> None:
        node.payload = tables.variable(record.get("variable"))
        require_form(node, [], [kind_of(node.payload)])


class _Assign(_OnVariable):
    name = "assign_variable"
    has_effect = writes = True

    def replay(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        assign_variable(node.payload, inputs[0])
        return []

    def lower(self, node: Node) -> Instruction:
        if is_static(kind_of(node.payload)[1]):
            return Step.ASSIGN, None, node.payload

        def assign_any_shape(values: list[Tensor]) -> list[Tensor]:
            initialize_variable(node.payload, values[0])
            return []

        return Step.HOST, None, assign_any_shape  # A shape may change only under the GIL.

    def load(self, node: Node, record: Record, tables: Tables) -> None:
        node.payload = tables.variable(record.get("variable"))
        require_form(node, [kind_of(node.payload)], [])


class Update(NamedTuple):
    variable: Variable
    primitive: str


class _Update(NodeType):
    """`variable = primitive(variable, *inputs, *attributes)` at one stroke, given an `Update`."""

    name = "update_variable"
    has_effect = writes = True

    def variable(self, node: Node) -> Variable:
        variable: Variable = node.payload.variable
        return variable

    def rebound(self, payload: Update, replace: Replace) -> Update:
        return payload._replace(variable=replace(payload.variable))

    def details(self, node: Node) -> list[str]:
        return [node.payload.variable.name, node.payload.primitive]

    def replay(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        variable, primitive = node.payload
        update_variable(variable, primitives[primitive], *inputs, node.attributes)
        return []

    def lower(self, node: Node) -> Instruction:
        variable, primitive = node.payload
        return Step.UPDATE, primitives[primitive], variable

    def store(self, node: Node, numbering: Numbering) -> Record:
        variable, primitive = node.payload
        return {"variable": numbering.variable(variable), "primitive": primitive}

    def load(self, node: Node, record: Record, tables: Tables) -> None:
        variable = tables.variable(record.get("variable"))
        primitive, kind = field(record, "primitive", str), kind_of(variable)
        updated = tables.inferred(primitive, [new_input(*kind), *node.inputs], node.attributes)
        require_alike(kinds_of(updated.outputs), [kind], "the updated variable")
        require(not node.outputs, "an update has no results")
        node.payload = Update(variable, primitive)


CONSTANT, READ, ASSIGN, UPDATE = _Constant(), _Read(), _Assign(), _Update()


def _is_at_hand(tensor: Tensor) -> bool:
    return tensor._handle is None and tensor.dtype is not LIST


def constant_node(tensor: Tensor, name: str = "", site: Site = None) -> Node:
    node = Node(CONSTANT, (), [kind_of(tensor)], payload=tensor, name=name, site=site)
    if _is_at_hand(tensor):
        node.outputs[0].constant = tensor
    return node


def rebound(graph: Graph, replace: Replace) -> Graph:
    """A copy in which each variable and constant tensor `x` has become `replace(x)`."""
    copies: dict[Graph, Graph] = {}

    def copy(original: Graph) -> Graph:
        if original not in copies:
            new = {each: new_input(*each.kind, each.node.name) for each in original.inputs}
            inputs, nodes = list(new.values()), []
            for node in original.nodes:
                payload = node.type.rebound(node.payload, replace)
                if node.type is CONSTANT:
                    twin = constant_node(payload, node.name, node.site)
                else:
                    twin = node.with_inputs([new[each] for each in node.inputs])
                    twin.payload, twin.graphs = payload, tuple(map(copy, node.graphs))
                new.update(zip(node.outputs, twin.outputs, strict=True))
                nodes.append(twin)
            outputs = [new[each] for each in original.outputs]
            copies[original] = Graph(inputs, nodes, outputs, original.name)
        return copies[original]

    return copy(graph)
