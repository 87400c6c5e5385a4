"""One branch or loop: what its code did with the objects that existed before it."""

import inspect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from tapeflow._src.autograph.effects.reach import (
    ATOMS,
    WHOLE,
    Reach,
    global_generators,
    is_installed,
    owner_of,
)
from tapeflow._src.autograph.effects.snapshot import UNSET, Change, Snapshot
from tapeflow._src.tracing.symbols import Symbol
from tapeflow._src.values.variable import Variable, next_serial

# Stands as the owner of global and nonlocal variables, which are told apart by name alone.
VARIABLES = object()


class Site(NamedTuple):
    file: str
    function: str
    line: int

    def in_function(self) -> "Site":
        """Stands for every line of it. Lambdas and comprehensions have no names of their own."""
        return self if self.function.endswith(">") else self._replace(line=0)


class Read(NamedTuple):
    key: Any
    reader: Site
    known: Collection[Any]  # The owner's keys that had been given values anew.
    asks_presence: bool  # As `in` and `get` do.


class Decision:
    """A Python `if` or an `except`."""

    is_quiet = False  # Whether it gave nothing to the code after it.


class Write(NamedTuple):
    site: Site
    decision: Decision | None  # The innermost around it, within the block.


class Doubt(NamedTuple):
    """A part of an object that has the value of a path which a call may not take."""

    owner: object
    key: Any
    statement: Site
    writer: Site | None
    # The code that filled a cache, and so gets the same from it whether or not it was filled.
    readers: frozenset[Site] = frozenset()
    # For a key that only holds a new list, as in a defaultdict. The list has its own Doubt.
    allows_lookup: bool = False
    # An installed package that has set itself up, as a layer does, knows what it left behind.
    allows_packages: bool = False

    def affects(self, read: Read) -> bool:
        """For a read of its key, or of the whole."""
        is_exempt = not self.readers.isdisjoint({read.reader, read.reader.in_function()})
        is_exempt |= self.allows_packages and is_installed(read.reader.file)
        if is_exempt or self.key in read.known or WHOLE in read.known:
            return False
        return read.key is WHOLE or read.asks_presence or not self.allows_lookup


class Scope:
    """What is uncertain at the present point of a function or a block."""

    def __init__(self) -> None:
        self.doubts: dict[int, dict[Any, Doubt]] = {}
        self.known: dict[int, dict[Any, None]] = {}
        self._last_ended: list[Block] = []
        self._settled: list[object] = []  # Holding them keeps the ids their own.

    def cares_about(self, owner_id: int) -> bool:
        return owner_id in self.doubts or owner_id in self.known

    def note_read(self, owner_id: int, read: Read) -> Doubt | None:
        """Gives what is uncertain of that which is read."""
        doubts = self.doubts.get(owner_id, {})
        met = doubts.values() if read.key is WHOLE else filter(None, [doubts.get(read.key)])
        return next((each for each in met if each.affects(read)), None)

    def add(self, ended: "Block") -> None:
        """For a block that has ended within this."""
        self._last_ended = [*self._last_ended[-1:], ended]
        for doubt in ended.all_doubts():
            self.doubt(doubt)
            for key in (doubt.key, WHOLE):
                self.known.get(id(doubt.owner), {}).pop(key, None)

    def join_branches(self) -> None:
        """What the last two blocks have both given the same value is certain."""
        first, second = self._last_ended
        for owner_id, keys in second.known.items():
            differing = {WHOLE, *second.doubts.get(owner_id, ())}
            for key in (keys.keys() & first.known.get(owner_id, ())) - differing:
                self.settle(second.watched.get(owner_id), key)

    def settle(self, owner: object, key: Any) -> None:
        """The part has been given a value anew."""
        self._settled.append(owner)
        self.known.setdefault(id(owner), {})[key] = None
        if key is WHOLE:
            self.doubts.pop(id(owner), None)
        else:
            self.doubts.get(id(owner), {}).pop(key, None)

    def all_doubts(self) -> list[Doubt]:
        return [doubt for of_owner in self.doubts.values() for doubt in of_owner.values()]

    def doubt(self, doubt: Doubt) -> None:
        of_owner = self.doubts.setdefault(id(doubt.owner), {})
        earlier = of_owner.setdefault(doubt.key, doubt)
        of_owner[doubt.key] = earlier._replace(
            readers=earlier.readers & doubt.readers,
            allows_packages=earlier.allows_packages and doubt.allows_packages,
        )


