"""The files of a release as they lie in a folder."""

import hashlib
from pathlib import Path

from wheelgate._src.base.errors import InputError

_SUFFIXES = (".whl", ".tar.gz")


def release_files(dist: Path) -> list[Path]:
    """The wheels in order of name, then the sdist: the order in which to upload them."""
    if not dist.is_dir():
        state = "is not a folder" if dist.exists() else "does not exist"
        raise InputError(f"{dist} {state}. Name the folder that holds the wheels and the sdist.")
    paths = [path for path in _visible(dist) if _is_release_file(path)]
    if not paths:
        raise InputError(
            f"{dist} holds no wheel and no sdist. Build them, or gather them from subfolders "
            "with `wheelgate collect`."
        )
    return sorted(paths, key=lambda path: (path.suffix != ".whl", path.name))


def stray_files(dist: Path) -> list[Path]:
    """What is neither part of the release nor a checksum, signature or attestation of it."""
    return [
        path
        for path in _visible(dist)
        if not _is_release_file(path)
        and not path.name.endswith((".attestation", ".asc", ".sigstore.json", "SHA256SUMS"))
    ]


def file_digest(path: Path) -> str:
    """The SHA-256 in hexadecimal."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _is_release_file(path: Path) -> bool:
    return path.name.endswith(_SUFFIXES) and not path.is_dir()
