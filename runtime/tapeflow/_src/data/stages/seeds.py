"""The random numbers of one stage, which are TensorFlow's for the same seeds."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike
from tapeflow._src.base.arguments import as_int
from tapeflow._src.base.primitives import p
from tapeflow._src.data.stages.base import Resumable, State
from tapeflow._src.random import streams
from tapeflow._src.random.distributions import state_of

_WORDS_PER_STEP, _WORDS_AT_ONCE = 4, 256


def _words(key: int, stream: int, first: int, count: int) -> NDArray[np.int64]:
    step, skipped = divmod(first, _WORDS_PER_STEP)
    drawn = p.random_uniform(state_of(step, stream, key), (skipped + count,), dtypes.uint32)
    return np.asarray(drawn, np.int64)[skipped:]


class Draws(Resumable):
    """Words of 32 bits. Each cursor has its own, or with `varies` false, the same ones."""

    saved = ("key", "stream", "position")

    def __init__(self, state: Tensor, varies: bool) -> None:
        # All copies share this list: the seeds, and how many cursors have had theirs.
        self._origin: list[int] = [*state.numpy().tolist()[:0:-1], 0]
        self._varies = varies

    @classmethod
    def seeded(cls, seed: IntLike | None, varies: bool) -> Draws:
        return cls(streams.reserve("data", None if seed is None else as_int(seed), (0,)), varies)

    def start(self) -> None:
        self.key, self.stream, passes = self._origin
        if self._varies:
            self._origin[2] += 1
            self.key, self.stream = _words(self.key, self.stream, 2 * passes, 2).tolist()
        self.position = 0
        self._ready: Iterator[int] = iter(())

    def many(self, count: int) -> NDArray[np.int64]:
        self.position += count
        return _words(self.key, self.stream, self.position - count, count)

    def one(self) -> int:
        word = next(self._ready, None)
        if word is None:
            self._ready = iter(
                _words(self.key, self.stream, self.position, _WORDS_AT_ONCE).tolist()
            )
            word = next(self._ready)
        self.position += 1
        return word

    def save(self) -> State:
        return super().save() | {"origin": list(self._origin)}

    def load(self, state: State) -> None:
        super().load(state)
        self._origin[:] = state["origin"]
