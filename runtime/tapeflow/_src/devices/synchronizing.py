"""Reading and writing a variable that replicas share, so that it always has one value.

`wanted` is the device of the block that the access is in. If it is a group, each replica makes it.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tapeflow._native import Primitive, Tensor
from tapeflow._src.base.dtypes import is_inexact
from tapeflow._src.base.errors import OpError, error
from tapeflow._src.base.primitives import p
from tapeflow._src.devices.base import Attributes, Device, fetched
from tapeflow._src.devices.group import (
    Group,
    agreed,
    is_alike,
    is_gathered,
    is_mirrored,
    shared_out,
)
from tapeflow._src.devices.local import device_of, reader_of
from tapeflow._src.devices.means import mean_of, summable
from tapeflow._src.devices.waiting import settled
from tapeflow._src.graph.ir import Graph, all_nodes
from tapeflow._src.values.synchronization import VariableAggregation
from tapeflow._src.values.variable import Variable

_NONE, _SUM, _MEAN, _ONLY_FIRST_REPLICA = VariableAggregation

# The place of the values among a write's operands. The others say where they go.
_VALUES_AT: dict[Primitive | None, int] = {
    **dict.fromkeys((None, p.add, p.subtract, p.update_slice), 0),
    **dict.fromkeys((p.scatter_update, p.scatter_add, p.scatter_subtract), 1),
}
# Each replica's rows can be applied in turn, in any order.
_ADDING_SCATTERS = (p.scatter_add, p.scatter_subtract)
_COMMUTING_SCATTERS = (*_ADDING_SCATTERS, p.scatter_multiply, p.scatter_min, p.scatter_max)


class Write(NamedTuple):
    """`variable = primitive(variable, *operands, *attributes)`, or with None, an assignment."""

    variable: Variable
    primitive: Primitive | None = None
    attributes: Attributes = ()

    def make_on(self, device: Device, operands: list[Tensor]) -> None:
        if self.primitive is None:
            device.assign(self.variable, operands[0])
        else:
            device.update(self.variable, self.primitive, operands, self.attributes)


def is_combined_on_read(variable: Variable, wanted: Device | None) -> bool:
    return is_gathered(variable) and wanted is not device_of(variable)


def is_combined_on_write(variable: Variable, wanted: Device | None, *, are_alike: bool) -> bool:
    """Whether it takes `write`, rather than each copy taking the operands that it has."""
    if is_gathered(variable):
        return wanted is not device_of(variable)
    if isinstance(device_of(variable), Group) and not is_mirrored(variable):
        return False
    if isinstance(wanted, Group):
        return not are_alike or variable.aggregation is _SUM
    return not are_alike and is_mirrored(variable)


def read(variable: Variable, wanted: Device | None) -> Tensor:
    if not is_combined_on_read(variable, wanted):
        return reader_of(variable, wanted).read(variable)
    copies = [fetched(each.read(variable)) for each in _group_of(variable).components]
    return _aggregated(variable, copies)


def write(change: Write, operands: list[Tensor], wanted: Device | None) -> None:
    variable, home = change.variable, device_of(change.variable)
    rounds, make = [operands], functools.partial(change.make_on, home)
    if is_combined_on_write(variable, wanted, are_alike=all(map(is_alike, operands))):
        if isinstance(wanted, Group):
            each_replica = zip(*map(wanted.parts, operands), strict=True)
            rounds = _merged(change, [[*map(fetched, own)] for own in each_replica])
        else:
            rounds = [[*map(fetched, operands)]]
        if is_gathered(variable):
            make = functools.partial(_write_gathered, change)
    try:
        with home.writing if isinstance(home, Group) else contextlib.nullcontext():
            for each in rounds:
                make(each)
    except KeyboardInterrupt:
        reunite([variable])
        raise


def mirrored_writes(graph: Graph) -> list[Variable]:
    """The mirrored variables that the graph may write."""
    written = (node.variable for node in all_nodes(graph) if node.type.writes)
    return list({id(x): x for x in written if x is not None and is_mirrored(x)}.values())


def reunite(variables: Iterable[Variable]) -> None:
    """After work that some replica left undone, give mirrored variables the first one's value."""
    for variable in filter(is_mirrored, variables):
        with contextlib.suppress(OpError):  # A worker is lost. The first failure is reported.
            _spread_first(variable)


@settled
def _spread_first(variable: Variable) -> None:
    device_of(variable).assign(variable, reader_of(variable, None).read(variable))


def _group_of(variable: Variable) -> Group:
    group = device_of(variable)
    assert isinstance(group, Group)
    return group


def _merged(change: Write, replicas: list[list[Tensor]]) -> list[list[Tensor]]:
    """The operands of the writes that stand for those of all the replicas."""
    variable, primitive = change.variable, change.primitive
    aggregation = variable.aggregation
    if variable._is_random_state:
        return [max(replicas, key=lambda own: _steps_taken(change, own[0]))]
    if aggregation is _ONLY_FIRST_REPLICA:
        return replicas[:1]
    if aggregation is _SUM and primitive in _COMMUTING_SCATTERS:
        return replicas
    if aggregation is _MEAN and primitive in _ADDING_SCATTERS and is_inexact(variable.dtype):
        return [[indices, values / len(replicas)] for indices, values in replicas]
    merged = [
        _aggregated(variable, parts) if i == _VALUES_AT.get(primitive) else _equal(variable, parts)
        for i, parts in enumerate(zip(*replicas, strict=True))
    ]
    return [merged]


def _steps_taken(change: Write, operand: Tensor) -> int:
    """By a random stream, which must pass all that any replica has drawn."""
    start = 0 if change.primitive else int(fetched(read(change.variable, None))[0])
    return (int(operand[0]) - start) % 2**64


def _aggregated(variable: Variable, parts: Sequence[Tensor]) -> Tensor:
    aggregation, first = variable.aggregation, parts[0]
    if aggregation is _ONLY_FIRST_REPLICA:
        return first
    can_add = aggregation is _SUM or (aggregation is _MEAN and is_inexact(first.dtype))
    if not can_add or any(each._dims != first._dims for each in parts):
        return _equal(variable, parts)
    if aggregation is _SUM:
        return functools.reduce(p.add, parts)
    return mean_of(functools.reduce(p.add, map(summable, parts)), len(parts), first)


def _equal(variable: Variable, parts: Sequence[Tensor]) -> Tensor:
    if (value := agreed(parts)) is not None:
        return value
    if variable.aggregation is _NONE:
        fix = (
            "make it with aggregation=tf.VariableAggregation.SUM, MEAN or ONLY_FIRST_REPLICA, "
            "or all_reduce the values first"
        )
        if variable.trainable:
            fix += ". If an optimizer writes it, trace the step inside strategy.run instead"
    else:
        fix = (
            f"{variable.aggregation.name} cannot combine other shapes or places, nor MEAN "
            "integers; use ONLY_FIRST_REPLICA, or all_gather the values first"
        )
    raise error(ValueError, f"each replica has its own value for {variable.name}; {fix}")


def _write_gathered(change: Write, operands: list[Tensor]) -> None:
    """Change the value that is read outside the replicas."""
    variable, value = change.variable, operands[0]
    if variable.aggregation is _NONE:
        change.make_on(device_of(variable), operands)
        return
    if change.primitive is not None:
        (value,) = change.primitive.apply([read(variable, None), *operands], change.attributes)
    group = _group_of(variable)
    group.assign(variable, shared_out(group, variable, value))
