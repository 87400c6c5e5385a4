"""What made each file, kept among the smoke receipts so that it travels with them to `publish`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from wheelgate._src.base.errors import InputError
from wheelgate._src.base.output import write_atomically

_FORMAT = 2  # 1 had no packages

Role = Literal["interpreter", "headers", "compiler", "library", "bundled"]


@dataclass(frozen=True, kw_only=True)
class Provisioned:
    """A package of conda-forge that a build used. The wheel holds code of a "bundled" one."""

    name: str
    version: str
    build: str
    subdir: str
    sha256: str
    license: str
    role: Role


@dataclass(frozen=True, kw_only=True)
class BuildRecord:
    file: str
    sha256: str
    builder: str
    tools: Mapping[str, str]
    packages: tuple[Provisioned, ...] = ()
    sdist_sha256: str | None = None  # of a wheel
    stands_in: bool = False  # a rehearsal fell back to this builder, or this way of building
    commit: str | None = None  # of an sdist
    uncommitted: tuple[str, ...] = ()


def write_record(receipts: Path, record: BuildRecord) -> None:
    path = receipts / "builds" / f"{record.sha256}.json"
    text = json.dumps({"format": _FORMAT, **asdict(record)}, indent=2)
    write_atomically(path, f"{text}\n".encode())


def read_record(receipts: Path, sha256: str) -> BuildRecord | None:
    """None for a file that another tool built. CI artifacts may lie in folders of their own."""
    for path in sorted(receipts.rglob(f"builds/{sha256}.json")):
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > _FORMAT:
                raise InputError(f"{path} was written by a newer wheelgate. Upgrade this one.")
            return BuildRecord(
                file=stored["file"],
                sha256=sha256,
                builder=stored["builder"],
                tools=dict(stored["tools"]),
                packages=tuple(Provisioned(**each) for each in stored.get("packages", ())),
                sdist_sha256=stored["sdist_sha256"],
                stands_in=bool(stored.get("stands_in")),
                commit=stored["commit"],
                uncommitted=tuple(stored["uncommitted"]),
            )
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{path} is not a build record. Build the file again.") from error
    return None
