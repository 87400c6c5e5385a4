"""Stages with several inputs."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from tapeflow._src.base.errors import invalid
from tapeflow._src.data.stages.base import INFINITE, UNKNOWN, Stage, State
from tapeflow._src.data.stages.orders import Span
from tapeflow._src.data.stages.rows import Rows
from tapeflow._src.data.stages.workers import stop_if_abandoned
from tapeflow._src.data.structure import Element


class _Combination(Stage):
    def __init__(self, sources: Sequence[Stage]) -> None:
        self.sources, self.waits = sources, any(each.waits for each in sources)

    def start(self) -> None:
        self.inputs = [each.open() for each in self.sources]

    def save(self) -> State:
        return super().save() | {"inputs": [each.save() for each in self.inputs]}

    def load(self, state: State) -> None:
        super().load(state)
        pairs = zip(self.sources, state["inputs"], strict=True)
        self.inputs = [source.resumed(own) for source, own in pairs]


class Zipped(_Combination):
    saved = ("is_done",)

    def __init__(self, sources: Sequence[Stage]) -> None:
        super().__init__(sources)
        counts = [each.cardinality for each in sources]
        if UNKNOWN not in counts:
            self.cardinality = min((each for each in counts if each >= 0), default=INFINITE)

    def in_memory(self, fills_caches: bool = False) -> Rows | None:
        """If the same row of each comes at each step."""
        found = [each.in_memory(fills_caches) for each in self.sources]
        spans = [x.order.places for x in found if x and isinstance(x.order, Span)]
        if len(spans) < len(found) or len({(each.start, each.step) for each in spans}) > 1:
            return None
        columns = [column for each in found for column in each.columns]
        return Rows(columns, Span(min(spans, key=len)), self.cardinality)

    def start(self) -> None:
        super().start()
        self.is_done = False

    def next(self) -> Element | None:
        if self.is_done:
            return None
        joined: Element = []
        inputs = iter(self.inputs)
        try:
            for each in inputs:
                if (element := each.next()) is None:
                    self.is_done = True
                    return None
                joined += element
        except Exception:
            _pass_over(list(inputs))  # Or the later ones would be out of step from here on.
            raise
        return joined


def _pass_over(inputs: list[Stage]) -> None:
    for each in inputs:
        with contextlib.suppress(Exception):
            each.next()


class Concatenated(Stage):
    saved = ("index",)

    def __init__(self, sources: Sequence[Stage]) -> None:
        self.sources: list[Stage] = []
        for each in sources:  # So that a long chain of them does not nest.
            self.sources += each.sources if isinstance(each, Concatenated) else [each]
        self.waits = any(each.waits for each in sources)
        counts = [each.cardinality for each in sources]
        if INFINITE in counts or UNKNOWN not in counts:
            self.cardinality = INFINITE if INFINITE in counts else sum(counts)

    def start(self) -> None:
        self.index, self.input = 0, self.sources[0].open()

    def next(self) -> Element | None:
        while (element := self.input.next()) is None and self.index + 1 < len(self.sources):
            self.index += 1
            self.input = self.sources[self.index].open()
        return element

    def save(self) -> State:
        return super().save() | {"input": self.input.save()}

    def load(self, state: State) -> None:
        super().load(state)
        self.input = self.sources[self.index].resumed(state["input"])


class Chosen(_Combination):
    """The first source says which of the others gives each element."""

    saved = ("ended", "is_done")

    def __init__(self, sources: Sequence[Stage], stops_early: bool) -> None:
        super().__init__(sources)
        self.stops_early = stops_early
        if all(each.cardinality == INFINITE for each in sources):
            self.cardinality = INFINITE

    def start(self) -> None:
        super().start()
        self.ended, self.is_done = [False] * (len(self.sources) - 1), False

    def next(self) -> Element | None:
        while not self.is_done and (choice := self.inputs[0].next()) is not None:
            index = int(choice[0])
            if not 0 <= index < len(self.ended):
                raise invalid(f"the choice {index} is not one of {len(self.ended)} datasets")
            if (element := self.inputs[index + 1].next()) is not None:
                return element
            self.ended[index] = True
            self.is_done = self.stops_early or all(self.ended)
            stop_if_abandoned()
        return None
