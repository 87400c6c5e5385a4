"""Install each file of a release into fresh environments, and run it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgate._src.api.releases import Baseline, as_baseline
from wheelgate._src.archives import Archive, Distribution, Wheel, read_archives
from wheelgate._src.base.errors import InputError
from wheelgate._src.base.parallel import parallel_map
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import FileResult, Finding, Report, Severity
from wheelgate._src.base.state import logs_folder, receipts_folder
from wheelgate._src.evidence.receipts import (
    FAILED,
    NOT_RUN,
    PASSED,
    Receipt,
    withdraw_failure,
    write_receipt,
)
from wheelgate._src.project.discovery import Project, find_projects
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import Target, parse_target
from wheelgate._src.runners.environment import NotRunError
from wheelgate._src.smoke import rules
from wheelgate._src.smoke.interpreters import Interpreters, is_for
from wheelgate._src.smoke.old_cpu import CpuTooOld
from wheelgate._src.smoke.previous import find_last_release
from wheelgate._src.smoke.steps import run_trial
from wheelgate._src.smoke.trials import Trial, Wishes, list_trials


@dataclass(frozen=True)
class TargetRun:
    """What became of a wheel on one target. `detail` says where it ran, or why it did not."""

    target: str
    file: str
    status: str
    detail: str


@dataclass(frozen=True, kw_only=True)
class SmokeReport(Report):
    """`targets` has each of the project's targets with each wheel that is for it."""

    targets: tuple[TargetRun, ...] = ()


@dataclass(frozen=True)
class _Outcome:
    trial: Trial
    status: str
    findings: list[Finding]


def smoke(
    dist: Path,
    settings: Settings | None = None,
    *,
    pythons: Sequence[Sequence[str]] = (),
    also_pythons: Sequence[Sequence[str]] = (),
    sdist: bool = True,
    extras: bool = False,
    lowest: bool = False,
    allow_not_run: bool = False,
    receipts: Path | None = None,
    logs: Path | None = None,
    previous: Baseline | Path | str | None = None,
    index_url: str | None = None,
) -> SmokeReport:
    """Run each wheel in the folder `dist` on the project's targets, and the sdist on one.

    With no targets, every CPython here that fits is used, or else one that is fetched. Wheels for
    other machines run under qemu, wine or node. `pythons` replaces those interpreters, and
    `also_pythons` adds to them. Each is a command, so it may start with an emulator. `extras` and
    `lowest` add a run for each extra and one with the lowest declared dependencies. Extensions are
    compared with those of `previous`, which is named as for `check`, and whose code runs too.
    If no wheel runs here, that refuses the release unless `allow_not_run`.
    """
    dist = Path(dist)
    projects = find_projects(dist, settings)
    receipts, logs = receipts_folder(dist, receipts), logs_folder(dist, logs)
    if any(each.resolve().is_relative_to(dist.resolve()) for each in (receipts, logs)):
        raise InputError(f"Receipts and logs must lie outside {dist}, which gets uploaded.")
    archives = {each.name: read_archives(each.files) for each in projects}
    wheels = [each for own in archives.values() for each in own if isinstance(each, Wheel)]
    interpreters = Interpreters(pythons, also_pythons)
    wishes = Wishes(sdist=sdist, extras=extras, lowest=lowest, old_cpu=not pythons)
    trials = [
        trial
        for project in projects
        for trial in list_trials(project, archives[project.name], wheels, interpreters, wishes)
    ]
    baseline = as_baseline(previous, index_url)
    with ExitStack() as downloads:
        last = {name: find_last_release(own, baseline, downloads) for name, own in archives.items()}
        trials = [replace(each, last_release=last[each.project.name]) for each in trials]
        outcomes = parallel_map(lambda trial: _attempt(trial, receipts, logs), trials)

    findings, runs = interpreters.findings, list[TargetRun]()
    files: list[FileResult] = []
    not_run = Severity.WARNING if allow_not_run else Severity.ERROR
    for project in projects:
        own = [each for each in outcomes if each.trial.project is project]
        results = [_result(each, own, interpreters, sdist) for each in archives[project.name]]
        files += results
        findings += _findings(project, archives[project.name], own, results, not_run)
        runs += (
            _target_run(target, wheel, own, interpreters)
            for target in map(parse_target, project.settings.targets)
            for wheel in archives[project.name]
            if isinstance(wheel, Wheel) and is_for(wheel, target)
        )
    notes = [each.note for each in projects]
    notes += [f"The full logs are in {logs}."] * any(each.status == FAILED for each in outcomes)
    return SmokeReport(
        stage="smoke",
        findings=tuple(findings),
        files=tuple(files),
        notes=tuple(notes),
        targets=tuple(runs),
    )


