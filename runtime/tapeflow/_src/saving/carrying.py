"""Values that were restored for variables not made yet, which a new checkpoint must not lose."""

from tapeflow._src.saving.members import Holder
from tapeflow._src.saving.objects import Item, SlotGroup, in_order
from tapeflow._src.saving.restoring import restores
from tapeflow._src.saving.source import Source


def with_waiting_values(items: list[Item]) -> list[Item]:
    """What a Checkpoint itself lacks was left out on purpose, as is all after `expect_partial`."""
    for restore in reversed(restores()):
        if not restore.outcome.is_partial:
            _Graft(restore.source, items).run()
    return in_order(items[0])


class _Graft:
    def __init__(self, source: Source, items: list[Item]) -> None:
        self._source = source
        paired = ((item, source.stored_as(item.value)) for item in items)
        self._pairs = [(ours, theirs) for ours, theirs in paired if theirs]
        self._twins: dict[Item, Item] = {theirs: ours for ours, theirs in self._pairs}

    def run(self) -> None:
        for ours, theirs in self._pairs:  # It grows on the way.
            is_chosen = isinstance(ours.value, Holder) and "root" not in vars(ours.value)
            for name, stored in theirs.children.items():
                if name in ours.children:
                    self._pair(ours.children[name], stored)
                elif not is_chosen and self._source.waits_in(stored):
                    ours.children[name] = self._copy(stored)
        for ours, theirs in self._pairs:
            if ours.kind == theirs.kind == "optimizer":
                self._copy_slots(ours, theirs)

    def _pair(self, ours: Item, theirs: Item) -> None:
        if theirs not in self._twins:
            self._twins[theirs] = ours
            self._pairs.append((ours, theirs))

    def _copy(self, stored: Item) -> Item:
        if stored not in self._twins:
            value = self._source.file.tensor(stored.tensor) if stored.tensor else None
            copy = Item(stored.kind, value)
            copy.slot_names = stored.slot_names
            self._pair(copy, stored)
        return self._twins[stored]

    def _copy_slots(self, ours: Item, theirs: Item) -> None:
        for owner, name, slots in theirs.slots:
            is_waiting = slots and self._source.waiting.issuperset(slots.values())
            if is_waiting and (owner is None or owner in self._twins):
                copies = {kind: self._copy(slot) for kind, slot in slots.items()}
                ours.slots.append(SlotGroup(owner and self._twins[owner], name, copies))
