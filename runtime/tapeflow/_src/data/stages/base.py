"""A stage is a recipe. `open` gives a copy of it, called a cursor, that is at the first element."""

from __future__ import annotations

from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from tapeflow._src.base.aliases import IntLike
from tapeflow._src.base.arguments import as_int
from tapeflow._src.base.errors import error, invalid
from tapeflow._src.data.structure import Element
from tapeflow._src.io.fields import require

AUTOTUNE, INFINITE, UNKNOWN = -1, -1, -2
State: TypeAlias = dict[str, Any]  # What JSON can hold, and tensors.


class Resumable:
    saved: ClassVar[tuple[str, ...]] = ()  # The attributes that say where a cursor is.

    def start(self) -> None:
        """Sets all that reading changes. It reads nothing, and starts no thread."""

    def copied(self) -> Self:
        cursor = object.__new__(type(self))
        cursor.__dict__.update(self.__dict__)
        cursor.start()
        return cursor

    def save(self) -> State:
        return {"kind": type(self).__name__} | {name: getattr(self, name) for name in self.saved}

    def load(self, state: State) -> None:
        """For a new cursor."""
        kind = type(self).__name__
        require(state["kind"] == kind, f"it was saved with a {state['kind']} in place of a {kind}")
        for name in self.saved:
            setattr(self, name, state[name])


class Stage(Resumable):
    cardinality = UNKNOWN
    waits = False  # Whether reading runs the user's Python, or reads a file.

    def open(self) -> Stage:
        return self.copied()

    def resumed(self, state: State) -> Stage:
        cursor = self.copied()
        cursor.load(state)
        return cursor

    def next(self) -> Element | None:
        """None at the end, and ever after. After an error, it goes on with the next element."""
        raise NotImplementedError

    def in_memory(self, fills_caches: bool = False) -> Any:
        """The same elements as `rows.Rows`, if they can be."""
        return None


class Transform(Stage):
    def __init__(self, source: Stage) -> None:
        self.source, self.waits = source, source.waits

    def start(self) -> None:
        self.input = self.source.open()

    def save(self) -> State:
        return super().save() | {"input": self.input.save()}

    def load(self, state: State) -> None:
        super().load(state)
        self.input = self.source.resumed(state["input"])


def whole(value: IntLike | float) -> int:
    """Sizes often come of `np.ceil` or the like."""
    if isinstance(value, (float, np.floating)):
        if not value.is_integer():
            raise error(TypeError, f"expected a whole number, not {value}")
        return int(value)
    return as_int(value)


def at_least(least: int, what: str, value: IntLike) -> int:
    number = whole(value)
    if number < least:
        raise invalid(f"{what} must be at least {least}, not {number}")
    return number
