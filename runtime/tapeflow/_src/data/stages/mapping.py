"""Stages that run a user's function on each element."""

from __future__ import annotations

import functools
from time import perf_counter
from typing import Any

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import IntLike
from tapeflow._src.data.stages.base import AUTOTUNE, Stage, State, Transform, at_least, whole
from tapeflow._src.data.stages.calling import Call
from tapeflow._src.data.stages.selection import Prefetched
from tapeflow._src.data.stages.sources import Listed
from tapeflow._src.data.stages.workers import Ahead, Pace, cpu_count, stop_if_abandoned
from tapeflow._src.data.structure import Element
from tapeflow._src.values.tickets import held_by, ticket_for

MOST_THREADS = 256


def _count_or_cpus(what: str, value: IntLike | None) -> int:
    return cpu_count() if value is None or whole(value) == AUTOTUNE else at_least(1, what, value)


class _Calling(Transform):
    def __init__(self, source: Stage, *functions: Call) -> None:
        super().__init__(source)
        self.functions = functions
        self.waits = source.waits or any(each.waits for each in functions)

    def start(self) -> None:
        super().start()
        self.calls = [each.copied() for each in self.functions]
        self.call = self.calls[0]

    def save(self) -> State:
        return super().save() | {"calls": [each.save() for each in self.calls]}

    def load(self, state: State) -> None:
        super().load(state)
        for call, own in zip(self.calls, state["calls"], strict=True):
            call.load(own)


class Mapped(_Calling):
    def __init__(self, source: Stage, function: Call, parallelism: IntLike | None) -> None:
        super().__init__(source, function)
        self.cardinality = source.cardinality
        count = min(_count_or_cpus("num_parallel_calls", parallelism), MOST_THREADS)
        self.threads = 1 if parallelism is None or function.must_keep_order else count

    def start(self) -> None:
        super().start()
        self.pace = Pace()
        self.ahead = Ahead(self.threads) if self.threads > 1 and self.call.waits else None

    def next(self) -> Element | None:
        if self.ahead is not None:
            return self._next_of(self.ahead)
        if (element := self.input.next()) is None:
            return None
        if self.threads == 1:
            return self.call.function()(element)
        started = perf_counter()
        result = self.call.function()(element)
        if self.pace.is_slow(perf_counter() - started):
            self.ahead = Ahead(self.threads)
        return result

    def _next_of(self, ahead: Ahead) -> Element | None:
        while len(ahead) <= self.threads:
            try:
                element = self.input.next()
            except Exception as failure:  # noqa: BLE001  # It is raised in its turn.
                ahead.add_result(None, failure)
                break
            if element is None:
                break
            ahead.add(functools.partial(self.call.function(), element))
        return ahead.pop() if len(ahead) else None

    def save(self) -> State:
        return super().save() | {"ahead": [] if self.ahead is None else self.ahead.save()}

    def load(self, state: State) -> None:
        super().load(state)
        if state["ahead"]:
            self.ahead = Ahead(self.threads)
            self.ahead.load(state["ahead"])


class Filtered(_Calling):
    def next(self) -> Element | None:
        while (element := self.input.next()) is not None and not self.call.function()(element)[0]:
            stop_if_abandoned()
        return element


class TakenWhile(_Calling):
    saved = ("is_done",)

    def start(self) -> None:
        super().start()
        self.is_done = False

    def next(self) -> Element | None:
        element = None if self.is_done else self.input.next()
        self.is_done = element is None or not self.call.function()(element)[0]
        return None if self.is_done else element


class Scanned(_Calling):
    saved = ("carried",)

    def __init__(self, source: Stage, function: Call, initial: Element) -> None:
        super().__init__(source, function)
        self.initial, self.cardinality = initial, source.cardinality

    def start(self) -> None:
        super().start()
        self.carried = self.initial

    def next(self) -> Element | None:
        if (element := self.input.next()) is None:
            return None
        results, count = self.call.function()(self.carried + element), len(self.carried)
        self.carried = results[:count]
        return results[count:]

    def last_state(self) -> Element:
        cursor = self.copied()
        while cursor.next() is not None:
            pass
        return cursor.carried


