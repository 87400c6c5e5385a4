"""The publish stage. Publishing cannot be undone, so all that can fail comes first."""

import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from pypi_simple import PYPI_SIMPLE_ENDPOINT

from wheelgate._src.base.errors import InputError, SettingsError
from wheelgate._src.base.output import copy_into
from wheelgate._src.base.report import FileResult, Finding, Report, Severity
from wheelgate._src.base.state import logs_folder, receipts_folder, state_folder
from wheelgate._src.check.stage import check
from wheelgate._src.evidence.receipts import verdicts
from wheelgate._src.evidence.records import read_record
from wheelgate._src.indexes.repository import Repository, find_repository
from wheelgate._src.project.git import read_checkout
from wheelgate._src.project.selection import running_target, select_targets
from wheelgate._src.project.settings import Settings, load_settings
from wheelgate._src.publish import loopback, preflight
from wheelgate._src.publish.files import File, pin_files
from wheelgate._src.publish.manifest import write_manifest
from wheelgate._src.publish.transfer import Transfer

DEFAULT_PATIENCE = 660  # PyPI's pages may be cached for ten minutes
_FIRST_READ_PATIENCE = 15  # an index that is down before anything was sent is not waited for


@dataclass(frozen=True, kw_only=True)
class PublishReport(Report):
    """`upload_url` is None for a rehearsal. `install` is set once the release is out."""

    upload_url: str | None = None
    install: str | None = None


@dataclass
class _Run:
    """What has been found so far, and what became of each file."""

    files: Sequence[File]
    settings: Settings
    findings: list[Finding] = field(default_factory=list)
    statuses: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def refused(self) -> bool:
        return any(each.severity is Severity.ERROR for each in self.findings)

    def judge(self, findings: Iterable[Finding]) -> None:
        self.findings += [each for each in findings if not self.settings.ignores(each)]

    def report(self, repository: Repository | None, install: str | None = None) -> PublishReport:
        files = [
            FileResult(each.name, self.statuses.get(each.name, "not sent"), size=each.size)
            for each in self.files
        ]
        return PublishReport(
            stage="publish",
            findings=tuple(self.findings),
            files=tuple(files),
            notes=tuple(self.notes),
            upload_url=repository.upload_url if repository else None,
            install=install,
        )


def publish(
    dist: Path | str,
    settings: Settings | None = None,
    *,
    repository: str | None = None,
    index_url: str | None = None,
    targets: Sequence[str] = (),
    allow_not_run: bool = False,
    dry_run: bool = False,
    stage_into: Path | str | None = None,
    receipts: Path | None = None,
    patience: float = DEFAULT_PATIENCE,
) -> PublishReport:
    """Check a release, upload what the index lacks, and read it back.

    With no `repository` this is a rehearsal on loopback, which requires only `targets` (by default
    the running CPython's). `stage_into` copies the missing files there, for another uploader.
    """
    dist, settings = Path(dist), settings or load_settings()
    stage_into = Path(stage_into) if stage_into else None
    real = real_repository(settings, repository, index_url, targets)
    if stage_into and stage_into.exists() and any(stage_into.iterdir()):
        raise InputError(
            f"{stage_into} is not empty, and all in it would be uploaded. Name another."
        )
    run = _Run(pin_files(dist), settings)
    required = settings if real else rehearsal_settings(settings, targets)
    run.findings += check(dist, required).findings
    if not run.refused:
        not_run = Severity.ERROR if real and not allow_not_run else Severity.WARNING
        _judge_files(run, dist, receipts_folder(dist, receipts), bool(real), not_run)
    if run.refused:
        return run.report(real)

    log = logs_folder(dist) / "publish.log"
    log.unlink(missing_ok=True)
    with nullcontext(real) if real else loopback.loopback_index() as destination:
        transfer = Transfer(destination, patience, log)
        missing = _judge_index(run, transfer)
        if run.refused:
            return run.report(real)
        if dry_run or stage_into:
            _plan(run, missing, stage_into, real)
            return run.report(real)
        _upload(run, missing, transfer)
        install = None if run.refused else _conclude(run, transfer)
    return run.report(real, None if run.refused else install)


def read_back(
    dist: Path | str,
    repository: str,
    *,
    index_url: str | None = None,
    patience: float = DEFAULT_PATIENCE,
) -> PublishReport:
    """Wait until the index lists every file of `dist`, and compare each SHA-256."""
    real = find_repository(repository, index_url)
    run = _Run(pin_files(Path(dist)), Settings())
    try:
        (_,) = {each.release for each in run.files}
    except ValueError as error:
        raise InputError(f"{dist} is not one release. `wheelgate check` tells why.") from error
    run.findings += Transfer(real, patience, Path(os.devnull)).read_back(run.files)
    faults = {each.file: each.rule for each in run.findings}
    for file in run.files:
        run.statuses[file.name] = "differs or is missing" if file.name in faults else "verified"
    return run.report(real, None if faults else _install_command(run.files, real))


