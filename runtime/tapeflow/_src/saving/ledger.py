"""The file `checkpoint`, which lists a directory's checkpoints by name, so that it can be moved."""

import contextlib
import os
import re
import time
from pathlib import Path
from typing import Self

from tapeflow._src.base.errors import (
    DataLossError,
    NotFoundError,
    OpError,
    UnimplementedError,
    error,
)
from tapeflow._src.io import fields, gfile
from tapeflow._src.io.failures import is_in_use, translated
from tapeflow._src.io.fields import damage_in, require
from tapeflow._src.io.schemes import join, locate
from tapeflow._src.saving import manifest
from tapeflow._src.saving.manifest import Format

FORMAT = Format("tapeflow.checkpoint_list", 1)
FILE_NAME, INDEX = "checkpoint", ".index"
# A second number sets a checkpoint apart from another run's of the same first one.
NUMBER = r"-(-?\d+)(?:\.(\d+))?"
_TENSORFLOWS_LATEST = re.compile(rb'\s*model_checkpoint_path:\s*"(.*)"')


def now() -> int:
    """Milliseconds since 1970."""
    return time.time_ns() // 1_000_000


class Ledger:
    def __init__(self, directory: str) -> None:
        self._directory, self._path = directory, join(directory, FILE_NAME)
        self.latest: str | None = None
        # What a manager may delete, oldest first, with the time of each.
        self.managed: dict[str, int] = {}
        # When a manager last spared a checkpoint for good.
        self.last_spared = now()

    @classmethod
    def read(cls, directory: str) -> Self:
        """An empty one if there is no file."""
        ledger = cls(directory)
        try:
            with contextlib.suppress(NotFoundError), damage_in(ledger._path):
                text = manifest.bytes_of(ledger._path)
                if found := _TENSORFLOWS_LATEST.match(text):  # It manages none of TensorFlow's.
                    ledger.latest = ledger._found_again(os.fsdecode(_unescaped(found[1])))
                    return ledger
                content, _ = manifest.decoded(text, ledger._path, FORMAT)
                ledger.latest = _plain_name(fields.field(content, "latest", str))
                ledger.last_spared = fields.field(content, "last_spared", int)
                for entry in fields.items(content, "managed", dict):
                    name = _plain_name(fields.field(entry, "name", str))
                    ledger.managed[name] = fields.field(entry, "time", int)
        except DataLossError as damage:
            advice = "Delete this list; the checkpoints are then found by their names."
            raise DataLossError(None, None, f"{damage}\n{advice}") from None
        return ledger

    def _found_again(self, path: str) -> str:
        """TensorFlow may have written a whole path, and the directory may have moved since."""
        require("\0" not in path, "it names no checkpoint")
        name = re.split(r"[/\\]", path)[-1]
        return name if self.exists(name) else path

    def exists(self, name: str) -> bool:
        return gfile.exists(join(self._directory, name + INDEX))

    def newest(self, stem: str | None = None) -> str | None:
        """Of the checkpoints `stem-NUMBER`, or of all. If the list has none, the files tell."""
        listed = [name for name in (self.latest, *reversed(self.managed)) if name]
        for name in listed:
            if (stem is None or is_numbered(name, stem)) and self.exists(name):
                return name
        lasts = {stem_of(name): name for name in numbered(self._directory, stem)}
        return max(lasts.values(), key=self._time_of, default=None)

    def _time_of(self, name: str) -> int:
        return gfile.stat(join(self._directory, name + INDEX)).mtime_nsec

    def write(self) -> None:
        managed = [{"name": name, "time": time} for name, time in self.managed.items()]
        content = {"latest": self.latest, "managed": managed, "last_spared": self.last_spared}
        if self._directory:
            gfile.makedirs(self._directory)
        try:
            manifest.write(self._path, FORMAT, content)
        except OpError as failure:
            if not is_in_use(failure):
                raise
            self._overwrite(manifest.encoded(FORMAT, content))

    def _overwrite(self, text: bytes) -> None:
        """Windows lets an open file be written. One write that covers the old text does it."""
        storage, inner = locate(self._path)
        with translated(self._path), Path(inner).open("r+b") as file:
            file.write(text.ljust(storage.stat(inner).length))
            storage.sync_file(file)


def numbered(directory: str, stem: str | None) -> dict[str, int]:
    """The checkpoints `stem-NUMBER` that are there, with their numbers, in that order."""
    try:
        entries = gfile.listdir(directory)
    except (NotFoundError, UnimplementedError):  # A web server lists nothing.
        return {}
    pattern = f"({'.+?' if stem is None else re.escape(stem)}{NUMBER}){re.escape(INDEX)}"
    found = [match for entry in entries if (match := re.fullmatch(pattern, entry))]
    found.sort(key=lambda match: (int(match[2]), int(match[3] or 0)))
    return {match[1]: int(match[2]) for match in found}


def is_numbered(name: str, stem: str) -> bool:
    return re.fullmatch(re.escape(stem) + NUMBER, name) is not None


def stem_of(name: str) -> str:
    return re.sub(f"{NUMBER}$", "", name)


def _unescaped(text: bytes) -> bytes:
    """A string of protocol buffers' text format."""
    return re.sub(
        rb"\\([0-3][0-7]{2})|\\(.)", lambda x: bytes([int(x[1], 8)]) if x[1] else x[2], text
    )


def _is_plain(name: str) -> bool:
    """A manager deletes by these names, so none may lead out of the directory."""
    return os.path.basename(name) == name and "\0" not in name  # noqa: PTH119


def check_name(name: str) -> None:
    if not _is_plain(name):
        raise error(ValueError, f"the name of a checkpoint cannot be a path, as {name!r} is")


def _plain_name(name: str) -> str:
    require(name and _is_plain(name), f"{name!r} is not the name of a checkpoint")
    return name
