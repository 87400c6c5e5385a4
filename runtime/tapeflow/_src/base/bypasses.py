"""Refuses the gradients that a custom gradient would drop: those of what bypasses its inputs."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from tapeflow._native import Operand, Tape, Tensor, record_op, recorders, to_tensor
from tapeflow._src.base.errors import error

_RECENT_OPS = 1000


class History:
    """Which values gave tangents to which in the latest ops of a forward tape. It keeps none."""

    def __init__(self) -> None:
        self._ops: deque[tuple[list[int], list[int]]] = deque()
        self.open_calls = 0

    def note(self, sources: list[Operand], results: list[Tensor]) -> None:
        self._ops.append((list(map(id, sources)), list(map(id, results))))
        while len(self._ops) > _RECENT_OPS and not self.open_calls:
            self._ops.popleft()

    def is_bypassed(self, tape: Tape, sources: list[Operand], values: list[Tensor]) -> bool:
        """It goes back in time, as an id is its value's only from the op that made that."""
        ends = set(map(id, sources))
        pending = {id(each) for each in values if tape.tangent_of(each) is not None} - ends
        for operands, results in reversed(self._ops):
            if not pending:
                break
            ends.difference_update(results)
            if not pending.isdisjoint(results):
                pending = pending.difference(results) | (set(operands) - ends)
        return bool(pending)


@contextmanager
def keeping_history() -> Iterator[None]:
    """Around a function of any length and the `record_custom` of its results."""
    histories = [x for tape in recorders() if isinstance(x := tape.derive_tangents, History)]
    for each in histories:
        each.open_calls += 1
    try:
        yield
    finally:
        for each in histories:
            each.open_calls -= 1


def record_custom(
    sources: list[Operand],
    values: list[Tensor],
    results: list[Tensor],
    backward: Callable[[list[Tensor | None]], list[Any]],
) -> None:
    """Like `record_op`. The results are copies of the `values`, whose own ops the tapes have seen.

    A backward pass fails only if one of its own sources lies behind a bypass.
    """
    marker, is_bypassed = to_tensor(0.0), False
    for tape in recorders():
        is_bypassed |= tape.tie_bypasses(values, sources, marker, _refuse)
        history = tape.derive_tangents
        if isinstance(history, History) and history.is_bypassed(tape, sources, values):
            _refuse([])
    if is_bypassed:
        record_op([*sources, marker], results, lambda upstream: [*backward(upstream), marker])
    else:
        record_op(sources, results, backward)


def _refuse(upstream: list[Tensor | None]) -> NoReturn:
    raise error(
        ValueError,
        "a custom_gradient function uses a watched value from its closure or a keyword argument, "
        "for which it gives no gradient; pass that as a positional argument and return its "
        "gradient, or use tf.stop_gradient of it",
    )
