"""Graphs, as plain data.

A node's `op` is the name of a primitive, whose inputs and attributes it has, or one of these:

op               inputs                outputs           also
input                                  one               is only in `Graph.inputs`
constant                               one               payload: the Tensor
read_variable                          one               payload: the Variable
assign_variable  value                                   payload: the Variable
update_variable  the other operands                      payload: Update; its attributes
call             the graph's           the graph's       one graph
cond             predicate, *captures  either graph's    (then, else), which take the captures
while            *carried, *captures   *carried, *lists  (test, body); attributes: (carried,)
custom_gradient  *ys, *xs, *captures   ys                payload: CustomGradient; attributes: (xs,)
assert           condition, *data                        payload: Message
print            *data                                   payload: Message
host             any                   any               payload: list[Tensor] -> list[Tensor]

Both graphs of a `while` take all of its inputs. The test gives a bool scalar. The body gives the
next carried values and then any number of others, each of which the node collects in a list.

A graph uses only its own values. Its nodes are in program order, which the effects must keep.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from tapeflow._native import Operand, Tensor
from tapeflow._src.base.aliases import PartialShape
from tapeflow._src.base.dtypes import LIST, DType
from tapeflow._src.values.variable import Variable

Shape: TypeAlias = PartialShape
Kind: TypeAlias = tuple[DType, Shape]
Site: TypeAlias = tuple[str, int] | None  # The file and line that traced a node.
_Derived = TypeVar("_Derived")

WRITES = frozenset({"assign_variable", "update_variable"})
EFFECTS = WRITES | {"assert", "print", "host"}


class Update(NamedTuple):
    """`variable = primitive(variable, *inputs, *attributes)`, at one stroke."""

    variable: Variable
    primitive: str


class CustomGradient(NamedTuple):
    """The gradient of a node's `ys` goes to its `xs` and to `variables`, and not to what made them.

    The node's one graph takes a gradient for each of `ys`, then the captures. It gives those of the
    `xs` and variables whose places are in `reached`. With no graph, `failure` says why.
    """

    variables: tuple[Variable, ...]
    reached: tuple[int, ...]
    failure: str = ""


class Message(NamedTuple):
    """Text with the node's data between its `pieces`, showing `summarize` items or, if -1, all."""

    pieces: tuple[str, ...]
    summarize: int = 3
    stream: str = "stderr"  # Or "stdout".


_kind_of_value = operator.attrgetter("dtype", "shape")


class Value:
    """One result of a node.

    Tracing also notes what it knows of small values: the whole as `constant`, and for an integer
    scalar or vector the `elements`, in which None is unknown. Both are hints, and may be None.
    """

    __slots__ = ("constant", "dtype", "elements", "index", "node", "shape")

    def __init__(self, node: Node, index: int, dtype: DType, shape: Shape) -> None:
        self.node, self.index, self.dtype, self.shape = node, index, dtype, shape
        self.constant: Tensor | None = None
        self.elements: tuple[int | None, ...] | None = None

    @property
    def name(self) -> str:
        return f"{self.node.name}:{self.index}"

    @property
    def kind(self) -> Kind:
        return self.dtype, self.shape

    def __repr__(self) -> str:
        return f"<Value {self.name} {describe_kind(self.kind)}>"


class Node:
    __slots__ = (
        "attributes",
        "device",
        "graphs",
        "inputs",
        "name",
        "op",
        "outputs",
        "payload",
        "site",
    )

    def __init__(
        self,
        op: str,
        inputs: Sequence[Value],
        kinds: Iterable[Kind],
        attributes: tuple[int, ...] = (),
        payload: Any = None,
        graphs: tuple[Graph, ...] = (),
        name: str = "",
        site: Site = None,
    ) -> None:
        """Makes the outputs, one for each of `kinds`."""
        self.op, self.inputs, self.attributes = op, tuple(inputs), attributes
        self.payload, self.graphs, self.name, self.site = payload, graphs, name or op, site
        self.device: Any = None  # Where `with tf.device` placed it, if anywhere.
        outputs: list[Value] = []
        for dtype, shape in kinds:  # Most nodes have one, for which a comprehension is slow.
            outputs.append(Value(self, len(outputs), dtype, shape))
        self.outputs = tuple(outputs)

    @property
    def variable(self) -> Variable | None:
        """The variable that this very node reads or writes."""
        if self.op == "update_variable":
            return self.payload.variable  # type: ignore[no-any-return]
        return self.payload if self.op in ("read_variable", "assign_variable") else None

    def with_inputs(self, inputs: Sequence[Value]) -> Node:
        """A copy, with outputs of its own."""
        kinds = map(_kind_of_value, self.outputs)
        twin = Node(
            self.op, inputs, kinds, self.attributes, self.payload, self.graphs, self.name, self.site
        )
        twin.device = self.device
        return twin

    def __repr__(self) -> str:
        return f"<Node {self.name} = {self.op}>"


