"""Saving and restoring the state of a program's objects."""

import os
from collections.abc import Callable
from typing import Any, Self

from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import refuse
from tapeflow._src.base.errors import NotFoundError, error
from tapeflow._src.export import export
from tapeflow._src.io import fields, gfile
from tapeflow._src.io.failures import file_error, without_secrets
from tapeflow._src.io.fields import damage_in
from tapeflow._src.io.schemes import PathLike, join, split
from tapeflow._src.optimizers.base import Optimizer
from tapeflow._src.saving import objects, tensor_io
from tapeflow._src.saving.bundle import Bundle
from tapeflow._src.saving.ledger import Ledger
from tapeflow._src.saving.manifest import Format
from tapeflow._src.saving.matching import Plan
from tapeflow._src.values.variable import Variable

FORMAT = Format("tapeflow.checkpoint", 1)
INDEX = ".index"


def bundle_at(prefix: str) -> Bundle:
    return Bundle(prefix, INDEX, FORMAT)


@export("train.RestoreStatus")
class RestoreStatus:
    """What `Checkpoint.restore` returns. Each method returns it, or raises AssertionError."""

    def __init__(self, missing: list[str], extra: list[str], has_matches: bool) -> None:
        self._missing, self._extra, self._has_matches = missing, extra, has_matches

    def assert_consumed(self) -> Self:
        """Every variable was restored, and every saved value was used."""
        self.assert_existing_objects_matched()
        if self._extra:
            raise AssertionError(f"these saved values were not used: {', '.join(self._extra)}")
        return self

    def assert_existing_objects_matched(self) -> Self:
        """Every variable was restored."""
        if self._missing:
            raise AssertionError(f"these were not restored: {', '.join(self._missing)}")
        return self

    def assert_nontrivial_match(self) -> Self:
        """Some variable was restored."""
        if not self._has_matches:
            raise AssertionError("no variable was restored")
        return self

    def expect_partial(self) -> Self:
        """Does nothing. To leave values out, pass `allow_extra` or `allow_missing` to `restore`."""
        return self


