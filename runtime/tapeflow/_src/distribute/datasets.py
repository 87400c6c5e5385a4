"""Batches that one process reads, and hands out to the replicas."""

from __future__ import annotations

import collections.abc
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.arguments import describe
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.control.statements import cond
from tapeflow._src.data.dataset import Dataset
from tapeflow._src.data.iterator import Iterator
from tapeflow._src.data.optional import Optional
from tapeflow._src.data.structure import batch_spec, row_spec
from tapeflow._src.devices.group import Group
from tapeflow._src.devices.parallel import packed
from tapeflow._src.export import export
from tapeflow._src.ops.creation import zeros_like
from tapeflow._src.ops.sizes import Size, as_size
from tapeflow._src.ragged.spec import RaggedTensorSpec
from tapeflow._src.ragged.tensor import RaggedTensor, row_count
from tapeflow._src.sparse.layout import slice_
from tapeflow._src.sparse.tensor import SparseTensor, SparseTensorSpec
from tapeflow._src.values import nest
from tapeflow._src.values.composite import Form, Pieces, taken_apart
from tapeflow._src.values.feeds import Feed, Position, Positioned, Steps
from tapeflow._src.values.tensor_spec import TensorSpec


@export("distribute.InputContext")
class InputContext(NamedTuple):
    """Tells the function that makes a dataset how many replicas will read it."""

    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        """An equal share, or ValueError."""
        share, left_over = divmod(global_batch_size, self.num_replicas_in_sync)
        if left_over:
            replicas = self.num_replicas_in_sync
            raise error(ValueError, f"{replicas} replicas cannot share {global_batch_size} evenly")
        return share


@export("distribute.DistributedDataset")
@Feed.register
class DistributedDataset(Iterable[Any]):
    """Per-replica batches, for `strategy.run`."""

    def __init__(self, group: Group, dataset: Dataset, splits: bool) -> None:
        """Use a strategy to make one. Unless it `splits` batches, each replica gets a whole one."""
        self._group, self._dataset, self._splits = group, dataset, splits

    @property
    def element_spec(self) -> Any:
        """The specs of one replica's batch."""
        return _spec_of_share(self._dataset)

    @property
    def cardinality(self) -> int:
        """The number of steps, or else INFINITE_CARDINALITY or UNKNOWN_CARDINALITY."""
        count = int(self._dataset.cardinality())
        return count if count < 0 or self._splits else -(-count // len(self._group.components))

    def __iter__(self) -> DistributedIterator:
        return DistributedIterator(self._group, self._dataset.__iter__(), self._splits)

    def _steps(self) -> Steps:
        return self.__iter__()._steps()


@export("distribute.DistributedIterator")
@Feed.register
@Positioned.register
class DistributedIterator:
    """What `iter` makes of a DistributedDataset. It can do all that a tf.data.Iterator can."""

    def __init__(self, group: Group, iterator: Iterator, splits: bool) -> None:
        """Use `iter` to make one."""
        self._group, self._iterator, self._splits = group, iterator, splits

    @property
    def element_spec(self) -> Any:
        """The specs of one replica's batch."""
        return _spec_of_share(self._iterator)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self._handed_out(next(self._iterator))

    next = __next__

    def get_next(self) -> Any:
        """The next batches. At the end it raises OutOfRangeError, as `next` does in a graph."""
        return self._handed_out(self._iterator.get_next())

    def get_next_as_optional(self) -> Optional:
        """The next batches, or at the end an empty Optional."""
        batch = self._iterator.get_next_as_optional()
        return cond(  # type: ignore[no-any-return]
            batch.has_value(),
            lambda: Optional.from_value(self._handed_out(batch.get_value())),
            lambda: Optional.empty(self.element_spec),
        )

    def _handed_out(self, batch: Any) -> Any:
        if self._splits:
            return split(self._group, batch)
        source, empty = self._iterator, functools.partial(nest.map_structure, _no_rows, batch)
        others = [
            cond(source._has_next(), source.get_next, empty) for _ in self._group.components[1:]
        ]
        return _packed(self._group, [batch, *others])

    def _steps(self) -> Steps:
        return Steps(self._iterator._has_next, self.get_next)

    def _position(self) -> Position:
        return self._iterator._position()


def _spec_of_share(batches: Dataset | Iterator) -> Any:
    def opened(spec: Any) -> Any:
        return batch_spec(row_spec(spec), None) if _has_rows(spec) else spec

    return batches._structure.mapped(opened).spec


def _has_rows(spec: Any) -> bool:
    return (
        isinstance(spec, (TensorSpec, RaggedTensorSpec, SparseTensorSpec)) and spec.shape.rank != 0
    )


class SplitBatches:
    """Those of an iterable that is no dataset."""

    def __init__(self, group: Group, batches: Iterable[Any]) -> None:
        self._group, self._batches = group, batches

    def __iter__(self) -> collections.abc.Iterator[Any]:
        return (split(self._group, batch) for batch in self._batches)


def split(group: Group, batch: Any) -> Any:
    """If it does not divide evenly, the first replicas get one more example."""
    replicas = len(group.components)

    def shares_of(leaf: Any) -> Any:
        if leaf is None or isinstance(leaf, Optional):
            return leaf
        x = leaf if isinstance(leaf, (RaggedTensor, SparseTensor)) else to_tensor(leaf)
        if isinstance(x, Tensor) and x.ndim == 0:
            raise error(ValueError, f"a batch needs an axis of examples, unlike {describe(x)}")
        count = as_size(x.dense_shape[0]) if isinstance(x, SparseTensor) else row_count(x)
        share, left_over = count // replicas, count % replicas
        least = min if isinstance(left_over, int) else p.minimum
        borders = [share * i + least(left_over, i) for i in range(replicas + 1)]
        return packed(group, [_rows(x, *pair) for pair in itertools.pairwise(borders)])

    return nest.map_structure(shares_of, batch)


def _packed(group: Group, batches: Sequence[Any]) -> Any:
    def of_leaves(*leaves: Any) -> Any:
        return None if leaves[0] is None else packed(group, leaves)

    return nest.map_structure(of_leaves, *batches)


def _rows(x: Tensor | RaggedTensor | SparseTensor, start: Size, stop: Size) -> Any:
    if not isinstance(x, SparseTensor):
        return x[start:stop]
    others = x.dense_shape[1:]
    first, size = (to_tensor([each], others.dtype) for each in (start, stop - start))
    return slice_(x, p.concat([first, others * 0], 0), p.concat([size, others], 0))


def _no_rows(leaf: Any) -> Any:
    """For a replica that the last batches do not reach."""
    if leaf is None:
        return None
    return zeros_like(leaf) if leaf.shape.rank == 0 else _rows(leaf, 0, 0)


class _Form(NamedTuple):
    inner: Form
    group: Group
    splits: bool
    kind: type
    is_tensor: bool = True

    def rebuilt(self, parts: Sequence[Any]) -> Any:
        return self.kind(self.group, self.inner.rebuilt(parts), self.splits)

    def outlined(self, parts: Sequence[Any]) -> Any:
        return self.inner.outlined(parts)

    def merged(self, other: Self) -> Self | None:
        return self if self == other else None


@taken_apart.register(DistributedDataset)
@taken_apart.register(DistributedIterator)
def _pieces(value: DistributedDataset | DistributedIterator) -> Pieces | None:
    pieces = taken_apart(
        value._dataset if isinstance(value, DistributedDataset) else value._iterator
    )
    return pieces and (_Form(pieces[0], value._group, value._splits, type(value)), pieces[1])
