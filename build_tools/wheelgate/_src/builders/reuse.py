"""The user's cache: wheels under a key of all that went into them, and the compiler."""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path

from wheelgate._src.base.cache import cache_folder, filling, locked
from wheelgate._src.base.files import file_digest
from wheelgate._src.builders.job import Job

_BUILDS_KEPT = 64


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


def _intact(entry: Path) -> list[Path]:
    try:
        digests = json.loads((entry / "digests.json").read_text(encoding="utf-8"))
        if all(file_digest(entry / name) == digest for name, digest in digests.items()):
            return [entry / name for name in digests]
    except (OSError, ValueError):
        pass  # a missing or damaged entry is built again
    return []
