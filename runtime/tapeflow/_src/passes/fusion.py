"""Fuses connected elementwise nodes of one shape into `fused_elementwise`, in place.

A chain is open until a node outside it reads one of its values, or an effect comes. Only open
chains grow and merge, and each takes the place of its last node, so no order is ever broken.

Only a chain's first node can fail, as the others are proved to keep its shape. The fused node has
that one's name and site, so an error names the line that it would without fusion.
"""

from collections import Counter
from collections.abc import Hashable, Mapping

from tapeflow._src.graph.ir import Graph, Node, Value, is_static, new_input
from tapeflow._src.graph.state import Update
from tapeflow._src.passes.programs import FUSED_DTYPES, MOST_VALUES, OPERATIONS, program
from tapeflow._src.passes.pruning import give_outputs
from tapeflow._src.passes.shapes import SameShapes, size_of

# Setting a program up takes as long as a few small ops. It pays with this many steps, or with this
# many elements that no longer pass through memory.
_ENOUGH_STEPS = 8
_ENOUGH_WORK = 1 << 14


def _pays(steps: int, like: Value) -> bool:
    return steps >= _ENOUGH_STEPS or (steps > 1 and (steps - 1) * size_of(like) >= _ENOUGH_WORK)


class _Chain:
    __slots__ = ("key", "operands", "steps")

    def __init__(self, key: Hashable) -> None:
        self.key = key
        self.steps: list[Node] = []
        self.operands: dict[Value, None] = {}

    def __len__(self) -> int:
        return len(self.steps) + len(self.operands)

    def results(self, uses: Mapping[Value, int]) -> list[Value]:
        """The values that are read outside it, the last step's first."""
        inside = Counter([value for step in self.steps for value in step.inputs])
        values = [step.outputs[0] for step in self.steps]
        return [values.pop(), *[value for value in values if uses[value] > inside[value]]]


def _fuse_swishes(graph: Graph, uses: Counter[Value]) -> None:
    """`x * sigmoid(x)` in one step takes a quarter less time than in two."""
    absorbed = set()
    for node in graph.nodes:
        if node.op == "multiply" and node.inputs[0].dtype.name in FUSED_DTYPES:
            for x, gate in (node.inputs, node.inputs[::-1]):
                if gate.node.op == "sigmoid" and gate.node.inputs[0] is x and uses[gate] == 1:
                    node.op, node.inputs = "fused_swish", (x,)
                    absorbed.add(gate.node)
                    uses[x] -= 1
    if absorbed:
        graph.nodes = tuple([node for node in graph.nodes if node not in absorbed])


def fuse_elementwise(graph: Graph, uses: Counter[Value], shapes: SameShapes) -> None:
    _fuse_swishes(graph, uses)
    fuser = _Fuser(uses, shapes)
    for node in graph.nodes:
        fuser.add(node)
    graph.nodes = fuser.finish()


class _Fuser:
    def __init__(self, uses: Mapping[Value, int], shapes: SameShapes) -> None:
        self._uses, self._shapes = uses, shapes
        self._order: dict[Node | _Chain, None] = {}
        self._open: dict[Value, _Chain] = {}

    def add(self, node: Node) -> None:
        if self._is_step(node):
            self._add_step(node, (node.inputs[-1].dtype.name, self._shapes.key(node.outputs[0])))
            return
        if node.op == "update_variable":
            self._fuse_update(node)
        if node.type.has_effect or node.graphs:
            self._open.clear()
        for value in node.inputs:
            if value in self._open:
                self._close(self._open[value])
        self._order[node] = None

    def finish(self) -> tuple[Node, ...]:
        nodes: list[Node] = []
        read_later: set[Value] = set()
        for item in reversed(self._order):
            for node in [item] if isinstance(item, Node) else self._fused(item, read_later)[::-1]:
                read_later.update(node.inputs)
                nodes.append(node)
        return tuple(reversed(nodes))

    def _is_step(self, node: Node) -> bool:
        """One that might fail must have a shape of its own, so that it starts a chain."""
        if node.op not in OPERATIONS or node.inputs[-1].dtype.name not in FUSED_DTYPES:
            return False
        result, shapes = node.outputs[0], self._shapes
        return all(shapes.fits(each, result) for each in node.inputs) or shapes.is_new(result)

    def _close(self, chain: _Chain) -> None:
        for step in chain.steps:
            del self._open[step.outputs[0]]

    def _add_step(self, node: Node, key: Hashable) -> None:
        chain, room = None, MOST_VALUES - 1 - len(node.inputs)
        for value in node.inputs:
            source = self._open.get(value)
            if source is None or source is chain:
                continue
            if source.key != key or len(source) > room:
                self._close(source)
                continue
            room -= len(source)
            del self._order[source]
            if chain is None:
                chain = source
            else:
                chain.steps += source.steps
                chain.operands.update(source.operands)
                for step in source.steps:
                    self._open[step.outputs[0]] = chain
        if chain is None:
            chain = _Chain(key)
        for value in node.inputs:
            if value not in self._open:
                chain.operands[value] = None
        chain.steps.append(node)
        self._open[node.outputs[0]] = chain
        self._order[chain] = None

    def _fuse_update(self, node: Node) -> None:
        """Turns `variable -= chain` into one pass over the variable."""
        variable, primitive = node.payload
        chain = self._open.get(node.inputs[0]) if primitive in OPERATIONS and node.inputs else None
        if chain is None or len(chain) + 2 > MOST_VALUES:
            return
        (change,) = node.inputs
        if not _pays(len(chain.steps) + 1, change):
            return
        own = new_input(variable.dtype, variable.shape._dims)
        is_only_reader = self._uses[change] == 1 and chain.results(self._uses) == [change]
        if not is_only_reader or own.shape != change.shape or not is_static(own.shape):
            return
        last = Node(primitive, (own, change), [own.kind])
        node.attributes = program([own, *chain.operands], [*chain.steps, last], ())
        node.inputs, node.payload = tuple(chain.operands), Update(variable, "fused_elementwise")
        del self._order[chain]

    def _fused(self, chain: _Chain, read_later: set[Value]) -> list[Node]:
        first = chain.steps[0]
        if not _pays(len(chain.steps), first.outputs[0]):
            return chain.steps
        results = chain.results(self._uses)
        whole = self._shapes.key(results[0])

        def rank(value: Value) -> tuple[bool, ...]:
            """The first operand gives the dtype, and the first result may be written over it."""
            is_kept = value in read_later or value.node.op in ("constant", "input", "read_variable")
            return value.dtype.is_bool, self._shapes.key(value) != whole, is_kept

        operands = sorted(chain.operands, key=rank)
        steps = program(operands, chain.steps, results)
        node = Node("fused_elementwise", operands, (), steps, name=first.name, site=first.site)
        give_outputs(node, results)
        return [node]
