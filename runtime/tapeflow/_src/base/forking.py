"""Keeps a forked child from waiting for a thread that only its parent has."""

import os
import time
import weakref
from _thread import RLock, get_ident  # `threading` is slow to import.
from collections.abc import Callable
from importlib._bootstrap import _module_locks  # type: ignore[attr-defined]

_MOST_SECONDS_OF_IMPORTS = 30


class ForkSafeLock:
    """A reentrant lock. If another thread holds it during a fork, it is free in the child.

    What it guards must be sound at every step, as the child never finishes that thread's work.
    """

    __slots__ = ("__weakref__", "_lock")

    def __init__(self) -> None:
        self._lock = RLock()
        _locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()


_locks: weakref.WeakSet[ForkSafeLock] = weakref.WeakSet()


def in_forked_child(function: Callable[[], None]) -> None:
    """Have each child call it as it starts, when the locks are free."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=function)


def _free_locks() -> None:
    for each in _locks:
        if each._lock.acquire(blocking=False):
            each._lock.release()
        else:
            each._lock = RLock()


def _is_another_thread_importing() -> bool:
    ours = [ref() for name, ref in _module_locks.copy().items() if name.startswith("tapeflow.")]
    return any(lock and lock.owner not in (None, get_ident()) for lock in ours)


def _await_imports() -> None:
    """Most of tapeflow loads on first use, and Python frees no module's lock in a child."""
    deadline = time.monotonic() + _MOST_SECONDS_OF_IMPORTS
    while _is_another_thread_importing() and time.monotonic() < deadline:
        time.sleep(0.001)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_await_imports, after_in_child=_free_locks)
