"""Running a graph whose nodes are on several devices.

The graph is cut into pieces of one device each, which that device optimizes and runs in one call.
This process hands each piece its inputs, so no device ever waits inside a piece for another.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from tapeflow._native import Tensor, primitives, to_tensor
from tapeflow._src.base import scope
from tapeflow._src.base.errors import InvalidArgumentError, at_node
from tapeflow._src.base.primitives import p
from tapeflow._src.devices import listing, synchronizing
from tapeflow._src.devices.base import Device, fetched, renewed
from tapeflow._src.devices.group import Group, is_alike, note_alike
from tapeflow._src.devices.local import device_of, pulling
from tapeflow._src.devices.schedule import Schedule, Stage
from tapeflow._src.devices.synchronizing import Write
from tapeflow._src.devices.waiting import settled
from tapeflow._src.graph.ir import Graph, Node, Value, all_nodes, new_input, per_graph
from tapeflow._src.graph.state import constant_node


class _Step(NamedTuple):
    run: Callable[[list[Tensor]], list[Tensor]]
    inputs: Sequence[Value]
    outputs: Sequence[Value]
    last_uses: Sequence[Value]


@settled
def run(graph: Graph, inputs: list[Tensor], device: Device | None) -> list[Tensor]:
    """Run the graph inside a block of this device, or of none."""
    places = () if device else tuple(map(device_of, inputs))
    alike = tuple(map(is_alike, inputs))
    plans, key = _plans(graph), (device, places, alike, listing.connection)
    if key not in plans:
        plans[key] = _Plan(graph, Schedule(graph, [*map(device_of, inputs)], device, alike))
    return plans[key].run(inputs)


@per_graph
def _plans(graph: Graph) -> dict[object, _Plan]:
    return {}


class _Plan:
    def __init__(self, graph: Graph, schedule: Schedule) -> None:
        self._inputs, self._outputs = graph.inputs, schedule.outputs
        self._captured = schedule.captured
        self._alike = {value for value, is_sure in schedule.alike.items() if is_sure}
        self._steps: list[_Step] = []
        needed = set(self._outputs)
        for stage in reversed(schedule.stages):
            if step := _step_of(stage, needed, graph.name):
                self._steps.append(step)
                needed.update(step.inputs)
        self._steps.reverse()

    def run(self, inputs: list[Tensor]) -> list[Tensor]:
        tensors = dict(zip(self._inputs, inputs, strict=True)) | self._captured
        for step in self._steps:
            results = step.run([tensors[each] for each in step.inputs])
            for value, result in zip(step.outputs, results, strict=True):
                tensors[value] = result
                if value in self._alike:
                    note_alike(result)
            for value in step.last_uses:
                del tensors[value]
        return [renewed(tensors[each]) for each in self._outputs]


def _step_of(stage: Stage, needed: set[Value], name: str) -> _Step | None:
    """What of the stage has effects or makes a value that later steps need."""
    nodes: list[Node] = []
    used: set[Value] = set()
    for node in reversed(stage.nodes):
        if node in stage.effects or any(each in needed or each in used for each in node.outputs):
            nodes.append(node)
            used.update(node.inputs)
    if not nodes:
        return None
    nodes.reverse()
    device, first = stage.device, nodes[0]
    inputs, outputs = first.inputs, first.outputs
    if not stage.is_piece:
        spanning = _steer if first.variable is None else _access
        work = first.payload if first.op == "host" else functools.partial(spanning, first, device)
    else:
        assert device is not None
        outputs = tuple(each for node in nodes for each in node.outputs if each in needed)
        graph, inputs = _piece(nodes, outputs, name)
        work = functools.partial(_call, device, graph, _guard_of(device, graph))
    return _Step(work, inputs, outputs, [*{each for each in inputs if each not in needed}])


def _piece(
    nodes: list[Node], outputs: Sequence[Value], name: str
) -> tuple[Graph, tuple[Value, ...]]:
    """A graph of these nodes, and the values that its inputs stand for."""
    twins: dict[Value, Value] = {}
    foreign: list[Value] = []
    copies: list[Node] = []
    for node in nodes:
        for value in node.inputs:
            if value in twins:
                continue
            if value.node.op == "constant":
                copies.append(constant_node(value.node.payload, value.node.name))
                twins[value] = copies[-1].outputs[0]
            else:
                foreign.append(value)
                twins[value] = new_input(*value.kind, value.node.name)
        copies.append(node.with_inputs([twins[each] for each in node.inputs]))
        twins.update(zip(node.outputs, copies[-1].outputs, strict=True))
    graph = Graph([twins[x] for x in foreign], copies, [twins[x] for x in outputs], name)
    return graph, tuple(foreign)


def _guard_of(device: Device, graph: Graph) -> AbstractContextManager[None]:
    # A callback, in another replica's thread, might wait for the lock.
    has_callback = any(node.op == "host" for node in all_nodes(graph))
    if isinstance(device, Group) and synchronizing.mirrored_writes(graph) and not has_callback:
        return device.writing
    return nullcontext()


def _call(
    device: Device, graph: Graph, guard: AbstractContextManager[None], inputs: list[Tensor]
) -> list[Tensor]:
    with guard:
        return device.start_call(graph, inputs)()


def _access(node: Node, device: Device | None, inputs: list[Tensor]) -> list[Tensor]:
    """Read or write a variable whose replicas must be combined."""
    assert node.variable is not None
    if node.op == "read_variable":
        return [synchronizing.read(node.variable, device)]
    primitive = primitives[node.payload.primitive] if node.op == "update_variable" else None
    synchronizing.write(Write(node.variable, primitive, node.attributes), inputs, device)
    return []


def _holds(condition: Tensor, node: Node) -> bool:
    if scope.replicas_disagree(condition):
        rule = "the replicas disagree on a condition, but must take the same way through code that"
        written = [each for graph in node.graphs for each in synchronizing.mirrored_writes(graph)]
        if names := [each.name for each in written if not each._is_random_state]:
            fix = "choose the value by the condition, and write it outside"
            raise at_node(ValueError, f"{rule} writes {names[0]}; {fix}", node)
        causes = "has a collective, draws random numbers, or uses a variable of another device"
        raise at_node(InvalidArgumentError, f"{rule} {causes}", node)
    return bool(fetched(condition))


def _steer(node: Node, device: Device | None, inputs: list[Tensor]) -> list[Tensor]:
    """Run a cond or a while that spans devices, reading each of its conditions here."""
    if node.op == "cond":
        return run(node.graphs[0 if _holds(inputs[0], node) else 1], inputs[1:], device)
    (test, body), (carried,) = node.graphs, node.attributes
    collected = [p.list_new(0) for _ in body.outputs[carried:]]
    rounds = 0
    while _holds(run(test, inputs, device)[0], node):
        outputs = run(body, inputs, device)
        inputs = outputs[:carried] + inputs[carried:]
        for i, item in enumerate(outputs[carried:]):
            operands = [collected[i], to_tensor(rounds), item]
            keeper = pulling(map(device_of, operands))
            (collected[i],) = keeper.start_op(p.list_set, operands, (True,))()
        rounds += 1
    return inputs[:carried] + collected
