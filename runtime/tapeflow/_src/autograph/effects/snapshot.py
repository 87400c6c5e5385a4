"""What the objects within reach of a block held before it ran."""

import operator
from collections.abc import Iterable, Iterator
from types import CellType
from typing import Any, NamedTuple

from tapeflow._src.autograph.effects.reach import ATOMS, WHOLE, Parts, Reach, parts_of

# The value of a part or a variable that does not exist.
UNSET: Any = object()


class Change(NamedTuple):
    owner: Any
    key: Any
    old: Any
    new: Any
    is_variable: bool = False  # If so, the owner is a cell or a module's dict.

    def undo(self) -> None:
        """For a part that has a key. Changing a list or an array once more is noticed anyway."""
        owner, key, old = self.owner, self.key, self.old
        if key is WHOLE:
            return
        if isinstance(owner, set):
            (owner.discard if old is UNSET else owner.add)(key)
        elif isinstance(owner, dict):
            owner.pop(key, None) if old is UNSET else owner.__setitem__(key, old)
        else:
            name = "cell_contents" if self.is_variable else key
            base: Any = type if isinstance(owner, type) else object
            base.__delattr__(owner, name) if old is UNSET else base.__setattr__(owner, name, old)


def is_same(a: object, b: object) -> bool:
    return a is b or (type(a) is type(b) and type(a) in ATOMS and repr(a) == repr(b))


def content_of(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return UNSET


def _are_same(old: Any, new: Any, key: object) -> bool:
    if key is not WHOLE:
        return is_same(old, new)
    return len(old) == len(new) and (
        all(map(operator.is_, old, new)) or all(map(is_same, old, new))
    )


def changes_in(owner: object, before: Parts) -> list[Change]:
    now = parts_of(owner)
    pairs = ((key, before.get(key, UNSET), now.get(key, UNSET)) for key in before | now)
    changes = [Change(owner, key, a, b) for key, a, b in pairs if not _are_same(a, b, key)]
    if isinstance(owner, dict) and not changes and list(before) != list(now):
        return [Change(owner, WHOLE, tuple(before), tuple(now))]
    return changes


class Snapshot:
    def __init__(self, roots: Iterable[object]) -> None:
        reach = Reach(roots)
        self.objects = reach.objects
        self._parts = [(each, parts_of(each)) for each in reach.objects]
        self._cells = [(name, cell, content_of(cell)) for name, cell in reach.cells]
        self._globals = [(name, space, space[name]) for name, space in reach.globals]

    def changes(self) -> Iterator[Change]:
        for name, cell, old in self._cells:
            if not is_same(old, new := content_of(cell)):
                yield Change(cell, name, old, new, is_variable=True)
        for name, space, old in self._globals:
            if not is_same(old, new := space.get(name, UNSET)):
                yield Change(space, name, old, new, is_variable=True)
        for owner, before in self._parts:
            yield from changes_in(owner, before)
