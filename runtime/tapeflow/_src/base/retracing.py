"""Lets an object whose Python settings are built into graphs have those traced again."""

import weakref
from typing import Protocol


class TraceCache(Protocol):
    def _forget_traces_using(self, variable: object) -> None: ...


caches: weakref.WeakSet[TraceCache] = weakref.WeakSet()
# If this changes while a function is traced, the new trace may be out of date already.
change_count = 0


class Settings:
    """Those of one object. The graphs that have them are known by a variable that all use."""

    def __init__(self, variable: object) -> None:
        self._variable = variable
        self.are_in_a_graph = False

    def note_change(self) -> None:
        global change_count
        if self.are_in_a_graph:
            self.are_in_a_graph = False
            change_count += 1
            for cache in list(caches):
                cache._forget_traces_using(self._variable)
