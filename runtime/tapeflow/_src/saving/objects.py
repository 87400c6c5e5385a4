"""The graph of the objects that hold state, as found in a program."""

from __future__ import annotations

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tapeflow._native import Operand
from tapeflow._src.base.errors import error
from tapeflow._src.saving import tensors
from tapeflow._src.saving.members import AS_KEY, CONTAINERS, FindMembers, Members, Reach, members_of
from tapeflow._src.saving.tensor_file import METADATA
from tapeflow._src.values.wrappers import as_state

MAX_DEPTH = 200
# These are kept only if they lead to state.
_PASSAGES = (*CONTAINERS, "set", "object", "closure")


class Item:
    """An object, in a program or in a file."""

    def __init__(self, kind: str, value: Any = None, reach: Reach = Reach.CHECKPOINT) -> None:
        self.kind, self.value, self.reach = kind, value, reach
        self.children: dict[str, Item] = {}
        # In a program: what it holds, by the keys as they are, which need not make names.
        self.members: list[tuple[Any, Item]] = []
        # In a file: the name of its value in the data.
        self.tensor = ""
        # An optimizer's kinds of slot, and the slots of each variable.
        self.slot_names: list[str] = []
        self.slots: list[SlotGroup] = []
        # `in_order` sets these: its place, the shortest way to it, and what messages call it.
        self.number, self.path, self.label = 0, "", ""


class SlotGroup(NamedTuple):
    owner: Item | None  # None if the variable is not in the graph.
    owner_name: str | None
    slots: dict[str, Item]


def collect(
    root: Any, find: FindMembers = members_of, *, merges_root: bool = False, label: str = ""
) -> list[Item]:
    """Each object once, nearest first. A checkpoint may take over the children of its `root`."""
    found = _reachable(root, find)
    _keep_ways_to_state(found)
    top, unnamed = found[0], []
    top.label = label
    for item in found:
        for key, member in item.members:
            if item.kind != "set" and isinstance(key, (str, int)) and str(key) not in item.children:
                item.children[str(key)] = member
            else:
                unnamed.append((item, key, member))
    if merges_root and "root" in top.children and top.children["root"].kind != "optimizer":
        _merge(top, top.children.pop("root"))
    by_identity = {id(item.value): item for item in found if item.kind == "variable"}
    named = reached_from(top, lambda item, name: True)
    for item in named:
        if item.kind == "optimizer":
            _add_slots(item, by_identity, named)
    items = in_order(top)
    for item, key, member in unnamed:
        if item in named and member not in named:
            _refuse_state_without_name(item, key, member, named)
    return items


def leads_to_state(root: Any) -> bool:
    return any(item.kind not in _PASSAGES for item in _reachable(root, members_of))


def _reachable(root: Any, find: FindMembers) -> list[Item]:
    """The widest reach goes first, so that an object in two places is searched as far as any."""
    described = find(root, Reach.CHECKPOINT) or Members("module")
    items = [Item(described.kind, root)]
    known, pending = {id(root): items[0]}, [(0, 0, described)]
    while pending:
        _, number, (_, held, reach) = heapq.heappop(pending)
        for key, given in held:
            value = as_state(given)
            member = known.get(id(value))
            if member is None and (members := find(value, reach)):
                heapq.heappush(pending, (-members.reach, len(items), members))
                items.append(member := Item(members.kind, value, reach))
                if members.kind not in ("tensor", "tuple"):  # Each place gets its own value back.
                    known[id(value)] = member
            if member is not None:
                items[number].members.append((key, member))
    return items


def _keep_ways_to_state(items: list[Item]) -> None:
    holders = defaultdict(list)
    for item in items:
        for _, member in item.members:
            holders[member].append(item)
    pending = [item for item in items if item.kind not in _PASSAGES]
    useful = set(pending)
    while pending:
        new = set(holders[pending.pop()]) - useful
        useful |= new
        pending += new
    for item in items:
        item.members = [(key, member) for key, member in item.members if member in useful]


