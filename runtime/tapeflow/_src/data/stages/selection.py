"""Stages that choose and order elements without looking into them."""

from __future__ import annotations

from time import perf_counter

from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.errors import FailedPreconditionError, error, invalid
from tapeflow._src.data.stages.base import (
    AUTOTUNE,
    INFINITE,
    UNKNOWN,
    Stage,
    State,
    Transform,
    at_least,
    whole,
)
from tapeflow._src.data.stages.orders import RepeatedOrder, ShuffledOrder, SlicedOrder, Span
from tapeflow._src.data.stages.rows import Rows
from tapeflow._src.data.stages.seeds import Draws
from tapeflow._src.data.stages.sources import LONGEST, Listed
from tapeflow._src.data.stages.workers import Ahead, Pace, stop_if_abandoned
from tapeflow._src.data.structure import Element

_DEFAULT_AHEAD, _MOST_AHEAD = 4, 4096
_LARGEST_BUFFER = 2**32  # A draw has 32 bits.


class _Reordering(Transform):
    """It reads no row that it does not give, if its elements are in memory."""

    def open(self) -> Stage:
        rows: Rows | None = self.in_memory()
        return (rows or self).copied()

    def resumed(self, state: State) -> Stage:
        rows: Rows | None = state["kind"] == Rows.__name__ and self.in_memory(fills_caches=True)
        return rows.resumed(state) if rows else super().resumed(state)


class Sliced(_Reordering):
    """The elements whose positions are `wanted`."""

    saved = ("position",)

    def __init__(self, source: Stage, wanted: range) -> None:
        super().__init__(source)
        self.wanted, count = wanted, source.cardinality
        if count >= 0:
            self.cardinality = len(range(wanted.start, min(wanted.stop, count), wanted.step))
        elif count == INFINITE:
            self.cardinality = INFINITE if wanted.stop == LONGEST else len(wanted)

    @classmethod
    def taking(cls, source: Stage, count: IntLike) -> Sliced:
        return cls(source, range(LONGEST if whole(count) < 0 else whole(count)))

    @classmethod
    def skipping(cls, source: Stage, count: IntLike) -> Sliced:
        return cls(source, range(0) if whole(count) < 0 else range(whole(count), LONGEST))

    @classmethod
    def sharding(cls, source: Stage, count: IntLike, index: IntLike) -> Sliced:
        step, first = at_least(1, "num_shards", count), at_least(0, "index", index)
        if first >= step:
            raise invalid(f"index must be below num_shards, {step}, not {first}")
        return cls(source, range(first, LONGEST, step))

    def in_memory(self, fills_caches: bool = False) -> Rows | None:
        rows, wanted = self.source.in_memory(fills_caches), self.wanted
        if rows is None:
            return None
        if isinstance(rows.order, Span):
            places = rows.order.places[wanted.start : wanted.stop : wanted.step]
            return Rows(rows.columns, Span(places), self.cardinality)
        return Rows(rows.columns, SlicedOrder(rows.order, wanted), self.cardinality)

    def start(self) -> None:
        super().start()
        self.position = 0

    def next(self) -> Element | None:
        while self.position < self.wanted.stop:
            element = self.input.next()
            self.position += 1
            if element is None or self.position - 1 in self.wanted:
                return element
            stop_if_abandoned()
        return None


class _Constant(Stage):
    """`from_tensors(data).repeat()`, which hands whole arrays to a function that gathers."""

    def __init__(self, element: Element | None) -> None:
        self.element = element

    def next(self) -> Element | None:
        return self.element


class Repeated(Transform):
    saved = ("left", "is_empty")

    def __init__(self, source: Stage, count: IntLike | None) -> None:
        super().__init__(source)
        self.count, length = -1 if count is None else whole(count), source.cardinality
        if 0 in (self.count, length):
            self.cardinality = 0
        elif self.count < 0:
            self.cardinality = INFINITE
        else:
            self.cardinality = length if length < 0 else min(length * self.count, LONGEST)

    def in_memory(self, fills_caches: bool = False) -> Rows | None:
        rows = self.source.in_memory(fills_caches)
        return rows and Rows(rows.columns, RepeatedOrder(rows.order, self.count), self.cardinality)

    def open(self) -> Stage:
        is_constant = (
            type(self.source) is Listed and self.source.cardinality == 1 and self.count < 0
        )
        return _Constant(self.source.open().next()) if is_constant else self.copied()

    def resumed(self, state: State) -> Stage:
        cursor = self.open()
        cursor.load(state)
        return cursor

    def start(self) -> None:
        super().start()
        self.left, self.is_empty = self.count, True

    def next(self) -> Element | None:
        while self.left:
            was_empty, self.is_empty = self.is_empty, False
            if (element := self.input.next()) is not None:
                return element
            # A pass with no element ends a repeat that would spin for ever.
            self.left = 0 if was_empty and self.left < 0 else self.left - 1
            if self.left:
                self.input, self.is_empty = self.source.open(), True
        return None


