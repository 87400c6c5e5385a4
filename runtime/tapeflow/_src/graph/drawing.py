"""Graphs as text and as pictures."""

from __future__ import annotations

import itertools
import shutil
import subprocess
from collections.abc import Iterator

from tapeflow._src.graph.ir import INPUT, Graph, Node, Value, all_nodes, describe_kind
from tapeflow._src.graph.naming import unique_names

# Beyond this, Graphviz takes long over a picture that nobody can read.
_MOST_NODES_DRAWN = 500


def _detail(node: Node) -> str:
    """What tells a node from others of its op."""
    parts = node.type.details(node)
    if node.attributes:
        parts.append(" ".join(map(str, node.attributes)))
    return ", ".join(parts)


def as_text(graph: Graph) -> str:
    return "\n".join(_lines(graph, "", set()))


def _lines(graph: Graph, indent: str, shown: set[Graph]) -> Iterator[str]:
    if graph in shown:
        yield f"{indent}{graph.name}: as above"
        return
    shown.add(graph)
    names = unique_names(graph)

    def name_of(value: Value) -> str:
        return names[value.node] + (f":{value.index}" if len(value.node.outputs) > 1 else "")

    inputs = ", ".join(f"{name_of(each)}: {describe_kind(each.kind)}" for each in graph.inputs)
    yield f"{indent}{graph.name}({inputs}):"
    for node in graph.nodes:
        kinds = ", ".join(describe_kind(each.kind) for each in node.outputs)
        operands = "; ".join(filter(None, (", ".join(map(name_of, node.inputs)), _detail(node))))
        yield f"{indent}  {names[node]}{': ' if kinds else ''}{kinds} = {node.op}({operands})"
        for inner in node.graphs:
            yield from _lines(inner, indent + "    ", shown)
    yield f"{indent}  return {', '.join(map(name_of, graph.outputs))}".rstrip()


def _quoted(*lines: str) -> str:
    """A DOT string, in which the text stays text."""
    escapes = str.maketrans(
        {"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": " ", "\r": " ", "\0": ""}
    )
    return '"' + "\\n".join(line.translate(escapes) for line in lines if line) + '"'


def as_dot(graph: Graph) -> str:
    header = ["digraph {", "compound=true", 'node [shape=box style=rounded fontname="sans-serif"]']
    header.append('edge [fontname="sans-serif" fontsize=9]')
    return "\n".join([*header, *_statements(graph, itertools.count(), {}), "}\n"])


def _statements(graph: Graph, numbers: Iterator[int], drawn: dict[Graph, str]) -> Iterator[str]:
    """`drawn` gives the node that stands for each graph's outputs."""
    names = unique_names(graph)
    ids = {node: f"n{next(numbers)}" for node in names}
    result = drawn[graph] = f"n{next(numbers)}"

    def edge(value: Value, head: str) -> str:
        return f"{ids[value.node]} -> {head} [label={_quoted(describe_kind(value.kind))}]"

    yield f"label={_quoted(graph.name)}"
    for node, name in names.items():
        look = " shape=ellipse" if node.type is INPUT else " color=red" * node.type.has_effect
        op = "" if name == node.op else node.op
        yield f"{ids[node]} [label={_quoted(name, op, _detail(node))}{look}]"
        yield from (edge(each, ids[node]) for each in node.inputs)
        for inner in node.graphs:
            if inner not in drawn:
                yield f"subgraph cluster_{next(numbers)} {{"
                yield from _statements(inner, numbers, drawn)
                yield "}"
            yield f"{drawn[inner]} -> {ids[node]} [style=dashed]"
    yield f'{result} [label="return" shape=ellipse]'
    yield from (edge(each, result) for each in graph.outputs)


def for_notebook(graph: Graph) -> dict[str, str]:
    """A picture if Graphviz is installed and the graph is small enough, and always the text."""
    bundle = {"text/plain": as_text(graph)}
    program = shutil.which("dot")
    if program and sum(1 for _ in all_nodes(graph)) <= _MOST_NODES_DRAWN:
        bundle["image/svg+xml"] = subprocess.run(
            [program, "-Tsvg"],
            input=as_dot(graph),
            capture_output=True,
            check=True,
            encoding="utf-8",
        ).stdout
    return bundle
