"""How one API differs from another, and which of the differences break callers."""

import builtins
import collections.abc
import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from wheelgate._src.api.signatures import UNSTATED, signature_breaks
from wheelgate._src.api.sources import is_generated
from wheelgate._src.api.surface import Entries, Entry, Kind, Surface

_MODULES = {Kind.MODULE, Kind.EXTENSION, Kind.MODULE_ALIAS}
_UNBOUND = {Kind.FUNCTION, Kind.CLASS_METHOD, Kind.STATIC_METHOD}
_DATA = {Kind.VALUE, Kind.PROPERTY, Kind.WRITABLE_PROPERTY}
# The kinds that serve every use of each kind. An assigned value may be anything, so it serves all.
_SUCCESSORS = {
    **dict.fromkeys(_MODULES, _MODULES),
    **dict.fromkeys(_UNBOUND, _UNBOUND),
    Kind.CLASS: {Kind.CLASS},
    Kind.METHOD: {Kind.METHOD, *_UNBOUND},
    Kind.PROPERTY: _DATA,
    Kind.WRITABLE_PROPERTY: {Kind.WRITABLE_PROPERTY},
}
_OPAQUE = {Kind.OBJECT, Kind.VALUE, Kind.MODULE_ALIAS}
_CALLED_WITH_KEYWORDS = (".__init__", ".__new__", ".__call__", ".__dlpack__", ".__array__")
# A native class with `==` shows `<` too, and one with `a + b` or `a[b] = c` their counterparts.
_COMES_WITH_A_SLOT = re.compile(r"__([lg][te]|r(?!shift|epr|ound|eversed)\w+|delitem|delete)__")
_HOMES_OF_BASES = {
    "": builtins,
    "collections": collections,
    "collections.abc": collections.abc,
    "typing": collections.abc,
}
_NO_ARGUMENTS = Entry(Kind.METHOD, ("()",))


@dataclass(frozen=True)
class Difference:
    """`what` goes on from the name, as in "was removed"."""

    path: str
    what: str
    breaks: bool


def compare(old: Entries, new: Surface) -> list[Difference]:
    """In order of name. What is added or removed along with its owner is not listed."""
    reachable: dict[str, Entry] = {}
    current = ChainMap(reachable, dict(new.entries))
    differences = []
    for path in sorted({*old, *new.entries}):  # so each owner comes before its members
        owner = path.rpartition(".")[0]
        if path not in current and (moved := new.unlisted(path)):
            reachable |= moved
            differences.append(Difference(path, "is no longer public, but still works", False))
        if (owner in old) != (owner in current) or (owner in old and old[owner].kind in _OPAQUE):
            continue
        if path not in old:
            differences += _added(path, current, old)
        elif path not in current:
            differences += _removed(path, old, current, new)
        elif old[path] != current[path]:
            differences += _changed(path, old[path], current[path], current)
    return differences


def _added(path: str, current: Entries, old: Entries) -> Iterator[Difference]:
    owner, _, name = path.rpartition(".")
    if name == "__init__" and _has_only_own_bases(owner, old) and f"{owner}.__new__" not in old:
        yield from (
            each for each in _changed(path, _NO_ARGUMENTS, current[path], current) if each.breaks
        )
    yield Difference(path, "was added", False)


def _removed(path: str, old: Entries, current: Entries, new: Surface) -> Iterator[Difference]:
    owner, _, name = path.rpartition(".")
    modules = new.scopes.sources.modules
    if owner in current and (current[owner].kind in _OPAQUE or _is_unreadable(owner, new)):
        return
    if old[path].kind is Kind.EXTENSION and not new.scopes.sources.is_wheel:
        return  # it has not been built yet
    if name in ("__init__", "__new__"):
        if not _has_only_own_bases(owner, current):
            yield Difference(path, "is now inherited from another package", False)
            return
        other = current.get(f"{owner}.__init__") or current.get(f"{owner}.__new__")
        yield from _changed(path, old[path], other or _NO_ARGUMENTS, current)
    elif UNSTATED in old[path].signatures and _COMES_WITH_A_SLOT.fullmatch(name):
        yield Difference(path, "is no longer defined, and may never have worked", False)
    elif owner in current and _is_inherited(name, current[owner]):
        yield Difference(path, "is now inherited from another package", False)
    elif owner in modules and _may_be_served(name, owner, new):
        yield Difference(path, "is no longer defined; check that __getattr__ serves it", False)
    elif owner in modules and modules[owner].stub is None and new.scopes.of(owner).has_native_star:
        yield Difference(path, "is no longer defined; check that the extension has it", False)
    else:
        yield Difference(path, "was removed", True)


def _changed(path: str, old: Entry, new: Entry, current: Entries) -> Iterator[Difference]:
    if Kind.OBJECT in (old.kind, new.kind):
        return  # one side cannot be read, as a file that the build writes cannot in a source tree
    breaks = dict.fromkeys(_breaks(path, old, new, current))
    if breaks:
        yield Difference(path, f"changed: {'; '.join(breaks)}", True)
    else:
        what = "was deprecated" if new.deprecated > old.deprecated else "changed compatibly"
        yield Difference(path, what, False)


def _breaks(path: str, old: Entry, new: Entry, current: Entries) -> Iterator[str]:
    if old.kind is Kind.VALUE or new.kind is Kind.VALUE:
        return
    if new.kind not in _SUCCESSORS[old.kind]:
        yield f"it was a {old.kind} and is a {new.kind}"
        return
    if old.is_async != new.is_async:
        yield "it became async" if new.is_async else "it is no longer async"
    for base in old.bases:
        if not any(_derives(each, base, current) for each in new.bases):
            yield f"it no longer derives from {base}"
    is_operator = path.endswith("__") and not path.endswith(_CALLED_WITH_KEYWORDS)
    breaks = partial(signature_breaks, by_position=is_operator)
    for signature in old.signatures:
        # Of several overloads, the closest has to take the old calls.
        if signature not in new.signatures:
            yield from min((breaks(signature, each) for each in new.signatures), key=len)


def _derives(base: str, wanted: str, current: Entries) -> bool:
    if base == wanted:
        return True
    if base in current and wanted in current:  # two names of one class
        return current[base].origin == current[wanted].origin
    child, parent = getattr(builtins, base, None), getattr(builtins, wanted, None)
    return isinstance(child, type) and isinstance(parent, type) and issubclass(child, parent)


def _has_only_own_bases(path: str, entries: Entries) -> bool:
    return path in entries and all(base in entries for base in entries[path].bases)


def _is_inherited(name: str, owner: Entry) -> bool:
    """From one of Python's own classes. `Generic` is never listed as a base."""
    parts = (base.rpartition(".") for base in owner.bases)
    bases = [getattr(_HOMES_OF_BASES.get(module), last, None) for module, _, last in parts]
    return name == "__class_getitem__" or any(base and name in dir(base) for base in bases)


def _is_unreadable(name: str, surface: Surface) -> bool:
    module = surface.scopes.sources.modules.get(name)
    if module is None:
        return False
    return isinstance(module.syntax, str) or (module.source is None and module.stub is None)


def _may_be_served(name: str, owner: str, surface: Surface) -> bool:
    """Whether a hand-written `__getattr__` mentions it, as is usual for a deprecated name."""
    source = surface.scopes.sources.modules[owner].source or b""
    return (
        "__getattr__" in surface.scopes.of(owner).names
        and not is_generated(source)
        and re.search(f"[\"']{name}[\"']".encode(), source) is not None
    )
