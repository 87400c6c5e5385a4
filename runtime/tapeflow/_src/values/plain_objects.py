"""The objects of a program's own classes, which may hold variables as modules do."""

import functools
import sys
from collections import deque
from collections.abc import Callable
from types import MemberDescriptorType, ModuleType
from typing import Any, TypeVar

# Only these are searched inside a plain object. Another sequence may load its items on demand.
BUILT_IN_CONTAINERS = (list, tuple, dict, deque, set, frozenset)
_Answer = TypeVar("_Answer")


def _by_class(question: Callable[[type], _Answer]) -> Callable[[type], _Answer]:
    return functools.lru_cache(1024)(question)


def _package_of(kind: type) -> str:
    return str(kind.__module__).partition(".")[0]


@_by_class
def is_plain(kind: type) -> bool:
    """Not one of tapeflow's or Python's classes, whose objects lead all over a process."""
    if issubclass(kind, (type, ModuleType)) or "tapeflow" in map(_package_of, kind.__mro__):
        return False
    if _package_of(kind) not in sys.stdlib_module_names or is_record(kind):
        return True
    return kind.__module__ == "collections"


@_by_class
def is_record(kind: type) -> bool:
    """Whether its attributes are the program's data, as the items of a dict are."""
    marks = {"__dataclass_fields__", "__attrs_attrs__"}
    return kind.__name__ in ("SimpleNamespace", "Namespace") or any(
        marks & vars(base).keys() for base in kind.__mro__
    )


def attributes_of(value: object) -> dict[str, Any]:
    """Those in its `__dict__` and those in its slots, read without running any of its code."""
    found: dict[str, Any] = {}
    for name, slot in _slots_of(type(value)):
        try:
            found[name] = slot.__get__(value)
        except AttributeError:
            continue
    has_dict = type(value).__dictoffset__ != 0
    return found | object.__getattribute__(value, "__dict__") if has_dict else found


@_by_class
def _slots_of(kind: type) -> list[tuple[str, MemberDescriptorType]]:
    return [
        (name, member)
        for base in kind.__mro__
        if "__slots__" in vars(base) and _package_of(base) != "tapeflow"
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType)
    ]
