"""The publish stage. Publishing cannot be undone, so all that can fail comes first."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pypi_simple import PYPI_SIMPLE_ENDPOINT

from wheelgate._src.api.releases import Baseline
from wheelgate._src.base.errors import InputError, Interrupted, Unfinished, WheelgateError
from wheelgate._src.base.files import release_files
from wheelgate._src.base.quoting import command_line
from wheelgate._src.base.report import FileResult, Finding, Report, Severity
from wheelgate._src.base.state import exclusively, logs_folder, receipts_folder, state_folder
from wheelgate._src.check.rules.history import closure
from wheelgate._src.check.stage import check_project
from wheelgate._src.evidence.receipts import verdicts
from wheelgate._src.evidence.records import read_record
from wheelgate._src.indexes.repository import Repository, find_repository
from wheelgate._src.project.discovery import Project, find_projects
from wheelgate._src.project.git import read_checkout
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.tags import tag_scheme
from wheelgate._src.publish import loopback, preflight, rules, staging
from wheelgate._src.publish.files import File, pin_files
from wheelgate._src.publish.manifest import write_manifest
from wheelgate._src.publish.mode import (
    FIRST_READ_PATIENCE,
    real_baseline,
    real_repository,
    rehearsal_settings,
    require_targets,
)
from wheelgate._src.publish.transfer import Transfer

DEFAULT_PATIENCE = 660  # PyPI's pages may be cached for ten minutes
_LAST_LOOK_SECONDS = 4  # a CI service kills a cancelled job soon after it asks
_RESUME = "To finish, run the same command again: it sends only what is missing."


@dataclass(frozen=True, kw_only=True)
class PublishReport(Report):
    """`upload_url` is None for a rehearsal. `install` is set once the release is out."""

    upload_url: str | None = None
    install: str | None = None


@dataclass
class _Run:
    """One project's release: what has been found so far, and what became of each file."""

    project: Project
    files: Sequence[File]
    missing: Sequence[File] = ()  # on the index
    findings: list[Finding] = field(default_factory=list)
    statuses: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def judge(self, findings: Iterable[Finding]) -> None:
        self.findings += [each for each in findings if not self.project.settings.ignores(each)]


def publish(
    dist: Path | str,
    settings: Settings | None = None,
    *,
    repository: str | None = None,
    index_url: str | None = None,
    targets: Sequence[str] = (),
    allow_not_run: bool = False,
    allow_no_targets: bool = False,
    dry_run: bool = False,
    stage_into: Path | str | None = None,
    receipts: Path | None = None,
    patience: float = DEFAULT_PATIENCE,
    previous: Path | str | None = None,
) -> PublishReport:
    """Check a release, upload what the index lacks, and read it back.

    With no `repository` this is a rehearsal on loopback, which requires only `targets` (by default
    the running CPython's). `stage_into` copies the missing files there, for another uploader. Of a
    workspace's projects, none is uploaded unless all pass. A real release is compared with
    `previous`, by default the last one on its index. With `allow_no_targets`, that alone tells
    which platforms a project without `targets` needs.
    """
    dist, stage_into = Path(dist), Path(stage_into) if stage_into else None
    release_files(dist)  # before the lock leaves a folder beside a mistyped one
    if receipts and not Path(receipts).is_dir():
        raise InputError(f"There is no folder {receipts}. Receipts lie in .wheelgate/receipts.")
    if index_url and not repository:
        raise InputError("--index-url goes with --repository. A rehearsal has its own index.")
    if previous and not repository:
        raise InputError("--previous goes with --repository. `wheelgate check` takes it alone.")
    real = real_repository(repository, index_url, targets)
    not_run = Severity.ERROR if real and not allow_not_run else Severity.WARNING
    with exclusively(dist):
        runs = [_Run(each, pin_files(each.files)) for each in find_projects(dist, settings)]
        if stage_into:
            staging.require_unused(stage_into, [each for run in runs for each in run.files])
        for run in runs:
            if real and not allow_no_targets:
                require_targets(run.project.settings, [each.name for each in run.files])
            _check(run, bool(real), targets)
        for run in [] if _refused(runs) else runs:
            manifest = state_folder(dist) / "manifest" / (run.project.name * (len(runs) > 1))
            _judge_files(run, receipts_folder(dist, receipts), manifest, bool(real), not_run)
        if _refused(runs):
            return _report(runs, real)

        log = logs_folder(dist) / "publish.log"
        log.unlink(missing_ok=True)
        with nullcontext(real) if real else loopback.loopback_index() as destination:
            transfer = Transfer(destination, patience, log)
            baseline = real_baseline(previous, real, patience) if real else None
            for run in runs:
                _judge_index(run, transfer, baseline)
            if _refused(runs):
                return _report(runs, real)
            if dry_run or stage_into:
                _stage(runs, stage_into, real)
                return _report(runs, real)
            with _accounting(runs, transfer):
                return _report(runs, real, _upload_all(runs, transfer))


