"""What a user's pass sees of a graph, and the edits that it may make.

A pass can only add pure nodes and redirect readers, and each edit is checked as it is made. So no
pass can leave a cycle, a wrong dtype, or effects that are lost or out of order.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from operator import index

from tapeflow._native import Tensor, primitives, to_tensor
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.dtypes import LIST, DType
from tapeflow._src.base.errors import InvalidArgumentError
from tapeflow._src.base.tensor_shape import with_wildcards
from tapeflow._src.export import export
from tapeflow._src.graph import ir
from tapeflow._src.graph.inference import result_kinds
from tapeflow._src.graph.state import constant_node
from tapeflow._src.graph.views import GraphValue
from tapeflow._src.passes.folding import REFUSALS

_START = -1  # The position of inputs, constants, and what is made of them alone.


@export("config.optimizer.Value")
class Value(GraphValue):
    """A result of a node, or an input of the graph. Compare values with `is`."""

    _node: Node

    @property
    def node(self) -> Node:
        """The node that gives it. That of an input has the op "input"."""
        return self._node

    @property
    def constant(self) -> Tensor | None:
        """The tensor, if the value is a constant."""
        return None if self.dtype is LIST else self._value.constant

    def __repr__(self) -> str:
        return repr(self._value)


@export("config.optimizer.Node")
class Node:
    """One operation of a graph."""

    _node: ir.Node
    _inputs: tuple[Value, ...]
    _outputs: tuple[Value, ...]

    @property
    def op(self) -> str:
        """What it does, such as "matmul". A pass should leave alone the ops it does not know."""
        return self._node.op

    @property
    def name(self) -> str:
        """Its name in errors and profiles."""
        return self._node.name

    @property
    def inputs(self) -> tuple[Value, ...]:
        """Its operands."""
        return self._inputs

    @property
    def attributes(self) -> tuple[int, ...]:
        """Its axes and flags."""
        return self._node.attributes

    @property
    def outputs(self) -> tuple[Value, ...]:
        """Its results."""
        return self._outputs

    def __repr__(self) -> str:
        return repr(self._node)


@export("config.optimizer.GraphEditor")
class GraphEditor:
    """What a pass is given: a function's graph, or a branch or a part of a loop within it.

    The graph stays as it is until the pass returns, and then the edits take effect. An invalid
    edit raises InvalidArgumentError.
    """

    _draft: Draft

    @property
    def name(self) -> str:
        """The name of the graph."""
        return self._draft.graph.name

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes, in program order."""
        return self._draft.nodes

    @property
    def outputs(self) -> tuple[Value, ...]:
        """The values that the graph gives."""
        return tuple(self._draft.views[value] for value in self._draft.graph.outputs)

    def add(self, op: str, inputs: Sequence[Value], attributes: Sequence[int] = ()) -> Value:
        """Make a node of a primitive op, and give its first result."""
        return self._draft.add(op, inputs, tuple(map(index, attributes)))

    def constant(self, value: TensorLike, dtype: DType | None = None) -> Value:
        """Make a constant."""
        return self._draft.place(constant_node(to_tensor(value, dtype)))

    def replace(self, old: Value, new: Value) -> None:
        """Make the readers of `old` read `new`, which has its dtype and shape.

        `new` may be computed from `old` and from earlier values.
        """
        self._draft.replace(old, new)


