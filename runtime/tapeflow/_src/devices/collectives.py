"""Moving values into, out of and across a group of devices, with the gradients of doing so.

Each is linear, and the gradient of each is another of them.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Sequence

from tapeflow._native import Tensor, record_op, recorders
from tapeflow._src.base.arguments import describe, shape_of, zero
from tapeflow._src.base.dtypes import is_inexact
from tapeflow._src.base.errors import InvalidArgumentError, error
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.primitives import p
from tapeflow._src.control.custom_gradients import emit_custom
from tapeflow._src.devices.base import Device, renewed
from tapeflow._src.devices.group import Group
from tapeflow._src.devices.placement import placed
from tapeflow._src.devices.schedule import Transfer
from tapeflow._src.devices.waiting import settled
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Graph, Kind, Node, joined, kind_of, new_input
from tapeflow._src.tracing import lists
from tapeflow._src.tracing.effects import CALLBACK
from tapeflow._src.tracing.trace import current_trace

_Move = Callable[[list[Tensor]], list[Tensor]]


@export("distribute.ReduceOp")
class ReduceOp(enum.Enum):
    """How the replicas' values are combined. "sum" and "mean" may stand for these."""

    SUM = "SUM"
    MEAN = "MEAN"


def is_mean(reduce_op: ReduceOp | str) -> bool:
    name = reduce_op.value if isinstance(reduce_op, ReduceOp) else str(reduce_op).upper()
    if name not in ReduceOp.__members__:
        raise error(ValueError, f"reduce_op must be 'sum' or 'mean', not {reduce_op!r}")
    return name == "MEAN"


def pack(group: Group, parts: list[Tensor]) -> Tensor:
    def move(inputs: list[Tensor]) -> list[Tensor]:
        pairs = enumerate(zip(group.components, inputs, strict=True))
        return [group.packed([device.bring([group.parts(x)[i]])[0] for i, (device, x) in pairs])]

    kind = parts[0].dtype, functools.reduce(joined, [each.shape._dims for each in parts])
    (result,) = _transfer(group, move, parts, [kind], [group])
    return _with_gradient(parts, [result], lambda upstream: unpack(group, upstream[0]))[0]


def unpack(group: Group, x: Tensor) -> list[Tensor]:
    def move(inputs: list[Tensor]) -> list[Tensor]:
        return [*map(renewed, group.parts(*group.bring(inputs)))]

    parts = _transfer(group, move, [x], [kind_of(x)] * len(group.components), group.components)
    return _with_gradient([x], parts, lambda upstream: [pack(group, upstream)])


def all_sum(group: Group, xs: list[Tensor]) -> list[Tensor]:
    """On every replica, each tensor's sum, with the very same bits."""

    def move(inputs: list[Tensor]) -> list[Tensor]:
        rows = [*map(group.parts, inputs)]
        if len(group.components) == 2 and all(each.is_remote for each in group.components):
            return _sums_by_swapping(group, rows)
        return group.bring(_sums_on(group.components[0], rows))

    kinds = [*map(kind_of, xs)]
    sums = _transfer(group, move, xs, kinds, [group] * len(xs), are_alike=True) if xs else []
    return _with_gradient(xs, sums, lambda upstream: all_sum(group, upstream))


def broadcast(group: Group, x: Tensor, source: int) -> Tensor:
    """On every replica, the value of one."""

    def move(inputs: list[Tensor]) -> list[Tensor]:
        return group.bring([group.parts(inputs[0])[source]])

    def backward(upstream: list[Tensor]) -> list[Tensor]:
        return [_sum_at(group, upstream[0], source, lists.zeros_like(x))]

    results = _transfer(group, move, [x], [kind_of(x)], [group], are_alike=True)
    return _with_gradient([x], results, backward)[0]


def all_gather(group: Group, x: Tensor, axis: int) -> Tensor:
    """On every replica, the values of all, joined along an axis."""
    return p.concat([broadcast(group, x, source) for source in range(len(group.components))], axis)


def _sum_at(group: Group, x: Tensor, target: int, zeros: Tensor) -> Tensor:
    def move(inputs: list[Tensor]) -> list[Tensor]:
        parts = [*group.parts(*group.bring(inputs[1:]))]
        (parts[target],) = _sums_on(group.components[target], [group.parts(inputs[0])])
        return [group.packed(parts)]

    results = _transfer(group, move, [x, zeros], [kind_of(zeros)], [group])
    return _with_gradient([x], results, lambda upstream: [broadcast(group, upstream[0], target)])[0]


def _sums_by_swapping(group: Group, rows: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    """Two workers send each other their terms at the same time, which saves the way back."""
    (left, right), (lefts, rights) = group.components, zip(*rows, strict=True)
    to_right, to_left = left.offer(lefts, right), right.offer(rights, left)
    on_left = _sums_on(left, [*zip(lefts, to_left(), strict=True)])
    on_right = _sums_on(right, [*zip(to_right(), rights, strict=True)])
    return [group.packed(pair, is_alike=True) for pair in zip(on_left, on_right, strict=True)]


def _sums_on(device: Device, rows: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    for first, *others in rows:
        for other in others:
            if other._dims != first._dims:
                raise error(
                    InvalidArgumentError,
                    f"cannot add the replicas' values {describe(first)} and {describe(other)}",
                )
    graph = _summing_graph(tuple(kind_of(row[0]) for row in rows), len(rows[0]))
    return device.start_call(graph, [part for row in rows for part in row])()


@functools.lru_cache(maxsize=64)
def _summing_graph(kinds: tuple[Kind, ...], replicas: int) -> Graph:
    """Does all the additions in one call, however many tensors there are."""
    inputs, nodes, outputs = [], [], []
    for kind in kinds:
        total, *terms = row = [new_input(*kind) for _ in range(replicas)]
        for term in terms:
            nodes.append(Node("add", [total, term], [kind]))
            total = nodes[-1].outputs[0]
        inputs += row
        outputs.append(total)
    return Graph(inputs, nodes, outputs, "all_reduce")


def _transfer(
    group: Group,
    move: _Move,
    inputs: list[Tensor],
    kinds: list[Kind],
    destinations: Sequence[Device],
    *,
    are_alike: bool = False,
) -> list[Tensor]:
    @settled
    def move_unseen(tensors: list[Tensor]) -> list[Tensor]:
        with executing_on(None, []):
            return move(tensors)

    if trace := current_trace():
        with placed(group.spec):
            transfer = Transfer(move_unseen, destinations, are_alike)
            return trace.emit(CALLBACK, inputs, kinds, payload=transfer)
    return move_unseen(inputs)


def _with_gradient(sources: list[Tensor], results: list[Tensor], backward: _Move) -> list[Tensor]:
    is_tracing = current_trace() is not None
    if not (is_tracing or recorders()) or not any(is_inexact(each.dtype) for each in sources):
        return results
    fillers = [(zero(each.dtype), shape_of(each)) for each in results]

    def filled_backward(upstream: list[Tensor | None]) -> list[Tensor]:
        pairs = zip(upstream, fillers, strict=True)
        return backward([p.broadcast_to(*filler) if g is None else g for g, filler in pairs])

    if is_tracing:
        results = emit_custom([*sources], results, filled_backward)
    record_op(sources, results, filled_backward)
    return results