class Graph:
    """Nobody changes a graph once it is made, so several nodes may hold the same one."""

    __slots__ = ("__weakref__", "_derived", "inputs", "name", "nodes", "outputs")

    def __init__(
        self,
        inputs: Sequence[Value],
        nodes: Sequence[Node],
        outputs: Sequence[Value],
        name: str = "graph",
    ) -> None:
        self.inputs, self.nodes, self.outputs = tuple(inputs), tuple(nodes), tuple(outputs)
        self.name = name
        self._derived: dict[object, Any] = {}


def per_graph(derive: Callable[[Graph], _Derived]) -> Callable[[Graph], _Derived]:
    """Like `functools.cache`, but the graph holds the result, which so dies with it."""

    def remembered(graph: Graph) -> _Derived:
        if derive not in graph._derived:
            graph._derived[derive] = derive(graph)
        result: _Derived = graph._derived[derive]
        return result

    return remembered


def new_input(dtype: DType, shape: Shape, name: str = "input") -> Value:
    return Node("input", (), [(dtype, shape)], name=name).outputs[0]


def constant_node(tensor: Tensor, name: str = "", site: Site = None) -> Node:
    node = Node("constant", (), [kind_of(tensor)], payload=tensor, name=name, site=site)
    if tensor._handle is None and tensor.dtype is not LIST:
        node.outputs[0].constant = tensor
    return node


def kind_of(operand: Operand) -> Kind:
    is_plain = type(operand) is Tensor and operand._handle is None
    return operand.dtype, operand._dims if is_plain else operand.shape._dims


def is_static(shape: Shape) -> bool:
    return shape is not None and None not in shape


def joined(a: Shape, b: Shape) -> Shape:
    """What two shapes have in common."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(m if m == n else None for m, n in zip(a, b, strict=True))


def is_within(shape: Shape, general: Shape) -> bool:
    """Whether `shape` says all that `general` does."""
    return joined(shape, general) == general


def describe_kind(kind: Kind) -> str:
    dtype, shape = kind
    sizes = "..." if shape is None else ", ".join("?" if n is None else str(n) for n in shape)
    return f"{dtype.name}[{sizes}]"


def all_nodes(graph: Graph) -> Iterator[Node]:
    """The nodes of a graph and of the graphs within it, each graph once."""
    seen, pending = {graph}, [graph]
    while pending:
        for node in pending.pop().nodes:
            yield node
            for inner in node.graphs:
                if inner not in seen:
                    seen.add(inner)
                    pending.append(inner)


def variables_of(graph: Graph) -> list[Variable]:
    """Each variable that the graph reads or writes, once."""
    found = (node.variable for node in all_nodes(graph))
    return list({id(each): each for each in found if each is not None}.values())


def rebound(graph: Graph, replace: Callable[[Any], Operand]) -> Graph:
    """A copy in which each variable and constant tensor `x` has become `replace(x)`."""
    copies: dict[Graph, Graph] = {}

    def payload_of(node: Node) -> Any:
        if node.op == "update_variable":
            return node.payload._replace(variable=replace(node.payload.variable))
        if node.op == "custom_gradient":
            return node.payload._replace(variables=tuple(map(replace, node.payload.variables)))
        return replace(node.payload) if isinstance(node.payload, Operand) else node.payload

    def copy(original: Graph) -> Graph:
        if original not in copies:
            new = {each: new_input(*each.kind, each.node.name) for each in original.inputs}
            inputs, nodes = list(new.values()), []
            for node in original.nodes:
                if node.op == "constant":
                    twin = constant_node(payload_of(node), node.name, node.site)
                else:
                    twin = node.with_inputs([new[each] for each in node.inputs])
                    twin.payload, twin.graphs = payload_of(node), tuple(map(copy, node.graphs))
                new.update(zip(node.outputs, twin.outputs, strict=True))
                nodes.append(twin)
            outputs = [new[each] for each in original.outputs]
            copies[original] = Graph(inputs, nodes, outputs, original.name)
        return copies[original]

    return copy(graph)
