"""Lets an object whose Python settings are built into graphs have those traced again."""

import weakref
from typing import Protocol

from tapeflow._native import Operand, to_tensor


class TraceCache(Protocol):
    def _forget_traces_using(self, variable: object) -> None: ...


caches: weakref.WeakSet[TraceCache] = weakref.WeakSet()
# If this changes while a function is traced, the new trace may be out of date already.
change_count = 0


class Settings:
    """Those of one object. The graphs that have them are known by a variable that all use."""

    def __init__(self, variable: Operand) -> None:
        self._variable = variable
        self._are_in_a_graph = False

    def note_use_in_graph(self) -> None:
        to_tensor(self._variable)  # The read shows which graph it is, and is pruned before it runs.
        self._are_in_a_graph = True

    def note_change(self) -> None:
        global change_count
        if self._are_in_a_graph:
            self._are_in_a_graph = False
            change_count += 1
            for cache in list(caches):
                cache._forget_traces_using(self._variable)
