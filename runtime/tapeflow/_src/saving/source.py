"""A file that is being restored, and which of a program's objects stand for its own."""

import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol, Self

from tapeflow._native import Tensor
from tapeflow._src.base.dtypes import DType
from tapeflow._src.io.fields import require
from tapeflow._src.saving import records
from tapeflow._src.saving.objects import Item, in_order
from tapeflow._src.values.variable import Variable

SAVE_COUNTER = "save_counter"  # Files from `write` and from other frameworks need not have it.
FOREIGN = 0  # In place of a version, for a plain safetensors file.
_NOT_OWN = ("module", "optimizer", "closure")


class Values(Protocol):
    """The tensors of a file, as `TensorFile` gives them."""

    @property
    def entries(self) -> Mapping[str, Any]:
        """Each has a `shape`, and a `start` by which they are best read."""

    def dtype(self, name: str) -> DType: ...
    def tensor(self, name: str) -> Tensor: ...
    def overflows(self, name: str, dtype: DType) -> bool: ...
    def copy_of(self, names: Iterable[str]) -> Self: ...
    def assign(self, name: str, variable: Variable) -> None: ...


class Source:
    def __init__(self, path: str, file: Values, items: list[Item], version: int) -> None:
        self.path, self.file, self.version, self.top = path, file, version, items[0]
        reached = set(in_order(self.top))
        if version == FOREIGN:
            for item in items:
                item.label = item.tensor or item.label
        else:
            require(reached.issuperset(items), "nothing holds one of its objects")
        counters = {item.children.get(SAVE_COUNTER) for item in items}
        # The values that nothing has taken yet.
        self.waiting = {item for item in items if item.tensor or item.kind == "random_state"}
        self.optional = {item for item in self.waiting if item in counters}
        self.slots = {
            (item, group.owner): group.slots
            for item in items
            for group in item.slots
            if group.owner
        }
        self._stored: dict[int, tuple[weakref.ref[Any], Item]] = {}
        self._live: weakref.WeakValueDictionary[Item, Any] = weakref.WeakValueDictionary()
        self.optimizers = [item for item in items if item.kind == "optimizer"]

    def child(self, item: Item, name: str) -> Item | None:
        found: Item | None = item
        for step in records.steps_of(name) if self.version == FOREIGN else [name]:
            found = found and found.children.get(step)
        return found

    def pair(self, live: object, stored: Item) -> None:
        self._stored[id(live)] = weakref.ref(live), stored
        self._live[stored] = live

    def stored_as(self, live: object) -> Item | None:
        reference, stored = self._stored.get(id(live), (lambda: None, None))
        return stored if reference() is live else None

    def live_one(self, stored: Item) -> Any:
        """None if it has no partner, or that is gone."""
        return self._live.get(stored)

    def pairs(self) -> Iterator[tuple[Any, Item]]:
        for reference, stored in list(self._stored.values()):
            if (live := reference()) is not None:
                yield live, stored

    def waits_in(self, holder: Item, *, is_own: bool = False) -> bool:
        """Whether it lacks a value that is not some other partner's to take.

        `is_own` leaves out those of modules that it may get later.
        """
        pending, seen = [holder], {holder}
        while pending:
            item = pending.pop()
            if item in self.waiting and item not in self.optional and item.kind != "tensor":
                return True
            held = list(item.children.values())
            held += [
                slot for group in item.slots if not group.owner for slot in group.slots.values()
            ]
            new = {each for each in held if each not in seen and each not in self._live}
            seen |= new
            pending += [each for each in new if not (is_own and each.kind in _NOT_OWN)]
        return False
