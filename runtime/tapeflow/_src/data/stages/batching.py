"""Stages that put elements together, and take them apart."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Sequence

import numpy as np

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.errors import DataLossError, error
from tapeflow._src.data.stages.base import Stage, State, Transform, at_least
from tapeflow._src.data.stages.columns import Joiner, joiners_for
from tapeflow._src.data.stages.rows import Batches, Rows
from tapeflow._src.data.stages.sources import Listed
from tapeflow._src.data.stages.workers import stop_if_abandoned
from tapeflow._src.data.structure import Element, Structure
from tapeflow._src.values.arrays import Array, array_of, tensor_from
from tapeflow._src.values.tickets import ticket_for


class Batched(Transform):
    saved = ("pending",)

    def __init__(
        self, source: Stage, structure: Structure, size: IntLike, drops: TensorLike
    ) -> None:
        super().__init__(source)
        self.size, count = at_least(1, "batch_size", size), source.cardinality
        self.least = self.size if drops else 1
        self.cardinality = count if count < 0 else (count + self.size - self.least) // self.size
        self.joiners = joiners_for(structure)

    def open(self) -> Stage:
        return (self._gathering(fills_caches=False) or self).copied()

    def resumed(self, state: State) -> Stage:
        batches = state["kind"] == Batches.__name__ and self._gathering(fills_caches=True)
        return batches.resumed(state) if batches else super().resumed(state)

    def _gathering(self, fills_caches: bool) -> Batches | None:
        rows: Rows | None = self.source.in_memory(fills_caches)
        return None if rows is None else Batches(rows, self.size, self.least)

    def start(self) -> None:
        super().start()
        self.pending: list[Element] = []  # An error in the input loses none of these.

    def next(self) -> Element | None:
        elements, read = self.pending, self.input.next
        while len(elements) < self.size and (element := read()) is not None:
            elements.append(element)
        self.pending = []
        if len(elements) < self.least:
            return None
        return [part for join in self.joiners for part in join(elements)]


class PaddedBatched(Batched):
    def __init__(
        self,
        source: Stage,
        structure: Structure,
        size: IntLike,
        drops: TensorLike,
        shapes: Sequence[Tensor],
        fills: Sequence[Tensor],
    ) -> None:
        super().__init__(source, structure, size, drops)
        self.joiners: list[Joiner] = [
            functools.partial(_padded, place, array_of(shape), fill)
            for place, (shape, fill) in enumerate(zip(shapes, fills, strict=True))
        ]

    def _gathering(self, fills_caches: bool) -> None:
        return None


def _padded(place: int, wanted: Array, fill: Tensor, elements: Sequence[Element]) -> Element:
    """A size of -1 is that of the longest."""
    rows = [array_of(each[place]) for each in elements]
    for row in rows:
        if row.ndim != len(wanted) or np.any((wanted >= 0) & (wanted < row.shape)):
            message = f"cannot pad a tensor of shape {list(row.shape)} to {wanted.tolist()}"
            raise error(DataLossError, message)
    shape = np.maximum(wanted, np.array([row.shape for row in rows], np.int64).max(axis=0))
    batch = np.broadcast_to(array_of(fill), (len(rows), *shape)).copy()
    for index, row in enumerate(rows):
        batch[index : index + 1, *map(slice, row.shape)] = row
    return [tensor_from(batch, fill.dtype)]


class Unbatched(Transform):
    def __init__(self, source: Stage, structure: Structure) -> None:
        super().__init__(source)
        self.structure = structure
        sizes = [each.shape[0] for each in structure.leaves if each is not None]
        if size := next(filter(None, sizes), None):
            count = source.cardinality
            self.cardinality = count if count < 0 else count * size

    def start(self) -> None:
        super().start()
        self.batch: Element | None = None
        self.rows: Stage = Listed([]).open()

    def next(self) -> Element | None:
        while (element := self.rows.next()) is None and (batch := self.input.next()) is not None:
            self.rows, self.batch = Rows.sliced(self.structure, batch).open(), batch
            stop_if_abandoned()
        return element

    def save(self) -> State:
        return super().save() | {"batch": self.batch, "rows": self.rows.save()}

    def load(self, state: State) -> None:
        super().load(state)
        if (batch := state["batch"]) is not None:
            self.rows, self.batch = Rows.sliced(self.structure, batch).resumed(state["rows"]), batch


class Windowed(Transform):
    saved = ("to_skip",)

    def __init__(
        self,
        source: Stage,
        structure: Structure,
        size: IntLike,
        shift: IntLike,
        stride: IntLike,
        drops: TensorLike,
    ) -> None:
        super().__init__(source)
        self.shift, self.stride = at_least(1, "shift", shift), at_least(1, "stride", stride)
        self.width = (at_least(1, "size", size) - 1) * self.stride + 1
        self.least, count = self.width if drops else 1, source.cardinality
        self.cardinality = count if count < 0 else len(range(self.least - 1, count, self.shift))
        self.spans = [span for span in structure.spans if span.start < span.stop]

    def start(self) -> None:
        super().start()
        self.buffer: deque[Element] = deque()
        self.to_skip = 0

    def next(self) -> Element | None:
        buffer = self.buffer
        while len(buffer) < self.width and (element := self.input.next()) is not None:
            if self.to_skip:
                self.to_skip -= 1
            else:
                buffer.append(element)
        if len(buffer) < self.least:
            return None
        window = list(buffer)[:: self.stride]
        self.to_skip = max(self.shift - len(buffer), 0)
        for _ in range(self.shift - self.to_skip):
            buffer.popleft()
        return [ticket_for(Listed([each[span] for each in window])) for span in self.spans]

    def save(self) -> State:
        return super().save() | {"buffer": list(self.buffer)}

    def load(self, state: State) -> None:
        super().load(state)
        self.buffer = deque(state["buffer"])
