"""Proof that given bytes ran somewhere. Each is a small file, so folders merge by copying."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from wheelgate._src.base.errors import InputError
from wheelgate._src.base.files import file_digest, release_files
from wheelgate._src.base.output import write_atomically
from wheelgate._src.base.state import receipts_folder
from wheelgate._src.project.settings import Settings

PASSED, FAILED, NOT_RUN, CHANGED = "passed", "failed", "not run", "changed"
_FORMAT = 1
_SUFFIX = ".receipt.json"


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """All but `passed` is its key."""

    file: str
    sha256: str
    interpreter: str
    platform: str
    variant: str  # an extra or the lowest dependencies; empty for the plain run
    command: tuple[str, ...]  # smoke-command before {project} expands
    passed: bool

    @property
    def where(self) -> str:
        return ", ".join(filter(None, [f"{self.interpreter} on {self.platform}", self.variant]))


@dataclass(frozen=True)
class Verdict:
    """`status` is passed, failed, not run, or changed: there are receipts only for other bytes."""

    status: str
    where: tuple[str, ...] = ()


def write_receipt(folder: Path, receipt: Receipt) -> None:
    """Replace this run's earlier receipt.

    The outcome is part of the name, so copying another machine's pass cannot overwrite a failure.
    """
    key = json.dumps({**asdict(receipt), "passed": None}, sort_keys=True)
    stem = f"{receipt.file[:150]}.{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    outcome, other = (PASSED, FAILED) if receipt.passed else (FAILED, PASSED)
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"format": _FORMAT, **asdict(receipt)}, indent=2)
    write_atomically(folder / f"{stem}.{outcome}{_SUFFIX}", f"{text}\n".encode())
    (folder / f"{stem}.{other}{_SUFFIX}").unlink(missing_ok=True)


def read_receipts(folder: Path) -> list[Receipt]:
    """Those at any depth, as each job's artifact may lie in a folder of its own."""
    return [_read(path) for path in sorted(folder.rglob(f"[!.]*{_SUFFIX}"))]


def verdicts(dist: Path, settings: Settings, receipts: Path | None = None) -> dict[str, Verdict]:
    """What the receipts say of each file of the release, as it is now."""
    known = read_receipts(receipts_folder(dist, receipts))
    return {
        path.name: _verdict(
            [each for each in known if each.file == path.name], file_digest(path), settings
        )
        for path in release_files(dist)
    }


def _verdict(named: list[Receipt], digest: str, settings: Settings) -> Verdict:
    """A pass counts only for today's command. A failure stands until that passes in its place."""
    own = [each for each in named if each.sha256 == digest]
    passes = [each for each in own if each.passed and each.command == settings.smoke_command]
    mended = set(_places(passes))
    failures = [
        each
        for each in own
        if not each.passed and (each.command == settings.smoke_command or each.where not in mended)
    ]
    if failures:
        return Verdict(FAILED, _places(failures))
    if passes:
        return Verdict(PASSED, _places(passes))
    return Verdict(CHANGED if named and not own else NOT_RUN)


def _places(receipts: Iterable[Receipt]) -> tuple[str, ...]:
    return tuple(sorted({each.where for each in receipts}))


def _read(path: Path) -> Receipt:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != _FORMAT:
            raise InputError(
                f"{path} is a receipt of format {stored['format']}. Upgrade wheelgate."
            )
        values = {field.name: stored[field.name] for field in fields(Receipt)}
        values.update(command=tuple(values["command"]), passed=values["passed"] is True)
        return Receipt(**values)
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{path} is not a whole receipt. Remove it, and run smoke again."
        ) from error