def read_back(
    dist: Path | str,
    repository: str,
    *,
    index_url: str | None = None,
    patience: float = DEFAULT_PATIENCE,
) -> PublishReport:
    """Wait until the index lists every file of `dist`, and compare each SHA-256."""
    real = find_repository(repository, index_url)
    projects = find_projects(Path(dist), Settings())
    runs = [_Run(each, pin_files(each.files)) for each in projects]
    for run in runs:
        try:
            (_,) = {each.release for each in run.files}
        except ValueError as error:
            raise InputError(f"{dist} is not one release. `wheelgate check` tells why.") from error
        run.statuses = {each.name: "unconfirmed" for each in run.files}
    transfer = Transfer(real, patience, Path(os.devnull))
    with _accounting(runs, transfer, "verified"):
        for run in runs:
            run.findings += transfer.read_back(run.files)
            faulty = {each.file for each in run.findings}
            for name in run.statuses:
                run.statuses[name] = "differs or is missing" if name in faulty else "verified"
    if _refused(runs):
        runs[-1].notes.append(f"{_tally(runs)} `wheelgate publish` sends those that are missing.")
    return _report(runs, real, _install_command(runs, real))


def _check(run: _Run, real: bool, targets: Sequence[str]) -> None:
    settings = run.project.settings
    if not real:
        with suppress(ValueError):  # a name that `check` is about to refuse
            settings = rehearsal_settings(settings, targets, run.files[0].release[1])
    report = check_project(replace(run.project, settings=settings))
    run.findings += report.findings
    run.notes += report.notes


def _judge_files(run: _Run, receipts: Path, manifest: Path, real: bool, not_run: Severity) -> None:
    project = run.project
    found = {each.name: read_record(receipts, each.sha256) for each in run.files}
    records = {name: record for name, record in found.items() if record}
    sdist = next((found[each.name] for each in run.files if not each.is_wheel), None)
    smoke = verdicts(project, receipts)
    run.judge(preflight.judge_lineage(run.files, records))
    run.judge(preflight.judge_receipts(run.files, smoke, records, not_run))
    checkout = read_checkout(project.settings.project) if real else None
    if real:
        run.judge(preflight.judge_builders(records))
        scheme = tag_scheme(project.settings, project.name)
        run.judge(preflight.judge_source(run.files[0].release[1], scheme, checkout, sdist))
    if not _refused([run]):
        commit = sdist.commit if sdist else checkout.commit if checkout else None
        write_manifest(manifest, run.files, records, smoke, commit)
        run.notes.append(f"SHA256SUMS and manifest.json are in {manifest}.")


def _judge_index(run: _Run, transfer: Transfer, baseline: Baseline | None) -> None:
    held = transfer.held(run.files, min(transfer.patience, FIRST_READ_PATIENCE))
    if held.is_closed:
        run.judge([closure(run.project.name)])
    if baseline and (held or not baseline.is_implied):
        known = set(run.findings)
        compared = check_project(run.project, replace(baseline, listing=held))
        run.findings += [each for each in compared.findings if each not in known]
    quota = run.project.settings.index.max_project_size
    run.findings += preflight.judge_names(run.files, held)
    run.judge(preflight.judge_room(run.files, held, quota, transfer.repository.is_pypi))
    for file in run.files:
        if file.name in held and held[file.name].sha256 == file.sha256:
            run.statuses[file.name] = "already there"
    run.missing = [each for each in run.files if each.name not in held]


