"""The user's cache: wheels under a key of all that went into them, and the compiler."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from wheelgate._build.job import Job
from wheelgate._files import file_digest

_BUILDS_KEPT = 64


def cache_folder() -> Path:
    chosen = os.environ.get("WHEELGATE_CACHE_DIR")
    return Path(chosen).absolute() if chosen else user_cache_path("wheelgate", appauthor=False)


def reuse_or_build(
    job: Job, inputs: object, build: Callable[[], list[Path]]
) -> tuple[list[Path], bool]:
    """The wheels for these inputs, and whether they are those of an earlier build."""
    if not job.reuse:
        return build(), False
    own_code = [file_digest(each) for each in sorted(Path(__file__).parent.glob("*.py"))]
    key = hashlib.sha256(json.dumps([own_code, inputs], sort_keys=True).encode()).hexdigest()
    entry = cache_folder() / "wheels" / key
    with locked(entry.parent):
        if wheels := _intact(entry):
            entry.touch()
            folder = job.new_folder()
            return [Path(shutil.copy(each, folder)) for each in wheels], True
    wheels = build()
    with locked(entry.parent):
        with filling(entry) as folder:
            digests = {each.name: file_digest(Path(shutil.copy(each, folder))) for each in wheels}
            (folder / "digests.json").write_text(json.dumps(digests), encoding="utf-8")
        entries = sorted(entry.parent.iterdir(), key=lambda each: each.stat().st_mtime)
        for stale in entries[:-_BUILDS_KEPT]:
            shutil.rmtree(stale)
    return wheels, False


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


def _intact(entry: Path) -> list[Path]:
    try:
        digests = json.loads((entry / "digests.json").read_text(encoding="utf-8"))
        if all(file_digest(entry / name) == digest for name, digest in digests.items()):
            return [entry / name for name in digests]
    except (OSError, ValueError):
        pass  # a missing or damaged entry is built again
    return []
