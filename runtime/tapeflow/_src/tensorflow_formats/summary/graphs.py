"""Traced graphs, for TensorBoard to draw. Their nodes have tapeflow's ops."""

from __future__ import annotations

import logging
import weakref
from typing import Any

from tapeflow._native import Tensor
from tapeflow._src.base import retracing
from tapeflow._src.base.aliases import IntLike
from tapeflow._src.base.errors import error
from tapeflow._src.export import export
from tapeflow._src.functions.function import Function
from tapeflow._src.functions.views import FuncGraph
from tapeflow._src.io.protobuf import encoded
from tapeflow._src.tensorflow_formats.summary.recording import SummaryMetadata, record, write

# Since `trace_on`: how often each function had been called by then.
_counts: weakref.WeakKeyDictionary[Function[Any], int] | None = None


def _graph_def(graph: FuncGraph) -> bytes:
    def node_def(node: Any) -> bytes:
        sources = (encoded(3, each.name.removesuffix(":0")) for each in node.inputs)
        return b"".join([encoded(1, node.name), encoded(2, node.type), *sources])

    return b"".join(encoded(1, node_def(each)) for each in graph.get_operations())


def _functions() -> list[Function[Any]]:
    return [each for each in retracing.caches if isinstance(each, Function)]


@export("summary.graph")
def graph(graph_data: FuncGraph) -> Tensor:
    """Write the `graph` of a concrete function. Gives whether it was written."""
    if not isinstance(graph_data, FuncGraph):
        raise error(ValueError, f"expected a concrete function's graph, not {graph_data!r:.60}")
    return record(list, lambda: encoded(4, _graph_def(graph_data)), step=0)


@export("summary.trace_on")
def trace_on(
    graph: bool = True, profiler: bool = False, profiler_outdir: str | None = None
) -> None:
    """Start to note which tf.functions are called. No profile is taken."""
    global _counts
    if profiler:
        advice = "time a graph with the `profile` method of its concrete function"
        logging.getLogger("tapeflow").warning("TensorBoard gets no profile; %s", advice)
    _counts = weakref.WeakKeyDictionary({each: each._call_count for each in _functions()})


@export("summary.trace_export")
def trace_export(
    name: str, step: IntLike | None = None, profiler_outdir: str | None = None
) -> None:
    """Write the newest graph of each function that was called since `trace_on`, and stop."""
    if _counts is None:
        raise error(ValueError, "call trace_on first")
    called = [each for each in _functions() if each._call_count > _counts.get(each, 0)]
    graphs = [trace.graph for each in called for trace in each._concrete_functions()[-1:]]
    trace_off()
    run = b"".join(encoded(4, encoded(2, _graph_def(each))) for each in graphs)
    plugin = {"plugin_name": "graph_run_metadata_graph", "content": b"1"}
    write(name, run, step, SummaryMetadata(plugin_data=plugin))


@export("summary.trace_off")
def trace_off() -> None:
    """Stop noting, and write nothing."""
    global _counts
    _counts = None
