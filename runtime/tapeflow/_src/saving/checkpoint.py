"""Saving and restoring the state of a program's objects."""

import os
from collections.abc import Callable
from typing import Any, Self

from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import refuse
from tapeflow._src.base.errors import NotFoundError, error
from tapeflow._src.export import export
from tapeflow._src.io import fields, gfile
from tapeflow._src.io.failures import file_error
from tapeflow._src.io.fields import damage_in
from tapeflow._src.io.schemes import PathLike, join, split
from tapeflow._src.saving import ledger, lineage, objects, records, tensor_io
from tapeflow._src.saving.bundle import Bundle
from tapeflow._src.saving.carrying import with_waiting_values
from tapeflow._src.saving.ledger import INDEX, Ledger
from tapeflow._src.saving.manifest import Format
from tapeflow._src.saving.members import Holder, Reach, members_of
from tapeflow._src.saving.objects import Item
from tapeflow._src.saving.options import CheckpointOptions, check_options
from tapeflow._src.saving.restoring import Outcome, Restore, listed
from tapeflow._src.saving.source import FOREIGN, Source
from tapeflow._src.saving.tensorflow.stored_objects import source_of
from tapeflow._src.saving.tensorflow.tensor_bundle import TensorBundle, is_tensorflows
from tapeflow._src.values import arrivals
from tapeflow._src.values.variable import Variable

FORMAT = Format("tapeflow.checkpoint", 2)


def bundle_at(prefix: str) -> Bundle:
    return Bundle(prefix, INDEX, FORMAT)


@export("train.RestoreStatus")
class RestoreStatus:
    """What `Checkpoint.restore` returns. Each method returns it, or raises AssertionError."""

    def __init__(self, restore: Any, checkpoint: object) -> None:
        """Use `Checkpoint.restore` to get one."""
        # The restore waits for new variables only while their holder lives.
        self._restore: Restore | None = restore
        self._checkpoint = checkpoint

    def assert_consumed(self) -> Self:
        """Every variable was restored, and every saved value has been used."""
        self.assert_existing_objects_matched()
        if unused := self._outcome().unused():
            raise AssertionError(f"these saved values were not used: {listed(unused)}")
        return self

    def assert_existing_objects_matched(self) -> Self:
        """Every variable was restored."""
        if missing := self._outcome().missing:
            raise AssertionError(f"these were not restored: {listed(missing)}")
        return self

    def assert_nontrivial_match(self) -> Self:
        """Some variable was restored."""
        if not self._outcome().has_matches:
            raise AssertionError("no variable was restored")
        return self

    def expect_partial(self) -> Self:
        """Do not warn of saved values that are never used, and leave them out of later saves."""
        if self._restore:
            self._restore.outcome.is_partial = True
        return self

    def _outcome(self) -> Outcome:
        if self._restore is None:
            raise AssertionError("nothing was restored, as the path is None")
        self._restore.will_be_used(None)
        return self._restore.outcome


