"""Tells a restore that still holds values when the variables that they may be for appear.

One that becomes an attribute of a module is seen at once. Nothing shows that a variable was put in
a list, a dict or a plain object, so those are searched just before a new variable's first use.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

_Variable: TypeAlias = Any  # Its module imports this one.


class Listener(Protocol):
    def attribute_was_set(self, holder: object, name: str) -> None: ...

    def will_be_used(self, variable: _Variable) -> None: ...


# Oldest first, so that the newest restore has the last word.
listeners: list[Listener] = []


def set_attribute(
    holder: object, name: str, value: object, store: Callable[[str, object], None]
) -> None:
    """A value that does not fit what was saved for it is taken out again."""
    attributes = vars(holder)
    before = {name: attributes[name]} if name in attributes else {}
    store(name, value)
    try:
        announce_attribute(holder, name)
    except ValueError:
        attributes.pop(name, None)
        attributes.update(before)
        raise


def announce_attribute(holder: object, name: str) -> None:
    for listener in list(listeners):
        listener.attribute_was_set(holder, name)


def announce_first_use(variable: _Variable) -> None:
    for listener in list(listeners):
        listener.will_be_used(variable)
