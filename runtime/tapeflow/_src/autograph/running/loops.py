"""`while` and `for`.

`carried` names what is needed in the next iteration or after a jump, and `results` what is read
when the loop has run out. `stop` gives the flag that `break` and `return` set.
"""

import functools
import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any, NamedTuple

from tapeflow._native import Operand, Tensor, to_tensor
from tapeflow._src.autograph.effects import uses, watch
from tapeflow._src.autograph.effects.snapshot import UNSET
from tapeflow._src.autograph.rewrite.compiling import HELPERS
from tapeflow._src.autograph.running.branches import Block, branch
from tapeflow._src.autograph.running.carrying import Carried
from tapeflow._src.autograph.running.rows import (
    Rows,
    Stream,
    has_rows,
    is_stream,
    rows_of,
    stream_of,
)
from tapeflow._src.autograph.running.state import Changes, Slot, State
from tapeflow._src.autograph.running.values import opaque, predicate
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, ShapeLike
from tapeflow._src.base.errors import error
from tapeflow._src.control.statements import while_loop
from tapeflow._src.ops.checks import require
from tapeflow._src.tracing.trace import is_symbolic
from tapeflow._src.values.conversion import cast_tensor


class LoopOptions(NamedTuple):
    """The arguments of `set_loop_options`. The rewrite has put names in `shape_invariants`."""

    parallel_iterations: int | None = None
    swap_memory: bool | None = None
    maximum_iterations: IntLike | None = None
    shape_invariants: Sequence[tuple[Any, ShapeLike]] | None = None


def _never() -> bool:
    return False


def while_(
    test: Block,
    body: FunctionType,
    changes: Callable[[], Changes],
    carried: Collection[str],
    results: Collection[str],
    stop: Block = _never,
    options: Callable[[], LoopOptions] = LoopOptions,
) -> None:
    """Runs in Python until the condition, or a `break`, depends on a tensor."""
    count = 0
    while not is_symbolic(stop()):
        condition = not stop() and uses.tested(test())
        if is_symbolic(condition):
            break
        if not condition:
            return
        body()
        count += 1
    loop = _Loop(changes().seen_from(body), carried, results, options())
    decide = functools.partial(loop.proceed_unless, stop, test)
    if loop.limit is not None:
        loop.start_counting(to_tensor(count, dtypes.int64))
    if is_symbolic(stop()):
        decide()
    else:
        loop.proceed_if(condition)
    loop.trace(body, decide)


def for_(
    iterable: Any,
    body: FunctionType,
    changes: Callable[[], Changes],
    carried: Collection[str],
    results: Collection[str],
    stop: Block = _never,
    options: Callable[[], LoopOptions] = LoopOptions,
) -> None:
    if has_rows(iterable):
        loop = _Loop(changes().seen_from(body), carried, results, options())
        _trace_rows(loop, rows_of(iterable), body, stop)
        return
    if is_stream(iterable):
        loop = _Loop(changes().seen_from(body), carried, results, options())
        loop.may_widen = True  # As in TensorFlow, where such a loop is a `reduce`.
        _trace_stream(loop, stream_of(iterable), body, stop)
        return
    for item in uses.iterated(iterable):
        body(item)
        if is_symbolic(stop()):
            raise error(
                NotImplementedError,
                "this loop goes over Python values, so a tensor cannot decide to `break` or "
                "`return` in it; loop over a tensor or tf.range(...) instead",
            )
        if stop():
            return


def _trace_rows(loop: "_Loop", rows: Rows, body: Callable[[Any], None], stop: Block) -> None:
    def decide() -> None:
        has_more = loop.counter.get() < rows.length
        loop.proceed_if(has_more & ~stop() if is_symbolic(stop()) else not stop() and has_more)

    loop.start_counting(to_tensor(0, rows.length.dtype))
    decide()
    loop.trace(lambda: body(rows.at(loop.counter.get())), decide)


def _trace_stream(loop: "_Loop", stream: Stream, body: Callable[[Any], None], stop: Block) -> None:
    decide = functools.partial(loop.proceed_unless, stop, lambda: stream.has(loop.counter.get()))
    loop.start_counting(to_tensor(0, dtypes.int64))
    decide()
    loop.trace(lambda: body(stream.at(loop.counter.get())), decide)


def _lacks_value(slot: Slot) -> bool:
    return (value := slot.get()) is UNSET or value is None


class _Widened(Exception):
    """The body is to be traced again, with shapes that leave more open."""


