"""The parallel device, and what Python code can see of the replicas that run it."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Self

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import scope
from tapeflow._src.base.arguments import as_int, describe
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import executing_on
from tapeflow._src.devices import adapting, collectives, registry
from tapeflow._src.devices.collectives import ReduceOp
from tapeflow._src.devices.group import Group, group_of
from tapeflow._src.devices.listing import LogicalDevice
from tapeflow._src.devices.local import HOST
from tapeflow._src.devices.means import mean_of, summable
from tapeflow._src.devices.names import spec_of
from tapeflow._src.devices.placement import placed
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Graph, per_graph
from tapeflow._src.values import nest
from tapeflow._src.values.conversion import is_tensor
from tapeflow._src.values.indexed_slices import IndexedSlices
from tapeflow._src.values.synchronization import VariableAggregation
from tapeflow._src.values.variable import Variable

# Sets the keys of the replicas' random streams far from each other, and from small seeds.
_KEY_STEP = 0x1E3779B97F4A7C15


@dataclasses.dataclass(frozen=True)
class Replicas:
    """The value of `scope.current.replicas`."""

    group: Group
    strategy: Any = None  # If inside its `run`.

    def ids(self) -> Tensor:
        return self._each(to_tensor)

    def summed(self, gradients: list[Any]) -> list[Any]:
        return list(self.all_reduce(gradients, is_mean=False)) if self.strategy else gradients

    def distinct(self, state: Tensor) -> Tensor:
        """The first replica draws what one device would."""
        return state + self._each(
            lambda replica: to_tensor([0, 0, replica * _KEY_STEP % 2**62], state.dtype)
        )

    def total(self, x: Tensor) -> Tensor:
        return collectives.all_sum(self.group, [x])[0]

    def adapted(self, graph: Graph) -> Graph:
        sums_gradients = self.strategy is not None and len(self.group.components) > 1
        known, key = _adaptations(graph), (self.group, sums_gradients)
        if key not in known:
            known[key] = adapting.adapted(graph, self.distinct, self.total, sums_gradients)
        return known[key]

    def updating_once(self, variables: list[Variable]) -> AbstractContextManager[None]:
        is_summed = any(each.aggregation is VariableAggregation.SUM for each in variables)
        return placed(HOST.spec) if is_summed and self.strategy else nullcontext()

    def all_reduce(self, value: Any, *, is_mean: bool) -> Any:
        """IndexedSlices stay sparse: the rows of all replicas are joined."""

        count = len(self.group.components)

        def reduced(x: Any) -> Any:
            if not isinstance(x, IndexedSlices):
                return None if x is None else next(results)
            rows, indices = self.all_gather((x.values, x.indices), 0)
            return IndexedSlices(rows / count if is_mean else rows, indices, x.dense_shape)

        leaves = nest.flatten(value)
        dense = [to_tensor(x) for x in leaves if not isinstance(x, IndexedSlices | None)]
        sums = collectives.all_sum(self.group, [*map(summable, dense)] if is_mean else dense)
        pairs = zip(sums, dense, strict=True)
        results = iter([mean_of(total, count, x) for total, x in pairs] if is_mean else sums)
        return nest.map_structure(reduced, value)

    def all_gather(self, value: Any, axis: int) -> Any:
        return nest.map_structure(
            lambda x: collectives.all_gather(self.group, to_tensor(x), as_int(axis)), value
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        outer, scope.current.replicas = scope.current.replicas, self
        try:
            with placed(self.group.spec):
                yield
        finally:
            scope.current.replicas = outer

    def _each(self, constant: Callable[[int], Tensor]) -> Tensor:
        with executing_on(None, []):
            pairs = enumerate(self.group.components)
            return self.group.packed([device.bring([constant(i)])[0] for i, device in pairs])


@per_graph
def _adaptations(graph: Graph) -> dict[tuple[Group, bool], Graph]:
    return {}


def group_named(devices: Sequence[Any]) -> Group:
    if isinstance(devices, str) or not (names := list(devices)):
        raise error(ValueError, f"expected a list of one or more devices, not {devices!r}")
    components = tuple(registry.find(spec_of(x), may_be_soft=False) for x in names)
    if any(isinstance(each, Group) for each in components):
        raise error(ValueError, "a parallel device cannot be a component of another")
    if len(set(components)) < len(components):
        raise error(ValueError, f"a device comes twice in {[each.name for each in components]}")
    return group_of(components)


def packed(group: Group, values: Sequence[Any]) -> Any:
    """One structure of parallel tensors, from a structure for each component."""
    if len(values) != len(group.components):
        raise error(ValueError, f"got {len(values)} values for {len(group.components)} components")

    def pack_leaves(*leaves: Any) -> Tensor:
        parts = [*map(to_tensor, leaves)]
        for part in parts:
            if part.dtype is not parts[0].dtype:
                raise error(ValueError, f"cannot pack {describe(parts[0])} with {describe(part)}")
        return collectives.pack(group, parts)

    return nest.map_structure(pack_leaves, *values, expand_composites=True)


def unpacked(group: Group, value: Any, is_divided: Callable[[Any], bool]) -> list[Any]:
    """A structure for each component. All of them share the leaves that are not divided."""
    count = len(group.components)

    def parts_of(leaf: Any) -> Sequence[Any]:
        if not is_divided(leaf):
            return [leaf] * count
        with placed(group.spec):  # A mirrored variable is read on each replica only here.
            tensor = to_tensor(leaf)
        return collectives.unpack(group, tensor)

    rows = [*map(parts_of, nest.flatten(value, expand_composites=True))]
    return [
        nest.pack_sequence_as(value, [row[i] for row in rows], expand_composites=True)
        for i in range(count)
    ]


class _OpenBlocks(threading.local):
    def __init__(self) -> None:
        self.stack: list[AbstractContextManager[None]] = []


_open_blocks = _OpenBlocks()


@export("distribute.ParallelDevice")
class ParallelDevice:
    """A device that runs each op or function on all of its components at once.

    Inside `with device:`, Python code runs once, and each tensor and new variable has a value for
    each component. An ordinary tensor stands for the same value on all of them.
    """

    def __init__(self, components: Sequence[str | LogicalDevice]) -> None:
        self._group = group_named(components)

    @property
    def name(self) -> str:
        """The `device` of its tensors."""
        return self._group.name

    @property
    def components(self) -> tuple[str, ...]:
        """The full names of the underlying devices."""
        return tuple(each.name for each in self._group.components)

    @property
    def device_ids(self) -> Tensor:
        """The replica id: an int32 scalar that is 0 on the first component, 1 on the next, ..."""
        return Replicas(self._group).ids()

    def pack(self, tensors: Sequence[Any]) -> Any:
        """One tensor of a value for each component. They may differ in shape, and may be nested."""
        return packed(self._group, tensors)

    def unpack(self, parallel_tensor: Any) -> list[Any]:
        """The inverse of `pack`. Each tensor stays on its component."""
        return unpacked(self._group, parallel_tensor, is_tensor)

    def all_reduce(self, reduce_op: ReduceOp | str, value: Any) -> Any:
        """On every component, the sum or mean of the components of each tensor in `value`."""
        is_mean = collectives.is_mean(reduce_op)
        with self:
            return Replicas(self._group).all_reduce(value, is_mean=is_mean)

    def all_gather(self, value: Any, axis: int = 0) -> Any:
        """On every component, the components of each tensor in `value`, joined along an axis."""
        with self:
            return Replicas(self._group).all_gather(value, axis)

    def broadcast(self, value: Any, source: int = 0) -> Any:
        """On every component, what the component with this replica id has of `value`."""
        replica = as_int(source)
        if not 0 <= replica < len(self.components):
            raise error(ValueError, f"there is no replica {replica} among {len(self.components)}")
        with self:
            return nest.map_structure(
                lambda x: collectives.broadcast(self._group, to_tensor(x), replica), value
            )

    def __enter__(self) -> Self:
        block = Replicas(self._group).running()
        block.__enter__()
        _open_blocks.stack.append(block)
        return self

    def __exit__(self, *exception: object) -> None:
        _open_blocks.stack.pop().__exit__(None, None, None)

    def __repr__(self) -> str:
        return f"<ParallelDevice of {', '.join(self.components)}>"
