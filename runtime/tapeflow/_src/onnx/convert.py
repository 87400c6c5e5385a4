"""Walks a graph and writes an ONNX model."""

from collections.abc import Collection, Sequence
from typing import Any

from onnx import helper

from tapeflow._native import to_tensor, version
from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import UnimplementedError, error
from tapeflow._src.graph.ir import Graph, Node, Value, all_nodes
from tapeflow._src.onnx import elementwise, indexing, lists, reductions, windows
from tapeflow._src.onnx.builder import OPSET, RULES, Builder, Term, Unsupported, value_info

# Importing them fills the table.
_FAMILIES = (elementwise, indexing, lists, reductions, windows)


def to_model(graph: Graph, input_names: list[str], output_names: list[str]) -> Any:
    converter = _Converter(graph, [*input_names, *output_names])
    builder = converter.builder
    pairs = zip(input_names, graph.inputs, strict=True)
    results = converter.inline(graph, [Term(builder, name, x.dtype) for name, x in pairs])
    if converter.faults:
        lines = (f"\n  {what}{place}" for what, place in converter.faults.items())
        raise error(UnimplementedError, f"ONNX has no equivalent of:{''.join(lines)}")
    for name, result in zip(output_names, results, strict=True):
        builder.nodes.append(helper.make_node("Identity", [result.name], [name]))
    used = _names_used(builder.nodes)
    proto = helper.make_graph(
        builder.nodes,
        graph.name,
        list(map(_port, input_names, graph.inputs)),
        list(map(_port, output_names, graph.outputs)),
        [each for each in builder.initializers if each.name in used],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(
        proto,
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="tapeflow",
        producer_version=version,
    )


def _port(name: str, value: Value) -> Any:
    if value.shape is None or value.dtype is dtypes.LIST:
        reason = "state it in the TensorSpec or with tf.ensure_shape, and stack any TensorArray"
        raise error(ValueError, f"ONNX needs to know the rank of {name!r}; {reason}")
    sizes = [f"{name}_{axis}" if size is None else size for axis, size in enumerate(value.shape)]
    return value_info(name, value.dtype, sizes)


def _names_used(nodes: Sequence[Any]) -> set[str]:
    used = {name for node in nodes for name in node.input}
    for node in nodes:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                used |= _names_used(attribute.g.node)
    return used


def _needed(graph: Graph, outputs: Sequence[Value]) -> tuple[list[Node], set[Value]]:
    """The nodes and values that the outputs depend on. Assertions and prints are left out so."""
    values, nodes = set(outputs), []
    for node in reversed(graph.nodes):
        if not values.isdisjoint(node.outputs):
            nodes.append(node)
            if node.type.passes_through:
                values.update(node.inputs[: len(node.outputs)])
            elif not _is_known(node):
                values.update(node.inputs)
    return nodes[::-1], values


def _is_known(node: Node) -> bool:
    return all(each.constant is not None and each.dtype is not dtypes.LIST for each in node.outputs)


class _Converter:
    def __init__(self, graph: Graph, reserved_names: list[str]) -> None:
        self.builder = Builder(reserved_names)
        self.faults: dict[str, str] = {}  # The first place of each.
        self._item_kinds = lists.ItemKinds(graph)
        self._held: dict[int, Term] = {}
        for node in all_nodes(graph):
            if node.type.writes and node.variable is not None:
                what = "a random op" if node.variable._is_random_state else "changing a variable"
                self._note_fault(node, what)

    def inline(
        self, graph: Graph, inputs: Sequence[Term], wanted: Collection[int] | None = None
    ) -> list[Term]:
        """Outputs that are not wanted get names that nothing defines."""
        outputs = [x for i, x in enumerate(graph.outputs) if wanted is None or i in wanted]
        nodes, values = _needed(graph, outputs)
        terms = dict(zip(graph.inputs, inputs, strict=True))
        for node in nodes:
            self.builder.label = node.name
            operands = [terms.get(each) or self._undefined(each) for each in node.inputs]
            try:
                results = self._convert(node, operands, values)
            except Unsupported as case:
                self._note_fault(
                    node, f"{'numpy_function' if node.op == 'host' else node.op} {case}"
                )
                results = [self._undefined(each) for each in node.outputs]
            terms.update(zip(node.outputs, results, strict=True))
        return [terms.get(each) or self._undefined(each) for each in graph.outputs]

    def _note_fault(self, node: Node, what: str) -> None:
        place = f", at {node.site[0]}, line {node.site[1]}" if node.site else ""
        self.faults.setdefault(what.strip(), place)

    def _dtype(self, value: Value) -> DType:
        dtype = self._item_kinds.of(value)[0] if value.dtype is dtypes.LIST else value.dtype
        return dtypes.float32 if dtype is dtypes.LIST else dtype  # A rule refuses those.

    def _undefined(self, value: Value) -> Term:
        return self.builder.fresh(self._dtype(value))

    def _convert(self, node: Node, inputs: list[Term], needed: set[Value]) -> Sequence[Term]:
        for each in node.outputs:
            if each.dtype.is_complex:
                raise Unsupported(f"for {each.dtype.name}")
        if _is_known(node):
            return [self._hold(each.constant) for each in node.outputs]
        if node.type.passes_through:
            return inputs[: len(node.outputs)]
        match node.op:
            case "constant" | "read_variable":
                return [self._hold(node.payload)]
            case "call":
                wanted = {each.index for each in node.outputs if each in needed}
                return self.inline(node.graphs[0], inputs, wanted)
            case "cond":
                return self._cond(node, inputs)
            case "while":
                return self._while(node, inputs)
            case "list_new":
                return [lists.new_list(inputs[0], self._item_kinds.of(node.outputs[0]))]
        if node.op not in RULES:
            raise Unsupported
        found = RULES[node.op](node, *inputs, *node.attributes, **(node.payload or {}))
        results = zip([found] if isinstance(found, Term) else found, node.outputs, strict=True)
        return [term if x.dtype is dtypes.LIST else term.cast(x.dtype) for term, x in results]

    def _hold(self, operand: Any) -> Term:
        """A variable becomes a constant of its present value."""
        if operand.dtype is dtypes.LIST:
            raise Unsupported("that is a TensorArray from outside the function")
        if id(operand) not in self._held:
            self._held[id(operand)] = self.builder.initializer(to_tensor(operand))
        return self._held[id(operand)]

    def _cond(self, node: Node, inputs: list[Term]) -> list[Term]:
        branches = {}
        for role, graph in zip(("then_branch", "else_branch"), node.graphs, strict=True):
            with self.builder.inner_graph() as nodes:
                branches[role] = self._finished(graph, nodes, [], self.inline(graph, inputs[1:]))
        results = [self._dtype(each) for each in node.outputs]
        return self.builder.emit("If", inputs[:1], results, **branches)

    def _while(self, node: Node, inputs: list[Term]) -> list[Term]:
        """A Loop's body also gives the condition for the next round, so the test is there twice."""
        (test, body), carried = node.graphs, node.attributes[0]
        goes_on = self.inline(test, inputs)[0].scalar()
        with self.builder.inner_graph() as nodes:
            own = [self.builder.fresh(each.dtype) for each in inputs[:carried]]
            results = self.inline(body, own + inputs[carried:])
            again = self.inline(test, results[:carried] + inputs[carried:])[0].scalar()
            ports = [
                value_info(self.builder.fresh(x).name, x, []) for x in (dtypes.int64, dtypes.bool)
            ]
            ports += [value_info(each.name, each.dtype) for each in own]
            proto = self._finished(body, nodes, ports, [again, *results])
        start = [None, goes_on, *inputs[:carried]]
        return self.builder.emit("Loop", start, [each.dtype for each in results], body=proto)

    def _finished(
        self, graph: Graph, nodes: list[Any], ports: list[Any], results: list[Term]
    ) -> Any:
        own = [each.op("Identity") for each in results]  # An inner graph must make what it gives.
        return helper.make_graph(
            nodes, graph.name, ports, [value_info(x.name, x.dtype) for x in own]
        )