class _Loop:
    """Whether to go on is a part of the state, so no condition is evaluated twice."""

    may_widen = False  # Whether a shape that changes is left open, rather than refused.

    def __init__(
        self, state: State, carried: Collection[str], results: Collection[str], options: LoopOptions
    ) -> None:
        self._proceeds, self.counter = Slot(f"{HELPERS}proceeds"), Slot(f"{HELPERS}count")
        self.state = state.including(self._proceeds)
        self._carried, self._results = frozenset(carried), state.kept.union(results)
        limit = options.maximum_iterations
        self.limit = None if limit is None else cast_tensor(to_tensor(limit), dtypes.int64)
        self._invariants = {
            self._label_of(variable): shape for variable, shape in options.shape_invariants or ()
        }

    def _label_of(self, variable: Any) -> str:
        for slot in self.state.slots:
            if slot.label == variable if isinstance(variable, str) else slot.get() is variable:
                return slot.label
        raise error(ValueError, f"shape_invariants has {variable!r}, which the loop never assigns")

    def start_counting(self, start: Tensor) -> None:
        self.counter.set(start)
        self.state = self.state.including(self.counter)

    def proceed_if(self, condition: Any) -> None:
        given = (
            condition if isinstance(condition, Operand) else to_tensor(bool(uses.tested(condition)))
        )
        proceeds = predicate(given, "`while`")
        if self.limit is not None:
            proceeds &= cast_tensor(self.counter.get(), dtypes.int64) < self.limit
        self._proceeds.set(proceeds)

    def proceed_unless(self, stop: Block, test: Block) -> None:
        """The test is not evaluated after a jump."""
        if is_symbolic(stop()):
            blocks = lambda: self.proceed_if(False), lambda: self.proceed_if(test())
            branch(stop(), *blocks, self.state, lambda: self._carried, lambda: self._carried)
        else:
            self.proceed_if(not stop() and test())

    def trace(self, body: Block, decide: Block) -> None:
        def step() -> None:
            body()
            if self.counter.get() is not UNSET:
                self.counter.set(self.counter.get() + 1)
            decide()

        self._trace(step, self._carried | self.state.kept, math.inf)

    def _trace(self, step: Block, needed: frozenset[str], lacked_before: float) -> None:
        lacking = [slot for slot in self.state.slots if slot.label in needed and _lacks_value(slot)]
        if 0 < len(lacking) < lacked_before:
            self._peel(step, needed, lacking)
        else:
            self._repeat(step, needed)

    def _peel(self, step: Block, needed: frozenset[str], lacking: list[Slot]) -> None:
        """Traces one iteration on its own, which gives the lacking slots dtypes and shapes."""
        proceeds, labels = self._proceeds.get(), {slot.label for slot in lacking}
        before = [(slot, slot.get()) for slot in self.state.slots if slot.label in needed]

        def first_then_others() -> None:
            # With known values, this might take other paths and get other shapes than the rest.
            for each in (Carried(slot, None) for slot, _ in before if slot not in lacking):
                each.enter([*map(opaque, each.start)])
            try:
                step()
            except NameError as cause:
                if cause.name not in labels:
                    raise
                message = f"`{cause.name}` is read before it is assigned; assign it before the loop"
                raise error(ValueError, message) from cause
            for slot, value in before:
                if slot.get() is UNSET:
                    slot.set(value)
            self._trace(step, needed, len(lacking))

        state = self.state._replace(kept=frozenset())
        branch(
            proceeds,
            first_then_others,
            lambda: None,
            state,
            lambda: needed,
            lambda: needed - labels,
        )
        for slot in lacking:
            if slot.label in self._results and not _lacks_value(slot):
                require(proceeds, "the loop ended before {} had a value; assign it earlier", slot)

    def _repeat(self, step: Block, needed: frozenset[str]) -> None:
        wanted = needed | self.state.captured
        slots = [s for s in self.state.slots if s.label in wanted and s.get() is not UNSET]
        dropped = [slot for slot in self.state.slots if slot not in slots]
        carried = [
            Carried(slot, self._invariants.get(slot.label), may_widen=self.may_widen)
            for slot in slots
        ]
        deciding = slots.index(self._proceeds)

        def body(*parts: list[Any]) -> list[list[Any]]:
            for each, data in zip(carried, parts, strict=True):
                each.enter(data)
            step()
            for slot in dropped:
                if slot.label in needed and slot.get() is not UNSET:
                    raise error(ValueError, f"{slot} must be assigned before the loop")
                slot.set(UNSET)
            shapes = [list(each.shapes) for each in carried]
            following = [each.leave() for each in carried]
            if shapes != [each.shapes for each in carried]:
                raise _Widened
            return following

        def loop() -> Any:
            before = [(slot, slot.get()) for slot in self.state.slots]
            starts, shapes = [each.start for each in carried], [each.shapes for each in carried]
            finals = None
            while finals is None:
                with suppress(_Widened):
                    finals = while_loop(lambda *parts: parts[deciding][0], body, starts, shapes)
            for slot, value in before:  # What the graph carries is no change to be doubted.
                slot.set(value)
            return finals

        finals = watch.block(loop, repeats=True)
        for slot in dropped:
            slot.set(UNSET)
        for each, data in zip(carried, finals, strict=True):
            each.finish(data)