class Draft:
    """The edits that one pass has made to one graph."""

    def __init__(self, graph: ir.Graph, author: str) -> None:
        self.graph, self._author = graph, author
        self.views: dict[ir.Value, Value] = {}
        self._positions: dict[ir.Value, int] = {}
        self._added: dict[int, list[ir.Node]] = defaultdict(list)  # By the node they follow.
        self._replacements: dict[int, dict[ir.Value, ir.Value]] = defaultdict(dict)
        for value in graph.inputs:
            self._view(value.node, _START)
        self.nodes = tuple(
            self._view(node, _START if node.op == "constant" else position)
            for position, node in enumerate(graph.nodes)
        )
        self._originals = set(self.views)
        self.editor = GraphEditor()
        self.editor._draft = self

    def invalid(self, reason: str) -> InvalidArgumentError:
        message = f"the optimizer {self._author!r} made an invalid edit to {self.graph.name!r}"
        return InvalidArgumentError(None, None, f"{message}: {reason}")

    def add(self, op: str, inputs: Sequence[Value], attributes: tuple[int, ...]) -> Value:
        if op not in primitives or op.startswith("fused_"):
            raise self.invalid(f"{op!r} is not a primitive op that a pass may add")
        if not all(-(2**63) <= each < 2**63 for each in attributes):
            raise self.invalid(f"{op} cannot take attributes beyond 64 bits")
        operands = [self._own(value) for value in inputs]
        try:
            kinds = result_kinds(primitives[op], operands, attributes)
        except REFUSALS as cause:
            given = ", ".join(ir.describe_kind(value.kind) for value in operands)
            raise self.invalid(f"{op} cannot take ({given}): {cause}") from None
        return self.place(ir.Node(op, operands, kinds, attributes))

    def place(self, node: ir.Node) -> Value:
        node.name = f"{self._author}/{node.op}"
        position = max((self._positions[value] for value in node.inputs), default=_START)
        self._added[position].append(node)
        return self._view(node, position).outputs[0]

    def replace(self, old_view: Value, new_view: Value) -> None:
        old, new = self._own(old_view), self._own(new_view)
        if old not in self._originals:
            raise self.invalid(f"{old.name} was added by this pass, so it cannot be replaced")
        if old.dtype is not new.dtype or not old_view.shape.is_compatible_with(new_view.shape):
            raise self.invalid(
                f"{old.name} is {ir.describe_kind(old.kind)}, "
                f"but its replacement is {ir.describe_kind(new.kind)}"
            )
        if self._positions[new] > self._positions[old]:
            raise self.invalid(f"the replacement of {old.name} needs a value that comes after it")
        if old.shape is not None and new.shape != old.shape:
            sizes = with_wildcards(old.shape)
            new = self.add("ensure_shape", [new_view], sizes)._value
        self._lend_site(old.node.site, new)
        self._replacements[self._positions[old]][old] = new

    def apply(self) -> bool:
        """Changes the graph in place, and says whether there was anything to change."""
        if not self._replacements:
            return False
        steps = {_START: [node for node in self.graph.nodes if node.op == "constant"]}
        steps.update(
            (i, [node]) for i, node in enumerate(self.graph.nodes) if node.op != "constant"
        )
        nodes: list[ir.Node] = []
        final: dict[ir.Value, ir.Value] = {}
        for position, originals in steps.items():
            for node in originals + self._added.get(position, []):
                node.inputs = tuple(final.get(value, value) for value in node.inputs)
                nodes.append(node)
            replacements = self._replacements.get(position, {})
            final.update({old: final.get(new, new) for old, new in replacements.items()})
        self.graph.nodes = tuple(nodes)
        self.graph.outputs = tuple(final.get(value, value) for value in self.graph.outputs)
        return True

    def _own(self, view: Value) -> ir.Value:
        if not isinstance(view, Value) or view._value not in self.views:
            raise self.invalid(f"{view!r} is not a value of this graph")
        return view._value

    def _lend_site(self, site: ir.Site, value: ir.Value) -> None:
        """Errors in added nodes name the line of the node that they replace."""
        pending = [value] if site else []
        while pending:
            value = pending.pop()
            if value not in self._originals and value.node.site is None:
                value.node.site = site
                pending += value.node.inputs

    def _view(self, node: ir.Node, position: int) -> Node:
        view = Node()
        view._node, view._inputs = node, tuple(self.views[value] for value in node.inputs)
        view._outputs = tuple(Value() for _ in node.outputs)
        for value, output in zip(node.outputs, view._outputs, strict=True):
            output._value, output._node = value, view
            self.views[value], self._positions[value] = output, position
        return view
