"""Graphs, as plain data.

A graph uses only its own values. Its nodes are in program order, which the effects must keep.
A node's `op` names a primitive, whose inputs and attributes it has, or else its `NodeType`.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias, TypeVar

from tapeflow._native import Operand, Primitive, Tensor, primitives
from tapeflow._src.base.aliases import PartialShape
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.executors import Executor
from tapeflow._src.values.variable import Variable

Shape: TypeAlias = PartialShape
Kind: TypeAlias = tuple[DType, Shape]
Site: TypeAlias = tuple[str, int] | None  # The file and line that traced a node.
_Derived = TypeVar("_Derived")

# In the order of the native Step::Kind.
Step = enum.IntEnum(
    "Step", "PRIMITIVE READ ASSIGN UPDATE CALL REMEMBER COND WHILE HOST CHECK", start=0
)
Instruction: TypeAlias = tuple[Step, Primitive | None, object]  # The last is the step's target.
Replace: TypeAlias = Callable[[Any], Any]
Record: TypeAlias = dict[str, Any]


class Numbering(Protocol):
    """Gives what stands for a tensor or a variable in a stored graph."""

    def constant(self, tensor: Tensor) -> int: ...

    def variable(self, variable: Variable) -> int: ...


class Tables(Protocol):
    """Finds what a stored graph names. Each method raises `fields.Malformed` if it cannot."""

    def constant(self, number: object) -> Tensor: ...

    def variable(self, number: object) -> Variable: ...

    def inferred(self, primitive: str, inputs: list[Value], attributes: tuple[int, ...]) -> Node:
        """A node of that primitive."""


class Placement(Protocol):
    """The `tf.device` blocks that were open when a node was traced."""

    @property
    def executor(self) -> Executor:
        """What runs a graph that has such a node."""

    def __iter__(self) -> Iterator[Any]:
        """The device that each block named, the outermost first."""

    def block(self) -> AbstractContextManager[None]:
        """Opens them again."""


class NodeType:
    """All that sets one type of node apart. Unless overridden, it is as for a primitive."""

    name = ""
    has_effect = False
    is_pure = False  # If so, it may be folded and shared, as a primitive is.
    writes = False  # To its variable.
    passes_through = False  # If so, its outputs are its first inputs, and it runs nothing.
    graph_counts: tuple[int, ...] = (0,)

    def variable(self, node: Node) -> Variable | None:
        """The one that the node itself reads or writes."""
        return None

    def rebound(self, payload: Any, replace: Replace) -> Any:
        """The payload with `replace(x)` for each tensor and variable `x` in it."""
        return payload

    def details(self, node: Node) -> list[str]:
        """What a drawing shows of the payload."""
        return []

    def replay(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        """Do what the node does with ops, so that tapes and traces see them."""
        return primitives[node.op].apply(inputs, node.attributes)

    def lower(self, node: Node) -> Instruction:
        """For the native executor. The target of a node with graphs will be their programs."""
        return Step.PRIMITIVE, primitives[node.op], None

    def store(self, node: Node, numbering: Numbering) -> Record:
        """The payload as JSON data."""
        return {}

    def load(self, node: Node, record: Record, tables: Tables) -> None:
        """Give a stored node its payload. Raises `fields.Malformed` unless it is sound."""
        raise NotImplementedError


class _Input(NodeType):
    """It is only in `Graph.inputs`."""

    name = "input"


PRIMITIVE, INPUT = NodeType(), _Input()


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
        "type",
    )

    def __init__(
        self,
        op: str | NodeType,
        inputs: Sequence[Value],
        kinds: Iterable[Kind],
        attributes: tuple[int, ...] = (),
        payload: Any = None,
        graphs: tuple[Graph, ...] = (),
        name: str = "",
        site: Site = None,
    ) -> None:
        """Makes the outputs, one for each of `kinds`. A string names a primitive."""
        if isinstance(op, str):
            self.op, self.type = op, PRIMITIVE
        else:
            self.op, self.type = op.name, op
        self.inputs, self.attributes = tuple(inputs), attributes
        self.payload, self.graphs, self.name, self.site = payload, graphs, name or self.op, site
        self.device: Placement | None = None
        outputs: list[Value] = []
        for dtype, shape in kinds:  # Most nodes have one, for which a comprehension is slow.
            outputs.append(Value(self, len(outputs), dtype, shape))
        self.outputs = tuple(outputs)

    @property
    def variable(self) -> Variable | None:
        return self.type.variable(self)

    def with_inputs(self, inputs: Sequence[Value]) -> Node:
        """A copy, with outputs of its own."""
        twin = object.__new__(Node)  # The optimizer copies every node, and `__init__` is slower.
        twin.op, twin.type, twin.inputs = self.op, self.type, tuple(inputs)
        twin.attributes, twin.payload, twin.graphs = self.attributes, self.payload, self.graphs
        twin.name, twin.site, twin.device = self.name, self.site, self.device
        if len(outputs := self.outputs) == 1:
            twin.outputs = (Value(twin, 0, outputs[0].dtype, outputs[0].shape),)
        else:
            twin.outputs = tuple([Value(twin, x.index, x.dtype, x.shape) for x in outputs])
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
    return Node(INPUT, (), [(dtype, shape)], name=name).outputs[0]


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
    return shape == general or joined(shape, general) == general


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
