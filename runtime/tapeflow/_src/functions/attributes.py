"""What the objects among a call's arguments hold, as far as the function's code names it."""

import marshal
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from enum import Enum
from operator import attrgetter, call, itemgetter
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeAlias

import numpy as np

from tapeflow._native import Operand, Tensor
from tapeflow._src.autograph.effects import reach
from tapeflow._src.functions.identity import LITERALS, Identity, literal_key
from tapeflow._src.tracing.symbols import Symbol
from tapeflow._src.values.module import Module

# Larger contents are compared by a digest, so that a trace keeps no copy of them.
_MOST_ITEMS, _MOST_BYTES = 1000, 2**16
_BULK_TYPES = (LITERALS - {range}) | {list, tuple, dict, set, frozenset}
_DEEPEST_DATA = 6
# Code that has one of these names may read any attribute of a record.
_READING_ALL = frozenset({"getattr", "vars", "__dict__", "asdict", "astuple", "replace"})

_Getter: TypeAlias = Callable[[Any], Any]


def names_read_by(function: Callable[..., Any], objects: Iterable[object]) -> set[str]:
    """What other installed packages name is left out, or a call would compare all their state."""
    functions = reach.Reach([*objects, function]).functions
    package = str(getattr(function, "__module__", None)).partition(".")[0]
    return {
        name
        for each in functions
        if not reach.is_installed(each.__code__.co_filename)
        or str(each.__module__).partition(".")[0] == package
        for name in reach.names_in(each.__code__)
    }


def has_contents(value: object) -> bool:
    is_whole = issubclass(type(value), (Operand, type, ModuleType, FunctionType, Enum))
    return not is_whole and not reach.is_opaque(value)


def has_iterator(objects: Iterable[Identity]) -> bool:
    """One of Python's, whose position cannot be seen. A file is taken for a log."""
    values = (each.get() for each in objects)
    return any(isinstance(x, Iterator) and has_contents(x) and reach.is_stream(x) for x in values)


def _is_model(value: object) -> bool:
    return callable(value) or isinstance(value, Module)


def _is_frozen(value: object) -> bool:
    parameters = getattr(type(value), "__dataclass_params__", None)
    return isinstance(value, (tuple, frozenset)) or bool(parameters and parameters.frozen)


def _fingerprint(buffer: Any) -> object:
    x = np.asarray(buffer)
    if x.nbytes <= _MOST_BYTES or x.dtype.hasobject:
        return x.dtype, x.shape, x.tobytes()
    return x.dtype, x.shape, x.flags.writeable and _digest(x.ravel().view(np.uint8).data)


def _digest(data: bytes | memoryview) -> bytes:
    import hashlib  # It is slow to import.

    return hashlib.sha1(data, usedforsecurity=False).digest()


def _is_bulk_data(items: Any) -> bool:
    """Whether it is large, and all that it holds at any depth is literals."""
    if len(items) <= _MOST_ITEMS:
        return False
    level = [items]
    for _ in range(_DEEPEST_DATA):
        if not _BULK_TYPES.issuperset(map(type, level)):
            return False
        holders = {id(each): each for each in level if type(each) not in LITERALS}.values()
        level = [x for each in holders for x in (each.items() if type(each) is dict else each)]
    return not level


def _digest_of_items(items: Any) -> bytes:
    """Later versions of the format also tell which objects are shared."""
    return _digest(marshal.dumps(items, 2))


