"""Where stages say what they are doing. Silent until a caller listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("progress", default=None)


def progress(message: str) -> None:
    """Announce a step that is about to take a while."""
    if listener := _listener.get():
        listener(message)


@contextmanager
def progress_to(listener: Callable[[str], None] | None) -> Iterator[None]:
    """Send the progress of the stages run inside this block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
