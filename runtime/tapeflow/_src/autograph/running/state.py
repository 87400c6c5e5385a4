"""The variables, attributes and items that a statement changes, as slots to read and write."""

import contextlib
import dis
import inspect
from collections.abc import Callable, Sequence
from types import CellType, FunctionType
from typing import Any, NamedTuple

from tapeflow._src.autograph.effects.reach import BUFFERS, is_users
from tapeflow._src.autograph.effects.snapshot import UNSET, content_of
from tapeflow._src.autograph.rewrite.flow import RESULT
from tapeflow._src.autograph.running import values
from tapeflow._src.base.errors import error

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
        # Setting it back to a class's or a Counter's default must not make it the object's own.
        if is_item:
            value = self.get()
            is_own = value is UNSET or not isinstance(owner, dict) or key in owner
        else:
            value = inspect.getattr_static(owner, key, UNSET)
            is_own = key in getattr(owner, "__dict__", ())
        self._default = UNSET if is_own else value

    def get(self) -> Any:
        try:
            return self._owner[self._key] if self._is_item else getattr(self._owner, self._key)
        except _LOOKUP_ERRORS:
            return UNSET

    def set(self, value: Any) -> None:
        if value is self.get():
            return
        is_removal = value is UNSET or value is self._default
        if self._is_item and is_removal:
            del self._owner[self._key]
        elif self._is_item:
            self._owner[self._key] = value
        elif is_removal:
            delattr(self._owner, self._key)
        else:
            setattr(self._owner, self._key, value)
        # A getter that computes its result anew shows nothing of what was stored.
        if (stored := self.get()) is self.get() and not values.has_leaves_of(stored, value):
            raise error(
                TypeError,
                f"{self} does not give back what is assigned to it, so a tensor's branch or loop "
                "cannot carry it; assign to a name there, and to this afterwards",
            )


class _Variable(Slot):
    def __init__(self, label: str, cell: CellType) -> None:
        self.label, self._cell = label, cell

    def get(self) -> Any:
        return content_of(self._cell)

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


# Each of these gives no slot if the owner does not exist before the statement.


def attribute(label: str, owner: Callable[[], Any], name: str) -> list[Slot]:
    with contextlib.suppress(*_LOOKUP_ERRORS):
        holder, path = owner(), label.rpartition(".")[0]
        labels = {each: f"{path}.{each}" for each in _stored_by_setter(holder, name)}
        parts = (labels or {name: label}).items()
        return [_Part(shown, holder, each, is_item=False) for each, shown in parts]
    return []


def item(label: str, owner: Callable[[], Any], key: Callable[[], Any]) -> list[Slot]:
    with contextlib.suppress(*_LOOKUP_ERRORS):
        if hasattr(container := owner(), "__setitem__") and not isinstance(container, BUFFERS):
            return [_Part(label, container, key(), is_item=True)]
    return []


def contents(label: str, owner: Callable[[], Any]) -> list[Slot]:
    with contextlib.suppress(*_LOOKUP_ERRORS):
        if isinstance(container := owner(), (list, dict)):
            return [_Contents(label, container)]
    return []


def _stored_by_setter(owner: object, name: str) -> list[str]:
    """The attributes behind a property. Carrying those runs its setter no more than Python does."""
    member = inspect.getattr_static(type(owner), name, None)
    setter = member.fset if isinstance(member, property) else None
    if not isinstance(setter, FunctionType) or not is_users(setter):
        return []
    stored = {x.argval for x in dis.get_instructions(setter) if x.opname == "STORE_ATTR"}
    return sorted(x for x in stored if inspect.getattr_static(owner, x, UNSET) is not UNSET)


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
    places: Sequence[list[Slot]] = ()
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
        places = list({slot.label: slot for slots in self.places for slot in slots}.values())
        kept = frozenset(slot.label for slot in places).union(self.kept)
        return State([*variables, *places], kept, frozenset(self.captured))