class Shuffled(_Reordering):
    def __init__(
        self, source: Stage, size: IntLike, seed: IntLike | None, varies: TensorLike
    ) -> None:
        super().__init__(source)
        takes_all = whole(size) == UNKNOWN  # As `shuffle(dataset.cardinality())` may give.
        self.size = min(LONGEST if takes_all else at_least(1, "buffer_size", size), _LARGEST_BUFFER)
        self.seeds, self.cardinality = Draws.seeded(seed, bool(varies)), source.cardinality

    def in_memory(self, fills_caches: bool = False) -> Rows | None:
        if (rows := self.source.in_memory(fills_caches)) is None:
            return None
        order = ShuffledOrder(rows.order, self.size, self.seeds)
        return Rows(rows.columns, order, self.cardinality)

    def start(self) -> None:
        super().start()
        self.draws, self.first = self.seeds.copied(), 0
        self.buffer: list[Element | None] = []  # Those before `first` are gone.

    def next(self) -> Element | None:
        buffer = self.buffer
        while len(buffer) - self.first < self.size and (element := self.input.next()) is not None:
            buffer.append(element)
            stop_if_abandoned()
        if self.first == len(buffer):
            return None
        place = self.first + self.draws.one() % (len(buffer) - self.first)
        chosen, buffer[place] = buffer[place], buffer[self.first]
        buffer[self.first] = None
        self.first += 1
        if self.first >= self.size:
            del buffer[: self.first]
            self.first = 0
        return chosen

    def save(self) -> State:
        return super().save() | {"buffer": self.buffer[self.first :], "draws": self.draws.save()}

    def load(self, state: State) -> None:
        super().load(state)
        self.buffer = state["buffer"]
        self.draws.load(state["draws"])


class Prefetched(Transform):
    def __init__(self, source: Stage, size: IntLike) -> None:
        super().__init__(source)
        given = _DEFAULT_AHEAD if whole(size) == AUTOTUNE else at_least(0, "buffer_size", size)
        self.size, self.cardinality = min(given, _MOST_AHEAD), source.cardinality

    def in_memory(self, fills_caches: bool = False) -> Rows | None:
        rows: Rows | None = self.source.in_memory(fills_caches)
        return rows

    def start(self) -> None:
        super().start()
        self.pace = Pace()
        self.ahead = Ahead(1) if self.waits and self.size else None

    def fill(self) -> None:
        while self.ahead is not None and len(self.ahead) < self.size:
            self.ahead.add(self.input.next)

    def next(self) -> Element | None:
        if self.ahead is None:
            started = perf_counter()
            element = self.input.next()
            if not self.pace.is_slow(perf_counter() - started) or not self.size:
                return element
            self.ahead = Ahead(1)
        else:
            self.fill()
            element = self.ahead.pop()
        if element is not None:
            self.fill()
        return element

    def save(self) -> State:
        results = [] if self.ahead is None else self.ahead.save()
        return super().save() | {"ahead": results}

    def load(self, state: State) -> None:
        super().load(state)
        if state["ahead"]:
            self.ahead = Ahead(1)
            self.ahead.load(state["ahead"])


class Counted(Transform):
    saved = ("position",)

    def __init__(self, source: Stage, count: IntLike) -> None:
        super().__init__(source)
        self.cardinality = at_least(INFINITE, "the cardinality", count)

    def start(self) -> None:
        super().start()
        self.position = 0

    def next(self) -> Element | None:
        element = self.input.next()
        self.position += element is not None
        is_short = element is None and self.position != self.cardinality
        if is_short or self.position > self.cardinality >= 0:
            found = f"{self.position}" if is_short else "more"
            message = f"the dataset was to have a cardinality of {self.cardinality}, not {found}"
            raise error(FailedPreconditionError, message)
        return element
