"""One restore: what it does at once, and the values that it holds for variables yet to be made."""

from __future__ import annotations

import functools
import logging
import threading
import weakref
from collections import Counter, deque
from collections.abc import Callable, Iterable
from typing import Any

from tapeflow._native import report_next_use
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.forking import ForkSafeLock
from tapeflow._src.io.failures import without_secrets
from tapeflow._src.saving.matching import Plan, Step
from tapeflow._src.saving.members import Holder, Members, Reach, members_of
from tapeflow._src.saving.objects import Item, collect
from tapeflow._src.saving.source import Source
from tapeflow._src.values import arrivals
from tapeflow._src.values.variable import Variable

_MOST_TRIES, _MOST_LISTED = 3, 20
# A new variable may be used a little, as to initialize it, before it is put in its place.
_MOST_SEARCHES = 4
_log = logging.getLogger("tapeflow")


class Outcome:
    """What a restore has done so far. It outlives the restore, to warn of values never used."""

    def __init__(self, path: str, waiting: set[Item], optional: set[Item]) -> None:
        self.path, self._waiting, self._optional = without_secrets(path), waiting, optional
        self.missing: list[str] = []
        self.has_matches = self.is_partial = False

    def unused(self, *, with_constants: bool = False) -> list[str]:
        """A tensor in a module may be a cache, which a new model rightly lacks."""
        items = sorted(self._waiting - self._optional, key=lambda item: item.number)
        return [item.label for item in items if with_constants or item.reach is not Reach.MODULE]

    def warn_of_unused(self) -> None:
        if not self.is_partial and (unused := self.unused(with_constants=True)):
            _log.warning(
                "these values of %s were never used; if that is meant, call expect_partial() on "
                "what restore returns: %s",
                self.path,
                listed(unused),
            )


