"""Holds the garbage collector back while a large graph is built.

Its objects all live on, so each search for garbage would be in vain, and they add up to a tenth of
the time to a model's first result.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from tapeflow._src.base.forking import in_forked_child

_is_paused = False


@contextmanager
def collector_paused() -> Iterator[None]:
    global _is_paused
    if not gc.isenabled():
        yield
        return
    try:
        _is_paused = True
        gc.disable()
        yield
    finally:
        _resume()


def _resume() -> None:
    global _is_paused
    if _is_paused:
        _is_paused = False
        gc.enable()


in_forked_child(_resume)  # It lacks the thread that would have done so.
