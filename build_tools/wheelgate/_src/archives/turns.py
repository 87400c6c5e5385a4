"""Lets the threads that read wheels take long turns, where the GIL would make them take tiny ones.

Reading a small member releases the GIL several times, each for less time than it takes to get it
back. So one thread works at a time, and steps aside only to unpack and hash a big member.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

TURN = threading.Lock()

_BIG_MEMBER = 256 * 1024


@contextmanager
def aside_if_big(size: int) -> Iterator[None]:
    """For a thread that holds TURN."""
    if size < _BIG_MEMBER:
        yield
        return
    TURN.release()
    try:
        yield
    finally:
        TURN.acquire()
