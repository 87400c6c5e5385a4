"""A function's traces, which go when an object among their arguments does."""

import gc
import sys
import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from types import BuiltinMethodType, CellType, FunctionType, MethodType

from tapeflow._native import Operand, Program, Tape
from tapeflow._src.functions import keys
from tapeflow._src.functions.concrete import ConcreteFunction
from tapeflow._src.functions.identity import Identity
from tapeflow._src.functions.shortcuts import Shortcuts
from tapeflow._src.graph.ir import Shape
from tapeflow._src.values import nest

_OLDEST_GENERATION = 2
# What traces are made of. The user's objects are not, so their references count as the user's.
_PARTS = (set, CellType, MethodType, BuiltinMethodType, ConcreteFunction, Program, Tape)
_PACKAGES_OF_PARTS = tuple(
    f"tapeflow._src.{each}"
    for each in ("functions", "autodiff", "control", "tracing", "passes", "graph")
)


class Cache(dict[Hashable, dict[tuple[Shape, ...], ConcreteFunction]]):
    """The traces of one family differ only in the shapes of their tensors."""

    def __init__(self) -> None:
        self.shortcuts = Shortcuts()
        self.latest: keys.Call | None = None
        self._watchers: dict[Hashable, list[object]] = {}
        # What each family keeps alive, though it is of no use once nobody else has that.
        self._held: dict[Hashable, list[Identity]] = {}

    def add(
        self,
        key: Hashable,
        shapes: tuple[Shape, ...],
        trace: ConcreteFunction,
        objects: list[Identity],
    ) -> None:
        if key not in self:
            self._watch(key, objects)
        self.setdefault(key, {})[shapes] = trace
        self.shortcuts.clear()
        if key in self._held:
            _sweeper.note_addition()

    def forget(self, key: Hashable) -> None:
        family = self.pop(key, {})
        if any(each._call is self.latest for each in family.values()):
            self.latest = None
        self._watchers.pop(key, None)
        self._held.pop(key, None)
        self.shortcuts.clear()

    def _watch(self, key: Hashable, objects: list[Identity]) -> None:
        reference = weakref.ref(self)

        def forget(_: object) -> None:
            if (cache := reference()) is not None:
                cache.forget(key)

        watchers = self._watchers[key] = [each.on_death(forget) for each in objects]
        held = [
            each
            for each, watcher in zip(objects, watchers, strict=True)
            if isinstance(each.get(), Operand) or (watcher is None and not each.is_by_value)
        ]
        if held:
            self._held[key] = held
            _sweeper.caches[id(self)] = self


class _Sweeper:
    """Sweeps before each full collection, and as traces are added: rarely, so that it is linear."""

    def __init__(self) -> None:
        self.caches: weakref.WeakValueDictionary[int, Cache] = weakref.WeakValueDictionary()
        self._additions_left = 1

    def note_addition(self) -> None:
        self._additions_left -= 1
        if self._additions_left <= 0:
            self._sweep()

    def before_collection(self, phase: str, facts: dict[str, int]) -> None:
        if phase == "start" and facts["generation"] == _OLDEST_GENERATION and self.caches:
            self._sweep()

    def _sweep(self) -> None:
        caches = [each for ref in self.caches.valuerefs() if (each := ref()) is not None]
        _forget_unwanted(caches)
        self._additions_left = sum(len(each._held) for each in caches)


_sweeper = _Sweeper()
gc.callbacks.append(_sweeper.before_collection)


def _forget_unwanted(caches: list[Cache]) -> None:
    """A graph holds its variables, so only a count of references tells that nobody else does."""
    families = [(cache, key, held) for cache in caches for key, held in list(cache._held.items())]
    suspects = {id(each.get()): each.get() for *_, held in families for each in held}
    suspects[0] = object()  # It shows how many references the counting itself takes.
    inner = _references_within([*caches, *map(vars, caches)], suspects.__contains__)
    outer = {key: sys.getrefcount(each) - inner[key] for key, each in suspects.items()}
    for cache, key, held in families:
        if any(outer[id(each.get())] <= outer[0] for each in held):
            cache.forget(key)


def _references_within(roots: Iterable[object], is_counted: Callable[[int], bool]) -> Counter[int]:
    counts, pending = Counter[int](), {id(each): each for each in roots}
    seen = dict(pending)
    while pending:
        value = pending.popitem()[1]
        for each in [value.__closure__] if type(value) is FunctionType else gc.get_referents(value):
            if is_counted(id(each)):
                counts[id(each)] += 1
            elif id(each) not in seen and _is_part_of_trace(each):
                seen[id(each)] = pending[id(each)] = each
    return counts


def _is_part_of_trace(value: object) -> bool:
    module = value.__module__ if type(value) is FunctionType else type(value).__module__
    is_plain = isinstance(value, _PARTS) or nest.is_nested(value)
    return is_plain or str(module).startswith(_PACKAGES_OF_PARTS)