@export("train.Checkpoint")
class Checkpoint:
    """Saves and restores the variables that can be reached from its attributes.

    Those may be variables, modules, optimizers, random generators, other checkpoints, and lists,
    tuples and dicts of these. What `root` holds is saved as if the checkpoint held it itself.
    """

    _holds_state = True  # So that its attributes are searched, as a module's are.

    def __init__(self, root: Any = None, **kwargs: Any) -> None:
        self.save_counter = Variable(0, trainable=False, dtype=dtypes.int64, name="save_counter")
        if isinstance(root, Variable):
            raise error(ValueError, "give a variable a name, as in Checkpoint(weights=variable)")
        for name, value in (kwargs if root is None else {"root": root, **kwargs}).items():
            if objects.members_of(value) is None:
                reason = (
                    "pass a variable, module, optimizer or generator, or a list or dict of them"
                )
                raise error(ValueError, f"cannot save {name}, a {type(value).__name__}; {reason}")
            setattr(self, name, value)

    def write(self, file_prefix: PathLike, options: None = None) -> str:
        """Save under exactly this prefix, and return it. An old one stays until this is whole."""
        refuse("options", options)
        prefix = os.fsdecode(file_prefix)
        if not split(prefix)[1]:
            raise error(
                ValueError, f"a prefix must end in a name, such as {join(prefix, 'ckpt')!r}"
            )
        items = self._items()
        content = {"objects": [objects.to_plain(item) for item in items]}
        bundle_at(prefix).write(content, objects.variables_of(items))
        return prefix

    def save(self, file_prefix: PathLike, options: None = None) -> str:
        """Count the save, write to `file_prefix-COUNT`, and note that as the directory's latest."""
        refuse("options", options)
        directory, name = split(os.fsdecode(file_prefix))
        ledger = Ledger.read(directory)
        prefix = self._write_counted(lambda count: join(directory, f"{name}-{count}"))
        ledger.latest = split(prefix)[1]
        ledger.write()
        return prefix

    def restore(
        self,
        save_path: PathLike | None,
        options: None = None,
        *,
        allow_missing: bool = False,
        allow_extra: bool = False,
    ) -> RestoreStatus:
        """Set the variables from a checkpoint or a `.safetensors` file. None restores nothing.

        If the file is damaged or does not fit, nothing changes. `allow_missing` lets variables that
        were not saved stay as they are, and `allow_extra` passes over values with no variable.
        """
        refuse("options", options)
        if save_path is None:
            return RestoreStatus(["everything, as the path is None"], [], has_matches=False)
        tensor_io.require_eager()
        path, items = os.fsdecode(save_path), self._items()
        if path.lower().endswith(".safetensors") and not gfile.exists(path + INDEX):
            with tensor_io.opened(path, download=True) as file:
                plan = Plan(items, file)
                plan.match_names()
                status = _checked(plan, path, allow_missing, allow_extra)
                plan.apply()
            return status
        bundle, content = _opened(path)
        with bundle.tensors(content) as file:
            plan = Plan(items, file)
            with damage_in(bundle.manifest_path):
                stored = objects.from_plain(fields.field(content, "objects", list), file.entries)
            plan.match_objects(stored)
            status = _checked(plan, path, allow_missing, allow_extra)
            bundle.verify(content, file, plan.tensor_names)
            plan.apply()
        return status

    def read(
        self,
        save_path: PathLike | None,
        options: None = None,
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
        super().__setattr__(name, value)

    def _write_counted(self, prefix_of: Callable[[int], str]) -> str:
        tensor_io.require_eager()
        self.save_counter.assign_add(1)
        try:
            return self.write(prefix_of(int(self.save_counter)))
        except BaseException:
            self.save_counter.assign_sub(1)
            raise

    def _items(self) -> list[objects.Item]:
        held = dict(vars(self))
        root = held.pop("root", None)
        if isinstance(root, Optimizer):
            return objects.collect(held | {"root": root})
        for name, member in (objects.members_of(root) or ("", ()))[1]:
            is_state = objects.members_of(member) and name != "save_counter"
            if is_state and held.setdefault(name, member) is not member:
                raise error(ValueError, f"the root and the checkpoint both have {name!r}")
        return objects.collect(held)


def _opened(path: str) -> tuple[Bundle, dict[str, Any]]:
    bundle = bundle_at(path)
    try:
        return bundle, bundle.read()
    except NotFoundError:
        reason = (
            "there is no checkpoint with this prefix. Pass what `save` returned, which does not "
            f"end in {INDEX!r}, or tf.train.latest_checkpoint(directory)"
        )
        raise file_error(NotFoundError, path, reason) from None


def _checked(plan: Plan, path: str, allow_missing: bool, allow_extra: bool) -> RestoreStatus:
    missing, extra = plan.missing(), plan.extra()
    faults = {
        "Not in the file (allow_missing=True keeps their values):": []
        if allow_missing
        else missing,
        "Only in the file (make these variables first, or pass allow_extra=True):": (
            [] if allow_extra else extra
        ),
        "Of another shape or dtype:": plan.misshapen(),
    }
    if lists := ["\n  ".join([heading, *names]) for heading, names in faults.items() if names]:
        opening = f"{without_secrets(path)} does not fit, so nothing was restored."
        raise error(ValueError, "\n".join([opening, *lists]))
    return RestoreStatus(missing, extra, plan.has_matches)


@export("train.latest_checkpoint")
def latest_checkpoint(checkpoint_dir: PathLike, latest_filename: None = None) -> str | None:
    """The prefix that a `save` in this directory last returned, or None."""
    refuse("latest_filename", latest_filename)
    directory = os.fsdecode(checkpoint_dir)
    name = Ledger.read(directory).latest
    return join(directory, name) if name and gfile.exists(join(directory, name + INDEX)) else None


@export("train.list_variables")
def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    """The path and shape of each variable in a checkpoint, or in a directory's latest."""
    bundle, content = _opened(_prefix_of(ckpt_dir_or_file))
    with bundle.tensors(content, download=False) as file:
        return sorted((name, list(entry.shape)) for name, entry in file.entries.items())


@export("train.load_variable")
def load_variable(ckpt_dir_or_file: PathLike, name: str) -> Any:
    """The saved value, as a NumPy array, of a variable that `list_variables` names."""
    bundle, content = _opened(_prefix_of(ckpt_dir_or_file))
    with bundle.tensors(content, download=False) as file:
        if name not in file.entries:
            raise file_error(NotFoundError, bundle.manifest_path, f"it has no variable {name!r}")
        bundle.verify(content, file, [name])
        return file.tensor(name).numpy()


def _prefix_of(directory_or_prefix: PathLike) -> str:
    path = os.fsdecode(directory_or_prefix)
    return (latest_checkpoint(path) or path) if gfile.isdir(path) else path
