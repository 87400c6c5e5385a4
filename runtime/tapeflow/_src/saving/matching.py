"""Pairs the variables of a program with stored tensors, before anything is changed."""

from typing import Any, NamedTuple

from tapeflow._src.base.arguments import describe
from tapeflow._src.base.executors import executing_on
from tapeflow._src.ops.creation import zeros_like
from tapeflow._src.random import streams
from tapeflow._src.saving.objects import Item
from tapeflow._src.saving.tensor_file import TensorFile
from tapeflow._src.values.variable import Variable

# Files from `write` and from other frameworks need not have it.
_OPTIONAL = "save_counter"


class _NewSlot(NamedTuple):
    optimizer: Any
    variable: Variable
    name: str


class Plan:
    """What a restore would do, and what does not fit."""

    def __init__(self, live: list[Item], file: TensorFile) -> None:
        self._live, self._file = live, file
        self._sources: dict[int, str] = {}
        self._new_slots: dict[str, _NewSlot] = {}
        self._unused_slots: set[int] = set()
        self._missing_slots: list[str] = []
        self._converts_floats = False
        self._random_state: dict[str, Any] | None = None
        self._has_stored_random_state = False

    def match_names(self) -> None:
        """For another framework's file, whose names have dots where paths have slashes."""
        self._converts_floats = True
        for number, item in enumerate(self._live):
            names = (item.path, item.path.replace("/", "."))
            name = next((name for name in names if name in self._file.entries), None)
            if item.kind == "variable" and name is not None:
                self._sources[number] = name

    def match_objects(self, stored: list[Item]) -> None:
        """Walks both graphs at once, so that a shared object is found by any of its paths."""
        partners, pending = {0: 0}, [0]
        for number in pending:
            theirs = stored[partners[number]].children
            for name, child in self._live[number].children.items():
                if name in theirs and child not in partners:
                    partners[child] = theirs[name]
                    pending.append(child)
        self._has_stored_random_state = any(item.kind == "random_state" for item in stored)
        for number, partner in partners.items():
            kinds = {self._live[number].kind, stored[partner].kind}
            if kinds == {"variable"}:
                self._sources[number] = stored[partner].path
            elif kinds == {"random_state"}:
                self._random_state = stored[partner].value
            elif kinds == {"optimizer"}:
                self._match_slots(self._live[number], stored[partner], stored, partners)

    def _match_slots(
        self, ours: Item, theirs: Item, stored: list[Item], partners: dict[int, int]
    ) -> None:
        """Slots go with their variable or, if it was not saved, by the optimizer's own order."""
        saved = {owner: slots for owner, slots in theirs.slots if owner is not None}
        for position, (owner, slots) in enumerate(ours.slots):
            source = saved.get(partners.get(owner, -1), {}) if owner is not None else {}
            if not source and position < len(theirs.slots) and theirs.slots[position][0] is None:
                source = theirs.slots[position][1]
            would_be_there = position >= len(theirs.slots) if owner is None else owner in partners
            for name, number in slots.items():
                if name in source:
                    self._sources[number] = stored[source[name]].path
                elif would_be_there and name in theirs.slot_names:
                    self._unused_slots.add(number)
        made = {(owner, name) for owner, slots in ours.slots for name in slots}
        for number, partner in partners.items():
            for name, slot in saved.get(partner, {}).items():
                item = self._live[number]
                if (
                    item.kind == "variable"
                    and name in ours.slot_names
                    and (number, name) not in made
                ):
                    self._new_slots[stored[slot].path] = _NewSlot(ours.value, item.value, name)
        lacking = set(ours.slot_names) - set(theirs.slot_names) - {name for _, name in made}
        self._missing_slots += [f"{ours.path}/slots/*/{name}" for name in sorted(lacking)]

    @property
    def tensor_names(self) -> list[str]:
        return [*self._sources.values(), *self._new_slots]

    @property
    def has_matches(self) -> bool:
        return bool(set(self.tensor_names) - {_OPTIONAL})

    def missing(self) -> list[str]:
        unmatched = ("variable",) if self._random_state else ("variable", "random_state")
        return self._missing_slots + [
            item.path
            for number, item in enumerate(self._live)
            if item.kind in unmatched and item.path != _OPTIONAL
            if number not in self._sources and number not in self._unused_slots
        ]

    def extra(self) -> list[str]:
        names = sorted(self._file.entries.keys() - {*self.tensor_names, _OPTIONAL})
        is_unused = self._has_stored_random_state and not self._random_state
        return [*names, "a tf.train.GlobalRandomState"] if is_unused else names

    def misshapen(self) -> list[str]:
        pairs = [(name, self._live[number].value) for number, name in self._sources.items()]
        pairs += [(name, slot.variable) for name, slot in self._new_slots.items()]
        return [
            f"{name} is {describe(variable)}, but {self._described(name)} was saved"
            for name, variable in pairs
            if not self._fits(name, variable)
        ]

    @executing_on(None, [])
    def apply(self) -> None:
        targets = [(name, self._live[number].value) for number, name in self._sources.items()]
        for name, variable in sorted(targets, key=lambda pair: self._file.entries[pair[0]].start):
            self._file.assign(name, variable)
        for name, slot in self._new_slots.items():
            self._file.assign(name, slot.optimizer._slot(slot.variable, slot.name))
        for number in self._unused_slots:  # They had not been made yet, and so stood at zero.
            self._live[number].value.assign(zeros_like(self._live[number].value))
        if self._random_state:
            streams.set_state(self._random_state)

    def _fits(self, name: str, variable: Variable) -> bool:
        dtype = self._file.dtype(name)
        converts = self._converts_floats and dtype.is_floating and variable.dtype.is_floating
        has_shape = variable.shape.is_compatible_with(self._file.entries[name].shape)
        return has_shape and (converts or dtype is variable.dtype)

    def _described(self, name: str) -> str:
        return f"{self._file.dtype(name).name}{list(self._file.entries[name].shape)}"
