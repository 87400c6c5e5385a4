"""The file `checkpoint`, which lists a directory's checkpoints by name, so that it can be moved."""

import contextlib
import os
import time
from typing import Self

from tapeflow._src.base.errors import NotFoundError, error
from tapeflow._src.io import fields
from tapeflow._src.io.fields import damage_in, require
from tapeflow._src.io.schemes import join
from tapeflow._src.saving import manifest
from tapeflow._src.saving.manifest import Format

FORMAT = Format("tapeflow.checkpoint_list", 1)
FILE_NAME = "checkpoint"


def now() -> int:
    """Milliseconds since 1970."""
    return time.time_ns() // 1_000_000


class Ledger:
    def __init__(self, directory: str) -> None:
        self._path = join(directory, FILE_NAME)
        self.latest: str | None = None
        # What a manager may delete, oldest first, with the time of each.
        self.managed: dict[str, int] = {}
        # When a manager last spared a checkpoint for good.
        self.last_spared = now()

    @classmethod
    def read(cls, directory: str) -> Self:
        """An empty one if there is no file."""
        ledger = cls(directory)
        with contextlib.suppress(NotFoundError), damage_in(ledger._path):
            content = manifest.read(ledger._path, FORMAT)
            ledger.latest = _plain_name(fields.field(content, "latest", str))
            ledger.last_spared = fields.field(content, "last_spared", int)
            for entry in fields.items(content, "managed", dict):
                name = _plain_name(fields.field(entry, "name", str))
                ledger.managed[name] = fields.field(entry, "time", int)
        return ledger

    def write(self) -> None:
        managed = [{"name": name, "time": time} for name, time in self.managed.items()]
        content = {"latest": self.latest, "managed": managed, "last_spared": self.last_spared}
        manifest.write(self._path, FORMAT, content)


def _is_plain(name: str) -> bool:
    """A manager deletes by these names, so none may lead out of the directory."""
    return os.path.basename(name) == name and "\0" not in name  # noqa: PTH119


def check_name(name: str) -> None:
    if not _is_plain(name):
        raise error(ValueError, f"the name of a checkpoint cannot be a path, as {name!r} is")


def _plain_name(name: str) -> str:
    require(name and _is_plain(name), f"{name!r} is not the name of a checkpoint")
    return name
