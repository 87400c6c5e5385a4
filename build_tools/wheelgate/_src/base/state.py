"""`.wheelgate/`, beside a release's folder: all that wheelgate writes but the release itself.

It is hidden so that no build backend takes it for a package, and git ignores it.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.progress import progress

STATE_FOLDER = ".wheelgate"
_LOCK_SECONDS = 10
# The folders of layout 1, which lay beside the release's: the files in each, and their new place.
_LAYOUT_1 = {
    "smoke_receipts": (("*.receipt.json", "builds/*.json"), "receipts"),
    "release_manifest": (("manifest.json", "SHA256SUMS"), "manifest"),
    "release_logs": (("*.log", "release.json"), "logs"),
    "smoke_logs": (("*.log",), "logs"),
}


def state_folder(dist: Path) -> Path:
    """Made on first use."""
    folder = dist.resolve().parent / STATE_FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    if not (ignore := folder / ".gitignore").exists():
        ignore.write_text("*\n", encoding="utf-8")
    _migrate(folder)
    return folder


def logs_folder(dist: Path, named: Path | None = None) -> Path:
    return Path(named).absolute() if named else state_folder(dist) / "logs"


def receipts_folder(dist: Path, named: Path | None = None) -> Path:
    return Path(named).absolute() if named else state_folder(dist) / "receipts"


def scratch_folder(dist: Path) -> Path:
    """On the release's own file system, so that a finished file moves there in one step."""
    folder = state_folder(dist) / "scratch"
    folder.mkdir(exist_ok=True)
    return folder


@contextmanager
def exclusively(dist: Path) -> Iterator[None]:
    """Keep other runs from changing a release's folder. A stage may take it again inside."""
    lock = FileLock(state_folder(dist) / "lock", is_singleton=True)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        progress(f"waiting for another wheelgate run in {dist.resolve().parent}")
        try:
            held = lock.acquire(_LOCK_SECONDS)
        except Timeout:
            raise ToolError(
                f"Another wheelgate run holds the lock {lock.lock_file}. Let it end, or stop it."
            ) from None
    with held:
        yield


def _migrate(state: Path) -> None:
    """Only wheelgate's own files move, so a user's folder of the same name stays."""
    for name, (patterns, place) in _LAYOUT_1.items():
        old = state.with_name(name)
        for file in [each for pattern in patterns for each in old.rglob(pattern)]:
            new = state / place / file.relative_to(old)
            new.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # another run has just moved it
                shutil.move(file, new)
            with suppress(OSError):  # a folder goes with its last file
                for folder in file.relative_to(state.parent).parents[:-1]:
                    (state.parent / folder).rmdir()
