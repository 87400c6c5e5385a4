"""Simplifies cond and while nodes, and moves out of a loop what is the same in every round."""

from collections.abc import Hashable, Iterable, Sequence

from tapeflow._native import primitives
from tapeflow._src.graph.ir import INPUT, Graph, Node, Value, is_static, new_input
from tapeflow._src.passes.rewriter import NestingRule, Rewriter
from tapeflow._src.passes.shapes import ELEMENTWISE, REDUCTIONS

# A hoisted node runs even if the loop has no round, so it must be one that cannot fail. These
# cannot, once their rule has accepted static shapes and constant sizes.
_SAFE = {name for name in ELEMENTWISE if not primitives[name].refuses_integers} | REDUCTIONS
_SAFE |= {"matmul", "convolve", "transpose", "concat", "softmax", "log_softmax"}
_SAFE_WITH_CONSTANT_SIZES = frozenset({"reshape", "broadcast_to", "split", "slice"})


def _first_of_equals(keys: Iterable[Hashable], outputs: Sequence[Value]) -> list[Value]:
    first: dict[Hashable, Value] = {}
    return [first.setdefault(key, value) for key, value in zip(keys, outputs, strict=True)]


def _cond(rewriter: Rewriter, node: Node) -> Sequence[Value]:
    predicate, *captures = node.inputs
    options = rewriter.job.options
    if options.loop_optimization and predicate in rewriter.numbers:
        return rewriter.inline(node.graphs[0 if rewriter.numbers[predicate] else 1], captures, node)
    then, otherwise = node.graphs = tuple(
        rewriter.nested(branch, captures, node) for branch in node.graphs
    )
    outputs = rewriter.keep(node)
    if not options.common_subgraph_elimination:
        return outputs
    return _first_of_equals(zip(then.outputs, otherwise.outputs, strict=True), outputs)


def _while(rewriter: Rewriter, node: Node) -> Sequence[Value]:
    (carried,), options = node.attributes, rewriter.job.options
    node.graphs = tuple(rewriter.nested(each, node.inputs[carried:], node) for each in node.graphs)
    body, outputs = node.graphs[1], list(node.outputs)
    if options.loop_optimization:
        unchanged = [i for i in range(carried) if body.outputs[i] is body.inputs[i]]
        for i in unchanged:
            outputs[i] = node.inputs[i]
        invariant = [*unchanged, *range(carried, len(node.inputs))]
        for part in (0, 1):
            _hoist(rewriter, node, node.graphs[part], invariant)
    if options.common_subgraph_elimination:
        outputs[carried:] = _first_of_equals(body.outputs[carried:], outputs[carried:])
    rewriter.keep(node)
    return outputs


def _cannot_fail(node: Node) -> bool:
    if node.op in _SAFE_WITH_CONSTANT_SIZES:
        is_safe = all(value.constant is not None for value in node.inputs[1:])
    else:
        is_safe = node.op in _SAFE
    return is_safe and all(is_static(value.shape) for value in (*node.inputs, *node.outputs))


def _hoist(rewriter: Rewriter, loop: Node, graph: Graph, invariant: Sequence[int]) -> None:
    """Computes nodes of the loop's test or body before it, and passes them in as new captures."""
    outside = {graph.inputs[i]: loop.inputs[i] for i in invariant}
    staying: list[Node] = []
    hoisted: list[Value] = []
    for node in graph.nodes:
        is_invariant = all(each in outside or each.node.op == "constant" for each in node.inputs)
        if is_invariant and _cannot_fail(node):
            operands = [
                outside.get(each) or rewriter.constant(each.node.payload, each.node)
                for each in node.inputs
            ]
            outside.update(zip(node.outputs, rewriter.add(node.with_inputs(operands)), strict=True))
            hoisted += node.outputs
        else:
            staying.append(node)
    for value in hoisted:
        value.node, value.index = Node(INPUT, (), (), name=value.node.name), 0
        value.node.outputs = (value,)
    graph.nodes = tuple(staying)
    loop.inputs += tuple(outside[value] for value in hoisted)
    for each in loop.graphs:
        each.inputs += tuple(
            value if each is graph else new_input(*value.kind) for value in hoisted
        )


RULES: dict[str, NestingRule] = {"cond": _cond, "while": _while}
