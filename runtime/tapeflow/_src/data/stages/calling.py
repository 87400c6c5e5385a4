"""Running the graph of a user's function on elements."""

from __future__ import annotations

import functools
from collections.abc import Callable

from tapeflow._native import Tensor
from tapeflow._src.control.calls import call_graph, executor_within
from tapeflow._src.data.stages.base import Resumable, State
from tapeflow._src.data.stages.seeds import Draws
from tapeflow._src.data.staging import Action
from tapeflow._src.data.structure import Element
from tapeflow._src.graph.ir import Graph, all_nodes, per_graph, variables_of
from tapeflow._src.graph.state import rebound
from tapeflow._src.passes.lowering import compiled
from tapeflow._src.random import streams
from tapeflow._src.random.distributions import state_of
from tapeflow._src.tracing.effects import CALLBACK
from tapeflow._src.values.variable import Variable

_Run = Callable[[Element], Element]


class Call(Resumable):
    """Each element draws from a stream of its own, so no thread's timing changes its numbers."""

    saved = ("count",)

    def __init__(self, graph: Graph, captures: list[Tensor]) -> None:
        self._graph, self._captures = graph, captures
        self.waits, states = _calls_python(graph), _random_states(graph)
        self.must_keep_order = any(not streams.is_shared(each) for each in states)
        has_draws = any(map(streams.is_shared, states))
        self._seeds = Draws(streams.split_off(), varies=True) if has_draws else None

    def start(self) -> None:
        self.count, self._draws = 0, self._seeds and self._seeds.copied()
        run, captures = _runner(self._graph), self._captures
        self._run: _Run = (lambda element: run(element + captures)) if captures else run

    def function(self) -> _Run:
        """For the next element. It may be called on any thread."""
        if self._draws is None:
            return self._run
        self.count += 1
        state = state_of(0, self.count, self._draws.key << 32 | self._draws.stream)
        return functools.partial(self._run_from, state)

    def _run_from(self, state: Tensor, element: Element) -> Element:
        idle = _idle_copies(self._graph)
        try:
            variable, graph = idle.pop()
        except IndexError:
            variable = streams.private_state()
            graph = rebound(self._graph, lambda x: variable if streams.is_shared(x) else x)
        try:
            variable.assign(state)
            return _runner(graph)(element + self._captures)
        finally:
            idle.append((variable, graph))

    def save(self) -> State:
        return super().save() | {"draws": self._draws and self._draws.save()}

    def load(self, state: State) -> None:
        super().load(state)
        if self._draws:
            self._draws.load(state["draws"])


def _runner(graph: Graph) -> _Run:
    if executor_within(graph) is None:
        return compiled(graph).run

    def run_on_devices(element: Element) -> Element:
        return [x._handle.fetch("array") if x._handle else x for x in call_graph(graph, element)]

    return run_on_devices


@per_graph
def _calls_python(graph: Graph) -> bool:
    return any(x.type is CALLBACK and not isinstance(x.payload, Action) for x in all_nodes(graph))


@per_graph
def _random_states(graph: Graph) -> list[Variable]:
    return [each for each in variables_of(graph) if each._is_random_state]


@per_graph
def _idle_copies(graph: Graph) -> list[tuple[Variable, Graph]]:
    return []
