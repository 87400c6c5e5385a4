"""One sweep that copies a graph and simplifies each node as it is copied.

The operands of a node are final by the time it is seen, so inlining, algebra, folding and the
sharing of common subexpressions all feed each other without a second round.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np

from tapeflow._native import Tensor, primitives, to_tensor
from tapeflow._src.base.dtypes import LIST
from tapeflow._src.graph.inference import result_kinds
from tapeflow._src.graph.ir import PRIMITIVE, Graph, Node, Shape, Value, is_static, new_input
from tapeflow._src.graph.replay import CALL
from tapeflow._src.graph.state import CONSTANT, READ, constant_node
from tapeflow._src.passes.effects import Effects
from tapeflow._src.passes.folding import REFUSALS, Folder
from tapeflow._src.passes.options import Options
from tapeflow._src.passes.shapes import SameShapes
from tapeflow._src.values.arrays import array_of, fingerprint

# Constants up to this many elements are shared by value, and larger ones by identity.
_MOST_COMPARED = 64
# How many nodes the second and later copies of graphs may add. Functions that each call the next
# twice would otherwise grow without bound.
_MOST_REPEATED_NODES = 50_000
_SAME_VALUE = ("identity", "stop_gradient")

# For a primitive: what stands for its result, or None to leave it.
Rule = Callable[["Rewriter", Node], Value | None]
# For a node that holds graphs: what stands for its results.
NestingRule = Callable[["Rewriter", Node], Sequence[Value]]


class Job:
    """What the sweeps of one graph and of the graphs within it share."""

    def __init__(
        self,
        options: Options,
        rules: Mapping[str, Sequence[Rule]],
        nesting_rules: Mapping[str, NestingRule],
        optimize: Callable[[Graph], Graph],
    ) -> None:
        self.options, self.folder, self.effects = options, Folder(), Effects()
        self.rules, self.nesting_rules = rules, nesting_rules
        self.optimize = optimize  # For a graph that stays a call.
        self._copied: set[Graph] = set()
        self._repeated_nodes = 0

    def may_copy(self, graph: Graph) -> bool:
        if graph in self._copied:
            self._repeated_nodes += len(graph.nodes)
            return self._repeated_nodes <= _MOST_REPEATED_NODES
        self._copied.add(graph)
        return True


def simplified(graph: Graph, job: Job, shapes: Sequence[Shape] = ()) -> Graph:
    """A graph of new nodes, which the later passes may change in place."""
    rewriter = Rewriter(job)
    inputs = [new_input(*each.kind, each.node.name) for each in graph.inputs]
    for value, shape in zip(inputs, shapes, strict=False):
        if value.dtype is not LIST:
            value.shape = shape
    outputs = rewriter.copy(graph, inputs)
    return Graph(inputs, rewriter.nodes, outputs, graph.name)


def _refine(node: Node) -> bool:
    """Works out a primitive's shapes anew. If it refuses its operands, no rule may trust them."""
    if node.type is not PRIMITIVE or node.op.startswith(("list_", "fused_")):
        return True
    try:
        kinds = result_kinds(primitives[node.op], node.inputs, node.attributes)
    except REFUSALS:
        for value in node.outputs:
            value.shape = None
        return False
    for value, (_, shape) in zip(node.outputs, kinds, strict=False):
        if value.shape is None or is_static(shape):
            value.shape = shape
    return True


def _is_sizes(value: Value) -> bool:
    return value.constant is not None and value.dtype.is_integer


