"""Choosing each node's device, and gathering the nodes into few stages."""

from __future__ import annotations

import bisect
import dataclasses
from collections import defaultdict
from collections.abc import Callable, Sequence

from tapeflow._native import Tensor
from tapeflow._src.devices.base import CLIENT_OPS, Device
from tapeflow._src.devices.group import Group, is_alike
from tapeflow._src.devices.local import HOST, device_of, pulling, reader_of
from tapeflow._src.devices.registry import resolve_all
from tapeflow._src.devices.synchronizing import is_combined_on_read, is_combined_on_write
from tapeflow._src.graph.ir import (
    Graph,
    Node,
    Value,
    all_nodes,
    new_input,
    per_graph,
)
from tapeflow._src.graph.replay import CALL


@dataclasses.dataclass(frozen=True)
class Transfer:
    """The payload of a host node that moves values among devices, and so takes their handles."""

    move: Callable[[list[Tensor]], list[Tensor]]
    destinations: Sequence[Device]  # Of each result.
    are_alike: bool  # Whether all replicas get the same results.

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        return self.move(inputs)


@dataclasses.dataclass
class Stage:
    """A piece of the graph for one device, or else a single node that spans devices."""

    device: Device | None
    is_piece: bool
    nodes: list[Node] = dataclasses.field(default_factory=list)
    effects: set[Node] = dataclasses.field(default_factory=set)


class Schedule:
    """Copies of a graph's nodes, in stages that run one after another.

    Each node joins the earliest piece of its device that its inputs and effects allow. Ordinary
    constants are in no stage, as each piece gets a copy of them.
    """

    def __init__(
        self, graph: Graph, places: Sequence[Device], device: Device | None, alike: Sequence[bool]
    ) -> None:
        """`places` has the device of each input, and `alike` whether all replicas see the same."""
        self.stages: list[Stage] = []
        self.captured: dict[Value, Tensor] = {}
        self.places: dict[Value, Device] = dict(zip(graph.inputs, places, strict=True))
        self.alike: dict[Value, bool] = dict(zip(graph.inputs, alike, strict=True))
        self._stage_of: dict[Value, int] = {}
        self._pieces: defaultdict[Device, list[int]] = defaultdict(list)
        self._order = _EffectOrder()
        # What this process can do up front, such as drawing random states, then splits no piece.
        self._piece_for(HOST, 0)
        outputs = self._inline(graph, graph.inputs, device)
        self.outputs = [self._computed(each, device) for each in outputs]

    def _inline(self, graph: Graph, inputs: Sequence[Value], outer: Device | None) -> list[Value]:
        values = dict(zip(graph.inputs, inputs, strict=True))
        for node in graph.nodes:
            operands = [values[each] for each in node.inputs]
            results = self._add(node, operands, resolve_all(node.device, outer))
            values.update(zip(node.outputs, results, strict=True))
        return [values[each] for each in graph.outputs]

    def _add(self, node: Node, inputs: list[Value], wanted: Device | None) -> Sequence[Value]:
        if node.op == "constant":
            return [self._constant(node)]
        if node.op == "custom_gradient":
            return inputs[: len(node.outputs)]
        within = [node, *(each for graph in node.graphs for each in all_nodes(graph))]
        device = self._device_for(within, inputs, wanted)
        are_alike = all(self.alike[each] for each in inputs) and all(map(_keeps_alike, within))
        fits = not (_is_transfer(node) or _is_combined(node, wanted, are_alike)) and all(
            _fits(each, device, wanted, are_alike) for each in within[1:]
        )
        if node.op == "call" and not fits:
            return self._inline(node.graphs[0], inputs, wanted)
        if fits:
            places: Sequence[Device] = [device] * len(node.outputs)
        else:
            places = self._result_places(node, inputs, wanted)
            inputs = [self._computed(each, None) for each in inputs]

        earliest = max([self._order.earliest(within), *(self._stage_of.get(x, 0) for x in inputs)])
        if fits and not (device.is_remote and node.op in CLIENT_OPS):
            index = self._piece_for(device, earliest)
        else:
            index = len(self.stages)
            self.stages.append(Stage(device if fits else wanted, is_piece=fits))
        twin = node.with_inputs(inputs)
        self.stages[index].nodes.append(twin)
        if any(map(_has_effect, within)):
            self.stages[index].effects.add(twin)
        self._order.note(within, index)
        self.places.update(zip(twin.outputs, places, strict=True))
        are_alike = node.payload.are_alike if _is_transfer(node) else are_alike
        for output, place in zip(twin.outputs, places, strict=True):
            self.alike[output] = are_alike or not isinstance(place, Group)
        self._stage_of.update(dict.fromkeys(twin.outputs, index))
        return twin.outputs

    def _constant(self, node: Node) -> Value:
        value = node.outputs[0]
        if node.payload._handle is not None:
            value = new_input(*value.kind, node.name)
            self.captured[value] = node.payload
        self.places[value], self.alike[value] = device_of(node.payload), is_alike(node.payload)
        return value

    def _computed(self, value: Value, device: Device | None) -> Value:
        """The value as the result of a stage, unless it is an input that may stay where it is."""
        if value in self._stage_of or (device is None and value.node.op != "constant"):
            return value
        same = new_input(*value.kind)  # Unlike the identity primitive, a call takes lists too.
        node = Node(CALL, [value], [value.kind], graphs=(Graph([same], [], [same]),))
        return self._add(node, [value], device)[0]

    def _device_for(self, within: list[Node], inputs: list[Value], wanted: Device | None) -> Device:
        if within[0].variable is not None:
            return _holder(within[0], wanted)
        holders = [_holder(each, None) for each in within if each.variable is not None]
        holders += [device_of(each.payload) for each in within if each.op == "constant"]
        return wanted or pulling([*(self.places[each] for each in inputs), *holders])

    def _piece_for(self, device: Device, earliest: int) -> int:
        pieces = self._pieces[device]
        found = bisect.bisect_left(pieces, earliest)
        if found == len(pieces):
            pieces.append(len(self.stages))
            self.stages.append(Stage(device, is_piece=True))
        return pieces[found]

    def _result_places(
        self, node: Node, inputs: list[Value], wanted: Device | None
    ) -> Sequence[Device]:
        if _is_transfer(node):
            return node.payload.destinations  # type: ignore[no-any-return]
        if node.variable is not None:
            return [HOST] * len(node.outputs)
        places = [self.places[each] for each in inputs]
        if node.op == "cond":
            branches = [_output_places(each, places[1:], wanted) for each in node.graphs]
            return [pulling(pair) for pair in zip(*branches, strict=True)]
        (carried,) = node.attributes
        while True:  # Each round can only raise a pull.
            results = _output_places(node.graphs[1], places, wanted)
            merged = [pulling(pair) for pair in zip(places[:carried], results, strict=False)]
            if merged == places[:carried]:
                return merged + results[carried:]
            places[:carried] = merged


