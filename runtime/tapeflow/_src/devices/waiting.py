"""Synchronous execution: an op sends all of its work, and only then waits for each worker."""

import functools
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class _Outstanding(threading.local):
    def __init__(self) -> None:
        # Each waits for one request, and raises its failure.
        self.waits: list[Callable[[], object]] = []


outstanding = _Outstanding()


def settled(work: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Decorates what ops call, to wait for the requests that it has sent."""

    @functools.wraps(work)
    def _wait_after(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        waits = outstanding.waits
        first = len(waits)
        try:
            result = work(*args, **kwargs)
            for wait in waits[first:]:
                wait()
        finally:
            del waits[first:]
        return result

    return _wait_after
