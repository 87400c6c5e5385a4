"""Numbered checkpoints, of which only the last few are kept."""

import contextlib
import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator

from tapeflow._native import Operand
from tapeflow._src.base.aliases import IntLike
from tapeflow._src.base.arguments import as_int
from tapeflow._src.base.errors import DataLossError, error
from tapeflow._src.export import export
from tapeflow._src.io import gfile
from tapeflow._src.io.schemes import PathLike, join
from tapeflow._src.io.storage import TEMPORARY_SUFFIX
from tapeflow._src.saving import ledger, lineage, tensor_io
from tapeflow._src.saving.bundle import DATA_SUFFIX
from tapeflow._src.saving.checkpoint import Checkpoint, bundle_at
from tapeflow._src.saving.ledger import INDEX, NUMBER, Ledger
from tapeflow._src.saving.objects import Item
from tapeflow._src.saving.options import CheckpointOptions, check_options

_MILLISECONDS_PER_HOUR = 3_600_000


@export("train.CheckpointManager")
class CheckpointManager:
    """Saves numbered checkpoints in a directory, and deletes an old one once a new one is whole.

    It deletes only checkpoints of its own name, and those of an earlier run only if this run has
    restored one. Only one process may save in a directory at a time.
    `max_to_keep` may be None, to keep all; `keep_checkpoint_every_n_hours` spares one that often.
    With a `checkpoint_interval`, `save` waits until `step_counter` has gone on by that much.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: PathLike,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
        step_counter: Operand | None = None,
        checkpoint_interval: int | None = None,
        init_fn: Callable[[], object] | None = None,
        last_checkpoint_step: int | None = None,
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise error(ValueError, f"max_to_keep must be positive or None, not {max_to_keep}")
        if checkpoint_interval is not None and step_counter is None:
            raise error(ValueError, "checkpoint_interval needs a step_counter")
        ledger.check_name(checkpoint_name)
        self._checkpoint, self._directory = checkpoint, os.fsdecode(directory)
        self._max_to_keep, self._hours = max_to_keep, keep_checkpoint_every_n_hours
        self._name, self._init_fn = checkpoint_name, init_fn
        self._step_counter, self._interval = step_counter, checkpoint_interval
        self._last_step = last_checkpoint_step
        listing = Ledger.read(self._directory)
        self._kept = self._kept_in(listing)
        self._latest = listing.newest(self._name) or listing.newest()

    @property
    def checkpoint(self) -> Checkpoint:
        """What is saved."""
        return self._checkpoint

    @property
    def directory(self) -> str:
        """Where it is saved."""
        return self._directory

    @property
    def checkpoint_interval(self) -> int | None:
        """The steps between two saves."""
        return self._interval

    @property
    def latest_checkpoint(self) -> str | None:
        """The prefix of the newest checkpoint, or None."""
        return self._prefix(self._latest) if self._latest else None

    @property
    def checkpoints(self) -> list[str]:
        """The prefixes of those that will be deleted in their turn, oldest first."""
        return [self._prefix(name) for name in self._kept]

    def save(
        self,
        checkpoint_number: IntLike | None = None,
        check_interval: bool = True,
        options: CheckpointOptions | None = None,
    ) -> str | None:
        """Save under this number, or the count of saves. Returns the prefix, or None if not due."""
        check_options(options, CheckpointOptions)
        step = self._step()
        if not self._is_due(step, check_interval):
            return None
        number = None if checkpoint_number is None else as_int(checkpoint_number)
        tensor_io.require_eager()
        self._remove_unfinished()  # First, as it may be what fills the disk.
        listing = Ledger.read(self._directory)  # A manager of another name may have changed it.
        kept, count = self._kept_in(listing), int(self._checkpoint.save_counter) + 1
        present = ledger.numbered(self._directory, self._name)
        items = self._checkpoint._items()
        if present:
            highest = list(present)[-1]
            newest = kept[-1] if kept else highest
            is_behind = lineage.went_back_from(self._prefix(newest), items)
            if self._is_new_run(count if number is None else number, present[highest], items):
                lineage.warn_of_new_run(self._prefix(highest))
                kept, is_behind = [], True
            if number is None and (is_behind or count in present.values()):
                count = max(count, present[highest] + 1)
        name = next(
            each
            for each in self._names_for(count if number is None else number)
            if each not in present
            or (each in kept and not lineage.went_back_from(self._prefix(each), items))
        )
        if name not in kept:  # Listed first, or a crash would leave it looking like another run's.
            listing.latest, listing.managed[name] = listing.latest or name, ledger.now()
            self._write(listing, [*kept, name])
        prefix = self._checkpoint._write_counted(self._prefix(name), count)
        self._latest = listing.latest = name
        self._kept = [*(each for each in kept if each != name), name]
        listing.managed[name] = ledger.now()
        self._write(listing, self._kept)
        self._last_step = step
        self._remove_old(listing)
        return prefix

    def restore_or_initialize(self) -> str | None:
        """Restore the latest checkpoint and return its prefix. If there is none, call `init_fn`."""
        if (prefix := self.latest_checkpoint) is None:
            if self._init_fn is not None:
                self._init_fn()
            return None
        self._checkpoint.restore(prefix)
        self._last_step = self._step()
        return prefix

    def sync(self) -> None:
        """Does nothing, as `save` returns only when all is written."""

    def _prefix(self, name: str) -> str:
        return join(self._directory, name)

    def _kept_in(self, listing: Ledger) -> list[str]:
        own = (name for name in listing.managed if ledger.is_numbered(name, self._name))
        return [name for name in own if listing.exists(name)]

    def _is_new_run(self, number: int, highest: int, items: list[Item]) -> bool:
        """A run that was restored from elsewhere shows by its numbers that it goes on."""
        if lineage.goes_on(self._prefix(self._name), items):
            return False
        return not (lineage.was_restored(items) and number > highest)

    def _names_for(self, number: int) -> Iterator[str]:
        plain = f"{self._name}-{number}"
        return itertools.chain([plain], (f"{plain}.{second}" for second in itertools.count(1)))

    def _write(self, listing: Ledger, own: list[str]) -> None:
        others = [name for name in listing.managed if not ledger.is_numbered(name, self._name)]
        listing.managed = {name: listing.managed[name] for name in (*others, *own)}
        listing.write()

    def _step(self) -> int | None:
        return None if self._step_counter is None else as_int(self._step_counter)

    def _is_due(self, step: int | None, check_interval: bool) -> bool:
        if step is None or self._interval is None or self._last_step is None:
            return True
        is_early = check_interval and step < self._last_step + self._interval
        return step != self._last_step and not is_early

    def _remove_old(self, listing: Ledger) -> None:
        """The ledger forgets a checkpoint only after it is gone, so that a crash leaks none."""
        count = len(self._kept) if self._max_to_keep is None else self._max_to_keep
        old, self._kept = self._kept[:-count], self._kept[-count:]
        still_open = []  # They go at a later save.
        for name in old:
            age = listing.managed[name] - listing.last_spared
            if self._hours and age >= self._hours * _MILLISECONDS_PER_HOUR:
                listing.last_spared += age
            elif not bundle_at(self._prefix(name)).remove():
                still_open.append(name)
        self._kept[:0] = still_open
        if old:
            self._write(listing, self._kept)

    def _remove_unfinished(self) -> None:
        """Delete what was left by saves and deletions that were cut short."""
        entries = gfile.listdir(self._directory) if gfile.isdir(self._directory or ".") else []
        own = f"({re.escape(self._name)}{NUMBER})"
        unfinished = rf"({own}{re.escape(INDEX)}|{ledger.FILE_NAME}){TEMPORARY_SUFFIX}"
        data_files: Counter[str] = Counter()
        for entry in entries:
            if re.fullmatch(unfinished, entry):
                gfile.remove_unless_open(self._prefix(entry))
            elif found := re.fullmatch(own + DATA_SUFFIX, entry):
                data_files[found[1]] += 1
        present = set(entries)
        for name, count in data_files.items():
            if count > 1 or name + INDEX not in present:
                with contextlib.suppress(DataLossError):  # Then nobody knows which file is needed.
                    bundle_at(self._prefix(name)).remove_leftovers()