class Contents:
    """A key, and a quick test of whether objects still have it. It keeps none of them alive."""

    def __init__(self, objects: list[Any], names: Collection[str], has_models: bool = True) -> None:
        self.identities: list[Identity] = []
        self._names, self._has_models = names, has_models
        # Each getter finds a value in an earlier one, and each probe tells a fact of a value.
        self._getters: list[_Getter] = []
        self._parents: list[int] = []
        self._probes: list[_Getter] = []
        self._probed: list[int] = []
        self._literals: list[object] = []  # Holding them keeps their ids their own.
        self._found, self._can_change = list(objects), [False] * len(objects)
        self._seen: dict[int, int] = {}
        # The list grows as it is gone over.
        self.key = tuple(self._key_at(i, i < len(objects)) for i, _ in enumerate(self._found))
        self._facts = self._facts_in(self._found)
        del self._found, self._seen

    @property
    def can_change(self) -> bool:
        return bool(self._probes)

    def holds_for(self, objects: list[Any]) -> bool:
        """Uses up the list. It runs no Python for each value, as every call waits for it."""
        try:
            objects.extend(map(call, self._getters, map(objects.__getitem__, self._parents)))
            return self._facts_in(objects) == self._facts
        except (AttributeError, LookupError, TypeError, ValueError):
            return False

    def _facts_in(self, found: list[Any]) -> list[Any]:
        return list(map(call, self._probes, map(found.__getitem__, self._probed)))

    def _probe(self, index: int, probe: _Getter) -> None:
        self._probes.append(probe)
        self._probed.append(index)

    def _follow(self, index: int, getter: _Getter) -> None:
        owner = self._found[index]
        self._getters.append(getter)
        self._parents.append(index)
        self._found.append(getter(owner))
        self._can_change.append(self._can_change[index] or not _is_frozen(owner))

    def _key_at(self, index: int, is_argument: bool) -> object:
        value = self._found[index]
        is_collection = issubclass(type(value), reach.COLLECTIONS)
        if self._can_change[index]:
            self._probe(index, type if is_collection else id)
        if type(value) in LITERALS:
            self._literals.append(value)
            return literal_key(value)
        if type(value) is Tensor and type(value._handle) is Symbol:
            return Symbol  # An earlier trace left it, or one around this one has it.
        if (first := self._seen.setdefault(id(value), index)) != index:
            return first
        if is_collection:
            return type(value), self._items_key(index, value)
        is_open = has_contents(value) and (self._has_models or not _is_model(value))
        inner = self._inner_key(index, value) if is_open else None
        if is_argument:
            return inner
        self.identities.append(Identity(value))
        return self.identities[-1], inner

    def _items_key(self, index: int, items: Collection[Any]) -> object:
        if _is_bulk_data(items):
            self._probe(index, _digest_of_items)
            return _digest_of_items(items)
        if isinstance(items, (list, tuple, deque)):
            keys: Collection[Any] = range(len(items))
        else:
            keys = tuple(items)
        if self._can_change[index] or not _is_frozen(items):
            self._probe(index, len if isinstance(keys, range) else tuple)
        for key in () if isinstance(items, (set, frozenset)) else keys:
            self._follow(index, itemgetter(key))
        return len(keys) if isinstance(keys, range) else tuple(map(literal_key, keys))

    def _inner_key(self, index: int, value: Any) -> object:
        if isinstance(value, MethodType):
            self._follow(index, attrgetter("__self__"))
            return None
        if isinstance(value, reach.BUFFERS):
            self._probe(index, _fingerprint)
            return _fingerprint(value)
        own = reach.attributes_of(value)
        reads_all = not _is_model(value) and not _READING_ALL.isdisjoint(self._names)
        # Frozen values are told apart by equality, to which 1, 1.0 and True are all one.
        numbers = {x for x in own if isinstance(own[x], (int, float))} if _is_frozen(value) else ()
        chosen = [
            x
            for x in own
            if str(x).isidentifier() and (reads_all or x in self._names or x in numbers)
        ]
        chosen += [x for x in self._defaults_of(type(value)) if x not in own]
        chosen.sort()
        for name in chosen:
            self._follow(index, attrgetter(name))
        if type(value).__dictoffset__ and not _is_frozen(value) and (chosen or not own):
            self._probe(index, _count_attributes)
        return tuple(chosen)

    def _defaults_of(self, kind: type) -> list[str]:
        """The data of its class, which an object may come to hide."""
        members: dict[str, object] = {}
        for base in reversed(kind.__mro__):
            members |= {} if reach.is_library(base.__module__) else vars(base)
        return [
            name
            for name, member in members.items()
            if name in self._names and not name.startswith("__")
            if not hasattr(type(member), "__get__")
        ]


def _count_attributes(value: object) -> int:
    return len(vars(value))