class _EffectOrder:
    """The last stage that did each thing which a later node must come after."""

    def __init__(self) -> None:
        self._last: dict[object, int] = {}

    def earliest(self, nodes: list[Node]) -> int:
        awaited = (each for node in nodes for each in _conflicts(node)[1])
        return max((self._last.get(each, 0) for each in awaited), default=0)

    def note(self, nodes: list[Node], stage: int) -> None:
        for node in nodes:
            for each in _conflicts(node)[0]:
                self._last[each] = max(stage, self._last.get(each, 0))


def _conflicts(node: Node) -> tuple[list[object], list[object]]:
    """What the node does, and what it must wait for. A Python callback may use any variable."""
    if node.variable is not None:
        read, write = ("read", id(node.variable)), ("write", id(node.variable))
        if not node.type.writes:
            return [read, "read"], [write, "host"]
        if node.variable._is_random_state:
            return [write], [read, write]
        # After a collective, a write is skipped on all replicas if any has failed.
        return [write, "write"], [read, write, "host", "assert", "print", "transfer"]
    if _is_transfer(node):
        return ["transfer"], []
    if not _has_effect(node):
        return [], []
    return [node.op], ["write", "host", "assert", "print", *["read"] * (node.op == "host")]


def _output_places(graph: Graph, places: list[Device], wanted: Device | None) -> list[Device]:
    known, key = _known_places(graph), (wanted, *places)
    if key not in known:
        schedule = Schedule(graph, places, wanted, [not isinstance(x, Group) for x in places])
        known[key] = [schedule.places[each] for each in schedule.outputs]
    return list(known[key])


@per_graph
def _known_places(graph: Graph) -> dict[object, list[Device]]:
    return {}


def _is_transfer(node: Node) -> bool:
    return isinstance(node.payload, Transfer)


def _has_effect(node: Node) -> bool:
    return node.type.has_effect and not _is_transfer(node)


def _holder(node: Node, wanted: Device | None) -> Device:
    """The device that must run a node which reads or writes a variable."""
    assert node.variable is not None
    return device_of(node.variable) if node.type.writes else reader_of(node.variable, wanted)


def _keeps_alike(node: Node) -> bool:
    """Whether replicas that give this node the same inputs get the same results."""
    if node.op in ("constant", "read_variable"):
        return is_alike(node.payload)
    return node.op != "host" or not node.outputs


def _is_combined(node: Node, wanted: Device | None, are_alike: bool) -> bool:
    """Whether the node reads or writes a variable in a way that involves all the replicas."""
    if node.variable is None:
        return False
    if node.type.writes:
        return is_combined_on_write(node.variable, wanted, are_alike=are_alike)
    return is_combined_on_read(node.variable, wanted)


def _fits(node: Node, device: Device, wanted: Device | None, are_alike: bool) -> bool:
    """Whether a node of an inner graph can run on this device with no help from the client."""
    if _is_transfer(node) or (device.is_remote and node.op in CLIENT_OPS):
        return False
    if node.op == "constant":
        place = device_of(node.payload)
        return place is device or not isinstance(place, Group)
    if node.variable is not None:
        blocks = (device, resolve_all(node.device, wanted))
        is_combined = any(_is_combined(node, block, are_alike) for block in blocks)
        return not is_combined and device.reaches(_holder(node, device))
    return device.reaches(resolve_all(node.device, device) or device)
