"""Python values as parts of a key."""

import weakref
from collections.abc import Callable
from types import MethodType
from typing import Any

from tapeflow._native import Operand

LITERALS = frozenset({type(None), bool, int, float, complex, str, bytes, range})
_TOLD_BY_TEXT = frozenset({float, complex, range})


def literal_key(value: Any) -> object:
    """Tells 1 from 1.0 and True, and 0.0 from -0.0, and takes a NaN for any other."""
    kind = type(value)
    return kind, repr(value) if kind in _TOLD_BY_TEXT else value


class Identity:
    """An object as a key, by its own equality if it has one, without keeping it alive."""

    __slots__ = ("_hash", "_kept", "_reference", "is_by_value")

    def __init__(self, value: Any) -> None:
        self.is_by_value = not isinstance(value, Operand) and _hashes_by_value(value)
        try:
            self._hash = hash(value) if self.is_by_value else id(value)
        except TypeError:  # A frozen dataclass may hold an array.
            self.is_by_value, self._hash = False, id(value)
        self._reference = self._weak_reference(value, None)
        self._kept = None if self._reference else value

    def get(self) -> Any:
        """None once it has died."""
        return self._reference() if self._reference else self._kept

    def on_death(self, callback: Callable[[Any], object]) -> object:
        """Hold on to the result. It is None if the object is kept alive here."""
        return self._weak_reference(self.get(), callback)

    def _weak_reference(
        self, value: Any, callback: Callable[[Any], object] | None
    ) -> Callable[[], Any] | None:
        try:
            if isinstance(value, MethodType):
                return weakref.WeakMethod(value, callback)
            # Frozen values are made anew for each call, so they are kept.
            return None if self.is_by_value else weakref.ref(value, callback)
        except TypeError:
            return None

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Identity):
            return False
        mine, theirs = self.get(), other.get()
        if mine is None or mine is theirs:
            return mine is not None or self is other
        return self.is_by_value and type(mine) is type(theirs) and bool(mine == theirs)

    def __repr__(self) -> str:
        return f"a {type(self.get()).__name__} object"


def _hashes_by_value(value: object) -> bool:
    return type(value).__hash__ not in (None, object.__hash__)