@export("train.Checkpoint")
class Checkpoint:
    """Saves and restores the variables that can be reached from its attributes.

    Those may be variables, modules, optimizers, random generators, other checkpoints, and lists,
    tuples, dicts and plain objects that hold these. What `root` holds is saved as if the checkpoint
    held it itself.
    """

    def __init__(self, root: Any = None, **kwargs: Any) -> None:
        self.save_counter = Variable(0, trainable=False, dtype=dtypes.int64, name="save_counter")
        if isinstance(root, Variable):
            raise error(ValueError, "give a variable a name, as in Checkpoint(weights=variable)")
        for name, value in (kwargs if root is None else {"root": root, **kwargs}).items():
            if not _can_be_saved(value):
                reason = (
                    "pass a variable, module, optimizer or generator, or something that holds them"
                )
                raise error(ValueError, f"cannot save {name}, a {type(value).__name__}; {reason}")
            setattr(self, name, value)

    def write(self, file_prefix: PathLike, options: CheckpointOptions | None = None) -> str:
        """Save under exactly this prefix, and return it. An old one stays until this is whole."""
        check_options(options, CheckpointOptions)
        prefix = os.fsdecode(file_prefix)
        if not split(prefix)[1]:
            raise error(
                ValueError, f"a prefix must end in a name, such as {join(prefix, 'ckpt')!r}"
            )
        items = with_waiting_values(self._items())
        content = {"objects": [records.to_plain(item) for item in items]}
        bundle_at(prefix).write(content, objects.values_of(items))
        if (stem := ledger.stem_of(prefix)) != prefix:
            lineage.note_save(stem, prefix, items)
        return prefix

    def save(self, file_prefix: PathLike, options: CheckpointOptions | None = None) -> str:
        """Count the save, write to `file_prefix-COUNT`, and note that as the directory's latest.

        It replaces nothing: the count goes on from the highest number there, if that is higher.
        """
        check_options(options, CheckpointOptions)
        tensor_io.require_eager()
        stem = os.fsdecode(file_prefix)
        directory, name = split(stem)
        listing, count = Ledger.read(directory), int(self.save_counter) + 1
        present = ledger.numbered(directory, name)
        if count <= max(present.values(), default=0):
            if not lineage.goes_on(stem, self._items()):
                lineage.warn_of_new_run(join(directory, list(present)[-1]))
            count = max(present.values()) + 1
        prefix = self._write_counted(f"{stem}-{count}", count)
        listing.latest = split(prefix)[1]
        listing.write()
        return prefix

    def restore(
        self,
        save_path: PathLike | None,
        options: CheckpointOptions | None = None,
        *,
        allow_missing: bool = False,
        allow_extra: bool = False,
    ) -> RestoreStatus:
        """Set the variables from a checkpoint, ours or TensorFlow's, or a `.safetensors` file.

        None restores nothing. If the file is damaged or does not fit, nothing changes. A value with
        no variable waits for one to be made, unless `allow_extra` passes over it. `allow_missing`
        lets variables that were not saved stay as they are.
        """
        check_options(options, CheckpointOptions)
        if save_path is None:
            return RestoreStatus(None, self)
        tensor_io.require_eager()
        path, items = os.fsdecode(save_path), self._items()

        def begun(source: Source, verify: Callable[[set[Item]], None]) -> RestoreStatus:
            restore = Restore(source, allow_missing=allow_missing, allow_extra=allow_extra)
            restore.begin(items, vars(self).get("root"), verify)
            return RestoreStatus(restore, self)

        if path.lower().endswith(".safetensors") and not gfile.exists(path + INDEX):
            with tensor_io.opened(path, download=True) as file:
                source = Source(path, file, records.from_names(file.entries), FOREIGN)
                return begun(source, verify=lambda used: None)
        if is_tensorflows(path):
            with TensorBundle(path) as theirs:
                status = begun(
                    source_of(theirs), lambda used: theirs.verify(x.tensor for x in used)
                )
            lineage.note_restore(path, items)
            return status
        bundle, content = opened(path)
        with bundle.tensors(content) as file:
            with damage_in(bundle.manifest_path):
                stored = records.from_plain(fields.field(content, "objects", list), file.entries)
                source = Source(path, file, stored, bundle.version)

            def verify(used: set[Item]) -> None:
                bundle.verify(content, file, {x.tensor: x.label for x in used if x.tensor})

            status = begun(source, verify)
        lineage.note_restore(path, items)
        return status

    def read(
        self,
        save_path: PathLike | None,
        options: CheckpointOptions | None = None,
        *,
        allow_missing: bool = False,
        allow_extra: bool = False,
    ) -> RestoreStatus:
        """The same as `restore`."""
        return self.restore(
            save_path, options, allow_missing=allow_missing, allow_extra=allow_extra
        )

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the checkpoint holds nothing named {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(Checkpoint, name):
            raise error(ValueError, f"{name!r} is the name of a method; choose another")
        arrivals.set_attribute(self, name, value, super().__setattr__)

    def _write_counted(self, prefix: str, count: int) -> str:
        before = self.save_counter.read_value()
        self.save_counter.assign(count)
        try:
            self.write(prefix)
        except BaseException:
            self.save_counter.assign(before)
            raise
        return prefix

    def _items(self) -> list[Item]:
        return objects.collect(self, merges_root=True)


Holder.register(Checkpoint)


def _can_be_saved(value: object) -> bool:
    members = members_of(value, Reach.CHECKPOINT)
    if members and members.kind in ("object", "closure", "set"):
        return objects.leads_to_state(value)
    return members is not None and members.kind != "tensor"


def opened(path: str) -> tuple[Bundle, dict[str, Any]]:
    bundle = bundle_at(path)
    try:
        return bundle, bundle.read()
    except NotFoundError:
        reason = (
            "there is no checkpoint with this prefix. Pass what `save` returned, which does not "
            f"end in {INDEX!r}, or tf.train.latest_checkpoint(directory)"
        )
        raise file_error(NotFoundError, path, reason) from None


@export("train.latest_checkpoint")
def latest_checkpoint(checkpoint_dir: PathLike, latest_filename: None = None) -> str | None:
    """The prefix that a `save` in this directory last returned, or None."""
    refuse("latest_filename", latest_filename)
    directory = os.fsdecode(checkpoint_dir)
    name = Ledger.read(directory).newest()
    return join(directory, name) if name else None