class Restore:
    """It listens for new variables for as long as an object lives that may yet get one."""

    def __init__(self, source: Source, *, allow_missing: bool, allow_extra: bool) -> None:
        self.source, self._allow_missing, self._allow_extra = source, allow_missing, allow_extra
        self.outcome = Outcome(source.path, source.waiting, source.optional)
        # By id, the objects that lack values; and those whose own variables were yet to be made.
        self._open: dict[int, weakref.ref[Any]] = {}
        self._unbuilt: set[int] = set()
        self._built: list[int] = []
        self._reported: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._searches: Counter[int] = Counter()  # By the serial number of a new variable.
        self._lock = ForkSafeLock()
        self._busy_thread: int | None = None  # After a fork, it may be one that is gone.

    def begin(self, live: list[Item], root: object, verify: Callable[[set[Item]], None]) -> None:
        """Nothing changes unless all fits. `root` stands for the file's top, as `live[0]` does."""
        source = self.source
        plan = Plan(source, live, source.top, is_late=False)
        self._check(plan, ", so nothing was restored", is_strict=True)
        held = set() if self._allow_extra else source.waiting - plan.taken - source.optional
        held = {item for item in held if item.kind == "variable"}
        verify(plan.taken | held)
        rest = source.file.copy_of(item.tensor for item in held)
        self.outcome.is_partial = self._allow_extra
        self._carry_out(plan)
        source.file = rest
        if not self._allow_extra:
            if _is_watched(root) and not source.stored_as(root):
                source.pair(root, source.top)
            self._watch(source.pairs())
            self._succeed_older()
            weakref.finalize(self, self.outcome.warn_of_unused)

    def attribute_was_set(self, holder: object, name: str) -> None:
        if id(holder) in self._open:
            self._exclusively(functools.partial(self._search, holder, name))

    def will_be_used(self, variable: Variable | None) -> None:
        """None stands for any."""
        self._exclusively(functools.partial(self._search_for, variable))

    def _exclusively(self, work: Callable[[], None]) -> None:
        with self._lock:
            if self._busy_thread != threading.get_ident():  # Restoring uses variables itself.
                self._busy_thread = threading.get_ident()
                try:
                    with executing_on(None, []):
                        work()
                finally:
                    self._busy_thread = None

    def _search_for(self, variable: Variable | None) -> None:
        for reference in list(self._open.values()):
            if variable is not None and self.source.stored_as(variable):
                break
            if (holder := reference()) is not None:
                self._search(holder, None)
        if variable is not None and not self.source.stored_as(variable):
            self._searches[variable._serial] += 1
            if self._searches[variable._serial] < _MOST_SEARCHES:
                report_next_use(variable)
        while self._built:  # Their variables are in use, so any more are the program's own idea.
            self._unbuilt.discard(identity := self._built.pop())
            if identity in self._open and (holder := self._open[identity]()) is not None:
                self._watch([(holder, self._stored(holder))], is_new=False)

    def _search(self, holder: object, attribute: str | None) -> None:
        def find(value: Any, reach: Reach) -> Members | None:
            if value is not holder:
                return None if self.source.stored_as(value) else members_of(value, reach)
            members = members_of(value, reach)
            if members is None or attribute is None:
                return members
            return members._replace(held=[pair for pair in members.held if pair[0] == attribute])

        stored = self._stored(holder)
        is_top = stored is self.source.top and isinstance(holder, Holder)
        live = collect(holder, find, merges_root=is_top, label=stored.label)
        plan = Plan(self.source, live, stored, is_late=True)
        plan.missing = [item for item in plan.missing if id(item.value) not in self._reported]
        plan.passed_over = []
        try:
            is_strict = id(holder) in self._unbuilt
            self._check(plan, " what has just been made", is_strict=is_strict)
        except ValueError:
            if attribute is None:  # Nothing can take it out again, so this is said only once.
                self.outcome.missing += [item.label for item in plan.missing] + plan.misfits
                self._close(id(holder))
            raise
        self._carry_out(plan)
        for variable, _ in plan.variables if attribute else ():
            report_next_use(variable)
        found = [(item.value, plan.pairs[item]) for item in live[1:] if item in plan.pairs]
        self._watch(found)
        self._watch([(holder, stored)], is_new=False)

    def _stored(self, holder: object) -> Item:
        return self.source.stored_as(holder) or self.source.top

    def _check(self, plan: Plan, consequence: str, *, is_strict: bool) -> None:
        missing = [item.label for item in plan.missing if is_strict] + plan.missing_slots
        faults = {
            "Not in the file (allow_missing=True keeps their values):": (
                [] if self._allow_missing else missing
            ),
            "Only in the file, from another kind of optimizer (allow_extra=True skips them):": (
                [] if self._allow_extra else plan.extra_slots
            ),
            "Of another shape or dtype:": plan.misfits,
        }
        if lists := ["\n  ".join([heading, *names]) for heading, names in faults.items() if names]:
            opening = f"{self.outcome.path} does not fit{consequence}."
            raise error(ValueError, "\n".join([opening, *lists]))

    def _carry_out(self, plan: Plan) -> None:
        source, outcome = self.source, self.outcome
        with executing_on(None, []):
            _run_to_the_end(plan.steps())
        source.waiting -= plan.taken
        for ours, theirs in plan.pairs.items():
            if _is_watched(ours.value) and (ours.kind != "variable" or theirs in plan.taken):
                source.pair(ours.value, theirs)
        lacking = [*plan.missing, *plan.passed_over]
        self._reported.update({id(x.value): x.value for x in lacking if x.kind != "tensor"})
        variables = [item for item in plan.passed_over if item.kind != "tensor"]
        outcome.missing += [item.label for item in (*plan.missing, *variables)] + plan.missing_slots
        outcome.has_matches |= bool(plan.taken - source.optional)
        if plan.passed_over and not self._allow_missing:
            kept = listed(item.label for item in plan.passed_over)
            _log.warning("%s lacks these, which keep their values: %s", outcome.path, kept)

    def _watch(self, pairs: Iterable[tuple[Any, Item]], *, is_new: bool = True) -> None:
        for holder, stored in pairs:
            if isinstance(holder, Variable) or not _is_watched(holder):
                continue
            identity, lacks_own = id(holder), self.source.waits_in(stored, is_own=True)
            if is_new and lacks_own and not isinstance(holder, Holder):
                self._unbuilt.add(identity)
            if identity in self._unbuilt and not lacks_own:
                self._built.append(identity)
            if identity not in self._unbuilt and not self.source.waits_in(stored):
                self._close(identity)
            elif identity not in self._open:
                on_death = functools.partial(_close_for, weakref.ref(self), identity)
                self._open[identity] = weakref.ref(holder, on_death)
                if self not in arrivals.listeners:
                    arrivals.listeners.append(self)

    def _close(self, identity: int) -> None:
        self._unbuilt.discard(identity)
        if self._open.pop(identity, None) and not self._open:
            arrivals.listeners.remove(self)

    def _succeed_older(self) -> None:
        """So that a loop over checkpoints does not hold on to the rest of each."""
        waiting = {item.label for item in self.source.waiting}
        for older in restores():
            if older is self or not older._open.keys() & self._open.keys():
                continue
            if older._open.keys() <= self._open.keys() and set(older.outcome.unused()) <= waiting:
                older.outcome.is_partial = True
                for identity in list(older._open):
                    older._close(identity)
            else:  # Each may have what the other lacks.
                older._allow_missing = self._allow_missing = True


def restores() -> list[Restore]:
    """Those that still hold values, oldest first."""
    return [each for each in arrivals.listeners if isinstance(each, Restore)]


def listed(labels: Iterable[str]) -> str:
    names = list(labels)
    more = f", and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def _is_watched(value: object) -> bool:
    """Any other object is searched as a part of the one that holds it."""
    members = members_of(value, Reach.OBJECT)
    kinds = ("variable", "module", "object", "optimizer", "generator", "table")
    return bool(members and members.kind in kinds and type(value).__weakrefoffset__)


def _close_for(restore: weakref.ref[Restore], identity: int, dead: object) -> None:
    if (alive := restore()) is not None:
        alive._close(identity)


def _run_to_the_end(steps: list[Step]) -> None:
    """The old values are gone, so Ctrl-C, or whatever a signal raises, waits for the last step."""
    pending = deque(steps)
    failure: BaseException | None = None
    tries = 0
    while pending and tries < _MOST_TRIES:
        try:
            while pending:
                pending[0]()
                pending.popleft()
                tries = 0
        except BaseException as caught:  # noqa: BLE001 (raised below)
            failure, tries = caught, tries + 1
    if failure is not None:
        state = "is incomplete, so restore again" if pending else "was finished first"
        failure.add_note(f"The restore {state}.")
        raise failure
