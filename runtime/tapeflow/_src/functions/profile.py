"""Where a graph spends its time."""

from __future__ import annotations

import collections
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import named_in_types
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Graph, Node
from tapeflow._src.passes.lowering import compiled_for
from tapeflow._src.tracing.layout import Layout

_ROWS_SHOWN = 20


@export("types.NodeTime")
@named_in_types
class NodeTime(NamedTuple):
    """The time of one node. That of a loop or a cond leaves out the nodes within it."""

    name: str
    type: str
    calls: int
    seconds: float
    source: tuple[str, int] | None


@export("types.Profile")
@named_in_types
class Profile:
    """One timed run of a function. `print` shows the slowest nodes."""

    def __init__(self, result: Any, events: list[tuple[Node, int, int]]) -> None:
        """Get one from a concrete function. Events are in the order of their ends."""
        self._result, self._events = result, events

    @property
    def result(self) -> Any:
        """What the function returned."""
        return self._result

    @property
    def nodes(self) -> list[NodeTime]:
        """Each node that ran, the slowest first."""
        calls = collections.Counter(node for node, _, _ in self._events)
        own: collections.Counter[Node] = collections.Counter()
        unclaimed: list[tuple[int, int]] = []
        for node, start, end in self._events:
            own[node] += end - start
            while unclaimed and node.graphs and unclaimed[-1][0] >= start:
                own[node] -= unclaimed.pop()[1]
            unclaimed.append((start, end - start))
        return [
            NodeTime(n.name, n.op, calls[n], time / 1e9, n.site) for n, time in own.most_common()
        ]

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a file that Perfetto and chrome://tracing open."""
        origin = min((start for _, start, _ in self._events), default=0)
        events = [
            {
                "name": node.name,
                "cat": node.op,
                "ph": "X",
                "ts": (start - origin) / 1000,
                "dur": (end - start) / 1000,
                "pid": 0,
                "tid": 0,
                "args": {"source": _place(node.site)},
            }
            for node, start, end in self._events
        ]
        Path(path).write_text(json.dumps({"traceEvents": events}), encoding="utf-8")

    def __str__(self) -> str:
        nodes = self.nodes
        total = sum(each.seconds for each in nodes)
        lines = [f"{'µs':>10} {'share':>6} {'calls':>7}  node"]
        lines += [
            f"{each.seconds * 1e6:10.1f} {each.seconds / (total or 1):6.1%} {each.calls:7}  "
            f"{each.name} ({each.type}) {_place(each.source)}"
            for each in nodes[:_ROWS_SHOWN]
        ]
        return "\n".join([*lines, f"{total * 1e6:10.1f} in {len(nodes)} nodes"])


def _place(site: tuple[str, int] | None) -> str:
    return f"{site[0]}:{site[1]}" if site else ""


def profile_of(graph: Graph, inputs: list[Tensor], layout: Layout) -> Profile:
    outputs, events = compiled_for(graph, inputs).profile(inputs)
    return Profile(layout.rebuild(outputs), events)
