"""Refusing a `try` that is meant to recover from an error which only the running graph raises."""

import contextlib
from collections.abc import Callable

from tapeflow._src.autograph.effects.watch import state
from tapeflow._src.base.errors import InvalidArgumentError, OpError, error
from tapeflow._src.tracing.trace import current_trace
from tapeflow._src.values import nest


class Attempt:
    """Around the body of a `try`. It is given the classes of the handlers that raise nothing."""

    def __init__(self, *handled: Callable[[], object]) -> None:
        self._handled, self._trace = handled, current_trace()
        self._node_count = len(self._trace.nodes) if self._trace else 0
        self._assertion_count = state.assertion_count

    def __enter__(self) -> None:
        pass

    def __exit__(self, failure: type | None, *_: object) -> None:
        if failure or not self._trace or len(self._trace.nodes) == self._node_count:
            return
        of_graph: set[object] = {InvalidArgumentError, OpError}
        if state.assertion_count > self._assertion_count:
            of_graph.add(AssertionError)
        if any(map(of_graph.issuperset, self._classes())):
            state.refusal = error(
                ValueError,
                "this `try` has ended by the time the graph runs, so it cannot catch the errors "
                "of its ops and assertions; test with `if` instead, or put it around the call",
            )
            raise state.refusal

    def _classes(self) -> list[list[object]]:
        """Python looks a handler's class up only when it needs it, so it may not exist."""
        found = []
        for handled in self._handled:
            with contextlib.suppress(AttributeError, NameError):
                found.append(nest.flatten(handled()))
        return [each for each in found if each]
