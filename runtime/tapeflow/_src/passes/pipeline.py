"""The order of the passes."""

import functools
from collections import Counter
from collections.abc import Sequence

from tapeflow._src.base.executors import executing_on
from tapeflow._src.graph.ir import Graph, Shape
from tapeflow._src.passes import algebra, control, layout, options
from tapeflow._src.passes.fusion import fuse_elementwise
from tapeflow._src.passes.products import fuse_products
from tapeflow._src.passes.pruning import prune
from tapeflow._src.passes.rewriter import Job, Rule, simplified
from tapeflow._src.passes.shapes import SameShapes


def optimize(graph: Graph, shapes: Sequence[Shape] = ()) -> Graph:
    """A graph with the same inputs, outputs and effects. The given one stays as it is.

    With `shapes`, it is only for inputs that have them.
    """
    chosen = options.current()
    if chosen.disable_meta_optimizer:
        return graph
    done: dict[Graph, Graph] = {}

    def optimize_once(each: Graph) -> Graph:
        if each not in done:
            result = _optimized(each, job)
            done[each] = done[result] = result
        return done[each]

    job = Job(chosen, _rules(chosen), control.RULES, optimize_once)
    with executing_on(None, []):  # Folding and passes run ops, perhaps under a tape or a trace.
        return _optimized(graph, job, shapes)


@functools.cache
def _rules(chosen: options.Options) -> dict[str, list[Rule]]:
    rules: dict[str, list[Rule]] = {}
    for is_on, family in (
        (chosen.shape_optimization, layout.RULES),
        (chosen.arithmetic_optimization, algebra.RULES),
        (chosen.transpose_folding, {"matmul": layout.absorb_transposes}),
        (chosen.remapping, {"convolve": layout.absorb_padding}),
    ):
        for op, rule in family.items() if is_on else ():
            rules.setdefault(op, []).append(rule)
    return rules


def _optimized(graph: Graph, job: Job, shapes: Sequence[Shape] = ()) -> Graph:
    graph = _cleaned(graph, job, shapes)
    for user_pass in options.user_passes() if job.options.use_plugin_optimizers else ():
        if sum(map(user_pass, _with_nested(graph))):
            graph = _cleaned(graph, job)
    for each in _with_nested(graph):
        _fuse(each, job.options)
    return graph


def _with_nested(graph: Graph) -> list[Graph]:
    """Leaves out the graphs of calls, which were optimized on their own."""
    graphs = [graph]
    for each in graphs:
        for node in each.nodes:
            if node.op in control.RULES:
                graphs += node.graphs
    return graphs


def _cleaned(graph: Graph, job: Job, shapes: Sequence[Shape] = ()) -> Graph:
    graph = simplified(graph, job, shapes)
    if not job.options.disable_model_pruning:
        prune(graph, job.effects)
    return graph


def _fuse(graph: Graph, chosen: options.Options) -> None:
    shapes = SameShapes()
    for node in graph.nodes:
        shapes.note(node)
    uses = Counter([value for node in graph.nodes for value in node.inputs])
    uses.update(graph.outputs)
    if chosen.remapping:
        fuse_products(graph, uses, shapes)
    if chosen.elementwise_fusion:
        fuse_elementwise(graph, uses, shapes)
