"""The graph of the objects that hold state, as found in a program and as stored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tapeflow._src.base.errors import error
from tapeflow._src.io import fields
from tapeflow._src.io.fields import require
from tapeflow._src.optimizers.base import Optimizer
from tapeflow._src.random import streams
from tapeflow._src.random.generator import Generator
from tapeflow._src.saving import random_state
from tapeflow._src.saving.tensor_file import METADATA
from tapeflow._src.values import nest
from tapeflow._src.values.module import Module
from tapeflow._src.values.variable import Variable

MAX_DEPTH = 200
CONTAINERS = ("list", "tuple", "dict")
Members = Callable[[Any], "tuple[str, Iterable[tuple[Any, Any]]] | None"]


class Item:
    """An object. Numbers are places in the list of all, where the root is first."""

    def __init__(self, kind: str, path: str, value: Any = None) -> None:
        self.kind, self.value = kind, value
        # The shortest way to it. That of a variable is also the name of its tensor.
        self.path = path
        self.children: dict[str, int] = {}
        # An optimizer's kinds of slot; and the slots of each variable, which is None if not held.
        self.slot_names: list[str] = []
        self.slots: list[tuple[int | None, dict[str, int]]] = []


def members_of(value: Any) -> tuple[str, Iterable[tuple[Any, Any]]] | None:
    """The kind of an object and what it holds by name, or None if it cannot hold state."""
    if isinstance(value, Variable):
        return "variable", ()
    if isinstance(value, Module) or hasattr(type(value), "_holds_state"):
        return "module", sorted(vars(value).items())
    if isinstance(value, Optimizer):
        return "optimizer", [("iterations", value._calls), ("learning_rate", value._rate)]
    if isinstance(value, Generator):
        return "generator", [("state", value.state)]
    if isinstance(value, random_state.GlobalRandomState):
        return "random_state", ()
    if not nest.is_nested(value) or isinstance(value, range):
        return None
    if isinstance(value, Mapping):
        return "dict", value.items()
    if hasattr(value, "__attrs_attrs__"):
        return "module", [(each.name, getattr(value, each.name)) for each in value.__attrs_attrs__]
    return "tuple" if isinstance(value, tuple) else "list", enumerate(value)


def child_path(parent: str, name: str) -> str:
    step = name.replace("%", "%25").replace("/", "%2F") or "%"
    if parent:
        return f"{parent}/{step}"
    return f"%5F{step[1:]}" if step == METADATA else step


def collect(root: Any, members: Members = members_of) -> list[Item]:
    """Each object once, nearest first, but for containers that lead to no state."""
    found = _reachable(root, members)
    useful = _leading_to_state(found)
    items, numbers = [Item(found[id(root)][0], "", root)], {id(root): 0}
    depths = [0]
    for item, depth in zip(items, depths, strict=True):  # Both grow on the way.
        for key, member in found[id(item.value)][1]:
            if id(member) not in useful:
                continue
            if not isinstance(key, (str, int)) or str(key) in item.children:
                where = item.path or "the root"
                reason = f"keys must be distinct strings or integers, unlike {key!r} in {where}"
                raise error(ValueError, reason)
            if id(member) not in numbers:
                if depth == MAX_DEPTH:
                    raise error(ValueError, f"objects may be nested at most {MAX_DEPTH} deep")
                numbers[id(member)] = len(items)
                items.append(Item(found[id(member)][0], child_path(item.path, str(key)), member))
                depths.append(depth + 1)
            item.children[str(key)] = numbers[id(member)]
    for item in [item for item in items if item.kind == "optimizer"]:
        _add_slots(item, items, numbers)
    return items


_Found = dict[int, tuple[str, list[tuple[Any, Any]]]]


def _reachable(root: Any, members: Members) -> _Found:
    """By id: the kind of each object, and those of its members that can hold state."""
    found: _Found = {}
    pending = [root]
    while pending:
        value = pending.pop()
        if id(value) not in found and (described := members(value)):
            kind, held = described
            found[id(value)] = kind, [(key, each) for key, each in held if members(each)]
            pending += [each for _, each in found[id(value)][1]]
    return found


def _leading_to_state(found: _Found) -> set[int]:
    holders = defaultdict(list)
    for identity, (_, held) in found.items():
        for _, member in held:
            holders[id(member)].append(identity)
    pending = [identity for identity, (kind, _) in found.items() if kind not in CONTAINERS]
    useful = set(pending)
    while pending:
        new = set(holders[pending.pop()]) - useful
        useful |= new
        pending += new
    return useful


def _add_slots(optimizer: Item, items: list[Item], numbers: dict[int, int]) -> None:
    optimizer.slot_names = sorted(optimizer.value._all_slot_names())
    for position, (reference, slots) in enumerate(optimizer.value._slots.items()):
        owner = numbers.get(id(reference.deref()))
        own = {}
        for name, slot in slots.items():
            if id(slot) not in numbers:
                numbers[id(slot)] = len(items)
                label = f"%{position}" if owner is None else items[owner].path
                path = f"{child_path(optimizer.path, 'slots')}/{label}/{name}"
                items.append(Item("variable", path, slot))
            own[name] = numbers[id(slot)]
        optimizer.slots.append((owner, own))


def variables_of(items: list[Item]) -> dict[str, Variable]:
    return {item.path: item.value for item in items if item.kind == "variable"}


def to_plain(item: Item) -> dict[str, Any]:
    record: dict[str, Any] = {"kind": item.kind}
    if item.kind == "variable":
        record["tensor"] = item.path
    if item.kind == "random_state":
        record["state"] = streams.get_state()
    if item.children:
        record["children"] = item.children
    if item.kind == "optimizer":
        record["slot_names"] = item.slot_names
        record["slots"] = [{"variable": owner, "slots": own} for owner, own in item.slots]
    return record


def from_plain(records: list[Any], tensor_names: Iterable[str]) -> list[Item]:
    """Of stored items, only variables have a path, and only a random state has a value."""
    require(records, "it has no root object")
    kinds, tensors = [fields.field(record, "kind", str) for record in records], set(tensor_names)

    def variable(value: object) -> int:
        number = fields.index(value, len(records), "object")
        require(kinds[number] == "variable", f"object {number} should be a variable")
        return number

    items = []
    for kind, record in zip(kinds, records, strict=True):
        item = Item(kind, fields.field(record, "tensor", str) if kind == "variable" else "")
        if kind == "variable":
            require(item.path in tensors, f"the tensor {item.path!r} is missing or used twice")
            tensors.remove(item.path)
        for name, child in (fields.optional(record, "children", dict) or {}).items():
            item.children[name] = fields.index(child, len(records), "object")
        if kind == "random_state":
            item.value = random_state.checked(record.get("state"))
        if kind == "optimizer":
            item.slot_names = fields.items(record, "slot_names", str)
            for entry in fields.items(record, "slots", dict):
                own = {
                    name: variable(at) for name, at in fields.field(entry, "slots", dict).items()
                }
                owner = entry.get("variable")
                item.slots.append((None if owner is None else variable(owner), own))
        items.append(item)
    return items