class Block(Scope):
    def __init__(self, code: Iterable[object], statement: Site, decision_count: int) -> None:
        super().__init__()
        self.statement, self.decision_count = statement, decision_count
        self._snapshot, self._first_serial = Snapshot(code), next_serial()
        older = (VARIABLES, *global_generators(), *map(owner_of, self._snapshot.objects))
        self.watched = {id(x): x for x in older}
        self._grown: dict[int, object] = {}  # What the block made, and then changed.
        self._reads: defaultdict[tuple[int, Any], set[Read]] = defaultdict(set)
        self._readers: defaultdict[int, set[Site]] = defaultdict(set)
        self._whole_reads: set[tuple[int, Site]] = set()
        self._writes: dict[tuple[int, Any], Write] = {}  # By the owner's id, and the key.
        self._advanced: dict[int, object] = {}  # Streams.
        self.exempt: set[int] = set()
        self.changes: list[Change] = []

    def cares_about(self, owner_id: int) -> bool:
        return owner_id in self.watched or owner_id in self._grown or super().cares_about(owner_id)

    def note_read(self, owner_id: int, read: Read) -> Doubt | None:
        self._readers[owner_id].add(read.reader)
        if read.key is not WHOLE:
            known = frozenset(each for each in (read.key, WHOLE) if each in read.known)
            self._reads[owner_id, read.key].add(read._replace(known=known))
        elif (owner_id, read.reader) not in self._whole_reads:  # The first knows the least.
            self._whole_reads.add((owner_id, read.reader))
            self._reads[owner_id, read.key].add(read._replace(known=frozenset(read.known)))
        return super().note_read(owner_id, read)

    def note_write(self, owner: object, key: Any, write: Write) -> None:
        if id(owner) not in self.watched:
            self._grown[id(owner)] = owner
        elif (id(owner), key) not in self._writes or not write.decision:
            self._writes[id(owner), key] = write

    def note_advance(self, stream: object) -> None:
        if id(stream) in self.watched:
            self._advanced[id(stream)] = stream

    def finish(self) -> None:
        """Adds a Doubt for each change."""
        changes = [x for x in self._snapshot.changes() if id(_owner(x)) not in self.exempt]
        # A function that makes variables is traced again, and must then find them made.
        builders = {id(x.owner) for x in changes if self._has_new_variable(x.new)}
        self.changes = [x for x in changes if id(x.owner) not in builders]
        is_setting_up = bool(builders) or any(map(self._fills_cache, self.changes))
        for change in self.changes:
            for doubt in self._doubts_about(change, is_setting_up):
                self.doubt(doubt)
        for stream in () if builders else self._advanced.values():
            self.doubt(Doubt(stream, WHOLE, self.statement, None))

    def read_in_next_round(self) -> tuple[Doubt, Site] | None:
        for doubt in self.all_doubts():
            is_lasting = id(doubt.owner) in self.watched or doubt.statement is self.statement
            for read in self._reads_of(doubt.owner, doubt.key) if is_lasting else ():
                if doubt.affects(read):
                    return doubt, read.reader
        return None

    def _doubts_about(self, change: Change, is_setting_up: bool) -> Iterator[Doubt]:
        owner, write = _owner(change), self._write_of(change)
        doubt = Doubt(owner, change.key, self.statement, write and write.site)
        if is_setting_up and (write is None or is_installed(write.site.file)):
            doubt = doubt._replace(allows_packages=True)
        if change.old is UNSET and id(change.new) in self._grown and write is None:
            yield doubt._replace(allows_lookup=True)
            yield doubt._replace(owner=change.new, key=WHOLE)
        elif self._fills_cache(change) or (is_setting_up and write and write.decision):
            lines = self._readers[id(owner)]
            functions = {each.in_function() for each in lines} - {self.statement.in_function()}
            yield doubt._replace(readers=frozenset(lines | functions))
        else:
            yield doubt

    def _write_of(self, change: Change) -> Write | None:
        owner_id = id(_owner(change))
        return self._writes.get((owner_id, change.key)) or self._writes.get((owner_id, WHOLE))

    def _fills_cache(self, change: Change) -> bool:
        """Whether the code looked, found nothing, and therefore stored a value."""
        write, old = self._write_of(change), change.old
        if old is UNSET and isinstance(change.key, str):  # It may hide a number of the class's.
            default = inspect.getattr_static(type(change.owner), change.key, None)
            old = default if type(default) in ATOMS else old
        if old is False or (change.key is WHOLE and not old):
            # A flag or an empty list says "not yet" only to an `if` that decides nothing else.
            is_filled = bool(write and write.decision and write.decision.is_quiet)
        else:
            is_filled = (old is UNSET or old is None) and (write is None or bool(write.decision))
        if not is_filled or _is_traced(change.new):
            return False
        return any(change.key not in x.known for x in self._reads_of(_owner(change), change.key))

    def _reads_of(self, owner: object, key: Any) -> set[Read]:
        return self._reads[id(owner), key] | self._reads[id(owner), WHOLE]

    def _has_new_variable(self, value: object) -> bool:
        found = Reach(
            [value], ["__dict__"], follows_variables=False, follows_operators=False
        ).operands
        return any(isinstance(x, Variable) and x._serial > self._first_serial for x in found)


def _owner(change: Change) -> object:
    return VARIABLES if change.is_variable else owner_of(change.owner)


def _is_traced(value: object) -> bool:
    found = Reach([value], follows_variables=False, follows_operators=False).operands
    return any(type(each._handle) is Symbol for each in found)
