"""The graph of objects as JSON data."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from tapeflow._src.io import fields
from tapeflow._src.io.fields import require
from tapeflow._src.random import streams
from tapeflow._src.saving import random_state, tensors
from tapeflow._src.saving.members import Reach
from tapeflow._src.saving.objects import Item, SlotGroup

WITH_DATA = ("variable", "tensor", "iterator")


def to_plain(item: Item) -> dict[str, Any]:
    record: dict[str, Any] = {"kind": item.kind}
    if item.kind in WITH_DATA:
        record["tensor"] = item.path
    if item.kind == "tensor":
        record["form"] = tensors.form_of(item.value)
        record["is_in_module"] = item.reach < Reach.CHECKPOINT
    if item.kind == "random_state":
        record["state"] = streams.get_state()
    if item.children:
        record["children"] = {name: child.number for name, child in item.children.items()}
    if item.kind == "optimizer":
        record["slot_names"] = item.slot_names
        record["slots"] = [
            {
                "variable": owner.number if owner else None,
                "name": owner_name,
                "slots": {name: slot.number for name, slot in slots.items()},
            }
            for owner, owner_name, slots in item.slots
        ]
    return record


def from_plain(records: list[Any], tensor_names: Iterable[str]) -> list[Item]:
    """Of stored items, only a random state has a value."""
    require(records, "it has no root object")
    items, unused = [Item(fields.field(each, "kind", str)) for each in records], set(tensor_names)

    def at(number: object) -> Item:
        return items[fields.index(number, len(items), "object")]

    def variable_at(number: object) -> Item:
        require(at(number).kind == "variable", f"object {number} should be a variable")
        return at(number)

    for number, (item, record) in enumerate(zip(items, records, strict=True)):
        item.number = number
        if item.kind in WITH_DATA:
            item.tensor = fields.field(record, "tensor", str)
            require(item.tensor in unused, f"the tensor {item.tensor!r} is missing or used twice")
            unused.remove(item.tensor)
        if item.kind == "tensor" and fields.field(record, "is_in_module", bool):
            item.reach = Reach.MODULE
        for name, child in (fields.optional(record, "children", dict) or {}).items():
            item.children[name] = at(child)
        if item.kind == "random_state":
            item.value = random_state.checked(record.get("state"))
        if item.kind == "optimizer":
            item.slot_names = fields.items(record, "slot_names", str)
            for entry in fields.items(record, "slots", dict):
                stored = fields.field(entry, "slots", dict)
                slots = {name: variable_at(number) for name, number in stored.items()}
                owner = None if entry.get("variable") is None else variable_at(entry["variable"])
                item.slots.append(SlotGroup(owner, fields.optional(entry, "name", str), slots))
    return items


def from_names(tensor_names: Iterable[str]) -> list[Item]:
    """For another framework's file, whose names are paths with dots or slashes."""
    items = [Item("module")]
    for name in tensor_names:
        item = items[0]
        for step in steps_of(name):
            if step not in item.children:
                items.append(item.children.setdefault(step, Item("module")))
            item = item.children[step]
        if item.tensor:  # Another name has the same steps, so nothing can reach this one.
            items.append(item := Item("module"))
        item.kind, item.tensor = "variable", name
    return items


def steps_of(name: str) -> list[str]:
    return re.split("[./]", unquote(name))
