"""Write a release's files so that none is ever half written, and none is lost."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from wheelgate._src.base.files import file_digest
from wheelgate._src.base.state import state_folder

EXTRA_FOLDER = "extra_wheels"


def write_atomically(path: Path, content: bytes) -> None:
    """A link stays a link, and a file keeps its permissions."""
    path = Path(os.path.realpath(path))
    partial = _partial(path)
    partial.write_bytes(content)
    with suppress(FileNotFoundError):
        shutil.copymode(path, partial)
    partial.replace(path)


def copy_into(folder: Path, file: Path) -> Path:
    """Copy a file. One that holds its name with other bytes is set aside."""
    destination = folder / file.name
    partial = _partial(destination)
    shutil.copyfile(file, partial)
    if destination.exists() and file_digest(destination) != file_digest(partial):
        set_aside(folder, [destination])
    return partial.replace(destination)


def set_aside(folder: Path, entries: list[Path]) -> Path:
    """Move some of a folder's entries to one in .wheelgate/earlier/, named for their content."""
    files = sorted(
        each for entry in entries for each in [entry, *entry.rglob("*")] if each.is_file()
    )
    listing = ascii([(str(each.relative_to(folder)), file_digest(each)) for each in files])
    name = hashlib.sha256(listing.encode()).hexdigest()[:12]
    destination = state_folder(folder) / "earlier" / name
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
