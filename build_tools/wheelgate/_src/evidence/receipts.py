"""Proof that given bytes ran somewhere. Each is a small file, so folders merge by copying."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from wheelgate._src.base.errors import InputError
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.output import write_atomically
from wheelgate._src.project.discovery import Project
from wheelgate._src.project.targets import Target, target_of
from wheelgate._src.project.tests import find_tests

PASSED, FAILED, NOT_RUN, CHANGED = "passed", "failed", "not run", "changed"
NATIVE, EMULATED = "native", "emulated"
_FORMAT = 2
_SUFFIX = ".receipt.json"


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """All but `passed` and `emulator` is its key."""

    file: str
    sha256: str
    interpreter: str
    platform: str
    variant: str  # an extra or the lowest dependencies; empty for the plain run
    command: tuple[str, ...]  # the tests, before their placeholders expand
    passed: bool
    emulator: str | None = None  # qemu, wine or node; None for a native run

    @property
    def where(self) -> str:
        return ", ".join(filter(None, [f"{self.interpreter} on {self.platform}", self.variant]))

    @property
    def target(self) -> Target | None:
        """None for an sdist, whose tests do not go by targets."""
        python = re.match(r"CPython 3\.(\d+)\.\d+(t?)", self.interpreter)
        if not python or not self.file.endswith(".whl"):
            return None
        return target_of(f"cp3{python[1]}{python[2]}", self.platform)


@dataclass(frozen=True)
class Verdict:
    """`status` is passed, failed, not run, or changed: there are receipts only for other bytes."""

    status: str
    where: tuple[str, ...] = ()
    emulated: tuple[str, ...] = ()  # those of `where` that are not native

    @property
    def run(self) -> str | None:
        """Native if any of its runs was."""
        return None if not self.where else EMULATED if self.where == self.emulated else NATIVE


def write_receipt(folder: Path, receipt: Receipt) -> None:
    """Replace this run's earlier receipt.

    The outcome is part of the name, so copying another machine's pass cannot overwrite a failure.
    """
    run = EMULATED if receipt.emulator else NATIVE
    text = json.dumps({"format": _FORMAT, **asdict(receipt), "run": run}, indent=2)
    write_atomically(_path(folder, receipt, receipt.passed), f"{text}\n".encode())
    _path(folder, receipt, not receipt.passed).unlink(missing_ok=True)


def withdraw_failure(folder: Path, receipt: Receipt) -> None:
    """Remove this run's earlier failure, and record no pass."""
    _path(folder, receipt, passed=False).unlink(missing_ok=True)


def _path(folder: Path, receipt: Receipt, passed: bool) -> Path:
    values = {**asdict(receipt), "passed": None}
    del values["emulator"]  # a run replaces its receipt of format 1 too
    key = json.dumps(values, sort_keys=True)
    stem = f"{receipt.file[:150]}.{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    return folder / f"{stem}.{PASSED if passed else FAILED}{_SUFFIX}"


def read_receipts(folder: Path) -> list[Receipt]:
    """Those at any depth, as each job's artifact may lie in a folder of its own."""
    return [_read(path) for path in sorted(folder.rglob(f"[!.]*{_SUFFIX}"))]


def verdicts(project: Project, receipts: Path) -> dict[str, Verdict]:
    """What the receipts say of each of a project's files, as it is now."""
    digests = {path.name: file_digest(path) for path in project.files}
    known = [each for each in read_receipts(receipts) if each.file in digests]
    targets = filter(None, (each.target for each in known))
    tests = find_tests(project.settings, project.checkout, targets)

    def is_current(receipt: Receipt) -> bool:
        """Any tests include the imports, which are all that a project without them needs."""
        target = None if project.is_fallback(receipt.file) else receipt.target
        key = tests[target].key if target else project.settings.smoke_command
        return receipt.command == key or (receipt.passed and not key)

    return {
        name: _verdict([each for each in known if each.file == name], digest, is_current)
        for name, digest in digests.items()
    }


def _verdict(named: list[Receipt], digest: str, is_current: Callable[[Receipt], bool]) -> Verdict:
    """A pass counts only for today's tests. A failure stands until they pass in its place."""
    own = [each for each in named if each.sha256 == digest]
    passes = [each for each in own if each.passed and is_current(each)]
    commands = {(each.where, each.command) for each in passes}
    failures = [
        each
        for each in own
        if not each.passed
        if is_current(each)
        or (each.where, each.command) in commands
        or each.where not in _places(passes)
    ]
    if shown := failures or passes:
        emulated = _places(each for each in shown if each.emulator)
        return Verdict(FAILED if failures else PASSED, _places(shown), emulated)
    return Verdict(CHANGED if named and not own else NOT_RUN)


def _places(receipts: Iterable[Receipt]) -> tuple[str, ...]:
    return tuple(sorted({each.where for each in receipts}))


def _read(path: Path) -> Receipt:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] == 1:
            stored["emulator"] = "qemu" if "qemu" in stored["interpreter"] else None
        elif stored["format"] != _FORMAT:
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
