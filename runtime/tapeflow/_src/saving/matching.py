"""Pairs the objects of a program with stored ones, before anything is changed."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tapeflow._native import to_tensor
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.io.fields import damage_in
from tapeflow._src.ops.creation import zeros_like
from tapeflow._src.ops.reductions import reduce_any
from tapeflow._src.optimizers import slots
from tapeflow._src.optimizers.base import Optimizer
from tapeflow._src.random import streams
from tapeflow._src.saving import tensors
from tapeflow._src.saving.members import Reach
from tapeflow._src.saving.objects import Item, reached_from
from tapeflow._src.saving.source import FOREIGN, SAVE_COUNTER, Source
from tapeflow._src.values import nest
from tapeflow._src.values.module import Module
from tapeflow._src.values.variable import Variable

# It may be done twice, with the same result.
Step = Callable[[], object]
_RATE = "learning_rate"


class _Slot(NamedTuple):
    optimizer: Optimizer
    variable: Variable
    name: str

    def made(self) -> Variable:
        return self.optimizer._slots.get(self.variable, self.name)


class Plan:
    """What a restore would do, and what does not fit. A late one takes only waiting values."""

    def __init__(self, source: Source, live: list[Item], start: Item, *, is_late: bool) -> None:
        self._source, self._live, self._is_late = source, live, is_late
        self.pairs = self._paired(start)
        self.taken: set[Item] = set()
        self.variables: list[tuple[Variable, Item]] = []
        self.misfits: list[str] = []
        # What the file lacks: what it should have had, and what it may never have been asked for.
        self.missing: list[Item] = []
        self.passed_over: list[Item] = []
        # Kinds of slot that only the program has, and that only the file has.
        self.missing_slots: list[str] = []
        self.extra_slots: list[str] = []
        self._slots: list[tuple[_Slot, Item]] = []
        self._tensors: dict[Item, Item] = {}
        self._last_steps: list[Step] = []
        self._settled: set[Item] = set()
        self._match_rates()
        for ours, theirs in self.pairs.items():
            if ours not in self._settled:
                self._match_value(ours, theirs)
        self._match_all_slots()
        self._note_missing()

    def steps(self) -> list[Step]:
        file = self._source.file
        in_file_order = sorted(self.variables, key=lambda pair: file.entries[pair[1].tensor].start)
        steps: list[Step] = [partial(file.assign, at.tensor, each) for each, at in in_file_order]
        for slot, stored in sorted(self._slots, key=lambda pair: pair[1].number):
            steps.append(partial(self._assign_slot, slot, stored))
        return [*steps, *([self._replace_tensors] if self._tensors else []), *self._last_steps]

    def _paired(self, start: Item) -> dict[Item, Item]:
        """Walks both graphs at once, so that a shared object is found by any of its paths."""
        pairs, pending = {self._live[0]: start}, [self._live[0]]
        for ours in pending:
            children = dict(ours.children)
            if self._source.version == FOREIGN:
                made = (slot for group in ours.slots for slot in group.slots.values())
                children |= {slot.path.removeprefix(f"{ours.path}/"): slot for slot in made}
            for name, child in children.items():
                if child not in pairs and (theirs := self._source.child(pairs[ours], name)):
                    pairs[child] = theirs
                    pending.append(child)
        return pairs

    def _match_rates(self) -> None:
        """With a schedule on either side, the program's rate holds."""
        for ours, theirs in self.pairs.items():
            if ours.kind != "optimizer" or theirs.kind != "optimizer":
                continue
            rate, saved = ours.children.get(_RATE), theirs.children.get(_RATE)
            if saved and saved in self._source.waiting and saved.tensor:
                # Version 1 stored a zero for a schedule.
                is_placeholder = self._source.version == 1 and not self._is_nonzero(saved)
                if rate and not is_placeholder:
                    continue
                self._source.optional.add(saved)
            if rate:
                self._settled.add(rate)

    def _is_nonzero(self, stored: Item) -> bool:
        return bool(self._source.file.tensor(stored.tensor).numpy().any())

    def _match_value(self, ours: Item, theirs: Item) -> None:
        if self._is_late and ours.kind == "tensor":  # It has just been worked out.
            return
        if not (theirs.tensor if ours.kind in ("variable", "tensor") else ours.kind == theirs.kind):
            return
        self._settled.add(ours)
        if theirs not in self._source.waiting or (self._is_late and theirs.kind == "tensor"):
            return
        if self._is_late and theirs in self._source.optional:
            return
        if ours.kind == "variable":
            if self._fits(ours.label, ours.value.shape, (ours.value.dtype,), theirs):
                self.variables.append((ours.value, theirs))
        elif ours.kind == "tensor":
            self._match_tensor(ours, theirs)
        elif ours.kind == "iterator":
            self._match_position(ours, theirs)
        else:
            self._last_steps.append(partial(streams.set_state, theirs.value))
            self.taken.add(theirs)

    def _match_tensor(self, ours: Item, theirs: Item) -> None:
        """In a module, one of another kind is a constant for other settings, or a cache."""
        file, own = self._source.file, ours.value
        saved = file.dtype(theirs.tensor).name, file.entries[theirs.tensor].shape
        if ours.reach is Reach.CHECKPOINT or (own.dtype.name, tuple(own.shape)) == saved:
            self._tensors[ours] = theirs
            self.taken.add(theirs)

    def _match_position(self, ours: Item, theirs: Item) -> None:
        state = self._source.file.tensor(theirs.tensor).numpy().tobytes()
        try:
            with damage_in(self._source.path), executing_on(None, []):
                self._last_steps.append(ours.value._position().restoring(state))
        except ValueError as misfit:
            self.misfits.append(f"{ours.label} is an iterator, but {misfit}")
        else:
            self.taken.add(theirs)

    def _fits(
        self, label: str, shape: TensorShape, dtypes: tuple[DType, ...], stored: Item
    ) -> bool:
        file, wanted = self._source.file, dtypes[0]
        dtype, saved_shape = file.dtype(stored.tensor), file.entries[stored.tensor].shape
        converts = self._source.version == FOREIGN and dtype.is_floating and wanted.is_floating
        if not shape.is_compatible_with(saved_shape) or not (converts or dtype in dtypes):
            ours = f"{wanted.name}{'' if shape.rank is None else shape.as_list()}"
            self.misfits.append(f"{label} is {ours}, but {dtype.name}{list(saved_shape)} was saved")
        elif converts and file.overflows(stored.tensor, wanted):
            self.misfits.append(f"{label} is {wanted.name}, too narrow for the values saved")
        else:
            self.taken.add(stored)
            return True
        return False

    def _match_all_slots(self) -> None:
        source, optimizers = self._source, set()
        for ours, theirs in self.pairs.items():
            if ours.kind == theirs.kind == "optimizer":
                optimizers.add(theirs)
                variables = list(self.variables)
                if source.stored_as(ours.value) is None:
                    variables += [pair for pair in source.pairs() if isinstance(pair[0], Variable)]
                    self._compare_kinds(ours, theirs)
                self._match_slots(ours.value, theirs, variables)
                self._match_slots_by_order(ours, theirs)
        for theirs in source.optimizers:
            if theirs not in optimizers and isinstance(source.live_one(theirs), Optimizer):
                self._match_slots(source.live_one(theirs), theirs, self.variables)

    def _compare_kinds(self, ours: Item, theirs: Item) -> None:
        """One rule's momentum is of no use to another. The flagged kinds stand alone."""
        missing = set(ours.slot_names) - set(theirs.slot_names)
        extra = set(theirs.slot_names) - set(ours.slot_names) - slots.FLAGS.keys()
        self.missing_slots += [f"each {name} in {ours.label}" for name in sorted(missing)]
        self.extra_slots += [f"each {name} in {ours.label}" for name in sorted(extra)]

    def _match_slots(
        self, optimizer: Optimizer, theirs: Item, variables: list[tuple[Variable, Item]]
    ) -> None:
        for variable, stored in variables:
            saved = self._source.slots.get((theirs, stored), {})
            self._match_group(optimizer, variable, theirs, saved)

    def _match_slots_by_order(self, ours: Item, theirs: Item) -> None:
        """For the variables that are not in the file, as when it holds only the optimizer."""
        paired = {id(item.value) for item in self.pairs}
        saved = [group.slots for group in theirs.slots if not group.owner]
        owners = {group.owner for group in theirs.slots if group.owner}
        lacks_an_owner = not owners <= set(self.pairs.values())
        others = (
            (variable, group)
            for (variable, _), group in zip(ours.value._slots.groups(), ours.slots, strict=True)
            if id(variable) not in paired and self._source.stored_as(variable) is None
        )
        for place, (variable, group) in enumerate(others):
            if place < len(saved):
                is_waiting = saved[place] and self._source.waiting.issuperset(saved[place].values())
                if is_waiting or not self._is_late:
                    self._match_group(ours.value, variable, theirs, saved[place])
            elif self._is_late or group.owner:
                continue
            elif lacks_an_owner and len(ours.slots) <= len(theirs.slots):  # They went with that.
                self.missing += group.slots.values()
            else:
                self._match_group(ours.value, variable, theirs, {})

    def _match_group(
        self, optimizer: Optimizer, variable: Variable, theirs: Item, saved: dict[str, Item]
    ) -> None:
        made = optimizer._slots.of(variable)
        could_be_saved = slots.names_for(variable, theirs.slot_names)
        for name in slots.names_for(variable, optimizer._all_slot_names()):
            slot = _Slot(optimizer, variable, name)
            if name in saved and saved[name] in self._source.waiting:
                self._match_slot(slot, saved[name], made.get(name))
            elif name in made and name in could_be_saved and name not in saved:
                self._last_steps.append(partial(_zero, made[name]))  # It had not been made yet.
        for name, flag in slots.FLAGS.items():
            if name in saved and flag not in saved and name in optimizer._all_slot_names():
                self._last_steps.append(partial(_infer_flag, _Slot(optimizer, variable, name)))

    def _match_slot(self, slot: _Slot, stored: Item, made: Variable | None) -> None:
        shape, dtype = slots.shape_and_dtype(slot.variable, slot.name)
        # Version 1 kept the slots of a half-precision variable in that precision.
        dtypes = (dtype, slot.variable.dtype) if self._source.version == 1 else (dtype,)
        if self._fits(stored.label, shape if made is None else made.shape, dtypes, stored):
            self._slots.append((slot, stored))

    def _note_missing(self) -> None:
        top = self._live[0]
        expected = reached_from(top, self._was_searched)
        holders = [item for item in self._live if item.kind == "module"]
        counters = {item.children.get(SAVE_COUNTER) for item in holders}
        for item in reached_from(top, lambda holder, name: True) - self._settled - counters:
            if item.kind in ("variable", "random_state", "iterator"):
                (self.missing if item in expected else self.passed_over).append(item)
            elif item.kind == "tensor" and item.reach is Reach.CHECKPOINT and not self._is_late:
                is_expected = self._source.version > 1 and tensors.form_of(item.value) != "number"
                (self.missing if is_expected else self.passed_over).append(item)
        for item in self._live:
            theirs = self.pairs.get(item)
            if item.slots and not (theirs and theirs.kind == "optimizer"):
                made = {slot for group in item.slots for slot in group.slots.values()}
                lacking = self.missing if item in expected else self.passed_over
                lacking += made - self._settled
        self.missing.sort(key=lambda item: item.number)
        self.passed_over.sort(key=lambda item: item.number)

    def _was_searched(self, holder: Item, name: str) -> bool:
        """Whether the writer of the file surely looked there. Closures change with the code."""
        if holder.kind == "closure" or (holder.kind == "optimizer" and name == "schedule"):
            return False
        if self._source.version > 1:
            return True
        if isinstance(holder.value, Module):
            return name in vars(holder.value)
        is_own = holder.kind in ("module", "optimizer", "generator")
        child = holder.children[name]
        is_merged = holder is self._live[0] and child not in (each for _, each in holder.members)
        return is_merged or is_own or nest.is_nested(holder.value)

    def _assign_slot(self, slot: _Slot, stored: Item) -> None:
        self._source.file.assign(stored.tensor, slot.made())

    def _replace_tensors(self) -> None:
        filled: set[int] = set()

        def changes_in(holder: Item) -> dict[object, object]:
            changes = {}
            for key, member in holder.members:
                if member in self._tensors:
                    tensor = self._source.file.tensor(self._tensors[member].tensor)
                    is_shared = id(member.value) in filled
                    changes[key] = tensors.restored(member.value, tensor, is_shared)
                    filled.add(id(member.value))
                elif member.kind == "tuple" and (inner := changes_in(member)):
                    changes[key] = tensors.with_members(member.value, inner)
            return changes

        top = self._live[0]
        for holder in dict.fromkeys([*self._live, *(member for _, member in top.members)]):
            if holder.kind != "tuple" and (changes := changes_in(holder)):
                tensors.with_members(holder.value, changes)


def _zero(slot: Variable) -> None:
    slot.assign(zeros_like(slot))


def _infer_flag(slot: _Slot) -> None:
    """Version 1 had no flags."""
    flag = slot._replace(name=slots.FLAGS[slot.name])
    flag.made().assign(reduce_any(to_tensor(slot.made()) != 0))