def real_repository(
    settings: Settings, name: str | None, index_url: str | None, targets: Sequence[str]
) -> Repository | None:
    """The repository of a real release, once the arguments allow one. None for a rehearsal."""
    if name is None:
        if index_url:
            raise InputError("--index-url goes with --repository. A rehearsal has its own index.")
        return None
    if targets:
        raise InputError("A real release needs every target. Drop --targets, or --repository.")
    if not settings.targets:
        raise SettingsError(
            f"A real release needs `targets` in [tool.wheelgate] of {settings.project}, so that "
            "no platform goes missing unnoticed. `wheelgate init` writes a list."
        )
    return find_repository(name, index_url)


def rehearsal_settings(settings: Settings, targets: Sequence[str]) -> Settings:
    """The settings with the targets that a rehearsal requires."""
    if targets:
        return replace(settings, targets=tuple(map(str, select_targets(targets, settings.targets))))
    running = running_target().identifier
    return replace(settings, targets=(running,) if running in settings.targets else ())


def _judge_files(run: _Run, dist: Path, receipts: Path, real: bool, not_run: Severity) -> None:
    found = {each.name: read_record(receipts, each.sha256) for each in run.files}
    records = {name: record for name, record in found.items() if record}
    sdist = next((found[each.name] for each in run.files if not each.is_wheel), None)
    smoke = verdicts(dist, run.settings, receipts)
    run.judge(preflight.judge_lineage(run.files, records))
    run.judge(preflight.judge_receipts(run.files, smoke, records, not_run))
    checkout = read_checkout(run.settings.project) if real else None
    if real:
        version = run.files[0].release[1]
        run.judge(preflight.judge_source(version, run.settings.tag_prefix or "v", checkout, sdist))
    if not run.refused:
        commit = sdist.commit if sdist else checkout.commit if checkout else None
        folder = state_folder(dist) / "manifest"
        write_manifest(folder, run.files, records, smoke, commit)
        run.notes.append(f"SHA256SUMS and manifest.json are in {folder}.")


def _judge_index(run: _Run, transfer: Transfer) -> list[File]:
    """Returns the files that the index lacks."""
    held = transfer.held(run.files, min(transfer.patience, _FIRST_READ_PATIENCE))
    quota = run.settings.index.max_project_size
    run.findings += preflight.judge_names(run.files, held)
    run.judge(preflight.judge_room(run.files, held, quota, transfer.repository.is_pypi))
    for file in run.files:
        if file.name in held and held[file.name].sha256 == file.sha256:
            run.statuses[file.name] = "already there"
    return [each for each in run.files if each.name not in held]


def _plan(run: _Run, missing: Sequence[File], folder: Path | None, real: Repository | None) -> None:
    for file in missing:
        run.statuses[file.name] = "staged" if folder else "would upload"
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        for path in [each for file in missing for each in (file.path, *file.attestations)]:
            copy_into(folder, path)
    where = real.upload_url if real else "an index on loopback"
    run.notes.append(
        f"Nothing was uploaded. {len(missing)} of {len(run.files)} files are to go to {where}."
    )


def _upload(run: _Run, missing: Sequence[File], transfer: Transfer) -> None:
    for file in missing:
        run.findings += transfer.send(file)
        if run.refused:
            count = len(run.statuses)
            run.notes.append(f"{count} of {len(run.files)} files are known to be on the index.")
            return
        run.statuses[file.name] = "uploaded"
    run.findings += transfer.read_back(run.files)


def _conclude(run: _Run, transfer: Transfer) -> str | None:
    """Returns the command that installs the release."""
    repository = transfer.repository
    if not repository.on_loopback:
        run.notes.append(f"{repository.index_url} lists every file, each with its SHA-256.")
        return _install_command(run.files, repository)
    run.notes.append("This was a rehearsal against an index on loopback: nothing was published.")
    wheel = loopback.installable(run.files)
    if wheel is None:
        run.notes.append("No wheel suits this Python, so pip installed none.")
        return None
    run.findings += loopback.install_from(repository, wheel, transfer.log)
    return shlex.join(["pip", "install", str(wheel.path)])


def _install_command(files: Sequence[File], repository: Repository) -> str:
    project, version = files[0].release
    elsewhere = repository.index_url != PYPI_SIMPLE_ENDPOINT
    index = ["--index-url", repository.index_url] if elsewhere else []
    return shlex.join(["pip", "install", *index, f"{project}=={version}"])
