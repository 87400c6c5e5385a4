"""Watching a function run, so that it can run again with no effect and the same result."""

import functools
from collections.abc import Callable
from typing import TypeVar

from tapeflow._native import Operand, Tape, Tensor, current_executor, recorders
from tapeflow._src.base.executors import executing_on

_Result = TypeVar("_Result")


class Run:
    """The `run` of a tape that records nothing. Native code calls it with no tape active."""

    def as_tape(self) -> Tape:
        tape = Tape(watches_variables=False, records_ops=False)
        tape.run = self
        return tape

    def note(self, operands: list[Operand], results: list[Tensor]) -> None:
        """Shown each op. The read of a variable is one, with the variable as its operand."""

    def note_read(self, variable: Operand, value: Tensor) -> None:
        """Shown each read, before `note` is."""

    def recall(self, variable: Operand) -> Tensor | None:
        """A new tensor for a read to give, or None for the present value."""
        return None

    def skips_writes(self, variable: Operand) -> bool:
        return False

    def once(self, action: Callable[[], _Result]) -> _Result:
        return action()


def unseen(action: Callable[[], _Result]) -> _Result:
    """Call it with no tape and no run."""
    with executing_on(current_executor(), []):
        return action()


def once(action: Callable[[], _Result]) -> _Result:
    """For an eager draw or effect: a function that runs again gets the first run's result."""
    for tape in recorders():
        if tape.run:
            action = functools.partial(tape.run.once, action)
    return action()