def _stage(runs: Sequence[_Run], folder: Path | None, real: Repository | None) -> None:
    if folder:
        files = [each for run in runs for each in run.files]
        staging.stage(folder, files, [each for run in runs for each in run.missing])
    where = real.upload_url if real else "an index on loopback"
    for run in runs:
        run.statuses |= {each.name: "staged" if folder else "would upload" for each in run.missing}
        count = f"{len(run.missing)} of {len(run.files)} files"
        run.notes.append(f"Nothing was uploaded. {count} are to go to {where}.")


@contextmanager
def _accounting(runs: Sequence[_Run], transfer: Transfer, live: str = "uploaded") -> Iterator[None]:
    """However the block is cut short, the caller learns what is on the index."""
    try:
        yield
    except (WheelgateError, OSError, KeyboardInterrupt) as error:
        with suppress(KeyboardInterrupt):  # a second one does not wait for the index
            for run in runs:
                _look_again(run, transfer, live)
        runs[-1].notes.append(f"{_tally(runs)} {_RESUME}")
        report = _report(runs, transfer.repository)
        if isinstance(error, KeyboardInterrupt):
            raise Interrupted(report) from None
        raise Unfinished(str(error), report) from error


def _look_again(run: _Run, transfer: Transfer, live: str) -> None:
    unsure = [each for each in run.files if run.statuses.get(each.name) == "unconfirmed"]
    held = transfer.glance(unsure, _LAST_LOOK_SECONDS) if unsure else None
    for file in unsure:
        if held and file.name in held:
            run.statuses[file.name] = live if held[file.name].sha256 == file.sha256 else "differs"


def _tally(runs: Sequence[_Run]) -> str:
    statuses = [run.statuses.get(each.name) for run in runs for each in run.files]
    live = sum(each in ("already there", "uploaded", "verified") for each in statuses)
    return f"{live} of {len(statuses)} files are known to be on the index."


def _upload_all(runs: Sequence[_Run], transfer: Transfer) -> str | None:
    """Returns the command that installs the release."""
    repository, notes = transfer.repository, runs[-1].notes
    for run in runs:
        _upload(run, transfer)
        if _refused([run]):
            is_lost = any(each.rule == rules.NAME_HELD.name for each in run.findings)
            notes.append(_tally(runs) if is_lost else f"{_tally(runs)} {_RESUME}")
            return None
    if not repository.on_loopback:
        notes.append(f"{repository.index_url} lists every file, each with its SHA-256.")
        return _install_command(runs, repository)
    notes.append("This was a rehearsal against an index on loopback: nothing was published.")
    paths = []
    for run in runs:
        if wheel := loopback.installable(run.files):
            run.findings += loopback.install_from(repository, wheel, transfer.log)
            paths.append(str(wheel.path))
        else:
            notes.append(f"No wheel of {run.project.name} suits this Python, so pip tried none.")
    return command_line(["pip", "install", *paths]) if paths else None


def _upload(run: _Run, transfer: Transfer) -> None:
    for file in run.missing:
        run.statuses[file.name] = "unconfirmed"  # while it is on its way
        run.statuses[file.name], findings = transfer.send(file)
        run.findings += findings
        if findings:
            return
    for finding in transfer.read_back(run.files):
        run.findings.append(finding)
        is_missing = finding.rule == rules.NOT_LISTED.name
        run.statuses[str(finding.file)] = "unconfirmed" if is_missing else "differs"


def _refused(runs: Sequence[_Run]) -> bool:
    return any(each.severity is Severity.ERROR for run in runs for each in run.findings)


def _report(
    runs: Sequence[_Run], repository: Repository | None, install: str | None = None
) -> PublishReport:
    files = [
        FileResult(each.name, run.statuses.get(each.name, "not sent"), size=each.size)
        for run in runs
        for each in run.files
    ]
    return PublishReport(
        stage="publish",
        findings=tuple(each for run in runs for each in run.findings),
        files=tuple(files),
        notes=tuple(each for run in runs for each in run.notes),
        upload_url=repository.upload_url if repository else None,
        install=None if _refused(runs) else install,
    )


def _install_command(runs: Sequence[_Run], repository: Repository) -> str:
    pins = ["{}=={}".format(*run.files[0].release) for run in runs]
    elsewhere = repository.index_url != PYPI_SIMPLE_ENDPOINT
    index = ["--index-url", repository.index_url] if elsewhere else []
    return command_line(["pip", "install", *index, *pins])
