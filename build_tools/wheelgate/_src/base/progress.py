"""Where stages say what they are doing. Silent until a caller listens."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context

Listener = Callable[[str], None]

_HEARTBEAT_SECONDS = 20
_progress: ContextVar[Listener | None] = ContextVar("progress", default=None)
_output: ContextVar[Listener | None] = ContextVar("output", default=None)


def progress(message: str) -> None:
    """Announce a step that is about to take a while."""
    if listener := _progress.get():
        listener(message)


def echo(text: str) -> None:
    """Pass on what a child has printed."""
    if listener := _output.get():
        listener(text)


@contextmanager
def progress_to(listener: Callable[[str], None] | None) -> Iterator[None]:
    """Send the progress of the stages run inside this block to `listener`."""
    with _listening(_progress, listener):
        yield


def output_to(listener: Listener | None) -> AbstractContextManager[None]:
    return _listening(_output, listener)


@contextmanager
def heartbeat(describe: Callable[[], str]) -> Iterator[None]:
    """Report progress at intervals while the block waits for a child."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(_HEARTBEAT_SECONDS):
            progress(describe())

    thread = threading.Thread(target=copy_context().run, args=[beat], daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def _listening(channel: ContextVar[Listener | None], listener: Listener | None) -> Iterator[None]:
    token = channel.set(listener)
    try:
        yield
    finally:
        channel.reset(token)
