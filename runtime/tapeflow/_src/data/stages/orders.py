"""Which rows of data in memory come in turn, worked out many at a time.

These give what the stages of `selection.py` would give of the row numbers.
"""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tapeflow._native import to_tensor
from tapeflow._src.data.stages.base import Resumable, State
from tapeflow._src.data.stages.seeds import Draws

Places: TypeAlias = NDArray[np.int64]
_NONE: Places = np.empty(0, np.int64)
_AT_ONCE = 4096


class Order(Resumable):
    def read(self, most: int) -> Places:
        """At least one, unless this is the end."""
        raise NotImplementedError

    def read_all(self, count: int) -> Places:
        """Fewer only at the end."""
        runs = [self.read(count)]
        while len(runs[-1]) and (count := count - len(runs[-1])):
            runs.append(self.read(count))
        return runs[0] if len(runs) == 1 else np.concatenate(runs)


class Span(Order):
    saved = ("position",)

    def __init__(self, places: range) -> None:
        self.places = places

    def start(self) -> None:
        self.position = 0

    def read(self, most: int) -> Places:
        run = self.places[self.position : self.position + most]
        self.position += len(run)
        return np.arange(run.start, run.stop, run.step, dtype=np.int64)


class _Derived(Order):
    def __init__(self, source: Order) -> None:
        self.source = source

    def start(self) -> None:
        self.input = self.source.copied()

    def save(self) -> State:
        return super().save() | {"input": self.input.save()}

    def load(self, state: State) -> None:
        super().load(state)
        self.input.load(state["input"])


class SlicedOrder(_Derived):
    saved = ("position",)

    def __init__(self, source: Order, wanted: range) -> None:
        super().__init__(source)
        self.wanted = wanted

    def start(self) -> None:
        super().start()
        self.position = 0

    def read(self, most: int) -> Places:
        first, stop, step = self.wanted.start, self.wanted.stop, self.wanted.step
        while self.position < stop:
            gap = max(first - self.position, (first - self.position) % step)
            count = min(gap + (most - 1) * step + 1, stop - self.position, max(most, _AT_ONCE))
            run = self.input.read(count)
            self.position += len(run)
            if len(run) > gap or not len(run):
                return run[gap::step]
        return _NONE


class RepeatedOrder(_Derived):
    saved = ("left", "is_empty")

    def __init__(self, source: Order, count: int) -> None:
        super().__init__(source)
        self.count = count

    def start(self) -> None:
        super().start()
        self.left, self.is_empty = self.count, True

    def read(self, most: int) -> Places:
        while self.left:
            run = self.input.read(most)
            if len(run):
                self.is_empty = False
                return run
            self.left = 0 if self.is_empty else self.left - 1
            if self.left:
                self.input, self.is_empty = self.source.copied(), True
        return _NONE


class ShuffledOrder(_Derived):
    def __init__(self, source: Order, size: int, seeds: Draws) -> None:
        super().__init__(source)
        self.size, self.seeds = size, seeds

    def start(self) -> None:
        super().start()
        self.draws, self.ready, self.buffer = self.seeds.copied(), _NONE, _NONE

    def read(self, most: int) -> Places:
        if not len(self.ready):
            wanted = self.size + max(self.size, min(most, _AT_ONCE), 256)
            items = np.concatenate([self.buffer, self.input.read_all(wanted - len(self.buffer))])
            count = len(items) if len(items) < wanted else wanted - self.size
            steps = np.arange(count)
            choices = steps + self.draws.many(count) % np.minimum(len(items) - steps, self.size)
            chosen, rest = _swapped(choices, len(items))
            self.ready, self.buffer = items[chosen], items[rest]
        run, self.ready = self.ready[:most], self.ready[most:]
        return run

    def save(self) -> State:
        arrays = {"ready": to_tensor(self.ready), "buffer": to_tensor(self.buffer)}
        return super().save() | arrays | {"draws": self.draws.save()}

    def load(self, state: State) -> None:
        super().load(state)
        self.ready, self.buffer = state["ready"].numpy(), state["buffer"].numpy()
        self.draws.load(state["draws"])


def _swapped(choices: Places, length: int) -> tuple[Places, Places]:
    """Step `i` takes the item at `choices[i]`, and moves that at `i` there.

    Gives where the items that were taken began, and where those that are left did.
    """
    by_choice = np.argsort(choices, kind="stable")
    repeats = choices[by_choice[1:]] == choices[by_choice[:-1]]
    # The last step that wrote to each place. Followed back, it gives where the item there began.
    origins = np.arange(length)
    np.put(origins, choices, np.arange(len(choices)))
    while not np.array_equal(origins, further := origins[origins]):
        origins = further
    chosen = choices.copy()
    chosen[by_choice[1:][repeats]] = origins[by_choice[:-1][repeats]]
    return chosen, origins[len(choices) :]