def _merge(top: Item, other: Item) -> None:
    for name, child in other.children.items():
        own = top.children.setdefault(name, child)
        if own.value is not child.value and name != "save_counter":
            raise error(ValueError, f"the root and the checkpoint both have {name!r}")


def _add_slots(optimizer: Item, variables: dict[int, Item], named: set[Item]) -> None:
    optimizer.slot_names = sorted(optimizer.value._all_slot_names())
    for variable, own in optimizer.value._slots.groups():
        owner = variables.get(id(variable))
        slots = {
            name: variables.get(id(slot)) or Item("variable", slot) for name, slot in own.items()
        }
        optimizer.slots.append(SlotGroup(owner if owner in named else None, variable.name, slots))


def _refuse_state_without_name(holder: Item, key: object, member: Item, named: set[Item]) -> None:
    pending, seen = [member], {member}
    for item in pending:
        is_wanted = item.kind == "variable" or (
            item.kind == "tensor" and item.reach is Reach.CHECKPOINT
        )
        if is_wanted and item.reach > Reach.CLOSURE:
            where = holder.label or "the root"
            if key is AS_KEY:
                raise error(
                    ValueError,
                    f"only a key of {where} holds a variable, and gives it no name to be "
                    "restored by; keep it in a list or an attribute too",
                )
            reason = (
                f"{where} is a set, which has no order to restore its variables by; use a list"
                if holder.kind == "set"
                else f"keys must be distinct strings or integers, unlike {key!r} in {where}"
            )
            raise error(ValueError, reason)
        new = [each for _, each in item.members if each not in seen and each not in named]
        seen.update(new)
        pending += new


def reached_from(start: Item, follows: Callable[[Item, str], bool]) -> set[Item]:
    """By way of the children that `follows` accepts, given their holder and name."""
    pending, seen = [start], {start}
    while pending:
        item = pending.pop()
        new = {child for name, child in item.children.items() if follows(item, name)} - seen
        seen |= new
        pending += new
    return seen


def in_order(top: Item) -> list[Item]:
    """Gives each its number, its path and its label. A way through modules is the best name."""
    items, depths = [top], {top: 0}
    direct, indirect = deque([top]), deque[Item]()

    def add(item: Item, path: str, label: str, depth: int) -> None:
        if item not in depths:
            if depth > MAX_DEPTH:
                raise error(ValueError, f"objects may be nested at most {MAX_DEPTH} deep")
            item.number, item.path, item.label, depths[item] = len(items), path, label, depth
            items.append(item)
            (indirect if item.kind in ("object", "closure") else direct).append(item)

    while direct or indirect:
        item = (direct or indirect).popleft()
        for name, child in item.children.items():
            label = f"{item.label}/{name}" if item.label else name
            add(child, child_path(item.path, name), label, depths[item] + 1)
    for item in list(items):
        for place, (owner, owner_name, slots) in enumerate(item.slots):
            path = f"{child_path(item.path, 'slots')}/{owner.path if owner else f'%{place}'}"
            whose = owner.label if owner else f"{owner_name or 'a variable'} (number {place + 1})"
            for name, slot in slots.items():
                add(slot, f"{path}/{name}", f"the {name} of {whose} in {item.label}", 0)
    return items


def child_path(parent: str, name: str) -> str:
    step = name.replace("%", "%25").replace("/", "%2F") or "%"
    if parent:
        return f"{parent}/{step}"
    return f"%5F{step[1:]}" if step == METADATA else step


def values_of(items: Iterable[Item]) -> dict[str, Operand]:
    """What goes into the data file, by name."""
    values = {}
    for item in items:
        if item.kind == "variable":
            values[item.path] = item.value
        elif item.kind == "iterator":
            values[item.path] = tensors.position_of(item.value)
        elif item.kind == "tensor":
            try:
                values[item.path] = tensors.as_tensor(item.value)
            except (TypeError, ValueError) as cause:
                reason = f"cannot save {item.label}, as no tensor can hold {item.value!r:.80}"
                raise error(ValueError, reason) from cause
    return values
