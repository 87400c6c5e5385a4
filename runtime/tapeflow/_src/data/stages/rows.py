"""Data in memory, of which a batch is one gather from each tensor."""

from __future__ import annotations

from collections.abc import Sequence

from tapeflow._src.data.stages.base import Stage, State
from tapeflow._src.data.stages.columns import Column, columns_of
from tapeflow._src.data.stages.orders import Order, Span
from tapeflow._src.data.structure import Element, Structure

_PLACES_AT_ONCE = 256


class Rows(Stage):
    saved = ("coming",)

    def __init__(self, columns: Sequence[Column], order: Order, cardinality: int) -> None:
        self.columns, self.order, self.cardinality = columns, order, cardinality

    @classmethod
    def whole(cls, columns: Sequence[Column]) -> Rows:
        count = min(each.count for each in columns)
        return cls(columns, Span(range(count)), count)

    @classmethod
    def sliced(cls, structure: Structure, whole: Element) -> Rows:
        return cls.whole(columns_of(structure, whole))

    def in_memory(self, fills_caches: bool = False) -> Rows:
        return self

    def start(self) -> None:
        self.places = self.order.copied()
        self.coming: list[int] = []  # The last comes first.

    def next(self) -> Element | None:
        if not self.coming:
            self.coming = self.places.read(_PLACES_AT_ONCE)[::-1].tolist()
            if not self.coming:
                return None
        place, element = self.coming.pop(), []
        for column in self.columns:
            element += column.at(place)
        return element

    def save(self) -> State:
        return super().save() | {"places": self.places.save()}

    def load(self, state: State) -> None:
        super().load(state)
        self.places.load(state["places"])


class Batches(Rows):
    def __init__(self, rows: Rows, size: int, least: int) -> None:
        self.columns, self.order, self.size, self.least = rows.columns, rows.order, size, least

    def next(self) -> Element | None:
        places, element = self.places.read_all(self.size), []
        if len(places) < self.least:
            return None
        for column in self.columns:
            element += column.gathered(places)
        return element