class Rewriter:
    """Collects the nodes of one new graph."""

    def __init__(self, job: Job) -> None:
        self.job, self.shapes = job, SameShapes()
        self.nodes: list[Node] = []
        self.numbers: dict[Value, float] = {}  # The constants of one element.
        self.unbroadcast: dict[Value, Value] = {}  # For results of broadcast_to, folded or not.
        self._computed: dict[Hashable, Sequence[Value]] = {}
        self._constants: dict[Hashable, Value] = {}
        self._reads: dict[int, Sequence[Value]] = {}

    def copy(self, graph: Graph, inputs: Sequence[Value], prefix: str = "") -> list[Value]:
        """Adds the nodes of a graph, and gives its outputs."""
        new = dict(zip(graph.inputs, inputs, strict=True))
        # Values whose shapes are better known here than when the graph was traced.
        refined = {old for old, value in new.items() if value.shape != old.shape}
        for node in graph.nodes:
            if node.type is CONSTANT:
                new[node.outputs[0]] = self.constant(node.payload, node)
                continue
            twin = node.with_inputs([new[value] for value in node.inputs])
            if prefix:
                twin.name = prefix + node.name
            will_fail = refined and not refined.isdisjoint(node.inputs) and not _refine(twin)
            results = self.keep(twin) if will_fail else self.add(twin)
            for old in node.outputs:  # A strict zip is slow to make.
                value = new[old] = results[old.index]
                if value.shape != old.shape or (old.constant is None and _is_sizes(value)):
                    refined.add(old)
        return [new[value] for value in graph.outputs]

    def inline(self, graph: Graph, inputs: Sequence[Value], holder: Node) -> Sequence[Value]:
        if self.job.may_copy(graph):
            return self.copy(graph, inputs, f"{holder.name}/")
        return self._call(graph, inputs, holder)

    def nested(self, graph: Graph, captures: Sequence[Value], holder: Node) -> Graph:
        """A simpler copy of a branch or part of a loop, whose last inputs will be `captures`."""
        inner = Rewriter(self.job)
        inputs = [new_input(*each.kind, each.node.name) for each in graph.inputs]
        given = inputs[: len(inputs) - len(captures)]
        first: dict[Value, Value] = {}
        for capture, own in zip(captures, inputs[len(given) :], strict=True):
            if capture.node.type is CONSTANT:
                given.append(inner.constant(capture.node.payload, capture.node))
            else:
                given.append(first.setdefault(capture, own))
        if self.job.may_copy(graph):
            outputs: Sequence[Value] = inner.copy(graph, given)
        else:
            outputs = inner._call(graph, given, holder)
        return Graph(inputs, inner.nodes, outputs, graph.name)

    def add(self, node: Node) -> Sequence[Value]:
        """Takes a new node, and gives the values that stand for its outputs."""
        op, options = node.op, self.job.options
        if (node.type.passes_through or op in _SAME_VALUE) and options.function_optimization:
            return node.inputs[: len(node.outputs)]
        if node.type is PRIMITIVE or node.type.is_pure:
            if not options.common_subgraph_elimination:
                return self._primitive(node)
            key = (op, repr(node.payload) if node.payload else node.attributes, node.inputs)
            if (outputs := self._computed.get(key)) is None:
                outputs = self._computed[key] = self._primitive(node)
            return outputs
        if node.type is READ and options.common_subgraph_elimination:
            if id(node.payload) not in self._reads:
                self._reads[id(node.payload)] = self.keep(node)
            return self._reads[id(node.payload)]
        if node.type is CALL:
            enter = self.inline if options.function_optimization else self._call
            return enter(node.graphs[0], node.inputs, node)
        if op == "assert" and options.constant_folding and self.numbers.get(node.inputs[0]):
            return ()
        if op in self.job.nesting_rules:
            return self.job.nesting_rules[op](self, node)
        return self.keep(node)

    def keep(self, node: Node) -> Sequence[Value]:
        """Takes a node as it is."""
        self.nodes.append(node)
        if self.job.effects.of(node):
            if node.variable is None:
                self._reads.clear()
            else:
                self._reads.pop(id(node.variable), None)
        return node.outputs

    def make(
        self,
        like: Node,
        op: str,
        inputs: Sequence[Value],
        attributes: tuple[int, ...] = (),
        shape: Shape = None,
    ) -> Value:
        """Adds a node with the name, site and dtype of `like`, and by default its shape."""
        result = like.outputs[0]
        kind = (result.dtype, result.shape if shape is None else shape)
        return self.add(Node(op, inputs, [kind], attributes, name=like.name, site=like.site))[0]

    def find(self, op: str, inputs: tuple[Value, ...], attributes: tuple[int, ...]) -> Value | None:
        """The result of such a node, if the graph has one already."""
        return self._computed.get((op, attributes, inputs), (None,))[0]

    def constant(self, tensor: Tensor, like: Node) -> Value:
        # Each tensor that is a key is kept alive by its node, so its id stays its own.
        key: Hashable = id(tensor)
        is_shared = self.job.options.common_subgraph_elimination
        if is_shared and key in self._constants:
            return self._constants[key]
        array = None
        is_plain = tensor._handle is None and tensor.dtype is not LIST
        if is_plain and math.prod(tensor._dims) <= _MOST_COMPARED:
            array = array_of(tensor)
            key = (tensor.dtype.name, array.shape, fingerprint(array))
            if is_shared and key in self._constants:
                return self._constants[key]
        node = constant_node(tensor, like.name, like.site)
        self.nodes.append(node)
        value = self._constants[key] = node.outputs[0]
        if array is not None and array.size == 1 and array.dtype.kind in "biuf":
            self.numbers[value] = array.item()
        return value

    def sizes(self, value: Value, like: Node) -> Value:
        """A constant that holds the static shape of a value."""
        return self.constant(to_tensor(np.array(value.shape, np.int64)), like)

    def _primitive(self, node: Node) -> Sequence[Value]:
        for rule in self.job.rules.get(node.op, ()):
            if (value := rule(self, node)) is not None:
                return (value,)
        outputs: Sequence[Value] = node.outputs
        if self.job.options.constant_folding and (tensors := self.job.folder.fold(node)):
            outputs = [self.constant(tensor, node) for tensor in tensors]
        else:
            self.nodes.append(node)
            self.shapes.note(node)
        if node.op == "broadcast_to" and outputs[0] is not (source := node.inputs[0]):
            self.unbroadcast[outputs[0]] = self.unbroadcast.get(source, source)
        return outputs

    def _call(self, graph: Graph, inputs: Sequence[Value], like: Node) -> Sequence[Value]:
        kinds, graphs = [each.kind for each in graph.outputs], (self.job.optimize(graph),)
        return self.keep(Node(CALL, inputs, kinds, graphs=graphs, name=like.name, site=like.site))
