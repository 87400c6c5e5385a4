"""TensorFlow's checkpoint in the terms of our own, so that one restore serves both."""

import copy
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Self

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import DType
from tapeflow._src.io.fields import damage_in, require
from tapeflow._src.io.storage import CHUNK_BYTES
from tapeflow._src.ops.reductions import reduce_any
from tapeflow._src.ops.unary import is_finite
from tapeflow._src.saving import records
from tapeflow._src.saving.objects import Item, SlotGroup, in_order, reached_from
from tapeflow._src.saving.source import FOREIGN, Source
from tapeflow._src.saving.tensor_file import parts_of
from tapeflow._src.saving.tensorflow.tensor_bundle import TensorBundle
from tapeflow._src.saving.tensorflow.trackables import Trackable, trackables_in
from tapeflow._src.values.conversion import cast_tensor
from tapeflow._src.values.variable import Variable

# TensorFlow looks for variables where our first version did, and keeps slots in their dtypes.
_LIKE_VERSION = 1
# Our names for what the optimizers of Keras 3, of Keras 2.11 on, and of earlier releases hold.
_OWN = {
    "iterations": ("_iterations", "iterations", "iter"),
    "learning_rate": ("_learning_rate", "learning_rate"),
}
_SLOT_LISTS = {
    "momentums": "momentum",
    "_momentums": "momentum",
    "_velocities": "velocity",
    "_velocity_hats": "velocity_peak",
    "_model_variables_moving_average": "average",
    "_accumulated_gradients": "gradient_sum",
}
_OLD_SLOTS = {"m": "momentum", "v": "velocity", "vhat": "velocity_peak"}
_OLD_SETTINGS = ("beta_1", "beta_2", "decay", "momentum")  # The program's own hold.
_OWNERS = "_trainable_variables"
_Groups = dict[Item | int, dict[str, Item]]  # By the variable, or else by its place.


class BundleValues:
    """What a restore needs of a file."""

    def __init__(self, bundle: TensorBundle) -> None:
        self._bundle, self.entries = bundle, bundle.entries
        self._kept: dict[str, Tensor] = {}

    def dtype(self, name: str) -> DType:
        return self._bundle.dtype(name)

    def tensor(self, name: str) -> Tensor:
        return self._kept[name] if name in self._kept else self._bundle.tensor(name)

    def overflows(self, name: str, dtype: DType) -> bool:
        if self.dtype(name).max <= dtype.max:
            return False
        value = self.tensor(name)
        return bool(reduce_any(is_finite(value) & ~is_finite(cast_tensor(value, dtype))))

    def copy_of(self, names: Iterable[str]) -> Self:
        other = copy.copy(self)
        other._kept = {name: self.tensor(name) for name in names}
        return other

    def assign(self, name: str, variable: Variable) -> None:
        """A large variable is overwritten in parts, so that it is never in memory twice."""
        entry, dtype = self.entries[name], self.dtype(name)
        has_parts = entry.size > CHUNK_BYTES and dtype is not dtypes.string
        if name in self._kept or not has_parts or variable._handle or variable.shape != entry.shape:
            variable.assign(cast_tensor(self.tensor(name), variable.dtype))
            return
        first = 0
        for place, shape in parts_of(entry.shape, CHUNK_BYTES // dtype.size):
            part = self._bundle.run_of(name, first, shape)
            variable[place].assign(cast_tensor(part, variable.dtype))
            first += math.prod(shape)


def source_of(bundle: TensorBundle) -> Source:
    """A checkpoint of TensorFlow 1 has only names, which are read as paths."""
    values, saved = BundleValues(bundle), trackables_in(bundle)
    if not saved:
        return Source(bundle.prefix, values, records.from_names(bundle.entries), FOREIGN)
    with damage_in(bundle.index_path):
        items = [_item(each, bundle) for each in saved]
        for item, each in zip(items, saved, strict=True):
            item.children |= {name: items[number] for name, number in each.children.items()}
        names = {item: each.variable_name for item, each in zip(items, saved, strict=True)}
        # Keras 3's optimizer holds its variables, even if the checkpoint was given only itself.
        outside = reached_from(items[0], lambda holder, _: not _is_optimizer(holder))
        for item, each in zip(items, saved, strict=True):
            if "_state_var" in item.children:
                item.kind, item.children["state"] = "generator", item.children["_state_var"]
            elif each.slots or _is_optimizer(item):
                _make_optimizer(item, _slot_groups(item, each, items, names), outside)
        source = Source(bundle.prefix, values, in_order(items[0]), _LIKE_VERSION)
    for optimizer in source.optimizers:
        held = optimizer.children
        source.optional |= {held[name] for name in _OLD_SETTINGS if name in held}
        source.optional |= {*_listed(optimizer, _OWNERS).values()} - outside
    return source


def _item(saved: Trackable, bundle: TensorBundle) -> Item:
    if saved.value_key:
        return _variable(saved.value_key, bundle)
    item = Item("table" if saved.table_keys else "module")
    item.children = {name: _variable(key, bundle) for name, key in saved.table_keys.items()}
    return item


def _variable(key: str, bundle: TensorBundle) -> Item:
    require(key in bundle.entries, f"{key!r:.200} is missing")
    item = Item("variable")
    item.tensor = key
    return item


def _is_optimizer(item: Item) -> bool:
    held = item.children.keys()
    is_new = "_variables" in held and not held.isdisjoint(_OWN["iterations"])
    return is_new or held >= {"iter", "decay"}


def _make_optimizer(item: Item, groups: _Groups, outside: set[Item]) -> None:
    """The slots of a variable that is not `outside` the optimizers are matched by their order."""
    item.kind = "optimizer"
    for ours, theirs in _OWN.items():
        if found := [item.children[name] for name in theirs if name in item.children]:
            item.children[ours] = found[0]
    for key, group in groups.items():
        require(all(slot.tensor for slot in group.values()), "a slot is no variable")
        owner = key if isinstance(key, Item) and key in outside else None
        item.slots.append(SlotGroup(owner, None, group))
    item.slot_names = sorted({name for group in groups.values() for name in group})


def _slot_groups(
    item: Item, saved: Trackable, items: list[Item], names: dict[Item, str]
) -> _Groups:
    groups: _Groups = defaultdict(dict)
    for (owner, name), number in saved.slots.items():
        groups[items[owner]][_OLD_SLOTS.get(name, name)] = items[number]
    for attribute, name in _SLOT_LISTS.items():
        slots = _listed(item, attribute)
        owners = _listed(item, _OWNERS) or _owners_by_name(slots, names)
        for place, slot in sorted(slots.items()):
            groups[owners.get(place, place)][name] = slot
    return groups


def _listed(item: Item, name: str) -> dict[int, Item]:
    held = item.children[name].children if name in item.children else {}
    return {int(key): each for key, each in held.items() if re.fullmatch(r"\d{1,9}", key)}


def _owners_by_name(slots: dict[int, Item], names: dict[Item, str]) -> dict[int, Item]:
    """Keras 2 names a slot of "dense/kernel" like "Adam/m/dense/kernel", and tells no more.

    Where that is not enough, the slots are matched by their order.
    """
    by_name = defaultdict(list)
    for item, name in names.items():
        by_name[name].append(item)
    owners = {}
    for place, slot in slots.items():
        endings = (names.get(slot, "").split("/", cut)[-1] for cut in (1, 2))
        found = next((by_name[x] for x in endings if x != names.get(slot, "") and by_name[x]), [])
        if len(found) == 1:
            owners[place] = found[0]
    return owners
