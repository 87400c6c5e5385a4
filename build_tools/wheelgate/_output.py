"""Write a release's files so that none is ever half written, and none is lost."""

import hashlib
import os
import shutil
from pathlib import Path

from wheelgate._files import EXTRA_FOLDER, file_digest

LOGS_FOLDER = "release_logs"
MANIFEST_FOLDER = "release_manifest"
RECEIPTS_FOLDER = "smoke_receipts"
OWN_FOLDERS = (LOGS_FOLDER, EXTRA_FOLDER, MANIFEST_FOLDER, "smoke_logs", RECEIPTS_FOLDER)


def beside(folder: Path, name: str) -> Path:
    return folder.resolve().parent / name


def is_output(name: str) -> bool:
    """Whether a file, named from its project's folder, is one that a release writes there."""
    top = name.partition("/")[0]
    built = top in ("dist", "wheelhouse") and name.endswith((".whl", ".tar.gz"))
    return built or top in OWN_FOLDERS


def write_atomically(path: Path, content: bytes) -> None:
    partial = _partial(path)
    partial.write_bytes(content)
    partial.replace(path)


def copy_into(folder: Path, file: Path) -> Path:
    """Copy a file. One that holds its name with other bytes moves to extra_wheels/."""
    destination = folder / file.name
    partial = _partial(destination)
    shutil.copyfile(file, partial)
    if destination.exists() and file_digest(destination) != file_digest(partial):
        set_aside(folder, [destination])
    return partial.replace(destination)


def set_aside(folder: Path, entries: list[Path]) -> Path:
    """Move some of a folder's entries to a folder in extra_wheels/, named for their content."""
    files = sorted(
        each for entry in entries for each in [entry, *entry.rglob("*")] if each.is_file()
    )
    listing = ascii([(str(each.relative_to(folder)), file_digest(each)) for each in files])
    name = f"earlier-{hashlib.sha256(listing.encode()).hexdigest()[:12]}"
    destination = beside(folder, EXTRA_FOLDER) / name
    destination.mkdir(parents=True, exist_ok=True)
    for entry in entries:
        twin = destination / entry.name
        if twin.is_dir():  # the same content, set aside before
            shutil.rmtree(twin)
        shutil.move(entry, twin)
    return destination


def _partial(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{os.getpid()}.partial")
