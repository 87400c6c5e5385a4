"""Threads that compute elements before they are asked for, and end when their cursor does."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

from tapeflow._src.base.errors import FailedPreconditionError, OpError, UnknownError, error
from tapeflow._src.base.forking import in_forked_child
from tapeflow._src.data.structure import Element

Work: TypeAlias = Callable[[], Element | None]

_POLL_SECONDS, _PATIENCE_SECONDS = 0.05, 2.0
# Handing an element from thread to thread costs about as much as quick work does.
_QUICK_SECONDS = 150e-6
_LONGEST_COUNTED_SECONDS, _SECONDS_TO_GAIN, _MOST_CREDIT_SECONDS = 2e-3, 3e-3, 20e-3


class _Abandoned(BaseException):
    """Unwinds a worker whose results nobody will ask for."""


class _ThisThread(threading.local):
    pool: _Pool | None = None


_this_thread = _ThisThread()


def stop_if_abandoned() -> None:
    """For each round of a loop that may go on without giving an element."""
    pool = _this_thread.pool
    if pool is not None and pool.is_closed:
        raise _Abandoned


def cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pace:
    """Tells when work has proved slow enough for threads.

    Quick elements earn credit, so that a few pauses of a busy machine prove nothing.
    """

    def __init__(self) -> None:
        self._debt: float | None = None

    def is_slow(self, seconds: float) -> bool:
        if self._debt is None:  # The first element pays for what is set up.
            self._debt = 0.0
        elif seconds > _QUICK_SECONDS:
            self._debt += min(seconds, _LONGEST_COUNTED_SECONDS) - _QUICK_SECONDS
            return self._debt > _SECONDS_TO_GAIN and cpu_count() > 1
        elif self._debt > -_MOST_CREDIT_SECONDS:
            self._debt += seconds - _QUICK_SECONDS
        return False


class _Task:
    __slots__ = ("_done", "element", "failure", "is_done", "work")

    def __init__(self, work: Work | None) -> None:
        self.work, self.is_done = work, False
        self._done: SimpleQueue[None] = SimpleQueue()  # A forked child never waits: see `Ahead`.
        self.element: Element | None = None
        self.failure: BaseException | None = None

    def run(self) -> None:
        try:
            self.element = self.work() if self.work else None
        except _Abandoned:
            pass
        except BaseException as failure:  # noqa: BLE001  # The consumer raises it.
            self.failure = failure
        self.work, self.is_done = None, True
        self._done.put(None)
        del self  # The failure's traceback holds this frame.

    def wait(self) -> None:
        """In short turns, so that it notices Ctrl-C on every system."""
        while not self.is_done:
            stop_if_abandoned()
            with suppress(Empty):
                self._done.get(timeout=_POLL_SECONDS)

    def result(self) -> Element | None:
        if self.failure is None:
            return self.element
        try:
            raise self.failure
        finally:
            self.failure = None  # Or the traceback's frames would hold each other.


class _Pool:
    def __init__(self, size: int) -> None:
        self._size, self.is_closed = size, False
        self.forget_threads()

    def forget_threads(self) -> None:
        self._queue: SimpleQueue[_Task | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []

    def submit(self, task: _Task) -> None:
        self._queue.put(task)
        if len(self._threads) < self._size:
            self._threads.append(threading.Thread(target=self._serve, name="tf.data", daemon=True))
            self._threads[-1].start()

    def close(self) -> None:
        """A thread that is stuck in the user's code ends once that returns."""
        self.is_closed = True
        for _ in self._threads:
            self._queue.put(None)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for thread in self._threads:
            if thread is not threading.current_thread() and thread.is_alive():
                thread.join(max(deadline - time.monotonic(), 0))

    def _serve(self) -> None:
        _this_thread.pool = self
        while (task := self._queue.get()) and not self.is_closed:
            task.run()
            del task


class Ahead:
    """Results in the order of their work. One thread also does the work in that order."""

    def __init__(self, threads: int) -> None:
        self._tasks: deque[_Task] = deque()
        self._pool, self._is_broken = _Pool(threads), False
        weakref.finalize(self, self._pool.close)
        _living[id(self)] = self

    def __len__(self) -> int:
        return len(self._tasks)

    def add(self, work: Work) -> None:
        self._require_sound()
        self._tasks.append(_Task(work))
        self._pool.submit(self._tasks[-1])

    def add_result(self, element: Element | None, failure: BaseException | None = None) -> None:
        task = _Task(None)
        task.element, task.failure, task.is_done = element, failure, True
        self._tasks.append(task)

    def pop(self) -> Element | None:
        """An interrupt while it waits loses nothing."""
        self._require_sound()
        self._tasks[0].wait()
        return self._tasks.popleft().result()

    def save(self) -> list[Any]:
        """It waits for all work, so whatever that reads may be saved next."""
        self._require_sound()
        for task in self._tasks:
            task.wait()
        return [_described(x.failure) if x.failure else x.element for x in self._tasks]

    def load(self, results: list[Any]) -> None:
        for result in results:
            if isinstance(result, dict):
                self.add_result(None, _failure_from(result))
            else:
                self.add_result(result)

    def _is_idle(self) -> bool:
        return all(task.is_done for task in self._tasks.copy())

    def _require_sound(self) -> None:
        if self._is_broken:
            raise error(
                FailedPreconditionError,
                "this iterator's threads were at work when the process forked, and stayed with "
                "the parent; make a new iterator in the child",
            )


def _described(failure: BaseException) -> dict[str, str]:
    return {"error": type(failure).__name__, "message": str(failure)}


def _failure_from(record: dict[str, str]) -> OpError:
    kinds = {each.__name__: each for each in OpError.__subclasses__()}
    make: Callable[..., OpError] = kinds.get(record["error"], UnknownError)
    return make(None, None, record["message"])


_living: weakref.WeakValueDictionary[int, Ahead] = weakref.WeakValueDictionary()


def _all_living() -> list[Ahead]:
    """Other threads may be adding to them."""
    return [each for ref in _living.valuerefs() if (each := ref()) is not None]


def _await_work() -> None:
    """Then a child can go on with its parent's iterators. A worker would wait for itself."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while _this_thread.pool is None and time.monotonic() < deadline:
        if all(each._is_idle() for each in _all_living()):
            return
        time.sleep(0.001)


def _part_from_parent() -> None:
    _this_thread.pool = None
    for each in _all_living():
        each._is_broken |= not each._is_idle()
        each._pool.forget_threads()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_await_work)
in_forked_child(_part_from_parent)
