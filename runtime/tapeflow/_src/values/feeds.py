"""What autograph and saving know of tf.data, which they need not import to look for it."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

from tapeflow._native import Tensor


class Steps(NamedTuple):
    """One pass, for a traced loop."""

    has_next: Callable[[], Tensor]  # It uses nothing up.
    get_next: Callable[[], Any]


class Feed(abc.ABC):
    """A dataset or an iterator. They are registered, so that help() shows no private base."""

    @abc.abstractmethod
    def _steps(self) -> Steps: ...


class Position(NamedTuple):
    saved: Callable[[], bytes]
    # Gives what moves the iterator there. It raises ValueError for the state of another dataset.
    restoring: Callable[[bytes], Callable[[], None]]


class Positioned(abc.ABC):
    """An iterator, whose position a checkpoint keeps."""

    @abc.abstractmethod
    def _position(self) -> Position: ...
