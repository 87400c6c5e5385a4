"""Which nodes are to run, in what order, and under what conditions.

TensorFlow 1 has no nested graphs. Its loop is a cycle between Enter and Exit nodes, which becomes
one step here. Its branch is all that lies behind one output of a Switch, which becomes a guard.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tapeflow._src.io.fields import Malformed, require
from tapeflow._src.tensorflow_formats.graphs import Graph, Node, producer
from tapeflow._src.tensorflow_formats.limits import MAX_NESTING

SWITCHES, MERGES = ("Switch", "RefSwitch"), ("Merge", "RefMerge")
_ENTERS, _EXITS = ("Enter", "RefEnter"), ("Exit", "RefExit")
OPS_WITHOUT_ROWS = (*SWITCHES, *MERGES, "ControlTrigger", "Placeholder")

# The tensors that must be true or false for a node to run.
Guard = frozenset[tuple[str, bool]]
_NO_GUARD: Guard = frozenset()


class Plan(NamedTuple):
    graph: Graph
    steps: list[Node]
    results: list[str]
    guards: dict[str, Guard]  # By node, and by each output of a Switch. Most have none.

    def guard_of(self, reference: str) -> Guard:
        return self.guards.get(reference) or self.guards.get(producer(reference), _NO_GUARD)


class Loop(Node):
    """Its inputs are the first values of its variables, and then those that stay."""

    test: Plan
    body: Plan
    names: list[list[str]]  # For each input, the tensors that stand for it inside.
    variable_count: int


def plan(
    graph: Graph, results: Sequence[str], fed: Collection[str], effects: Sequence[str] = ()
) -> Plan:
    nodes = _needed(graph.nodes, [*results, *effects], fed)
    if any(node.op in _EXITS for node in nodes.values()):
        return _Frames(graph, nodes).plan(results, fed, effects, 0)
    return _ordered(graph, nodes, results, fed)


def _needed(
    nodes: dict[str, Node], targets: Iterable[str], fed: Collection[str]
) -> dict[str, Node]:
    seen, pending = {*fed, *(f"^{producer(each)}" for each in fed)}, list(targets)
    found = set()
    while pending:
        if (reference := pending.pop()) in seen:
            continue
        seen.add(reference)
        if (name := producer(reference)) not in nodes:
            raise Malformed(f"the node {name!r:.200} is missing")
        if name not in found:
            found.add(name)
            pending += nodes[name].sources
    return {name: node for name, node in nodes.items() if name in found}


def _ordered(
    graph: Graph, nodes: dict[str, Node], results: Sequence[str], fed: Collection[str]
) -> Plan:
    """As near to the order of the file as can be, since that is the order of the program."""
    steps, is_done = [], dict[str, bool]()
    pending = list(reversed(nodes))
    while pending:
        name = pending[-1]
        if name in is_done:
            if not is_done[pending.pop()]:
                steps.append(nodes[name])
                is_done[name] = True
            continue
        is_done[name] = False
        for source in reversed(nodes[name].sources):
            if source not in fed and (earlier := producer(source)) in nodes:
                require(is_done.get(earlier, True), f"the node {earlier!r:.200} depends on itself")
                pending += [] if earlier in is_done else [earlier]
    ordered = Plan(graph, steps, list(results), {})
    if any(node.op in SWITCHES for node in steps):
        _add_guards(ordered, nodes, fed)
    return ordered


def outputs_of_switch(name: str) -> tuple[list[str], list[str]]:
    """The names of its output for false, and of that for true."""
    return [f"{name}:0", f"{name}:output_false:0"], [f"{name}:1", f"{name}:output_true:0"]


def origin(reference: str, nodes: dict[str, Node], fed: Collection[str] = ()) -> str:
    """What a chain of Identity nodes starts from. The nodes must have no cycle."""
    while reference not in fed and (node := nodes.get(producer(reference))):
        if node.op != "Identity" or len(node.inputs) != 1:
            break
        reference = node.inputs[0]
    return reference


def _add_guards(ordered: Plan, nodes: dict[str, Node], fed: Collection[str]) -> None:
    for node in ordered.steps:
        guards = [_NO_GUARD if each in fed else ordered.guard_of(each) for each in node.sources]
        if node.op in MERGES and node.inputs:
            count = len(node.inputs)
            guards[:count] = [frozenset.intersection(*guards[:count])]
        guard = ordered.guards[node.name] = _NO_GUARD.union(*guards)
        require(len(guard) <= MAX_NESTING, f"conditions are nested more than {MAX_NESTING} deep")
        if node.op in SWITCHES:
            require(len(node.inputs) == 2, "a Switch has the wrong inputs")
            predicate = origin(node.inputs[1], nodes, fed)
            for side, names in enumerate(outputs_of_switch(node.name)):
                ordered.guards.update(dict.fromkeys(names, guard | {(predicate, bool(side))}))


class _Frames:
    """Puts a Loop in the place of each frame, behind its Exit nodes."""

    def __init__(self, graph: Graph, nodes: dict[str, Node]) -> None:
        self._graph, self._nodes, self._rewritten = graph, nodes, dict(nodes)
        self._users: dict[str, list[Node]] = defaultdict(list)
        enters: dict[str, list[Node]] = defaultdict(list)
        for node in nodes.values():
            for source in node.inputs:
                self._users[producer(source)].append(node)
            if node.op in _ENTERS:
                require(len(node.inputs) == 1, "an Enter has the wrong inputs")
                enters[str(node.attribute("frame_name"))].append(node)
        self._unplanned: dict[Node, tuple[str, list[str]]] = {}
        for frame in enters.values():
            self._add_loop(frame)

    def plan(
        self, results: Sequence[str], fed: Collection[str], effects: Sequence[str], depth: int
    ) -> Plan:
        require(depth <= MAX_NESTING, f"loops are nested more than {MAX_NESTING} deep")
        needed = _needed(self._rewritten, [*results, *effects], fed)
        ordered = _ordered(self._graph, needed, results, fed)
        for loop in ordered.steps:
            if isinstance(loop, Loop) and loop in self._unplanned:
                goes_on, following = self._unplanned[loop]
                inside = {name for names in loop.names for name in names}
                loop.test = self.plan([goes_on], inside, (), depth + 1)
                loop.body = self.plan(following, inside, (), depth + 1)
                self._unplanned.pop(loop, None)
        return ordered

    def _users_of(self, node: Node, ops: Sequence[str]) -> list[Node]:
        return [user for user in self._users[node.name] if user.op in ops]

    def _source(self, node: Node, place: int, *ops: str) -> Node | None:
        source = self._nodes.get(producer(node.inputs[place])) if len(node.inputs) > place else None
        return source if source and source.op in ops else None

    def _add_loop(self, frame: list[Node]) -> None:
        name = f"{frame[0].name} (the loop)"
        variables = [each for each in frame if not each.attribute("is_constant", False)]
        constants = [each for each in frame if each.attribute("is_constant", False)]
        names, following, tests = [], [], set()
        for place, enter in enumerate(variables):
            merges = self._users_of(enter, MERGES)
            step = merges and self._source(merges[0], 1, "NextIteration", "RefNextIteration")
            if not step or len(step.inputs) != 1:
                raise Malformed(f"the loop of {enter.name!r:.200} is broken")
            names.append([f"{merges[0].name}:0", f"{merges[0].name}:output:0"])
            following.append(step.inputs[0])
            for switch in self._users_of(merges[0], SWITCHES):
                if test := self._source(switch, 1, "LoopCond"):
                    tests.update(test.inputs)
                    names[-1] += outputs_of_switch(switch.name)[True]
                    for end in self._users_of(switch, _EXITS):
                        self._rewritten[end.name] = Node(
                            end.name, "Identity", [f"{name}:{place}"], None
                        )
        require(len(tests) == 1, f"the loop of {frame[0].name!r:.200} has no one condition")
        names += [[f"{each.name}:0", f"{each.name}:output:0"] for each in constants]
        sources = [each.inputs[0] for each in (*variables, *constants)]
        sources += [source for each in frame for source in each.sources[1:]]
        loop = self._rewritten[name] = Loop(name, "While", sources, None)
        loop.names, loop.variable_count = names, len(variables)
        self._unplanned[loop] = tests.pop(), following