def _attempt(trial: Trial, receipts: Path, logs: Path) -> _Outcome:
    file, interpreter = trial.file.file, trial.interpreter
    progress(f"running {file} under {trial}")
    log = logs / file / (re.sub(r"[^\w.]+", "-", f"{trial} {interpreter.platform}")[:200] + ".log")
    log.unlink(missing_ok=True)
    try:
        digest, findings = run_trial(trial, log)
    except CpuTooOld:
        if newer := trial.old_cpus[1:]:
            return _attempt(replace(trial, interpreter=newer[0], old_cpus=newer), receipts, logs)
        return _Outcome(trial, NOT_RUN, [])
    except NotRunError as reason:
        warning = rules.NOT_RUN.finding(str(reason), file, severity=Severity.WARNING)
        return _Outcome(trial, NOT_RUN, [warning])
    passed = all(each.severity is not Severity.ERROR for each in findings)
    receipt = Receipt(
        file=file,
        sha256=digest,
        interpreter=interpreter.label,
        platform=interpreter.platform,
        variant=trial.variant,
        command=trial.tests.key,
        passed=passed,
        emulator=interpreter.emulator,
    )
    if trial.old_cpus and passed:  # its tests may have been cut short, so it proves no more
        withdraw_failure(receipts, receipt)
    else:
        write_receipt(receipts, receipt)
    return _Outcome(trial, PASSED if passed else FAILED, findings)


def _findings(
    project: Project,
    archives: list[Archive],
    outcomes: list[_Outcome],
    results: list[FileResult],
    not_run: Severity,
) -> list[Finding]:
    found = [
        fault for each in archives if not isinstance(each, Distribution) for fault in each.faults
    ]
    # A release with wheels is not tried by its sdist alone.
    wanted = [each for each in archives if isinstance(each, Wheel)] or archives
    ran = [each.trial for each in outcomes if each.status != NOT_RUN]
    if not found and not any(each.file in wanted for each in ran):
        kind = "wheel" if isinstance(wanted[0], Wheel) else "file"
        names = {each.file for each in wanted}
        reasons = "; ".join(dict.fromkeys(each.detail for each in results if each.name in names))
        cause = f"no {kind} of {project.name} ran on this machine: {reasons}"
        found.append(rules.NOT_RUN.finding(cause, severity=not_run))
    return [each for each in [*found, *_merged(outcomes)] if not project.settings.ignores(each)]


def _merged(outcomes: list[_Outcome]) -> Iterator[Finding]:
    """One cause for a fault that several wheels or interpreters show. An error says which.

    The output of two runs differs in its times and counts, and in the slashes of its paths.
    """
    causes: dict[tuple[str, str], list[tuple[Finding, str]]] = {}
    for outcome in outcomes:
        for finding in outcome.findings:
            first_line, _, output = finding.message.partition("\n")
            text = first_line + "".join(filter(str.isalpha, output))
            causes.setdefault((finding.rule, text), []).append((finding, str(outcome.trial)))
    for seen in causes.values():
        message = seen[0][0].message
        if seen[0][0].severity is Severity.ERROR:
            message = f"under {'; '.join(dict.fromkeys(where for _, where in seen))}: {message}"
        yield from dict.fromkeys(replace(finding, message=message) for finding, _ in seen)


def _result(
    archive: Archive, outcomes: list[_Outcome], interpreters: Interpreters, sdist: bool
) -> FileResult:
    own = [each for each in outcomes if each.trial.file is archive]
    if not isinstance(archive, Distribution):
        return FileResult(archive.file, FAILED, "it cannot be read", archive.size)
    if not sdist and not isinstance(archive, Wheel):
        return FileResult(archive.file, NOT_RUN, "not asked for", archive.size)
    status, detail = _summary(own) if own else (NOT_RUN, interpreters.why_none(archive))
    return FileResult(archive.file, status, detail, archive.size)


def _target_run(
    target: Target, wheel: Wheel, outcomes: list[_Outcome], interpreters: Interpreters
) -> TargetRun:
    own = [
        each
        for each in outcomes
        if each.trial.file is wheel and each.trial.is_on(target)
        if not each.trial.old_cpus or each.status == FAILED
    ]
    status, detail = _summary(own) if own else (NOT_RUN, interpreters.why_none(wheel, target))
    return TargetRun(str(target), wheel.file, status, detail)


def _summary(outcomes: list[_Outcome]) -> tuple[str, str]:
    """The status, and where or why."""
    if failed := [str(each.trial) for each in outcomes if each.status == FAILED]:
        return FAILED, "; ".join(failed)
    if passed := [each.trial for each in outcomes if each.status == PASSED]:
        return PASSED, _what_passed(passed)
    return NOT_RUN, outcomes[0].findings[0].message


def _what_passed(trials: list[Trial]) -> str:
    places: dict[str, list[str]] = {}
    for each in trials:
        kind = "no illegal instruction" if each.old_cpus else each.tests.kind
        places.setdefault(kind, []).append(str(each))
    return ". ".join(f"{kind}: {'; '.join(where)}" for kind, where in places.items())
