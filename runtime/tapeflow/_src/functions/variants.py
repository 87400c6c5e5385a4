"""What a function reads of its arguments beyond their keys: attributes, and mappings' orders."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from tapeflow._src.base import scope
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.functions import attributes
from tapeflow._src.functions.identity import Identity
from tapeflow._src.functions.keys import Call
from tapeflow._src.functions.shortcuts import Guard


class Variant(NamedTuple):
    key: tuple[Hashable, object]  # That of the family of traces. It ends with the replicas.
    objects: list[Identity]  # All that are in the key.
    guard: Guard | None = None


class Reads:
    """What the traces so far have shown of one function."""

    def __init__(self) -> None:
        self._names: frozenset[str] = frozenset()
        self._orders: frozenset[frozenset[Any]] = frozenset()

    def note_names(self, function: Callable[..., Any], call: Call) -> None:
        if holders := _holders_in(call):
            self._names |= attributes.names_read_by(function, [each.get() for each in holders])

    def note_orders(self, call: Call, unread: set[frozenset[Any]]) -> None:
        self._orders |= set(map(frozenset, call.orders)) - unread

    def records_in(self, call: Call) -> object:
        """What the objects hold, but for models, whose Python state is set while tracing."""
        objects = [each.get() for each in _holders_in(call)]
        return objects and attributes.Contents(objects, self._names, has_models=False).key

    def variant_of(self, call: Call) -> Variant:
        orders = tuple([each for each in call.orders if frozenset(each) in self._orders])
        if scope.current.traced_settings is not None and not executing_eagerly():
            orders += ((scope.current.traced_settings,),)
        holders, replicas = _holders_in(call), scope.current.replicas
        if not holders:
            return Variant(((call.keys, orders) if orders else call.keys, replicas), call.objects)
        contents = attributes.Contents([each.get() for each in holders], self._names)
        getters = [each.get for each in holders]

        def guard() -> bool:
            return contents.holds_for([get() for get in getters])

        key = (call.keys, orders, contents.key), replicas
        return Variant(
            key, call.objects + contents.identities, guard if contents.can_change else None
        )


def _holders_in(call: Call) -> list[Identity]:
    return [each for each in call.objects if attributes.has_contents(each.get())]