class _Opened:
    """The cursor of the dataset that a function made of an element."""

    def __init__(self, stage: Stage, element: Element, count: int, state: State | None) -> None:
        self.element, self.count = element, count
        self.cursor = stage.open() if state is None else stage.resumed(state)

    def save(self) -> State:
        return {"element": self.element, "count": self.count, "cursor": self.cursor.save()}


class _Flattening(_Calling):
    """Its first function gives datasets. Restoring calls it again, with the same random numbers."""

    ahead = 0  # How many elements of each are prefetched.

    def opened(self, element: Element, state: State | None = None) -> _Opened:
        count = self.call.count
        stage: Stage = held_by(self.call.function()(element)[0])
        if self.ahead:
            stage = Prefetched(stage, self.ahead)
        return _Opened(stage, element, count, state)

    def reopened(self, state: State | None) -> _Opened | None:
        if state is None:
            return None
        latest, self.call.count = self.call.count, state["count"]
        opened = self.opened(state["element"], state["cursor"])
        self.call.count = latest
        return opened


class Interleaved(_Flattening):
    saved = ("index", "taken", "has_input")

    def __init__(
        self,
        source: Stage,
        function: Call,
        cycle: IntLike | None,
        block: IntLike | None,
        parallelism: IntLike | None,
    ) -> None:
        super().__init__(source, function)
        self.cycle = _count_or_cpus("cycle_length", cycle)
        self.block = 1 if block is None else at_least(1, "block_length", block)
        if parallelism is not None and _count_or_cpus("num_parallel_calls", parallelism) > 1:
            self.ahead = 2 * self.block if self.cycle <= MOST_THREADS else 0

    def start(self) -> None:
        super().start()
        self.index, self.taken, self.has_input = 0, 0, True
        self.slots: dict[int, _Opened] = {}

    def next(self) -> Element | None:
        while self.has_input or self.slots:
            if self.has_input and len(self.slots) < self.cycle:
                self._refill()
            if slot := self.slots.get(self.index):
                element = slot.cursor.next()
                self.taken += 1
                if element is None:
                    del self.slots[self.index]
                elif self.taken < self.block:
                    return element
            self.index, self.taken = (self.index + 1) % self.cycle, 0
            if slot and element is not None:
                return element
            stop_if_abandoned()
        return None

    def _refill(self) -> None:
        """The present place or, so that they can work ahead, all. The order is the same."""
        for offset in range(self.cycle if self.ahead else 1):
            if (index := (self.index + offset) % self.cycle) in self.slots:
                continue
            if (element := self.input.next()) is None:
                self.has_input = False
                return
            self.slots[index] = self.opened(element)
            if isinstance(cursor := self.slots[index].cursor, Prefetched):
                cursor.fill()

    def save(self) -> State:
        return super().save() | {"slots": [[i, slot.save()] for i, slot in self.slots.items()]}

    def load(self, state: State) -> None:
        super().load(state)
        self.slots = {i: slot for i, own in state["slots"] if (slot := self.reopened(own))}


class Grouped(_Flattening):
    def __init__(self, source: Stage, reduce: Call, key: Call, size: Call) -> None:
        super().__init__(source, reduce, key, size)

    def start(self) -> None:
        super().start()
        self.groups: dict[int, tuple[Tensor, int, list[Element]]] = {}
        self.current: _Opened | None = None

    def next(self) -> Element | None:
        while self.current is None or (element := self.current.cursor.next()) is None:
            if (number := self._full_group()) is None:
                return None
            key, _, elements = self.groups.pop(number)
            self.current = self.opened([key, ticket_for(Listed(elements))])
        return element

    def _full_group(self) -> int | None:
        """Or at the end of the input, any group."""
        _, key_of, size_of = self.calls
        while (element := self.input.next()) is not None:
            (key,) = key_of.function()(element)
            if (number := int(key)) not in self.groups:
                size = at_least(1, "window_size", size_of.function()([key])[0])
                self.groups[number] = key, size, []
            _, size, elements = self.groups[number]
            elements.append(element)
            if len(elements) == size:
                return number
            stop_if_abandoned()
        return min(self.groups, default=None)

    def save(self) -> State:
        groups: list[Any] = list(map(list, self.groups.values()))
        return super().save() | {"groups": groups, "current": self.current and self.current.save()}

    def load(self, state: State) -> None:
        super().load(state)
        self.groups = {int(key): (key, size, elements) for key, size, elements in state["groups"]}
        self.current = self.reopened(state["current"])
