"""Running Python a second time as it ran the first: the same draws and reads, and no effects."""

from __future__ import annotations

import sys
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeVar

from tapeflow._native import (
    Operand,
    Tape,
    Tensor,
    current_executor,
    is_tracked,
    recorders,
)
from tapeflow._src.base.dtypes import is_differentiable
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.primitives import p
from tapeflow._src.base.runs import Run, unseen
from tapeflow._src.values import nest

_Result = TypeVar("_Result")
_Site = tuple[tuple[CodeType, int], ...]
_PACKAGE = str(Path(__file__).parents[1])


class Output(NamedTuple):
    """A tensor that outlives a run. Bit i of `sources` says whether it depends on source i."""

    tensor: Tensor
    sources: int


class _EagerRun(Run):
    """Follows what depends on the sources, and keeps none of it alive."""

    def __init__(self) -> None:
        self._made: list[weakref.ref[Tensor]] = []
        self._dependences: dict[int, tuple[weakref.ref[Tensor], int]] = {}

    def call(self, function: Callable[[], Any], tapes: list[Tape]) -> tuple[Any, dict[int, Output]]:
        """The result, and the outputs: by their place in it, or else by their order from the end.

        That order holds even if only one run had to set things up.
        """
        with executing_on(current_executor(), [*tapes, self.as_tape()]):
            result = function()
        found = [*enumerate(nest.flatten(result))]
        found += [(~age, each()) for age, each in enumerate(reversed(self._made))]
        outputs = {key: Output(x, bits) for key, x in found if (bits := self._dependence_of(x))}
        self._made, self._dependences = [], {}
        return result, outputs

    def note(self, operands: list[Operand], results: list[Tensor]) -> None:
        bits = 0
        for operand in operands:
            bits |= self._dependence_of(operand) or self._bit_of(operand)
        for result in results:
            if bits and is_differentiable(result.dtype) and not self._dependence_of(result):
                self._made.append(weakref.ref(result))
                self._dependences[id(result)] = self._made[-1], bits

    def _dependence_of(self, value: object) -> int:
        reference, bits = self._dependences.get(id(value), (None, 0))
        return bits if reference and reference() is value else 0

    def _bit_of(self, operand: Operand) -> int:
        """Zero unless it is a source."""
        raise NotImplementedError

    def _site(self) -> _Site:
        """The lines of the user's code that lead from `call` to here."""
        lines = []
        frame: FrameType | None = sys._getframe()
        while frame and not (frame.f_code is self.call.__code__ and frame.f_locals["self"] is self):
            if not frame.f_code.co_filename.startswith(_PACKAGE):
                lines.append((frame.f_code, frame.f_lineno))
            frame = frame.f_back
        return tuple(lines)


class FirstRun(_EagerRun):
    """Its sources are what it uses of all that the active tapes track, however it comes by them."""

    def __init__(self) -> None:
        super().__init__()
        self._tapes: list[Tape] = []
        self.sources: list[Operand] = []
        self.bits: dict[int, int] = {}
        self.variables: dict[int, Operand] = {}
        self.reads: defaultdict[int, list[Tensor]] = defaultdict(list)
        self.outcomes: defaultdict[_Site, list[Any]] = defaultdict(list)

    def call_untaped(self, function: Callable[[], Any]) -> tuple[Any, dict[int, Output]]:
        self._tapes = recorders()
        try:
            return self.call(function, [tape for tape in self._tapes if tape.run])
        finally:
            self._tapes = []  # They will refer to this run.

    def note_read(self, variable: Operand, value: Tensor) -> None:
        self.variables[id(variable)] = variable
        self.reads[id(variable)].append(p.identity(value))

    def skips_writes(self, variable: Operand) -> bool:
        self.variables[id(variable)] = variable
        return False

    def once(self, action: Callable[[], _Result]) -> _Result:
        outcome: _Result = unseen(action)
        self.outcomes[self._site()].append(outcome)
        return outcome

    def _bit_of(self, operand: Operand) -> int:
        if id(operand) not in self.bits and is_differentiable(operand.dtype):
            with executing_on(current_executor(), self._tapes):
                if is_tracked(operand):
                    self.bits[id(operand)] = 1 << len(self.sources)
                    self.sources.append(operand)
        return self.bits.get(id(operand), 0)


class SecondRun(_EagerRun):
    """Variables that the first run never touched, such as its own new ones, work as usual."""

    def __init__(self, first: FirstRun) -> None:
        super().__init__()
        self._first = first
        self._counts: Counter[int | _Site] = Counter()

    def note_read(self, variable: Operand, value: Tensor) -> None:
        self._counts[id(variable)] += 1

    def recall(self, variable: Operand) -> Tensor | None:
        reads = self._first.reads.get(id(variable))
        return p.identity(reads[min(self._counts[id(variable)], len(reads) - 1)]) if reads else None

    def skips_writes(self, variable: Operand) -> bool:
        return id(variable) in self._first.variables

    def once(self, action: Callable[[], _Result]) -> _Result:
        site = self._site()
        outcomes, count = self._first.outcomes.get(site, []), self._counts[site]
        self._counts[site] += 1
        outcome: _Result = outcomes[count] if count < len(outcomes) else unseen(action)
        return outcome

    def _bit_of(self, operand: Operand) -> int:
        return self._first.bits.get(id(operand), 0)
