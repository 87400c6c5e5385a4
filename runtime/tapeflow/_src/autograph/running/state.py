"""The variables, attributes and items that a statement changes, as slots to read and write."""

import contextlib
from collections.abc import Callable, Sequence
from types import CellType, FunctionType
from typing import Any, NamedTuple

from tapeflow._src.autograph.rewrite.flow import RESULT

# The value of a slot that has none.
UNSET: Any = object()

_LOOKUP_ERRORS = (AttributeError, LookupError, NameError, TypeError)


class Slot:
    """A hidden value, and the base of the slots that stand for the user's."""

    def __init__(self, label: str, value: Any = UNSET) -> None:
        self.label, self._value = label, value

    def __str__(self) -> str:
        return "the returned value" if self.label == RESULT else f"`{self.label}`"

    def get(self) -> Any:
        return self._value

    def set(self, value: Any) -> None:
        self._value = value


class _Part(Slot):
    """An attribute or an item of an object."""

    def __init__(self, label: str, owner: Any, key: Any, is_item: bool) -> None:
        self.label, self._owner, self._key, self._is_item = label, owner, key, is_item

    def get(self) -> Any:
        try:
            return self._owner[self._key] if self._is_item else getattr(self._owner, self._key)
        except _LOOKUP_ERRORS:
            return UNSET

    def set(self, value: Any) -> None:
        if value is self.get():
            return
        if self._is_item and value is UNSET:
            del self._owner[self._key]
        elif self._is_item:
            self._owner[self._key] = value
        elif value is UNSET:
            delattr(self._owner, self._key)
        else:
            setattr(self._owner, self._key, value)


class _Variable(Slot):
    def __init__(self, label: str, cell: CellType) -> None:
        self.label, self._cell = label, cell

    def get(self) -> Any:
        try:
            return self._cell.cell_contents
        except ValueError:
            return UNSET

    def set(self, value: Any) -> None:
        self._cell.cell_contents = value
        if value is UNSET:
            del self._cell.cell_contents


class _Contents(Slot):
    """All that is in a list or a dict, for when it is not known which items change."""

    def __init__(self, label: str, owner: list[Any] | dict[Any, Any]) -> None:
        self.label, self._owner = label, owner

    def get(self) -> Any:
        return self._owner.copy()

    def set(self, value: Any) -> None:
        if isinstance(self._owner, list):
            self._owner[:] = value
        else:
            self._owner.clear()
            self._owner.update(value)


# Each of these gives None if the owner does not exist before the statement.


def attribute(label: str, owner: Callable[[], Any], name: str) -> Slot | None:
    with contextlib.suppress(*_LOOKUP_ERRORS):
        return _Part(label, owner(), name, is_item=False)
    return None


def item(label: str, owner: Callable[[], Any], key: Callable[[], Any]) -> Slot | None:
    with contextlib.suppress(*_LOOKUP_ERRORS):
        if hasattr(container := owner(), "__setitem__"):
            return _Part(label, container, key(), is_item=True)
    return None


def contents(label: str, owner: Callable[[], Any]) -> Slot | None:
    with contextlib.suppress(*_LOOKUP_ERRORS):
        if isinstance(container := owner(), (list, dict)):
            return _Contents(label, container)
    return None


class State(NamedTuple):
    slots: list[Slot]
    # The labels of the slots that are always needed, and of those that a closure might read.
    kept: frozenset[str]
    captured: frozenset[str] = frozenset()

    def including(self, hidden: Slot) -> "State":
        return State([*self.slots, hidden], self.kept | {hidden.label}, self.captured)


class Changes(NamedTuple):
    """What the rewrite found that a statement's blocks may change."""

    names: Sequence[str] = ()
    places: Sequence[Slot | None] = ()
    kept: Sequence[str] = ()
    captured: Sequence[str] = ()

    def seen_from(self, block: FunctionType) -> State:
        cells = dict(zip(block.__code__.co_freevars, block.__closure__ or (), strict=True))
        variables = [
            _Variable(name, cells[name])
            if name in cells
            else _Part(name, block.__globals__, name, is_item=True)
            for name in self.names
        ]
        places = [slot for slot in self.places if slot]
        kept = frozenset(slot.label for slot in places).union(self.kept)
        return State([*variables, *places], kept, frozenset(self.captured))
