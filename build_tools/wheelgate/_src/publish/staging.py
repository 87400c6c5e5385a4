"""The folder that another uploader empties into the index."""

import re
from collections.abc import Sequence
from pathlib import Path

from wheelgate._src.base.errors import InputError
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.output import copy_into, set_aside
from wheelgate._src.publish.files import File

_PARTIAL = re.compile(r"\.(.+)\.\d+\.partial")


def require_unused(folder: Path, files: Sequence[File]) -> None:
    """It may hold only what an earlier run staged of this release, whole or in part."""
    homes = {home for it in _sources(files) for home in (it.parent, it.resolve().parent)}
    if folder.exists() and any(map(folder.samefile, homes)):
        raise InputError(f"{folder} holds the release itself. Name another folder to stage it in.")
    names = {path.name for path in _sources(files)}
    for entry in sorted(folder.iterdir()) if folder.exists() else []:
        name = partial[1] if (partial := _PARTIAL.fullmatch(entry.name)) else entry.name
        if name not in names or not entry.is_file():
            raise InputError(
                f"{folder} is not empty, and {entry.name} would be uploaded too. Name another."
            )


def stage(folder: Path, files: Sequence[File], missing: Sequence[File]) -> None:
    """The folder ends with all of `missing`, or with nothing."""
    folder.mkdir(parents=True, exist_ok=True)
    for source in _sources(files):
        earlier = folder / source.name
        if earlier.exists() and file_digest(earlier) != file_digest(source):
            set_aside(folder, [earlier])
    _empty(folder, files)
    try:
        for file in missing:
            if file_digest(copy_into(folder, file.path)) != file.sha256:
                raise InputError(f"{file.name} has changed since its check. Test it again.")
            for each in file.attestations:
                copy_into(folder, each)
    except BaseException:
        _empty(folder, files)
        raise


def _empty(folder: Path, files: Sequence[File]) -> None:
    require_unused(folder, files)
    for entry in list(folder.iterdir()):
        entry.unlink()


def _sources(files: Sequence[File]) -> list[Path]:
    return [each for file in files for each in (file.path, *file.attestations)]
