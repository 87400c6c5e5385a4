"""Waiting for a fault to pass, or for a stale page to catch up."""

import time
from collections.abc import Iterator

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30


def attempts(seconds: float) -> Iterator[int]:
    """Count from 0, pausing twice as long each time, until that much time has gone."""
    deadline = time.monotonic() + seconds
    count = 0
    while True:
        yield count
        remaining = deadline - time.monotonic()
        if remaining <= 0:
            return
        time.sleep(min(_FIRST_PAUSE * 2**count, _LONGEST_PAUSE, remaining))
        count += 1


def is_transient(status: int) -> bool:
    return status >= 500 or status in (408, 429)
