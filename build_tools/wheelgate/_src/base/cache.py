"""The user's cache, which holds tools, interpreters and earlier builds. It is safe to delete."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path


def cache_folder() -> Path:
    chosen = os.environ.get("WHEELGATE_CACHE_DIR")
    return Path(chosen).absolute() if chosen else user_cache_path("wheelgate", appauthor=False)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder of the cache."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        yield


@contextmanager
def filling(entry: Path) -> Iterator[Path]:
    """A new folder that becomes `entry` once the block has filled it."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        folder = Path(scratch, "entry")
        folder.mkdir()
        yield folder
        shutil.rmtree(entry, ignore_errors=True)
        folder.rename(entry)
